// Known chains of calls, for ever. shop.py lists them.
// With TRIMMED it keeps to what the libraries of bundles.py have.
using System;
using System.Collections.Generic;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Shop;

interface IShape { uint Area(uint x); }
class Circle : IShape
{
    [MethodImpl(NoInlining)]
    public uint Area(uint x)
    {
        for (int i = 0; i < 12; i++) x = x * 7 + (x >> 5);
        return x;
    }
}
class Square : IShape { [MethodImpl(NoInlining)] public uint Area(uint x) => x * x + 1; }
class Line : IShape { [MethodImpl(NoInlining)] public uint Area(uint x) => x + 1; }

class Shelf<T>
{
    public class Row
    {
        [MethodImpl(NoInlining)]
        public static uint Pick<U>(uint x) => Cart.Spin(x) + 1;
    }
}

static unsafe class Native
{
    [DllImport("shop", EntryPoint = "shop_in_c")]
    static extern uint InC(uint x, delegate* unmanaged<uint, uint> callBack);

    [UnmanagedCallersOnly]
    static uint CalledBack(uint x) => Cart.Spin(x) + 1;

    [MethodImpl(NoInlining)]
    public static uint ViaC(uint x) => InC(x, &CalledBack) + 1;

    [MethodImpl(NoInlining)]
    public static uint OnStack(uint x)
    {
        uint* room = stackalloc uint[(int)(x % 64) + 64];
        for (int i = 0; i < 2; i++) room[i] = x;
        return Cart.Spin(room[1] + x) + 1;
    }
}

public static class Cart
{
    static readonly IShape[] shapes = { new Circle(), new Square(), new Line() };
    static readonly Func<uint, uint> emitted = Emit();
    static object kept;

    [MethodImpl(NoInlining)]
    public static uint Spin(uint x)
    {
        for (int i = 0; i < 900; i++) x = x * 7 + (x >> 5);
        return x;
    }

    // Most of its time goes to prologues and epilogues.
    [MethodImpl(NoInlining)]
    static uint Recurse(uint x, int depth) =>
        depth == 0 ? x : Recurse(x + 1, depth - 1) * Recurse(x + 2, depth - 1) + x;

    // It has no frame pointer, once it is optimised.
    [MethodImpl(NoInlining)]
    static uint Thin(uint x) => Spin(x) + 1;

    [MethodImpl(NoInlining)]
    static uint Dispatch(uint x)
    {
        for (int i = 0; i < 300; i++) x = shapes[i % 3].Area(x);
        return x;
    }

    [MethodImpl(NoInlining)]
    static uint Generic(uint x) => Shelf<string>.Row.Pick<int>(x) + Shelf<long>.Row.Pick<object>(x);

    [MethodImpl(NoInlining)]
    static uint Apply(uint x)
    {
        [MethodImpl(NoInlining)] static uint Local(uint y) => Spin(y) + 1;
        Func<uint, uint> add = [MethodImpl(NoInlining)] (y) => Local(y) + x;
        return add(x) + 1;
    }

    static Func<uint, uint> Emit()
    {
        var method = new DynamicMethod(
            "Emitted", typeof(uint), new[] { typeof(uint) }, typeof(Cart).Module, false);
        var code = method.GetILGenerator();
        code.Emit(OpCodes.Ldarg_0);
        code.Emit(OpCodes.Call, typeof(Cart).GetMethod("Spin"));
        code.Emit(OpCodes.Not);
        code.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<uint, uint>>(null);
    }

    [MethodImpl(NoInlining)]
    static uint Dynamic(uint x) => emitted(x) + 1;

    [MethodImpl(NoInlining)]
    static uint Tidy(uint x)
    {
        try { x = Thin(x); }
        finally { x = Spin(x); }
        return x;
    }

    [MethodImpl(NoInlining)]
    static uint Thrower(uint x) => throw new InvalidOperationException();

    [MethodImpl(NoInlining)]
    static uint Catcher(uint x)
    {
        try { return Thrower(x); }
        catch (InvalidOperationException) { return Spin(x); }
    }

    [MethodImpl(NoInlining)]
    static int Compare(string a, string b) => string.CompareOrdinal(a, b) * 2;

    // The library's precompiled code stands between this and Compare().
    [MethodImpl(NoInlining)]
    static uint Sort(uint x)
    {
        var words = new List<string>();
        for (uint i = 0; i < 24; i++) words.Add((x * i).ToString());
        words.Sort(Compare);
        kept = words;
        return x + 1;
    }

#if TRIMMED
    [MethodImpl(NoInlining)]
    static Task TotalAsync()
    {
        for (uint i = 0; i < 200; i++) Spin(i);
        return Task.CompletedTask;
    }
#else
    static async Task TotalAsync()
    {
        await Task.Yield();
        for (uint i = 0; i < 200; i++) Spin(i);
    }
#endif

    // The loops here never end, so their optimised code takes over a frame that is in use.
    [MethodImpl(NoInlining)]
    static void First()
    {
        for (uint x = 1, round = 0; ; round++)
        {
            x += Recurse(x, 9);
            x += Dispatch(x);
            x += Generic(x);
            x += Apply(x);
            x += Dynamic(x);
            x += Tidy(x);
            x += Native.OnStack(x);
        }
    }

    [MethodImpl(NoInlining)]
    static void Second()
    {
        for (uint x = 1, round = 0; ; round++)
        {
            x += Native.ViaC(x);
            x += Sort(x);
            if (round % 16 == 0) x += Catcher(x);
            if (round % 256 == 0) TotalAsync().GetAwaiter().GetResult();
            if (round == 256) Console.Out.WriteLine("begun");
        }
    }

    static void Main(string[] arguments)
    {
        new Thread(Second).UnsafeStart();
#if !TRIMMED
        if (arguments.Length > 0) new ManualResetEventSlim().Wait();
#endif
        First();
    }
}

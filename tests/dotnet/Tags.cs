// Calls through the precompiled code of ASP.NET's Razor library, and is called back, for ever.
using System;
using System.Runtime.CompilerServices;
using System.Text.Encodings.Web;
using System.Threading.Tasks;
using Microsoft.AspNetCore.Razor.TagHelpers;
using static System.Runtime.CompilerServices.MethodImplOptions;

static class Tags
{
    static uint kept;

    [MethodImpl(NoInlining)]
    static Task<TagHelperContent> CalledBack(bool isCached, HtmlEncoder encoder)
    {
        for (int i = 0; i < 300; i++) kept = kept * 7 + 1;
        return null;
    }

    // The JIT would inline the library's methods into these two.
    [MethodImpl(NoInlining | NoOptimization)]
    static void Render(TagHelperOutput output) => kept += output.GetChildContentAsync() is null ? 1u : 2u;

    [MethodImpl(NoInlining | NoOptimization)]
    static void Search(TagHelperAttributeList list) => kept += list.ContainsName("z") ? 1u : 2u;

    static void Main()
    {
        var list = new TagHelperAttributeList { { "a", 1 }, { "b", 2 }, { "c", 3 } };
        var output = new TagHelperOutput("p", list, CalledBack);
        for (long round = 0; ; round++)
        {
            Render(output);
            Search(list);
            if (round == 0) Console.WriteLine("begun");
        }
    }
}

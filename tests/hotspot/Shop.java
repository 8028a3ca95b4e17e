import java.lang.reflect.Method;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.IntUnaryOperator;

/** Calls of every kind. shop.py lists who may call whom. It is written for Java 8. */
public class Shop {
    static volatile int sink;
    static final Object[] kept = new Object[1 << 16];

    interface Shape {
        int area(int x);
    }

    static class Circle implements Shape {
        public int area(int x) { return round(x); }
    }

    static class Square implements Shape {
        public int area(int x) { return corner(x); }
    }

    static class Line implements Shape {
        public int area(int x) { return x; }
    }

    static class Failure extends Exception {}

    static final Shape[] SHAPES = {new Circle(), new Square(), new Line()};

    static int round(int x) { return x * 31 + x / 7; }

    static int corner(int x) { return x * x ^ x >> 3; }

    static int recurse(int n) { return n < 2 ? n : recurse(n - 1) + recurse(n - 2); }

    static int dispatch(int x) {
        for (int i = 0; i < 3000; i++) x += SHAPES[i % 3].area(x);
        return x;
    }

    static int inLambda(int x) {
        for (int i = 0; i < 20; i++) x = x * 17 + (x >>> 5);
        return x;
    }

    static int apply(IntUnaryOperator operator, int x) {
        for (int i = 0; i < 500; i++) x = operator.applyAsInt(x);
        return x;
    }

    static int thrower(int x) throws Failure {
        if (x % 2 == 0) throw new Failure();
        return x;
    }

    static int catcher(int x) {
        for (int i = 0; i < 10; i++) {
            try {
                x += thrower(i);
            } catch (Failure failure) {
                x++;
            }
        }
        return x;
    }

    static int allocate(int x) {
        byte[] last = new byte[1024];
        for (int i = 0; i < 40; i++) {
            byte[] next = new byte[1024];
            System.arraycopy(last, 1, next, 0, 1000 - i);
            kept[(x + i * 997) & 0xfff] = last = next;
        }
        return x + last[0];
    }

    static native int inC(int x);

    static int calledBack(int x) {
        for (int i = 0; i < 3000; i++) x = x * 13 + (x >>> 7);
        return x;
    }

    static int viaC(int x) { return inC(x) + 1; }

    static native Object local();

    static native Object weak();

    static void results() {
        for (; ; ) sink = local() == weak() ? 1 : 0;
    }

    static void first() {
        for (int x = 0; ; x++) sink = recurse(17) + dispatch(x) + apply(y -> inLambda(y), x);
    }

    static void second() {
        for (int x = 0; ; x++) sink = catcher(x) + allocate(x) + viaC(x);
    }

    static void prepare() {
        sink = apply(y -> y, viaC(catcher(0)));
        new Second().start();
    }

    static class Second extends Thread {
        public void run() { second(); }
    }

    static class Virtual implements Runnable {
        public void run() {
            for (; ; ) park(3);
        }

        static void park(int depth) {
            if (depth > 0) {
                park(depth - 1);
                sink = dispatch(depth);
            } else {
                for (int i = 0; i < 20; i++) sink = recurse(17);
                Thread.yield();
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("virtual")) {
            Method maker = Executors.class.getMethod("newVirtualThreadPerTaskExecutor");
            ExecutorService executor = (ExecutorService) maker.invoke(null);
            executor.execute(new Virtual());
            executor.execute(new Virtual());
            System.out.println("begun");
            Thread.sleep(Long.MAX_VALUE);
        }
        System.load(arguments[0]);
        if (arguments.length > 1) {
            System.out.println("begun");
            results();
        }
        prepare();
        System.out.println("begun");
        first();
    }
}

package com.acme;

/** Its time is in spin, under a compiled frame of outer that has been deoptimized meanwhile. */
public class Stale {
    static volatile long sink;

    static class Base {
        int one() {
            return 1;
        }
    }

    static class Other extends Base {
        int one() {
            return 2;
        }
    }

    static void spin(boolean forever) throws ReflectiveOperationException {
        if (!forever) return;
        Class.forName("com.acme.Stale$Other");
        System.out.println("ready");
        for (;;) sink++;
    }

    static int middle(Base base, boolean forever) throws ReflectiveOperationException {
        spin(forever);
        return base.one();
    }

    static int outer(Base base, boolean forever) throws ReflectiveOperationException {
        return middle(base, forever) + base.one();
    }

    public static void main(String[] arguments) throws ReflectiveOperationException {
        for (int i = 0; i <= 30000; i++) sink += outer(new Base(), i == 30000);
    }
}

package com.acme;

/** Two chains of calls alternate, many times a microsecond. No a ever calls a b, nor a b an a. */
public class Chains {
    static volatile long sink;

    static long a3(long value) {
        for (int i = (int) value & 7; i >= 0; i--) value = value * 31 + i;
        return value;
    }

    static long a2(long value) {
        return a3(value) + a3(value + 1);
    }

    static long a1(long value) {
        return a2(value) + 1;
    }

    static long b3(long value, long p, long q, long r, long s, long t, long u, long v, long w) {
        for (int i = (int) value & 7; i >= 0; i--) value = value * p + q + r + s + t + u + v + w;
        return value;
    }

    static long b2(long value) {
        return b3(value, 37, 1, 2, 3, 4, 5, 6, 8) + 1;
    }

    static long b1(long value) {
        return b2(value) + b2(value + 1);
    }

    public static void main(String[] arguments) {
        System.out.println("ready");
        for (;;) sink = b1(a1(sink));
    }
}

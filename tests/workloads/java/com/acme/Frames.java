package com.acme;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.function.LongUnaryOperator;
import java.util.zip.Deflater;

/** Spends a while in each kind of frame in turn. */
public class Frames {
    static volatile long sink;
    static final byte[] from = new byte[1 << 16], to = new byte[1 << 16];
    static final LongUnaryOperator[] operators = {v -> v + 1, v -> v * 3, v -> v ^ 5, v -> v - 7};
    static MethodHandle handle;

    public static long leaf(long value) {
        for (int i = 0; i < 20000; i++) value = value * value + i;
        return value;
    }

    static void inLambda() {
        Runnable runnable = () -> sink = leaf(sink);
        runnable.run();
    }

    static void inHandle() throws Throwable {
        sink = (long) handle.invokeExact(sink);
    }

    static void inInterface() {
        long value = sink;
        for (int i = 0; i < 8000; i++) value = operators[i & 3].applyAsLong(value);
        sink = value;
    }

    static void inStub() {
        for (int i = 0; i < 20; i++) System.arraycopy(from, i, to, 0, from.length - i);
    }

    static void inLibrary() {
        Deflater deflater = new Deflater();
        deflater.setInput(from, 0, 4096);
        deflater.finish();
        deflater.deflate(to);
        deflater.end();
    }

    /** The JVM calls the function, from a native method. */
    static void inCallback() {
        sink = StackWalker.getInstance().walk(frames -> leaf(sink));
    }

    static void fail(int depth) {
        if (depth == 0) throw new IllegalStateException();
        fail(depth - 1);
    }

    static void inException() {
        try {
            fail(5);
        } catch (IllegalStateException e) {
            sink++;
        }
    }

    public static void main(String[] arguments) throws Throwable {
        MethodType type = MethodType.methodType(long.class, long.class);
        handle = MethodHandles.lookup().findStatic(Frames.class, "leaf", type);
        System.out.println("ready");
        for (;;) {
            inLambda();
            inHandle();
            inInterface();
            inStub();
            inLibrary();
            inCallback();
            for (int i = 0; i < 5; i++) inException();
        }
    }
}

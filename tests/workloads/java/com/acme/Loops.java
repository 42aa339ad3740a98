package com.acme;

/** 70% of its time is in heavy and 30% in light, which are inlined into main. */
public class Loops {
    static volatile long sink;
    static int[] data = new int[1000];
    static int many = 700, few = 300;

    static long heavy(long value, int count) {
        for (int i = 0; i < count; i++) value = value * value + data[i];
        return value;
    }

    static long light(long value, int count) {
        for (int i = 0; i < count; i++) value = value * value + data[i];
        return value;
    }

    public static void main(String[] arguments) {
        System.out.println("ready");
        for (;;) {
            sink = heavy(sink, many);
            sink = light(sink, few);
        }
    }
}

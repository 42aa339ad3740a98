package com.acme;

/** 70% of its time is in Cart.total under checkout, and 30% in Index.scan under browse. */
public class Shop {
    static volatile long sink;

    static void checkout() {
        sink = Cart.total(sink, 70000);
    }

    static void browse() {
        sink = Index.scan(sink, 30000);
    }

    public static void main(String[] arguments) {
        System.out.println("ready");
        for (;;) {
            checkout();
            browse();
        }
    }
}

class Cart {
    static long total(long value, int rounds) {
        for (int i = 0; i < rounds; i++) value = value * value + i; // loop of total
        return value;
    }
}

class Index {
    static long scan(long value, int rounds) {
        for (int i = 0; i < rounds; i++) value = value * value + i;
        return value;
    }
}

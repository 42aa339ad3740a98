package com.acme;

/**
 * 70% of the main thread's sleep is under napLong and 30% under napShort, which have frames of one
 * size and stay interpreted. Another thread blocks once and for all.
 */
public class Naps {
    static void napLong() throws InterruptedException {
        Thread.sleep(35);
    }

    static void napShort() throws InterruptedException {
        Thread.sleep(15);
    }

    static synchronized void waitForever() {
        try {
            Naps.class.wait();
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        Thread stuck = new Thread(Naps::waitForever, "stuck");
        stuck.start();
        while (stuck.getState() != Thread.State.WAITING) Thread.yield();
        System.out.println("ready");
        for (;;) {
            napLong();
            napShort();
        }
    }
}

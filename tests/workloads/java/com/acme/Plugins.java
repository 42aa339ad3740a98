package com.acme;

import java.nio.charset.StandardCharsets;

/**
 * Loads, runs and unloads classes that differ only in name, so each may take the last one's
 * addresses. Each runs for so many milliseconds, in a thread that has its name.
 */
public class Plugins extends ClassLoader {
    static void runPlugin(String template, String name) throws Exception {
        byte[] bytes = template.replace("Plugin0000", name).getBytes(StandardCharsets.ISO_8859_1);
        Class<?> plugin = new Plugins().defineClass(null, bytes, 0, bytes.length);
        var constructor = plugin.getDeclaredConstructor();
        constructor.setAccessible(true);
        Thread thread = new Thread((Runnable) constructor.newInstance(), name);
        thread.start();
        thread.join();
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println("ready");
        byte[] bytes = Plugins.class.getResourceAsStream("Plugin0000.class").readAllBytes();
        String template = new String(bytes, StandardCharsets.ISO_8859_1);
        System.setProperty("milliseconds", arguments[0]);
        for (int i = 1; ; i++) {
            runPlugin(template, "Plugin" + (1000 + i % 9000));
            System.gc();
            System.gc();
        }
    }
}

class Plugin0000 implements Runnable {
    static volatile long sink;

    static long work(long value) {
        for (int i = 0; i < 1000; i++) value = value * value + i;
        return value;
    }

    public void run() {
        long end = System.nanoTime() + Long.getLong("milliseconds") * 1000000;
        while (System.nanoTime() < end) sink = work(sink);
    }
}

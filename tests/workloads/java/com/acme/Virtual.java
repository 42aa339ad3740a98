package com.acme;

/** Its time is in a virtual thread that yields now and then. From JDK 21 on. */
public class Virtual {
    static void serve() {
        for (;;) {
            Shop.checkout();
            Thread.yield();
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println("ready");
        var start = Thread.class.getMethod("startVirtualThread", Runnable.class);
        ((Thread) start.invoke(null, (Runnable) Virtual::serve)).join();
    }
}

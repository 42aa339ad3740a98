/** Keeps so many megabytes alive and replaces them at random. A heap just above that thrashes. */
public class Garbage {
    static long sum;

    static long[] makeOrder(long seed) {
        long[] order = new long[6];
        for (int i = 0; i < 40; i++) order[i % 6] += seed = seed * 6364136223846793005L + 1;
        return order;
    }

    public static void main(String[] arguments) {
        long[][] kept = new long[Integer.parseInt(arguments[0]) * 16384 + 1][];
        for (int i = 0; i < kept.length; i++) kept[i] = makeOrder(i);
        System.out.println("ready");
        for (long seed = 1; ; seed = seed * 2862933555777941757L + 3037000493L)
            kept[(int) ((seed >>> 33) % kept.length)] = makeOrder(seed);
    }
}

/** All its time is in Spin.crunch, until it is killed. */
public class Spin {
    static volatile long sink;

    static long crunch(int rounds) {
        long value = sink;
        for (int i = 0; i < rounds; i++)
            value = value * value + i;
        return value;
    }

    public static void main(String[] arguments) {
        for (;;)
            sink = crunch(100000);
    }
}

import java.util.Map;
import java.util.Scanner;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Busy work | gaps: see tests/bench/runtimes.py. */
public class Busy {
    static final long DEPTH = 30, SHORTEST_GAP = 2_000, LONGEST_GAP = 300_000;
    static final Pattern SEPARATOR = Pattern.compile("[ ,:]+");
    static volatile Object sink;

    static Map<String, Long> work() {
        String text = IntStream.range(0, 2000)
                .mapToObj(i -> String.format("item %d: %x", i % 97, i * 31))
                .collect(Collectors.joining(", "));
        return SEPARATOR.splitAsStream(text).collect(
                Collectors.groupingBy(String::toUpperCase, TreeMap::new, Collectors.counting()));
    }

    static double gaps(long depth, long nanoseconds) {
        if (depth > 0)
            return gaps(depth - 1, nanoseconds);
        long start = System.nanoTime(), last = start, lost = 0, away = 0;
        while (last - start - away < nanoseconds) {
            long now = System.nanoTime();
            if (now - last > LONGEST_GAP)
                away += now - last;
            else if (now - last > SHORTEST_GAP)
                lost += now - last;
            last = now;
        }
        return 100.0 * lost / (last - start - away);
    }

    public static void main(String[] arguments) {
        if (arguments[0].equals("gaps")) {
            for (Scanner in = new Scanner(System.in); in.hasNextLine();)
                System.out.println(gaps(DEPTH, (long) (Double.parseDouble(in.nextLine()) * 1e9)));
            return;
        }
        for (int round = 0;; round++) {
            sink = work();
            if (round == 300)
                System.out.println("ready");
        }
    }
}

import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;

/** Locks MODE: threads that queue for a monitor, for a reentrant lock, or for neither. */
public class Locks {
    static final Object ledger = new Object();
    static final ReentrantLock lock = new ReentrantLock();

    static void nap(int millis) {
        try {
            Thread.sleep(millis);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static void monitor() {
        synchronized (ledger) {
            nap(5);
        }
    }

    static void reentrant() {
        lock.lock();
        nap(5);
        lock.unlock();
    }

    static Object awaitWork() throws InterruptedException {
        synchronized (ledger) {
            while (true) ledger.wait();
        }
    }

    public static void main(String[] arguments) {
        String mode = arguments[0];
        ExecutorService pool = Executors.newFixedThreadPool(8);

        for (int i = 0; i < 4; i++)
            pool.submit(() -> {
                for (; !mode.equals("healthy"); nap(1))
                    if (mode.equals("monitor")) monitor();
                    else reentrant();
                return awaitWork();
            });
        for (;; nap(10)) pool.submit(() -> {});
    }
}

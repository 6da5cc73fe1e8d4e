// Hits in Caffeine, bounded by size and with expiry: the counterpart of library.cpp.
//
//     java -cp caffeine.jar CaffeineHits.java pool|inline

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.Locale;
import java.util.Scanner;
import java.util.SplittableRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

public final class CaffeineHits {
    private static final int KEY_COUNT = 100_000;
    private static final int DRAW_COUNT = 1 << 20;
    private static final int READS_PER_CLOCK_CHECK = 4096;

    private final AtomicLong loadedKeys = new AtomicLong();
    private final LoadingCache<Long, Long> cache;
    // Boxed once, and the very objects that the cache holds: a read neither allocates nor calls equals.
    private final Long[] draws = new Long[DRAW_COUNT];

    private CaffeineHits(boolean inline) {
        var builder = Caffeine.newBuilder().maximumSize(2 * KEY_COUNT).expireAfterWrite(10, TimeUnit.HOURS);
        if (inline) builder.executor(Runnable::run);
        cache = builder.build(id -> {
            loadedKeys.incrementAndGet();
            return -id;
        });

        var keys = new Long[KEY_COUNT];
        var reach = new double[KEY_COUNT];
        double total = 0;
        for (int i = 0; i < KEY_COUNT; i++) {
            keys[i] = i + 1L;
            cache.get(keys[i]);
            reach[i] = total += Math.pow(i + 1, -0.99);
        }
        var random = new SplittableRandom(1);
        for (int i = 0; i < DRAW_COUNT; i++) {
            int found = Arrays.binarySearch(reach, random.nextDouble() * total);
            draws[i] = keys[found < 0 ? -found - 1 : found];
        }
        System.gc();
    }

    // A method of its own, so that it is compiled whole and not only on the stack.
    private void readSome(long first) {
        for (int i = 0; i < READS_PER_CLOCK_CHECK; i++) {
            Long id = draws[(int) (first + i) & (DRAW_COUNT - 1)];
            if (cache.get(id) != -id) throw new IllegalStateException("a wrong value for key " + id);
        }
    }

    private String measure(int threads, double seconds) throws InterruptedException {
        var system = (OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
        var reads = new AtomicLong();
        var readers = new Thread[threads];
        long cpu = system.getProcessCpuTime();
        long start = System.nanoTime();
        for (int i = 0; i < threads; i++) {
            long first = (long) i * DRAW_COUNT / threads;
            readers[i] = new Thread(() -> {
                long at = first;
                for (; System.nanoTime() - start < seconds * 1e9; at += READS_PER_CLOCK_CHECK) readSome(at);
                reads.addAndGet(at - first);
            });
            readers[i].start();
        }
        for (var reader : readers) reader.join();
        if (loadedKeys.get() != KEY_COUNT) throw new IllegalStateException("some reads were not hits");
        return String.format(Locale.ROOT, "{\"requests\": %d, \"seconds\": %f, \"cpu_seconds\": %f}", reads.get(),
                (System.nanoTime() - start) / 1e9, (system.getProcessCpuTime() - cpu) / 1e9);
    }

    public static void main(String[] words) throws InterruptedException {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            System.exit(1);
        });
        var hits = new CaffeineHits(words[0].equals("inline"));
        var input = new Scanner(System.in).useLocale(Locale.ROOT);
        while (input.hasNext()) System.out.println(hits.measure(input.nextInt(), input.nextDouble()));
    }
}

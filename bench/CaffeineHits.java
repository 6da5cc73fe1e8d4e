// Hits in Caffeine, bounded by size and with expiry: the counterpart of library.cpp.
//
//     java -cp caffeine.jar CaffeineHits.java get|text|pair|callback|many pool|inline

import com.github.benmanes.caffeine.cache.AsyncLoadingCache;
import com.github.benmanes.caffeine.cache.CacheLoader;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Locale;
import java.util.Scanner;
import java.util.SplittableRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

public final class CaffeineHits {
    private static final int KEY_COUNT = 100_000;
    private static final int DRAW_COUNT = 1 << 20;
    private static final int READS_PER_CLOCK_CHECK = 4096;
    private static final int MANY = 64;
    private static final double HOT_SHARE = 0.8;

    private record Pair(long first, long second) {
        // A record's own hash would give these keys only 31,000 values.
        @Override
        public int hashCode() {
            return Long.hashCode(first * 101 + second);
        }
    }

    // Keys are made once, and are the very objects that the cache holds: a read does not allocate, hash a string or
    // call equals.
    private record Draws(int[] ids, Object[] keys) {}

    private final AtomicLong loadedKeys = new AtomicLong();
    private final String form;
    private final AsyncLoadingCache<Object, Long> futures;
    private final LoadingCache<Object, Long> cache;
    private final Draws zipf = new Draws(new int[DRAW_COUNT], new Object[DRAW_COUNT]);
    private final Draws hot = new Draws(new int[DRAW_COUNT], new Object[DRAW_COUNT]);

    private CaffeineHits(String form, boolean inline) {
        this.form = form;
        var rows = new HashMap<Object, Long>();
        var keys = new Object[KEY_COUNT];
        var reach = new double[KEY_COUNT];
        double total = 0;
        for (int i = 0; i < KEY_COUNT; i++) {
            long id = i + 1;
            keys[i] = switch (form) {
                case "text" -> "sku-" + id;
                case "pair" -> new Pair(id / 100, id % 100);
                default -> id;
            };
            rows.put(keys[i], -id);
            reach[i] = total += Math.pow(id, -0.99);
        }

        var builder = Caffeine.newBuilder().maximumSize(2 * KEY_COUNT).expireAfterWrite(10, TimeUnit.HOURS);
        if (inline) builder.executor(Runnable::run);
        CacheLoader<Object, Long> load = key -> {
            loadedKeys.incrementAndGet();
            return rows.get(key);
        };
        futures = form.equals("callback") ? builder.buildAsync(load) : null;
        cache = futures != null ? futures.synchronous() : builder.build(load);
        for (var key : keys) cache.get(key);
        rows.clear();

        var random = new SplittableRandom(1);
        for (int i = 0; i < DRAW_COUNT; i++) {
            int found = Arrays.binarySearch(reach, random.nextDouble() * total);
            zipf.ids[i] = (found < 0 ? -found - 1 : found) + 1;
            hot.ids[i] = random.nextDouble() < HOT_SHARE ? 1 : zipf.ids[i];
            zipf.keys[i] = keys[zipf.ids[i] - 1];
            hot.keys[i] = keys[hot.ids[i] - 1];
        }
        System.gc();
    }

    private static void check(long value, int id) {
        if (value != -id) throw new IllegalStateException("a wrong value for key " + id);
    }

    // A method of its own, so that it is compiled whole and not only on the stack.
    private void readSome(Draws draws, int first) {
        int end = first + READS_PER_CLOCK_CHECK;
        if (futures != null) {
            for (int i = first; i < end; i++) {
                int id = draws.ids[i];
                futures.get(draws.keys[i]).thenAccept(value -> check(value, id)).join();
            }
        } else if (form.equals("many")) {
            for (int start = first; start < end; start += MANY) {
                var values = cache.getAll(Arrays.asList(draws.keys).subList(start, start + MANY));
                for (int i = start; i < start + MANY; i++) check(values.get(draws.keys[i]), draws.ids[i]);
            }
        } else {
            for (int i = first; i < end; i++) check(cache.get(draws.keys[i]), draws.ids[i]);
        }
    }

    private String measure(String shape, int threads, double seconds) throws InterruptedException {
        var draws = shape.equals("hot") ? hot : zipf;
        var system = (OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
        var reads = new AtomicLong();
        var readers = new Thread[threads];
        long cpu = system.getProcessCpuTime();
        long start = System.nanoTime();
        for (int i = 0; i < threads; i++) {
            long first = (long) i * DRAW_COUNT / threads;
            readers[i] = new Thread(() -> {
                long at = first;
                for (; System.nanoTime() - start < seconds * 1e9; at += READS_PER_CLOCK_CHECK) {
                    readSome(draws, (int) (at % DRAW_COUNT));
                }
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
        var hits = new CaffeineHits(words[0], words[1].equals("inline"));
        var input = new Scanner(System.in).useLocale(Locale.ROOT);
        while (input.hasNext()) System.out.println(hits.measure(input.next(), input.nextInt(), input.nextDouble()));
    }
}

import com.sun.management.OperatingSystemMXBean;
import java.io.FileInputStream;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.util.concurrent.ThreadLocalRandom;

/** Virtual threads that yield at the end of a known chain of calls, and then work or wait there. */
public class Parked {
	static final OperatingSystemMXBean SYSTEM = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
	static volatile Object sink;
	static String fifo;

	static void burn() {
		long x = 0;
		for (int i = ThreadLocalRandom.current().nextInt(100000, 300000); i > 0; i--)
			x = x * 31 + i;
		sink = new long[2000 + (int) (x & 1)];
	}

	static void read() {
		try (FileInputStream in = new FileInputStream(fifo)) {
			in.read();
		} catch (IOException e) {
			throw new RuntimeException(e);
		}
	}

	static void query() {
		Thread.yield();
		if (fifo == null)
			burn();
		else
			read();
	}

	/** So many arguments that some are on the stack. */
	static long wide(int depth, long a, long b, long c, long d, long e, long f, long g) {
		return narrow(depth) + a + b + c + d + e + f + g;
	}

	static long narrow(int depth) {
		if (depth > 0)
			return wide(depth - 1, 1, 2, 3, 4, 5, 6, depth) + 1;
		for (int i = 0; i < 3; i++)
			query();
		return 0;
	}

	static void even(int depth) { narrow(depth); }
	static void odd(int depth) { narrow(depth + 1); }

	static long cpuTime() {
		return SYSTEM.getProcessCpuTime();
	}

	/** Arguments: seconds, depth, and perhaps a FIFO to wait for. */
	public static void main(String[] arguments) throws Exception {
		System.out.println("ready");
		System.in.read();
		long end = cpuTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
		int depth = Integer.parseInt(arguments[1]);
		Thread[] threads = new Thread[arguments.length > 2 ? 1 : 8];
		fifo = arguments.length > 2 ? arguments[2] : null;
		for (int i = 0; i < threads.length; i++) {
			boolean isEven = i % 2 == 0;
			threads[i] = Thread.ofVirtual().start(() -> {
				while (cpuTime() < end)
					if (isEven)
						even(depth);
					else
						odd(depth);
			});
		}
		for (Thread thread : threads)
			thread.join();
	}
}

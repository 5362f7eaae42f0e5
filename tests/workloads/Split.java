import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Arrays;
import java.util.function.LongUnaryOperator;

/**
 * Split SECONDS ROUNDS: spends that much CPU time in heavy, medium and light, as 60:30:10. With few
 * rounds, all three are inlined into their caller. It begins when it gets a line, and ends by printing
 * the shares. With many rounds it measures them: the interpreter runs equal loops at unequal speeds.
 */
public class Split {
	static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
	static final LongUnaryOperator LAMBDA = x -> light(x, Split.rounds);
	static final int MANY_ROUNDS = 20000;
	static int rounds;
	static long state = 1, last;
	static long[] taken = new long[3];

	static long heavy(long x, int rounds) {
		for (int i = 6 * rounds; i > 0; i--) x = (x ^ x >>> 7) * 0x2545f4914f6cdd1dL;
		return x;
	}

	static class Ledger {
		static long medium(long x, int rounds) {
			for (int i = 3 * rounds; i > 0; i--) x = (x ^ x >>> 7) * 0x2545f4914f6cdd1dL;
			return x;
		}
	}

	static long light(long x, int rounds) {
		for (int i = 1 * rounds; i > 0; i--) x = (x ^ x >>> 7) * 0x2545f4914f6cdd1dL;
		return x;
	}

	static void charge(int method) {
		long now = rounds < MANY_ROUNDS ? 0 : THREADS.getCurrentThreadCpuTime();

		taken[method] += now - last;
		last = now;
	}

	static void serve() {
		state = heavy(state, rounds);
		charge(0);
		state = Ledger.medium(state, rounds);
		charge(1);
		state = LAMBDA.applyAsLong(state);
		charge(2);
	}

	/** The rounds vary a little, or a steady CPU can fall in step with the sampling clock. */
	static void work(double seconds, int least) {
		long end = THREADS.getCurrentThreadCpuTime() + (long) (seconds * 1e9);

		while (THREADS.getCurrentThreadCpuTime() < end) {
			rounds = least + (int) (state >>> 58) * least / 1024;
			for (int i = 0; i < 100000; i += least)
				serve();
		}
	}

	public static void main(String[] arguments) throws Exception {
		int least = Integer.parseInt(arguments[1]);

		work(0.15, 10);
		work(0.15, least);
		System.out.println("ready");
		System.in.read();
		taken = new long[3];
		work(Double.parseDouble(arguments[0]), least);
		System.out.println(Arrays.toString(rounds < MANY_ROUNDS ? new long[] { 6, 3, 1 } : taken));
	}
}

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongUnaryOperator;

/**
 * Churn MILLISECONDS...: for each argument, loads a class, runs it that long and has it unloaded.
 * The classes differ only in their names, Kind0 to Kind2 in turn, so each tends to get the addresses
 * of the last. Each deoptimises its caller. Prints when each began, by CLOCK_MONOTONIC.
 */
public class Churn {
	static long state = 1;

	static class Loader extends ClassLoader {
		LongUnaryOperator make(String template, String name) throws Exception {
			byte[] bytes = template.replace("KindX", name).getBytes(StandardCharsets.ISO_8859_1);

			return (LongUnaryOperator) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
		}
	}

	public static class KindX implements LongUnaryOperator {
		public long applyAsLong(long x) {
			for (int i = 0; i < 3000; i++) x = (x ^ x >>> 7) * 0x2545f4914f6cdd1dL;
			return x;
		}
	}

	static void drive(LongUnaryOperator kind, long end) {
		while (System.nanoTime() < end)
			state = kind.applyAsLong(state);
	}

	public static void main(String[] arguments) throws Exception {
		byte[] bytes = Churn.class.getResourceAsStream("Churn$KindX.class").readAllBytes();
		String template = new String(bytes, StandardCharsets.ISO_8859_1);
		List<Double> began = new ArrayList<>();

		System.out.println("ready");
		System.in.read();
		for (String milliseconds : arguments) {
			String name = "Kind".concat(Integer.toString(began.size() % 3));

			began.add(System.nanoTime() / 1e9);
			drive(new Loader().make(template, name), System.nanoTime() + Long.parseLong(milliseconds) * 1000000);
			System.gc();
		}
		System.out.println(began);
	}
}

/**
 * Deopt SECONDS: has outer compiled with inner inlined, on the assumption that Base has no subclass.
 * A call made from that code then loads one, and runs for so long above the deoptimised frame.
 */
public class Deopt {
	static class Base { int get() { return 1; } }
	static class Derived extends Base { int get() { return 2; } }

	static Base base = new Base();
	static double seconds;
	static long sum;

	static void afterwards() throws Exception {
		long end = System.nanoTime() + (long) (seconds * 1e9);

		base = (Base) Class.forName("Deopt$Derived").getDeclaredConstructor().newInstance();
		while (System.nanoTime() < end)
			sum++;
	}

	static void hook() throws Exception {
		if (seconds > 0)
			afterwards();
	}

	static int inner() throws Exception {
		hook();
		return base.get();
	}

	static int outer() throws Exception { return inner() + 1; }

	public static void main(String[] arguments) throws Exception {
		for (int i = 0; i < 30000; i++)
			sum += outer();
		System.out.println("ready");
		System.in.read();
		seconds = Double.parseDouble(arguments[0]);
		outer();
	}
}

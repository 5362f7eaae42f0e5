/** Relay THREADS: each works for 5 ms, starts the next and ends. The first thread only waits. */
public class Relay {
	static volatile int left;
	static long sum;

	static void work() {
		for (long end = System.nanoTime() + 5000000; System.nanoTime() < end;)
			sum++;
		if (--left > 0)
			new Thread(Relay::work).start();
	}

	public static void main(String[] arguments) throws Exception {
		Thread first = new Thread(Relay::work);

		left = Integer.parseInt(arguments[0]);
		System.out.println("ready");
		System.in.read();
		first.start();
	}
}

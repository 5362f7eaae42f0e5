import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.management.ManagementFactory;
import java.security.MessageDigest;

/** Spends its time in the JVM's helpers for exceptions, in those for method handles or digests, or in naps. */
public class Stubs {
	static final RuntimeException FAILURE = new RuntimeException();
	static final byte[] BLOCK = new byte[128];
	static MethodHandle handle;
	static MessageDigest digest;
	static long sink;

	static int inner(int fails) {
		if (fails != 0)
			throw FAILURE;
		return 1;
	}

	static int middle(int fails) {
		return inner(fails) + 1;
	}

	static void outer(int fails) throws Throwable {
		if (digest != null) {
			digest.update(BLOCK);
			return;
		}
		try {
			sink += fails != 0 ? middle(fails) : (int) handle.invokeExact(fails);
		} catch (RuntimeException e) {
			sink++;
		}
	}

	public static void main(String[] arguments) throws Throwable {
		int fails = arguments[0].equals("exceptions") ? 1 : 0;

		if (arguments[0].equals("digests"))
			digest = MessageDigest.getInstance("SHA-512");
		handle = MethodHandles.lookup().findStatic(Stubs.class, "middle", MethodType.methodType(int.class, int.class));
		for (int i = 0; i < 200000; i++)
			outer(fails);
		System.out.println("ready");
		System.in.read();
		while (arguments[0].equals("naps"))
			Thread.sleep(15);
		long end = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() + 700_000_000;
		while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < end)
			for (int i = 0; i < 10000; i++)
				outer(fails);
	}
}

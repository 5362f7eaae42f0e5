import java.util.zip.Deflater;

/**
 * Calls SECONDS: very short methods, so that most samples fall where a frame is being built or torn
 * down. Each is called by the one whose name is its own less the last letter: a calls ab and ac.
 */
public class Calls {
	interface Shape { int abc(int x); }
	static class One implements Shape { public int abc(int x) { return abcd(x) + 1; } }
	static class Two implements Shape { public int abc(int x) { return abcd(x) + 2; } }
	static class Three implements Shape { public int abc(int x) { return abcd(x) + 3; } }

	static final Shape[] SHAPES = { new One(), new Two(), new Three() };
	static final Object[] THINGS = { "", 1, 1L, new One(), new StringBuilder() };
	static final Deflater DEFLATER = new Deflater();
	static final byte[] FROM = new byte[300], TO = new byte[300];
	static int sum;

	static int abcd(int x) { return x * 31; }
	static int ab(int x) { return SHAPES[x % 3].abc(x) + 1; }

	static int acde(int x) { return x ^ 5; }
	static int acd(int a, int b, int c, int d, int e, int f, int g, int h, int i) { return acde(a + i) + h; }
	static int ac(int x) { return acd(x, 1, 2, 3, 4, 5, 6, 7, 8) + 1; }

	static void ad(int x) { System.arraycopy(FROM, 0, TO, 1, 200 + x % 64); }
	static int ae(int x) { return THINGS[x % 5] instanceof Comparable ? 1 : THINGS[x % 5] instanceof Shape ? 2 : 3; }
	static void af(int x) { if (x % 256 == 0) DEFLATER.reset(); else DEFLATER.getAdler(); }

	static void a(int x) {
		sum += ab(x) + ac(x) + ae(x);
		ad(x);
		af(x);
	}

	public static void main(String[] arguments) throws Exception {
		System.out.println("ready");
		System.in.read();
		long end = System.nanoTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);

		while (System.nanoTime() < end)
			for (int i = 0; i < 10000; i++)
				a(i);
	}
}

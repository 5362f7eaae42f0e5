"""Busy JVM threads at the defaults, once warm: all of the daemon's CPU time against theirs."""

import sys

import pytest

from harness import run as run_program
from javas import jdk
from recorders import scratch
from runtime_cost import runtime_cost

C1 = "-XX:TieredStopAtLevel=1"
# The name, Java's version, its options, and the arguments of Deep: frames, different methods and threads.
LOADS = (("100 frames", 17, (), (100, 1, 1)),
         ("100 frames, Java 21", 21, (), (100, 1, 1)),
         ("100 frames, Java 25, C1", 25, (C1,), (100, 1, 1)),
         ("100 frames, interpreted", 17, ("-Xint",), (100, 1, 1)),
         ("300 frames", 17, (), (300, 1, 1)),
         ("100 frames of 1,000 methods", 17, (C1,), (100, 1000, 1)),
         ("the same in 50 threads, Java 21", 21, (C1,), (100, 1000, 50)))
SOURCE = """
public class Deep {
    static long sum;
    static abstract class Link { abstract long call(int depth, int seed); }
    static Link[] links;
    static long leaf() { long x = 0; for (int i = 0; i < 3000; i++) x += i * sum ^ x; return x; }
    static Link next(int seed) { return links[(seed >>> 8) % links.length]; }
    LINKS
    public static void main(String[] words) throws Exception {
        int depth = Integer.parseInt(words[0]);
        links = new Link[Integer.parseInt(words[1])];
        for (int i = 0; i < links.length; i++)
            links[i] = (Link) Class.forName("Deep$L" + i).getDeclaredConstructor().newInstance();
        for (int i = Integer.parseInt(words[2]); i > 0; i--)
            new Thread(() -> { for (int seed = 0;; seed += 257) sum += next(seed).call(depth, seed); }).start();
        System.out.println("ready");
    }
}
""".replace("LINKS", "".join(f"""
    static class L{n} extends Link {{
        long call(int depth, int seed) {{
            return depth == 0 ? leaf() : next(seed).call(depth - 1, seed * 1103515245 + 12345) + {n};
        }}
    }}""" for n in range(1000)))


def run() -> list[dict]:
    rows = []
    with scratch() as directory:
        (directory / "Deep.java").write_text(SOURCE)
        run_program(jdk(17) / "javac", f"-J{C1}", directory / "Deep.java")
        for name, version, options, arguments in LOADS:
            try:
                words = (jdk(version) / "java", "-XX:+PerfDisableSharedMem", *options, "-cp", directory, "Deep")
            except pytest.skip.Exception as missing:
                print(f"skipping java, {name}: it {missing}", file=sys.stderr)
                continue
            rows += runtime_cost(f"java, {name}", [*words, *arguments])
    return rows

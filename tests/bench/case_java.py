"""Busy JVM threads at the defaults, once warm: all of the daemon's CPU time against theirs."""

import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import Daemon, run as run_program, wait_for
from javas import jdk
from recorders import family, row, scratch, text_of

WARM_UP, SECONDS = 4, 9
MOST_SHARE = 0.3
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


def cpu_seconds(pids: list[int]) -> float:
    return sum(int(text_of(path).partition(" ")[0] or 0)
               for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def measure(daemon: Daemon, name: str, pid: int) -> tuple[float, float]:
    """Gives our share in per cent, and the round trips to the inspector in a second."""
    def look() -> tuple[float, float, int]:
        trips = daemon.json("status", name)["runtimes"]["round_trips"]
        return cpu_seconds(family(daemon.process.pid)), cpu_seconds([pid]), trips

    daemon.ctl("start", "--name", name, "-e", "cpu-clock", "--call-graph", "auto", "-p", pid)
    wait_for(lambda: time.sleep(0.5) or daemon.json("status", name)["stacks"]["whole"], "whole stacks", 100)
    time.sleep(WARM_UP)
    before = look()
    time.sleep(SECONDS)
    ours, its, trips = (b - a for a, b in zip(before, look()))
    status = daemon.json("stop", name)
    assert status["runtimes"]["samples"] > 0.5 * status["groups"][0]["samples"], status
    assert status["runtimes"]["unnamed_frames"] < status["runtimes"]["samples"], status
    return 100 * ours / its, trips / SECONDS


def run() -> list[dict]:
    rows = []
    with scratch() as directory:
        (directory / "Deep.java").write_text(SOURCE)
        run_program(jdk(17) / "javac", f"-J{C1}", directory / "Deep.java")
        for number, (name, version, options, arguments) in enumerate(LOADS):
            try:
                words = (jdk(version) / "java", "-XX:+PerfDisableSharedMem", *options, "-cp", directory, "Deep")
            except pytest.skip.Exception as missing:
                print(f"skipping java, {name}: it {missing}", file=sys.stderr)
                continue
            # A daemon for each, so that none is charged with summarizing an earlier session.
            daemon = Daemon(directory, state=directory / f"state{number}").launch()
            with subprocess.Popen([*words, *map(str, arguments)], stdout=subprocess.PIPE) as java:
                try:
                    java.stdout.readline()
                    share, trips = measure(daemon, "s", java.pid)
                finally:
                    java.kill()
                    daemon.end()
            case = f"java, {name}"
            rows += [row(case, "CPU of all our processes", "% of the workload's", [share], "limit", [MOST_SHARE], 1),
                     row(case, "round trips", "a second", [trips])]
    return rows

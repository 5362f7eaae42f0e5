"""How long a sample at 99 Hz stops the workload, in the kernel and the BPF program.

The workload reads the clock in a loop and notes each gap. A sample costs the gap that its time falls in.
"""

import bisect
import contextlib
import json
import statistics
from collections.abc import Callable
from pathlib import Path

from harness import Faults, perf
from recorders import CHEAPEST, perf_record, perfrecd, row, scratch

RUNS, SECONDS = 3, 3
WORK = f"""
import sys, time
def spin(depth):
    if depth:
        return spin(depth - 1)
    gaps, last = [], time.monotonic_ns()
    end = last + {SECONDS} * 10**9
    while last < end:
        now = time.monotonic_ns()
        if now - last > 1000:
            gaps.append([last, now])
        last = now
    return gaps
print("ready", flush=True)
input()
print(spin(20), flush=True)
sys.stdin.read()
"""
# Our options, and perf's for the same job.
WAYS = ((("-g",), ("-g",)),
        (("--call-graph", "auto", "--no-runtimes"), ("--call-graph", "dwarf,32768")),
        (("--call-graph", "auto"), None))


def microseconds(directory: Path, recorder: Callable, *words: object) -> float:
    with contextlib.closing(Faults(program=("/usr/bin/python3", "-c", WORK))) as work:
        with recorder(directory, "-e", "cpu-clock", "-F", 99, "-p", work.pid, *words) as result:
            work.go()
            gaps = json.loads(work.process.stdout.readline())
    path = result.files[0] if recorder is perf_record else max(directory.glob("state/s0/*.perf.data"))
    lengths = []
    for stamp in perf("script", "-i", path, "--ns", "-G", "-F", "time").stdout.split():
        time = int(stamp.strip(":").replace(".", ""))
        begin, end = gaps[bisect.bisect(gaps, [time]) - 1]
        if begin <= time <= end:
            lengths.append((end - begin) / 1e3)
    assert len(lengths) > 0.8 * 99 * SECONDS, len(lengths)
    return statistics.median(lengths)


def run() -> list[dict]:
    rows = []
    with scratch() as directory:
        for ours, theirs in WAYS:
            mine, peer = zip(*((microseconds(directory, perfrecd, *ours),
                                theirs and microseconds(directory, perf_record, *CHEAPEST, "-k", "monotonic", *theirs))
                               for _ in range(RUNS)))
            rows.append(row("a sample stops the workload for", " ".join(ours), "µs", mine,
                            *((" ".join(["perf record", *theirs]), peer) if theirs else ())))
    return rows

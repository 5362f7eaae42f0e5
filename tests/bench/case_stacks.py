"""--call-graph auto on Debian's own programs, and beside `perf record --call-graph dwarf -z`."""

import collections
import functools
import os
import re
import shutil
import statistics
import sys
import time
from pathlib import Path

from callers import is_cut, user_chains
from case_steady import cpu_so_far
from harness import BUILD, ctl, perf, run as run_program, sealed_files
from recorders import family, metered, perf_record, perfrecd, row, scratch
from shipped import PROGRAMS

WARM_UP = 2
SECONDS = 10
SIDE_BY_SIDE = ("-e", "cpu-clock", "-F", 499)
SIDE_SECONDS = 3
DWARF = "perf record --call-graph dwarf,32768 -z"


def workload_cpu(pid):
    """With the children that have ended."""
    ticks = 0
    for member in family(pid):
        ticks += sum(map(int, Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def ring_mib(pid):
    areas = (re.match(r"(\w+)-(\w+)", line) for member in family(pid)
             for line in Path(f"/proc/{member}/maps").read_text().splitlines() if "[perf_event]" in line)
    return sum(int(area[2], 16) - int(area[1], 16) for area in areas) / 2**20


@functools.cache
def entry_of(binary):
    """The offset of its entry point in the file."""
    text = run_program("readelf", "-lW", binary, status=None).stdout
    entry = int(found[1], 16) if (found := re.search(r"Entry point (\w+)", text)) else -1
    segments = ([int(n, 16) for n in m] for m in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", text))
    return next((entry - address + offset for offset, address, size in segments if 0 <= entry - address < size), -99)


def reaches_entry(chain):
    """By its root's address, since the programs are stripped; a thread's root is the C library's clone()."""
    root = chain[0]
    return not is_cut(chain) and (0 <= root.address - entry_of(root.binary) <= 64 or "clone" in root.symbol
                                  or (root.symbol == "[unknown]" and "libc.so" in root.binary))


def always_on(directory, pid, load):
    with perfrecd(directory, "-e", "cpu-clock", "-F", 99, "--call-graph", "auto", "-p", pid) as result, load():
        time.sleep(WARM_UP)
        before = cpu_so_far(result.pid), workload_cpu(pid)
        time.sleep(SECONDS)
        result.warm = cpu_so_far(result.pid) - before[0]
        result.percent = 100 * result.warm / (workload_cpu(pid) - before[1])
        result.rings = ring_mib(result.pid)
    result.chains = user_chains(files := sealed_files(directory / "state" / "s0"))
    result.bytes = sum(path.stat().st_size for path in files)
    shutil.rmtree(directory / "state" / "s0")
    return result


def timed(work):
    began = time.monotonic()
    return work(), time.monotonic() - began


def perf_stacks(path):
    """{(tid, time): the user frames' offsets in their files}"""
    text = perf("script", "-i", path, "--ns", "--no-inline", "--max-stack", 2000, "-F", "tid,time,ip,sym").stdout
    stacks = {}
    for head, *frames in (sample.strip().splitlines() for sample in text.split("\n\n") if sample.strip()):
        tid, seconds = head.replace(":", " ").split()[:2]
        addresses = (int(line.split()[0], 16) for line in frames)
        stacks[int(tid), int(seconds.replace(".", ""))] = [a for a in addresses if a < 1 << 63]
    return stacks


def difference(ours, verdict, theirs):
    if ours == theirs:
        return "equal"
    if ours[:len(theirs)] == theirs and verdict == "whole":
        return "perf stops early, and ours goes on to the entry point"
    if theirs[:len(ours)] == ours:
        return f"perf goes on where ours is marked {verdict}"
    return f"other frames, where ours is {verdict}"


def compare(path, theirs):
    """How our frames differ from perf's on the same copies, and the microseconds that each took us."""
    kinds, times = collections.Counter(), []
    for line in run_program(BUILD / "tests" / "bench" / "unwind_copies", path).stdout.splitlines():
        tid, when, verdict, nanoseconds, *frames = line.split()
        kinds[difference([int(frame, 16) for frame in frames], verdict, theirs[int(tid), int(when)])] += 1
        times.append(int(nanoseconds) / 1e3)
    return kinds, times


def side_by_side(directory, pid, load):
    with perfrecd(directory, *SIDE_BY_SIDE, "--call-graph", "auto", "-p", pid) as ours, load():
        time.sleep(SIDE_SECONDS)
    ours.chains = user_chains(sealed_files(directory / "state" / "s0"))
    with metered() as ours.reading:
        _, ours.wait = timed(lambda: ctl("export", directory / "state" / "s0", "-f", "html", "-o", directory / "a.html"))

    with perf_record(directory, *SIDE_BY_SIDE, "--call-graph", "dwarf,32768", "-z", "-B", "-N", "-m", "4M",
                     "-p", pid) as theirs, load():
        time.sleep(SIDE_SECONDS)
    with metered() as theirs.reading:
        stacks, theirs.wait = timed(lambda: perf_stacks(theirs.files[0]))
    theirs.samples = len(stacks)
    ours.kinds, ours.times = compare(theirs.files[0], stacks)
    return ours, theirs


def rows_of(name, steady, ours, theirs):
    def limited(measure, unit, value, limit):
        return row(f"stacks: {name}", measure, unit, [value], "the limit", [limit], 1)

    def beside(measure, unit, value):
        return row(f"stacks: {name}", measure, unit, [value(ours)], DWARF, [value(theirs)])

    chains = steady.chains + ours.chains
    compared = ours.kinds.total()
    for kind, count in ours.kinds.most_common():
        print(f"  {name}: {count} of {compared}: {kind}", file=sys.stderr)
    return [
        limited("stacks that miss the entry point", "%", 100 * sum(not reaches_entry(c) for c in chains) / len(chains), 1),
        limited("stacks that differ from perf script's", "%", 100 * (compared - ours.kinds["equal"]) / compared, 0.1),
        limited("unwinding a sample", "µs", statistics.mean(ours.times), 5),
        limited("a sample on the disk", "bytes", steady.bytes / steady.samples, 60),
        limited("CPU at 99 Hz, once warm", "% of the workload's", steady.percent, 0.3),
        limited("resident, rings aside", "MiB", steady.resident, 16),
        row(f"stacks: {name}", "rings", "MiB", [steady.rings]),
        row(f"stacks: {name}", "CPU of a cold start and the stop", "ms", [1e3 * (steady.cpu - steady.warm)]),
        beside("CPU to record and read a sample", "µs", lambda r: 1e6 * (r.cpu + r.reading.cpu) / r.samples),
        beside("CPU to record a sample", "µs", lambda r: 1e6 * r.cpu / r.samples),
        beside("a sample at 499 Hz", "bytes", lambda r: r.bytes / r.samples),
        beside("flame graph, or perf script alone", "s", lambda r: r.wait),
    ]


def run():
    rows = []
    for program in PROGRAMS:
        if program.__name__ not in os.environ.get("BENCH_PROGRAMS", program.__name__):
            continue
        with scratch() as directory:
            (directory / "work").mkdir()
            with program(directory / "work") as (pid, load):
                steady = always_on(directory, pid, load)
                rows += rows_of(program.__name__, steady, *side_by_side(directory, pid, load))
    return rows

"""--call-graph auto on Debian's own programs, and beside `perf record --call-graph dwarf -z`."""

import collections
import contextlib
import functools
import glob
import os
import re
import shutil
import statistics
import sys
import time

from callers import is_cut, user_chains
from harness import BUILD, ctl, perf, run as run_program, sealed_files
from recorders import CHEAPEST, family, metered, perf_record, perfrecd, row, scratch, text_of
from shipped import PROGRAMS, python3

WARM_UP = 2
SECONDS = 10
SIDE_BY_SIDE = ("-e", "cpu-clock", "-F", 499)
SIDE_SECONDS = 3
EQUAL = "the same as "
DWARF = "perf record --call-graph dwarf,32768 -z"


def recorder_cpu(pid):
    """Of its living threads, to the nanosecond."""
    return sum(int(text_of(path).partition(" ")[0] or 0) for member in family(pid)
               for path in glob.glob(f"/proc/{member}/task/*/schedstat")) / 1e9


def workload_cpu(pid):
    """With the children that have ended."""
    ticks = 0
    for member in family(pid):
        ticks += sum(map(int, text_of(f"/proc/{member}/stat").rpartition(")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def ring_mib(pid):
    areas = (re.match(r"(\w+)-(\w+)", line) for member in family(pid)
             for line in text_of(f"/proc/{member}/maps").splitlines() if "[perf_event]" in line)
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


@contextlib.contextmanager
def under_load(recorder, load):
    """The load begins once it is recorded, and ends after the recorder's meter has stopped."""
    with contextlib.ExitStack() as afterwards, recorder as result:
        afterwards.enter_context(load())
        yield result


def always_on(directory, auto, pid, load):
    with under_load(perfrecd(directory, "-e", "cpu-clock", "-F", 99, *auto, "-p", pid), load) as result:
        time.sleep(WARM_UP)
        before = recorder_cpu(result.pid), workload_cpu(pid)
        time.sleep(SECONDS)
        result.warm = recorder_cpu(result.pid) - before[0]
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


def difference(ours, verdict, by_perf, by_libdw):
    if ours in (by_perf, by_libdw):
        return EQUAL + ("perf script" if ours == by_perf else "libdw, but not perf script")
    if ours[:len(by_libdw)] == by_libdw and verdict == "whole":
        return "libdw stops early, and ours goes on to the entry point"
    if by_libdw[:len(ours)] == ours:
        return f"libdw goes on where ours is marked {verdict}"
    return f"other frames, where ours is {verdict}"


def unwind_copies(*words):
    for line in run_program(BUILD / "tests" / "bench" / "unwind_copies", *words).stdout.splitlines():
        tid, when, verdict, nanoseconds, frames = line.split(maxsplit=4)
        ours, by_libdw = ([int(frame, 16) for frame in part.split()] for part in frames.split("|"))
        yield (int(tid), int(when)), int(nanoseconds), verdict, ours, by_libdw


def compare(path, by_perf):
    """How our frames differ from theirs on the same copies, and the microseconds that each took us."""
    kinds = collections.Counter(difference(ours, verdict, by_perf[key], by_libdw)
                                for key, _, verdict, ours, by_libdw in unwind_copies(path, "libdw"))
    return kinds, [nanoseconds / 1e3 for _, nanoseconds, *_ in unwind_copies(path)]


def side_by_side(directory, auto, pid, load):
    with under_load(perfrecd(directory, *SIDE_BY_SIDE, *auto, "-p", pid), load) as ours:
        time.sleep(SIDE_SECONDS)
    ours.chains = user_chains(sealed_files(directory / "state" / "s0"))
    with metered() as ours.reading:
        _, ours.wait = timed(lambda: ctl("export", "state/s0", "-f", "html", "-o", "graph.html", cwd=directory))

    words = (*SIDE_BY_SIDE, "--call-graph", "dwarf,32768", *CHEAPEST, "-m", "4M", "-p", pid)
    with under_load(perf_record(directory, *words), load) as theirs:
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
    unlike = sum(count for kind, count in ours.kinds.items() if not kind.startswith(EQUAL))
    missing = sum(not reaches_entry(chain) for chain in chains)
    for kind, count in ours.kinds.most_common():
        print(f"  {name}: {count} of {compared}: {kind}", file=sys.stderr)
    return [
        limited("stacks that miss the entry point", "%", 100 * missing / len(chains), 1),
        limited("stacks unlike perf script's and libdw's", "%", 100 * unlike / compared, 0.1),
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
                # Python's own frames have a case of their own.
                auto = ("--call-graph", "auto", *(["--no-runtimes"] if program is python3 else []))
                steady = always_on(directory, auto, pid, load)
                rows += rows_of(program.__name__, steady, *side_by_side(directory, auto, pid, load))
    return rows

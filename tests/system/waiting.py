"""Samples of offcpu-time as stock perf reads them, each file alone, and the workload that makes them."""

import collections
import contextlib
import json
import re
import subprocess

from callers import FRAME_LINE, TRUNCATED
from harness import ctl, perf, sealed_files, workload

WAITS = workload("waits")
SECOND = 10 ** 9
Wait = collections.namedtuple("Wait", "tid time ns stack kernel")
HEAD = re.compile(r"^ *(\d+) +([\d.]+): +(\d+) +(\S+):(.*(?:\n\t.*)*)", re.M)


def samples(path, event="offcpu-time", debug=None):
    """stack has the user frames and kernel the others, each with the root first."""
    before = ("--buildid-dir", debug) if debug else ()
    text = perf(*before, "script", "-i", path, "--ns", "--no-inline", "-F", "tid,time,period,event,ip,sym,dso").stdout
    found = []
    for tid, when, period, name, rest in HEAD.findall(text):
        if name.startswith(event):
            frames = [(int(m[1], 16) >= 1 << 63, TRUNCATED if m[3] == TRUNCATED else m[2].partition("@")[0])
                      for m in map(FRAME_LINE.fullmatch, reversed(rest.splitlines())) if m]
            user, kernel = (";".join(name for inside, name in frames if inside == side) for side in (False, True))
            found.append(Wait(int(tid), float(when), int(period), user, kernel))
    return found


def all_samples(directory, event="offcpu-time", debug=None):
    return [each for path in sealed_files(directory) for each in samples(path, event, debug)]


def total(waits, pattern="", tid=None):
    return sum(wait.ns for wait in waits if tid in (None, wait.tid) and re.search(pattern, wait.stack))


def record_waits(directory, *words, **options):
    """Runs `record --off-cpu`. Gives the lines of JSON that the command printed, and the status."""
    text = "\n" + ctl("record", "--json", "--off-cpu", "-o", directory, *words, **options).stdout
    printed, _, status = text.rpartition("\n{")
    return [json.loads(line) for line in printed.splitlines() if line.startswith("{")], json.loads("{" + status)


@contextlib.contextmanager
def deadlock(*before):
    with subprocess.Popen([*before, WAITS, "deadlock"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"{}\n"
            yield process
        finally:
            process.kill()


def time_by(report, event, *columns):
    """The nanoseconds in a report's rows, by some of their columns."""
    times = collections.Counter()
    for row in report["rows"]:
        times[tuple(row[column] for column in columns)] += row["values"][event]
    return times

"""For the tests of --memory: a workload that takes memory when told to, and made-up sessions that hold some."""

import collections
import re
import subprocess
import time

from harness import ctl, perf, workload
from histories import NamedFile
from sessions import report

MIB = 1 << 20
HELD, ALLOCATED = "memory-held", "memory-allocated"
BY_STACK, IN_ALL, KILL = range(3)


class Leaks:
    def __init__(self, *before):
        self.process = subprocess.Popen([*before, workload("leaks")], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        text=True)
        self.pid = self.process.pid
        self.do("leak=0")

    def do(self, *steps):
        """Gives the option for a moment by which a recorder has written them down."""
        for step in steps:
            print(step, file=self.process.stdin, flush=True)
            assert self.process.stdout.readline() == step.partition("=")[0] + "\n"
        return f"@{time.time() + 0.3:.3f}"

    def close(self):
        self.process.stdin.close()
        self.process.wait()
        self.process.stdout.close()


def pass_by(moment):
    time.sleep(max(0, float(moment[1:]) + 0.01 - time.time()))
    return moment


def mib_by(result, key="function", event=HELD):
    sums = collections.Counter()
    for row in result["rows"]:
        sums[row[key]] += row["values"][event] / MIB
    return sums


def held(*words, event=HELD):
    return mib_by(report("--event", event, "--limit", 0, *words), event=event)


def held_by_perf(path, *before):
    """What stock perf adds up, by function."""
    sums = collections.Counter()
    text = perf(*before, "script", "-i", path, "-G", "-F", "period,event,ip,sym").stdout
    for period, name in re.findall(rf"^ *(\d+) +{HELD}: +[0-9a-f]+ (.*)$", text, re.M):
        sums[name] += int(period) / MIB
    return sums


class Holding(NamedFile):
    """A file as docs/formats.md describes it. It begins with what an earlier one has left, in MiB by function."""

    fixed = {}

    def __init__(self, begun, levels, host="alpha", restarted=False):
        super().__init__(begun, host=host, fields=("IDENTIFIER", "IP", "TID", "TIME", "PERIOD", "CALLCHAIN", "RAW"),
                         events=[(ALLOCATED, 1, 2, 11), (HELD, 1, 2, 12)])
        self.levels, self.numbers, self.restarted = {}, {}, restarted
        self.change(begun, **levels)

    def parts(self, time, event):
        return {**super().parts(time, event), **self.fixed}

    def note(self, when, stack, kind, size, more, number, period=0):
        self.fixed = {"PERIOD": self.pack("Q", period), "RAW": self.pack("IIQQQ", 28, kind, size, more, number)}
        return self.hit(when, stack, event=1)

    def change(self, when, closing=False, **levels):
        for name, mib in levels.items():
            number = self.numbers.setdefault(name, len(self.numbers) + 1)
            self.note(when, f"main;{name}", BY_STACK, mib * MIB, 4 * mib, number, closing * mib * MIB)
        self.levels = {name: mib for name, mib in {**self.levels, **levels}.items() if mib}
        total = sum(self.levels.values()) * MIB
        return self.note(when, "main", IN_ALL, total, total + 100 * MIB, 0)

    def kill(self, when):
        return self.note(when, "main", KILL, 0, 0, 0)

    def close(self, when, folder, sequence):
        self.change(when - 0.001, True, **self.levels).ended(when, False)
        self.notes += ["# restarted"] * self.restarted
        folder.mkdir(parents=True, exist_ok=True)
        self.seal(folder, sequence)
        return self.levels


def night(folder, host="alpha", minutes=150):
    """Files of 100 s. steady holds 50 MiB, and leak gains one in the 30th second of each minute.

    In minute 70 the process is killed, and all is free until minute 72. In minute 130 the session restarts.
    """
    levels, end = {}, 60 * minutes
    for sequence, start in enumerate(range(0, end, 100), 1):
        file = Holding(start, {} if start == 7800 else levels, host, restarted=start == 7800)
        for second in range(start, min(start + 100, end)):
            minute = second // 60
            if second == 70 * 60 + 45:
                file.kill(second).change(second + 1, leak=0, steady=0)
            elif second % 60 == 30 and minute != 71:
                file.change(second, leak=file.levels.get("leak", 0) + 1, **({"steady": 50} if minute < 130 else {}))
        levels = file.close(min(start + 100, end), folder, sequence)
    return folder


def true_night(minute):
    """The levels at the end of so many minutes."""
    if minute in (71, 72):
        return {}
    return {"leak": minute - 130} if minute > 130 else {"leak": minute - 72 * (minute > 72), "steady": 50}


def summarized(folder):
    ctl("summarize", folder)
    for path in folder.glob("*.perf.data"):
        path.unlink()
    return folder

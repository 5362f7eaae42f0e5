"""A workload that works when told to, and made-up files of a session."""

import json
import time

import harness
from made_up import CLOCK_DATA, EPOCH, SECOND, Recording

CMDLINE = 11
PERIOD = 100


class OnDemand(harness.Faults):
    def __init__(self):
        super().__init__(program=(harness.workload("on_demand"),))

    def do(self, what, count):
        self.process.stdin.write(f"{what} {count}\n")
        self.process.stdin.flush()
        assert self.process.stdout.readline() == "done\n"


def report(*words, **options):
    return json.loads(harness.ctl("report", "--json", *words, **options).stdout)


def hot(result):
    return sum(row["samples"] for row in result["rows"] if row["function"] == "hot_faults")


def between(since, until):
    """The options for a range, in seconds from EPOCH."""
    return "--since", f"@{EPOCH + since:.3f}", "--until", f"@{EPOCH + until:.3f}"


class SessionFile(Recording):
    """A file of an earlier version, which has no word on when it was recording, or on its losses."""

    notes = ()

    def __init__(self, begun=0, step=0, **options):
        """Times are by a clock that never steps; step is how far the wall clock is from that."""
        super().__init__(**options)
        self.begun, self.step = begun, step

    def attr(self, kind, config):
        inherit = 1 << 1
        data = bytearray(super().attr(kind, config))
        data[40] &= ~inherit
        return bytes(data)

    def steady(self, since, until, name="f", rate=100):
        for n in range(round(since * rate), round(until * rate)):
            self.hit(n / rate, name, (PERIOD, PERIOD))
        return self

    def ended(self, when, lossy):
        """Makes it a file of this version."""
        span = f"# recorded from {self.clock(self.begun)} to {self.clock(when) - 1}"
        self.notes = ["# samples were lost"] * lossy + [span]
        return self

    def file(self, records, features):
        labels = (f"# label {key}={value}" for key, value in self.labels.items())
        words = ("perfrecd", "--name", "made-up", *labels, *self.notes)
        wall = round((EPOCH + self.step) * SECOND) + round(self.begun * SECOND)
        return super().file(records, {
            **features, CMDLINE: self.pack("I", len(words)) + b"".join(map(self.string, words)),
            CLOCK_DATA: self.pack("IIQQ", 1, 1, wall, self.clock(self.begun))})

    def seal(self, folder, sequence, named=None):
        start = EPOCH + (self.begun + self.step if named is None else named)
        return self.save(folder / time.strftime(f"%Y%m%dT%H%M%SZ-{sequence:06}.perf.data", time.gmtime(start)))

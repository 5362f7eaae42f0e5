"""Made-up files of a session whose members sample for themselves."""

from histories import NamedFile

MS = 10**6
CLOCK, FAULTS = ("cpu-clock", 1, 0), ("page-faults", 1, 2)
CYCLES, INSTRUCTIONS = ("cycles", 0, 0), ("instructions", 0, 1)


class Counted(NamedFile):
    """Two events, counted for a share of the time. A note is a word of the file's command line."""

    def __init__(self, start, leader, member, share=1, note=None):
        self.begun, self.share, self.note, self.now = start, share, note, start
        super().__init__(start)
        self.events = [(*leader, 11), (*member, 12)]

    def parts(self, time, event):
        parts = super().parts(time, event)
        enabled = max(time - self.clock(self.begun), 0)
        return {**parts, "READ": self.pack("3Q", 2, enabled, round(enabled * self.share)) + parts["READ"][24:]}

    def string(self, text):
        return super().string(self.note if self.note and text == "made-up" else text)

    def work(self, function, samples, counts, rate=100):
        for _ in range(samples):
            self.now += 1 / rate
            self.hit_apart(self.now, function, counts)
        return self


def mixed(leader):
    """A second of early(), sampled by a clock ten times as often as the three of late()."""
    each = 30 * MS if leader == CYCLES else 10 * MS
    return (Counted(0, CLOCK, FAULTS).work("early", 1000, (MS, 0), rate=1000),
            Counted(10, leader, FAULTS).work("late", 300, (each, 0)))

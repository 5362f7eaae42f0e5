"""Made-up files of a session with -M, whose every count a test chooses."""

import perfdata_forms as forms
from histories import NamedFile

TOP_DOWN = ["cycles", "front", "back", "wasted", "retired"]


def top_down(cpu="narrow", width=4):
    """The definitions of a CPU with that many slots in a cycle."""
    names = ("frontend_bound", "backend_bound", "bad_speculation", "retiring")
    return [f"{name} of {cpu} by code [%] = {event} / ({width} * cycles) * 100"
            for name, event in zip(names, TOP_DOWN[1:])]


class Measured(NamedFile):
    """Each event takes its own samples."""

    def __init__(self, start, events, metrics, **options):
        super().__init__(start, fields=("IDENTIFIER", "IP", "TID", "TIME", "PERIOD", "CALLCHAIN"), **options)
        self.events = [(name, 4, n, 11 + n) for n, name in enumerate(events)]
        self.notes, self.now, self.period = [f"# metric {metric}" for metric in metrics], start, 0

    def parts(self, time, event):
        return {**super().parts(time, event), "PERIOD": self.pack("Q", getattr(self, "period", 0))}

    def features(self):
        return {number: data for number, data in super().features().items() if number != forms.GROUP_DESC}

    def work(self, function, samples, counts, rate=100):
        """That many samples of each event, with those weights."""
        for _ in range(samples):
            self.now += 1 / rate
            for event, self.period in enumerate(counts):
                if self.period:
                    self.hit(self.now, function, event=event)
        return self


def four_kinds(start=0, cpu="narrow", width=4, **options):
    """On four slots, each function but the last has 60% of them in the kind that it is named for."""
    file = Measured(start, TOP_DOWN, top_down(cpu, width), **options)
    file.work("main;decode", 100, (1000, 2400, 400, 400, 800)).work("main;chase", 200, (1000, 200, 2400, 200, 1200))
    file.work("main;guess", 300, (1000, 400, 400, 2400, 800)).work("main;sum", 400, (1000, 600, 600, 400, 2400))
    return file.work("main;rare", 1, (1000, 1000, 1000, 1000, 1000))

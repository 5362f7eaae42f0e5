"""What a member that samples costs, against the same event recorded beside the leader."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

from harness import Faults, workload
from recorders import CHEAPEST, CHEAPEST_PERF, column, perf_record, perfrecd, row, scratch

RUNS, SECONDS = 7, 5
GROUP, BESIDE = ("-e", "{cpu-clock,page-faults}:S"), ("-e", "cpu-clock", "-e", "page-faults")
MEASURES = (("cpu", "recorder's CPU", "s"), ("work", "workload's time for a million faults", "s"),
            ("kib", "files", "KiB"))


def measure(directory: Path, recorder: Callable, *words: object) -> SimpleNamespace:
    with contextlib.closing(Faults(program=(workload("turns"), "faults", SECONDS, 1, 0))) as work:
        with recorder(directory, *words, "-g", "-p", work.pid) as result:
            work.go()
            made = sum(map(sum, work.truth().values()))
    result.work, result.kib = SECONDS * 1e6 / made, result.bytes / 1024
    return result


def run() -> list[dict]:
    rows = []
    with scratch() as directory:
        for rate in (99, 999):
            member, second, perf = zip(*(
                (measure(directory, perfrecd, *GROUP, "-F", rate), measure(directory, perfrecd, *BESIDE, "-F", rate),
                 measure(directory, perf_record, *BESIDE, *CHEAPEST, "-F", rate)) for _ in range(RUNS)))
            rows += [row(f"sampling member, {rate} Hz", title, unit, column(member, name),
                         against, column(runs, name), at_most=1)
                     for against, runs in (("a second event", second), (f"a second event in {CHEAPEST_PERF}", perf))
                     for name, title, unit in MEASURES]
    return rows

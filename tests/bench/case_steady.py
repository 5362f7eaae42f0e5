"""One busy process at 99 Hz with call chains: where a recorder spends its life."""

import subprocess
import time
from pathlib import Path

from harness import workload
from recorders import CHEAPEST, CHEAPEST_PERF, column, family, perf_record, perfrecd, row, scratch

WARM_UP = 3
SECONDS = 20
RUNS = 3


def cpu_so_far(pid):
    """Seconds on a CPU, of every living thread of a process and its descendants."""
    return sum(int(path.read_text().split()[0]) for member in family(pid)
               for path in Path(f"/proc/{member}/task").glob("*/schedstat")) / 1e9


def under(recorder, directory, *words, seconds=SECONDS):
    with subprocess.Popen([workload("sorts"), "600"]) as work:
        try:
            with recorder(directory, "-g", "-F", 99, "-p", work.pid, *words) as result:
                time.sleep(WARM_UP)
                before = cpu_so_far(result.pid)
                time.sleep(seconds)
                result.warm_ms = (cpu_so_far(result.pid) - before) * 1e3
        finally:
            work.kill()
    result.ms, result.kib = result.cpu * 1e3, result.bytes / 1024
    return result


def run():
    with scratch() as directory:
        under(perfrecd, directory, seconds=0)
        ours, perf = zip(*((under(perfrecd, directory), under(perf_record, directory, *CHEAPEST))
                           for _ in range(RUNS)))
    # A recorder that syncs and rotates is not held to the warm CPU time and the bytes of one that does neither.
    measures = [(f"CPU in {SECONDS} s, once warm", "ms", "warm_ms", None),
                ("CPU with start and stop", "ms", "ms", 1.5),
                ("written", "KiB", "kib", None), ("wake-ups", "count", "wakeups", None)]
    return [row("steady", name, unit, column(ours, key), CHEAPEST_PERF, column(perf, key), limit)
            for name, unit, key, limit in measures]

"""The whole system at 99 Hz with call chains, 2,000 idle processes, forks, and rotation every 10 s.

It runs in a pid namespace of its own, so that the only binaries to be saved are its own.
"""

import contextlib
import json
import re
import subprocess
import sys
import time
from pathlib import Path

SECONDS = 31
RUNS = 3


def run():
    from harness import run as command
    return json.loads(command("unshare", "--pid", "--fork", "--mount-proc", sys.executable, "-B", __file__,
                              timeout=900).stdout)


def switches(pid):
    return sum(map(int, re.findall(r"ctxt_switches:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())))


def measure():
    from harness import Daemon, ctl, workload
    from recorders import CHEAPEST, CHEAPEST_PERF, column, perf_record, perfrecd, row, scratch, size_of

    def under(recorder, seconds, *words):
        words += ("--private-namespaces",) if recorder is perfrecd else ()
        with recorder(directory, "-a", "-g", "-F", 99, *words) as result:
            time.sleep(seconds)
        if recorder is perf_record:
            result.samples = sum(json.loads(ctl("inspect", "--json", path).stdout)["records"].get("SAMPLE", 0)
                                 for path in result.files)
        result.kib, result.each = result.bytes / 1024, result.bytes / result.samples
        return result

    # These all end with the namespace.
    subprocess.run("for i in $(seq 2000); do sleep 900 & done", shell=True, stdout=subprocess.DEVNULL,
                   stderr=subprocess.DEVNULL)
    subprocess.Popen(f"while :; do {workload('faults')} -n 1000; sleep 0.05; done", shell=True,
                     stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    with scratch() as directory:
        under(perfrecd, 5)
        saved = size_of((directory / "state/.debug").rglob("*")) / 1024
        ours, perf = zip(*((under(perfrecd, SECONDS, "--rotate-time", "10s"),
                            under(perf_record, SECONDS, *CHEAPEST)) for _ in range(RUNS)))
        rotating = [under(perf_record, SECONDS, "--switch-output=10s")]
        daemon = Daemon(directory).launch()
        with contextlib.ExitStack() as stack:
            stack.callback(daemon.end)
            time.sleep(2)
            before = switches(daemon.process.pid)
            time.sleep(10)
            idle = switches(daemon.process.pid) - before

    measures = [(f"CPU in {SECONDS} s", "s", "cpu", None), ("written", "KiB", "kib", 1),
                ("written", "bytes a sample", "each", None), ("resident", "MiB", "resident", None),
                ("wake-ups", "count", "wakeups", None)]
    return [*(row("always on", name, unit, column(ours, key), CHEAPEST_PERF, column(perf, key), limit)
              for name, unit, key, limit in measures),
            *(row("always on", name, unit, column(ours, key), "perf record --switch-output", column(rotating, key), 0.5)
              for name, unit, key, _ in measures[:2]),
            row("always on", "binaries, saved once", "KiB", [saved]),
            row("idle daemon", "wake-ups in 10 s", "count", [idle], "limit", [0], 1)]


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
    json.dump(measure(), sys.stdout)

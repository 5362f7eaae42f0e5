"""1.5 million group samples with 20-frame call chains, through 4 MiB rings.

Each of our runs is cold: it has the daemon's start and end, its clients, and the saving of every binary.
Neither peer makes summaries, so we do not.
"""

import contextlib
import shutil
import subprocess

from harness import BUILD, Faults
from recorders import CHEAPEST, FIREHOSE, FIREHOSE_DEPTH, column, metered, perf_record, perfrecd, row, scratch

SAMPLES = 1_500_000
RUNS = 7


def workload(samples=SAMPLES):
    return contextlib.closing(Faults("-m", "-l", "-n", samples, *FIREHOSE_DEPTH))


def under(recorder, directory, *words, samples=SAMPLES):
    with workload(samples) as work, recorder(directory, *FIREHOSE, "-m", "4M", "-p", work.pid, *words) as result:
        work.go()
        work.process.stdout.readline()
    return result


def cold(directory, samples=SAMPLES):
    shutil.rmtree(directory / "state", ignore_errors=True)
    return under(perfrecd, directory, "--no-history", samples=samples)


def floor(directory):
    with workload() as work, metered() as result:
        words = [BUILD / "tests/bench/floor", str(work.pid), directory / "floor"]
        with subprocess.Popen(words, stdout=subprocess.PIPE) as recorder:
            recorder.stdout.readline()
            work.go()
            work.process.stdin.close()
        assert recorder.returncode == 0
    return result


def run():
    with scratch() as directory:
        ours, perf, least = zip(*((cold(directory),
                                   under(perf_record, directory, *CHEAPEST),
                                   floor(directory)) for _ in range(RUNS)))
        fixed = [cold(directory, 1000).cpu for _ in range(RUNS)]
    assert all(each.samples + each.lost >= SAMPLES for each in ours)
    cpu = column(ours, "cpu")
    return [
        row("firehose", "CPU", "s", cpu, "perf record -z", column(perf, "cpu"), 0.85),
        row("firehose", "CPU", "s", cpu, "the floor", column(least, "cpu"), 1.15),
        row("firehose", "of it the start, the stop and the binaries", "s", fixed, "the floor", column(least, "cpu")),
        row("firehose", "most lost in a run", "samples", [max(column(ours, "lost"))], "limit", [0], 1),
        row("firehose", "resident", "MiB", column(ours, "resident"), "limit", [14], 1),
        row("firehose", "written", "MB", [each.bytes / 1e6 for each in ours], "perf record -z",
            [each.bytes / 1e6 for each in perf]),
    ]

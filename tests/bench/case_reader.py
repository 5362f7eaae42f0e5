"""inspect against `perf report --stats` on 500 MB, its memory, and its time at ten times that."""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
import harness  # noqa: E402
import perfdata_forms as forms  # noqa: E402

SIZE = 500 * 10**6
RUNS = 5
ROUND = 2000
CASE = "inspect, 500 MB"
# What plain `perf record -a` stores, and group samples with call chains.
PLAIN = ("IP", "TID", "TIME", "CPU", "PERIOD")
LARGE = (*forms.USUAL, "READ")


def rounds(form):
    """Samples from two rings a round, and how many there are."""
    sample = form.sample(1)
    before, after = sample[:24], sample[32:]
    count = SIZE // (ROUND * len(sample))
    order = [*range(0, ROUND, 2), *range(1, ROUND, 2)]
    return [b"".join(before + form.pack("Q", 1000 * (1 + n * ROUND + i)) + after for i in order)
            + form.record(forms.FINISHED_ROUND) for n in range(count)], count * ROUND


def file_of(form, records):
    features = {k: v for k, v in form.features().items() if k != forms.GROUP_DESC}
    return form.file(form.records(0) + records, features)


def measure(*words):
    """Wall seconds, CPU seconds and peak MiB resident, and the output."""
    start = time.perf_counter()
    done = harness.run("time", "-f", "%U %S %M", *words)
    wall = time.perf_counter() - start
    user, system, peak = map(float, done.stderr.split()[-3:])
    return (wall, user + system, peak / 1024), done.stdout


def inspect(path, samples, *options):
    figures, output = measure(harness.CTL, "inspect", "--json", *options, path)
    assert json.loads(output)["records"]["SAMPLE"] == samples
    return figures


def stats(path):
    return measure(harness.PERF, "report", "--stats", "-i", path)[0]


def row(case, name, unit, ours, theirs, against, at_most):
    return dict(case=case, measure=name, unit=unit, ours=list(ours), theirs=list(theirs),
                against=against, at_most=at_most)


def run():
    form, large_form = forms.Form(fields=PLAIN), forms.Form(fields=LARGE)
    del form.events[1:]
    with tempfile.TemporaryDirectory(prefix="perfrecd-bench-") as scratch:
        path, tenfold = Path(scratch) / "perf.data", Path(scratch) / "tenfold"
        records, samples = rounds(form)
        path.write_bytes(file_of(form, records))
        # Ten links to one data file make 5 GB to read from 500 MB of disk.
        tenfold.mkdir()
        (tenfold / "data").write_bytes(file_of(form, []))
        (tenfold / "data.0").write_bytes(b"".join(records))
        for n in range(1, 10):
            os.link(tenfold / "data.0", tenfold / f"data.{n}")
        del records

        runs = [(inspect(path, samples), stats(path), inspect(tenfold, 10 * samples))
                for _ in range(RUNS)]
        ordered = inspect(path, samples, "--time-order")

        records, samples = rounds(large_form)
        path.write_bytes(file_of(large_form, records))
        del records
        ours_large, theirs_large = zip(*((inspect(path, samples)[1], stats(path)[1]) for _ in range(RUNS)))
    ours, theirs, ten = (list(zip(*each)) for each in zip(*runs))
    return [
        row(CASE, "wall time", "s", ours[0], theirs[0], "perf report --stats", 0.2),
        row(CASE, "CPU time", "s", ours[1], theirs[1], "perf report --stats", 0.2),
        row(CASE + " of large samples", "CPU time", "s", ours_large, theirs_large,
            "perf report --stats", 0.2),
        row(CASE, "peak resident", "MiB", ours[2], [32], "limit", 1),
        row(CASE + ", time order", "peak resident", "MiB", [ordered[2]], [32], "limit", 1),
        row("inspect, 5 GB", "CPU time", "s", ten[1], ours[1], "inspect, 500 MB", 12),
        row("inspect, 5 GB", "peak resident", "MiB", ten[2], [32], "limit", 1),
    ]

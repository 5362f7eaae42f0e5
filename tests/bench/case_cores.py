"""Raw files read on two cores against one, and the samples a second of one."""

import json
import os
import shutil
import tempfile
import time
from pathlib import Path

from case_analysis import FIRST_MINUTE, harness, measure, moved_to, row

RUNS = 5
SAMPLES = 6_000_000
COMPILE = "for f in lib/analyze/query/*.c; do gcc -O2 -D_GNU_SOURCE -Ilib -c -o /dev/null $f; done; true"


def make_folder(folder):
    """Copies of one recording of a compiler, each a minute later. Gives how many samples they have."""
    status = harness.record(folder, "-e", "{cpu-clock,page-faults}:S", "-F", 10000, "--call-graph", "auto", "-m", "8M",
                            "--rotate-time", "1h", "--", "sh", "-c", COMPILE, cwd=harness.ROOT)
    (path,) = harness.sealed_files(folder)
    data, samples = path.read_bytes(), status["groups"][0]["samples"]
    path.unlink()
    shutil.rmtree(folder / ".history", ignore_errors=True)
    count = 2 * -(-SAMPLES // (2 * samples))
    for n in range(count):
        second = FIRST_MINUTE + 60 * n
        name = time.strftime(f"%Y%m%dT%H%M%SZ-{n + 1:06}.perf.data", time.gmtime(second))
        (folder / name).write_bytes(moved_to(data, second))
    return count * samples


def run():
    cpus = sorted(os.sched_getaffinity(0))[:2]
    assert len(cpus) == 2, "this case needs two CPUs"
    rows = []
    with tempfile.TemporaryDirectory(prefix="perfrecd-bench-") as name:
        folder, outputs = Path(name) / "files", [Path(name) / "one", Path(name) / "two"]
        samples = make_folder(folder)
        for words in ([], ["--children"]):
            one, two = zip(*([measure(outputs[n], "taskset", "-c", ",".join(map(str, cpus[:n + 1])), harness.CTL,
                                      "report", "--json", folder, *words)[0] for n in (0, 1)] for _ in range(RUNS)))
            assert outputs[0].read_text() == outputs[1].read_text()
            assert json.loads(outputs[0].read_text())["samples"] == samples
            case = " ".join(["report", *words]) + ", raw files of a compiler"
            rows += [row(case, "wall time on two cores", "s", two, one, "one core", 1 / 1.7),
                     row(case, "rate on one core", "M samples/s", [samples / t / 1e6 for t in one], [], "", None)]
    return rows

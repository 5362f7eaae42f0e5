"""The Pythons to record, and the right answers for their workloads."""

import re
from pathlib import Path

import pytest

from frames import fold, perf_stacks, share, weight
from harness import BUILD, perf

DEBIAN = Path("/usr/bin/python3")
VERSIONS = ["debian", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15", "3.13t", "3.14t"]
SPLIT = {"heavy": 0.6, "medium": 0.3, "light": 0.1}
# Before 3.11 a code object does not know its class.
CALLERS = {"heavy": r";serve;heavy$", "medium": r";serve;(Ledger\.)?medium$", "light": r";serve;by_way_of_c;light$"}


def python(version):
    path = DEBIAN if version == "debian" else BUILD / "pythons" / version / "bin" / "python"
    if not path.exists():
        pytest.skip(f"needs Python {version}, which `make runtimes` installs")
    return path


def is_python(frame):
    return frame.binary.startswith("[python")


def bpf_work_samples(files, debug):
    """By perf's reading: the samples in each part of bpf_work.py, and those that the files book as lost."""
    folded = fold(perf_stacks(files, debug))
    lost = [int(n) for path in files
            for n in re.findall(r"LOST_SAMPLES.*lost samples :(\d+)", perf("report", "-D", "-i", path).stdout)]
    return {part: weight(folded, f";<module>;{part}") for part in ("in_bpf", "outside")}, sum(lost)


def check_split(folded, outer, truth=SPLIT, points=3):
    """Each function's own share of all the samples, under its callers."""
    shares = {name: share(folded, outer + callers) for name, callers in CALLERS.items()}
    assert shares == pytest.approx(truth, abs=points / 100), folded.most_common(8)
    assert share(folded, r"(^|;)\[unknown\]$") < 0.05

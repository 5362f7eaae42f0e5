"""The Pythons to record, and their stacks as stock perf and our own export give them."""

import collections
import re
from pathlib import Path

import pytest

from harness import BUILD, ROOT, ctl, perf

WORKLOADS = ROOT / "tests" / "workloads"
DEBIAN = Path("/usr/bin/python3")
VERSIONS = ["debian", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.13t", "3.14t"]
SPLIT = {"heavy": 0.6, "medium": 0.3, "light": 0.1}
# Before 3.11 a code object does not know its class.
CALLERS = {"heavy": r";serve;heavy$", "medium": r";serve;(Ledger\.)?medium$", "light": r";serve;by_way_of_c;light$"}

Frame = collections.namedtuple("Frame", "function line binary")
Stack = collections.namedtuple("Stack", "pid tid time frames")


def python(version):
    path = DEBIAN if version == "debian" else BUILD / "pythons" / version / "bin" / "python"
    if not path.exists():
        pytest.skip(f"needs Python {version}, which `make runtimes` installs")
    return path


def perf_stacks(files, debug):
    """Each sample with its frames, the outermost first. The offset in a made-up symbol gives the line."""
    stacks = []
    for path in files:
        text = perf("--buildid-dir", debug, "script", "-i", path, "--no-inline", "--ns", "--max-stack", 1024,
                    "-F", "pid,tid,time,ip,sym,symoff,dso").stdout
        for sample in filter(None, text.strip().split("\n\n")):
            head, *lines = sample.splitlines()
            pid, tid, time = re.match(r"\s*(-?\d+)/(-?\d+)\s+([\d.]+)", head).groups()
            found = (re.fullmatch(r"\s*[0-9a-f]+ (.*?)(?:\+0x([0-9a-f]+))? \((.*)\)", line) for line in lines)
            frames = [Frame(m[1], int(m[2] or "0", 16) // 8, m[3]) for m in found]
            stacks.append(Stack(int(pid), int(tid), float(time), frames[::-1]))
    return stacks


def is_python(frame):
    return frame.binary.startswith("[python")


def fold(stacks):
    """Of user frames alone."""
    return collections.Counter(";".join(f.function for f in s.frames if "kernel" not in f.binary) for s in stacks)


KERNEL_PART = re.compile(r";(asm_(exc|sysvec|common)_|entry_SYSCALL_|el0t?_64_).*")


def our_folded(source, *words):
    """Of user frames alone."""
    stacks = collections.Counter()
    for line in ctl("export", source, "--format", "folded", "-o", "-", *words).stdout.splitlines():
        stack, weight = line.rsplit(" ", 1)
        stacks[KERNEL_PART.sub("", stack).partition(";")[2]] += int(weight)
    return stacks


def weight(folded, pattern):
    return sum(n for stack, n in folded.items() if re.search(pattern, stack))


def share(folded, pattern):
    return weight(folded, pattern) / sum(folded.values())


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

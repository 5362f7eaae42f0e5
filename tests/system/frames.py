"""Stacks with a runtime's frames, as stock perf and our own export give them."""

import collections
import re

from harness import ROOT, ctl, perf

WORKLOADS = ROOT / "tests" / "workloads"

Frame = collections.namedtuple("Frame", "function line binary")
Stack = collections.namedtuple("Stack", "pid tid time frames")


def perf_stacks(files, debug):
    """Each sample with its frames, the outermost first. The offset in a made-up symbol gives the line."""
    stacks = []
    for path in files:
        text = perf("--buildid-dir", debug, "script", "-i", path, "--no-inline", "--ns", "--max-stack", 1024,
                    "-F", "pid,tid,time,ip,sym,symoff,dso").stdout
        for sample in filter(None, text.strip().split("\n\n")):
            head, *lines = sample.splitlines()
            pid, tid, time = re.match(r"\s*(-?\d+)/(-?\d+)\s+([\d.]+)", head).groups()
            found = (re.fullmatch(r"\s*[0-9a-f]+ (.*?)(?:\+0x([0-9a-f]+))? \(([/[].*)\)", line) for line in lines)
            frames = [Frame(m[1], int(m[2] or "0", 16) // 8, m[3]) for m in found]
            stacks.append(Stack(int(pid), int(tid), float(time), frames[::-1]))
    return stacks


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

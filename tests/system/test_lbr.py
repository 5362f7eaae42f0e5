"""Stacks from --call-graph lbr, on written-out files that stock perf judges."""

import json
import re

import pytest

from harness import ctl, perf
from made_up import KERNEL, USER, Recording

BRANCH_USER, BRANCH_CALL_STACK, BRANCH_HW_INDEX = 1, 1 << 11, 1 << 17
KERNEL_START = 0xFFFFFFFF81000000


class Branches(Recording):
    def __init__(self, kinds):
        self.kinds = kinds
        super().__init__(fields=("IDENTIFIER", "IP", "TID", "TIME", "PERIOD", "CALLCHAIN", "BRANCH_STACK"))
        self.kernel_at(KERNEL_START)

    def attr(self, kind, config):
        attr = super().attr(kind, config)
        return attr[:72] + self.pack("Q", self.kinds) + attr[80:]

    def call(self, stack, leaf=None, in_kernel=False):
        """stack is "root;...;last callee". The frame pointers lead to a function that is not on it."""
        path = [self.address(name) for name in stack.split(";")]
        chain = [USER, self.address(leaf) if leaf else path[-1] + 8, self.address("garbage")]
        chain = [KERNEL, KERNEL_START + 64, *chain] if in_kernel else chain
        calls = [n for source, target in reversed(list(zip(path, path[1:]))) for n in (source + 32, target, 0)]
        head = [len(calls) // 3] + [0] * bool(self.kinds & BRANCH_HW_INDEX)
        self.override = dict(IP=self.pack("Q", chain[1]), CALLCHAIN=self.pack(f"{len(chain) + 1}Q", len(chain), *chain),
                             BRANCH_STACK=self.pack(f"{len(head + calls)}Q", *head, *calls))
        self.times.append(self.clock(len(self.times)))
        self.written.append(self.record(9, self.sample(self.times[-1])[8:], 1 if in_kernel else 2))
        return self


def folded(path):
    lines = ctl("export", path, "--format", "folded").stdout.splitlines()
    return [re.sub(r"[][]|^worker;| \d+$", "", line) for line in lines]


def folded_by_perf(path):
    samples = perf("script", "-i", path, "-F", "ip,dso").stdout.strip().split("\n\n")
    return sorted(";".join(reversed(re.findall(r"([\w.]+)\]?\)$", sample, re.M))) for sample in samples)


@pytest.mark.parametrize("index", [0, BRANCH_HW_INDEX])
def test_stacks_are_those_that_perf_gives(scratch, index):
    recording = Branches(BRANCH_USER | BRANCH_CALL_STACK | index)
    recording.call("main;a;b").call("main;f;f;f").call("main;write", in_kernel=True)
    path = recording.save(scratch / "perf.data")
    assert folded(path) == folded_by_perf(path) == ["main;a;b", "main;f;f;f", "main;write;kernel.kallsyms"]

    rows = json.loads(ctl("report", "--json", "--children", path).stdout)["rows"]
    assert (rows[0]["binary"], rows[0]["samples"]) == ("/made-up/main", 3)
    for name in ("out.data", "out.pipe"):
        ctl("export", path, "-o", scratch / name)
        assert folded(scratch / name) == folded_by_perf(scratch / name) == folded(path)


def test_the_sampled_function_is_the_leaf_after_a_tail_call_or_with_no_calls(scratch):
    recording = Branches(BRANCH_USER | BRANCH_CALL_STACK).call("main;a", leaf="jumped_to").call("main")
    assert folded(recording.save(scratch / "perf.data")) == ["main", "main;a;jumped_to"]


def test_other_branches_are_no_stack(scratch):
    path = Branches(BRANCH_USER | 1 << 3).call("main;a;b").save(scratch / "perf.data")
    assert folded(path) == ["garbage;b"]

"""--call-graph auto on older kernels, on arm64, and on many CPUs."""

import re

import pytest

from callers import folded, is_cut, share, user_chains
from lab import Guest, scenario

GUESTS = (Guest("linux-6.1", kernel="6.1"), Guest("linux-6.12"), Guest("arm64", arch="arm64", cpus=1))
WIDE = Guest("64-cpus", cpus=64)
TABLE_LATE = 0xa0
FROM_START = r"^_start;.*\bmain;outer;"

pytestmark = pytest.mark.usefixtures("judge")


def stacks_of(out, name):
    """An emulator on a busy host can take longer over a table than samples wait. Those must be booked."""
    chains = user_chains(out.files(name), "--buildid-dir", out.path / "callback" / ".debug", comm="stacks")
    in_time = [chain for chain in chains if not (is_cut(chain) and chain[0].address & 0xfff == TABLE_LATE)]
    assert len(chains) - len(in_time) <= out.json(f"{name}.status")["stacks"]["cut"].get("table-late", 0)
    return folded(in_time)


def assert_callers_of_spin(stacks, pattern):
    there = [stack for stack in stacks if stack.endswith("spin")]
    assert len(there) > 20 and share(there, pattern) == 1, there


@scenario("stacks", *GUESTS)
def test_stacks_are_whole(out):
    assert_callers_of_spin(stacks_of(out, "callback"), FROM_START + "by_callback;.+;compare;spin$")
    assert_callers_of_spin(stacks_of(out, "system"), FROM_START + "by_callback;.+;compare;spin$")
    assert_callers_of_spin(stacks_of(out, "signal"), FROM_START + "by_signal;.+;on_signal;spin$")
    assert_callers_of_spin(stacks_of(out, "thread"), "^[^;]+;[^;]+;in_thread;spin$")
    assert_callers_of_spin(stacks_of(out, "coroutine"), r"^(?!\[truncated)[^;]+;in_coroutine;spin$")
    in_loop = [stack for stack in stacks_of(out, "library") if "_dl_start" not in stack]
    assert share(in_loop, FROM_START + "by_library") > 0.85
    assert set(out.json("library.status")["stacks"]["cut"]) <= {"copy-short", "table-late"}


@scenario("stacks", *GUESTS)
def test_a_cut_stack_is_marked(out):
    assert_callers_of_spin(stacks_of(out, "sparse_buffer"), r"^\[truncated\];(outer;)?by_sparse_buffer;spin$")
    assert out.json("sparse_buffer.status")["stacks"]["cut"]["copy-short"] > 20


@scenario("stacks_wide", WIDE)
def test_the_rings_of_64_cpus_outlast_a_stall_of_the_recorder(out):
    sizes = [int(end, 16) - int(start, 16) - 4096 for start, end in re.findall(r"^(\w+)-(\w+)", out.text("maps"), re.M)]
    assert sorted(sizes) == 64 * [512 << 10] + 64 * [1 << 20]
    (group,) = out.json("s.status")["groups"]
    assert group["samples"] > 500 and group["lost"] < group["samples"] / 200
    assert "ring-size" not in out.fallbacks("s.status")
    assert_callers_of_spin(stacks_of(out, "s"), FROM_START + "by_callback;.+;compare;spin$")

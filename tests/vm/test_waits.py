"""--off-cpu where it takes a machine of our own: cpu.max, the whole system, and the unit's sandbox."""

import re

import pytest

from lab import scenario
from test_kernels import NEW, OLD
from test_systemd import SYSTEMD
from waiting import samples, time_by, total


@scenario("waits", OLD, NEW)
def test_a_loop_under_half_a_cpu_is_on_the_run_queue_for_the_other_half(out, judge):
    life = out.json("life")
    waits = [wait for path in out.files("half") for wait in samples(path)]
    assert total(waits, tid=life["tid"]) == pytest.approx(life["life"] - life["cpu"], rel=0.05)
    times = time_by(out.json("half.report"), "wall", "tid", "wait")
    assert times[life["tid"], "run-queue"] / life["life"] == pytest.approx(0.5, abs=0.08)


@scenario("waits", OLD, NEW)
def test_in_the_whole_system_a_deadlock_stands_out_from_the_idle(out):
    times = time_by(out.json("all.report"), "offcpu-time", "comm", "wait", "stack")
    for thread in "debit", "credit":
        assert sum(ns for (_, kind, stack), ns in times.items() if kind == "lock" and thread in stack) > 3.5e9
    assert {kind for comm, kind, _ in times if comm == "kthreadd"} <= {"idle", "run-queue"}
    assert sum(ns for (comm, kind, _), ns in times.items() if comm == "kthreadd" and kind == "idle") > 3.5e9


@scenario("waits_unit", SYSTEMD)
def test_the_service_reads_the_stacks_of_waits(out):
    times = time_by(out.json("sleeps.report"), "offcpu-time", "stack")
    assert any(re.match("do_nanosleep < clock_nanosleep < .*live < ", stack) for stack, in times)
    assert "wait-stacks" not in out.fallbacks()

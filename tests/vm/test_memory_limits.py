"""--memory where it takes a machine of our own: other kernels, swap, CPU hotplug, memory.max and the unit."""

import json

import pytest

from harness import ctl
from holdings import ALLOCATED, HELD, held, held_by_perf, mib_by
from lab import scenario
from test_kernels import NEW, OLD
from test_systemd import SYSTEMD


def about(mib):
    return pytest.approx(mib, abs=2.2 * mib ** 0.5 + 1)


@scenario("memory", OLD, NEW)
@pytest.mark.parametrize("pages", ["leak=0", "huge"])
def test_every_way_to_free_is_seen_but_for_the_commands_exit(out, pages):
    sums = held(out.path / pages)
    assert [sums["keeps_all"], sums["keeps_quarter"], sums["keeps_none"]] == [about(64), about(16), about(0)]


@scenario("memory", OLD, NEW)
def test_a_stack_keeps_what_compaction_and_khugepaged_move(out):
    collapsed, freed, compacted = map(held, out.files("moved"))
    assert [collapsed["leaks"], freed["leaks"]] == [about(64), about(0)]
    assert [compacted["keeps_all"], compacted["keeps_quarter"]] == [about(200), about(50)]
    assert compacted["keeps_all"] == held(out.files("moved")[-1], event=ALLOCATED)["keeps_all"]


@scenario("memory", OLD, NEW)
def test_what_is_swapped_out_is_not_held_and_a_cpus_return_is_a_loss_that_costs_nothing(out):
    before, swapped, after = map(held, out.files("live"))
    assert [before["leaks"], swapped["leaks"], swapped["in_thread"]] == [about(32), about(0), about(32)]
    assert {group["leader"]: group["lost"] for group in out.json("returned")["groups"]}[HELD] > 0
    assert after["in_thread"] == swapped["in_thread"]


@scenario("memory", OLD, NEW)
@pytest.mark.parametrize("session", ["oom", "flight"])
def test_a_leak_that_runs_into_its_limit_leaves_a_file_that_names_it(out, judge, session):
    assert out.number("killed") == 128 + 9
    path = out.files(session)[0]
    assert held(path)["leaks"] == held_by_perf(path)["leaks"] == about(94)
    (kill,) = json.loads(ctl("changes", "--json", out.path / session).stdout)["kills"]
    assert kill["comm"] == "leaks" and held(out.path / session, "--until", kill["time"])["leaks"] == about(94)
    assert "the kernel killed 'leaks'" in out.text("log")


@scenario("memory", OLD, NEW)
def test_after_the_kill_nothing_is_held(out):
    assert out.json("status")["memory"]["kills"] == 1 and not held(out.path / "oom")["leaks"]
    share = json.loads(ctl("report", "--json", "--event", HELD, out.files("oom")[0]).stdout)["explained_share"]
    assert share == pytest.approx(1, abs=0.4)


@scenario("memory_unit", SYSTEMD)
def test_the_service_has_the_rights_and_a_stranger_is_told_of_them(out):
    assert mib_by(out.json("held"))["leaks"] == about(32) and not out.fallbacks()
    assert "CAP_" in out.text("refusal") or "cannot read the tracepoints" in out.text("refusal")

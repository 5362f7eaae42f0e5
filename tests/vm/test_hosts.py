"""Hosts that would give less than was asked for: a busy PMU, a hidden kernel, units on cgroup v1."""

import pytest

from harness import leader_samples, perf
from lab import scenario
from test_kernels import NEW, OLD, hot_counts, hot_truth
from test_pmu import ARM, totals

pytestmark = pytest.mark.usefixtures("judge")


def header(out, name):
    return perf("report", "-i", out.files(name)[-1], "--header-only").stdout


@pytest.mark.parametrize("name", ["fitted", "fitted_system"])
@scenario("pmu_busy", ARM)
def test_a_group_is_recorded_without_the_member_that_finds_no_counter(out, name):
    (group,) = out.json(f"{name}.status")["groups"]
    effect = out.fallbacks(f"{name}.status")["pmu-busy"]
    assert len(group["members"]) == 5 and group["counted_share"] == 1 and group["samples"] > 100
    assert effect.startswith("instructions is not recorded; pinned events")
    assert effect in out.text(f"{name}.log") and effect in header(out, name)
    assert totals(out, name) == group["counts"]


@scenario("pmu_busy", ARM)
def test_a_weak_group_is_split_and_a_strict_one_refused(out):
    assert list(out.fallbacks("weak.status")) == ["weak-group"] and len(totals(out, "weak")) == 7
    assert out.number("strict.exit") == 1 and "pmu-busy" in out.text("strict.log")


@scenario("pmu_busy", ARM)
def test_a_group_that_loses_its_counter_later_says_so(out):
    (group,) = out.json("late.status")["groups"]
    effect = out.fallbacks("late.status")["pmu-busy"]
    assert len(group["members"]) == 6 and group["samples"] > 0 and group["counted_share"] < 0.6
    assert "the group of cycles records nothing" in effect
    assert effect in out.text("late.log") and effect in header(out, "late")


@scenario("hidden_kernel", NEW)
def test_kptr_restrict_is_a_fallback(out):
    effect = out.fallbacks()["kernel-addresses"]
    assert "kernel.kptr_restrict is 2" in effect and effect in out.text("log") and effect in header(out, "s")


@scenario("unit_v1", OLD, NEW)
def test_a_unit_on_cgroup_v1_is_recorded_and_its_namesake_is_not(out):
    assert "unit-processes" in out.fallbacks() and "a container's" in out.text("refusal")
    assert hot_counts(out.files()) == hot_truth(out.truth("unit.truth"))
    assert len({s.pid for s in leader_samples(out.files())}) == 2

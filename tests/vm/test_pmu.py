"""Hardware events, on the PMU that QEMU emulates for arm64."""

import collections

import pytest

from harness import perf, perf_samples
from lab import Guest, scenario

ARM = Guest("arm64", arch="arm64", cpus=1)

pytestmark = [scenario("pmu", ARM), pytest.mark.usefixtures("judge")]


def samples(out, name):
    return [s for path in out.files(name) for s in perf_samples(path)]


def totals(out, name):
    sums = collections.Counter()
    for s in samples(out, name):
        sums[s.event] += s.period
    return sums


@pytest.mark.parametrize("rate", ["period", "frequency", "terms"])
def test_totals_agree_with_the_workloads_own_counters(out, rate):
    cycles, instructions = map(int, out.text(f"{rate}.truth").split())
    symbols = collections.Counter(s.symbol for s in samples(out, rate))
    (group,) = out.json(f"{rate}.status")["groups"]

    assert out.fallbacks(f"{rate}.status") == {} and group["counted_share"] == 1
    # Type 0 is PERF_TYPE_HARDWARE, which perf 6.1 leaves unprinted.
    assert "type: 1," not in perf("evlist", "-v", "-i", out.files(rate)[0]).stdout.splitlines()[0]
    assert symbols["hot_loop"] > 0.9 * symbols.total() > 500
    assert totals(out, rate) == pytest.approx({"cycles": cycles, "instructions": instructions}, rel=0.02)


def test_a_missing_member_is_named_and_cycles_is_recorded(out):
    assert out.fallbacks("missing.status") == {"hardware-pmu": "cache-misses is not recorded"}
    assert "cache-misses" in out.text("missing.log")
    assert set(totals(out, "missing")) == {"cycles"} and len(samples(out, "missing")) > 100


def test_more_members_than_counters_are_refused_unless_the_group_is_weak(out):
    assert out.number("too_many.exit") == 1 and "modifier W" in out.text("too_many.log")
    assert "weak-group" in out.fallbacks("weak.status")
    assert len(totals(out, "weak")) == 9


def test_multiplexing_shows_as_the_share_of_time_counted(out):
    shares = [group["counted_share"] for group in out.json("multiplexed.status")["groups"]]
    assert shares == pytest.approx([0.5, 0.5], abs=0.1)
    # Each group saw that share of what a group with the PMU to itself saw of the same work.
    sums, whole = totals(out, "multiplexed"), totals(out, "missing")["cycles"]
    assert [sums["cycles"] / whole, sums["cycles#2"] / whole] == pytest.approx(shares, abs=0.05)


def test_groups_that_do_not_read_their_members_have_their_share_too(out):
    shares = [group["counted_share"] for group in out.json("turns.status")["groups"]]
    assert shares == pytest.approx([0.5, 0.5], abs=0.1)


def test_a_metric_is_that_of_the_workloads_own_counters(out):
    cycles, instructions = map(int, out.text("metric.truth").split())
    hottest = out.json("metric.report")["rows"][0]

    # The emulator's CPU runs at 1 GHz, and counts no branches.
    assert hottest["function"] == "hot_loop"
    assert hottest["metrics"] == pytest.approx({"insn_per_cycle": instructions / cycles, "cycles_frequency": 1}, rel=0.03)
    assert "cannot give branch_miss_rate" in out.fallbacks("metric.status")["metric"]

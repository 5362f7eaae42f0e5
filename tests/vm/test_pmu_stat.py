"""Totals on the PMU that QEMU emulates for arm64, against perf stat's for the same work."""

import collections

import pytest

from harness import perf_samples
from lab import Guest, scenario

pytestmark = scenario("pmu_stat", Guest("arm64-perf", arch="arm64", cpus=1, packages=("linux-perf",)))


def by_perf_stat(out):
    rows = (line.split(",") for line in out.text("stat").splitlines() if line[:1].isdigit())
    return {event: int(count) for count, _, event, *_ in rows}


def totals(report):
    return {member["name"]: member["total"] for member in report["members"]}


def test_both_events_sample_and_their_totals_are_those_of_perf_stat(out, judge):
    samples = [sample for path in out.files("group") for sample in perf_samples(path)]
    sums, hot = collections.Counter(), collections.Counter(s.event for s in samples if s.symbol == "hot_loop")
    for sample in samples:
        sums[sample.event] += sample.period
    assert len(out.files("group")) > 1 and out.fallbacks("group.status") == {}
    assert sums == pytest.approx(by_perf_stat(out), rel=0.03) and sums == totals(out.json("group.report"))
    assert hot["cycles"] > 200 and 0.5 < hot["instructions"] / hot["cycles"] < 2
    assert len({sample.time for sample in samples}) > 0.9 * len(samples)


def test_groups_that_take_turns_are_scaled(out):
    report, whole = out.json("turns.report"), by_perf_stat(out)
    assert totals(report) == pytest.approx({name: whole[name.partition("#")[0]] for name in totals(report)}, rel=0.05)
    assert len(totals(report)) == 10 and "multiplexed" in out.fallbacks("turns.report")


def test_cycles_and_a_clock_add_up_as_cpu_time(out):
    shares = [row["shares"]["cpu-time"] for row in out.json("both.report")["rows"]]
    assert shares[:2] == pytest.approx([0.5, 0.5], abs=0.02)

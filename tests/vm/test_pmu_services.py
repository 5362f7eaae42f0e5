"""Each service's counts on the PMU that QEMU emulates for arm64, against the kernel's account of its CPU time."""

import pytest

from lab import Guest, scenario
from scraping import key, parse

pytestmark = scenario("pmu_services", Guest("arm64-services", arch="arm64", cpus=1))


def served(out, session, unit):
    series, labels = parse(out.text("page")), {"session": session, "unit": unit}
    counts = {event: series[key("service_events_total", **labels, event=event)] for event in ("cycles", "instructions")}
    return {"cpu-time": 1e9 * series[key("service_cpu_seconds_total", **labels)], **counts}


def truth(out, *units):
    """The emulated CPU runs at 1 GHz, and takes four cycles for an instruction."""
    time = sum(1000 * out.number(unit) for unit in units)
    return {"cpu-time": time, "cycles": time, "instructions": time / 4}


def test_cpu_time_and_counts_come_from_cycles(out):
    for unit in "alone-large.service", "alone-small.service":
        assert served(out, "alone", unit) == pytest.approx(truth(out, unit), rel=0.05)


def test_groups_that_take_turns_are_scaled_as_in_a_report(out):
    """The services take turns at the same ticks as the groups, so only their sum is known."""
    units = {unit: served(out, "turns", unit) for unit in ("turns-large.service", "turns-small.service")}
    reported = {row["label:unit"]: row["values"] for row in out.json("turns.report")["rows"]}
    assert "multiplexed" in out.fallbacks("turns.report")
    for unit, counts in units.items():
        assert counts == pytest.approx({event: reported[unit][event] for event in counts}, rel=0.01)
    whole = truth(out, *units)
    assert {event: sum(each[event] for each in units.values()) for event in whole} == pytest.approx(whole, rel=0.1)


def test_each_service_is_right_once_the_turns_are_out_of_step_with_the_ticks(out):
    for unit in "apart-large.service", "apart-small.service":
        assert served(out, "apart", unit) == pytest.approx(truth(out, unit), rel=0.1)

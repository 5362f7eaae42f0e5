"""In a fleet, memory-held adds up over hosts and never over time."""

import json

import pytest

import fleets
from harness import ctl
from holdings import HELD, MIB, held, night, summarized, true_night
from sessions import between, report

# The last stops long before the others.
MINUTES = {"web1": 150, "web2": 150, "gone": 20}


@pytest.fixture(scope="module", params=["debian", "chdb"])
def fleet(request, tmp_path_factory):
    top = tmp_path_factory.mktemp("memory")
    with fleets.running(fleets.shards(top, 1) if request.param == "debian" else [fleets.Chdb(top)]) as servers:
        url = fleets.init(servers, "fleet")
        for host, minutes in MINUTES.items():
            summarized(night(top / host / "s", host, minutes))
            fleets.send(top, top / host, url, host, minutes)
        yield url


def true_fleet(minute):
    return {name: mib * (2 + (minute <= 20)) for name, mib in true_night(minute).items()}


@pytest.mark.parametrize("since, until", [(0, 10), (0, 60), (10, 71), (0, 120), (0, 150), (140, 500)])
def test_a_range_has_the_level_at_its_end(fleet, since, until):
    assert held(fleet, *between(60 * since, 60 * until)) == true_fleet(min(until, 150))


def test_a_host_alone_and_other_events_beside_it(fleet):
    assert held(fleet, "--host", "gone", "--children") == {**true_night(20), "main": 70}
    assert {member["name"]: member["total"] for member in report(fleet)["members"]}[HELD] == 40 * MIB


@pytest.mark.parametrize("step", [10, 60])
def test_each_slot_has_the_level_at_its_end(fleet, step):
    result = json.loads(ctl("timeline", "--json", "--event", HELD, fleet, "--step", f"{step}m").stdout)
    levels = [true_fleet(min(end, 150)) for end in range(step, 150 + step, step)]
    assert {row["function"]: [value / MIB for value in row["values"]] for row in result["series"]} == {
        name: [level.get(name, 0) for level in levels] for name in ("leak", "steady")}
    assert [kill["time"][11:19] for kill in result["kills"]] == ["15:10:45"]

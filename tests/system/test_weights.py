"""Ratios, scaling and different leaders, on made-up files whose every count is known."""

import json

import pytest

from counted import CLOCK, CYCLES, FAULTS, INSTRUCTIONS, MS, Counted, mixed
from explorer import exported_sums
from harness import ctl
from histories import without_files
from sessions import report


@pytest.fixture(params=["files", "summaries"])
def session(request, scratch):
    def seal(*files):
        folder = scratch / "s"
        folder.mkdir()
        for sequence, file in enumerate(files, 1):
            file.seal(folder, sequence)
        if request.param == "summaries":
            ctl("summarize", folder)
        return folder if request.param == "files" else without_files(folder)

    return seal


def by_function(result, key):
    return {row["function"]: row[key] for row in result["rows"]}


def test_a_ratio_is_for_the_time_in_which_both_were_counted(session):
    source = session(Counted(0, CLOCK, FAULTS).work("f", 100, (10 * MS, 200)),
                     Counted(10, CLOCK, ("cs", 1, 3)).work("f", 300, (10 * MS, 1)).work("g", 100, (10 * MS, 1)))
    assert by_function(report(source), "ratios") == {"f": {"faults/ms": 20}, "g": {"faults/ms": None}}
    members = exported_sums(ctl("export", source, "-f", "html", "-o", "-").stdout)["members"]
    assert len({member["alike"] for member in members}) == 3


def test_a_ratio_takes_ten_samples_of_each(session):
    file = Counted(0, CYCLES, INSTRUCTIONS).work("enough", 10, (100, 200)).work("few", 9, (100, 200))
    file.work("stalled", 50, (100, 0)).work("stalled", 9, (0, 200))
    assert by_function(report(session(file)), "ratios") == {"enough": {"IPC": 2}, "few": {"IPC": None},
                                                            "stalled": {"IPC": None}}


@pytest.mark.parametrize("over, under, ratios", [
    ("instructions:u", "cycles", {}), ("instructions:k", "cycles:u", {}), ("instructions:u", "cycles:upp", {"IPC": 2})])
def test_a_ratio_is_of_one_privilege_level(session, over, under, ratios):
    source = session(Counted(0, (under, 0, 0), (over, 0, 1)).work("f", 20, (100, 200)))
    assert by_function(report(source), "ratios") == {"f": ratios}


@pytest.mark.parametrize("how", [{"share": 0.25}, {"note": "# event 0 was counted for 0.25 of the time"}],
                         ids=["times", "note"])
def test_a_group_that_took_turns_is_scaled(session, how):
    result = report(session(Counted(0, CYCLES, INSTRUCTIONS, **how).work("f", 100, (1000, 0), rate=2)))
    assert result["members"][0]["total"] == pytest.approx(400_000, rel=0.001)
    assert [each["feature"] for each in result["fallbacks"]] == ["multiplexed"]


def test_an_export_stays_scaled(scratch):
    path = Counted(0, CYCLES, INSTRUCTIONS,
                   note="# event 0 was counted for 0.5 of the time").work("f", 10, (7, 0)).seal(scratch, 1)
    ctl("export", path, "-o", scratch / "out.data")
    assert report(scratch / "out.data")["members"][0]["total"] == 140


@pytest.mark.parametrize("leader", [CYCLES, ("cpu-clock:u", 1, 0), ("task-clock", 1, 1)], ids=lambda event: event[0])
def test_different_leaders_add_up_as_cpu_time(session, leader):
    source = session(*mixed(leader))
    result = report(source)
    assert (result["members"][0]["name"], result["samples"], result["left_out"]) == ("cpu-time", 1300, 0)
    assert [(row["function"], row["values"]["cpu-time"]) for row in result["rows"]] == [("late", 3000 * MS),
                                                                                        ("early", 1000 * MS)]
    assert ctl("export", source, "-f", "folded").stdout == f"worker;early {1000 * MS}\nworker;late {3000 * MS}\n"
    assert [row["shares"]["cpu-time"] for row in report(source, "-e", "cpu-time")["rows"]] == [0.75, 0.25]


def test_what_an_event_leaves_out_is_told(session):
    source = session(*mixed(CYCLES))
    done = ctl("report", "--json", source, "-e", "cycles")
    assert json.loads(done.stdout)["left_out"] == 1000
    assert "1000 samples are left out, as their recordings have cpu-clock and not cycles" in done.stderr
    assert "left out" not in ctl("report", source, "-e", "page-faults").stderr


def test_the_sides_of_a_diff_may_have_different_leaders(scratch):
    before, after = (file.seal(scratch, n) for n, file in enumerate(mixed(CYCLES), 1))
    result = json.loads(ctl("diff", "--json", before, after).stdout)
    assert (result["event"], by_function(result, "change")) == ("cpu-time", {"late": 1, "early": -1})


def test_functions_are_ranked_by_weight_before_they_are_cut(session):
    often = Counted(0, CLOCK, FAULTS)
    for n in range(80):
        often.work(f"light{n}", 5, (MS // 10, 0), rate=1000)
    source = session(often, Counted(10, CYCLES, FAULTS).work("heavy", 2, (30 * MS, 0), rate=10))
    series = json.loads(ctl("timeline", "--json", source, "--step", "1m", "--limit", 3).stdout)["series"]
    assert (series[0]["function"], series[0]["total"]) == ("heavy", 200 * MS)

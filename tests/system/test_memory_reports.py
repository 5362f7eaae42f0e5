"""memory-held is a level in every answer: from made-up files and their summaries, whose true levels are known."""

import csv
import json
import re

import pytest

from harness import ctl, sealed_files
from holdings import HELD, MIB, Holding, held, held_by_perf, night, summarized, true_night
from made_up import EPOCH
from sessions import between, report

SOURCES = ["files", "summaries", "both"]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    top = tmp_path_factory.mktemp("memory")
    ctl("summarize", night(top / "both"))
    return {"files": night(top / "files"), "summaries": summarized(night(top / "summaries")), "both": top / "both"}


def ask(verb, *words):
    return json.loads(ctl(verb, "--json", "--event", HELD, *words).stdout)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("since, until", [(0, 1), (0, 60), (5, 7), (0, 70), (60, 71), (0, 72), (30, 120), (0, 130),
                                          (100, 131), (0, 150), (140, 500)])
def test_a_range_has_the_level_at_its_end(sources, source, since, until):
    assert held(sources[source], *between(60 * since, 60 * until)) == true_night(min(until, 150))


@pytest.mark.parametrize("source", ["files", "both"])
def test_a_range_may_end_within_a_file_and_hold_no_sample(sources, source):
    for since, until, leak in (0, 629, 10), (0, 631, 11), (635, 640, 11), (3, 3650, 61):
        assert held(sources[source], *between(since, until)) == {"leak": leak, "steady": 50}


def test_one_file_needs_no_other(sources):
    path = sealed_files(sources["files"])[6]
    assert held(path, *between(600, 610)) == {"leak": 10, "steady": 50}
    assert held(path) == {"leak": 12, "steady": 50}


@pytest.mark.parametrize("source", SOURCES)
def test_the_explained_share_is_that_of_the_end(sources, source):
    assert ask("report", sources[source], *between(0, 3000))["explained_share"] == 0.5
    text = ctl("report", "--event", HELD, sources[source], *between(0, 3000)).stdout
    assert "explains 50%" in text and "touched it first" in text and re.search(r"100 MiB +400 +\(total\)", text)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("step", [1, 10, 60])
def test_each_slot_of_a_timeline_has_the_level_at_its_end(sources, source, step):
    result = ask("timeline", sources[source], "--step", f"{step}m")
    levels = [true_night(min(end, 150)) for end in range(step, 150 + step, step)]
    assert {row["function"]: [value / MIB for value in row["values"]] for row in result["series"]} == {
        name: [level.get(name, 0) for level in levels] for name in ("leak", "steady")}
    assert {row["function"]: row["total"] / MIB for row in result["series"]} == {"leak": 20, "steady": 0}
    assert result["members"][0]["total"] == 20 * MIB


def test_a_column_of_a_chart_that_has_many_slots_is_no_sum(sources):
    text = ctl("timeline", "--event", HELD, sources["files"], "--step", "1s", *between(0, 3000)).stdout
    assert re.search(r"^ +100 MiB \|", text, re.M)


@pytest.mark.parametrize("source", SOURCES)
def test_diff_ranks_by_growth(sources, source):
    base = [f"--base{word[1:]}" if word.startswith("--") else word for word in between(0, 600)]
    rows = ask("diff", sources[source], *base, *between(600, 3000))["rows"]
    assert [(row["function"], row["growth"] / MIB) for row in rows] == [("leak", 40), ("steady", 0)]


@pytest.mark.parametrize("source", SOURCES)
def test_changes_has_the_slope_and_the_kill(sources, source):
    result = ask("changes", sources[source], *between(0, 7200))
    moves = [(each["since"][11:16], each["until"][11:16], each["ratio"]["before"], each["ratio"]["after"])
             for each in result["changes"] if each["function"] == "leak"]
    assert sorted(moves) == [("14:01", "15:10", 1, 70), ("15:10", "15:11", 70, 0), ("15:12", "16:00", 0, 48)]
    assert [(kill["time"][11:19], kill["comm"], kill["pid"]) for kill in result["kills"]] == [
        ("15:10:45", "worker", 4100)]
    assert "worker was killed at" in ctl("changes", "--event", HELD, sources[source]).stdout
    assert not ask("changes", sources[source], *between(0, 3600))["kills"]


def test_an_aged_history_has_the_level_at_the_end_of_each_hour(scratch):
    folder = summarized(night(scratch / "s"))
    ctl("summarize", folder, "--keep-history", "60K")
    assert report(folder)["read_from"]["grain"] != "minute"
    assert held(folder) == true_night(150)


def test_sessions_add_up_and_a_copy_does_not(sources, scratch):
    other = night(scratch / "beta", host="beta", minutes=10)
    assert held(sources["summaries"], other, *between(0, 600)) == {"leak": 20, "steady": 100}
    for name in "early", "late":
        (scratch / name).mkdir()
        for path in sealed_files(other)[:3]:
            path.rename(scratch / name / path.name)
    assert held(scratch / "early", scratch / "late") == true_night(10)


def test_two_recordings_of_one_name_at_one_time_add_up(scratch):
    for name, begun in ("a", 0), ("b", 3):
        Holding(begun, {name: 7}).close(begun + 30, scratch / name, 1)
    assert held(scratch / "a", scratch / "b") == {"a": 7, "b": 7}


@pytest.mark.parametrize("until", [631, 4300, 8000, 9000])
def test_an_exported_perf_data_has_one_level(sources, scratch, until):
    words = sources["files"], *between(305, until)
    ctl("export", *words, "-o", scratch / "x.data")
    assert held(scratch / "x.data") == held(*words)
    assert sum(held_by_perf(scratch / "x.data").values()) == sum(held(*words).values())
    assert held(scratch / "x.data", "--until", f"@{EPOCH + 610}") == true_night(10)


def test_csv_and_folded_stacks_are_in_bytes(sources):
    words = sources["summaries"], "--event", HELD
    rows = list(csv.DictReader(ctl("report", "--csv", *words).stdout.splitlines()))
    assert [(row["function"], row[f"{HELD}(bytes)"]) for row in rows] == [("leak", str(20 * MIB))]
    assert re.fullmatch(rf"worker;main\S*;leak\S* {20 * MIB}\n", ctl("export", *words, "--format", "folded").stdout)


def test_what_a_victim_held_outlasts_the_file_that_its_kill_has_sealed(scratch):
    Holding(0, {}).change(10, leak=90).kill(20).close(20.2, scratch / "s", 1)
    Holding(20.2, {"leak": 90}).change(22, leak=0).close(100, scratch / "s", 2)
    summarized(scratch / "s")
    assert held(scratch / "s", *between(0, 20)) == {"leak": 90} and not held(scratch / "s", *between(0, 60))

"""Summaries give what the files gave, once the files are gone, and say what they cannot."""

import json
import os
import shutil
import subprocess

import pytest

from harness import CTL, FAULT_GROUP, ctl, perf_samples, record, run, sealed_files, workload
from histories import (MIDNIGHT, NamedFile, aged_days, delete_files, figures, session, stored_size, summarize, sums,
                       without_files)
from sessions import SessionFile, between, report

HOUR, DAY = 3600, 86400


def folded(*words):
    return sorted(ctl("export", "-f", "folded", *words).stdout.splitlines())


@pytest.fixture
def minutes(scratch):
    """Ten files of 50 s from second 20 on, summed."""
    folder = session(scratch / "web", range(20, 520, 50))
    assert summarize(folder)["files"] == 10
    return folder


def test_a_real_recording_without_its_files(scratch, may_record):
    folder = scratch / "real"
    record(folder, "-e", FAULT_GROUP, "-c", 7, "-e", "cpu-clock/period=200000/", "-g", "--rotate-time", "200ms",
           "--label", "team=a", "--", workload("faults"), "-t", 2, "-d", 5, "-n", 20000, "-s", 1)
    questions = [(), ("--children",), ("--children", "--by", "binary"), ("--by", "comm,function"),
                 ("--children", "-e", "minor-faults"), ("-e", "cpu-clock,page-faults"), ("--by", "host,pmu"),
                 ("--comm", "faults"), ("--function", "hot_*", "--children"), ("--by", "label:team"),
                 ("--label", "team=a", "--callers", "hot_faults")]
    expected = [figures(folder, *words) for words in questions]
    stacks = folded(folder)
    faults = sum(sample.period for path in sealed_files(folder) for sample in perf_samples(path)
                 if sample.event == "minor-faults")
    summarize(folder)
    delete_files(folder)
    shutil.rmtree(folder / ".debug", ignore_errors=True)

    assert [figures(folder, *words) for words in questions] == expected
    assert folded(folder) == stacks
    assert report(folder, "-e", "minor-faults")["members"][0]["total"] == faults >= 20000


def test_waits_outlive_the_files(scratch, may_record, root):
    folder = scratch / "waits"
    record(folder, "-e", "cpu-clock", "-g", "--off-cpu", "--", "sh", "-c", "sleep 0.2; head -c 50M /dev/zero | cksum")
    questions = [("-e", "offcpu-time", "--by", "wait"), ("-e", "wall", "--children"), ("--wait", "sleep")]
    expected = [sums(folder, *words) for words in questions]
    summarize(folder)
    assert [sums(without_files(folder), *words) for words in questions] == expected


def test_every_function_and_member_equals_that_of_the_files(minutes):
    for words in ((), ("--children",), ("--children", "--by", "binary"), ("--by", "comm")):
        assert figures(without_files(minutes), *words) == figures(minutes, "--no-history", *words)
    assert report(minutes)["read_from"] == {"files": 0, "summaries": 9, "grain": "minute"}
    assert "9 summaries by the minute" in ctl("report", minutes).stdout
    assert report(minutes, "--no-history")["read_from"] == {"files": 10, "summaries": 0, "grain": None}


def test_each_file_counts_once(minutes, scratch):
    expected = sums(minutes, "--no-history")
    assert summarize(minutes)["files"] == 0
    shutil.copytree(minutes, scratch / "backup", ignore=shutil.ignore_patterns(".history"))
    delete_files(minutes, keep=1)
    summarize(minutes)
    for path in sealed_files(scratch / "backup"):
        shutil.copy(path, minutes)
    assert summarize(minutes)["files"] == 0
    assert sums(minutes) == sums(minutes, scratch / "backup") == sums(scratch / "backup", minutes) == expected
    summarize(scratch / "backup")
    assert sums(minutes, scratch / "backup") == expected


@pytest.mark.parametrize("span", [(65, 400), (60, 180), (70, 100), (0, 130.5), (300.001, 9999)])
def test_files_fill_in_the_edges(minutes, span):
    assert figures(minutes, "--children", *between(*span)) == figures(minutes, "--children", "--no-history",
                                                                      *between(*span))


def test_only_the_edges_are_read(minutes):
    assert report(minutes, *between(100, 400))["read_from"] == {"files": 3, "summaries": 4, "grain": "minute"}


def test_files_that_are_not_summed_yet_count_too(scratch):
    folder = session(scratch / "web", range(20, 520, 50))
    expected = figures(folder, "--children")
    late = [path.rename(scratch / path.name) for path in sealed_files(folder)[3::3]]
    summarize(folder)
    for path in late:
        shutil.copy(path, folder)
    assert report(folder)["read_from"]["files"] == 3
    assert sums(folder) == {key: expected[key] for key in sums(folder)}
    assert summarize(folder)["files"] == 3
    assert sums(without_files(folder)) == sums(folder, "--no-history")


def test_an_edge_whose_files_are_gone_takes_its_whole_minute_and_says_so(minutes):
    expected = sums(minutes, "--no-history", *between(60, 410))
    delete_files(minutes, keep=4)
    assert sums(minutes, *between(100, 410)) == expected
    assert "so the answer is for" in ctl("report", minutes, *between(100, 410)).stderr


@pytest.mark.parametrize("words", [("report", "--pid", 4100), ("report", "--by", "process"),
                                   ("export", "-f", "perf", "-o", "/dev/null")])
def test_what_summaries_lack_is_told_with_the_reach_of_the_files(minutes, words):
    utc = {"env": {**os.environ, "TZ": "UTC"}}
    assert "summaries" not in ctl(*words, minutes).stderr
    delete_files(minutes, keep=2)
    assert "raw files go back to 2026-03-01 14:07:00" in ctl(*words, minutes, *between(0, 200), status=1, **utc).stderr
    assert "is left out" in ctl(*words, minutes).stderr
    delete_files(minutes)
    assert "no raw files are left" in ctl(*words, minutes, status=1).stderr


def test_questions_with_no_answer(minutes):
    delete_files(minutes)
    for words, message in ((("-e", "cycles"), "The events are: page-faults, minor-faults"),
                           (("--comm", "nobody"), "passes the filters"), (("--host", "beta"), "that host"),
                           (between(DAY, 2 * DAY), "The summaries run from")):
        assert message in ctl("report", minutes, *words, status=1).stderr


def test_files_are_preferred_while_the_summaries_lack_names_that_might_be_found(scratch):
    folder = scratch / "web"
    folder.mkdir()
    SessionFile(0).hit(1, "f", in_kernel=0xFFFFFFFF81000000).seal(folder, 1)
    summarize(folder)
    assert report(folder)["read_from"]["summaries"] == 0
    assert report(without_files(folder))["named_share"] == 0


def timeline(*words):
    done = ctl("timeline", "--json", *words)
    return {key: json.loads(done.stdout)[key] for key in ("step", "times", "series")}


@pytest.mark.parametrize("words", [("--step", "1m"), ("--step", "2m", "--children"), ("--step", "90s"),
                                   ("--step", "1m", "--by", "binary", *between(70, 400)), ("--step", "10s")])
def test_a_timeline_equals_that_of_the_files(minutes, words):
    assert timeline(minutes, *words) == timeline(minutes, "--no-history", *words)


def test_a_step_that_is_finer_than_what_is_left_is_lengthened(minutes):
    expected = timeline(minutes, "--no-history", "--step", "1m")
    delete_files(minutes, keep=3)
    assert timeline(minutes, "--step", "10s") == expected
    assert "only by the minute" in ctl("timeline", minutes, "--step", "10s").stderr


def test_the_top_functions_of_a_timeline_are_exact_among_thousands(scratch):
    folder = scratch / "web"
    folder.mkdir()
    for minute in range(3):
        file = NamedFile(60 * minute)
        for n in range(600):
            file.hit(60 * minute + n / 20, f"main;rare{minute}_{n}" if n % 3 else f"main;hot{n % 4}", (n + 1, 0))
        file.seal(folder, minute + 1)
    summarize(folder)
    words = ("--step", "1m", "--limit", 4)
    assert timeline(without_files(folder), *words) == timeline(folder, "--no-history", *words)


def test_losses_and_gaps_outlive_the_files(scratch):
    folder = scratch / "web"
    folder.mkdir()
    SessionFile(0).steady(0, 50, rate=2).steady(80, 90, rate=2).lose(90, 60).seal(folder, 1)
    SessionFile(200).steady(200, 250, rate=2).seal(folder, 2)
    summarize(folder)
    for span in ((), between(0, 60), between(60, 240)):
        assert figures(without_files(folder), *span) == figures(folder, "--no-history", *span)
    result = report(without_files(folder))
    assert result["lost"] == 60 and result["gap_share"] > 0.4


def test_a_bucket_of_several_hosts(scratch):
    bucket = scratch / "bucket"
    folders = [session(bucket / host / "web", range(n, 300, 50), seed=n, host=host)
               for n, host in enumerate(("alpha", "beta"))]
    questions = [("--by", "host,function"), ("--host", "beta"), ("--children",)]
    expected = [figures(bucket, *words) for words in questions]
    assert [each["folder"] for each in summarize(bucket)["folders"]] == list(map(str, folders))
    delete_files(folders[0])
    assert [figures(bucket, *words) for words in questions] == expected


def test_ageing_keeps_every_sum_within_the_size(scratch):
    folder = session(scratch / "web", range(0, 3 * DAY, HOUR // 2), each=100, depth=9)
    expected, day = sums(folder), between(10 * HOUR, 34 * HOUR)
    of_a_day, own = sums(folder, *day), figures(folder)["rows"]
    summarize(folder)
    delete_files(folder)
    assert (report(folder)["folded_share"], report(folder, *between(0, 60))["read_from"]["grain"]) == (0, "minute")

    for limit in (stored_size(folder) * 9 // 10, 150_000):
        summarize(folder, "--keep-history", f"{limit // 1024}K")
        assert stored_size(folder) <= limit
        assert (sums(folder), sums(folder, *day), figures(folder)["rows"]) == (expected, of_a_day, own)
    result = report(folder, *between(0, 60))
    assert result["read_from"]["grain"] == "day" and 0.5 < report(folder)["folded_share"] <= 1
    lines = folded(folder)
    assert any("[folded]" in line for line in lines)
    assert sum(int(line.split()[-1]) for line in lines) == expected["members"][0]["total"]

    session(folder, [3 * DAY], first=1000, each=2000, depth=12)
    summarize(folder)
    assert stored_size(folder) <= 150_000


def hours(since, until, side="--"):
    return [word.replace("--", side) for word in between(MIDNIGHT + since * HOUR, MIDNIGHT + until * HOUR)]


def test_no_verb_compares_an_aged_day_with_itself(scratch):
    folder = aged_days(scratch / "web")
    for base, other in (((1, 5), (13, 17)), ((13, 17), (1, 5)), ((0, 24), (13, 14)), ((1, 12), (12, 48))):
        said = ctl("diff", folder, *hours(*base, "--base-"), *hours(*other), status=1).stderr
        assert "cannot be told apart" in said and "by the day" in said
    assert "cannot be told apart" in ctl("diff", folder, *hours(13, 17), "-o", scratch / "page.html", status=1).stderr
    assert "no change can be seen" in ctl("changes", folder, *hours(6, 18), status=1).stderr
    assert json.loads(ctl("changes", "--json", folder).stdout)["step"] == DAY

    done = ctl("diff", "--json", folder, *hours(0, 36, "--base-"), *hours(36, 72))
    assert {row["function"]: row["change"] for row in json.loads(done.stdout)["rows"]} == {
        "half0": -0.5, "half1": -0.5, "half4": 0.5, "half5": 0.5}
    assert "mix the two ranges" in done.stderr
    for verb in ("report", "timeline"):
        done = ctl(verb, "--json", folder, *hours(13, 17))
        assert "so the answer is for" in done.stderr and json.loads(done.stdout)["since"].startswith("2026-03-02T00:00")


def test_files_stand_in_for_days_that_were_dropped(scratch):
    folder = session(scratch / "web", range(-20, 3 * DAY, 10 * HOUR))
    summarize(folder, "--keep-history", "1K")
    assert sums(without_files(folder))["samples"] < sums(folder)["samples"]
    assert sums(folder) == sums(folder, "--no-history")


def test_files_are_preferred_to_folded_stacks_while_they_are_few(scratch):
    folder = session(scratch / "web", [0], each=8000, depth=10)
    stacks = folded(folder)
    summarize(folder)
    assert folded(folder) == stacks != folded(without_files(folder))
    assert "[folded]" in ctl("export", "-f", "folded", without_files(folder)).stderr


@pytest.mark.parametrize("churn, steady", [("comm", ("--cgroup", "/web.service/job")),
                                           ("cgroup", ("--comm", "worker"))])
def test_a_flood_of_comms_or_cgroups_costs_no_other_name(scratch, churn, steady):
    folder = scratch / "web"
    folder.mkdir()
    file = NamedFile(0, fields=("IDENTIFIER", "IP", "TID", "TIME", "PERIOD", "READ", "CALLCHAIN", "CGROUP"))
    file.labels = {"version": "7"}
    file.in_cgroup("/web.service/job")
    for n in range(6000):
        (file.named(f"Thread-{n}") if churn == "comm" else file.in_cgroup(f"/web.service/{n}", 8 + n)).hit(n / 50, "f")
    file.seal(folder, 1)
    session(folder, [HOUR], first=2, each=1)
    summarize(folder)
    delete_files(folder)
    for words in (steady, ("--label", "version=7"), ("--label", "unit=web.service"), ("--cgroup", "/web.service")):
        assert report(folder, *between(0, HOUR - 60), *words)["samples"] == 6000
    assert "[other]" in ctl("report", folder, "--by", churn, *between(0, HOUR - 60)).stderr


@pytest.mark.parametrize("lost", [(), ("-shm",), ("-wal", "-shm")])
def test_it_takes_no_right_to_write_to_read(minutes, root, scratch, lost):
    expected = sums(minutes, "--no-history")
    delete_files(minutes)
    for suffix in lost:
        (minutes / ".history" / f"summaries.db{suffix}").unlink()
    scratch.chmod(0o755)
    shutil.copy(CTL, scratch)
    before = sorted((minutes / ".history").iterdir())
    result = json.loads(run(scratch / CTL.name, "report", "--json", "--children", "--limit", 0, minutes,
                            user=65534, group=65534, extra_groups=[]).stdout)
    assert result["rows"] == expected["rows"] and sorted((minutes / ".history").iterdir()) == before
    assert "cannot write" in run(scratch / CTL.name, "summarize", minutes, user=65534, status=1).stderr


@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_summaries_are_as_private_as_the_files(scratch, root, mode):
    folder = session(scratch / "web", [0])
    for path in sealed_files(folder):
        os.chown(path, 0, 4242)
        path.chmod(mode)
    summarize(folder)
    assert {(path.stat().st_mode & 0o777, path.stat().st_gid) for path in (folder / ".history").iterdir()} == {
        (mode, 4242)}


def test_summarizers_take_turns(scratch):
    folder = session(scratch / "web", range(0, 2000, 50))
    runs = [subprocess.Popen([CTL, "summarize", "--json", folder], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            for _ in range(3)]
    assert sorted(json.loads(each.communicate()[0])["files"] for each in runs) == [0, 0, 40]


def test_a_file_that_cannot_be_read_holds_up_no_other(scratch):
    folder = session(scratch / "web", range(0, 200, 50))
    bad = sealed_files(folder)[1]
    good = bad.read_bytes()
    bad.write_bytes(b"garbage" * 100)
    (result,) = summarize(folder)["folders"]
    assert (result["files"], result["left_out"]) == (3, 1)
    bad.write_bytes(good)
    assert summarize(folder)["files"] == 1
    assert sums(without_files(folder)) == sums(folder, "--no-history")


def test_bad_usage(scratch):
    assert "no files of a session" in ctl("summarize", scratch, status=1).stderr
    folder = session(scratch / "web", [0])
    assert "not a folder" in ctl("summarize", sealed_files(folder)[0], status=2).stderr
    assert "--keep-history" in ctl("summarize", folder, "--keep-history", "much", status=2).stderr
    assert "name a folder" in ctl("summarize", status=2).stderr
    assert summarize(folder)["folders"][0]["since"].startswith("2026-03-01T14:00:00")


def test_a_fallback_with_a_running_count_is_told_once(scratch):
    folder, lost = scratch / "s", "late-mappings: {} processes were late; the last: {}"
    folder.mkdir()
    for minute, count in enumerate((9, 10, 2)):
        file = NamedFile(60 * minute).hit(60 * minute + 1, "f")
        file.notes = [f"# fallback {lost.format(count, minute)}", "# fallback late-mappings: 1 other thing"]
        file.seal(folder, minute + 1)
    summarize(folder)
    for source in (folder, "--no-history"), (without_files(folder),):
        assert {f"{each['feature']}: {each['effect']}" for each in report(*source)["fallbacks"]} == {
            lost.format(10, 1), "late-mappings: 1 other thing"}

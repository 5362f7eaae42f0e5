"""Callers, callees, filters by function, threads, timelines, CSV, and reading on several cores."""

import collections
import csv
import io
import json
import os
import random

import pytest

from harness import FAULT_GROUP, ctl, perf, perf_samples, record, run, sealed_files, workload, CTL
from made_up import EPOCH, Named, Recording
from perfdata_forms import LOST

STACKS = {"main;serve;parse;alloc": 8, "main;serve;reply;alloc": 4, "main;serve;parse": 2, "main;alloc": 1,
          "main;walk;walk;walk;alloc": 3, "main;walk;walk": 2}


def ask(verb, *words):
    return json.loads(ctl(verb, "--json", *words).stdout)


def samples(*words):
    return {row["function"]: row["samples"] for row in ask("report", *words)["rows"]}


@pytest.fixture
def calls(scratch):
    recording = Named()
    for n, stack in enumerate(stack for stack, count in STACKS.items() for _ in range(count)):
        recording.hit(n, stack, (1, 10))
    return recording.save(scratch / "calls.data")


def test_callers_and_callees(calls):
    assert samples(calls, "--callers", "alloc") == {"parse": 8, "reply": 4, "walk": 3, "main": 1}
    assert samples(calls, "--callees", "parse") == {"alloc": 8, "[self]": 2}
    assert samples(calls, "--callers", "main") == {"[root]": 20}
    assert samples(calls, "--callers", "parse", "--children") == {"serve": 10, "main": 10}
    assert samples(calls, "--callees", "[pr]*") == {"alloc": 12, "[self]": 2}
    result = ask("report", calls, "--callers", "alloc")
    assert result["focus"]["values"] == {"page-faults": 16, "minor-faults": 160}
    assert (result["rows"][0]["focus_share"], result["rows"][0]["shares"]["page-faults"]) == (0.5, 0.4)
    assert "40.00%   50.00%" in ctl("report", calls, "--callers", "alloc").stdout


def test_recursion_counts_a_sample_once(calls):
    assert samples(calls, "--callers", "walk") == {"main": 5}
    assert samples(calls, "--callees", "walk") == {"alloc": 3, "[self]": 2}


def test_a_function_narrows_the_samples(calls, scratch):
    assert samples(calls, "--function", "se*") == {"alloc": 12, "parse": 2}
    assert samples(calls, "--function", "reply,walk") == {"alloc": 7, "walk": 2}
    assert ctl("export", calls, "--function", "reply", "-f", "folded").stdout == "worker;main;serve;reply;alloc 4\n"
    assert "--function" in ctl("export", calls, "--function", "reply", "-o", scratch / "a.data", status=2).stderr


def test_a_function_that_never_ran_is_an_error(calls):
    assert "no sample has a function like 'pars'" in ctl("report", calls, "--function", "pars", status=1).stderr
    assert "These are like it: parse" in ctl("report", calls, "--callers", "Pars", status=1).stderr


def test_callers_need_stacks(scratch):
    path = Named().hit(0, "alone").save(scratch / "a.data")
    assert "--call-graph" in ctl("report", path, "--callers", "alone", status=1).stderr


def test_threads_and_callers_are_those_that_perf_sees(scratch, may_record):
    record(scratch / "out", "-e", "page-faults", "-c", 1, "-g", "-m", "4M", "--",
           workload("faults"), "-t", 3, "-n", 200)
    (path,) = sealed_files(scratch / "out")
    threads = {(row["pid"], row["tid"]): row["samples"] for row in ask("report", path, "--by", "thread")["rows"]}
    assert len(threads) > 2 and threads == collections.Counter((s.pid, s.tid) for s in perf_samples(path))
    chains = [[line.split()[1] for line in block.splitlines() if line.strip()]
              for block in perf("script", "-i", path, "-F", "ip,sym").stdout.split("\n\n")]
    callers = collections.Counter(c[c.index("hot_faults") + 1] for c in chains if "hot_faults" in c)
    assert callers and samples(path, "--callers", "hot_faults") == callers


def test_options_are_spelled_as_getopt_takes_them(calls):
    wanted = ask("report", calls, "--limit", 2, "--children", "--by", "function")
    assert ask("report", "-n2", "--child", "--sort=function", "--", calls) == wanted
    assert ask("report", calls, "--l", 2, "--ch") == wanted
    for words in (["--c", "x"], ["--step", "1m"], ["--children=1"], ["--limit"], ["-x"], ["--csv", "--json"]):
        ctl("report", calls, *words, status=2)


@pytest.fixture
def minutes(scratch):
    """Minute n has n samples in a and 2 in b; minute 3 was not recorded, and minute 4 lost some."""
    for name, run_of_minutes in (("one", (0, 1, 2)), ("two", (4, 5))):
        recording = Named()
        for n in run_of_minutes:
            recording.hit(60 * n, "main;b")
            for i in range(n):
                recording.hit(60 * n + 1 + i, "main;a", (5, 1))
            if n == 4:
                recording.lose(60 * n + 30, 7)
            recording.hit(60 * n + 59, "main;b")
        recording.save(scratch / f"{name}.data")
    return scratch


def test_a_timeline_has_a_series_for_each_row(minutes):
    result = ask("timeline", minutes, "--step", "1m")
    assert result["step"] == 60 and result["times"] == [f"2026-03-01T14:0{n}:00.000000000Z" for n in range(6)]
    a, b = result["series"]
    assert (a["function"], a["values"]) == ("a", [0, 5, 10, 0, 20, 25])
    assert a["members"] == {"minor-faults": [0, 1, 2, 0, 4, 5]}
    assert (b["function"], b["samples"], b["shares"][0]) == ("b", [2, 2, 2, 0, 2, 2], 1)
    assert result["totals"]["lost"] == [0, 0, 0, 0, 7, 0]
    assert [round(s) for s in result["totals"]["recorded_seconds"]] == [60, 60, 59, 0, 60, 59]
    few = ask("timeline", minutes, "--step", "1m", "-n", 1)["series"]
    assert [(s["function"], s["values"]) for s in few] == [("a", a["values"]), ("[other]", b["values"])]
    whole = ask("timeline", minutes, "--step", "2m", "--children")["series"][0]
    assert (whole["function"], whole["values"]) == ("main", [9, 12, 49])


def test_a_slot_is_the_same_range_asked_alone_also_in_a_loss(scratch):
    recording = Named()
    for n in [*range(100), *range(400, 500)]:
        if n == 400:
            recording.written.append(recording.sideband(LOST, recording.pack("QQ", 11, 300), recording.clock(4)))
        recording.hit(n / 100, "main;a", (30100, 301) if n == 400 else (100, 1))
    path = recording.save(scratch / "a.data")
    totals = ask("timeline", path, "--step", "1s", "--since", f"@{EPOCH}")["totals"]
    assert sum(totals["lost"]) == 300 and sum(totals["values"]) == 50000 and min(totals["lost"][1:4]) > 90
    for n in (0, 4):
        alone = ask("report", path, "--since", f"@{EPOCH + n}", "--until", f"@{EPOCH + n + 1}")
        assert (totals["values"][n], totals["lost"][n]) == (alone["members"][0]["total"], alone["lost"])


@pytest.mark.parametrize("locale, line", [("C.UTF-8", "| ▂▃·▆█| a"), ("C", "| _-.=#| a")])
def test_the_chart(minutes, locale, line):
    text = ctl("timeline", minutes, "--step", "1m", env={**os.environ, "LC_ALL": locale, "TZ": "UTC"}).stdout
    assert line in text and "^14:00" in text and "lost |    ! |" in text


def test_a_timeline_picks_its_step_and_refuses_too_many(minutes):
    assert ask("timeline", minutes)["step"] == 10
    assert "--step 20 ms or more" in ctl("timeline", minutes, "--step", "1ms", status=2).stderr
    with open(minutes / "one.data", "rb") as stream:
        assert len(json.loads(ctl("timeline", "--json", "-", stdin=stream).stdout)["times"]) == 180


@pytest.mark.parametrize("verb", ["report", "diff", "timeline"])
def test_a_name_stays_text_in_a_spreadsheet(scratch, verb):
    cells = {"=cmd|' /C calc'!A0": "'=cmd|' /C calc'!A0", "-[View draw]": "'-[View draw]", "@x": "'@x", "+1": "'+1",
             "1.10": "'1.10", "007": "'007", "3-4": "'3-4", "7": "7", 'f<a, "b">': 'f<a, "b">', "a\tb": "a\\x09b",
             "x" * 3000: "x" * 3000}
    recording = Named()
    for n, name in enumerate(cells):
        recording.hit(n, name)
    path = recording.save(scratch / "a.data")
    done = ctl(verb, "--csv", *[path] * (2 if verb == "diff" else 1))
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert {row["function"] for row in rows} == set(cells.values())
    assert "Quality:" in done.stderr


def test_csv_has_the_numbers_of_json(calls):
    rows = list(csv.DictReader(io.StringIO(ctl("report", calls, "--csv").stdout)))
    assert [(r["function"], float(r["share"]), int(r["minor-faults"])) for r in rows] == [
        (r["function"], r["shares"]["page-faults"], r["values"]["minor-faults"]) for r in ask("report", calls)["rows"]]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Files that are worth a thread, of which one is cut short and the first has another host."""
    folder, chance = tmp_path_factory.mktemp("large"), random.Random(1)
    for n in range(6):
        recording = Recording(host="beta" if n else "alpha", comm=b"w%d" % n, labels={"n": str(n // 2)})
        for i in range(1500):
            stack = ";".join(chance.choices("abcdefgh"[n:], k=chance.randint(1, 5)))
            recording.hit(60 * n + i / 25, stack, (chance.randint(1, 9), 1))
        path = recording.lose(60 * n + 59.99, n).save(folder / f"{n}.data")
    os.truncate(path, path.stat().st_size * 3 // 4)
    return folder


@pytest.mark.parametrize("words", [
    ("report", "--json", "--children", "--by", "host,label:n,binary"),
    ("timeline", "--json", "--step", "7s", "--until", f"@{EPOCH + 250}"),
    ("export", "-f", "pprof"),
    ("report", "--comm", "w4"),
    ("report", "--comm", "nobody"),
])
def test_all_cores_give_what_one_gives(large, scratch, words):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("there is one CPU")
    one, every = (run("strace", "-qq", "-e", "trace=clone,clone3", "-e", "signal=none", "-o", scratch / name, "taskset",
                      "-c", ",".join(map(str, allowed)), CTL, words[0], large, *words[1:], status=None, errors=None)
                  for name, allowed in (("one", cpus[:1]), ("every", cpus)))
    assert "CLONE_THREAD" in (scratch / "every").read_text() and "CLONE_THREAD" not in (scratch / "one").read_text()
    assert (one.returncode, one.stdout, one.stderr) == (every.returncode, every.stdout, every.stderr)
    assert one.returncode == ("nobody" in words)


def test_a_memory_limit_has_room_for_so_many_threads(large, scratch):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("there is one CPU")
    for limit, has_threads in ("200M", False), (str(1 << 30), True):
        run("strace", "-qq", "-e", "trace=clone,clone3", "-o", scratch / "calls", CTL, "report", large,
            env={**os.environ, "PERFRECD_MEMORY_LIMIT": limit})
        assert ("CLONE_THREAD" in (scratch / "calls").read_text()) == has_threads


def test_all_cores_name_a_real_recording_as_one_does(scratch, may_record):
    record(scratch / "out", "-e", FAULT_GROUP, "-c", 1, "-g", "-m", "8M", "--no-compress", "--rotate-size", "256K",
           "--", workload("faults"), "-t", 2, "-d", 4, "-n", 5000)
    words = (CTL, "export", scratch / "out", "-f", "folded")
    assert run(*words).stdout == run("taskset", "-c", min(os.sched_getaffinity(0)), *words).stdout != ""

"""Each member of a group goes to the code that caused it, on workloads that know what they did."""

import collections
import json
import os
import re
import time

import pytest

from explorer import exported_sums
from harness import BUILD, ROOT, ctl, perf, perf_samples, run, sealed_files, workload
from histories import without_files
from machines import Machine
from sessions import report

GROUP = "{cpu-clock,page-faults}:S"
# Some thousands of samples put a share within a point or two.
RATE = ("-F", 1999)
TRUE_SHARES = pytest.approx({"many": 0.75, "some": 0.25, "none": 0}, abs=0.05)


def turns(seconds=1.5, threads=0, processes=0, what="faults"):
    return (workload("turns"), what, seconds, threads, processes)


def run_turns(folder, *words, **how):
    """Gives the status, and how many faults or naps were made."""
    text = ctl("record", "--json", "-o", folder, *words, "--", *turns(**how), "now").stdout
    rows, status = text.split("done\n")
    return json.loads(status), sum(int(n) for row in rows.splitlines() for n in row.split()[1:])


def member(result, name="page-faults"):
    return next(each for each in result["members"] if each["name"].startswith(name))


def shares(result, name="page-faults"):
    found = {row["function"]: row["shares"][name] for row in result["rows"]}
    return {function: found.get(function, 0) for function in ("many", "some", "none")}


def by_perf(path):
    """The shares of page-faults, and their total."""
    weights = collections.Counter()
    for sample in perf_samples(path):
        weights[sample.symbol] += sample.period * sample.event.startswith("page-faults")
    return {name: weights[name] / weights.total() for name in ("many", "some", "none")}, weights.total()


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, may_record):
    """Two threads and a child, in several files: the folder, the status and the faults made."""
    folder = tmp_path_factory.mktemp("members") / "out"
    return folder, *run_turns(folder, "-e", GROUP, *RATE, "-g", "--rotate-time", "1s", seconds=3, threads=2,
                              processes=1)


def test_the_faults_are_not_where_the_time_is(recorded):
    folder, status, made = recorded
    result = report(folder)
    assert shares(result) == TRUE_SHARES and shares(result)["none"] < 0.001
    assert shares(result, "cpu-clock")["none"] > 0.3
    assert member(result)["total"] == pytest.approx(made, rel=0.01)
    assert member(result)["attribution"] == "sampled" and "Estimate" not in ctl("report", folder).stdout

    (group,) = status["groups"]
    assert group["counts"]["page-faults"] == member(result)["total"]
    assert result["samples"] == group["samples"] == member(result, "cpu-clock")["samples"]
    assert member(result)["samples"] == group["member_samples"]["page-faults"]
    assert 0.3 < member(result)["samples"] / result["samples"] < 3


def test_stock_perf_reads_each_rotated_file_right(recorded):
    folder, status, _ = recorded
    read = [by_perf(path) for path in sealed_files(folder)]
    whole = [found for found, total in read if total > status["groups"][0]["counts"]["page-faults"] / 5]
    assert len(whole) >= 2 and all(found == TRUE_SHARES for found in whole)
    assert sum(total for _, total in read) == status["groups"][0]["counts"]["page-faults"]


def test_summaries_alone_give_the_same(recorded):
    folder = recorded[0]
    from_files = report(folder, "--no-history", "--limit", 0)
    ctl("summarize", folder)
    summed = report(without_files(folder), "--limit", 0)
    assert summed["read_from"]["files"] == 0
    for key in ("rows", "members", "samples"):
        assert summed[key] == from_files[key]
    ratios = {row["function"]: row["ratios"]["faults/ms"] for row in report(folder, "--children", "--limit", 0)["rows"]}
    assert ratios["many"] > 0 and ratios["none"] is None


def test_exports_give_the_same(recorded, scratch):
    folder = recorded[0]
    result = report(folder)
    ctl("export", folder, "-o", scratch / "out.data")
    assert by_perf(scratch / "out.data") == (TRUE_SHARES, member(result)["total"])
    assert report(scratch / "out.data")["members"] == result["members"]

    lines = [line.rsplit(" ", 1)
             for line in ctl("export", folder, "-f", "folded", "-e", "page-faults").stdout.splitlines()]
    many = sum(int(count) for stack, count in lines if stack.endswith(";many"))
    assert many / member(result)["total"] == pytest.approx(shares(result)["many"])
    members = exported_sums(ctl("export", folder, "-f", "html", "-o", "-").stdout)["members"]
    assert [(each["name"], each["estimate"]) for each in members] == [("cpu-clock", False), ("page-faults", False)]


@pytest.mark.parametrize("how", ["process", "no-inherit", "cpu", "stat", "flight"])
def test_tasks_that_are_born_later(daemon, faults, how):
    work = faults(program=turns(threads=2, processes=1) if how != "no-inherit" else turns())
    cpu = max(os.sched_getaffinity(0))
    if how == "cpu":
        os.sched_setaffinity(work.pid, {cpu})
    target = {"cpu": ("-C", cpu, "--no-save-binaries"), "no-inherit": ("-i", "-p", work.pid),
              "stat": ("--stat", "-p", work.pid),
              "flight": ("--overwrite", "-m", "4M", "-p", work.pid)}.get(how, ("-p", work.pid))
    daemon.ctl("start", "--name", "s", "-e", GROUP, *RATE, *target)
    work.go()
    truth = work.truth()
    if how == "flight":
        daemon.ctl("snapshot", "s")
    daemon.ctl("stop", "s")
    result = report(*daemon.files("s"), "--pid", ",".join(map(str, [work.pid, *truth])))
    assert shares(result) == TRUE_SHARES
    assert member(result)["total"] == pytest.approx(sum(map(sum, truth.values())), rel=0.02)


def test_context_switches_go_to_the_code_that_naps(scratch, root):
    _, made = run_turns(scratch / "out", "-e", "{cpu-clock,page-faults,cs}:S", *RATE, "--call-graph", "auto",
                        what="naps", seconds=2, threads=1, processes=1)
    result = report(scratch / "out", "--children", "--limit", 0)
    # On a busy machine the tasks are preempted too, and mostly in none().
    found = shares(result, "cs")
    assert found["many"] / (found["many"] + found["some"]) == pytest.approx(0.75, abs=0.05) and found["none"] < 0.1
    assert member(result, "cs")["total"] == pytest.approx(made, rel=0.1)


@pytest.mark.parametrize("events", [GROUP, "page-faults", "{page-faults,cpu-clock}:S"])
def test_bursts_are_weighed_by_what_was_counted(scratch, may_record, events):
    """Four tasks that mostly sleep take one, two, three and four parts of the faults."""
    text = ctl("record", "-o", scratch / "out", "-e", events, "--", workload("faults"), "-t", 2, "-p", 2, "-n", 10000,
               "-s", 2).stdout
    made = {int(tid): int(every) for tid, _, every in map(str.split, text.splitlines()[:4])}
    result = report(scratch / "out", "--by", "tid")
    given = {row["tid"]: row["values"]["page-faults"] for row in result["rows"]}
    assert {tid: given[tid] for tid in made} == pytest.approx(made, abs=0.03 * sum(made.values()))
    assert member(result)["total"] == pytest.approx(sum(made.values()), rel=0.01)


def test_a_flood_after_a_quiet_time_is_thinned(daemon, on_demand):
    daemon.ctl("start", "--name", "s", "-e", GROUP, "-p", on_demand.pid)
    for _ in range(10):
        on_demand.do("fault", 1)
        time.sleep(0.1)
    on_demand.do("fault", 500000)
    daemon.ctl("stop", "s")
    result = report(*daemon.files("s"))
    assert result["rows"] and member(result)["total"] == pytest.approx(500000, rel=0.01)
    assert next(row for row in result["rows"] if row["function"] == "hot_faults")["shares"]["page-faults"] > 0.95
    assert member(result)["samples"] < 1000 + 500 * result["seconds"]


def test_what_short_tasks_leave_is_kept_in_the_total(scratch, may_record):
    script = "for i in $(seq 300); do /bin/true; done; cut -d ' ' -f 10-13 /proc/$$/stat"
    made = sum(map(int, ctl("record", "-o", scratch / "out", "-e", GROUP, "--", "sh", "-c", script).stdout.split()))
    result = report(scratch / "out", "-e", "page-faults", "--by", "comm,function")
    assert member(result)["total"] == by_perf(*sealed_files(scratch / "out"))[1] == pytest.approx(made, rel=0.05)
    assert ("[unsampled]", "[unsampled]") in {(row["comm"], row["function"]) for row in result["rows"]}


def test_with_a_period_a_member_is_only_read_and_says_so(scratch, may_record):
    folder = scratch / "out"
    _, made = run_turns(folder, "-e", GROUP, "-c", 1000000, seconds=0.5)
    assert len(re.findall(r"sample_period, sample_freq", perf("evlist", "-v", "-i", *sealed_files(folder)).stdout)) == 1
    ctl("summarize", folder)
    for source in (sealed_files(folder)[0], without_files(folder)):
        result = report(source)
        assert [each["attribution"] for each in result["members"]] == ["sampled", "read"]
        assert member(result)["total"] == pytest.approx(made, rel=0.02)
        text = ctl("report", source).stdout
        assert "Estimate: page-faults" in text and re.search(r"cpu-clock\(ms\) +~page-faults +~faults/ms", text)
        page = exported_sums(ctl("export", source, "-f", "html", "-o", "-").stdout)
        assert [each["estimate"] for each in page["members"]] == [False, True] and "estimate" in page["notes"][-1]


@pytest.mark.parametrize("words", [("-c", 1000000), ()])
def test_a_member_with_a_rate_of_its_own_counts_once(scratch, may_record, words):
    status, made = run_turns(scratch / "out", "-e", "{cpu-clock,page-faults/period=53/}:S", *words, seconds=1,
                             threads=2)
    result = report(scratch / "out")
    assert member(result)["total"] == pytest.approx(made, rel=0.01)
    assert by_perf(*sealed_files(scratch / "out")) == (TRUE_SHARES, member(result)["total"])
    assert result["samples"] == status["groups"][0]["samples"]


def test_the_demo_has_its_faults_in_another_function_than_its_time(may_record):
    by_time, by_faults = re.findall(r"samples +function +binary\n.* (\w+) +sorts\n",
                                    run(ROOT / "tests" / "demo", BUILD).stdout)
    assert by_faults == "copy_to_fresh_memory" != by_time


def test_a_pmu_that_never_counts_is_a_fallback(scratch):
    machine = Machine("intel", scratch)
    machine.env["DEAD_PMU"] = "1"
    text = machine.ctl("record", "--json", "-o", scratch / "out", "-e", "{cycles,cache-misses}:S", "--", *turns(0.3),
                       "now").stdout
    status = json.loads(text.split("done\n")[1])
    assert status["groups"][0]["leader"] == "cpu-clock" and status["groups"][0]["samples"]
    assert [each["effect"] for each in status["fallbacks"] if each["feature"] == "hardware-pmu"] == [
        "the PMU opens but never counts; cycles is sampled as cpu-clock; cache-misses is not recorded"]


@pytest.mark.parametrize("event, words, precise", [
    ("cycles:P", ("-g",), 3), ("cycles:P", ("--call-graph", "auto"), 0), ("cycles:pp", ("--call-graph", "auto"), 0),
    ("mem-loads:pp", ("--call-graph", "auto", "-d"), 2)])
def test_unwinding_takes_the_registers_of_the_interrupt(scratch, event, words, precise):
    plan = json.loads(Machine("intel", scratch).ctl("record", "--dry-run", "--json", "-e", event, *words, "--",
                                                    "true").stdout)
    assert plan["groups"][0]["events"][0]["attr"].get("precise_ip", 0) == precise
    assert ("precise-ip" in {each["feature"] for each in plan["fallbacks"]}) == (event == "cycles:pp")


@pytest.mark.parametrize("name, cache", [("intel", "last-level"), ("amd", "L2 cache"), ("arm64", "L1 data")])
def test_events_says_which_cache_is_missed(scratch, name, cache):
    assert cache in Machine(name, scratch).ctl("events", "cache-misses").stdout.splitlines()[0]

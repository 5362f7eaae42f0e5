"""-M: metrics, from the plan to every verb. test_metrics.py is about Prometheus."""

import csv
import json
import os
import random
import re
from pathlib import Path

import pytest

import histories
from harness import CTL, PERF, ctl, perf_samples, record, run, sealed_files, workload
from machines import Machine, pmu
from measured import TOP_DOWN, Measured, four_kinds, top_down
from sessions import report

BOUNDS = {"decode": "front end", "chase": "back end", "guess": "bad speculation", "sum": "nothing", "rare": None}
CHASE = {"frontend_bound": 5, "backend_bound": 60, "bad_speculation": 5, "retiring": 30}


def by_function(*words):
    return {row["function"]: row for row in report(*words)["rows"]}


def answer(verb, *words):
    return json.loads(ctl(verb, *words, "--json").stdout)


def session(scratch, *files):
    folder = scratch / "session"
    folder.mkdir()
    for sequence, file in enumerate(files, 1):
        file.seal(folder, sequence)
    return folder


def test_a_metric_of_software_events_is_that_of_the_kernels_counts(scratch):
    done = ctl("record", "-o", scratch / "out", "--strict", "-M", " Page_Faults_Per_Second, cs_per_second", "--",
               workload("faults"), "-m", "-n", 300000)
    result = report(scratch / "out")
    totals = {member["name"]: member["total"] for member in result["members"]}
    (file,) = sealed_files(scratch / "out")
    clock = sum(sample.period for sample in perf_samples(file) if sample.event == "cpu-clock")

    assert list(totals) == ["cpu-clock", "page-faults", "context-switches"]
    assert result["metrics"][0]["name"] == "page_faults_per_second"
    assert result["metrics"][0]["value"] == pytest.approx(int(done.stdout.split()[2]) / clock * 1e9, rel=0.01)


def test_metrics_share_the_events_of_e(scratch):
    plan = answer("record", "--dry-run", "-e", "{task-clock,page-faults}:S", "-M", "page_faults_per_second",
                  "-M", "cs_per_second,cs_per_second")
    assert [[group["leader"], *group["members"]] for group in plan["groups"]] == [
        ["task-clock", "page-faults"], ["cpu-clock", "context-switches"]]
    assert len(plan["metrics"]) == 2


def test_an_unknown_metric_suggests_the_nearest_and_one_of_another_cpu_is_a_fallback(scratch, monkeypatch):
    monkeypatch.setenv("PERF_CPUID", "AuthenticAMD-23-31-0")
    assert "Did you mean 'TopdownL1'?" in ctl("record", "--dry-run", "-M", "topdwnl1", status=2).stderr
    assert "-c" in ctl("record", "--dry-run", "-M", "TopdownL1", "-c", 1000, status=2).stderr
    assert "amdzen2" in ctl("record", "--dry-run", "--strict", "-M", "TopdownL1", status=1).stderr

    record(scratch / "out", "-M", "topdownl1", "--", workload("phases"), 30)
    effects = {each["feature"]: each["effect"] for each in report(scratch / "out")["fallbacks"]}
    assert effects["metric"].startswith("AuthenticAMD-23-31-0 (amdzen2) cannot give TopdownL1")


def test_a_metric_that_needs_privileges_says_so():
    if os.geteuid() or Path("/proc/sys/kernel/perf_event_paranoid").read_text().strip() != "2":
        pytest.skip("needs root, and perf_event_paranoid at 2")
    done = run("setpriv", "--bounding-set", "-all", CTL, "record", "--dry-run", "-M", "cs_per_second", "--", "true")
    assert "'context-switches' cannot be counted without the right to sample the kernel" in done.stderr


def plan_for(cpuid, *words):
    return answer("record", "--dry-run", "--cpuid", cpuid, *words)


INTEL_SLOTS = {"topdown.slots_p": 6000, "idq_uops_not_delivered.core": 660, "idq_bubbles.core": 660,
               "int_misc.uop_dropping": 60, "topdown.backend_bound_slots": 3000, "uops_retired.slots": 1500}
ZEN = ("de_no_dispatch_per_slot.no_ops_from_frontend", "de_no_dispatch_per_slot.backend_stalls", "de_src_op_disp.all",
       "ex_ret_ops", "de_no_dispatch_per_slot.smt_contention")
# In 1,000 cycles of each CPU, the slots go 10% to the front end, 50% to the back end and 15% to bad speculation.
KNOWN_COUNTS = {
    "GenuineIntel-6-8F-8": INTEL_SLOTS,
    "GenuineIntel-6-AD-1": INTEL_SLOTS,
    "AuthenticAMD-25-11-1": dict(zip(ZEN, (600, 3000, 2400, 1500, 0))),
    "AuthenticAMD-26-2-1": dict(zip(ZEN, (800, 4000, 3200, 2000, 0))),
    # Each mispredicted branch moves one cycle from the front end, and three from the back end, to bad speculation.
    "0x00000000410fd4f0": {"stall_slot_frontend": 880, "stall_slot_backend": 4240, "stall_slot": 5120,
                           "br_mis_pred": 10, "op_spec": 2880, "op_retired": 2000},
}


@pytest.mark.parametrize("cpuid", KNOWN_COUNTS)
def test_top_down_has_the_right_values_for_known_counts(scratch, cpuid):
    plan = plan_for(cpuid, "--strict", "-M", "TopdownL1")
    (events,) = ([group["leader"], *group["members"]] for group in plan["groups"])
    counts = [{"cycles": 1000, **KNOWN_COUNTS[cpuid]}[event] for event in events]
    (row,) = report(Measured(0, events, plan["metrics"]).work("f", 200, counts).save(scratch / "known.data"))["rows"]
    values = {name.removeprefix("tma_"): value for name, value in row["metrics"].items()}

    assert events[0] == "cycles" and row["bound"] == "back end" and values.pop("smt_contention", 0) == 0
    assert values == pytest.approx({"frontend_bound": 10, "backend_bound": 50, "bad_speculation": 15, "retiring": 25})


def test_a_clear_bound_needs_no_precise_rivals(scratch):
    """On Intel, bad speculation is what the others leave, and so has all their errors."""
    plan = plan_for("GenuineIntel-6-8F-8", "-M", "TopdownL1")
    events = [event["name"] for event in plan["groups"][0]["events"]]
    file = Measured(0, events, plan["metrics"])
    for name, samples in {"often": 30, "seldom": 5}.items():
        file.work(name, samples, [INTEL_SLOTS.get(event, 1000) for event in events])
    rows = by_function(file.save(scratch / "known.data"))
    assert [rows["often"]["metrics"]["tma_bad_speculation"], rows["often"]["bound"], rows["seldom"]["bound"]] == [
        None, "back end", None]


def test_an_event_that_counted_nothing_is_zero_unless_event_leaves_it_out(scratch):
    source = Measured(0, TOP_DOWN, top_down()).work("f", 100, (1000, 0, 2000, 0, 2000)).save(scratch / "known.data")
    assert report(source)["rows"][0]["metrics"]["frontend_bound"] == 0
    assert report(source, "--event", "cycles,back")["rows"][0]["metrics"] == {"backend_bound": 50}


def test_groups_are_cut_to_fit_and_have_each_event_once():
    plan = plan_for("AuthenticAMD-26-2-1", "--strict", "-M", "TopdownL1,TopdownL2,branch_miss_rate")
    groups = [[event["name"] for event in group["events"] if event["attr"]["freq"]] for group in plan["groups"]]
    named = {name.replace("\\", "") for text in plan["metrics"]
             for name in re.findall(r"[a-z](?:[\w.@]|\\.)+(?![\w(])", text.partition(" = ")[2])}

    assert [len(group) for group in groups[:-1]] == [6] * (len(groups) - 1) and len(groups) > 2
    assert sorted(name.replace("/", "@") for group in groups for name in group) == sorted(named)


def test_each_kind_of_core_has_its_own_formulas(scratch):
    """Page faults play every event, so all counts are equal, but for where the work ran."""
    machine = Machine("hybrid", scratch, "GenuineIntel-6-97-2")
    machine.ctl("record", "-o", scratch / "out", "-F", 1000, "-M", "tma_retiring,insn_per_cycle", "--",
                "taskset", "-c", 1, workload("faults"), "-m", "-n", 100000)
    values = {each["name"]: each["value"] for each in report(scratch / "out")["metrics"]}

    assert values["tma_retiring@cpu_atom"] == pytest.approx(20, rel=0.01)
    assert values["insn_per_cycle"] == pytest.approx(1, rel=0.01) and "tma_retiring@cpu_core" in values


def test_an_uncore_metric_adds_up_its_pmus_and_is_of_the_whole(scratch):
    """Page faults on CPU 0 play the reads of two memory controllers, of 64 bytes each."""
    machine, metric = Machine("intel", scratch), ("-M", "memory_bandwidth_read")
    assert "whole package" in machine.ctl("record", "--dry-run", *metric, "--", "true").stderr
    machine.ctl("record", "-N", "-o", scratch / "out", "-a", *metric, "--",
                "sh", "-c", f"taskset -c 0 {workload('faults')} -m -n 100000; sleep 0.05")
    result = report(scratch / "out")
    totals, (found,) = {each["name"]: each["total"] for each in result["members"]}, result["metrics"]
    reads = [totals.pop(f"uncore_imc_{n}/unc_m_cas_count.rd/") for n in (0, 1)]

    assert list(totals) == ["cycles", "cpu-clock"] and min(reads) >= 100000
    assert (found["level"], found["unit"]) == ("whole", "MB/s")
    assert found["value"] == pytest.approx(sum(reads) * 64e-6 / result["seconds"], rel=0.01)
    assert {row["metrics"]["memory_bandwidth_read"] for row in result["rows"]} == {None}


def test_metrics_over_hundreds_of_events_are_answered_from_sealed_and_open_files(scratch):
    """A server with two sockets has 120 caching agents. Page faults on CPU 0 play all their events."""
    agents = {f"uncore_cha_{n}": pmu(100 + n, "event@config:0-7 umask@config:8-15,32-57", cpumask=0)
              for n in range(120)}
    metrics = ("numa_reads_addressed_to_local_dram,llc_miss_local_memory_bandwidth_read,"
               "llc_miss_remote_memory_bandwidth_read")
    copy_a_later_open_file = """until test -s "$0/open.data" && "$1" report "$0/open.data" | grep -q Estimate; do
        taskset -c 0 sleep 0.3; ls "$0"/out/*.data && cp "$0"/out/*.open "$0/open.data"; done"""
    Machine("intel", scratch, **agents).ctl("record", "-N", "-o", scratch / "out", "-a", "-M", metrics, "--rotate-time",
                                            "3s", "--", "sh", "-c", copy_a_later_open_file, scratch, CTL)

    for source in scratch / "out", scratch / "open.data":
        head = ctl("report", source, timeout=60).stdout
        assert float(re.search(r"local_dram\(%\) is (\S+) in all", head)[1]) == pytest.approx(50, rel=0.2)
        assert " and 712 more: only read" in head
    assert "uncore_cha_119/unc_cha_tor_inserts." in run(PERF, "script", "-F", "event", "-i", source).stdout


def test_each_function_has_its_metrics_and_its_bound_from_files_summaries_and_an_export(scratch):
    folder = session(scratch, four_kinds())
    histories.summarize(folder)
    ctl("export", folder, "--format", "perf", "-o", scratch / "exported.data")

    for source in sealed_files(folder)[0], histories.without_files(folder), scratch / "exported.data":
        rows = by_function(source)
        assert {name: row["bound"] for name, row in rows.items()} == BOUNDS
        assert rows["chase"]["metrics"] == pytest.approx(CHASE)
        assert set(rows["rare"]["metrics"].values()) == {None}
    assert by_function(folder, "--children")["main"]["metrics"]["retiring"] == pytest.approx(38, abs=0.1)


def test_a_table_has_the_metrics_in_place_of_their_events(scratch):
    folder = session(scratch, four_kinds())
    lines = [line.split() for line in ctl("report", folder).stdout.split("\n\n")[1].splitlines()]
    rows = list(csv.DictReader(ctl("report", folder, "--csv").stdout.splitlines()))

    assert lines[0] == ["share", "cycles", *(f"{name}(%)" for name in CHASE), "bound", "samples", "function", "binary"]
    assert lines[3][2:8] == ["5.00", "60.00", "5.00", "30.00", "back", "end"]
    assert (rows[2]["back"], float(rows[2]["backend_bound(%)"]), rows[2]["bound"]) == ("480000", 60, "back end")


def test_a_small_value_keeps_its_digits_and_a_rough_divisor_gives_none(scratch):
    file = Measured(0, ["cycles", "misses"], ["rate of any by code [] = misses / cycles"])
    file.work("steady", 100, (10**6, 340)).work("rough", 3, (10**6, 0)).work("rough", 50, (0, 340))
    source = file.save(scratch / "small.data")
    assert " 0.00034 " in ctl("report", source).stdout and by_function(source)["rough"]["metrics"] == {"rate": None}


def test_metrics_outlive_their_minutes(scratch):
    folder = session(scratch, *(four_kinds(histories.MIDNIGHT + n * 43200) for n in range(6)))
    histories.summarize(folder)
    histories.summarize(folder, "--keep-history", "60K")
    histories.delete_files(folder)
    assert report(folder)["read_from"]["grain"] == "day"
    assert by_function(folder)["chase"]["metrics"] == pytest.approx(CHASE)


def test_each_recording_counts_by_its_own_formula(scratch):
    """The same events on a wider CPU, and a file that has only the cycles."""
    plain = Measured(120, ["cycles"], []).work("main;chase", 500, [1000])
    wide = four_kinds(60, "wide", 16).work("main;chase", 9, (1000, 200, 2400, 200, 1200))
    folder = session(scratch, four_kinds(), wide, plain)
    histories.summarize(folder)
    ctl("export", folder, "--format", "perf", "-o", scratch / "exported.data")

    for source in folder, histories.without_files(folder):
        row = by_function(source)["chase"]
        assert row["metrics"] == pytest.approx({f"{name}@{cpu}": value / times for name, value in CHASE.items()
                                                for cpu, times in (("narrow", 1), ("wide", 4))})
        assert row["bound"] == "nothing"
    assert "metrics" not in report(scratch / "exported.data")


def test_a_metric_is_given_only_where_it_is_true(scratch):
    metrics = ["traffic of any by whole [MB/s] = lines * 64 / 1e6 / duration_time",
               "turbo of any by thread [] = cycles / tsc"]
    file = Measured(0, ["cycles", "lines", "tsc"], metrics).work("main;a", 1000, (3000, 15625, 2000))
    source = file.save(scratch / "one.data")
    true = pytest.approx({"traffic": 100, "turbo": 1.5}, rel=0.01)

    assert {each["name"]: each["value"] for each in report(source)["metrics"]} == true
    assert report(source, "--by", "host")["rows"][0]["metrics"] == true
    assert report(source, "--by", "comm")["rows"][0]["metrics"] == {"traffic": None, "turbo": 1.5}
    assert by_function(source)["a"]["metrics"] == {"traffic": None, "turbo": None}
    assert [each["value"] for each in report(source, "--comm", "worker")["metrics"]] == [None, 1.5]
    head, table = ctl("report", source).stdout.split("\n\n")
    assert "traffic(MB/s) is 100" in head and "traffic" not in table
    by_slot = answer("timeline", source, "--step", "2s")["totals"]["metrics"]["traffic"]
    assert by_slot[1:4] == pytest.approx([100] * 3, rel=0.01)

    other = Measured(0, ["cycles", "lines", "tsc"], metrics, host="beta", uptime=7)
    other.work("main;a", 1000, (3000, 15625, 2000))
    assert [each["value"] for each in report(source, other.save(scratch / "two.data"))["metrics"]] == [None, 1.5]


def worsening(scratch, moved=1200):
    """After a minute, a share of chase's slots goes from retiring to the back end. Its time stays the same."""
    file, chance = Measured(0, TOP_DOWN, [*top_down(), "count of any by code [] = back"]), random.Random(1)
    for second in range(120):
        lost = moved * (second >= 60)
        work = {"chase": (1000, 400, 400 + lost, 400, 2800 - lost), "sum": (1000, 600, 600, 400, 2400)}
        for function, counts in work.items():
            file.work(function, 10, [round(count * chance.gauss(1, 0.1)) for count in counts], rate=20)
    return file.save(scratch / f"{moved}.data")


def test_diff_timeline_and_changes_show_a_metric_that_moved(scratch):
    source, steady = worsening(scratch), worsening(scratch, 0)
    middle = "2026-03-01T14:01:00Z"

    (row,) = (row for row in answer("diff", source, "--since", middle, "--base-until", middle)["rows"]
              if row["function"] == "chase")
    assert [row[side]["metrics"]["backend_bound"] for side in ("before", "after")] == pytest.approx([10, 40], rel=0.05)
    assert "nothing -> back end" in ctl("diff", source, "--since", middle, "--base-until", middle).stdout

    (line,) = (line for line in answer("timeline", source, "--step", "1m")["series"] if line["function"] == "chase")
    assert line["metrics"]["backend_bound"][:2] == pytest.approx([10, 40], rel=0.05)
    assert line["bound"][:2] == ["nothing", "back end"]
    assert "| backend_bound(%)\n" in ctl("timeline", source).stdout
    assert "backend_bound(%)" in ctl("timeline", source, "--csv").stdout.splitlines()[0]

    changes = {(each["function"], each["ratio"]["name"]): each for each in answer("changes", source)["changes"]}
    assert set(changes) == {("chase", "backend_bound"), ("chase", "retiring")}
    moved = changes["chase", "backend_bound"]
    assert moved["since"].startswith("2026-03-01T14:01:00")
    assert [moved["ratio"]["before"], moved["ratio"]["after"]] == pytest.approx([10, 40], rel=0.05)
    assert answer("changes", steady)["changes"] == []


@pytest.mark.parametrize("definition, cause", [
    ("bad of any by code [] = " + "(" * 5000, "nests at most"), ("bad of any by code [] = a +", "a number or a name"),
    ("bad", "damaged")], ids=["deep", "cut", "nameless"])
def test_a_bad_formula_in_a_file_costs_only_itself(scratch, definition, cause):
    odd = "\x1b[2J<b> of any by code [=\x07] = back / cycles"
    source = Measured(0, TOP_DOWN, [definition, odd]).work("f", 100, (2, 1, 1, 1, 1)).save(scratch / "bad.data")
    result = report(source)

    assert [each["value"] for each in result["metrics"]] == [0.5]
    assert "'bad' is left out" in result["fallbacks"][0]["effect"] and cause in result["fallbacks"][0]["effect"]
    for verb in "report", "timeline":
        assert not {"\x1b", "\x07"} & set(ctl(verb, source).stdout)

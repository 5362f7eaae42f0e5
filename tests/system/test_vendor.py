"""perf's names for a CPU's own events and metrics: on that CPU, and from elsewhere with --cpuid."""

import json
import platform
import re
from pathlib import Path

import pytest

from harness import CTL, ctl, run
from machines import Machine, in_namespace, pmu

SAPPHIRE_RAPIDS, ALDER_LAKE, ZEN_5 = "GenuineIntel-6-8F-8", "GenuineIntel-6-97-2", "AuthenticAMD-26-2-1"
NEOVERSE_V2 = "0x00000000410fd4f0"


def groups(done):
    """Each as [(name, type, config)]."""
    return [[(e["name"], e["attr"]["type"], e["attr"]["config"]) for e in group["events"]]
            for group in json.loads(done.stdout)["groups"]]


def plan_on(machine, events, *words, **options):
    return machine.ctl("record", "--dry-run", "--json", "-e", events, *words, **options)


def plan_for(cpuid, events, *words, **options):
    return ctl("start", "--dry-run", "--json", "--cpuid", cpuid, "-e", events, *words, **options)


def listing(*words):
    return json.loads(ctl("events", "--json", *words).stdout)


def test_this_host_has_the_id_that_linux_shows():
    if platform.machine() == "x86_64":
        info = dict(re.findall(r"^(.*?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M))
        expected = f"{info['vendor_id']}-{info['cpu family']}-{int(info['model']):X}-{int(info['stepping']):X}"
    else:
        expected = Path("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1").read_text().strip()
    assert listing("vendor")["cpuid"] == expected


@pytest.mark.parametrize("typed, model", [
    (SAPPHIRE_RAPIDS, "sapphirerapids"), (" genuineintel-6-8f\r\n", "sapphirerapids"),
    ("GenuineIntel,6,143,8", "sapphirerapids"), ("GenuineIntel-6-55-4", "skylakex"),
    ("GenuineIntel-6-55-b", "cascadelakex"), ("AUTHENTICAMD-25-1", "amdzen3"), ("AuthenticAMD-25-11", "amdzen4"),
    (ZEN_5, "amdzen5"), ("0x411FD4F1", "neoverse-n2-v2"), ("413fd0c1", "neoverse-n1"),
])
def test_an_id_as_people_type_it(typed, model):
    assert listing("--cpuid", typed, "pmu")["model"] == model


@pytest.mark.parametrize("verb", [("events",), ("start", "--dry-run"), ("record", "--dry-run")])
@pytest.mark.parametrize("typed, words", [
    ("sapphire", ("is not a CPU's id", ZEN_5)), ("GenuineIntel-6-8F-8-1", ("is not a CPU's id",)),
    ("GenuineIntel-6-8", ("have no CPU", NEOVERSE_V2)), ("0x410fd4e0", ("have no CPU",)),
    ("GenuineIntel-6-55", ("Add the stepping",)),
])
def test_a_bad_id_gets_examples(verb, typed, words):
    message = ctl(*verb, "--cpuid", typed, status=2).stderr
    assert all(word in message for word in words)


def test_cpuid_needs_a_dry_run(scratch):
    assert "needs --dry-run" in ctl("record", "-o", scratch, "--cpuid", ZEN_5, "--", "true", status=2).stderr


@pytest.mark.parametrize("cpuid, event, group, metric", [
    (SAPPHIRE_RAPIDS, "inst_retired.any", "TopdownL1", "tma_retiring"),
    (ZEN_5, "ex_ret_instr", "PipelineL1", "retiring"),
    (NEOVERSE_V2, "stall_slot", "TopdownL1", "retiring"),
])
def test_events_lists_another_cpu(cpuid, event, group, metric):
    everything = listing("--cpuid", cpuid)
    assert {e["kind"] for e in everything["events"]} == {"pmu", "vendor"}
    assert next(e for e in everything["events"] if e["name"] == event)["description"]
    assert group in [g["name"] for g in everything["metric_groups"]]
    found = next(m for m in listing("--cpuid", cpuid, group.lower())["metrics"] if m["name"] == metric)
    assert group in found["groups"] and found["formula"] and re.search("%|percent", found["unit"])
    line = [metric, "metric", found["description"]]
    assert line in [text.split(None, 2) for text in ctl("events", "metric", "--cpuid", cpuid).stdout.splitlines()]


def test_events_lists_this_hosts_metrics_and_only_its_pmus(scratch):
    found = json.loads(Machine("intel", scratch).ctl("events", "--json").stdout)
    assert "tma_retiring" in [m["name"] for m in found["metrics"]]
    assert "TopdownL1" in [g["name"] for g in found["metric_groups"]]
    assert {e.get("pmu") for e in found["events"]} == {None, "uncore_imc"}


def test_without_a_pmu_events_lists_only_the_metrics_of_every_cpu(scratch):
    found = json.loads(Machine("bare", scratch, ZEN_5).ctl("events", "--json").stdout)
    names = [m["name"] for m in found["metrics"]]
    assert "cs_per_second" in names and "retiring" not in names and not found["metric_groups"]


@pytest.mark.parametrize("cpuid, count", [(SAPPHIRE_RAPIDS, 4), (ALDER_LAKE, 8), (ZEN_5, 5), (NEOVERSE_V2, 4)])
def test_another_cpus_metrics_are_planned(cpuid, count):
    done = ctl("start", "--dry-run", "--json", "--strict", "--cpuid", cpuid, "-M", "TopdownL1,insn_per_cycle")
    assert len(json.loads(done.stdout)["metrics"]) == count + 1


def test_a_name_takes_terms_and_modifiers(scratch):
    done = plan_on(Machine("amd", scratch, ZEN_5), "EX_RET_INSTR:u,cpu/ex_ret_brn,cmask=1/,ex_ret_brn/umask=2/")
    assert groups(done) == [[("ex_ret_instr:u", 4, 0xc0)], [("cpu/ex_ret_brn,cmask=1/", 4, 0x10000c2)],
                            [("ex_ret_brn/umask=2/", 4, 0x2c2)]]


def test_libpfm4s_names_still_work(scratch):
    done = plan_on(Machine("intel", scratch), "INST_RETIRED:ANY_P:c=1", "--pfm-events", "spr::BR_INST_RETIRED:COND")
    assert [group[0][2] for group in groups(done)] == [0x10000c0, 0x11c4]


def test_without_a_pmu_a_name_is_a_raw_event(scratch):
    machine = Machine("bare", scratch, ZEN_5)
    machine.env["LD_PRELOAD"] = Machine("amd", scratch / "other").env["LD_PRELOAD"]
    assert groups(plan_on(machine, "de_no_dispatch_per_slot.backend_stalls")) == [
        [("de_no_dispatch_per_slot.backend_stalls", 4, 0x100001ea0)]]


def test_an_uncore_name_needs_one_pmu(scratch):
    machine = Machine("intel", scratch, uncore_pcu=pmu(30, "event@config:0-7", cpumask=0))
    assert groups(plan_on(machine, "uncore_imc_1/UNC_M_CAS_COUNT.RD/,unc_p_clockticks")) == [
        [("uncore_imc_1/unc_m_cas_count.rd/", 21, 0xcf05)], [("unc_p_clockticks", 30, 1)]]


@pytest.mark.parametrize("events, words", [
    ("unc_m_cas_count.rd", "such as 'uncore_imc_0/unc_m_cas_count.rd/'"),
    ("uncore_imc/unc_m_cas_count.rd/", "such as 'uncore_imc_0'"),
    ("unc_cha_clockticks", "needs the PMU 'uncore_cha'"),
    ("cpu/unc_m_cas_count.rd/", "It is an event of uncore_imc"),
    ("uncore_imc_0/unc_m_cas_cont.rd/", "Did you mean 'unc_m_cas_count.rd'?"),
    ("topdown.bad_spek_slots", "Did you mean 'topdown.bad_spec_slots'?"),
    ("cpu/topdown.bad_spek_slots/", "Did you mean 'topdown.bad_spec_slots'?"),
    ("topdown.slots:x", "'x' is not a set of modifiers"),
    ("tma_retiring", "is a metric"),
])
def test_a_wrong_name_gets_a_cure(scratch, events, words):
    assert words in plan_on(Machine("intel", scratch), events, status=2).stderr


def test_each_kind_of_core_has_its_own_events(scratch):
    events = "{cycles,topdown_fe_bound.all,br_inst_retired.cond}"
    for done in plan_on(Machine("hybrid", scratch, ALDER_LAKE), events), plan_for(ALDER_LAKE, events):
        assert [group[1:] for group in groups(done)] == [
            [("cpu_core/br_inst_retired.cond/", 4, 0x11c4)],
            [("cpu_atom/topdown_fe_bound.all/", 10, 0x71), ("cpu_atom/br_inst_retired.cond/", 10, 0x7ec4)]]
        assert "cpu_core/topdown_fe_bound.all/ is not recorded" in done.stdout


def test_big_little_has_a_table_for_each_kind(scratch):
    machine = Machine("big-little", scratch)
    del machine.env["PERF_CPUID"]
    for cpu, midr in enumerate(("0x00000000412fd050", "0x00000000414fd0b1")):
        folder = scratch / f"cpus/cpu{cpu}/regs/identification"
        folder.mkdir(parents=True)
        (folder / "midr_el1").write_text(midr + "\n")
    (scratch / "cpus/online").write_text("0-1\n")
    wrapper = in_namespace('mount --bind "$0" /sys/devices/system/cpu', scratch / "cpus")
    done = run(*machine.wrapper, *wrapper, CTL, "record", "--dry-run", "--json", "-e",
               "stall_frontend_tlb,rc_ld_spec,bus_access", env=machine.env)
    assert groups(done) == [
        [("armv8_cortex_a55/stall_frontend_tlb/", 8, 0xe2)], [("armv8_cortex_a76/rc_ld_spec/", 9, 0x90)],
        [("armv8_cortex_a55/bus_access/", 8, 0x19)], [("armv8_cortex_a76/bus_access/", 9, 0x19)]]


def test_a_dry_run_for_another_cpu_asks_this_kernel_nothing(scratch):
    run("strace", "-fo", scratch / "calls", "-e", "perf_event_open,openat", CTL, "start", "--dry-run", "--strict",
        "--cpuid", SAPPHIRE_RAPIDS, "-C", 200, "-e", "{slots,cycles,topdown-retiring,msr/tsc/}:S", "-c", 9999)
    calls = (scratch / "calls").read_text()
    assert "openat" in calls and not re.search("perf_event_open|event_source", calls)


@pytest.mark.parametrize("cpuid, room", [(SAPPHIRE_RAPIDS, 8), ("GenuineIntel-6-55-4", 4), (ZEN_5, 5),
                                         (NEOVERSE_V2, 6), (ALDER_LAKE, 6)])
def test_a_group_must_fit_the_other_cpu(cpuid, room):
    """cycles has a counter of its own, but for AMD's."""
    assert len(groups(plan_for(cpuid, "{cycles" + ",branch-misses" * room + "}"))[0]) == room + 1
    assert "does not fit" in plan_for(cpuid, "{cycles" + ",branch-misses" * (room + 1) + "}", status=1).stderr


@pytest.mark.parametrize("events, status, words", [
    ("ex_ret_instr", 2, f"events --cpuid {SAPPHIRE_RAPIDS}"),
    ("uncore_imc_0/unc_m_cas_count.rd/", 2, "use --dry-run on that host"),
    ("unc_m_cas_count.rd", 2, "use --dry-run on that host"),
    ("topdown-retiring", 1, "slots leads"),
    ("msr/tsc/", 1, "not sampled"),
])
def test_what_the_other_cpu_would_refuse(events, status, words):
    assert words in plan_for(SAPPHIRE_RAPIDS, events, status=status).stderr

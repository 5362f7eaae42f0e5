"""Every vendor event of every CPU, against perf 6.12 with its own tables. `make test-vendor` builds that perf.

It has the tables of all architectures, and takes the first whose id matches PERF_CPUID. So an x86 perf encodes Arm's
events too, by the same code as on arm64, if the id is just as its map file has it: with no variant and no revision.
"""

import json
import re
from pathlib import Path

import pytest

from harness import BUILD, PERF, ctl
from machines import Machine, pmu

INTEL = """BE 1C 3D 56 4F 96 CF 5C 7A B6 AD 3C 3F 7D 6A 3A 3E 2D 57 1A 2E A7 2A 8F AF 37 4E 86 8C 2C 25 2F"""
ARM = """410fd020 410fd030 410fd040 410fd050 410fd060 410fd070 410fd090 410fd0a0 410fd0b0 410fd0c0 410fd0d0 410fd400
    410fd410 410fd440 410fd460 410fd470 410fd480 410fd4f0 420f5160 460f0010 480fd010 500f0000 c00fac30 c00fac40"""
CPUS = {
    **{f"GenuineIntel-6-{model}-8": "intel" for model in INTEL.split()},
    **{f"GenuineIntel-6-55-{stepping}": "intel" for stepping in (4, 7)},
    **{f"GenuineIntel-6-{model}-1": "hybrid" for model in ("97", "AA", "BD")},
    **{f"AuthenticAMD-{model}-1": "amd" for model in ("23-1", "23-31", "25-1", "25-11", "26-2")},
    **{f"0x00000000{midr}": "arm64" for midr in ARM.split()},
}
UNCORE_TERMS = """event@config:0-7,19-22 umask@config:8-15,32-63 edge@config:18 inv@config:23 cmask@config:24-31
    ch_mask@config1:0-15 fc_mask@config1:16-23 rdwrmask@config1:24-25 enallcores@config2:0 enallslices@config2:1
    sliceid@config2:2-4 threadmask@config2:8-15"""
UNCORES = {
    "GenuineIntel-6-8F-8": "uncore_cha_0 uncore_imc_3 uncore_iio_1 uncore_upi_2 uncore_pcu",
    "AuthenticAMD-25-11-1": "amd_df amd_l3 amd_umc_0",
    "AuthenticAMD-26-2-1": "amd_l3 amd_umc_11",
    "0x00000000480fd010": "hisi_sccl1_ddrc0 hisi_sccl3_l3c12",
}
FIELDS = ("type", "config", "config1", "config2", "precise_ip", "exclude_user", "exclude_kernel", "exclude_hv",
          "exclude_host", "exclude_guest")
# Intel's files give no latency for this one, and so perf cannot encode it.
BROKEN_IN_PERF = "mem_inst_retired.latency_above_threshold_0"


@pytest.fixture(scope="module", autouse=True)
def judge():
    if Path(PERF).resolve() != (BUILD / "vm/perf/perf").resolve():
        pytest.skip("needs the perf of 'make test-vendor'")


def perfs_names(machine):
    """{(PMU, name)} of the events that come from its tables."""
    events = json.loads(machine.perf("list", "--json", "--deprecated", "pmu").stdout, strict=False)
    return {(e["Unit"], e["EventName"].rstrip("/").split("/")[-1])
            for e in events if "Topic" in e and "EventName" in e}


def perfs_attrs(machine, scratch, names, *target):
    found = {}
    for first in range(0, len(names), 300):
        machine.perf("record", "-o", scratch / "data", "-BN", "--no-bpf-event", "--synth=no", "-m", 1, "-c", 10**9,
                     *target, "-e", ",".join(names[first:first + 300]), "--", "true")
        for line in machine.perf("evlist", "-v", "-i", scratch / "data").stdout.splitlines():
            values = dict(re.findall(r"(\w+)(?: })?: (0x\w+|\d+)", line))
            found[line.split(": ")[0]] = tuple(int(values.get(field, "0"), 0) for field in FIELDS)
    return {name: found[name] for name in names}


def our_attrs(run, names, *words):
    plan = json.loads(run("record", "--dry-run", "--json", "-c", 10**9, *words,
                          *(word for name in names for word in ("-e", name)), "--", "true").stdout)
    return {group["leader"]: tuple(int(str(group["events"][0]["attr"][field]), 0) for field in FIELDS)
            for group in plan["groups"]}


@pytest.mark.parametrize("cpuid", CPUS)
def test_every_core_event_has_perfs_name_and_attr(scratch, cpuid):
    machine = Machine(CPUS[cpuid], scratch, cpuid)
    theirs = {(unit, name) for unit, name in perfs_names(machine) if unit.startswith(("cpu", "armv8"))}
    listed = json.loads(ctl("events", "--json", "--cpuid", cpuid, "vendor").stdout)["events"]
    hybrid = CPUS[cpuid] == "hybrid"
    names = sorted(f"{unit}/{name}/" if hybrid else name for unit, name in theirs if name != BROKEN_IN_PERF)
    assert names and set(names) == {f"{e['pmu']}/{e['name']}/" if hybrid else e["name"] for e in listed
                                    if e.get("pmu", "cpu").startswith("cpu") and e["name"] != BROKEN_IN_PERF}

    expected = perfs_attrs(machine, scratch, names)
    assert our_attrs(machine.ctl, names) == expected
    assert our_attrs(ctl, names, "--cpuid", cpuid) == expected
    print(f"{cpuid}: {len(names)} events")


@pytest.mark.parametrize("cpuid", UNCORES)
def test_uncore_events_have_perfs_names_and_attrs(scratch, cpuid):
    """The formats are made up, with room for each term."""
    devices = {name: pmu(30 + i, UNCORE_TERMS, cpumask=0) for i, name in enumerate(UNCORES[cpuid].split())}
    machine = Machine(CPUS[cpuid], scratch, cpuid, **devices)
    theirs = perfs_names(machine)
    for device in devices:
        names = sorted(f"{device}/{name}/" for unit, name in theirs if unit.split(",")[-1] in device)
        assert names and our_attrs(machine.ctl, names, "-C", 0) == perfs_attrs(machine, scratch, names, "-C", 0)
        print(f"{cpuid} {device}: {len(names)} events")

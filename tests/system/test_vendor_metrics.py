"""Given the same counts, a report has the value that `perf stat` 6.12 has, for every metric of the cores."""

import json
import random

import pytest

from harness import ctl, preload
from machines import INTEL_TERMS, MACHINES, Machine, pmu
from measured import Measured
from sessions import report
from test_vendor_attrs import judge  # noqa: F401

SHARES = ("retiring", "bad-spec", "fe-bound", "be-bound", "heavy-ops", "br-mispredict", "fetch-lat", "mem-bound")
TOP_DOWN = " ".join(f"topdown-{name}@event=0,umask={0x80 + n:#x}" for n, name in enumerate(SHARES))
WITH_SLOTS = {"cpu": {**MACHINES["intel"]["cpu"], **pmu(4, INTEL_TERMS, TOP_DOWN)}}
# The machine, and the codes of cycles and instructions.
CPUS = {
    "GenuineIntel-6-8F-8": ("intel", 0x3c, 0xc0), "GenuineIntel-6-6A-6": ("intel", 0x3c, 0xc0),
    "AuthenticAMD-25-11-1": ("amd", 0x76, 0xc0), "AuthenticAMD-26-2-1": ("amd", 0x76, 0xc0),
    "0x00000000410fd4f0": ("arm64", 0x11, 0x8),
}


def batches(names):
    return [",".join(names[first:first + 6]) for first in range(0, len(names), 6)]


def plan_all(machine, cpuid):
    """The definitions that count no time, by name, and the attr of each event."""
    metrics, attrs = {}, {}
    listed = json.loads(ctl("events", "--json", "--cpuid", cpuid, "metric").stdout)["metrics"]
    for names in batches([metric["name"] for metric in listed]):
        plan = json.loads(machine.ctl("record", "--dry-run", "--json", "-M", names, "--", "true").stdout)
        metrics.update({text.split()[0]: text for text in plan["metrics"]
                        if " of any " not in text and "duration_time" not in text and "cpu\\-clock" not in text})
        attrs.update({event["name"]: event["attr"] for group in plan["groups"] for event in group["events"]})
    return metrics, attrs


def in_register(count):
    """What Intel's top-down register would have, by its code."""
    slots, retiring, front, back = map(count, ("topdown.slots_p", "uops_retired.slots", "idq_uops_not_delivered.core",
                                               "topdown.backend_bound_slots"))
    shares = [retiring, slots - retiring - front - back, front, back, count("uops_retired.heavy"),
              count("topdown.br_mispredict_slots"), 6 * count("idq_uops_not_delivered.cycles_0_uops_deliv.core"),
              count("topdown.memory_bound_slots")]
    return {0x400: slots, **{0x8000 + 0x100 * n: share for n, share in enumerate(shares)}}


@pytest.mark.parametrize("cpuid", CPUS)
def test_every_metric_of_the_cores_has_perfs_value(scratch, cpuid):
    kind, cycles, instructions = CPUS[cpuid]
    machine = Machine(kind, scratch, cpuid, **(WITH_SLOTS if kind == "intel" else {}))
    metrics, attrs = plan_all(machine, cpuid)
    core, chance = 8 if kind == "arm64" else 4, random.Random(1)

    def key(attr):
        generic = {(0, 0): (core, cycles), (0, 1): (core, instructions)}
        return (*generic.get((attr["type"], attr["config"]), (attr["type"], attr["config"])),
                int(str(attr["config1"]), 0), attr["exclude_user"])

    by_key = {key(attr): chance.randrange(10**8, 10**9) for attr in attrs.values()}
    if kind == "intel":
        by_key[key(attrs["topdown.slots_p"])] = 4 * 10**9
        register = in_register(lambda name: by_key[key(attrs[name])] if name in attrs else 0)
        by_key.update({(4, code, 0, 0): count for code, count in register.items()})
    by_key.update({(0, n, 0, 0): by_key[core, code, 0, 0] for n, code in enumerate((cycles, instructions))})
    (scratch / "counts").write_text("".join(" ".join(map(str, (*each, n))) + "\n" for each, n in by_key.items()))
    file = Measured(0, attrs, metrics.values()).work("f", 1, [by_key[key(attr)] for attr in attrs.values()])
    ours = {each["name"]: each["value"] for each in report(file.save(scratch / "known.data"))["metrics"]}

    machine.env.update(LD_PRELOAD=preload("known_counts")["LD_PRELOAD"], COUNTS=str(scratch / "counts"))
    theirs = {}
    for names in batches(list(metrics)):
        done = machine.perf("stat", "--json", "--metric-no-threshold", "-M", names, "--", "true")
        lines = [json.loads(text) for text in done.stderr.splitlines() if text.startswith("{")]
        theirs.update({line["metric-unit"].split()[-1]: float(line["metric-value"])
                       for line in lines if line.get("metric-unit", "").strip()})
    differences = {name: (ours[name], theirs[name]) for name in metrics
                   if ours[name] != pytest.approx(theirs[name], rel=1e-6, abs=1e-6)}
    # Where a formula gives an event another umask, perf ORs the two, and so counts a third event.
    assert len(metrics) >= 40 and not {name: pair for name, pair in differences.items() if "umask" not in metrics[name]}
    print(f"{cpuid}: {len(metrics)} metrics, of which these differ: {sorted(differences)}")

"""Packs perf's tables of events and metrics for vendor.c: vendor_tables.py PMU_EVENTS_ARCH OUTPUT.

The output has a ROW for each line of the map files, an empty ROW, and a zstd frame for each model. A frame holds texts
that each end in a NUL: the numbers of events, metrics and groups, and then the fields of each, in the order
of vendor.h.
"""

import csv
import json
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

Entry = dict[str, str]

ROW = struct.Struct("<64s32sII")  # the pattern of CPU ids, the model, and its frame's offset and size

TERMS = {
    "UMask": "umask", "CounterMask": "cmask", "Invert": "inv", "EdgeDetect": "edge", "AnyThread": "any",
    "PortMask": "ch_mask", "FCMask": "fc_mask", "RdWrMask": "rdwrmask", "EnAllCores": "enallcores",
    "EnAllSlices": "enallslices", "SliceId": "sliceid", "ThreadMask": "threadmask",
}
MSR_TERMS = {0x1A6: "offcore_rsp", 0x1A7: "offcore_rsp", 0x3F6: "ldlat", 0x3F7: "frontend"}
# Intel's files give its fixed counters made-up codes. Linux knows them by these.
FIXED_TERMS = {
    "inst_retired.any": "event=0xc0",
    "inst_retired.any_p": "event=0xc0",
    "cpu_clk_unhalted.core": "event=0x3c",
    "cpu_clk_unhalted.thread": "event=0x3c",
    "cpu_clk_unhalted.thread_any": "event=0x3c,any=0x1",
    "cpu_clk_unhalted.ref": "event=0x0,umask=0x3",
}
PMUS = {
    "": "", "L3PMC": "amd_l3", "DFPMC": "amd_df", "UMCPMC": "amd_umc", "CBO": "uncore_cbox", "SBO": "uncore_sbox",
    "QPI LL": "uncore_qpi", "UPI LL": "uncore_upi", "iMPH-U": "uncore_arb",
}
# Only Intel's files name counters. AMD's cores have six, and none of these Arm cores has fewer.
SIX_COUNTERS = "0,1,2,3,4,5"


def number(text: str) -> int:
    """The first, where there is a choice."""
    first = text.split(",")[0].strip().lower()
    return int(first, 16 if first.startswith("0x") else 10)


def pmu(entry: Entry) -> str:
    unit = entry.get("Unit", "")
    return unit if unit.startswith(("cpu_", "hisi_")) else PMUS.get(unit, f"uncore_{unit.lower()}")


def terms(entry: Entry) -> str:
    if "ConfigCode" in entry:
        words = [f"config={number(entry['ConfigCode']):#x}"]
    else:
        words = [f"event={number(entry.get('EventCode', '0')) | number(entry.get('ExtSel', '0')) << 8:#x}"]
    words += [f"{term}={number(entry[key]):#x}" for key, term in TERMS.items() if number(entry.get(key, "0"))]
    if entry.get("Filter"):
        words.append(entry["Filter"])
    if "MSRValue" in entry and number(entry.get("MSRIndex", "0")):
        words.append(f"{MSR_TERMS[number(entry['MSRIndex'])]}={number(entry['MSRValue']):#x}")
    return FIXED_TERMS.get(entry["EventName"].lower(), ",".join(words))


def counters(entry: Entry) -> int:
    """The fixed counters have names, or numbers from 32."""
    return sum(1 << int(n) for n in entry.get("Counter", SIX_COUNTERS).split(",") if n.isdigit() and int(n) < 32)


def description(entry: Entry) -> str:
    return " ".join((entry.get("BriefDescription", "") or entry.get("PublicDescription", "")).split())


def metric_groups(entry: Entry, model: str) -> str:
    """Each maker's levels of top-down get Intel's names too. Neoverse N1 counts no slots, but stalled cycles."""
    groups = entry.get("MetricGroup", "").split(";")
    groups += [group.replace("Pipeline", "Topdown") for group in groups if group.startswith("PipelineL")]
    if model == "neoverse-n1" and entry["MetricName"].endswith("end_stalled_cycles"):
        groups.append("TopdownL1")
    return ";".join(groups)


def own_top_down(events: list[Entry]) -> Iterator[Entry]:
    """For Intel's newest cores, whose events perf has but not yet their metrics."""
    known = {e["EventName"]: e for e in events}
    if "TOPDOWN.BACKEND_BOUND_SLOTS" not in known:
        return
    dropped = " - INT_MISC.UOP_DROPPING" if "INT_MISC.UOP_DROPPING" in known else ""
    for name, formula, about in (
        ("frontend_bound", f"(IDQ_BUBBLES.CORE{dropped}) / slots", "that the front end left empty"),
        ("backend_bound", "TOPDOWN.BACKEND_BOUND_SLOTS / slots", "that the back end had no room for"),
        ("retiring", "UOPS_RETIRED.SLOTS / slots", "that did useful work"),
        ("bad_speculation", "max(1 - (tma_frontend_bound + tma_backend_bound + tma_retiring), 0)",
         "whose work was thrown away"),
    ):
        yield {"MetricName": f"tma_{name}", "MetricExpr": formula, "MetricGroup": "TopdownL1", "ScaleUnit": "100%",
               "BriefDescription": f"The share of slots {about}",
               "Unit": known["TOPDOWN.BACKEND_BOUND_SLOTS"].get("Unit", "")}


def entries(folder: Path) -> Iterator[Entry]:
    for path in sorted(folder.glob("*.json")):
        if path.name != "metricgroups.json":
            yield from json.loads(path.read_bytes())


def pack_model(folder: Path, standard: dict[str, Entry]) -> bytes:
    found = [{**standard[entry["ArchStdEvent"].lower()], **entry} if "ArchStdEvent" in entry else entry
             for entry in entries(folder)]
    events = sorted((e for e in found if "EventName" in e), key=lambda e: (pmu(e), e["EventName"].lower()))
    metrics = sorted((e for e in found if "MetricName" in e), key=lambda e: (pmu(e), e["MetricName"].lower()))
    metrics = metrics or list(own_top_down(events))
    for e in metrics:
        e["MetricName"] = e["MetricName"].replace(" ", "")
        e["MetricGroup"] = metric_groups(e, folder.name)
    groups = sorted({group for e in metrics for group in e.get("MetricGroup", "").split(";") if group})
    about = folder / "metricgroups.json"
    about_groups = json.loads(about.read_bytes()) if about.exists() else {}

    fields = [str(count) for count in (len(events), len(metrics), len(groups))]
    for e in events:
        fields += e["EventName"].lower(), pmu(e), terms(e), description(e), str(counters(e))
    for e in metrics:
        fields += (e["MetricName"], pmu(e), e.get("MetricGroup", ""), e["MetricExpr"], e.get("ScaleUnit", ""),
                   description(e))
    for group in groups:
        fields += group, about_groups.get(group, "")
    data = "".join(f"{field}\0" for field in fields).encode()
    return subprocess.run(["zstd", "-15", f"--stream-size={len(data)}"], input=data, stdout=subprocess.PIPE,
                          check=True).stdout


def pack(source: Path) -> bytes:
    rows: list[tuple[str, Path]] = []
    frames: dict[Path, bytes] = {}
    for arch in source / "x86", source / "arm64":
        standard = {(e.get("EventName") or e["MetricName"]).lower(): e for e in entries(arch)}
        lines = [line for line in (arch / "mapfile.csv").read_text().splitlines()
                 if line and not line.startswith(("#", "Family-model"))]
        for pattern, _, name, _ in csv.reader(lines):
            rows.append((pattern, arch / name))
            if arch / name not in frames:
                frames[arch / name] = pack_model(arch / name, standard)

    offsets, end = {}, ROW.size * (len(rows) + 1)
    for folder, frame in frames.items():
        offsets[folder], end = end, end + len(frame)
    assert all(len(pattern) < 64 and len(folder.name) < 32 for pattern, folder in rows)
    index = [ROW.pack(pattern.encode(), folder.name.encode(), offsets[folder], len(frames[folder]))
             for pattern, folder in rows]
    return b"".join([*index, bytes(ROW.size), *frames.values()])


if __name__ == "__main__":
    Path(sys.argv[2]).write_bytes(pack(Path(sys.argv[1])))

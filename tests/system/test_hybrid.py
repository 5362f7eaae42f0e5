"""One event of all core PMUs weighs as one, on written-out files whose every count is known."""

import collections
import gzip
import json
import re

import pytest

import perfdata_forms as forms
from explorer import exported_sums, sum_by
from harness import ROOT, ctl, perf, sealed_files, workload
from machines import Machine
from made_up import Recording

PMU_MAPPINGS = 16
CYCLES, INSTRUCTIONS, CACHE_MISSES = 0, 1, 3
CORPUS = ROOT.parent / "shared" / "corpus"


class Hybrid(Recording):
    """groups is {PMU's name: [(event's name, type, config), ...]}. The PMUs' types are 8, 9 and so on."""

    def __init__(self, groups):
        super().__init__()
        self.groups, self.leaders, self.events = groups, {}, []
        for pmu, members in groups.items():
            self.leaders[pmu] = len(self.events)
            self.events += [(*member, 11 + len(self.events) + i) for i, member in enumerate(members)]
        self.totals = collections.Counter()

    def run(self, pmu, function, *counts):
        leader = self.leaders[pmu]
        self.totals.update({self.events[leader + i][3]: count for i, count in enumerate(counts)})
        values = [n for event in self.events[leader:leader + len(counts)] for n in (self.totals[event[3]], event[3])]
        address = self.address(function)
        self.times.append(self.clock(len(self.times)))
        self.override = dict(IP=self.pack("Q", address), CALLCHAIN=self.pack("Q", 0),
                             READ=self.pack(f"{3 + len(values)}Q", len(counts), 1, 1, *values))
        self.written.append(self.sample(self.times[-1], leader))
        return self

    def features(self):
        count = self.pack("I", len(self.groups))
        return {**super().features(),
                PMU_MAPPINGS: count + b"".join(self.pack("I", 8 + i) + self.string(pmu)
                                               for i, pmu in enumerate(self.groups)),
                forms.GROUP_DESC: count + b"".join(
                    self.string("{anon_group}") + self.pack("II", self.leaders[pmu], len(members))
                    for pmu, members in self.groups.items())}


def generic(pmus, spelling):
    return {pmu: [(spelling.format(pmu=pmu, event=event), 0, (8 + i) << 32 | config)
                  for event, config in (("cycles", CYCLES), ("instructions", INSTRUCTIONS))] + [("page-faults", 1, 2)]
            for i, pmu in enumerate(pmus)}


def by_sysfs(pmus):
    return {pmu: [(f"{pmu}/cycles/", 8 + i, 0x11), (f"{pmu}/instructions/", 8 + i, 0x08), ("page-faults", 1, 2)]
            for i, pmu in enumerate(pmus)}


INTEL, ARM = ("cpu_core", "cpu_atom"), ("armv8_cortex_a76", "armv8_cortex_a55")
KINDS = {
    "intel": (generic(INTEL, "{pmu}/{event}/"), ""),
    "perf-5.15": (generic(INTEL, "{pmu}/{event}:ppp/"), ":ppp"),
    "perf-6.6": (generic(INTEL, "{pmu}/{event}/Pu"), ":Pu"),
    "no-pmu-in-the-name": (generic(INTEL, "{event}"), ""),
    "arm": (generic(ARM, "{pmu}/{event}/"), ""),
    "arm-by-sysfs": (by_sysfs(ARM), ""),
}


def nine_tenths_on_the_small_cores(groups, path):
    big, small = groups
    recording = Hybrid(groups)
    # A ratio takes ten samples.
    for i in range(10):
        recording.run(big, "light", 10, 30, i < 1).run(small, "heavy", 90, 45, i < 7)
    return recording.save(path)


def report(*words):
    return json.loads(ctl("report", "--json", *words).stdout)


def totals(*words):
    return [(member["name"], member["total"]) for member in report(*words)["members"]]


@pytest.mark.parametrize("kind", KINDS)
def test_one_event_of_all_core_pmus_weighs_as_one(scratch, kind):
    groups, modifiers = KINDS[kind]
    path = nine_tenths_on_the_small_cores(groups, scratch / "perf.data")
    cycles = "cycles" + modifiers
    periods = perf("script", "-i", path, "-F", "period,event").stdout
    assert sum(map(int, re.findall(r"(\d+) +\S*cycles", periods))) == 1000

    assert totals(path) == [(cycles, 1000), ("instructions" + modifiers, 750), ("page-faults", 8)]
    assert [(row["binary"], row["shares"][cycles], row["ratios"]["IPC"]) for row in report(path)["rows"]] == [
        ("/made-up/heavy", 0.9, 0.5), ("/made-up/light", 0.1, 3)]
    for words in ((), ("--event", "cycles"), ("--event", cycles)):
        assert ctl("export", path, "-f", "folded", *words).stdout == "worker;[heavy] 900\nworker;[light] 100\n"
    assert [(row["pmu"], row["values"][cycles], row["values"]["page-faults"])
            for row in report(path, "--by", "pmu")["rows"]] == list(zip(reversed(groups), (900, 100), (7, 1)))


def test_the_other_verbs_and_formats_agree(scratch):
    groups = KINDS["intel"][0]
    path = nine_tenths_on_the_small_cores(groups, scratch / "perf.data")
    swapped = Hybrid(groups).run("cpu_atom", "light", 100, 1, 1).run("cpu_core", "heavy", 900, 1, 1)
    diff = json.loads(ctl("diff", "--json", path, swapped.save(scratch / "swapped.data")).stdout)
    assert diff["event"] == "cycles" and [row["change"] for row in diff["rows"]] == [0, 0]

    top = json.loads(ctl("top", "--json", "--count", 1, "--since", "@1", path).stdout)
    assert top["rows"][0]["shares"]["cycles"] == 0.9
    for name in ("out.html", "out.pb.gz", "out.data"):
        ctl("export", path, "-o", scratch / name)
    sums = exported_sums((scratch / "out.html").read_text())
    assert [sum_by(sums, "stack", member) for member in range(3)] == [[900, 100], [450, 300], [7, 1]]
    pprof = gzip.decompress((scratch / "out.pb.gz").read_bytes())
    # Field 2 of a sample: its five bytes of packed values, 900, 450 and 7.
    assert b"cpu_atom" not in pprof and b"\x12\x05\x84\x07\xc2\x03\x07" in pprof
    assert totals(scratch / "out.data") == totals(path)


@pytest.mark.parametrize("kind", ["intel", "perf-5.15", "perf-6.6", "arm-by-sysfs"])
def test_naming_one_pmus_event_splits_it_off(scratch, kind):
    groups = KINDS[kind][0]
    path = nine_tenths_on_the_small_cores(groups, scratch / "perf.data")
    big, small = groups
    assert totals(path, "-e", f"{small}/cycles/") == [(groups[small][0][0], 900)]
    assert [total for _, total in totals(path, "-e", f"{small}/cycles/,cycles,{big}/cycles/")] == [900, 1000, 100]
    assert report(path, "-e", f"{small}/cycles/,{small}/instructions/")["rows"][0]["ratios"] == {"IPC": 0.5}
    assert report(path, "-e", f"cycles,{small}/instructions/")["rows"][0]["ratios"] == {}


def test_an_event_that_one_kind_of_core_lacks_is_in_no_ratio_with_the_whole(scratch):
    groups = generic(INTEL, "{pmu}/{event}/")
    groups["cpu_core"][2] = ("cpu_core/cache-misses/", 0, 8 << 32 | CACHE_MISSES)
    path = nine_tenths_on_the_small_cores(groups, scratch / "perf.data")
    assert totals(path) == [("cycles", 1000), ("instructions", 750), ("cpu_core/cache-misses/", 1), ("page-faults", 7)]
    assert list(report(path)["rows"][0]["ratios"]) == ["IPC"]


def test_only_the_same_event_of_core_pmus_is_joined(scratch):
    modes = {pmu: [(f"{pmu}/cycles/u", 8 + i, 1), (f"{pmu}/cycles,period={i + 1}/k", 8 + i, 1),
                   (f"{pmu}/cycles/u", 8 + i, 1)] for i, pmu in enumerate(INTEL)}
    assert totals(nine_tenths_on_the_small_cores(modes, scratch / "modes.data")) == [
        ("cycles:u", 1000), ("cycles:k", 750), ("cycles:u#2", 8)]
    uncore = nine_tenths_on_the_small_cores(by_sysfs(("uncore_a", "uncore_b")), scratch / "uncore.data")
    assert len(totals(uncore)) == 6


@pytest.mark.parametrize("name, expected", [("hybrid-5.15", ("cycles:ppp", 7048948)),
                                            ("zstd-hybrid-6.6", ("cycles:Pu", 590874973))])
def test_public_files(name, expected):
    if not CORPUS.is_dir():
        pytest.skip(f"there is no corpus at {CORPUS}")
    assert totals(CORPUS / f"{name}.data") == [expected]


@pytest.mark.parametrize("machine", ["hybrid", "big-little"])
def test_our_own_recordings(scratch, root, machine):
    """The faults stand for the hardware's events: 1000 on the big core, and 9000 on the small."""
    script = 'taskset -c 0 "$0" -m -n 1000; taskset -c 1 "$0" -m -n 9000'
    Machine(machine, scratch).ctl("record", "-N", "-e", "{cycles,instructions,minor-faults}:S", "-c", 1,
                                  "-o", scratch / "out", "--", "sh", "-c", script, workload("faults"))
    (path,) = sealed_files(scratch / "out")

    hot = [row for row in report(path)["rows"] if row["function"] == "hot_faults"]
    assert list(hot[0]["values"]) == ["cycles", "instructions", "minor-faults"] and hot[0]["values"]["cycles"] == 10000
    rows = report(path, "--by", "pmu,function")["rows"]
    assert [row["values"]["cycles"] for row in rows if row["function"] == "hot_faults"] == [9000, 1000]

"""--by cpu and --by address, against pinned workloads, stock perf and binutils."""

import collections
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import perfdata_forms as forms
from harness import ctl, perf, record, run, sealed_files, workload
from histories import delete_files, session, summarize
from made_up import Recording
from places import CLOCK, WORKLOADS, map_binary, need, report

FAULTS = ("-e", "page-faults", "-c", 10)
WITH_CPU = ("IDENTIFIER", "IP", "TID", "TIME", "CPU", "PERIOD", "READ", "CALLCHAIN")


class OnCpus(Recording):
    cpu = 0

    def __init__(self):
        super().__init__(fields=WITH_CPU)

    def parts(self, time, event):
        return {**super().parts(time, event), "CPU": self.pack("II", self.cpu, 0)}


class At(Recording):
    """A frame is its address, in hex."""

    def address(self, name):
        return int(name, 16)


@pytest.fixture
def two_cpus(may_record):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    return cpus[0], cpus[-1]


def samples_by(key, *words):
    sums = collections.Counter()
    for row in report(*words, "--by", key)["rows"]:
        sums[row[key]] += row["samples"]
    return sums


@pytest.mark.parametrize("target", ["command", "process", "thread", "all"])
def test_each_target_has_its_cpus(scratch, two_cpus, request, target):
    """One thread takes 4,000 faults on a CPU, and then 12,000 on another."""
    program = [sys.executable, "-c", f"""if True:
        import mmap, os, sys
        sys.stdin.read(1)
        for cpu, pages in zip({two_cpus}, (4000, 12000)):
            os.sched_setaffinity(0, [cpu])
            area = mmap.mmap(-1, pages * mmap.PAGESIZE)
            area.madvise(mmap.MADV_NOHUGEPAGE)
            area[::mmap.PAGESIZE] = bytes(pages)"""]
    if target == "command":
        record(scratch / "out", *FAULTS, "-N", "--", "taskset", "-c", two_cpus[0], *program, input="")
        files, only = sealed_files(scratch / "out"), ()
    else:
        daemon = request.getfixturevalue("daemon")
        with subprocess.Popen(["taskset", "-c", str(two_cpus[0]), *program], stdin=subprocess.PIPE) as work:
            words = {"process": ("-p", work.pid), "thread": ("-t", work.pid), "all": ("-a",)}[target]
            daemon.ctl("start", "--name", "s", *FAULTS, "-N", *words)
        daemon.ctl("stop", "s", status=None)
        files, only = daemon.files("s"), ("--pid", work.pid)
    rows = report(*files, *only, "--by", "cpu")["rows"]
    assert [row["cpu"] for row in rows[:2]] == [two_cpus[1], two_cpus[0]]
    assert rows[0]["values"]["page-faults"] == pytest.approx(12000, rel=0.05)
    assert rows[1]["values"]["page-faults"] >= 3800
    # By this flag a reader knows that the counts are each thread's, though the samples have CPUs.
    assert ("enable_on_exec" in perf("evlist", "-v", "-i", files[0]).stdout) == (target != "all")

    theirs = collections.Counter()
    for path in files:
        text = perf("report", "-i", path, "--stdio", "-n", "--sort", "cpu").stdout
        theirs.update({int(cpu): int(count) for count, cpu in re.findall(r"% +(\d+) +(\d+) *$", text, re.M)})
    assert samples_by("cpu", *files) == theirs


def test_top_takes_both(scratch, two_cpus):
    record(scratch, *FAULTS, "--", "taskset", "-c", two_cpus[1], workload("faults"))
    first = json.loads(ctl("top", scratch, "-c", 1, "-w", "1h", "--by", "cpu,address", "--json").stdout)["rows"][0]
    assert first["cpu"] == two_cpus[1]
    assert instructions(workload("faults"))[int(first["address"], 16)][0].startswith("hot_faults")


def test_waits_are_on_no_cpu(scratch, two_cpus):
    record(scratch, "--off-cpu", "--", "taskset", "-c", two_cpus[1], "sh", "-c", "sleep 0.2; :")
    rows = report(scratch, "--event", "offcpu-time", "--by", "cpu")["rows"]
    assert [row["cpu"] for row in rows] == ["[off-cpu]"]
    text = perf("script", "-i", *sealed_files(scratch), "-F", "comm,cpu,period,event").stdout
    longest = max(re.findall(r"sleep +\[(\d+)\] +(\d+) +offcpu-time", text), key=lambda found: int(found[1]))
    assert int(longest[0]) == two_cpus[1]


def test_every_question_takes_cpus(scratch):
    """CPU 100 takes over from CPU 9 halfway, while three others are tied."""
    made = OnCpus()
    for tick in range(2000):
        for made.cpu in (10, 2, 0, 9 if tick < 1000 else 100):
            made.hit(tick / 10, "main;work")
    path = made.save(scratch / "cpus.data")
    assert list(samples_by("cpu", path).items()) == [(0, 2000), (2, 2000), (10, 2000), (9, 1000), (100, 1000)]
    lines = ctl("report", path, "--by", "binary, CPU", "--csv").stdout.splitlines()
    assert lines[0].endswith('"cpu","binary"') and lines[1].endswith('"0","/made-up/work"')

    def ask(*words):
        return json.loads(ctl(*words, "--by", "cpu", "--json").stdout)

    series = {row["cpu"]: row["samples"] for row in ask("timeline", path, "--step", "100s")["series"]}
    assert (series[9], series[100]) == ([1000, 0], [0, 1000])
    assert {change["cpu"] for change in ask("changes", path, "--step", "10s")["changes"]} == {9, 100}
    rows = ask("diff", path, "--since", "2026-03-01 14:01:40Z", "--until", "2026-03-01 14:03:20Z")["rows"]
    assert {row["cpu"]: row["change"] for row in rows if row["change"]} == {9: -0.25, 100: 0.25}


def test_samples_without_a_cpu_are_given_none(scratch, may_record):
    both = scratch / "with.data", scratch / "plain.data"
    perf("record", "-N", *FAULTS, "--sample-cpu", "-o", both[0], "--", workload("faults"))
    perf("record", "-N", *FAULTS, "-o", both[1], "--", workload("faults"))
    assert "--sample-cpu" in ctl("report", *both, "--by", "cpu").stderr
    assert "--sample-cpu" not in ctl("report", both[0], "--by", "cpu").stderr
    assert samples_by("cpu", *both)["[unknown]"] == report(scratch / "plain.data")["samples"]
    ctl("export", *both, "-o", scratch / "both.data")
    assert perf("evlist", "-i", scratch / "both.data").stdout.split() == ["page-faults"]
    assert samples_by("cpu", scratch / "both.data") == {"[unknown]": report(*both)["samples"]}


@pytest.mark.parametrize("key, lacking", [("cpu", "CPUs"), ("address", "addresses"), ("build-id", "addresses")])
def test_summaries_leave_them_to_the_files(scratch, key, lacking):
    session(scratch, [0, 60, 120])
    summarize(scratch)
    everything = report(scratch)["samples"]
    assert report(scratch, "--by", key)["samples"] == everything
    delete_files(scratch, keep=1)
    assert re.search(f"summaries do not hold {lacking}.* is left out", ctl("report", scratch, "--by", key).stderr)
    delete_files(scratch)
    assert f"summaries do not hold {lacking}" in ctl("report", scratch, "--by", key, status=1).stderr


def build(path, *flags):
    need("cc", "objdump", "addr2line")
    run("cc", "-O2", "-g", "-Wl,--build-id", *flags, "-o", path, WORKLOADS / "inlined.c")
    return path


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-nW", path).stdout)[1]


def instructions(binary):
    """{address: (function, text)}"""
    found = {}
    for function, body in re.findall(r"^\w+ <(.*)>:\n((?:.+\n)*)", run("objdump", "-dw", binary).stdout, re.M):
        found.update({int(at, 16): (function, text) for at, text in re.findall(r"^ *(\w+):(.*)", body, re.M)})
    return found


@pytest.mark.parametrize("flags", [["-pie", "-fPIE"], ["-no-pie"], ["-shared", "-fPIC"],
                                   ["-pie", "-fPIE", "-Wl,--section-start=.text=0x77000"]], ids=" ".join)
def test_addresses_are_those_of_binutils_and_perf(scratch, may_record, flags):
    program = binary = build(scratch / "code", *flags)
    if "-shared" in flags:
        run("cc", "-o", program := scratch / "starter", binary)
    for name in "a", "b":
        record(scratch / "out" / name, *CLOCK, "--call-graph", "auto", "--", program, 10)
    code = instructions(binary)

    def own_rows(*words):
        return [row for row in report(scratch / "out", *words)["rows"] if row["binary"] == str(binary)]

    rows = own_rows("--by", "address,line")
    assert {row["build_id"] for row in rows} == {build_id(binary)}
    rows = [row for row in rows if row["function"] == "serve"]
    assert len(rows) == len({row["address"] for row in rows}) >= 3
    for row in rows:
        assert code[int(row["address"], 16)][0] == "serve"
        assert run("addr2line", "-e", binary, row["address"]).stdout.split()[0] == row["line"]

    start, theirs = min(at for at in code if code[at][0] == "serve"), collections.Counter()
    for path in (*sealed_files(scratch / "out" / "a"), *sealed_files(scratch / "out" / "b")):
        text = perf("script", "-i", path, "-G", "-F", "ip,sym,symoff").stdout
        theirs.update(hex(start + int(offset, 16)) for offset in re.findall(r" serve\+(\w+)", text))
    assert {row["address"]: row["samples"] for row in rows} == theirs

    [caller] = own_rows("--by", "address", "--callers", "serve")
    after = int(caller["address"], 16) + 1
    function, call = code[max(at for at in code if at < after)]
    assert after in code and function == "main" and "serve" in call


def test_builds_stay_apart_and_keep_their_paths(scratch):
    """The second replaces the first, and the third is at a path that is matched with theirs."""
    paths = [scratch / version / "app" for version in ("1.0", "1.0", "1.1")]
    expected = []
    for number, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True)
        build(path, "-no-pie", f"-Wl,--build-id=0x{str(number + 1) * 40}")
        address = min(at for at, (function, _) in instructions(path).items() if function == "serve")
        offset, start, size = (int(n, 16) for n in re.search(
            r"LOAD +(\S+) (\S+) \S+ (\S+) \S+ R E", run("readelf", "-lW", path).stdout).groups())
        made = At()
        map_binary(made, path, start, size, offset)
        made.hit(number, hex(address)).save(scratch / f"{number}.data")
        expected.append((hex(address) if number else f"file+{address - start + offset:#x}", str(path), build_id(path)))

    def places(*words):
        rows = json.loads(ctl(*words, "--by", "address", "--json").stdout)["rows"]
        return {(row["address"], row["binary"], row["build_id"]) for row in rows}

    files = [scratch / f"{number}.data" for number in range(3)]
    assert places("report", *files) == set(expected)
    assert places("diff", *files[1:]) == set(expected[1:])
    assert re.search(r" serve +app +222222222222$", ctl("report", *files, "--by", "address").stdout, re.M)


def test_a_kernel_address_is_the_same_in_every_boot_and_ties_rise(scratch):
    offsets = [0x9, 0xA, 0x9F, 0xA0, 0x100, 0x1A0, 0x2000]
    for boot, start in enumerate((0xFFFFFFFF81000000, 0xFFFFFFFF9A200000)):
        made = Recording().kernel_at(start)
        for number, offset in enumerate(reversed(offsets)):
            made.hit(10 * boot + number, "main", in_kernel=start + offset)
        made.save(scratch / f"{boot}.data")
    assert list(samples_by("address", scratch).items()) == [(f"_text+{offset:#x}", 2) for offset in offsets]


def test_kernel_addresses_are_those_of_kallsyms(scratch, root):
    record(scratch, "-e", "cpu-clock:k", "-F", 1999, "--", workload("faults"), "-n", 30000)
    symbols = dict(line.split()[2::-2] for line in Path("/proc/kallsyms").read_text().splitlines())
    ours = collections.Counter()
    for address, count in samples_by("address", scratch).items():
        if found := re.fullmatch(r"(_s?text)\+(\w+)", address):
            ours[int(symbols[found[1]], 16) + int(found[2], 16)] += count
    text = perf("script", "-i", *sealed_files(scratch), "-F", "ip,dso").stdout
    assert ours and ours == collections.Counter(int(ip, 16) for ip in re.findall(r"(\w+) \(\[kernel\.kall", text))


def test_a_module_has_offsets_and_generated_code_has_no_address(scratch):
    made = At()
    for path, start, pid, mode in (b"[snd]", 0xFFFFFFFFC0A00000, -1, 1), (b"//anon", 0x7F0000000000, made.pid, 2):
        body = made.pack("iiQQQ", pid, pid, start, 0x4000, 0) + forms.padded(path + b"\0")
        made.written.append(made.record(forms.MMAP, made.sideband(forms.MMAP, body)[8:], mode))
    made.hit(0, "7f0000000010").hit(1, "7f0000000020").hit(2, "7f0000000020", in_kernel=0xFFFFFFFFC0A01234)
    rows = report(made.save(scratch / "made.data"), "--by", "address")["rows"]
    assert [(row["binary"], row["address"]) for row in rows] == [("[jit]", "[unknown]"), ("[snd]", "module+0x1234")]

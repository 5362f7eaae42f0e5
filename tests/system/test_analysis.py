"""report, diff and top, judged by timed workloads and by perf report."""

import collections
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import perfdata_forms as forms
from harness import CTL, FAULT_GROUP, ctl, perf, perf_samples, sealed_files, wait_for, without_suffixes, workload

PHASES = ("first_phase", "second_phase", "third_phase")
CLOCK = ("-e", "{cpu-clock,page-faults}:S", "-F", 997, "-g")


def report(*words, **options):
    return json.loads(ctl("report", "--json", *words, **options).stdout)


def weights(result, event, key="function"):
    sums = collections.Counter()
    for row in result["rows"]:
        sums[row[key]] += row["values"][event]
    return +sums


def record_phases(directory, milliseconds, *name):
    done = ctl("record", *CLOCK, "--rotate-time", "250ms", "-o", directory, "--",
               workload("phases"), milliseconds, *name)
    return re.findall(r"@[\d.]+", done.stdout)


def perf_weights(files):
    """{event: {function: period}} by perf report, with all nameless addresses as one."""
    sums = collections.defaultdict(collections.Counter)
    for path in files:
        text = perf("report", "-i", path, "--stdio", "--no-children", "--no-group", "-g", "none",
                    "-F", "period,sym").stdout
        for line in text.splitlines():
            if title := re.match(r"# Samples: .* of events? '(.*)'", line):
                event = title[1].removesuffix(":S")
            elif row := re.match(r"\s*(\d+)\s+\[(.)\] (\S+)", line):
                name = row[3] if row[2] == "k" else without_suffixes(row[3])
                sums[event]["[unknown]" if name.startswith("0x") else name] += int(row[1])
    return sums


def assert_agrees_with_perf(source, files):
    ours, theirs = report(source), perf_weights(files)
    assert [m["name"].removesuffix(":S") for m in ours["members"]] == list(theirs)
    for member, expected in zip(ours["members"], theirs.values()):
        assert member["total"] == sum(expected.values())
        found = collections.Counter()
        for name, weight in weights(ours, member["name"]).items():
            found["[unknown]" if re.search(r"\+0x\w+$", name) else name] += weight
        # One address can have several names, so libraries are compared by weight alone.
        assert sorted(found.values()) == sorted((+expected).values())
        assert found["hot_faults"] == expected["hot_faults"] > 0


def test_each_range_gives_its_phase_and_ranges_add_up(scratch, may_record):
    marks = record_phases(scratch, 600)
    for name, since, until in zip(PHASES, marks, marks[1:]):
        part = report(scratch, "--since", since, "--until", until)
        assert part["files"] > 1
        assert part["rows"][0]["function"] == name
        assert part["rows"][0]["shares"]["cpu-clock"] > 0.95

    parts = [report(scratch, "--until", marks[1]), report(scratch, "-S", marks[1], "-U", marks[2]),
             report(scratch, "--since", marks[2])]
    whole = report(scratch, sealed_files(scratch)[0])
    assert sum(part["samples"] for part in parts) == whole["samples"]
    for event in ("cpu-clock", "page-faults"):
        assert sum((weights(p, event) for p in parts), collections.Counter()) == weights(whole, event)
    assert weights(report(scratch, "--children"), "cpu-clock")["main"] > 0.9 * whole["members"][0]["total"]

    page = scratch / "diff.html"
    changes = json.loads(ctl("diff", "--json", scratch, "--base-since", marks[0], "--since", marks[1],
                             "--until", marks[2], "-o", page).stdout)
    change = {row["function"]: row["change"] for row in changes["rows"][:2]}
    assert change["first_phase"] < -0.95 and change["second_phase"] > 0.95
    assert "second_phase" in page.read_text()
    assert "+0.00%" in ctl("diff", scratch, scratch).stdout


def test_totals_agree_with_perf_on_our_files(scratch, may_record):
    ctl("record", "-e", FAULT_GROUP, "-c", 7, "-g", "--rotate-time", "200ms", "-o", scratch, "--",
        workload("faults"), "-t", 2, "-p", 2, "-n", 3000, "-s", 0.6)
    assert_agrees_with_perf(scratch, sealed_files(scratch))


@pytest.mark.parametrize("words", [("-e", "page-faults", "-g", "-z"), ("-e", FAULT_GROUP)])
def test_totals_agree_with_perf_on_its_own_files(scratch, may_record, words):
    path = scratch / "perf.data"
    perf("record", "-N", *words, "-c", 7, "-o", path, "--", workload("faults"), "-m", "-n", 5000)
    assert_agrees_with_perf(path, [path])
    with open(path, "rb") as stream:
        piped = subprocess.run([CTL, "report", "--json", "-"], stdin=stream, capture_output=True, check=True)
    assert json.loads(piped.stdout)["rows"] == report(path)["rows"]
    assert "CLOCK_DATA" in ctl("report", path, "--since", "-1h", status=1).stderr


def test_filters_and_what_an_empty_answer_says(scratch, may_record):
    ctl("record", "-e", FAULT_GROUP, "-c", 10, "-o", scratch, "--", workload("faults"), "-p", 3, "-n", 1000)
    by_pid = weights(report(scratch, "--by", "process"), "page-faults", "pid")
    pid, weight = by_pid.most_common(1)[0]
    assert 3000 <= weight < 3200
    one = report(scratch, "--pid", pid, "--event", "minor-faults,faults", "--comm", "x, faults")
    assert [m["name"] for m in one["members"]] == ["minor-faults", "page-faults"]
    assert one["members"][1]["total"] == weight
    for words, says in ((("--since", "2001-01-01", "--until", "2001-01-02"), "recordings run from"),
                        (("--since", "+1h"), "recordings run from"), (("--comm", "nobody"), "faults"),
                        (("--event", "cycles"), "minor-faults"), (("--host", "nowhere"), os.uname().nodename)):
        assert says in ctl("report", scratch, *words, status=1).stderr
    assert "recordings run from" in ctl("report", scratch, "-S", "now", "-U", "-1h", status=2).stderr


def test_hosts_are_summed_and_told_apart(scratch, root):
    for host, faults in (("web1", 1000), ("web2", 3000)):
        (scratch / host).mkdir()
        subprocess.run(["unshare", "-u", "sh", "-c", f'echo {host} >/proc/sys/kernel/hostname && exec "$@"', "-",
                        CTL, "record", "-e", FAULT_GROUP, "-c", "1", "-o", scratch / host / "s", "--",
                        workload("faults"), "-m", "-n", str(faults)], check=True, capture_output=True)
    rows = report(scratch, "--by", "host,function")["rows"]
    assert [(r["host"], r["values"]["page-faults"]) for r in rows if r["function"] == "hot_faults"] == [
        ("web2", 3000), ("web1", 1000)]
    assert weights(report(scratch, "--host", "web1"), "page-faults")["hot_faults"] == 1000


def test_a_file_whose_name_is_late_is_still_found(scratch, may_record):
    marks = record_phases(scratch / "a", 400)
    (scratch / "b").mkdir()
    for path in sealed_files(scratch / "a"):
        shutil.copy(path, scratch / "b" / re.sub(r"^\w+", "20900101T000000Z", path.name))
    words = ("--since", marks[1], "--until", marks[2])
    assert report(scratch / "b", *words)["rows"] == report(scratch / "a", *words)["rows"]


def test_overlapping_snapshots_count_once(daemon, faults):
    load = faults("-m", "-l", "-n", 2000)
    daemon.ctl("start", "--name", "fr", "--overwrite", "-e", FAULT_GROUP, "-c", 1, "-p", load.pid)
    load.go()
    wait_for(lambda: daemon.json("status", "fr")["groups"][0]["samples"] >= 2000, "the faults")
    for _ in range(3):
        daemon.ctl("snapshot", "fr")
    samples = [s for path in daemon.files("fr") for s in perf_samples(path) if s.event == "page-faults"]
    assert len(samples) > len(set(samples)) >= 2000
    assert daemon.json("report", "fr")["samples"] == len(set(samples))


def test_top_sees_the_open_file_and_ends_at_ctrl_c(daemon, faults):
    load = faults("-m", "-l", "-n", 2000)
    daemon.ctl("start", "--name", "live", "-e", FAULT_GROUP, "-c", 1, "-p", load.pid)
    load.go()
    wait_for(lambda: weights(daemon.json("top", "live", "--count", 1, "--window", "1m"),
                             "page-faults")["hot_faults"] == 2000, "the samples")
    assert not daemon.files("live")
    with subprocess.Popen([CTL, "--socket", daemon.socket, "top", "live"], stdout=subprocess.PIPE) as top:
        assert top.stdout.readline()
        top.send_signal(signal.SIGINT)
        top.communicate(timeout=10)
        assert top.returncode == 0


def test_ctrl_c_stops_a_report_that_waits():
    with subprocess.Popen([CTL, "report", "-"], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as reading:
        wait_for(lambda: "pipe" in Path(f"/proc/{reading.pid}/wchan").read_text(), "the read")
        reading.send_signal(signal.SIGINT)
        assert reading.wait(timeout=10) == 1
        assert b"interrupted" in reading.stderr.read()


def test_inherited_reads_are_differenced_by_thread(scratch):
    form = forms.Form(fields=("TID", "TIME", "ID", "READ"))
    data = form.magic + form.pack("Q", 16)
    for _, kind, config, its_id in form.events:
        data += form.record(forms.ATTR, form.attr(kind, config) + form.pack("Q", its_id))
    for time, (tid, count) in enumerate([(7, 100), (8, 5), (7, 300), (8, 20)], 1):
        data += form.record(forms.SAMPLE, form.pack("II9Q", tid, tid, time, 11, 2, 0, 0, count, 11, 2 * count, 12))
    (scratch / "perf.data").write_bytes(data)
    rows = report(scratch, "--by", "process")["rows"]
    assert [(row["pid"], *row["values"].values()) for row in rows] == [(7, 300, 600), (8, 20, 40)]


@pytest.mark.parametrize("name", ['</script>"', "a\nb;c", "\x1b[31mred"])
def test_a_process_name_stays_text(scratch, may_record, name):
    record_phases(scratch, 30, name)
    assert report(scratch, "--by", "comm", "--comm", name)["rows"][0]["comm"] == name
    shown = name.replace("\n", r"\x0a").replace("\x1b", r"\x1b")
    for words in (("report", scratch), ("diff", scratch, scratch), ("top", scratch, "-c", 1, "-w", "1h")):
        text = ctl(*words, "--by", "comm").stdout
        assert shown in text and "\x1b" not in text

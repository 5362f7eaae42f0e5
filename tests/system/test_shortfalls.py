"""Hosts on which a group counts less than happens, or the kernel has no names, and what is said of it."""

import collections
import json
import os
import re
from pathlib import Path

import pytest

from harness import CTL, perf, perf_samples, preload, run, sealed_files, workload
from machines import in_namespace, with_tracefs

pytestmark = pytest.mark.usefixtures("may_record")

WORK = ("--", workload("faults"), "-m", "-n", 50000)


def recorded(directory, *words, wrapper=(), **options):
    """Gives the status, and the fallbacks: each of which must be on stderr and in the file too."""
    done = run(*wrapper, CTL, "record", "--json", "-N", "-o", directory, *words, *WORK, **options)
    status = json.loads(done.stdout.partition("done\n")[2])
    header = perf("report", "-i", sealed_files(directory)[-1], "--header-only").stdout
    fallbacks = {each["feature"]: each["effect"] for each in status["fallbacks"]}
    for effect in fallbacks.values():
        assert done.stderr.count(effect) == 1 and effect in header.replace("\\'", "'")
    return status, fallbacks


def totals(files):
    sums = collections.Counter()
    for path in files:
        for s in perf_samples(path):
            sums[s.event] += s.period
    return sums


@pytest.mark.parametrize("head", ["", "msr/tsc/,"])
def test_a_throttled_group_says_that_its_totals_fall_short(scratch, head):
    if head and not Path("/sys/bus/event_source/devices/msr/events/tsc").exists():
        pytest.skip("needs a counter that cannot sample")
    # One hit of this tracepoint counts a whole time slice, which is thousands of periods.
    status, fallbacks = recorded(scratch, "-e", f"{{{head}sched:sched_stat_runtime,page-faults}}:S", "-c", 100,
                                 wrapper=with_tracefs())
    (group,) = status["groups"]
    assert group["throttled"] > 0
    assert "paused sched:sched_stat_runtime" in fallbacks["group-throttled"]
    assert "perf_event_max_sample_rate" in fallbacks["group-throttled"]
    assert perf("script", "-D", "-i", *sealed_files(scratch)).stdout.count("PERF_RECORD_THROTTLE") == group["throttled"]


def test_a_group_that_keeps_within_the_rate_is_not_called_throttled(scratch):
    status, fallbacks = recorded(scratch, "-e", "{cpu-clock,page-faults}:S", "-F", 99)
    assert status["groups"][0]["throttled"] == 0 and "group-throttled" not in fallbacks


def test_a_hidden_kernel_is_a_fallback_with_its_cause(scratch):
    (scratch / "kallsyms").write_text("0000000000000000 T _text\n")
    (scratch / "level").write_text("2\n")
    restricted = in_namespace('mount --bind "$0/kallsyms" /proc/kallsyms && '
                              'mount --bind "$0/level" /proc/sys/kernel/kptr_restrict', scratch)
    masked = in_namespace("mount --bind /dev/null /proc/kallsyms")
    for wrapper, cause in ((restricted, "kernel.kptr_restrict is 2"), (masked, "/proc/kallsyms cannot be read")):
        assert cause in recorded(scratch / "out", "-e", "cpu-clock", wrapper=wrapper)[1]["kernel-addresses"]
    assert recorded(scratch / "out", "-e", "cpu-clock:u", wrapper=restricted)[1] == {}
    refused = run(*restricted, CTL, "record", "--dry-run", "--strict", "-e", "cpu-clock", status=1)
    assert "kernel-addresses" in refused.stderr


def test_the_kernel_is_hidden_from_a_recorder_without_cap_syslog(root, scratch):
    without = ("setpriv", "--bounding-set", "-syslog")
    if int(run(*without, "grep", "-m1", " _stext$", "/proc/kallsyms").stdout.split()[0], 16):
        pytest.skip("this kernel shows its addresses to all")
    assert "kptr_restrict" in recorded(scratch, "-e", "cpu-clock", wrapper=without)[1]["kernel-addresses"]


@pytest.mark.parametrize("pmu", ["own", "played"])
def test_the_readmes_group_gives_files_that_perf_reads_right(launch, faults, pmu):
    """The played PMU counts page faults as cycles, and minor faults as cache misses."""
    daemon = launch(env=preload("lacking_kernel") if pmu == "played" else None)
    work = faults("-l", "-n", 60000, "-s", 1)
    rate = ("-c", 10) if pmu == "played" else ("-F", 999)
    daemon.ctl("start", "--name", "s", "--group", "<cycles,cache-misses>:S", *rate, "--rotate-time", "300ms",
               "-p", work.pid)
    work.go()
    work.truth()
    (group,) = daemon.json("stop", "s")["groups"]

    files = daemon.files("s")
    assert len(files) >= 3 and totals(files) == group["counts"]
    for path in files:
        report = perf("report", "-i", path, "--stdio", "--group")
        assert report.stderr == "" and re.search(r"% +faults ", report.stdout)
    samples = [s for path in files for s in perf_samples(path)]
    assert sum(s.event == group["leader"] for s in samples) == group["samples"]
    assert "hot_faults" in {s.symbol for s in samples}
    if pmu == "played":
        # What follows a thread's last sample on each CPU is in none, and starting a thread takes a few faults.
        slack = 2 * 10 * os.cpu_count() + 30
        assert totals(files) == pytest.approx({"cycles": 60000, "cache-misses": 60000}, abs=slack)

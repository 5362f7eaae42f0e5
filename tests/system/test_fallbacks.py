"""Each row of the probe table, with its errno injected into a real recording."""

import collections
import errno
import json
import re
import shutil
from pathlib import Path

import pytest

from harness import (CTL, FAULT_GROUP, ctl, leader_samples, perf, perf_samples, preload, record, run,
                     sealed_files, workload)
from skips import need_inherited_reads

pytestmark = pytest.mark.usefixtures("may_record")

GROUP = ("-e", FAULT_GROUP, "-c", 10)
ROWS = [
    ("inherit-sample-read", errno.EINVAL, GROUP),
    ("format-lost", errno.EINVAL, GROUP),
    ("mmap-build-id", errno.EINVAL, GROUP),
    ("cgroup-records", errno.EINVAL, (*GROUP, "-a", "--no-save-binaries")),
    ("clockid", errno.EINVAL, GROUP),
    ("kernel-samples", errno.EACCES, GROUP),
    ("kernel-samples", errno.EPERM, GROUP),
    ("sample-rate", errno.EINVAL, ("-e", FAULT_GROUP, "-F", 2000)),
    ("precise-ip", errno.EOPNOTSUPP, ("-e", "cycles:ppp", "-c", 10)),
    ("branch-stack", errno.EOPNOTSUPP, ("-e", "cycles", "-c", 10, "-b")),
    *(("hardware-pmu", code, ("-e", "<cycles,cache-misses>:S", "-F", 9999))
      for code in (errno.ENOENT, errno.ENODEV, errno.EOPNOTSUPP)),
]
WORK = ("--", workload("faults"), "-n", 100000, "-s", 0.3)


def lacking(feature, code=errno.EINVAL):
    return preload("lacking_kernel", LACK=feature, LACK_ERRNO=code)


@pytest.mark.parametrize("feature, code, words", ROWS, ids=[f"{f}-{errno.errorcode[c]}" for f, c, _ in ROWS])
def test_a_fallback_records_and_is_told_once(scratch, feature, code, words):
    if "-a" in words and perf("stat", "-a", "-e", "page-faults", "true", status=None).returncode:
        pytest.skip("may not record the whole system")
    done = ctl("record", "--json", "-o", scratch, *words, *WORK, env=lacking(feature, code))
    status = json.loads(done.stdout.partition("done\n")[2])
    (path,) = sealed_files(scratch)

    (effect,) = [f["effect"] for f in status["fallbacks"] if f["feature"] == feature]
    assert done.stderr.count(effect) == 1
    assert effect in perf("report", "-i", path, "--header-only").stdout.replace("\\'", "'")
    assert ("faults", "hot_faults") in {(s.comm, s.symbol) for s in perf_samples(path)}
    assert perf("report", "-i", path, "--stdio").stderr == ""

    refused = ctl("record", "--strict", "-o", scratch / "no", *words, *WORK, env=lacking(feature, code), status=1)
    assert feature in refused.stderr and not (scratch / "no").exists() and refused.stdout == ""


def test_without_inherited_reads_children_are_still_sampled(scratch):
    done = ctl("record", "-o", scratch, *GROUP, "--", workload("faults"), "-t", 3, "-p", 3, "-n", 20000,
               "-s", 2, env=lacking("inherit-sample-read"))
    truth = {int(tid): int(every) for tid, _, every in map(str.split, done.stdout.splitlines()[:-1])}
    totals = collections.Counter()
    for s in leader_samples(sealed_files(scratch)):
        totals[s.tid] += s.period
    assert len(truth) == 6
    for tid, every in truth.items():
        assert 0.8 * every < totals[tid] <= every + 20


def test_a_member_that_cannot_be_counted_is_left_out(scratch):
    status = record(scratch, "-e", "{cycles,cache-misses,instructions}:S", "-c", 10, *WORK,
                    env=lacking("cache-misses", errno.ENOENT))
    assert (status["groups"][0]["leader"], status["groups"][0]["members"]) == ("cycles", ["instructions"])
    assert {"feature": "hardware-pmu", "effect": "cache-misses is not recorded"} in status["fallbacks"]
    assert {s.event for s in perf_samples(*sealed_files(scratch))} == {"cycles", "instructions"}


def test_one_einval_is_no_proof_of_a_missing_feature(scratch):
    usual = record(scratch, *GROUP, "--", "true")["fallbacks"]
    assert record(scratch, *GROUP, "--", "true", env=lacking("once"))["fallbacks"] == usual


def test_no_rights_at_all_is_an_error_with_a_cure(scratch):
    done = ctl("record", "-o", scratch / "no", "--", "true", env=lacking("everything", errno.EACCES), status=1)
    assert "permission denied" in done.stderr and "CAP_" in done.stderr and not (scratch / "no").exists()


def test_probe_shows_what_is_lacking():
    def missing(feature):
        rows = json.loads(ctl("probe", "--json", env=lacking(feature)).stdout)["features"]
        return {row["feature"] for row in rows if not row["available"]}
    assert missing("format-lost") - missing("nothing") == {"format-lost"}


@pytest.mark.parametrize("group", ["{cycles,cache-misses}:S", "<cycles,cache-misses>:S", FAULT_GROUP])
def test_strace_shows_the_attrs_of_an_inherited_group(scratch, group):
    need_inherited_reads()
    words = ("--stat", "-c", 10000, "--group", group, "--", "true")
    run("strace", "-v", "-X", "raw", "-e", "trace=perf_event_open", "-o", scratch / "trace",
        CTL, "record", "-o", scratch, *words, env=lacking("nothing"))
    calls = re.findall(r"perf_event_open\(\{(.*)\}, [1-9]\d*, 0, (-?\d+),.* = (\d+)", (scratch / "trace").read_text())
    opened = [({k: int(v, 0) for k, v in re.findall(r"(\w+)=(\w+)", attr)}, group_fd, fd) for attr, group_fd, fd in calls]
    (leader, _, leader_fd), (member, group_fd, _) = [each for each in opened if each[0]["inherit_stat"]]

    ip, tid, time, read, identifier = 1, 2, 4, 16, 1 << 16
    assert group_fd == leader_fd
    for attr in (leader, member):
        assert (attr["inherit"], attr["inherit_stat"], attr["freq"], attr["read_format"]) == (1, 1, 0, 31)
        assert ~attr["sample_type"] & (ip | tid | time | read | identifier) == 0
    assert (leader["sample_period"], leader["disabled"], leader["enable_on_exec"]) == (10000, 1, 1)
    assert (member["sample_period"], member["disabled"], member["enable_on_exec"]) == (0, 0, 0)


def test_an_ordinary_user_gets_call_chains_and_names(root, scratch):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("needs kernel.perf_event_paranoid=2")
    scratch.chmod(0o777)
    programs = [shutil.copy(program, scratch) for program in (CTL, workload("faults"))]
    done = run(programs[0], "record", "-o", scratch / "out", "-g", *GROUP, "--", programs[1], "-d", 2,
               user=65534, group=65534, extra_groups=[])
    assert "kernel-samples" in done.stderr
    report = perf("report", "-f", "-i", *sealed_files(scratch / "out"), "--stdio")
    assert report.stderr == "" and "hot_faults" in report.stdout and "descend" in report.stdout

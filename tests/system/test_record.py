"""What stock perf reads in our files, on workloads whose true counts are known."""

import collections
import json
import os
import re
import signal
import subprocess

import pytest

from harness import (CTL, FAULT_GROUP, ctl, fault_count, leader_samples, perf, perf_lost_samples,
                     perf_samples, record, run, sealed_files, wait_for, workload)

pytestmark = pytest.mark.usefixtures("may_record")


@pytest.mark.parametrize("rate", [("-c", 100), ("-F", 5000)])
def test_children_born_after_attach_have_their_true_totals_in_rotated_files(daemon, faults, rate):
    work = faults("-t", 4, "-p", 4, "-n", 30000, "-s", 3.3)
    daemon.ctl("start", "--name", "s", "--group", FAULT_GROUP, *rate, "--rotate-time", "1s", "-p", work.pid)
    work.go()
    truth = work.truth()
    daemon.ctl("stop", "s")

    files = daemon.files("s")
    assert len(files) >= 4 and len(truth) == 8
    totals = collections.Counter()
    for path in files:
        samples = perf_samples(path)
        names = collections.Counter((s.comm, s.symbol) for s in samples)
        assert names.most_common(1)[0][0] == ("faults", "hot_faults"), path
        for s in samples:
            totals[s.tid, s.event] += s.period
    for tid, (_, every) in truth.items():
        for event in ("page-faults", "minor-faults"):
            # By frequency, what follows a thread's last sample can be a long period.
            assert totals[tid, event] == pytest.approx(every, rel=0.01 if rate[0] == "-c" else 0.1)


def test_every_event_is_in_exactly_one_file(daemon, faults):
    work = faults("-t", 2, "-p", 2, "-n", 5000, "-s", 1.5)
    daemon.ctl("start", "--name", "s", "--group", FAULT_GROUP, "-c", 1, "--rotate-time", "200ms",
               "--rotate-size", "64K", "-p", work.pid)
    work.go()
    for _ in range(5):
        daemon.ctl("rotate", "s")
    truth = work.truth()
    status = daemon.json("stop", "s")

    samples = leader_samples(daemon.files("s"))
    assert len(daemon.files("s")) >= 10
    assert status["groups"][0]["lost"] == 0 and status["groups"][0]["samples"] == len(samples)
    assert {s.period for s in samples} == {1}
    hot = collections.Counter(s.tid for s in samples if s.symbol == "hot_faults")
    assert hot == {tid: count for tid, (count, _) in truth.items()}
    times = [float(s.time) for s in samples]
    assert times == sorted(times)


def test_loss_is_booked_to_its_leader_while_the_threads_live(daemon, faults):
    work = faults("-t", 4, "-n", 20000, "-l")
    started = daemon.json("start", "--name", "s", "--group", FAULT_GROUP, "--group",
                          "{alignment-faults,emulation-faults}:S", "-c", 1, "-m", 8, "-p", work.pid)
    before = fault_count(work.pid)
    os.kill(started["worker_pid"], signal.SIGSTOP)
    work.go()
    work.truth()
    os.kill(started["worker_pid"], signal.SIGCONT)

    def agrees():
        busy = daemon.json("status", "s")["groups"][0]
        return busy["samples"] + busy["lost"] == fault_count(work.pid) - before

    wait_for(agrees, "kept + lost to equal the kernel's count")
    daemon.ctl("rotate", "s")
    daemon.ctl("rotate", "s")
    busy, quiet = daemon.json("stop", "s")["groups"]
    first, later = daemon.files("s")

    assert busy["lost"] > 190000 and busy["samples"] + busy["lost"] == fault_count(work.pid) - before
    assert (quiet["samples"], quiet["lost"]) == (0, 0)
    assert len(leader_samples([first])) == busy["samples"]
    assert (perf_lost_samples(first), perf_lost_samples(later)) == (busy["lost"], 0)


@pytest.mark.parametrize("compression", ["-z", "--no-compress"])
def test_perf_has_no_warning(scratch, compression):
    record(scratch, "--group", "<page-faults,minor-faults>:S", "-c", 10, "-g", compression, "--",
           workload("faults"), "-t", 2, "-d", 3)
    (path,) = sealed_files(scratch)
    header = perf("report", "-i", path, "--header-only")
    report = perf("report", "-i", path, "--group", "--stdio", "--no-children", "-g", "caller")

    assert header.stderr == "" and report.stderr == ""
    assert "# group: {page-faults,minor-faults}" in header.stdout
    assert ("# compressed : Zstd" in header.stdout) == (compression == "-z")
    assert re.search(r"9\d\.\d+% +9\d\.\d+% +faults +faults +\[\.\] hot_faults", report.stdout)
    assert "descend" in report.stdout


def test_the_open_file_is_readable_while_recording(daemon, faults):
    work = faults("-n", 5000, "-l")
    status = daemon.json("start", "--name", "s", "--group", FAULT_GROUP, "-c", 1, "-p", work.pid)
    work.go()
    work.truth()
    wait_for(lambda: sum(s.symbol == "hot_faults" for s in leader_samples([status["open_file"]])) == 5000,
             "the samples to reach the open file")


@pytest.mark.parametrize("reader", [("script", "-F", "sym,ip"), ("report", "--stdio")])
def test_a_pipe_feeds_perf(reader):
    words = [CTL, "record", "-o", "-", "-e", FAULT_GROUP, "-c", "10", "--", workload("faults")]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as recorder:
        text = perf(*reader, "-i", "-", stdin=recorder.stdout).stdout
    assert recorder.returncode == 0
    if reader[0] == "script":
        assert text.count("hot_faults") == pytest.approx(2000, abs=10)
    else:
        assert re.search(r"9\d\.\d+% .* hot_faults", text)


def test_stat_gives_each_threads_total_at_exit(scratch, faults):
    work = faults("-t", 2, "-p", 2, "-n", 3333)
    words = [CTL, "record", "-o", scratch, "--stat", "-e", FAULT_GROUP, "-c", "1000", "-p", str(work.pid)]
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as recorder:
        wait_for(lambda: list(scratch.glob("*.open")), "the recording")
        recorder.send_signal(signal.SIGUSR2)
        wait_for(lambda: sealed_files(scratch), "the rotation, and so the start")
        work.go()
        truth = work.truth()
    assert recorder.returncode == 0

    text = perf("report", "-i", sealed_files(scratch)[-1], "-T", "--stdio").stdout
    rows = {int(tid): (int(a), int(b))
            for tid, a, b in re.findall(r"^ +\d+ +(\d+) +(\d+) +(\d+) *$", text, re.M)}
    assert set(rows) == set(truth) | {work.pid}
    assert max(rows[work.pid]) < 200
    for tid, (_, every) in truth.items():
        assert rows[tid] == pytest.approx((every, every), abs=40)


def test_members_of_a_group_without_s_each_sample(scratch):
    record(scratch, "-e", "{page-faults,minor-faults}", "-c", 100, "--", workload("faults"))
    counts = collections.Counter(s.event for s in perf_samples(*sealed_files(scratch)))
    assert counts == pytest.approx({"page-faults": 100, "minor-faults": 100}, abs=3)


@pytest.mark.parametrize("option, sampled", [((), 3), (("--no-inherit",), 0)])
def test_a_tid_and_what_it_starts(daemon, faults, option, sampled):
    work = faults("-t", 2, "-p", 1, "-l")
    daemon.ctl("start", "--name", "s", "-e", FAULT_GROUP, "-c", 10, "-t", work.pid, *option)
    work.go()
    truth = work.truth()
    daemon.ctl("stop", "s")
    assert len({s.tid for s in leader_samples(daemon.files("s"))} & set(truth)) == sampled


def test_one_cpu_of_the_whole_system_names_old_processes_and_the_kernel(root, daemon, faults):
    cpu = max(os.sched_getaffinity(0))
    work = faults("-n", 300000, "-s", 1)
    os.sched_setaffinity(work.pid, {cpu})
    daemon.ctl("start", "--name", "s", "-e", "{cpu-clock,page-faults}:S", "-F", 4000, "-C", cpu,
               "--no-save-binaries")
    work.go()
    (tid,) = work.truth()
    daemon.ctl("stop", "s")

    (path,) = daemon.files("s")
    ours = [s for s in perf_samples(path) if s.tid == tid and s.event == "cpu-clock"]
    assert {s.comm for s in ours} == {"faults"}
    assert sum(s.symbol == "[unknown]" for s in ours) < len(ours) / 20
    assert len({s.symbol for s in ours}) > 5
    assert set(re.findall(r"\[(\d+)\]", perf("script", "-i", path, "-F", "cpu").stdout)) == {f"{cpu:03}"}


def test_a_thread_that_execs_keeps_its_baseline(scratch):
    record(scratch, "-e", FAULT_GROUP, "-c", 10, "--", workload("thread_exec"), workload("faults"))
    samples = leader_samples(sealed_files(scratch))
    assert {s.period for s in samples} == {10}
    assert {s.comm for s in samples if s.symbol == "hot_faults"} == {"faults"}


def test_attaching_to_1000_threads_that_come_and_go(scratch):
    with subprocess.Popen([workload("threads"), "1000"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as work:
        assert work.stdout.readline() == "ready\n"
        words = ["prlimit", "--nofile=1024:", CTL, "record", "-o", scratch, "-e", FAULT_GROUP, "-c", "1",
                 "-p", str(work.pid)]
        with subprocess.Popen(words, stderr=subprocess.DEVNULL) as recorder:
            wait_for(lambda: list(scratch.glob("*.open")), "the recording", timeout=60)
            recorder.send_signal(signal.SIGUSR2)
            wait_for(lambda: sealed_files(scratch), "the rotation, and so the start")
            tids = [int(line) for line in work.communicate("\n")[0].split()]
    assert recorder.returncode == 0 and len(tids) == 1000

    marks = collections.Counter(s.tid for s in leader_samples(sealed_files(scratch)) if s.symbol == "mark")
    assert marks == dict.fromkeys(tids, 8)


def test_too_few_descriptors_are_refused_with_the_number(scratch, faults):
    work = faults("-t", 200, "-n", 1, "-l")
    work.go()
    work.truth()
    done = run("prlimit", "--nofile=300:300", CTL, "record", "-o", scratch / "out", "-e", FAULT_GROUP,
               "-p", work.pid, status=1)
    assert int(re.search(r"needs (\d+) file descriptors", done.stderr)[1]) > 600
    assert not (scratch / "out").exists()


def test_rings_shrink_to_the_locked_memory_allowed(root, scratch):
    words = ("prlimit", "--memlock=0:0", "capsh", "--drop=cap_ipc_lock", f"--shell={CTL}", "--",
             "record", "--json", "-o", scratch, "-e", "page-faults", "-m", "64M")
    status = json.loads(run(*words, "--", "true").stdout)
    assert [f["feature"] for f in status["fallbacks"]] == ["ring-size"]
    assert "ring-size" in run(*words, "--strict", "--", "true", status=1).stderr


def test_rings_for_copies_give_up_their_spare_room_before_there_is_a_fallback(root, scratch):
    def fallbacks(kib_for_a_cpu):
        limit = 1024 * kib_for_a_cpu * os.cpu_count()
        done = run("prlimit", f"--memlock={limit}:{limit}", "capsh", "--drop=cap_ipc_lock", f"--shell={CTL}", "--",
                   "record", "--json", "-N", "-o", scratch, "-e", "cpu-clock", "--call-graph", "auto", "--", "true")
        return {each["feature"]: each["effect"] for each in json.loads(done.stdout)["fallbacks"]}

    assert "ring-size" not in fallbacks(3072)
    assert "raise 'ulimit -l' to" in fallbacks(512)["ring-size"]


def test_lost_side_band_records_are_made_good_from_proc(daemon):
    script = f"read go; {workload('remap')} 30000; exec {workload('faults')} -w -l"
    with subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                          bufsize=1) as work:
        os.sched_setaffinity(work.pid, {min(os.sched_getaffinity(0))})
        worker = daemon.json("start", "--name", "s", "-e", FAULT_GROUP, "-c", 10, "-p", work.pid)["worker_pid"]
        os.kill(worker, signal.SIGSTOP)
        work.stdin.write("\n")
        assert work.stdout.readline() == "ready\n"
        os.kill(worker, signal.SIGCONT)
        wait_for(lambda: daemon.json("status", "s")["lost_sideband"], "the loss to show")
        work.stdin.write("\n")
        work.stdout.readline()
        status = daemon.json("stop", "s")

    assert status["groups"][0]["lost"] == 0
    hot = [s for s in leader_samples(daemon.files("s")) if s.symbol == "hot_faults"]
    assert len(hot) == pytest.approx(1000, abs=2) and {s.comm for s in hot} == {"faults"}


@pytest.mark.parametrize("words, status, text", [
    (("-e", "cycels", "--", "true"), 2, "cycels"),
    (("-p", "4194303"), 1, "4194303"),
    (("-C", "8000", "--no-save-binaries"), 1, "CPU 8000"),
    (("-G", "no/such/cgroup"), 1, "no/such/cgroup"),
    (("--unit", "no-such-unit"), 1, "no-such-unit.service"),
    (("--", "/no/such/program"), 1, "/no/such/program"),
])
def test_bad_input_names_the_cause_and_cure_and_leaves_no_file(scratch, words, status, text):
    done = ctl("record", "-o", scratch, *words, status=status)
    assert text in done.stderr and "\n  " in done.stderr
    assert not list(scratch.glob("*.perf.data*"))


def test_duration_ends_the_command(scratch):
    status = record(scratch, "-e", "cpu-clock", "--duration", "200ms", "--", "sleep", 600, timeout=20)
    assert status["command_status"] == 128 + signal.SIGTERM and status["files"] == 1

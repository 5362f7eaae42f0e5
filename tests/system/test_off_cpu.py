"""--off-cpu, judged by stock perf against workloads that time themselves."""

import os
import re
import signal
import subprocess
import time

import pytest
from harness import CTL, cgroup_root, perf, run, sealed_files, wait_for
from waiting import SECOND, WAITS, all_samples, deadlock, record_waits, samples, total

pytestmark = pytest.mark.usefixtures("may_record", "root")
KINDS = "on_mutex", "on_fsync", "on_sleep", "on_pipe", "on_long_sleep"


def fallbacks(status):
    return {each["feature"] for each in status["fallbacks"]}


def test_each_wait_has_the_share_that_the_workload_timed(scratch):
    (truth,), status = record_waits(scratch / "out", "--", WAITS, "mixed", 1.5, scratch / "file")
    waits = all_samples(scratch / "out")
    ours = {kind: total(waits, f"^_start;.*;main;{kind}(;|$)") for kind in KINDS}
    for kind in KINDS:
        assert ours[kind] / sum(ours.values()) == pytest.approx(truth[kind] / sum(map(truth.get, KINDS)), abs=0.05)
    assert ours["on_long_sleep"] == pytest.approx(truth["on_long_sleep"], rel=0.02)
    assert any("nanosleep" in wait.kernel for wait in waits if "on_long_sleep" in wait.stack)

    report = perf("report", "-i", *sealed_files(scratch / "out"), "--stdio", "-g", "none", "-s", "comm").stdout
    count = re.search(r"event 'offcpu-time'\n# Event count \(approx.\): (\d+)", report)
    assert int(count[1]) == total(waits) == status["groups"][-1]["counts"]["offcpu-time"]


def test_cpu_time_and_waits_make_up_each_life_across_rotation(scratch):
    lives, _ = record_waits(scratch, "-F", 997, "--rotate-time", "1s", "--", WAITS, "lives", 2.5)
    files = [samples(path) for path in sealed_files(scratch)]
    waits, running = sum(files, []), all_samples(scratch, "cpu-clock")
    assert len(lives) == 3 and len(files) >= 3
    for life in lives:
        assert total(running, tid=life["tid"]) + total(waits, tid=life["tid"]) == pytest.approx(life["life"], rel=0.03)

    # One thread sleeps all through, and each file has the time that it stands for.
    sleeper = min(lives, key=lambda life: life["cpu"])["tid"]
    span = files[1][-1].time - files[0][-1].time
    assert total(files[1], ";live", sleeper) == pytest.approx(span * SECOND, rel=0.01)


def test_a_flood_of_switches_is_sampled_in_part_and_keeps_its_total(scratch):
    # The ring has room for all of the switches.
    words = "--call-graph", "auto", "-m", "32M", "--", "nice", "-n", -20, WAITS, "pingpong", 100_000
    (life,), status = record_waits(scratch, *words)
    if 200_000 / life["life"] * SECOND < 1.5 * min(max(5000 * os.cpu_count(), 10_000), 100_000):
        pytest.skip("this host is too busy to switch fast enough")
    assert "switch-rate" in fallbacks(status)
    assert status["waits"]["sampled_switches"] < 200_000 == pytest.approx(status["waits"]["switches"], rel=0.05)
    assert [group["lost"] for group in status["groups"]] == [0, 0] and "behind" not in status["stacks"]["cut"]
    assert total(all_samples(scratch), tid=life["tid"]) == pytest.approx(life["life"] - life["cpu"], rel=0.1)


def test_lost_switches_are_booked_and_make_no_long_wait(scratch):
    script = f"kill -STOP $PPID; {WAITS} pingpong 20000; kill -CONT $PPID; sleep 0.3"
    (life,), status = record_waits(scratch, "-m", "128K", "--", "sh", "-c", script)
    assert status["groups"][1]["lost"] > 10_000 and status["groups"][0]["lost"] == 0
    assert total(all_samples(scratch), tid=life["tid"]) < life["life"] / 4


def test_a_thread_whose_waking_was_lost_stops_waiting(scratch):
    script = f"sleep 0.1; kill -STOP $PPID; {WAITS} pingpong 20000; exec {WAITS} spin 1 1"
    command = CTL, "record", "--off-cpu", "-m", "128K", "-o", scratch, "--", "taskset", "-c", "0", "sh", "-c", script
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as recorder:
        recorder.stdout.readline()
        time.sleep(0.3)
        recorder.send_signal(signal.SIGCONT)
        recorder.stdout.readline()
    waits = all_samples(scratch)
    assert waits and not any(wait.ns > SECOND / 4 and "do_wait" in wait.kernel for wait in waits)


@pytest.fixture
def cgroup():
    path = cgroup_root() and cgroup_root() / f"perfrecd-waits-{os.getpid()}"
    if not path or not os.access(path.parent, os.W_OK):
        pytest.skip("no cgroup can be made here")
    path.mkdir()
    yield path
    wait_for(lambda: not (path / "cgroup.procs").read_text(), "the cgroup to empty")
    path.rmdir()


def assert_deadlock_shows(waits, seconds):
    for thread in "debit", "credit":
        assert total(waits, f"start_thread;{thread};.*mutex_lock") == pytest.approx(seconds * SECOND, rel=0.1)
    assert all("futex" in wait.kernel for wait in waits if "debit" in wait.stack)


def test_threads_that_were_blocked_before_the_session(scratch):
    with deadlock() as process:
        record_waits(scratch / "pid", "-p", process.pid, "--duration", "1s")
        last = max(map(int, os.listdir(f"/proc/{process.pid}/task")))
        record_waits(scratch / "tid", "-t", last, "--duration", "200ms")
    assert_deadlock_shows(all_samples(scratch / "pid"), 1)
    assert {wait.tid for wait in all_samples(scratch / "tid")} == {last}


def test_a_cgroup_has_its_own_waits_until_they_leave_it(scratch, cgroup):
    with deadlock() as process:
        (cgroup / "cgroup.procs").write_text(str(process.pid))
        record_waits(scratch / "in", "-G", cgroup.name, "--duration", "1s")
        leave = f"echo {process.pid} > {cgroup.parent}/cgroup.procs; sleep 2.5"
        record_waits(scratch / "out", "-G", cgroup.name, "--", "sh", "-c", leave)
        threads = set(map(int, os.listdir(f"/proc/{process.pid}/task")))
    waits = all_samples(scratch / "in")
    assert_deadlock_shows(waits, 1)
    assert {wait.tid for wait in waits} == threads
    assert total(all_samples(scratch / "out"), "debit") < 2.2 * SECOND


def test_a_pause_is_no_wait(daemon):
    with deadlock() as process:
        daemon.ctl("start", "--name", "s", "--off-cpu", "-p", process.pid)
        daemon.ctl("pause", "s")
        time.sleep(0.5)
        before = time.monotonic()
        daemon.ctl("resume", "s")
        time.sleep(0.3)
        daemon.ctl("stop", "s")
        longest = time.monotonic() - before
    assert 0.25 * SECOND < total(samples(daemon.files("s")[-1]), "debit") < longest * SECOND


def test_a_snapshot_has_the_waits_that_go_on(daemon):
    with deadlock() as process:
        before = time.monotonic()
        daemon.ctl("start", "--name", "s", "--off-cpu", "--overwrite", "-p", process.pid)
        time.sleep(0.5)
        daemon.ctl("snapshot", "s")
        longest = time.monotonic() - before
        assert 0.45 * SECOND < total(samples(*daemon.files("s")), "debit") < longest * SECOND


def test_a_python_wait_has_its_python_caller(scratch):
    program = "import time\ndef fetch(): time.sleep(0.4)\ndef store(): time.sleep(0.2)\nfetch(); store(); fetch()"
    record_waits(scratch, "--", "/usr/bin/python3", "-c", program)
    waits = all_samples(scratch, debug=scratch / ".debug")
    assert total(waits, "<module>;.*fetch;.*sleep") >= 0.78 * SECOND
    assert 0.19 * SECOND <= total(waits, "<module>;.*store;.*sleep") < 0.39 * SECOND


def test_without_the_right_to_sample_the_kernel(scratch):
    if int(open("/proc/sys/kernel/perf_event_paranoid").read()) != 2:
        pytest.skip("kernel.perf_event_paranoid is not 2")
    done = run("setpriv", "--bounding-set=-all", CTL, "record", "--off-cpu", "-o", scratch, "--", WAITS, "lives", 0.5)
    assert "waits have no kernel frames" in done.stderr
    assert total(all_samples(scratch), "start_thread;live;.*sleep") > 0.5 * SECOND

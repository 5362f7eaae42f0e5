"""Questions about waits: their kinds, idle threads, and wall-clock time."""

import json
import shutil
import time

import pytest
from harness import ctl, sealed_files, wait_for
from sessions import report
from test_export import pprof  # noqa: F401
from waiting import SECOND, WAITS, all_samples, deadlock, record_waits, time_by, total

pytestmark = pytest.mark.usefixtures("may_record", "root")
OFF_CPU = "--event", "offcpu-time"
EVERY_ROW = "--limit", 0


def times(source, event, *columns, words=()):
    by = ",".join(columns)
    return time_by(report(source, "--event", event, "--by", by, *EVERY_ROW, *words), event, *columns)


def under(stacks, function, kinds=None):
    return sum(ns for (kind, stack), ns in stacks.items() if function in stack.split(" < ") and kind in (kinds or kind))


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    directory = tmp_path_factory.mktemp("waits")
    words = "--call-graph", "auto", "--", WAITS, "mixed", 1, directory / "file"
    (truth,), _ = record_waits(directory / "out", *words)
    return directory / "out", truth


def test_each_wait_has_its_kind(mixed):
    stacks = times(mixed[0], "offcpu-time", "wait", "stack")
    for function, kind in ("on_mutex", "lock"), ("on_sleep", "sleep"), ("on_pipe", "other"), ("on_fsync", "disk"):
        assert under(stacks, function, [kind, "run-queue"]) >= 0.97 * under(stacks, function)
    assert under(stacks, "on_mutex", ["lock"]) == pytest.approx(mixed[1]["on_mutex"], rel=0.15)
    assert stacks.total() == total(all_samples(mixed[0]))
    assert not any(stack.startswith("schedule ") for _, stack in stacks)


def test_wall_is_cpu_time_and_waits_together(mixed):
    running, waiting = (total(all_samples(mixed[0], event)) for event in ("cpu-clock", "offcpu-time"))
    wall = times(mixed[0], "wall", "wait")
    assert (wall.total(), wall["running",]) == (running + waiting, running)
    members = report(mixed[0], "--event", "wall,offcpu-time")["members"]
    assert {each["name"]: each["unit"] for each in members} == {"wall": "nanoseconds", "offcpu-time": "nanoseconds"}


@pytest.mark.parametrize("event", ["wall", "offcpu-time"])
def test_diff_and_exports_take_both(mixed, scratch, pprof, event):  # noqa: F811
    expected = times(mixed[0], event, "wait").total()
    folded = ctl("export", mixed[0], "--event", event, "--format", "folded").stdout.splitlines()
    assert sum(int(line.rpartition(" ")[2]) for line in folded) == expected
    assert any(";main;on_long_sleep;" in line and "nanosleep" in line for line in folded)

    ctl("export", mixed[0], "--event", event, "--format", "pprof", "-o", scratch / "pprof")
    assert f"{event}/nanoseconds" in pprof("-raw", "-symbolize=none", scratch / "pprof")
    ctl("export", mixed[0], "--event", event, "--no-idle", "-o", scratch / "page.html")
    assert "lock" in ctl("diff", mixed[0], mixed[0], "--event", event, "--by", "wait").stdout


@pytest.mark.parametrize("typed", ["lock,sleep", " Sleep , LOCK "])
def test_kinds_can_be_chosen(mixed, typed):
    every = times(mixed[0], "offcpu-time", "wait")
    assert times(mixed[0], "offcpu-time", "wait", words=("--wait", typed)) == {
        (kind,): every[kind,] for kind in ("lock", "sleep")}


def test_what_cannot_be_answered_is_refused(mixed, scratch):
    assert "Choose from run-queue" in ctl("report", mixed[0], "--wait", "locks", status=2).stderr
    for words in ("--wait", "lock", "--no-idle"), ("--no-idle", "--wait", "lock"):
        assert "leave out --no-idle" in ctl("report", mixed[0], *words, status=2).stderr
    assert "passes the filters" in ctl("report", mixed[0], "--wait", "network", status=1).stderr
    for words in ("--no-idle",), ("--event", "wall"):
        assert "folded" in ctl("export", mixed[0], *words, "-o", scratch / "x", "--format", "perf", status=2).stderr
    ctl("record", "-o", scratch / "plain", "-e", "page-faults", "-c", 1, "--", "true")
    for event in "wall", "offcpu-time":
        assert "--off-cpu" in ctl("report", scratch / "plain", "--event", event, status=1).stderr


def test_two_busy_loops_on_one_cpu_are_on_the_run_queue_for_half_their_time(scratch):
    lives, _ = record_waits(scratch, "-F", 997, "--", "nice", "-n", -20, WAITS, "spin", 1, 2)
    wall = times(scratch, "wall", "tid", "wait")
    assert len(lives) == 2
    for life in lives:
        share = wall[life["tid"], "run-queue"] / (wall[life["tid"], "run-queue"] + wall[life["tid"], "running"])
        # Whatever else this host runs adds to the half.
        assert share > 0.45 and share == pytest.approx(life["queued"] / life["life"], abs=0.03)


def test_a_deadlock_shows_while_it_hangs_and_idle_threads_can_be_left_out(daemon):
    def stacks(*words):
        done = daemon.ctl("--json", "report", "s", *OFF_CPU, "--by", "wait,stack", *EVERY_ROW, *words, status=None)
        return {} if done.returncode else time_by(json.loads(done.stdout), "offcpu-time", "wait", "stack")

    with deadlock() as process:
        daemon.ctl("start", "--name", "s", "--off-cpu", "-p", process.pid)
        wait_for(lambda: all(under(stacks(), thread, ["lock"]) for thread in ("debit", "credit")), "both stacks")
        assert under(stacks(), "await_work", ["idle"]) and not daemon.files("s")
        busy = stacks("--no-idle")
        assert under(busy, "debit") and not under(busy, "await_work")
        for event in "wall", "offcpu-time":
            assert f"{event}(ms)" in daemon.ctl("top", "s", "--count", 1, "--event", event, "--by", "wait").stdout
        assert process.poll() is None


def test_a_long_wait_counts_in_the_range_in_which_it_passed(scratch):
    record_waits(scratch, "--", "sleep", 2)
    middle = time.time() - 1.2
    asked = "--since", f"@{middle - 0.4:.3f}", "--until", f"@{middle + 0.4:.3f}"
    assert times(scratch, "offcpu-time", "wait", words=asked)["sleep",] == pytest.approx(0.8 * SECOND, abs=0.2 * SECOND)


def test_a_socket_and_a_child(scratch):
    program = "import os, socket, time\na, b = socket.socketpair()\nif os.fork(): a.recv(1); os.wait()\n" \
              "else: time.sleep(0.3); b.send(b'x'); time.sleep(0.3)"
    record_waits(scratch, "--", "/usr/bin/python3", "-c", program)
    kinds = times(scratch, "offcpu-time", "wait")
    assert min(kinds["network",], kinds["child",]) > 0.15 * SECOND


def test_summaries_have_the_kinds_and_wall_time_without_the_files(mixed, scratch):
    folder = shutil.copytree(mixed[0], scratch / "copy")
    questions = [(event, words) for event in ("wall", "offcpu-time") for words in ((), ("--wait", "lock,running"))]
    from_files = [times(folder, event, "wait", words=words) for event, words in questions]
    ctl("summarize", folder)
    for path in sealed_files(folder):
        path.unlink()
    assert [times(folder, event, "wait", words=words) for event, words in questions] == from_files
    assert under(times(folder, "wall", "wait", "stack"), "on_mutex", ["lock"])

"""Steps of the wall clock, time namespaces, and the time for which a file stands."""

import os
import signal
import time

import pytest

from harness import CTL, FAULT_GROUP, ctl, leader_samples, preload, run, sealed_files, wait_for, workload
from made_up import EPOCH
from sessions import SessionFile, between, hot, report
from supervised import await_status, sweep

HOUR, YEAR = 3600, 365 * 86400


class SteppedSession:
    """A session whose daemon has a wall clock of its own."""

    def __init__(self, launch, scratch, on_demand, *words):
        self.link, self.on_demand, self.offset, self.steps = scratch / "step", on_demand, 0, 0
        self.daemon = launch(env=preload("stepped_clock", CLOCK_STEP=self.link))
        self.daemon.ctl("start", "--name", "a", "-e", FAULT_GROUP, "-c", 1, "-p", on_demand.pid, *words)
        self.folder = self.daemon.state / "a"

    def step_to(self, offset):
        self.link.with_name("draft").symlink_to(str(offset))
        self.link.with_name("draft").rename(self.link)
        self.offset, self.steps = offset, self.steps + 1
        wait_for(lambda: self.daemon.log.read_text().count("the wall clock stepped") == self.steps, "the notice")

    def work(self, faults):
        """Gives the range in which that was, by the session's clock."""
        since = time.time() + self.offset
        self.on_demand.do("fault", faults)
        until = time.time() + self.offset
        self.daemon.ctl("status", "a")
        return "--since", f"@{since - 0.002:.6f}", "--until", f"@{until + 0.002:.6f}"


@pytest.mark.parametrize("offsets", [(HOUR, -HOUR), (10 * YEAR, 0), (-50 * YEAR, 0)])
@pytest.mark.parametrize("words", [(), ("--overwrite",)])
def test_samples_are_filed_by_the_clock_of_their_moment(launch, scratch, on_demand, offsets, words):
    session = SteppedSession(launch, scratch, on_demand, *words)
    cut = "snapshot" if words else "rotate"
    ranges = {100: session.work(100)}
    for faults, offset in zip((200, 400), offsets):
        session.step_to(offset)
        ranges[faults] = session.work(faults)
        session.daemon.ctl(cut, "a")
        ranges[faults + 1] = session.work(faults + 1)
    session.daemon.ctl(cut, "a")
    session.daemon.ctl("stop", "a")

    assert {faults: hot(report(session.folder, *words)) for faults, words in ranges.items()} == {n: n for n in ranges}
    files, whole = sealed_files(session.folder), report(session.folder)
    assert (hot(whole), whole["files"]) == (sum(ranges), len(files))
    assert whole["gap_share"] > 0.9
    last_times = [float(leader_samples([path])[-1].time) for path in files]
    assert last_times == sorted(last_times)
    ctl("export", session.folder, "-o", scratch / "all.data")
    assert hot(report(scratch / "all.data", *ranges[400])) == 400


def test_a_step_while_the_target_is_idle_leaves_no_empty_file(launch, scratch, on_demand):
    session = SteppedSession(launch, scratch, on_demand)
    session.step_to(HOUR)
    words = session.work(300)
    session.daemon.ctl("stop", "a")
    (path,) = sealed_files(session.folder)
    assert hot(report(session.folder, *words)) == 300
    assert path.name > time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(time.time() + HOUR - 60))


@pytest.mark.parametrize("when", ["running", "rebooted", "copied"])
def test_a_clock_far_ahead_expires_nothing(launch, scratch, on_demand, when):
    """Neither the files from before, nor the one that was open, nor those from after."""
    session = SteppedSession(launch, scratch, on_demand, "--keep-age", "1h", "--no-history")
    daemon = session.daemon
    session.work(100)
    daemon.ctl("rotate", "a")
    session.work(200)
    if when == "running":
        session.step_to(YEAR)
    else:
        wait_for(lambda: hot(report(session.folder)) == 300, "the samples")
        daemon.end(signal.SIGKILL)
        if when == "copied":
            run("cp", "-r", "--preserve=timestamps", session.folder.rename(scratch / "old"), session.folder)
        else:
            notes = os.getxattr(session.folder, "user.perfrecd.clock")
            os.setxattr(session.folder, "user.perfrecd.clock", b"-" + notes[1:])
        session.link.symlink_to(str(YEAR))
        await_status(daemon.launch(), "a", state="recording")
    session.work(400)
    daemon.ctl("rotate", "a")
    daemon.ctl("stop", "a")
    sweep(daemon)
    assert hot(report(session.folder)) == 700


def test_time_in_suspend_is_a_gap(scratch):
    early = SessionFile(0).steady(0, 10).seal(scratch, 1)
    SessionFile(10, step=80).steady(10, 20).seal(scratch, 2)
    os.utime(early, (EPOCH + 90,) * 2)
    assert report(scratch)["gap_share"] == pytest.approx(0.8, abs=0.001)


def test_every_file_is_found_after_the_clock_was_wrong(scratch):
    steps = [0] * 3 + [YEAR] * 2 + [0] * 3 + [YEAR - 50] * 9 + [0] * 2 + [2 * YEAR] * 3
    named = 0
    for n, step in enumerate(steps):
        named = max(named, n + step)
        SessionFile(n, step).steady(n, n + 1, rate=10).seal(scratch, n + 1, named)
    for n, step in enumerate(steps):
        assert report(scratch, *between(n + step, n + step + 1))["samples"] == 10, n


def test_a_file_is_found_that_ends_after_later_ones_begin(scratch):
    """The clock stepped back between two runs, by less than a file's length."""
    for n, (begun, end, step) in enumerate([(0, 9, 0), (10, 100, 0), *((t, t + 4, -80) for t in range(100, 120, 5))]):
        path = SessionFile(begun, step).steady(begun, end, rate=1).seal(scratch, n + 1)
        os.utime(path, (EPOCH + end + step,) * 2)
    assert report(scratch, *between(60, 70))["samples"] == 10


@pytest.mark.parametrize("ahead", [False, True])
def test_a_time_namespace_changes_nothing(scratch, root, ahead):
    unshare = ("unshare", "-T", "--monotonic", 10 * 86400 if ahead else -int(time.monotonic() / 2), "-f")
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("needs time namespaces")
    before, since = time.monotonic(), time.time()
    run(*unshare, CTL, "record", "-e", FAULT_GROUP, "-c", 1, "-o", scratch, "--",
        workload("faults"), "-m", "-n", 2000, "-s", 0.5)
    assert hot(report(scratch, "--since", f"@{since:.6f}", "--until", "now")) == 2000
    times = {float(sample.time) for sample in leader_samples(sealed_files(scratch))}
    assert len(times) >= 2000 and before < min(times) and max(times) < time.monotonic()


def test_the_gap_is_a_share_of_the_range_asked_for_up_to_now(scratch):
    SessionFile().steady(0, 10).seal(scratch, 1)
    assert report(scratch)["gap_share"] == 0
    assert report(scratch, *between(2, 8))["gap_share"] == 0
    assert report(scratch, *between(-30, 70))["gap_share"] == pytest.approx(0.9, abs=0.001)
    assert report(scratch, "--until", f"@{EPOCH + 40}")["gap_share"] == pytest.approx(0.75, abs=0.001)
    for until in ((), ("--until", "2200-01-01")):
        share = report(scratch, "--since", f"@{EPOCH}", *until)["gap_share"]
        assert (1 - share) * (time.time() - EPOCH) == pytest.approx(10, rel=0.01)


def test_idle_time_is_no_gap_but_a_pause_is(daemon, on_demand):
    def gap():
        return daemon.json("report", "a", "--since", f"@{since:.6f}")["gap_share"] * (time.time() - since)

    daemon.ctl("start", "--name", "a", "-e", FAULT_GROUP, "-c", 1, "-p", on_demand.pid)
    since = time.time()
    on_demand.do("fault", 10)
    wait_for(lambda: not daemon.ctl("report", "a", status=None).returncode, "the samples")
    time.sleep(0.3)
    assert gap() == 0
    before = time.time()
    daemon.ctl("pause", "a")
    time.sleep(1.2)
    assert gap() >= 1.2
    daemon.ctl("resume", "a")
    paused = time.time() - before
    time.sleep(0.3)
    assert 1.2 <= gap() <= paused + 0.2

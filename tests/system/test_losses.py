"""A loss, and the counts of the lost samples, belong to the time in which it happened."""

import os
import re
import signal
import subprocess
import time

import pytest

from explorer import exported_sums, sum_by
from harness import ctl, perf_lost_samples, perf_samples, wait_for, workload
from made_up import EPOCH
from sessions import PERIOD, SessionFile, between, report

LOST = 200


def total(result):
    return result["members"][0]["total"]


def one_hole(folder, cut=None, booked=4.0, carried=LOST, ended=False):
    """100 samples a second for 6 s, less those from 2 s to 4 s. A new file may begin at cut."""
    events = [(n / 100, PERIOD * (1 + carried * (n == 400))) for n in (*range(200), *range(400, 600))]
    events = sorted([*events, (booked - 0.0001, None)], key=lambda event: event[0])
    for sequence, (since, until) in enumerate([(0, cut), (cut, 6)] if cut else [(0, 6)], 1):
        file = SessionFile(since)
        for when, count in events:
            if since <= when < until:
                file.hit(when, "f", (count, count)) if count else file.lose(when, LOST)
        if ended:
            file.ended(until, lossy=since <= booked - 0.0001 < until)
        file.seal(folder, sequence)


@pytest.mark.parametrize("cut", [None, 1.995, 3, 3.99995, 4.105])
@pytest.mark.parametrize("booked", [4, 4.3])
def test_each_second_has_its_own_losses_and_counts(scratch, cut, booked):
    one_hole(scratch, cut, booked)
    seconds = [report(scratch, *between(n - 0.005, n + 0.995)) for n in range(6)]
    assert [part["samples"] for part in seconds] == [100, 100, 0, 0, 100, 100]
    assert [part["lost"] for part in seconds] == pytest.approx([0, 0, 100, 100, 0, 0], abs=1)
    assert [total(part) for part in seconds] == pytest.approx([100 * PERIOD] * 6, abs=PERIOD)
    assert (seconds[2]["lost_share"], seconds[2]["gap_share"]) == (1, 0)
    assert sum(part["lost"] for part in seconds) == LOST
    assert sum(map(total, seconds)) == total(report(scratch)) == 600 * PERIOD


@pytest.mark.parametrize("cut, lost_before", [(3, 100), (4, 200)])
def test_a_range_of_whole_files_gets_its_part_of_a_loss(scratch, cut, lost_before):
    """The hole begins in the file before its booking, or its counts turn up in the file after."""
    one_hole(scratch, cut, ended=True)
    before, after, whole = (report(scratch, *between(*span)) for span in ((-1, cut), (cut, 7), (-1, 7)))
    assert before["lost"] == pytest.approx(lost_before, abs=1)
    assert total(before) == pytest.approx(100 * cut * PERIOD, abs=PERIOD)
    assert before["lost"] + after["lost"] == whole["lost"] == LOST
    assert total(before) + total(after) == total(whole) == 600 * PERIOD


@pytest.mark.parametrize("verb", [("report",), ("export", "--format", "folded", "-o", "-")])
@pytest.mark.parametrize("carried, status", [(0, 1), (LOST, 0)])
def test_a_range_inside_a_loss_says_so(scratch, verb, carried, status):
    one_hole(scratch, 3.99995, carried=carried)
    said = ctl(*verb, scratch, *between(2.5, 3.5), status=status).stderr
    assert re.search("all the samples in the range .* were lost: about (99|100)", said)


def test_a_loss_after_the_last_sample_is_found(scratch):
    SessionFile().steady(0, 2).lose(4, LOST).seal(scratch, 1)
    assert re.search("were lost: about (99|100)", ctl("report", scratch, *between(2.5, 3.5), status=1).stderr)


def test_a_loss_is_not_put_in_a_sleep_or_with_a_thread_that_was_sampled(scratch):
    file = SessionFile().steady(0, 2).steady(30, 32)
    for n in range(320, 340):
        file.pid = 4200
        file.hit(n / 10, "quiet", (PERIOD, PERIOD))
    file.pid = 4100
    file.lose(34, LOST).steady(34, 35).seal(scratch, 1)
    assert report(scratch, *between(0, 31.9))["lost"] == 0
    assert report(scratch, *between(32, 33))["lost"] == pytest.approx(100, abs=1)


def test_exports_and_the_timeline_spread_it_too(scratch):
    (scratch / "s").mkdir()
    one_hole(scratch / "s")
    ctl("export", scratch / "s", *between(0.995, 2.995), "-o", scratch / "part.data")
    assert perf_lost_samples(scratch / "part.data") == pytest.approx(100, abs=1)
    periods = [s.period for s in perf_samples(scratch / "part.data") if s.event.startswith("page-faults")]
    assert sum(periods) == pytest.approx(200 * PERIOD, abs=PERIOD)
    folded = ctl("export", scratch / "s", *between(3.995, 4.095), "--format", "folded", "-o", "-").stdout
    assert int(folded.split()[-1]) == pytest.approx(10 * PERIOD, abs=PERIOD)

    sums = exported_sums(ctl("export", scratch / "s", "--format", "html", "-o", "-").stdout)
    start, step = sums["start"] / 1000 - EPOCH, sums["step"] / 1000
    losses, load = sums["slots"]["lost"], sum_by(sums, "slot")
    lossy = [start + step * slot for slot, lost in enumerate(losses) if lost]
    assert (lossy[0], lossy[-1]) == pytest.approx((2, 4), abs=2 * step)
    assert sum(losses) == LOST and max(losses) <= 100 * step + 1
    assert sum(load) == 600 * PERIOD and max(load) <= (100 * step + 2) * PERIOD


@pytest.mark.parametrize("rotation, new_program", [("1h", False), ("300ms", False), ("1h", True)])
def test_a_recorder_that_was_stopped(daemon, rotation, new_program):
    """A new program's samples wait for its build-id, and the loss that follows them must wait too."""
    def cpu_time():
        with open(f"/proc/{busy.pid}/schedstat") as stat:
            return int(stat.read().split()[0])

    script = 'trap \'exec "$0" 100000\' USR1; while :; do :; done' if new_program else 'exec "$0" 100000'
    with subprocess.Popen(["sh", "-c", script, workload("phases")]) as busy:
        try:
            os.sched_setaffinity(busy.pid, {min(os.sched_getaffinity(0))})
            daemon.ctl("start", "--name", "a", "-e", "{cpu-clock,page-faults}:S", "-F", 2000, "-m", 8,
                       "--rotate-time", rotation, "-p", busy.pid)
            wait_for(lambda: daemon.json("status", "a")["groups"][0]["samples"] > 500, "samples")
            worker = daemon.json("status", "a")["worker_pid"]
            os.kill(worker, signal.SIGSTOP)
            if new_program:
                busy.send_signal(signal.SIGUSR1)
            stopped = cpu_time()
            wait_for(lambda: cpu_time() > stopped + 0.5e9, "the ring to fill", 60)
            since = time.time()
            wait_for(lambda: cpu_time() > stopped + 1.5e9, "a long loss", 60)
            until = time.time()
            os.kill(worker, signal.SIGCONT)
            wait_for(lambda: cpu_time() > stopped + 1.8e9, "more samples", 60)
            lost = daemon.json("stop", "a")["groups"][0]["lost"]
        finally:
            busy.kill()
    inside = daemon.json("report", "a", "--since", f"@{since:.6f}", "--until", f"@{until:.6f}")
    assert (inside["samples"], inside["lost_share"], inside["gap_share"]) == (0, 1, 0)
    assert 0.4 * lost < inside["lost"] < lost == daemon.json("report", "a")["lost"]
    assert 0.5e9 < total(inside) < 1.1e9 * (until - since)
    after = daemon.json("report", "a", "--since", f"@{until:.6f}", "--until", f"@{until + 0.1:.6f}")
    assert total(after) < 0.12e9

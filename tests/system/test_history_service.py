"""Summaries under the daemon: by default, before retention, and never at the recorder's cost."""

import fcntl
import json
import os
import signal

import pytest

from harness import CTL, FAULT_GROUP, run, wait_for
from histories import database, delete_files, session, summarize
from sessions import hot, report
from supervised import descendants, proc_status
from test_disk import fill, small_disk  # noqa: F401

PATIENCE = 60


def start(daemon, on_demand, *words):
    daemon.ctl("start", "--name", "a", "-e", FAULT_GROUP, "-c", 1, "-g", "-p", on_demand.pid, *words)


def work(daemon, on_demand, files, faults=100):
    for _ in range(files):
        on_demand.do("fault", faults)
        daemon.ctl("rotate", "a")


def history(daemon):
    return daemon.json("status", "a")["history"]


def settled(daemon):
    wait_for(lambda: not history(daemon)["backlog_files"] and not summarizers(daemon), "summaries", PATIENCE)
    return history(daemon)


def summarizers(daemon):
    return list(descendants(daemon.process.pid, "perfrecd-summarize"))


class Held:
    """Holds up the summarizer, by the lock that it takes."""

    def __init__(self, daemon):
        (daemon.state / "a" / ".history").mkdir(exist_ok=True)
        self.fd = os.open(daemon.state / "a" / ".history", os.O_RDONLY)
        fcntl.flock(self.fd, fcntl.LOCK_EX)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.fd)


def test_it_is_on_by_default_and_outlives_the_files(daemon, on_demand):
    start(daemon, on_demand, "--keep-files", 2)
    work(daemon, on_demand, 6)
    samples = daemon.json("stop", "a")["groups"][0]["samples"]
    status = settled(daemon)
    assert status["missed_files"] == 0 and status["bytes"] > 0 and status["since"] <= status["until"]
    assert len(daemon.files("a")) == 2
    delete_files(daemon.state / "a")
    result = daemon.json("report", "a")
    assert (hot(result), result["samples"]) == (600, samples)
    assert "history" in daemon.ctl("status", "a").stdout

    daemon.ctl("remove", "a")
    assert not (daemon.state / "a").exists()


def test_status_says_when_the_limit_holds_less_than_the_aim(daemon, on_demand):
    folder = session(daemon.state / "a", range(0, 3 * 86400, 3600))
    assert "shortfall" not in summarize(folder)["folders"][0]
    start(daemon, on_demand, "--keep-history", "150K")
    work(daemon, on_demand, 1)
    daemon.ctl("stop", "a")
    shortfall = settled(daemon)["shortfall"]
    assert "0.0 of 7 days by the minute" in shortfall and "of 400" not in shortfall and "--keep-history" in shortfall
    assert shortfall in daemon.ctl("status").stdout and shortfall in daemon.ctl("status", "a").stdout
    assert "of 400 days by the day" in summarize(folder, "--keep-history", "1K")["folders"][0]["shortfall"]
    assert "shortfall" not in summarize(folder, "--keep-history", "1G")["folders"][0]


def test_no_history(daemon, on_demand):
    start(daemon, on_demand, "--no-history", "--keep-files", 1)
    work(daemon, on_demand, 3)
    assert "history" not in daemon.json("stop", "a")
    assert not (daemon.state / "a" / ".history").exists()


def test_files_wait_for_a_summarizer_that_is_slow_and_has_no_rights(daemon, on_demand):
    start(daemon, on_demand, "--keep-files", 1)
    with Held(daemon):
        work(daemon, on_demand, 4)
        wait_for(lambda: len(daemon.files("a")) == 1, "retention")
        assert history(daemon)["backlog_files"] == 4 and hot(report(daemon.state / "a")) == 400
        (pid,) = wait_for(lambda: summarizers(daemon), "the summarizer")
        wait_for(lambda: os.getpriority(os.PRIO_PROCESS, pid) >= 10, "its low priority")
        assert int(proc_status(pid)["CapPrm"], 16) == 0
        os.kill(pid, signal.SIGKILL)
        wait_for(lambda: "killed" in history(daemon).get("error", ""), "the error")
    wait_for(lambda: "error" not in history(daemon), "the next try", PATIENCE)
    assert settled(daemon)["missed_files"] == 0
    assert not list((daemon.state / "a" / ".history" / "waiting").iterdir())
    assert hot(report(daemon.state / "a")) == 400


def test_files_that_cannot_wait_are_counted(daemon, on_demand):
    start(daemon, on_demand, "--keep-files", 1)
    with Held(daemon):
        (daemon.state / "a" / ".history" / "waiting").touch()
        work(daemon, on_demand, 4)
        wait_for(lambda: history(daemon)["missed_files"] == 3, "the count")
    daemon.ctl("stop", "a")
    assert settled(daemon)["missed_files"] == 3
    assert hot(report(daemon.state / "a")) == 100


def test_a_restart_sums_what_was_left(daemon, on_demand):
    start(daemon, on_demand)
    with Held(daemon):
        work(daemon, on_demand, 2)
        assert daemon.end() == 0
    daemon.launch()
    assert settled(daemon)["bytes"] > 0
    delete_files(daemon.state / "a")
    assert hot(report(daemon.state / "a")) == 200


def test_snapshots_that_overlap_count_once_though_the_earlier_is_gone(daemon, on_demand):
    start(daemon, on_demand, "--overwrite", "--keep-files", 1)
    for _ in range(3):
        on_demand.do("fault", 100)
        daemon.ctl("snapshot", "a")
        settled(daemon)
    assert hot(report(daemon.state / "a")) == 300


def test_a_damaged_database_is_made_anew(daemon, on_demand):
    start(daemon, on_demand)
    work(daemon, on_demand, 1)
    settled(daemon)
    database(daemon.state / "a").write_bytes(b"damage" * 1000)
    work(daemon, on_demand, 1)
    daemon.ctl("stop", "a")
    wait_for(lambda: "damaged-1.db" in daemon.log.read_text(), "the message", PATIENCE)
    settled(daemon)
    delete_files(daemon.state / "a")
    assert hot(report(daemon.state / "a")) == 200


@pytest.mark.parametrize("floor", ["0", "4M"])
def test_a_full_disk_stops_summaries_and_not_the_recorder(launch, small_disk, on_demand, floor):  # noqa: F811
    inside, outside, wrapper = small_disk
    daemon = launch(f"[daemon]\nfree-floor = {floor}\n", state=inside / "state", wrapper=wrapper)
    start(daemon, on_demand, "--no-save-binaries")
    fill(outside)
    os.truncate(outside / "filler", (outside / "filler").stat().st_size - 60_000)
    work(daemon, on_demand, 1)
    wait_for(lambda: history(daemon).get("error"), "the error", PATIENCE)
    work(daemon, on_demand, 1)
    status = daemon.json("status", "a")
    assert (status["state"], status["groups"][0]["lost"]) == ("recording", 0)

    (outside / "filler").unlink()
    work(daemon, on_demand, 1)
    samples = daemon.json("stop", "a")["groups"][0]["samples"]
    wait_for(lambda: "error" not in history(daemon), "the next try", PATIENCE)
    missed = settled(daemon)["missed_files"]
    delete_files(outside / "state" / "a")
    assert not list((outside / "state" / "a" / ".history").glob("damaged*"))
    result = json.loads(run(*wrapper, CTL, "report", "--json", inside / "state" / "a").stdout)
    # Below the floor, each new file takes the place of an old one.
    assert result["files"] + missed >= 3 and (missed or result["samples"] == samples >= 300)

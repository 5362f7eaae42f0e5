"""A busy runtime at the defaults, once warm: all of the daemon's CPU time against the workload's."""

import subprocess
import time
from pathlib import Path

from harness import Daemon, wait_for
from recorders import family, row, scratch, text_of

WARM_UP, SECONDS = 4, 9
MOST_SHARE = 0.3


def cpu_seconds(pids: list[int]) -> float:
    return sum(int(text_of(path).partition(" ")[0] or 0)
               for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def measure(daemon: Daemon, name: str, pid: int) -> tuple[float, float]:
    """Gives our share in per cent, and the round trips to the inspector in a second."""
    def look() -> tuple[float, float, int]:
        trips = daemon.json("status", name)["runtimes"]["round_trips"]
        return cpu_seconds(family(daemon.process.pid)), cpu_seconds([pid]), trips

    daemon.ctl("start", "--name", name, "-e", "cpu-clock", "--call-graph", "auto", "-p", pid)
    wait_for(lambda: time.sleep(0.5) or daemon.json("status", name)["stacks"]["whole"], "whole stacks", 100)
    time.sleep(WARM_UP)
    before = look()
    time.sleep(SECONDS)
    ours, its, trips = (b - a for a, b in zip(before, look()))
    status = daemon.json("stop", name)
    assert status["runtimes"]["samples"] > 0.5 * status["groups"][0]["samples"], status
    assert status["runtimes"]["unnamed_frames"] < status["runtimes"]["samples"], status
    return 100 * ours / its, trips / SECONDS


def runtime_cost(case: str, words: list[object]) -> list[dict]:
    """The command prints a line when it is ready, and works until it is killed."""
    with scratch() as directory, subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE) as work:
        # A daemon for each, so that none is charged with summarizing an earlier session.
        daemon = Daemon(directory).launch()
        try:
            assert work.stdout and work.stdout.readline()
            share, trips = measure(daemon, "s", work.pid)
        finally:
            work.kill()
            daemon.end()
    return [row(case, "CPU of all our processes", "% of the workload's", [share], "limit", [MOST_SHARE], 1),
            row(case, "round trips", "a second", [trips])]

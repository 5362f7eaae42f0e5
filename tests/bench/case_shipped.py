"""The options of the config file's [session-system], on a cgroup of real work, once warm.

Every process of the daemon is counted for three minutes, and then through the session's stop and the summarizer's run
on those minutes. That overstates the summarizer, which otherwise starts once in ten minutes.
"""

import configparser
import contextlib
import re
import shlex
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

from harness import PERF, ROOT, Daemon, cgroup_root, perf, wait_for
from recorders import new_cgroup, resident_mib, row, scratch
from shipped import JAVA_WORK, PYTHON_WORK, running

WARM_UP, SECONDS = 30, 180
COPIES = 47
STEADY = (("sh", "-c", 'yes | /usr/bin/python3 -B "$0" 1000', ROOT / "tests/workloads/mixed.py"),
          ("sh", "-c", "xz -T1 </dev/urandom"))
# Its rarer functions go on turning up for minutes, and the other starts a process every few seconds.
PYTHON = ("/usr/bin/python3", "-c", PYTHON_WORK)
XZ = ("sh", "-c", "while cat /usr/bin/python3; do :; done | xz -T1")
JAVA = ("java", "Work.java")
# The name, the programs, and the most CPU time in per cent of theirs.
LOADS = (("Python and xz", STEADY, 0.10), ("varied Python and xz", (PYTHON, XZ), 0.10),
         ("those and Java", (PYTHON, XZ, JAVA), 0.3))
MOST_WAKE_UPS = 8


def shipped_options(cgroup: Path) -> str:
    config = configparser.ConfigParser(interpolation=None)
    config.read(ROOT / "conf/perfrecd.conf")
    words = shlex.split(config["session-system"]["run"])
    words.remove("-a")
    return shlex.join([*words, "-G", str(cgroup)])


def inside(cgroup: Path) -> tuple[str, ...]:
    return "sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', str(cgroup)


def cpu_seconds(cgroup: Path) -> float:
    return int(dict(map(str.split, (cgroup / "cpu.stat").read_text().splitlines()))["usage_usec"]) / 1e6


def wait_for_summaries(daemon: Daemon) -> dict:
    def status() -> dict | None:
        time.sleep(1.5)
        now = daemon.json("status", "system")
        return now if now["history"]["cpu_seconds"] and not now["history"]["backlog_files"] else None

    return wait_for(status, "the summarizer", timeout=60)


def copies_of_open_file(daemon: Daemon) -> Iterator[tuple[int, bytes]]:
    """With the time of each, at moments that fall anywhere between two writes."""
    for _ in range(COPIES):
        time.sleep(SECONDS / COPIES)
        with contextlib.suppress(FileNotFoundError):
            yield from ((time.monotonic_ns(), path.read_bytes()) for path in daemon.state.glob("system/*.open"))


def ages_of_last_samples(scratch_file: Path, copies: list[tuple[int, bytes]]) -> Iterator[float]:
    for moment, content in copies:
        scratch_file.write_bytes(content)
        for last in perf("script", "-i", scratch_file, "-G", "-F", "time").stdout.split()[-1:]:
            yield moment / 1e9 - float(last.strip(":"))


def measure(daemon: Daemon, ours: Path, theirs: Path) -> SimpleNamespace:
    words = (PERF, "stat", "-x,", "-a", "-e", "context-switches", "-G", ours.name)
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as counter:
        time.sleep(0.5)
        before = cpu_seconds(ours), cpu_seconds(theirs), time.monotonic()
        copies = list(copies_of_open_file(daemon))
        work, seconds = cpu_seconds(theirs) - before[1], time.monotonic() - before[2]
        resident = resident_mib(daemon.process.pid)
        daemon.ctl("stop", "system")
        status = wait_for_summaries(daemon)
        cpu = cpu_seconds(ours) - before[0]
        counter.send_signal(signal.SIGINT)
        switches = int(re.search(r"^(\d+),", counter.communicate()[1], re.M)[1])
    (group,) = status["groups"]
    return SimpleNamespace(share=100 * cpu / work, wake_ups=switches / seconds, resident=resident,
                           lost=100 * group["lost"] / group["samples"],
                           age=max(ages_of_last_samples(daemon.state.with_name("copy"), copies)))


def under_load(directory: Path, programs: tuple) -> SimpleNamespace:
    (directory / "Work.java").write_text(JAVA_WORK)
    with contextlib.ExitStack() as stack:
        ours, theirs = (stack.enter_context(new_cgroup(name)) for name in ("daemon", "work"))
        for words in programs:
            stack.enter_context(running(*inside(theirs), *words, cwd=directory))
        daemon = Daemon(directory, f"[session-system]\nrun = {shipped_options(theirs)}\n", wrapper=inside(ours))
        stack.callback(daemon.launch().end)
        time.sleep(WARM_UP)
        daemon.ctl("rotate", "system")
        wait_for_summaries(daemon)
        result = measure(daemon, ours, theirs)
        binaries = {each["binary"] for each in daemon.json("report", "system", "--children", "--limit", 5000)["rows"]}
    assert {"[python]", *["[java]"] * (JAVA in programs)} <= binaries, binaries
    return result


def run() -> list[dict]:
    root = cgroup_root()
    assert root and (root / "cgroup.controllers").exists(), "this case needs perf events on cgroup v2"
    rows = []
    for name, programs, most in LOADS:
        with scratch() as directory:
            result = under_load(directory, programs)
        case = f"shipped, {name}"
        rows += [row(case, "CPU of all our processes", "% of the workload's", [result.share], "limit", [most], 1),
                 row(case, "wake-ups", "a second", [result.wake_ups], "limit", [MOST_WAKE_UPS], 1),
                 row(case, "the open file is at most behind by", "s", [result.age], "limit", [1], 1),
                 row(case, "lost", "%", [result.lost]),
                 row(case, "resident", "MiB", [result.resident])]
    return rows

"""--call-graph auto in the daemon's sessions: groups, targets, rotation, and the tables' cache and process."""

import collections
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from callers import folded, is_cut, share, user_chains
from harness import BUILD, FAULT_GROUP, cgroup_root, perf, perf_samples, record, sealed_files, wait_for, workload
from skips import need_inherited_reads
from supervised import descendants

AUTO = ("-e", "cpu-clock", "-F", 499, "--call-graph", "auto")
WHOLE = r"^_start;.*\bmain;outer;by_callback;.+;compare;spin$"


@pytest.fixture
def busy():
    with subprocess.Popen([workload("stacks"), "60", "callback"]) as process:
        wait_for(lambda: "libc" in Path(f"/proc/{process.pid}/maps").read_text(), "the workload")
        yield process.pid
        process.kill()


def wait_for_samples(daemon, name, more=30):
    def samples():
        return daemon.json("status", name)["groups"][0]["samples"]

    goal = samples() + more
    wait_for(lambda: samples() >= goal, "samples", timeout=30)


def assert_whole(files):
    for path in files:
        stacks = [stack for stack in folded(user_chains([path])) if stack.endswith("spin")]
        assert stacks and share(stacks, WHOLE) == 1


@pytest.mark.parametrize("target", ["-p", "-t"])
def test_each_rotated_file_has_whole_stacks(daemon, busy, target):
    daemon.ctl("start", "--name", "s", *AUTO, target, busy)
    for verb in ("rotate", "rotate", "stop"):
        wait_for_samples(daemon, "s")
        daemon.ctl(verb, "s")
    assert len(daemon.files("s")) == 3
    assert_whole(daemon.files("s"))
    assert "% whole" in daemon.ctl("status", "s").stdout


@pytest.mark.usefixtures("root")
def test_a_cgroup_has_whole_stacks_and_keeps_its_name(daemon, busy):
    if not cgroup_root() or not os.access(cgroup_root(), os.W_OK):
        pytest.skip("needs a cgroup hierarchy that it may write to")
    cgroup = cgroup_root() / f"perfrecd-stacks-{os.getpid()}"
    cgroup.mkdir()
    try:
        (cgroup / "cgroup.procs").write_text(str(busy))
        daemon.ctl("start", "--name", "s", *AUTO, "-G", cgroup)
        wait_for_samples(daemon, "s")
        daemon.ctl("stop", "s")
    finally:
        (cgroup_root() / "cgroup.procs").write_text(str(busy))
        cgroup.rmdir()
    assert_whole(daemon.files("s"))
    assert cgroup.name in perf("report", "-i", *daemon.files("s"), "--stdio", "-g", "none", "-s", "cgroup").stdout


def test_the_timer_alone_drains_a_cgroups_stack_copies(daemon, cgroup):
    """Nothing is polled for them, and a flush interval brings more than 2 MiB."""
    with subprocess.Popen([workload("stacks"), "60", "callback"]) as work:
        try:
            (cgroup / "cgroup.procs").write_text(str(work.pid))
            os.sched_setaffinity(work.pid, {min(os.sched_getaffinity(0))})
            daemon.ctl("start", "--name", "s", "-N", *AUTO, "-F", 99, "-m", "2M", "-G", cgroup)
            time.sleep(2)
            status = daemon.json("stop", "s")
        finally:
            work.kill()
    assert status["groups"][0]["samples"] and not status["groups"][0]["lost"]
    assert "behind" not in status["stacks"]["cut"]


def test_an_inherited_group_keeps_its_totals(daemon, faults):
    need_inherited_reads()
    work = faults("-t", 2, "-p", 2, "-n", 3000)
    status = daemon.json("start", "--name", "s", "-e", FAULT_GROUP, "-c", 100, "--call-graph", "auto", "-p", work.pid)
    assert not status["fallbacks"]
    work.go()
    truth = work.truth()
    assert daemon.json("stop", "s")["groups"][0]["lost"] == 0
    sums = collections.Counter()
    for sample in perf_samples(*daemon.files("s")):
        sums[sample.tid, sample.event] += sample.period
    for tid, (_, every) in truth.items():
        # What a task does after its last sample on each CPU is in none.
        for event in ("page-faults", "minor-faults"):
            assert every - 100 * os.cpu_count() - 2 <= sums[tid, event] <= every + 100
    hot = [chain for chain in user_chains(daemon.files("s")) if chain[-1].symbol == "hot_faults"]
    assert len(hot) > 100 and not any(map(is_cut, hot))


def test_a_flight_recorder_writes_no_table_and_has_whole_stacks(daemon, busy):
    daemon.ctl("start", "--name", "s", *AUTO, "--overwrite", "-p", busy)
    wait_for_samples(daemon, "s")
    assert not list(daemon.state.rglob("unwind"))
    daemon.ctl("snapshot", "s")
    assert_whole(daemon.files("s"))


def test_a_table_is_made_once_and_again_if_it_is_damaged(daemon, busy):
    def tables(name):
        daemon.ctl("start", "--name", name, *AUTO, "-p", busy)
        wait_for_samples(daemon, name)
        books = daemon.json("stop", name)["stacks"]["tables"]
        assert_whole(daemon.files(name))
        return books

    assert tables("first")["made"] >= 2
    assert tables("second")["cached"] >= 2
    for path in daemon.state.glob(".debug/.build-id/*/*/unwind"):
        damaged = bytearray(path.read_bytes())
        damaged[len(damaged) // 2] ^= 1
        path.write_bytes(damaged)
    assert tables("third")["cached"] == 0
    assert tables("fourth")["cached"] >= 2


def test_the_table_maker_has_no_capability_and_is_replaced(daemon, busy):
    daemon.ctl("start", "--name", "s", *AUTO, "-p", busy)
    daemon.ctl("start", "--name", "idle", *AUTO, "-N", "-p", busy)
    for status in descendants(daemon.process.pid, "perfrecd-unwind").values():
        assert status["CapPrm"] == "0" * 16
    daemon.ctl("stop", "s")
    daemon.ctl("stop", "idle")
    wait_for(lambda: not descendants(daemon.process.pid, "perfrecd-unwind"), "the makers' end")

    os.kill(busy, signal.SIGSTOP)
    daemon.ctl("start", "--name", "again", *AUTO, "-N", "-p", busy)
    (maker,) = descendants(daemon.process.pid, "perfrecd-unwind")
    os.kill(maker, signal.SIGKILL)
    wait_for(lambda: "\nState:\tZ" in Path(f"/proc/{maker}/status").read_text(), "its death")
    os.kill(busy, signal.SIGCONT)
    wait_for_samples(daemon, "again")
    daemon.ctl("stop", "again")
    assert_whole(daemon.files("again"))


def test_the_helpers_start_where_the_worker_may_not_execute_its_program(root, launch, busy, scratch):
    program = Path(shutil.copy(BUILD / "perfrecd", scratch))
    os.chown(program, 65534, 65534)
    program.chmod(0o700)
    daemon = launch(build=scratch)
    daemon.ctl("start", "--name", "s", *AUTO, "-p", busy)
    wait_for_samples(daemon, "s")
    (reader,) = descendants(daemon.process.pid, "perfrecd-elf")
    assert Path(f"/proc/{reader}/cmdline").read_text().startswith(str(program))
    binaries = daemon.json("stop", "s")["binaries"]
    assert binaries["saved"] and not binaries["failed"]
    assert_whole(daemon.files("s"))


def test_a_limit_on_the_size_of_files_costs_no_table(launch, busy):
    daemon = launch(wrapper=("prlimit", "--fsize=65536"))
    daemon.ctl("start", "--name", "s", *AUTO, "-N", "-p", busy)
    wait_for(lambda: daemon.json("status", "s")["stacks"]["whole"] > 30, "whole stacks")


def test_samples_wait_for_a_table_only_so_long_and_none_is_lost(daemon, busy):
    os.kill(busy, signal.SIGSTOP)
    daemon.ctl("start", "--name", "s", *AUTO, "-N", "-p", busy)
    (maker,) = descendants(daemon.process.pid, "perfrecd-unwind")
    os.kill(maker, signal.SIGSTOP)
    try:
        os.kill(busy, signal.SIGCONT)
        wait_for_samples(daemon, "s")
        daemon.ctl("rotate", "s")
    finally:
        os.kill(maker, signal.SIGCONT)
    wait_for(lambda: daemon.json("status", "s")["stacks"]["whole"] > 30, "whole stacks")
    status = daemon.json("stop", "s")
    late = user_chains(daemon.files("s")[:1])
    assert all(map(is_cut, late)) and status["stacks"]["cut"]["table-late"] >= len(late) >= 30
    assert status["groups"][0]["lost"] == 0


@pytest.mark.usefixtures("may_record")
def test_a_recorder_that_is_behind_keeps_the_kernels_chain_and_books_it(scratch):
    """Unwinding 1,000 frames takes longer than a page fault with its sample."""
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs a CPU on which the rings fill while they are drained")

    def falls_behind():
        shutil.rmtree(scratch / "out", ignore_errors=True)
        status = record(scratch / "out", "-N", "-e", "page-faults", "-c", 1, "--call-graph", "auto", "--",
                        workload("faults"), "-t", 2, "-n", 3000, "-d", 1000)
        return status if status["stacks"]["cut"].get("behind") else None

    status = wait_for(falls_behind, "the recorder to fall behind", timeout=120)
    assert status["groups"][0]["samples"] + status["groups"][0]["lost"] >= 9000
    dump = perf("script", "-i", *sealed_files(scratch / "out"), "--max-stack", 130, "-F", "ip,dso").stdout
    assert len(re.findall(r" b0 \(\[truncated\]\)", dump)) == status["stacks"]["cut"]["behind"]

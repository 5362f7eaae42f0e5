"""What a worker keeps in memory follows its target, and not its uptime or the rest of the host."""

import ctypes
import mmap
import os
import platform
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import cgroup_root, preload, run, wait_for, workload
from sessions import OnDemand, hot

FAULTS = ("-e", "page-faults:u", "-c", 1, "--no-history")


def tracked(daemon, what):
    return daemon.json("status", "s")["tracked"][what]


def move(pid, cgroup):
    (cgroup / "cgroup.procs").write_text(str(pid))


def home():
    """The cgroup of this test, in the hierarchy that perf events use."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    paths = [path for _, names, path in lines if "perf_event" in names] or [path for n, _, path in lines if n == "0"]
    return cgroup_root() / paths[0].lstrip("/")


def test_a_cgroups_session_knows_nothing_of_the_processes_outside(cgroup, daemon, on_demand):
    move(on_demand.pid, cgroup)
    worker = daemon.json("start", "--name", "s", *FAULTS, "--cgroup", cgroup.name)["worker_pid"]
    os.kill(worker, signal.SIGSTOP)
    run(workload("remap"), 50000)
    os.kill(worker, signal.SIGCONT)
    status = daemon.json("status", "s")
    on_demand.close()
    assert (status["tracked"]["threads"], status["lost_sideband"]) == (1, 0)


@pytest.mark.parametrize("place", [".", "made/later"])
def test_a_process_that_is_moved_in_is_named_though_it_ends_before_its_samples_are_drained(cgroup, daemon, place):
    worker = daemon.json("start", "--name", "s", *FAULTS, "--cgroup", cgroup.name)["worker_pid"]
    work, known = OnDemand(), tracked(daemon, "files")
    try:
        (cgroup / place).mkdir(parents=True, exist_ok=True)
        move(work.pid, cgroup / place)
        wait_for(lambda: tracked(daemon, "files") > known, "its maps to be read")
        os.kill(worker, signal.SIGSTOP)
        work.do("fault", 100)
    finally:
        work.close()
        os.kill(worker, signal.SIGCONT)
        for path in [cgroup / "made/later", cgroup / "made"] * (place != "."):
            path.rmdir()
    daemon.ctl("stop", "s")
    assert hot(daemon.json("report", "s")) == 100
    (row,) = daemon.json("report", "s", "--by", "cgroup")["rows"]
    assert row["cgroup"] == os.path.normpath(f"/{cgroup.name}/{place}")


def test_a_process_that_comes_back_as_another_program_has_that_ones_names(cgroup, daemon, faults):
    work = faults(program=("sh", "-c", f"echo ready; read go; exec {workload('on_demand')}"))
    try:
        move(work.pid, cgroup)
        daemon.ctl("start", "--name", "s", *FAULTS, "--cgroup", cgroup.name)
        move(work.pid, home())
        work.go()
        assert work.process.stdout.readline() == "ready\n"
        move(work.pid, cgroup)
        daemon.ctl("status", "s")
        OnDemand.do(work, "fault", 100)
        daemon.ctl("stop", "s")
    finally:
        work.close()
    assert hot(daemon.json("report", "s", "--comm", "on_demand")) == 100


def samples_by(daemon, column):
    return {row[column]: row["samples"] for row in daemon.json("report", "s", "--by", column, "-n", 100)["rows"]}


def test_a_newcomer_is_found_with_no_watches_left(cgroup, launch):
    daemon, work = launch(env=preload("lacking_kernel", LACK="watches")), OnDemand()
    try:
        daemon.ctl("start", "--name", "s", *FAULTS, "--cgroup", cgroup.name)
        move(work.pid, cgroup)
        wait_for(lambda: tracked(daemon, "threads") == 1, "it to be found", 3)
    finally:
        work.close()
    assert "unwatched-cgroups" in str(daemon.json("stop", "s")["fallbacks"])


def test_what_ran_before_a_newcomers_exec_is_not_called_the_next_program(cgroup, daemon, faults):
    """It also forks a child that outlives the old program, so that one's maps cannot come from its parent."""
    child = f"(sleep 60 & echo $!; wait; :) & exec {workload('on_demand')}"
    work = faults(program=("sh", "-c", f"echo ready; read go; {child}"))
    worker = daemon.json("start", "--name", "s", *FAULTS, "--cgroup", cgroup.name)["worker_pid"]
    try:
        os.kill(worker, signal.SIGSTOP)
        move(work.pid, cgroup)
        work.go()
        sleeper = int(min(work.process.stdout.readline(), work.process.stdout.readline()))
        os.kill(worker, signal.SIGCONT)
        daemon.ctl("stop", "s")
        os.kill(sleeper, signal.SIGKILL)
    finally:
        work.close()
        wait_for(lambda: not (cgroup / "cgroup.procs").read_text(), "the cgroup to empty")
    rows = daemon.json("report", "s", "--by", "comm,binary", "-n", 100)["rows"]
    assert any(row["binary"].endswith("sh") for row in rows)
    assert {row["comm"] for row in rows if row["binary"] == "[unknown]"} == {f":{work.pid}"}


def test_code_that_a_thread_outside_the_cgroup_maps_has_its_name(scratch, cgroup, daemon, faults):
    work, inner = faults(program=(sys.executable, __file__, "swap_code", scratch)), cgroup / "inner"
    inner.mkdir()
    try:
        move(work.pid, cgroup)
        if (inner / "cgroup.type").exists():
            (inner / "cgroup.type").write_text("threaded")
        (inner / ("tasks" if (inner / "tasks").exists() else "cgroup.threads")).write_text(str(work.pid))
        daemon.ctl("start", "--name", "s", *FAULTS, "--cgroup", inner)
        OnDemand.do(work, "swap", 2)
        daemon.ctl("stop", "s")
    finally:
        work.close()
        inner.rmdir()
    assert [count for name, count in samples_by(daemon, "binary").items() if "piece" in name] == [1, 1]


def test_a_newcomers_sample_is_not_given_to_what_was_mapped_there_later(scratch, cgroup, daemon, faults):
    work = faults(program=(sys.executable, __file__, "swap_code", scratch))
    worker = daemon.json("start", "--name", "s", *FAULTS, "--cgroup", cgroup.name)["worker_pid"]
    try:
        os.kill(worker, signal.SIGSTOP)
        move(work.pid, cgroup)
        OnDemand.do(work, "swap", 2)
        os.kill(worker, signal.SIGCONT)
        daemon.ctl("stop", "s")
    finally:
        work.close()
    assert [count for name, count in samples_by(daemon, "binary").items() if "piece" in name] == [1]


def test_removed_cgroups_and_processes_that_left_are_forgotten_time_after_time(cgroup, daemon):
    """A sweep comes once a table has doubled and gained 256. The dead must not count towards the next."""
    status = daemon.json("start", "--name", "s", "-e", "cpu-clock", "--no-history", "--cgroup", cgroup.name)
    leaver = f"echo $$ >{cgroup}/cgroup.procs; for i in $(seq 300); do echo 0 >{home()}/cgroup.procs & done; wait"
    for _ in range(2):
        for n in range(300):
            (cgroup / str(n)).mkdir()
            (cgroup / str(n)).rmdir()
        run("sh", "-c", leaver)
        wait_for(lambda: tracked(daemon, "cgroups") < 256 and tracked(daemon, "threads") < 256, "a sweep")
    descriptors = Path(f"/proc/{status['worker_pid']}/fd")
    (inotify,) = (fd.name for fd in descriptors.iterdir() if os.path.realpath(fd).endswith("inotify"))
    assert (descriptors.with_name("fdinfo") / inotify).read_text().count("inotify wd:") == 2


def test_files_that_were_unmapped_are_forgotten_though_their_process_is_never_sampled(scratch, daemon, faults):
    work = faults(program=(sys.executable, __file__, "map_new_files", scratch))
    daemon.ctl("start", "--name", "s", "-e", "alignment-faults", "-c", 1, "--no-history", "-p", work.pid)
    for _ in range(6):
        OnDemand.do(work, "map", 300)
    wait_for(lambda: tracked(daemon, "files") < 1200, "its maps to be read again", 3)
    assert daemon.json("stop", "s")["lost_sideband"] == 0


def map_new_files(folder):
    """Each at an address of its own, as nothing reports an munmap."""
    libc, address = ctypes.CDLL(None), 1 << 33
    print("ready", flush=True)
    for line in sys.stdin:
        for _ in range(int(line.split()[1])):
            address += 1 << 16
            with open(folder / f"code{address}", "w+") as file:
                libc.mmap(ctypes.c_void_p(address), ctypes.c_size_t(1), mmap.PROT_READ | mmap.PROT_EXEC,
                          mmap.MAP_PRIVATE, file.fileno(), ctypes.c_long(0))
                libc.munmap(ctypes.c_void_p(address), ctypes.c_size_t(1))
        time.sleep(0.02)
        print("done", flush=True)


def swap_code(folder):
    """Takes a fault in one file after another, which a second thread maps at the same address."""
    libc, address, mapper, map_fixed = ctypes.CDLL(None), 1 << 33, ThreadPoolExecutor(1), 0x10

    def load(number):
        with open(folder / f"piece{number}", "w+b", buffering=0) as file:
            file.write(b"\xc3" if platform.machine() == "x86_64" else b"\xc0\x03\x5f\xd6")
            libc.mmap(ctypes.c_void_p(address), ctypes.c_size_t(1), mmap.PROT_READ | mmap.PROT_EXEC,
                      mmap.MAP_PRIVATE | map_fixed, file.fileno(), ctypes.c_long(0))

    mapper.submit(load, 0).result()
    print("ready", flush=True)
    for line in sys.stdin:
        for number in range(int(line.split()[1])):
            if number:
                mapper.submit(load, number).result()
            ctypes.CFUNCTYPE(None)(address)()
        print("done", flush=True)


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))

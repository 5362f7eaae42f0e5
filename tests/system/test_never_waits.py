"""The drain thread goes on while a mount, a process or the supervisor keeps the worker waiting."""

import os
import signal
import tempfile
import time
from pathlib import Path

import pytest

from hanging_mount import HangingMount
from harness import preload, wait_for, workload
from sessions import hot

FAULTS = ("-e", "page-faults:u", "-c", 1, "--no-history")
ROUNDS, EACH = 16, 2000


def fill_the_ring_thrice(on_demand):
    os.sched_setaffinity(on_demand.pid, {min(os.sched_getaffinity(0))})
    for _ in range(ROUNDS):
        on_demand.do("fault", EACH)
        time.sleep(0.005)


def test_the_rings_are_drained_while_a_file_gives_no_answer(root, scratch, daemon, faults, on_demand):
    mount = HangingMount(scratch, workload("faults"))
    try:
        if not mount.works:
            pytest.skip("needs FUSE")
        stuck = faults(program=(*mount.enter, mount.folder / "p", "-w", "-l", "-n", 10))
        daemon.ctl("start", "--name", "s", *FAULTS, "-m", "512K", "-p", f"{stuck.pid},{on_demand.pid}")
        mount.switch.write_text("all")
        stuck.go()
        wait_for(mount.hung.exists, "the worker to open the file")
        fill_the_ring_thrice(on_demand)
        assert daemon.json("status", "s")["groups"][0]["lost"] == 0
        mount.switch.write_text("")
        stuck.truth()
        assert daemon.json("stop", "s")["groups"][0]["lost"] == 0
    finally:
        mount.close()
    assert hot(daemon.json("report", "s")) == ROUNDS * EACH + 10


def test_the_rings_are_drained_while_a_process_does_not_show_its_maps(scratch, launch, faults, on_demand):
    """Its maps are read again after a loss in the side band. Until they come, those that were known serve."""
    flag, mark = scratch / "hold", scratch / "held"
    daemon = launch(env=preload("held_maps", HELD_WHILE=flag, HELD_MARK=mark))
    flood = faults(program=("sh", "-c", f"echo ready; read go; exec {workload('remap')} 50000"))
    status = daemon.json("start", "--name", "s", *FAULTS, "-m", "512K", "-p", f"{flood.pid},{on_demand.pid}")
    os.kill(status["worker_pid"], signal.SIGSTOP)
    flood.go()
    flood.process.wait()
    flag.touch()
    os.kill(status["worker_pid"], signal.SIGCONT)
    assert daemon.json("status", "s")["lost_sideband"]
    on_demand.do("fault", 1)
    wait_for(mark.exists, "the worker to read the maps")
    fill_the_ring_thrice(on_demand)
    wait_for(lambda: "late-mappings" in str(daemon.json("status", "s")["fallbacks"]), "word of it")
    assert daemon.json("stop", "s")["groups"][0]["lost"] == 0
    assert hot(daemon.json("report", "s")) == ROUNDS * EACH + 1


def test_the_rings_are_drained_while_the_stack_of_a_wait_cannot_be_read(root, scratch, launch, on_demand):
    flag, mark = scratch / "hold", scratch / "held"
    daemon = launch(env=preload("held_maps", HELD_WHILE=flag, HELD_MARK=mark))
    daemon.ctl("start", "--name", "s", *FAULTS, "--off-cpu", "-m", "512K", "-p", on_demand.pid)
    flag.touch()
    on_demand.do("fault", 1)
    wait_for(mark.exists, "the worker to read the stack")
    fill_the_ring_thrice(on_demand)
    status = daemon.json("status", "s")
    flag.unlink()
    assert status["groups"][0]["samples"] > ROUNDS * EACH and status["groups"][0]["lost"] == 0


def test_files_are_written_while_the_supervisor_is_stopped(launch, on_demand):
    """Each sealed file is a message, and the channel has room for about a hundred."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as state:
        daemon = launch("[daemon]\nfree-floor = 0\n", state=Path(state))
        worker = daemon.json("start", "--name", "s", *FAULTS, "--no-save-binaries", "-p", on_demand.pid)["worker_pid"]
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            deadline = time.monotonic() + 10
            while len(os.listdir(daemon.state / "s")) < 300:
                assert time.monotonic() < deadline
                on_demand.do("fault", 1)
                os.kill(worker, signal.SIGUSR2)
                time.sleep(0.001)
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        assert daemon.json("stop", "s")["files"] == len(daemon.files("s"))
        assert daemon.end() == 0

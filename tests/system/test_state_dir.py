"""The daemon keeps its state directory, lock and socket, whatever becomes of them."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from harness import BUILD, CTL, leader_samples, preload, run, sealed_files, wait_for
from stores import ENVIRONMENT, PROBE, StandIn, await_upload, file_name, place, section, write_keys
from supervised import QUIET, ask, await_status, standing_still, states


def second_daemon(daemon, scratch):
    return run(BUILD / "perfrecd", "--config", "/dev/null", "--socket", scratch / "second",
               "--state-dir", daemon.state, status=1, timeout=60).stderr


def hot_faults(files):
    return sum(s.symbol == "hot_faults" for s in leader_samples(files))


def empty(state):
    for each in state.iterdir():
        shutil.rmtree(each) if each.is_dir() else each.unlink()


def swap(state):
    state.rename(state.with_name("old"))
    state.mkdir()


MISHAPS = {
    "deleted": shutil.rmtree,
    "emptied": empty,
    "moved": lambda state: state.rename(state.with_name("old")),
    "swapped": swap,
    "parent moved": lambda state: state.parent.rename(state.parent.with_name("old")),
    "sessions deleted": lambda state: shutil.rmtree(state / ".sessions"),
}


@pytest.mark.parametrize("mishap", MISHAPS)
def test_it_is_made_anew_with_its_sessions(launch, faults, scratch, mishap):
    daemon, load = launch(state=scratch / "above" / "state"), faults("-n", 700, "-l")
    for name in ("running", "paused", "stopped"):
        daemon.ctl("start", "--name", name, *QUIET, "-p", load.pid)
    daemon.ctl("pause", "paused")
    daemon.ctl("stop", "stopped")
    worker = ask(daemon, "status", name="running")["worker_pid"]
    wait_for(lambda: len(list(daemon.state.glob(".sessions/*.counts"))) == 3, "the counts")

    with standing_still(daemon):
        MISHAPS[mishap](daemon.state)
    wait_for(lambda: len(list(daemon.state.glob(".sessions/*.json"))) == 3, "the sessions", 30)
    wait_for(lambda: ask(daemon, "status", name="running").get("worker_pid", worker) != worker, "a worker", 30)
    await_status(daemon, "running", state="recording", restarts=0)
    assert "made anew" in daemon.log.read_text()
    load.go()
    load.truth()
    daemon.ctl("rotate", "running")
    assert hot_faults(daemon.files("running")) == 700
    daemon.end(signal.SIGKILL)
    await_status(daemon.launch(), "running", state="recording")
    await_status(daemon, "paused", state="paused")
    assert states(daemon)["stopped"] == "stopped"


def test_the_open_files_samples_are_kept(launch, faults):
    for mishap in ("deleted", "moved"):
        daemon, load = launch(), faults("-n", 700, "-l")
        daemon.ctl("start", "--name", "a", *QUIET, "-p", load.pid)
        load.go()
        load.truth()
        with standing_still(daemon):
            MISHAPS[mishap](daemon.state)
        wait_for(lambda: "made anew" in daemon.log.read_text(), "the new directory", 30)
        (group,) = daemon.json("stop", "a")["groups"]
        kept = daemon.files("a") + sealed_files(daemon.state.with_name("old") / "a")
        assert (hot_faults(kept), group["lost"]) == (700, 0)
        assert len(leader_samples(kept)) == group["samples"]


@pytest.mark.parametrize("gone", [".", ".sessions/.lock", ".sessions/a.json"])
def test_it_is_locked_again(daemon, faults, scratch, gone):
    daemon.ctl("start", "--name", "a", *QUIET, "-p", faults().pid)
    path = daemon.state / gone
    path.rename(scratch / "old") if gone == "." else path.unlink()
    wait_for(lambda: all((daemon.state / ".sessions" / n).exists() for n in (".lock", "a.json")), "its files")
    assert "another perfrecd is already using" in second_daemon(daemon, scratch)


def test_a_start_or_an_exit_right_after_a_move_is_saved(daemon, faults, scratch):
    daemon.state.rename(scratch / "first")
    daemon.ctl("start", "--name", "a", *QUIET, "-p", faults().pid)
    assert (daemon.state / ".sessions/a.json").exists()
    daemon.state.rename(scratch / "second")
    assert daemon.end() == 0
    await_status(daemon.launch(), "a", state="recording")


def test_a_directory_that_cannot_be_made_is_reported_until_it_can(daemon, faults, scratch):
    start = ("start", "--name", "a", *QUIET, "-p", faults().pid)
    daemon.state.rename(scratch / "old")
    daemon.state.touch()
    assert "not a directory" in daemon.ctl(*start, status=1).stderr
    assert "sessions cannot be saved" in daemon.json("status")["state_error"]
    assert "sessions cannot be saved" in daemon.ctl("status").stdout
    daemon.state.unlink()
    wait_for(lambda: "state_error" not in ask(daemon, "status"), "the error to pass")
    daemon.ctl(*start)


def test_a_socket_that_went_with_it_is_made_anew(launch, scratch):
    daemon = launch()
    with standing_still(daemon):
        shutil.rmtree(daemon.state.parent)
    wait_for(lambda: not daemon.ctl("status", status=None).returncode, "the socket")


def test_upload_goes_on_from_the_new_directory(launch, scratch):
    store = StandIn()
    try:
        daemon = launch(section(store.url, write_keys(scratch / "keys")), env=ENVIRONMENT)
        await_upload(daemon, state="idle")
        daemon.state.rename(scratch / "old")
        wait_for(lambda: "made anew" in daemon.log.read_text(), "the new directory")
        place(daemon, f"s/{file_name(1)}", b"new")
        await_upload(daemon, state="idle", uploaded_files=1)
        assert [content for name, content in store.objects.items() if not name.endswith(PROBE)] == [b"new"]
    finally:
        store.close()


def test_a_dead_daemons_child_keeps_neither_lock_nor_socket(launch, faults, scratch):
    daemon = launch(env=preload("slow_call", HOLD_CLOSEFROM=scratch / "fork"))
    worker = daemon.json("start", "--name", "a", *QUIET, "-p", faults().pid)["worker_pid"]
    (scratch / "fork").touch()
    os.kill(worker, signal.SIGKILL)
    wait_for((scratch / "fork.held").exists, "a child that has closed nothing yet")
    daemon.end(signal.SIGKILL)
    await_status(daemon.launch(), "a", state="recording")
    assert (scratch / "fork.held").exists()


def test_the_socket_of_a_server_in_the_background_is_left_alone(scratch):
    serve = ("import os, socket; s = socket.socket(socket.AF_UNIX); s.bind('second'); s.listen(); s.settimeout(60)\n"
             "if not os.fork(): os.closerange(0, 3); s.accept()[0].recv(1)")
    run(sys.executable, "-c", serve, cwd=scratch)
    done = run(BUILD / "perfrecd", "--config", "/dev/null", "--socket", scratch / "second",
               "--state-dir", scratch / "state", status=1, timeout=60)
    assert "already listening" in done.stderr


def test_a_start_waits_for_the_removal_of_its_namesake(launch, faults, scratch):
    daemon = launch(env=preload("slow_call", HOLD_UNLINK=scratch / "unlink"))
    before, after = faults("-n", 300, "-l"), faults("-n", 500, "-l")
    daemon.ctl("start", "--name", "a", *QUIET, "-p", before.pid)
    before.go()
    before.truth()
    daemon.ctl("stop", "a")

    def in_background(*words):
        return subprocess.Popen([str(w) for w in (CTL, "--socket", daemon.socket, *words)], stdout=subprocess.DEVNULL)

    (scratch / "unlink").touch()
    remove = in_background("remove", "a")
    wait_for((scratch / "unlink.held").exists, "the removal")
    start = in_background("start", "--name", "a", *QUIET, "-p", after.pid)
    wait_for(lambda: states(daemon) == {"a": "starting"}, "the start")
    # Longer than a worker waits for another's lock.
    time.sleep(2.5)
    assert states(daemon) == {"a": "starting"}
    (scratch / "unlink.held").unlink()
    assert (remove.wait(30), start.wait(30)) == (0, 0)
    after.go()
    after.truth()
    daemon.ctl("stop", "a")
    assert hot_faults(daemon.files("a")) == 500

"""The supervisor: its verbs, and sessions across restarts, reloads and failures."""

import contextlib
import ctypes
import json
import os
import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BUILD, CTL, FAULT_GROUP, ctl, perf_samples, run, wait_for, workload
from supervised import QUIET, ask, await_status, children, is_gone, proc_status, send_bytes, states

PTRACE_SEIZE = 0x4206


@pytest.fixture
def busy(faults):
    """A process that takes page faults steadily for as long as a test lasts."""
    started = faults("-n", 600000, "-s", 120)
    started.go()
    return started


def start(daemon, name, target, *options):
    return daemon.json("start", "--name", name, *QUIET, "-p", target.pid, *options)


def samples(daemon, name):
    return ask(daemon, "status", name=name)["groups"][0]["samples"]


def rotate_with_samples(daemon, name):
    before = samples(daemon, name)
    wait_for(lambda: samples(daemon, name) > before + 500, "more samples")
    return daemon.ctl("rotate", name).stdout.strip()


def section(name, target, options=""):
    return f"[session-{name}]\nrun = -e page-faults:u -c 1 -N -p {target.pid} {options}\n"


def test_a_session_from_start_to_remove(daemon, faults):
    load = faults("-t", 2, "-n", 2000, "-l")
    started = daemon.json("start", "--group", FAULT_GROUP, "-c", 1, "-p", load.pid, "-N")
    name = started["name"]
    assert started["state"] == "recording"
    assert started["groups"][0]["members"] == ["minor-faults"]
    load.go()
    load.truth()
    first = daemon.ctl("rotate", name).stdout.strip()
    assert "still running" in daemon.ctl("remove", name, status=1).stderr

    stopped = daemon.json("stop", name)
    files = daemon.files(name)
    in_files = [s for f in files for s in perf_samples(f) if s.event.startswith("page-faults")]
    assert sum(s.symbol == "hot_faults" for s in in_files) == 6000
    assert (stopped["state"], stopped["files"]) == ("stopped", len(files))
    assert stopped["groups"][0]["samples"] == len(in_files)
    assert stopped["bytes"] == sum(f.stat().st_size for f in files)
    assert daemon.ctl("files", name).stdout.split() == [str(f) for f in files]
    assert first == str(files[0])
    assert daemon.json("stop", name)["groups"] == stopped["groups"]
    assert name in daemon.ctl("status").stdout

    (daemon.state / name / "notes.txt").touch()
    assert daemon.json("remove", name)["deleted_files"] == len(files)
    assert [p.name for p in (daemon.state / name).iterdir()] == ["notes.txt"]
    daemon.end()
    assert states(daemon.launch()) == {}


def test_a_command_is_the_clients_and_is_not_waited_for(daemon):
    words = [CTL, "--socket", daemon.socket, "start", "--name", "cmd", *QUIET, "--",
             workload("faults"), "-w", "-n", 3000]
    with subprocess.Popen([str(w) for w in words], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as client:
        assert client.wait(timeout=30) == 0
        assert states(daemon) == {"cmd": "recording"}
        client.stdin.close()
        await_status(daemon, "cmd", state="stopped", reason="target-exited")
    hot = [s for f in daemon.files("cmd") for s in perf_samples(f) if s.symbol == "hot_faults"]
    assert len(hot) == 3000


def test_a_session_whose_command_has_exited_is_stopped_only_once_its_file_is_sealed(daemon):
    for name in map("s{}".format, range(20)):
        daemon.ctl("start", "--name", name, "-e", "page-faults", "-c", 1, "--no-history", "--", workload("faults"))
        assert await_status(daemon, name, state="stopped")["files"] == 1


@pytest.mark.parametrize("words, status, cause", [
    (["--name", "a/b"], 2, "not a valid session name"),
    (["--name", "x", "-e", "page-fualts"], None, "page-fualts"),
    (["--name", "x", "-p", 4194303], 1, "4194303"),
    (["--name", "x", "-o", "/tmp"], 2, "-o"),
    (["--name", "x", *QUIET, "--", "no-such-program"], 1, "cannot run 'no-such-program'"),
])
def test_a_bad_start_leaves_nothing(daemon, words, status, cause):
    done = daemon.ctl("start", *words, status=status)
    assert done.returncode and cause in done.stderr
    assert states(daemon) == {}
    assert not (daemon.state / "x").exists()


def test_names(daemon, busy, scratch):
    start(daemon, "a", busy)
    assert "already in use" in daemon.ctl("start", "--name", "a", status=1).stderr
    assert "no session 'b'" in daemon.ctl("stop", "b", status=1).stderr
    daemon.ctl("stop", status=2)
    assert "systemctl start" in ctl("--socket", scratch / "none", "status", status=1).stderr

    first = rotate_with_samples(daemon, "a")
    before = daemon.json("stop", "a")
    daemon.ctl("start", "--name", "a", "-p", 4194303, status=1)
    assert daemon.json("status", "a")["groups"] == before["groups"]
    assert start(daemon, "a", busy)["state"] == "recording"
    assert rotate_with_samples(daemon, "a") > first == str(daemon.files("a")[0])


def test_sessions_outlive_the_daemon(daemon, busy):
    for name in ("on", "held", "off"):
        start(daemon, name, busy)
    start(daemon, "timed", busy, "--duration", "3s")
    ends = daemon.json("status", "timed")["ends"]
    assert daemon.json("pause", "held")["state"] == "paused"
    daemon.ctl("stop", "off")
    rotate_with_samples(daemon, "on")
    assert daemon.end() == 0
    assert not list(daemon.state.glob("*/*.open"))

    now = states(daemon.launch())
    assert [now[name] for name in ("on", "held", "off")] == ["recording", "paused", "stopped"]
    held = samples(daemon, "held")
    rotate_with_samples(daemon, "on")
    assert samples(daemon, "held") == held
    daemon.ctl("resume", "held")
    wait_for(lambda: samples(daemon, "held") > held, "samples after resume")
    assert daemon.json("stop", "on")["groups"][0]["samples"] == sum(
        len(perf_samples(f)) for f in daemon.files("on"))
    assert await_status(daemon, "timed", state="stopped", reason="duration")["ends"] == ends


@pytest.mark.parametrize("edit", [
    lambda identity: identity["tasks"][0].update(start_time=identity["tasks"][0]["start_time"] - 1),
    lambda identity: identity.update(boot_id="an earlier boot"),
], ids=["other-start-time", "other-boot"])
def test_a_reused_pid_is_not_recorded(daemon, busy, edit):
    start(daemon, "a", busy)
    daemon.end()
    path = daemon.state / ".sessions" / "a.json"
    state = json.loads(path.read_text())
    edit(state["identity"])
    path.write_text(json.dumps(state))
    status = daemon.launch().json("status", "a")
    assert (status["state"], status["reason"]) == ("stopped", "target-exited")


def test_unreadable_state_files_hold_up_nothing(daemon, busy):
    start(daemon, "a", busy)
    daemon.end()
    (daemon.state / ".sessions" / "torn.json").write_text('{"version": 1, "ori')
    (daemon.state / ".sessions" / "later.json").write_text('{"version": 99}')
    assert states(daemon.launch()) == {"a": "recording"}
    assert "damaged" in daemon.log.read_text() and "later release" in daemon.log.read_text()


def test_a_killed_worker_is_replaced_and_follows_the_children(daemon, faults):
    load = faults("-p", 1, "-n", 600000, "-s", 120)
    worker = start(daemon, "a", load)["worker_pid"]
    load.go()
    rotate_with_samples(daemon, "a")
    before = samples(daemon, "a")
    (child,) = children(load.pid)
    try:
        os.kill(worker, signal.SIGKILL)
        status = await_status(daemon, "a", state="recording", restarts=1)
        assert "signal 9" in status["error"] and status["groups"][0]["samples"] >= before
        assert child in {s.pid for s in perf_samples(rotate_with_samples(daemon, "a"))}
    finally:
        os.kill(child, signal.SIGKILL)


def test_a_worker_that_dies_under_a_tracer_is_replaced(root, daemon, busy):
    worker = start(daemon, "a", busy)["worker_pid"]
    assert ctypes.CDLL(None).ptrace(PTRACE_SEIZE, worker, None, None) == 0
    os.kill(worker, signal.SIGKILL)
    wait_for(lambda: is_gone(worker), "the worker to die")
    # Once it has answered, the daemon has seen all that came before.
    restarts = ask(daemon, "status", name="a")["restarts"]
    os.waitpid(worker, 0)
    assert restarts == 0
    await_status(daemon, "a", timeout=10, state="recording", restarts=1)


def test_a_failing_session_backs_off_and_shows_why(launch):
    began = time.monotonic()
    daemon = launch("[session-bad]\nrun = -e page-fualts\n")
    status = await_status(daemon, "bad", state="failed", restarts=3)
    assert "page-fualts" in status["error"]
    assert time.monotonic() - began >= 0.25 + 0.5 + 1


def test_a_frozen_worker_holds_up_nothing(daemon, busy):
    os.kill(start(daemon, "frozen", busy)["worker_pid"], signal.SIGSTOP)
    start(daemon, "fine", busy)
    assert [s.get("stale") for s in daemon.json("status")["sessions"]] == [True, None]
    assert daemon.json("stop", "frozen")["state"] == "stopped"


def test_one_daemon_a_state_directory_and_socket(daemon, scratch):
    words = (BUILD / "perfrecd", "--config", "/dev/null")
    assert "already using" in run(*words, "--socket", scratch / "s", "--state-dir", daemon.state,
                                  status=1).stderr
    assert "already listening" in run(*words, "--socket", daemon.socket, "--state-dir",
                                      scratch / "other", status=1).stderr
    assert daemon.json("status")["pid"] == daemon.process.pid


def test_workers_die_with_the_daemon(daemon, busy):
    worker = start(daemon, "a", busy)["worker_pid"]
    os.kill(worker, signal.SIGSTOP)
    daemon.end(signal.SIGKILL)
    wait_for(lambda: is_gone(worker), "the worker to die")


def test_an_idle_daemon_does_not_wake(daemon, busy):
    start(daemon, "a", busy)
    daemon.ctl("stop", "a")

    def sleeps_through():
        before = proc_status(daemon.process.pid)["voluntary_ctxt_switches"]
        time.sleep(1.5)
        return proc_status(daemon.process.pid)["voluntary_ctxt_switches"] == before

    wait_for(sleeps_through, "the daemon to go quiet")


def test_reload_touches_only_what_changed(launch, busy):
    daemon = launch(section("same", busy) + section("edited", busy) + section("gone", busy))
    before = {s["name"]: s["worker_pid"] for s in daemon.json("status")["sessions"]}
    daemon.config.write_text(
        section("new", busy) + section("same", busy) + section("edited", busy, "-g"))
    assert daemon.json("reload") == {"started": ["new"], "restarted": ["edited"], "stopped": ["gone"]}
    after = {s["name"]: s["worker_pid"] for s in daemon.json("status")["sessions"]}
    assert set(after) == {"new", "same", "edited"}
    assert after["same"] == before["same"] and after["edited"] != before["edited"]
    assert not list((daemon.state / "gone").glob("*.open"))

    for bad in ("--bogus", "-e page-fualts", "'open", "-- id"):
        daemon.config.write_text("\n" + section("same", busy, bad))
        assert "perfrecd.conf:3:" in daemon.ctl("reload", status=1).stderr
        assert {s["name"]: s["worker_pid"] for s in daemon.json("status")["sessions"]} == after

    daemon.config.write_text(section("same", busy))
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: states(daemon) == {"same": "recording"}, "the reload")
    daemon.ctl("stop", "same")
    assert "defined in the config" in daemon.ctl("remove", "same", status=1).stderr
    assert daemon.json("start", "--name", "same")["options"][-1] == str(busy.pid)


def test_a_perf_daemon_config_works_as_it_stands(scratch, busy, may_record):
    (scratch / "perfconfig").write_text(
        f"[report]\n\tchildren = false\n[daemon]\nbase={scratch}/base\n\n[session-faults]\n"
        f"run = -m 1M -e page-faults -c 1 --overwrite --switch-output -N -p {busy.pid}\n")
    words = [BUILD / "perfrecd", "--config", scratch / "perfconfig", "--socket", scratch / "s"]
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as process:
        try:
            def has_samples():
                done = ctl("--socket", scratch / "s", "--json", "status", "faults", status=None)
                return done.stdout and any(g["samples"] for g in json.loads(done.stdout)["groups"])

            wait_for(has_samples, "samples")
            process.send_signal(signal.SIGUSR2)
            files = wait_for(lambda: list(scratch.glob("base/faults/*.perf.data")), "a snapshot")
            assert perf_samples(files[0])
            assert perf_samples(ctl("--socket", scratch / "s", "snapshot", "faults", "--after",
                                    "200ms").stdout.strip())
        finally:
            process.terminate()


def test_the_total_takes_the_oldest_files_of_any_session(launch, busy):
    daemon = launch("[daemon]\nfree-floor = 0\n")
    start(daemon, "old", busy, "--no-compress")
    for _ in range(3):
        rotate_with_samples(daemon, "old")
    daemon.ctl("stop", "old")
    start(daemon, "new", busy, "--no-compress")
    kept = [rotate_with_samples(daemon, "new") for _ in range(2)]
    daemon.ctl("stop", "new")
    old = daemon.files("old")
    strangers = [daemon.state / "old" / "mine.perf.data", daemon.state / "copy" / old[0].name,
                 daemon.state / ".debug" / "binary"]
    for path in strangers:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(bytes(100000))

    total = 100000 + sum(f.stat().st_size for f in old[1:] + daemon.files("new")) - 1
    daemon.end()
    daemon.config.write_text(f"[daemon]\nfree-floor = 0\ntotal-size = {total}B\n")
    daemon.launch()
    wait_for(lambda: not old[1].exists(), "the total to be applied")
    assert not old[0].exists() and old[-1].exists()
    assert all(os.path.exists(path) for path in strangers + kept)

    start(daemon, "new", busy, "--no-compress")
    wait_for(lambda: rotate_with_samples(daemon, "new") and not old[-1].exists(), "more to go", 30)


def test_a_stopped_sessions_files_still_expire(daemon, busy):
    start(daemon, "a", busy, "--keep-age", "3s")
    path = rotate_with_samples(daemon, "a")
    sealed = os.stat(path).st_mtime
    daemon.ctl("stop", "a")
    wait_for(lambda: not os.path.exists(path), "the file to expire")
    assert time.time() - sealed >= 3
    await_status(daemon, "a", files=0, bytes=0)


def test_below_the_floor_history_stays_but_does_not_grow(launch, busy):
    daemon = launch("[daemon]\nfree-floor = 0\n")
    start(daemon, "a", busy)
    for _ in range(8):
        rotate_with_samples(daemon, "a")
    daemon.config.write_text("[daemon]\nfree-floor = 100%\n")
    assert daemon.json("reload")["restarted"] == ["a"]
    footprint = daemon.json("status", "a")["bytes"]
    for _ in range(4):
        newest = rotate_with_samples(daemon, "a")
    wait_for(lambda: daemon.json("status", "a")["bytes"] <= footprint, "retention")
    assert os.path.exists(newest) and len(daemon.files("a")) > 1


def test_verbs_in_any_order_at_once(daemon, faults):
    """Whatever the order, every request is answered and the daemon ends up consistent."""
    target = faults()
    options = [str(w) for w in (*QUIET, "-p", target.pid)]
    verbs = "start start bad-start stop rotate pause resume status remove reload kill".split()

    def act(seed):
        chance = random.Random(seed)
        for _ in range(100):
            verb, name = chance.choice(verbs), chance.choice("abc")
            request = {"verb": verb, "name": name, "force": True, "options": options}
            if verb == "bad-start":
                request.update(verb="start", options=["-p", "4194303"])
            elif verb == "reload":
                draft = daemon.config.with_suffix(f".{seed}")
                draft.write_text(f"[daemon]\nsync-interval = {chance.randint(1, 2)}\n" + chance.choice(
                    ["", section("c", target), section("c", target, "-g")]))
                draft.rename(daemon.config)
            elif verb == "kill":
                request["verb"] = "status"
            reply = send_bytes(daemon, json.dumps(request).encode() + b"\n")
            if verb == "kill" and "worker_pid" in reply.get("result", {}):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(reply["result"]["worker_pid"], signal.SIGKILL)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(act, range(6)))
    for name in states(daemon):
        daemon.ctl("stop", name)
    assert set(states(daemon).values()) <= {"stopped"}
    wait_for(lambda: not list(daemon.state.glob("*/*.open")), "recovery")
    assert daemon.end() == 0

"""The programs that have a network can do their own job, and nothing to the daemon."""

import ctypes
import json
import os
import re
import shutil
import signal
import socket
import subprocess

import pytest

from harness import BUILD, ctl, preload, wait_for
from scraping import free_port, key, scrape
from stores import await_upload, section, write_keys
from supervised import QUIET, ask, await_status

LANDLOCK_CREATE_RULESET, LANDLOCK_VERSION = 444, 1


def allowed(daemon, pid):
    """What overreach.so could do from inside the process."""
    os.kill(pid, signal.SIGURG)
    wait_for(lambda: "tried rename" in daemon.log.read_text(), "the tries")
    tries = dict(re.findall(r"tried (\w+): (\w+)", daemon.log.read_text()))
    assert len(tries) == 6
    return {what for what, outcome in tries.items() if outcome == "allowed"}


@pytest.fixture
def with_companion(launch, faults, scratch):
    def start(config):
        daemon = launch(config, env=preload("overreach", OVERREACH=scratch / "d0"))
        daemon.ctl("start", "--name", "a", *QUIET, "-p", faults().pid)
        return daemon, ask(daemon, "status")["companions"][0]["pid"]

    return start


@pytest.mark.skipif("PERFRECD_NO_SANDBOX" in os.environ, reason="the sandbox is switched off")
def test_the_metrics_program_reads_status_and_nothing_else(with_companion):
    port = free_port()
    daemon, pid = with_companion(f"[metrics]\nlisten = {port}\n")
    assert scrape(port)[key("session_state", session="a", state="recording")] == 1
    assert allowed(daemon, pid) == set()


def test_the_uploader_reads_and_cannot_touch_the_daemon(with_companion, scratch):
    daemon, pid = with_companion(section(f"http://127.0.0.1:{free_port()}", write_keys(scratch / "keys")))
    await_upload(daemon, state="idle")
    if ctypes.CDLL(None).syscall(LANDLOCK_CREATE_RULESET, None, 0, LANDLOCK_VERSION) > 0:
        assert allowed(daemon, pid) == {"read"}
    else:
        assert allowed(daemon, pid) == {"read", "write", "rename"}
        assert "perfrecd-upload can change all that its user owns" in daemon.log.read_text()


def test_a_late_answer_is_not_served_as_a_fresh_one(launch, faults):
    port = free_port()
    daemon = launch(f"[metrics]\nlisten = {port}\n")
    assert scrape(port)[key("up")] == 1
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        wait_for(lambda: not scrape(port)[key("up")], "the daemon to be down", 30)
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    daemon.ctl("start", "--name", "a", *QUIET, "-p", faults().pid)
    await_status(daemon, "a", state="recording")
    series = wait_for(lambda: (now := scrape(port))[key("up")] and now, "the daemon to be up")
    assert series[key("session_state", session="a", state="recording")] == 1
    assert ask(daemon, "status")["companions"][0]["restarts"] == 0


def test_the_status_socket_answers_no_other_verb(scratch, faults, may_record):
    if not shutil.which("systemd-socket-activate"):
        pytest.skip("needs systemd-socket-activate")
    control, status = scratch / "control", scratch / "status"
    words = ["systemd-socket-activate", "-l", status, "-l", control, "--fdname=status:perfrecd.socket",
             BUILD / "perfrecd", "--config", "/dev/null", "--state-dir", scratch / "state"]
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: not ctl("--socket", control, "status", status=None).returncode, "activation")
            ctl("--socket", control, "start", "--name", "a", *QUIET, "-p", faults().pid)
            for verb in ("start", "stop", "rotate", "snapshot", "pause", "resume", "remove", "reload", "info"):
                with socket.socket(socket.AF_UNIX) as connection, connection.makefile() as replies:
                    connection.connect(str(status))
                    connection.sendall(json.dumps({"verb": verb, "name": "a", "force": True}).encode() + b"\n")
                    assert "only 'status'" in json.loads(replies.readline())["error"]["cause"]
            assert json.loads(ctl("--socket", status, "--json", "status", "a").stdout)["state"] == "recording"
        finally:
            process.terminate()

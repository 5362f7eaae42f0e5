"""What the tests of the supervisor share."""

import contextlib
import glob
import json
import os
import signal
import socket
from pathlib import Path

from harness import run, wait_for

QUIET = ("-e", "page-faults:u", "-c", 1, "--no-save-binaries")


def connect(daemon):
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(60)
    connection.connect(str(daemon.socket))
    return connection


def send_bytes(daemon, data):
    with connect(daemon) as connection, connection.makefile("rb") as replies:
        try:
            connection.sendall(data)
        except (BrokenPipeError, ConnectionResetError):
            pass
        return json.loads(replies.readline())


def ask(daemon, verb, **members):
    """One request, without the cost of running perfrecd-ctl."""
    reply = send_bytes(daemon, json.dumps({"verb": verb, **members}).encode() + b"\n")
    assert "result" in reply, reply
    return reply["result"]


def await_status(daemon, name, timeout=30, **wanted):
    def look():
        status = ask(daemon, "status", name=name)
        return all(status.get(key) == value for key, value in wanted.items()) and status

    try:
        return wait_for(look, f"{name} to have {wanted}", timeout)
    except AssertionError as late:
        raise AssertionError(f"{late}, but it has {ask(daemon, 'status', name=name)}\n"
                             f"{daemon.log.read_text()[-2000:]}") from None


def sweep(daemon):
    """Has housekeeping run, and waits until it has collected."""
    marker = daemon.state / ".debug/.build-id/00/00"
    marker.mkdir(parents=True)
    os.utime(marker, (1, 1))
    daemon.ctl("reload")
    wait_for(lambda: not marker.exists(), "a collection")


def states(daemon):
    return {each["name"]: each["state"] for each in ask(daemon, "status")["sessions"]}


def proc_status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def children(pid):
    found = []
    for path in glob.glob(f"/proc/{pid}/task/*/children"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found += map(int, Path(path).read_text().split())
    return found


def descendants(pid, name=None):
    """{pid: status} of all below that process, or of the topmost with that name. Any may end meanwhile."""
    found = {}
    for child in children(pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            status = proc_status(child)
            if not name or status["Name"] == name[:15]:
                found[child] = status
        if not (name and child in found):
            found.update(descendants(child, name))
    return found


def is_gone(pid):
    try:
        status = proc_status(pid)
    except (FileNotFoundError, ProcessLookupError):
        return True
    return status["State"][0] in "ZX" and int(status["Threads"]) <= 1


@contextlib.contextmanager
def standing_still(daemon):
    """Holds the daemon and all below it, so that no file comes or goes while a test walks its folders."""
    held = []

    def send(pid, what):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, what)

    def has_stopped(pid):
        return set(run("ps", "-Lo", "state=", "-p", pid, status=None).stdout.split()) <= set("TZX")

    def hold(pid):
        send(pid, signal.SIGSTOP)
        held.append(pid)
        wait_for(lambda: has_stopped(pid), f"process {pid} to stop")
        for child in children(pid):
            hold(child)

    try:
        hold(daemon.process.pid)
        yield
    finally:
        for pid in reversed(held):
            send(pid, signal.SIGCONT)


def await_sender(daemon, part, timeout=60, **wanted):
    """Until that part of the status has those values, or ones that pass those functions."""
    seen = {}

    def look():
        seen.update(ask(daemon, "status")[part])
        return all(want(seen[key]) if callable(want) else seen[key] == want for key, want in wanted.items())

    try:
        wait_for(look, f"{part} to have {wanted}", timeout)
    except AssertionError as late:
        raise AssertionError(f"{late}, but it has {seen}") from None
    return seen

"""The daemon's rights, its manners towards clients and systemd, and the shipped units."""

import grp
import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, CTL, PERF, ROOT, ctl, run, wait_for
from supervised import QUIET, ask, connect, proc_status, send_bytes

CAPS = {"dac_read_search": 2, "ipc_lock": 14, "sys_ptrace": 19, "sys_admin": 21, "sys_nice": 23,
        "syslog": 34, "perfmon": 38, "checkpoint_restore": 40}
CAP_BPF = 1 << 39
GROUP_ID, NOBODY = 61234, 65534


def caps(pid, kind):
    return int(proc_status(pid)[kind], 16)


def mask(*names):
    return sum(1 << CAPS[name] for name in names)


def test_each_process_keeps_only_what_it_needs(root, daemon, faults):
    worker = daemon.json("start", *QUIET, "-p", faults().pid)["worker_pid"]
    needed = mask(*CAPS) & caps("self", "CapPrm")
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 2 and needed & mask("perfmon"):
        needed &= ~mask("sys_admin")
        assert not caps(daemon.process.pid, "CapPrm") & mask("sys_admin")
    assert caps(worker, "CapPrm") == needed
    assert not caps(daemon.process.pid, "CapEff") & ~mask("dac_read_search", "sys_ptrace")
    assert proc_status(worker)["NoNewPrivs"] == "1"


@pytest.mark.parametrize("words, needs_bpf", [
    (("-e", "cpu-clock", "--call-graph", "auto"), True),
    (("-e", "{page-faults,cpu-clock/Call-Graph=AUTO/}"), True),
    (("-e", "cpu-clock/name=auto/", "--label", "unit=autofs"), False),
    (("-e", "cpu-clock/call-graph=fp/", "--call-graph", "auto"), False),
    (("-e", "cpu-clock", "--call-graph", "auto", "--call-graph", "fp"), False),
    (("-e", "cpu-clock", "--call-graph", "auto", "--no-runtimes"), False),
    (("-e", "cpu-clock", "--call-graph", "auto", "-N"), False),
    (("-e", "cpu-clock", "--off-cpu"), False),
])
def test_only_a_worker_that_reads_python_may_use_bpf(root, daemon, faults, words, needs_bpf):
    worker = daemon.json("start", *words, "-p", faults().pid)["worker_pid"]
    assert bool(caps(worker, "CapPrm") & CAP_BPF) == needs_bpf


def test_the_group_is_let_in_and_others_are_not(root, launch, faults, scratch):
    if run("unshare", "-m", "true", status=None).returncode:
        pytest.skip("needs a mount namespace")
    others = "".join(f"{g.gr_name}:x:{g.gr_gid}:\n" for g in grp.getgrall() if g.gr_name != "perfrecd")
    (scratch / "group").write_text(f"{others}perfrecd:x:{GROUP_ID}:\n")
    scratch.chmod(0o755)
    client = shutil.copy(CTL, scratch)
    daemon = launch(wrapper=("unshare", "-m", "sh", "-c", 'mount --bind "$0" /etc/group && exec "$@"',
                             scratch / "group"))
    member = {"user": NOBODY, "group": NOBODY, "extra_groups": [GROUP_ID], "cwd": "/",
              "env": {"PATH": os.environ["PATH"]}}
    outsider = {**member, "extra_groups": []}
    words = (client, "--socket", daemon.socket)

    load = faults("-l")
    run(*words, "start", "--name", "a", *QUIET, "-p", load.pid, **member)
    load.go()
    load.truth()
    path = run(*words, "rotate", "a", **member).stdout.strip()
    assert (os.stat(path).st_mode & 0o777, os.stat(path).st_gid) == (0o640, GROUP_ID)
    assert "faults" in run(PERF, "report", "--stdio", "-i", path, **member).stdout
    run("cat", path, status=1, **outsider)
    assert "group perfrecd" in run(*words, "status", status=1, **outsider).stderr
    # The peer's credentials count, whatever the socket's mode.
    daemon.socket.chmod(0o666)
    assert f"denied for user {NOBODY}" in run(*words, "status", status=1, **outsider).stderr


@pytest.mark.parametrize("line, cause", [
    (b"hello", "malformed"),
    (b"[" * 100000, "malformed"),
    (b"x" * 300000, "256 KiB"),
    (b'{"verb": "dance"}', "dance"),
    (b'{"verb": "status", "version": 2}', "version"),
    (b'{"verb": "stop"}', "needs the name"),
    (b'{"verb": "remove", "name": "../x"}', "not a valid session name"),
    (b'{"verb": "start", "options": [1]}', "strings"),
    (b'{"verb": "start", "options": ["-o", "x"]}', "-o"),
    (b'{"verb": "start", "options": ["--", "true"]}', "runs no command"),
    (b'{"verb": "start", "command": ["true"], "pid": 1}', "not the client's child"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_bad_requests_are_refused(daemon, line, cause):
    assert cause in send_bytes(daemon, line + b"\n")["error"]["cause"]
    assert ask(daemon, "status")["sessions"] == []


def test_silent_and_slow_clients_hold_up_no_other(daemon):
    silent = [connect(daemon) for _ in range(400)]
    with connect(daemon) as slow:
        slow.sendall(b'{"verb": ')
        assert daemon.json("status")["sessions"] == []
        slow.sendall(b'"info"}\n')
        assert json.loads(slow.recv(4096))["result"]["state_dir"] == str(daemon.state)
    for each in silent:
        each.close()


def test_activation_readiness_and_watchdog(scratch):
    if not shutil.which("systemd-socket-activate"):
        pytest.skip("needs systemd-socket-activate")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
        notify.bind(str(scratch / "notify"))
        notify.settimeout(30)
        words = ["systemd-socket-activate", "-l", scratch / "s", "-E", "WATCHDOG_USEC=400000", "-E",
                 f"NOTIFY_SOCKET={scratch}/notify", BUILD / "perfrecd", "--config", "/dev/null",
                 "--socket", scratch / "unused", "--state-dir", scratch / "state"]
        with subprocess.Popen(words, stderr=subprocess.DEVNULL) as process:
            try:
                wait_for(lambda: not ctl("--socket", scratch / "s", "status", status=None).returncode,
                         "activation")
                assert sorted(notify.recv(100) for _ in range(4)) == [b"READY=1"] + [b"WATCHDOG=1"] * 3
            finally:
                process.terminate()
        assert process.returncode == 0 and (scratch / "s").exists()


def test_journal_entries_name_their_session(root, scratch):
    if run("unshare", "-m", "true", status=None).returncode:
        pytest.skip("needs a mount namespace")
    (scratch / "conf").write_text("[session-bad]\nrun = -e page-fualts\n")
    (scratch / "run/systemd/journal").mkdir(parents=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as journal, open(scratch / "log", "w") as log:
        journal.bind(str(scratch / "run/systemd/journal/socket"))
        journal.settimeout(30)
        stream = os.fstat(log.fileno())
        words = ["unshare", "-m", "sh", "-c", 'mount --bind "$0" /run && exec "$@"', scratch / "run",
                 BUILD / "perfrecd", "--config", scratch / "conf", "--socket", scratch / "s",
                 "--state-dir", scratch / "state"]
        environment = {**os.environ, "JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"}
        with subprocess.Popen(words, stderr=log, env=environment) as process:
            try:
                while b"page-fualts" not in (entry := journal.recv(8192)):
                    pass
            finally:
                process.terminate()
    assert {b"PERFRECD_SESSION=bad", b"PRIORITY=3"} <= set(entry.split(b"\n"))


def test_an_ordinary_user_can_run_a_daemon(root, scratch):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("needs kernel.perf_event_paranoid of 2 or less")
    os.chown(scratch, NOBODY, NOBODY)
    server, client = (shutil.copy(BUILD / name, scratch) for name in ("perfrecd", "perfrecd-ctl"))
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": scratch}
    words = [server, "--config", "/dev/null", "--socket", "s", "--state-dir", "state"]
    with subprocess.Popen(words, stderr=subprocess.DEVNULL, **user) as process:
        try:
            wait_for(lambda: not ctl("--socket", scratch / "s", "status", status=None).returncode,
                     "the daemon")
            run(client, "--socket", "s", "start", "--name", "a", *QUIET, "--", "true", **user)
            stopped = json.loads(run(client, "--socket", "s", "--json", "stop", "a", **user).stdout)
            assert stopped["groups"][0]["samples"] > 10 and stopped["files"] == 1
            run(client, "--socket", "s", "start", *QUIET, "-p", 1, status=1, **user)
        finally:
            process.terminate()


def test_systemd_accepts_the_units(scratch):
    if not shutil.which("systemd-analyze"):
        pytest.skip("needs systemd-analyze")
    run("make", "-C", ROOT, "install-service", f"UNITDIR={scratch}", f"SYSUSERSDIR={scratch}",
        f"SBINDIR={BUILD}", f"BINDIR={BUILD}", f"LIBEXECDIR={BUILD}")
    done = run("systemd-analyze", "verify", "--man=no", *scratch.glob("*.service"), *scratch.glob("*.socket"))
    assert "perfrecd" not in done.stderr
    (scratch / "etc").mkdir()
    if os.geteuid() == 0:
        run("systemd-sysusers", f"--root={scratch}", scratch / "perfrecd.conf")
        assert (scratch / "etc" / "group").read_text().startswith("perfrecd:")

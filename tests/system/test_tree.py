"""Children that exist before the recording: --tree takes them, and -p alone says that it does not."""

import collections
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import CTL, FAULT_GROUP, ctl, leader_samples, run, sealed_files, wait_for, workload

EVERY_FAULT = ("-N", "-e", FAULT_GROUP, "-c", 1)


class Server:
    def __init__(self):
        self.process = subprocess.Popen([workload("prefork")], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        text=True)
        self.parent, self.child, self.grandchild = map(int, self.process.stdout.readline().split())

    def serve(self):
        print(file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "done\n"

    def truth(self, requests):
        return {self.child: 1000 * requests, self.grandchild: 2000 * requests}


@pytest.fixture
def server(may_record):
    started = Server()
    yield started
    started.process.communicate()


def hot_counts(files):
    return collections.Counter(s.pid for s in leader_samples(files) if s.symbol == "hot_faults")


def wait_until_recording(daemon):
    wait_for(lambda: daemon.json("status", "s")["state"] == "recording", "the session to record")


def test_pid_alone_names_the_children_that_it_leaves_out(server, daemon, scratch):
    notice = f"leaves out 2 running child processes, such as prefork (pid {server.child}): add --tree"
    assert notice in daemon.ctl("start", "--name", "s", *EVERY_FAULT, "-p", server.parent, "--strict").stderr
    server.serve()
    assert notice in daemon.ctl("status").stdout and notice in daemon.ctl("status", "s").stdout
    assert notice in daemon.json("stop", "s")["target_notice"] and daemon.log.read_text().count(notice) == 1
    assert hot_counts(daemon.files("s")) == {}
    assert ctl("record", "-o", scratch / "out", *EVERY_FAULT, "-p", server.parent, "true").stderr.count(notice) == 1


def test_there_is_no_notice_when_nothing_is_left_out(server, scratch):
    for target in (("-p", f"{server.child},{server.grandchild}"), ("-p", server.parent, "--tree")):
        assert "leaves out" not in ctl("record", "-o", scratch, *EVERY_FAULT, *target, "true").stderr
    assert "leaves out" not in run("sh", "-c", f"{CTL} record -N -o {scratch} -p $$ true; exit").stderr


def test_tree_records_each_descendant_once(server, daemon):
    daemon.ctl("start", "--name", "s", *EVERY_FAULT, "--tree", "-p", f"{server.parent},{server.grandchild}")
    server.serve()
    daemon.ctl("stop", "s")
    assert hot_counts(daemon.files("s")) == server.truth(1)


@pytest.mark.parametrize("inherit", ["--inherit", "--no-inherit"])
@pytest.mark.parametrize("origin", ["client", "config"])
def test_a_tree_outlasts_the_daemon_and_its_own_root(server, launch, origin, inherit):
    words = ("-N", "-e", "page-faults", "-c", 1, "--tree", inherit, "-p", server.parent)
    if origin == "config":
        daemon = launch(f"[session-s]\nrun = {' '.join(map(str, words))}\n")
    else:
        daemon = launch()
        daemon.ctl("start", "--name", "s", *words)
    wait_until_recording(daemon)
    server.serve()
    daemon.end()
    server.process.kill()
    server.process.wait()
    daemon.launch()
    wait_until_recording(daemon)
    server.serve()
    daemon.ctl("stop", "s")
    assert hot_counts(daemon.files("s")) == server.truth(2)


def test_a_tree_leaves_out_the_recorder_within_it(may_record, scratch):
    done = run("sh", "-c", f"{CTL} record --json -N -o {scratch} -e page-faults -c 1 --tree -p $$ true; exit")
    assert json.loads(done.stdout)["groups"][0]["samples"] == 0 and sealed_files(scratch)


@pytest.mark.parametrize("target", [(), ("-t", 1), ("--unit", "x"), ("--", "true")])
def test_tree_needs_pid(target):
    assert "--tree needs --pid" in ctl("record", "--dry-run", "--tree", *target, status=2).stderr


@pytest.mark.parametrize("rate", [("-c", 1), ("-F", 5000)])
def test_a_set_user_id_program_is_attached_anew(root, daemon, faults, scratch, rate):
    scratch.chmod(0o755)
    program = Path(shutil.copy(workload("faults"), scratch))
    program.chmod(0o4755)
    script = f"echo ready; read go; {program} -w -m -n 3000; true"
    # No sample reads a member's last count on a CPU, so each further CPU would take one from its total.
    cpu = min(os.sched_getaffinity(0))
    work = faults(program=("taskset", "-c", cpu, "setpriv", "--reuid", 65534, "sh", "-c", script))
    daemon.ctl("start", "--name", "s", "-e", FAULT_GROUP, *rate, "-p", work.pid)
    work.go()
    assert work.process.stdout.readline() == "ready\n"
    (fallback,) = wait_for(lambda: daemon.json("status", "s")["fallbacks"], "the fallback")
    assert fallback["feature"] == "set-user-id" and fallback["effect"].startswith("1 processes")
    work.go()
    work.truth()
    wait_for(lambda: daemon.files("s"), "the end of the session")
    result = daemon.json("report", "s", "--by", "comm,function")
    (hot,) = (row for row in result["rows"] if (row["comm"], row["function"]) == ("faults", "hot_faults"))
    # At a period only the leader samples, and a member's last count on a CPU goes to whatever comes next there.
    event, error = ("minor-faults", 0.1) if "-F" in rate else ("page-faults", 0)
    assert hot["values"][event] == pytest.approx(3000, rel=error)
    assert 3000 <= result["members"][1]["total"] < 3500


def test_neither_an_exit_nor_a_threads_exec_is_taken_for_that(scratch, may_record):
    source = "import os, threading; threading.Thread(target=os.execlp, args=('sleep', 'sleep', '0.05')).start()"
    script = f'for n in $(seq 10); do {sys.executable} -c "{source}"; for n in $(seq 50); do /bin/true; done; done'
    assert "set-user-id" not in ctl("record", "-e", "page-faults", "-o", scratch, "--", "sh", "-c", script).stderr

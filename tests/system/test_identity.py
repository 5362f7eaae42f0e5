"""Every sampled binary is told from all others, whatever it has for a build-id."""

import collections
import json
import os
import shutil
import signal
import subprocess

import pytest

from harness import ctl, perf, perf_samples, record, run, sealed_files, wait_for

CLOCK = ("-e", "cpu-clock:u", "-F", 999)
NAMES = {"real", "fake"}
C_SOURCE = """
#include <sys/prctl.h>
#include <time.h>
__attribute__((noinline)) void @(void) { for (volatile int i = 0; i < 1000000; i++); }
int main(void) { prctl(PR_SET_NAME, "@"); while (clock() < CLOCKS_PER_SEC / 4) @(); }
"""
GO_SOURCE = """package main
var sink uint64
//go:noinline
func @() { for i := uint64(0); i < 200000000; i++ { sink += i } }
func main() { @() }
"""
NO_ID = "-Wl,--build-id=none"
ONE_ID = "-Wl,--build-id=0x" + "5a" * 20


def build(path, name, *flags):
    """A program that spends its time in a function of this name, and calls itself the same."""
    run("cc", "-O1", *flags, "-o", path, "-x", "c", "-", input=C_SOURCE.replace("@", name))
    return path


def build_go(path, name, *flags):
    if not shutil.which("go"):
        pytest.skip("needs Go")
    path.with_suffix(".go").write_text(GO_SOURCE.replace("@", name))
    run("go", "build", *flags, "-o", path, path.with_suffix(".go"),
        env={**os.environ, "GO111MODULE": "off", "CGO_ENABLED": "0"})
    return path


def ours(out):
    """The names of ours that each process's samples get."""
    found = collections.defaultdict(set)
    for line in ctl("export", out, "-f", "folded").stdout.splitlines():
        comm, *_, leaf = line.rsplit(" ", 1)[0].split(";")
        found[comm] |= {leaf.removeprefix("main.")} & NAMES
    return {comm: names for comm, names in found.items() if names}


def perfs(out, debug):
    found = collections.defaultdict(set)
    for sample in (s for path in sealed_files(out) for s in perf_samples(path, "--buildid-dir", debug)):
        found[sample.comm] |= {sample.symbol.removeprefix("main.")} & NAMES
    return {comm: names for comm, names in found.items() if names}


@pytest.mark.parametrize("make, flags", [
    (build, [NO_ID]), (build, [NO_ID, "-static"]), (build, ["-Wl,--build-id=0x" + "a5" * 32]),
    (build_go, []), (build_go, ["-ldflags=-B 0x" + "77" * 20])])
def test_a_deploy_changes_no_name(may_record, scratch, make, flags):
    app, out = make(scratch / "real", "real", *flags), scratch / "out"
    assert record(out, *CLOCK, "--", app)["binaries"]["failed"] == 0
    make(scratch / "next", "fake", *(flag.replace("77", "88").replace("a5", "b6") for flag in flags)).rename(app)
    assert ours(out) == perfs(out, out / ".debug") == {"real": {"real"}}
    assert perfs(out, scratch / "nothing") == {}
    ctl("verify", out)


def test_a_binary_that_was_not_saved_is_checked_by_its_content(may_record, scratch):
    app, out = build(scratch / "app", "real", NO_ID), scratch / "out"
    record(out, *CLOCK, "--no-save-binaries", "--", app)
    assert ours(out) == {"real": {"real"}}
    shutil.copyfile(build(scratch / "next", "fake", NO_ID), app)
    assert ours(out) == {} and "has other contents" in ctl("report", out).stderr


@pytest.mark.parametrize("flag", [NO_ID, ONE_ID])
@pytest.mark.parametrize("deploy", ["cp", "mv"])
def test_programs_that_follow_each_other_at_one_path_keep_their_names(may_record, scratch, flag, deploy):
    for name in NAMES:
        build(scratch / name, name, flag)
    script = "; ".join(f"{deploy} {name} app; ./app" for name in NAMES)
    record(scratch / "out", *CLOCK, "--", "sh", "-c", f"{script}; rm -f app real fake", cwd=scratch)
    assert ours(scratch / "out") == perfs(scratch / "out", scratch / "out/.debug") == {n: {n} for n in NAMES}


def test_a_later_session_does_not_take_another_programs_saved_copy(may_record, scratch):
    for name in NAMES:
        record(scratch / "out", *CLOCK, "--", build(scratch / "app", name, ONE_ID))
    (scratch / "app").unlink()
    assert ours(scratch / "out") == {name: {name} for name in NAMES}


@pytest.mark.parametrize("order", [("stripped", "whole"), ("whole", "stripped")])
@pytest.mark.parametrize("sessions", [1, 2])
def test_a_stripped_copy_costs_its_build_no_names(may_record, scratch, order, sessions):
    run("strip", "-o", scratch / "stripped", build(scratch / "whole", "real"))
    commands = [f"./{name}; rm {name}" for name in order]
    for script in commands if sessions == 2 else ["; ".join(commands)]:
        record(scratch / "out", *CLOCK, "--", "sh", "-c", script, cwd=scratch)
    rows = json.loads(ctl("--json", "report", scratch / "out", "--comm", "real").stdout)["rows"]
    assert sum(r["samples"] for r in rows if r["function"] == "real") > 0.9 * sum(r["samples"] for r in rows)
    assert perfs(scratch / "out", scratch / "out/.debug") == {"real": {"real"}}


def test_a_containers_binary_is_not_taken_for_the_hosts_at_that_path(root, scratch):
    (scratch / "bin").mkdir()
    build(scratch / "bin/app", "fake", NO_ID)
    build(scratch / "real", "real", NO_ID)
    record(scratch / "out", *CLOCK, "--", "unshare", "-m", "sh", "-c",
           "mount -t tmpfs none bin && mv real bin/app && bin/app", cwd=scratch)
    assert ours(scratch / "out") == perfs(scratch / "out", scratch / "out/.debug") == {"real": {"real"}}


def test_a_binary_that_was_out_of_reach_has_no_names(daemon, scratch):
    for name in NAMES:
        build(scratch / name, name, NO_ID)
    with subprocess.Popen(["sh", "-c", "read go; ./real; cp fake real"], stdin=subprocess.PIPE, cwd=scratch) as shell:
        worker = daemon.json("start", "--name", "s", *CLOCK, "-p", shell.pid)["worker_pid"]
        os.kill(worker, signal.SIGSTOP)
    os.kill(worker, signal.SIGCONT)
    wait_for(lambda: daemon.files("s"), "the end of the session")
    assert ours(daemon.state / "s") == perfs(daemon.state / "s", daemon.state / ".debug") == {}
    assert "out of reach" in daemon.ctl("report", "s").stderr


def test_perfs_own_recording_without_a_build_id_gets_no_later_files_names(may_record, scratch):
    app = build(scratch / "app", "real", NO_ID)
    perf("record", *CLOCK, "-N", "-o", scratch / "perf.data", "--", app)
    assert ours(scratch / "perf.data") == {"real": {"real"}}
    build(scratch / "next", "fake", NO_ID).rename(app)
    assert ours(scratch / "perf.data") == {}

"""The BPF program on each kernel and machine, and under the installed unit."""

import json
import re

from lab import Guest, scenario
from pythons import WORKLOADS, check_split, fold, is_python, perf_stacks

FILES = tuple((f"/srv/{name}", WORKLOADS / name) for name in ("split.py", "webapp.py"))
PYTHON = {"packages": ("python3-minimal", "libpython3.11-stdlib"), "files": FILES}
GUESTS = (Guest("python-6.12", cpus=1, **PYTHON), Guest("python-arm64", arch="arm64", cpus=1, **PYTHON))
SERVICE = Guest("python-systemd", kernel="6.1", systemd=True, packages=("gunicorn",), files=FILES)


def within(stacks, function):
    """With their Python frames alone: in emulation much time goes to system calls, in a C library with no names."""
    return [s._replace(frames=list(filter(is_python, s.frames))) for s in stacks
            if any(f.function == function for f in s.frames)]


@scenario("python", *GUESTS)
def test_threads_have_their_python_frames(out, judge):
    status = json.loads(out.text("output")[out.text("output").rfind("\n{"):])
    taken = json.loads(out.text("output").splitlines()[1])
    assert not [each for each in status["fallbacks"] if each["feature"] == "runtime-frames"]
    stacks = [s for s in perf_stacks(out.files(), out.path / "s" / ".debug") if s.tid != s.pid]
    serving = within(stacks, "serve")
    assert len({s.tid for s in serving}) == 3 and len(serving) > 0.9 * len(stacks)
    check_split(fold(serving), r";Thread\.run", {name: part / sum(taken.values()) for name, part in taken.items()},
                points=8)


@scenario("python_service", SERVICE)
def test_the_unit_reads_a_web_servers_workers(out, judge):
    assert "runtime-frames" not in out.fallbacks()
    assert re.search(r"CapPrm:\s+0+\n.*Seccomp_filters:\s+[2-9]", out.text("inspectors"), re.S)
    stacks = perf_stacks(out.files("state/s"), out.path / "state" / ".debug")
    running = [s for s in stacks if any(is_python(f) or f.function == "_PyEval_EvalFrameDefault" for f in s.frames)]
    assert sum(any(map(is_python, s.frames)) for s in running) > 0.95 * len(running)
    serving = within(stacks, "application")
    assert len({s.pid for s in serving}) == 2
    check_split(fold(serving), r";Arbiter\.spawn_worker;.*;SyncWorker\.handle_request;application", points=8)


@scenario("python", *GUESTS)
def test_a_tracepoint_keeps_its_native_frames(out):
    assert "tracepoint" in out.fallbacks("traced.status")["runtime-frames"]
    assert out.json("traced.status")["groups"][0]["samples"] >= 60

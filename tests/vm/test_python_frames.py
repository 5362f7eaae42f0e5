"""The BPF program on each kernel and machine, and under the installed unit."""

import json
import re

from frames import WORKLOADS, fold, perf_stacks, share
from holdings import ALLOCATED, held
from lab import Guest, scenario
from phps import is_php
from pythons import bpf_work_samples, check_split, is_python

FILES = tuple((f"/srv/{name}", WORKLOADS / name) for name in ("bpf_work.py", "split.php", "split.py", "webapp.py"))
PYTHON = {"packages": ("python3-minimal", "libpython3.11-stdlib", "php8.2-cli"), "files": FILES}
GUESTS = (Guest("python-6.1", kernel="6.1", cpus=1, **PYTHON), Guest("python-6.12", cpus=1, **PYTHON),
          Guest("python-arm64", arch="arm64", cpus=1, **PYTHON))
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


@scenario("python", *GUESTS)
def test_php_has_its_functions_and_the_line_in_its_register(out):
    stacks = [s._replace(frames=list(filter(is_php, s.frames)))
              for s in perf_stacks(out.files("php"), out.path / "php" / ".debug")]
    serving = [s for s in stacks if s.frames and s.frames[0].function == "/srv/split.php"]
    assert len(serving) > 100 and share(fold(serving), r"split\.php;Shop\\serve;Shop\\heavy$") > 0.35
    lines = [s.frames[-1].line for s in serving if s.frames[-1].function == r"Shop\heavy"]
    assert lines.count(15) > 0.9 * len(lines)


@scenario("python_service", SERVICE)
def test_the_unit_reads_a_web_servers_workers(out, judge):
    assert "runtime-frames" not in out.fallbacks()
    inspectors = re.findall(r"CapPrm:\s+(\w+)\n.*?Seccomp_filters:\s+(\d+)", out.text("inspectors"), re.S)
    assert inspectors and all(int(rights, 16) == 0 and int(filters) >= 2 for rights, filters in inspectors)
    stacks = perf_stacks(out.files("state/s"), out.path / "state" / ".debug")
    running = [s for s in stacks if any(is_python(f) or f.function == "_PyEval_EvalFrameDefault" for f in s.frames)]
    assert sum(any(map(is_python, s.frames)) for s in running) > 0.95 * len(running)
    serving = within(stacks, "application")
    assert len({s.pid for s in serving}) == 2
    check_split(fold(serving), r";Arbiter\.spawn_worker;.*;SyncWorker\.handle_request;application", points=8)


@scenario("python", *GUESTS)
def test_an_interpreters_bpf_work_is_sampled_with_the_hook_and_booked_without(out):
    for hook in 0, 1:
        kept, lost = bpf_work_samples(out.files(f"busy-{hook}"), out.path / f"busy-{hook}" / ".debug")
        seconds, _, status = out.text(f"busy-{hook}.status").partition("\n")
        assert kept["outside"] > 100 and (lost == 0) == bool(hook)
        # In emulation a sample can take so long that its timer skips a period, which is booked too.
        assert kept["in_bpf"] + lost > 0.9 * kept["outside"]
        assert json.loads(status)["groups"][0]["samples"] + lost < 1.1 * float(seconds) * 199


@scenario("python", *GUESTS)
def test_a_tracepoint_has_python_frames_with_the_hook_and_says_so_without(out):
    for hook in 0, 1:
        stacks = perf_stacks(out.files(f"traced-{hook}"), out.path / f"traced-{hook}" / ".debug")
        # The first may come before the program is loaded.
        sleeps = [s for s in stacks if any("nanosleep" in f.function for f in s.frames)][-40:]
        function = "<listcomp>" if hook else "_PyEval_EvalFrameDefault"
        # Frames are not joined to a sample if the host took the guest's CPU between the two.
        assert sum(any(f.function == function for f in s.frames) for s in sleeps) >= 38
        assert ("tracepoint" in out.fallbacks(f"traced-{hook}.status").get("runtime-frames", "")) == (not hook)


@scenario("python", *GUESTS)
def test_new_memory_has_python_frames_with_the_hook_and_without(out):
    """Of 40 MiB, the last quarter at least comes after the program is loaded."""
    for hook in 0, 1:
        assert held(out.path / f"traced-{hook}", "--children", event=ALLOCATED)["<listcomp>"] > 3

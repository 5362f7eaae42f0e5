"""The stack copies of PostgreSQL, Redis and cc1plus, fed to the recorder from 256 to 768 busy CPUs."""

import contextlib
import os
import signal
import subprocess
import sys
import time

from harness import wait_for
from recorders import family, new_cgroup, row, scratch
from shipped import CXX_SOURCE, postgres, redis, running
from wide_host import feed_samples, take_samples

SECONDS = 8
STALL_MS = 200
LIMIT = 0.5
RISING_FREQUENCIES = (199, 299, 399, 499, 699)
HOSTS = (("256 CPUs", 256, {}), ("384 CPUs", 384, {}),
         ("384 CPUs, the drain thread stalls too", 384, {"drain_stall": STALL_MS}),
         ("384 CPUs at 199 Hz", 384, {"frequency": 199}), ("768 CPUs", 768, {}))


@contextlib.contextmanager
def long_compile(directory):
    """One cc1plus, which outlasts the recording."""
    callers = "".join(f"int f{i}() {{ return std::map<char, char[{i}]>()[0][0]; }}\n" for i in range(1, 2000))
    (directory / "source.cc").write_text(CXX_SOURCE + callers)
    with running("g++", "-O2", "-S", "source.cc", cwd=directory) as compiler:
        wait_for(lambda: len(family(compiler.pid)) > 1, "cc1plus")
        yield compiler.pid, contextlib.nullcontext


def signal_all(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


@contextlib.contextmanager
def sampled_workloads(directory):
    """Gives their cgroup. They stay, stopped, for the sake of their maps."""
    with new_cgroup("wide") as cgroup, contextlib.ExitStack() as stack:
        for program in (postgres, redis, long_compile):
            (directory / program.__name__).mkdir()
            pid, load = stack.enter_context(program(directory / program.__name__))
            for member in family(pid):
                with contextlib.suppress(ProcessLookupError):
                    (cgroup / "cgroup.procs").write_text(str(member))
            stack.enter_context(load())
        time.sleep(1)
        take_samples(directory, cgroup, 999, "6s")
        pids = family(os.getpid())[1:]
        stack.callback(signal_all, pids, signal.SIGCONT)
        signal_all(pids, signal.SIGSTOP)
        yield cgroup


@contextlib.contextmanager
def no_idle_cpu():
    """The drain thread of a busy host has to take its time from other work."""
    with contextlib.ExitStack() as stack:
        for cpu in os.sched_getaffinity(0):
            loop = ("taskset", "-c", str(cpu), "sh", "-c", "while :; do :; done")
            stack.callback(stack.enter_context(subprocess.Popen(loop)).kill)
        yield


def lost(fed):
    return 100 * (1 - fed.kept / fed.offered)


def hurried(fed):
    return 100 * (fed.cut.get("behind", 0) + fed.cut.get("table-late", 0)) / fed.offered


def rows_of(name, fed):
    case = f"wide: {name}"
    return [row(case, "lost", "%", [lost(fed)], "the limit", [LIMIT], 1),
            row(case, "cut as behind or table-late", "%", [hurried(fed)]),
            row(case, "fed", "samples a second", [fed.offered / fed.seconds]),
            row(case, "the drain thread", "% of a CPU", [100 * fed.cpu / fed.seconds]),
            row(case, "its wake-ups", "a second", [fed.polls / fed.seconds]),
            row(case, "a CPU's ring", "KiB", [fed.ring / 1024])]


def highest_rate(directory, cgroup):
    """The feeding thread has a highest rate too, so what counts is the rate that it reached."""
    best = 0
    for frequency in RISING_FREQUENCIES:
        fed = feed_samples(directory, cgroup, 384, 4, frequency=frequency, disk_stall=STALL_MS)
        print(f"  {fed.offered / fed.seconds:.0f} a second: {lost(fed):.2f}% lost, {fed.cut}, "
              f"{100 * fed.cpu / fed.seconds:.0f}% of a CPU", file=sys.stderr)
        if lost(fed) + 100 * fed.cut.get("behind", 0) / fed.offered < LIMIT:
            best = max(best, fed.offered / fed.seconds)
    return best


def run():
    rows = []
    with scratch() as directory, sampled_workloads(directory) as cgroup:
        for name, cpus, options in HOSTS:
            with no_idle_cpu():
                rows += rows_of(name, feed_samples(directory, cgroup, cpus, SECONDS, "--rotate-time", "2s",
                                                   disk_stall=STALL_MS, **options))
        return rows + [row("wide: 384 CPUs", "the highest rate kept up with", "samples a second",
                           [highest_rate(directory, cgroup)])]

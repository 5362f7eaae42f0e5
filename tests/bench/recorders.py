"""Runs perfrecd and stock perf under the same meter."""

import contextlib
import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

from harness import PERF, Daemon, cgroup_root, wait_for
from supervised import children

FIREHOSE = ("-e", "{page-faults,task-clock}:S", "-c", 1, "-g")
# With the frames of the C library and the workload's own, call chains are 20 deep.
FIREHOSE_DEPTH = ("-d", 15)
# perf compresses, and neither looks for build-ids nor saves binaries. It cannot rotate like this:
# with -z, every file after the first is unreadable.
CHEAPEST = ("-z", "-B", "-N")
CHEAPEST_PERF = "perf record -z -B -N"


def row(case, measure, unit, ours, against="", theirs=(), at_most=None):
    return {"case": case, "measure": measure, "unit": unit, "ours": list(ours), "against": against,
            "theirs": list(theirs), "at_most": at_most}


def column(runs, name):
    return [getattr(run, name) for run in runs]


@contextlib.contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="perfrecd-bench-") as path:
        yield Path(path)


@contextlib.contextmanager
def new_cgroup(name):
    path = cgroup_root() / f"perfrecd-bench-{os.urandom(4).hex()}-{name}"
    path.mkdir()
    try:
        yield path
    finally:
        for each in (*filter(Path.is_dir, path.iterdir()), path):
            wait_for(lambda: not (each / "cgroup.procs").read_text(), "the cgroup's processes to end", timeout=60)
            each.rmdir()


def text_of(path):
    """Of a file in /proc; none once its task has ended."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(path).read_text()
    return ""


def family(pid):
    return [pid, *(descendant for child in children(pid) for descendant in family(child))]


def resident_mib(pid):
    """Of a process and its descendants, rings aside. A page that they share counts in each."""
    total = 0
    for member in family(pid):
        for area in re.split(r"\n(?=[0-9a-f]+-)", text_of(f"/proc/{member}/smaps")):
            if area and "[perf_event]" not in area:
                total += int(re.search(r"^Rss: +(\d+)", area, re.M)[1])
    return total / 1024


def size_of(files):
    return sum(path.stat().st_size for path in files if path.is_file())


@contextlib.contextmanager
def metered():
    """Charges a result with every child that is started and waited for within the block."""
    result = SimpleNamespace()
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    yield result
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    result.cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    result.wakeups = after.ru_nvcsw - before.ru_nvcsw


@contextlib.contextmanager
def perfrecd(directory, *words, sessions=1, env=None, wrapper=()):
    """The daemon's whole life and its clients'. Binaries that an earlier run saved stay saved."""
    earlier = set(directory.glob("state/s*/*"))
    with metered() as result:
        daemon = Daemon(directory, env=env, wrapper=wrapper).launch()
        result.pid = daemon.process.pid
        try:
            for i in range(sessions):
                daemon.ctl("start", "--name", f"s{i}", *words)
            yield result
            result.resident = resident_mib(daemon.process.pid)
            groups = [daemon.json("stop", f"s{i}")["groups"][0] for i in range(sessions)]
        finally:
            daemon.end()
    result.samples, result.lost = (sum(group[key] for group in groups) for key in ("samples", "lost"))
    result.bytes = size_of(set(directory.glob("state/s*/*")) - earlier)


@contextlib.contextmanager
def perf_record(directory, *words, env=None):
    out = directory / "perf"
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    (asked, ask), (answered, answer) = os.pipe(), os.pipe()
    words = (PERF, "record", "-o", out / "perf.data", f"--control=fd:{asked},{answer}", *words)
    with metered() as result:
        with subprocess.Popen([str(w) for w in words], pass_fds=(asked, answer), env=env,
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as perf:
            result.pid = perf.pid
            os.close(answer)
            os.write(ask, b"ping\n")
            assert os.read(answered, 16), "perf record did not start"
            try:
                yield result
                result.resident = resident_mib(perf.pid)
            finally:
                perf.send_signal(signal.SIGINT)
    for fd in (asked, ask, answered):
        os.close(fd)
    result.files = sorted(out.iterdir())
    result.bytes = size_of(result.files)

"""What being recorded costs the workload itself."""

import contextlib
import os

from harness import Faults, cgroup_root, workload
from recorders import perfrecd, row, scratch

GROUP = "{cpu-clock,page-faults}:S"
RUNS = 5
# When the workload's threads are born, and the options that record them.
WAYS = {
    "one event, inherited": ("late", "-e", "cpu-clock"),
    "group, inherited": ("late", "-e", GROUP),
    "group, --no-inherit": ("early", "-e", GROUP, "--no-inherit"),
    "one event, --call-graph auto": ("late", "-e", "cpu-clock", "--call-graph", "auto"),
    "group, --cgroup": ("late", "-e", GROUP),
}


def seconds(directory, cgroup, kind, way=None, rate=None):
    born, *words = WAYS.get(way, ("late",))
    with contextlib.ExitStack() as stack:
        work = stack.enter_context(contextlib.closing(Faults(program=(workload("pair"), kind, born))))
        (cgroup / "cgroup.procs").write_text(str(work.pid))
        if way:
            target = ("-G", cgroup) if "cgroup" in way else ("-p", work.pid)
            result = stack.enter_context(perfrecd(directory, *words, "-F", rate, "-g", *target))
        work.go()
        taken = float(work.process.stdout.readline())
    assert not way or result.samples
    return taken


def run():
    cgroup = cgroup_root() / f"perfrecd-bench-{os.getpid()}"
    settings = [(), *((way, rate) for way in WAYS for rate in (99, 999))]
    rows = []
    with scratch() as directory, contextlib.ExitStack() as stack:
        cgroup.mkdir()
        stack.callback(cgroup.rmdir)
        for kind in ("compute", "ping-pong"):
            alone, *recorded = zip(*([seconds(directory, cgroup, kind, *setting) for setting in settings]
                                     for _ in range(RUNS)))
            rows += [row(kind, f"{way}, {rate} Hz", "s", runs, "unrecorded", alone)
                     for (way, rate), runs in zip(settings[1:], recorded)]
    return rows

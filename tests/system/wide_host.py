"""Records a cgroup's stack copies, and feeds them to `record` as if from many CPUs. See preload/wide_host.c."""

import json
from types import SimpleNamespace

from harness import preload, record, sealed_files


def shipped_options(cgroup, frequency):
    return ("-G", cgroup, "-e", "cpu-clock", "-F", frequency, "--call-graph", "auto")


def take_samples(directory, cgroup, frequency, duration):
    record(directory / "out", *shipped_options(cgroup, frequency), "--duration", duration,
           env=preload("wide_host", WIDE_SAMPLES=directory / "samples"))


def feed_samples(directory, cgroup, cpus, seconds, *words, frequency=99, disk_stall=0, drain_stall=0):
    """The processes that were sampled must still live, and their tables are cached. Stalls are in ms a second."""
    for path in sealed_files(directory / "out"):
        path.unlink()
    env = preload("wide_host", WIDE_SAMPLES=directory / "samples", WIDE_RESULT=directory / "result",
                  WIDE_CPUS=cpus, WIDE_SECONDS=seconds, WIDE_STALL_MS=drain_stall)
    if disk_stall:
        disk = preload("bad_disk", BAD_DISK=directory, BAD_DISK_STALL_MS=disk_stall)
        env = {**disk, **env, "LD_PRELOAD": f"{env['LD_PRELOAD']} {disk['LD_PRELOAD']}"}
    status = record(directory / "out", *shipped_options(cgroup, frequency), *words, env=env)
    return SimpleNamespace(**json.loads((directory / "result").read_text()), status=status,
                           kept=status["groups"][0]["samples"], cut=status["stacks"]["cut"])

"""Machines that we lack: their PMUs as Linux shows them in sysfs, in a mount namespace."""

import functools
import os

import pytest

from harness import CTL, PERF, preload, run


def pmu(number, terms="", events="", **files):
    """terms and events are words of the form NAME@CONTENT."""
    tree = {"type": number, **{name.replace("__", "/"): text for name, text in files.items()}}
    for folder, words in (("format", terms), ("events", events)):
        tree.update(f"{folder}/{word}".split("@") for word in words.split())
    return tree


X86_TERMS = "edge@config:18 inv@config:23 cmask@config:24-31 umask@config:8-15 "
INTEL_TERMS = X86_TERMS + "event@config:0-7 pc@config:19 ldlat@config1:0-15 offcore_rsp@config1:0-63 "
INTEL_EVENTS = "cpu-cycles@event=0x3c instructions@event=0xc0 cache-misses@event=0x2e,umask=0x41 "
BIG_CORE = INTEL_EVENTS + """mem-loads@event=0xcd,umask=0x1,ldlat=3 mem-loads-aux@event=0x03,umask=0x82
    mem-stores@event=0xcd,umask=0x2 slots@event=0x00,umask=0x4 topdown-retiring@event=0x00,umask=0x80"""
SMALL_CORE = INTEL_EVENTS + "mem-loads@event=0xd0,umask=0x5,ldlat=3 mem-stores@event=0xd0,umask=0x6"
MEMORY = ("event@config:0-7 umask@config:8-15",
          "cas_count_read@event=0x05,umask=0xcf cas_count_read.unit@MiB cas_count_read.scale@6.1e-5")
ARM = ("event@config:0-15 long@config1:0 rdpmc@config1:1 threshold@config1:5-16",
       "cpu_cycles@event=0x0011 inst_retired@event=0x0008 l1d_cache_refill@event=0x0003")

COMMON = {"software": pmu(1), "tracepoint": pmu(2), "breakpoint": pmu(5)}
MACHINES = {
    "bare": {},
    "intel": {
        "cpu": pmu(4, INTEL_TERMS + "frontend@config1:0-23 any@config:21", BIG_CORE,
                   caps__branches=32, caps__max_precise=3, caps__pmu_name="sapphire_rapids"),
        "uncore_imc_0": pmu(20, *MEMORY, cpumask=0),
        "uncore_imc_1": pmu(21, *MEMORY, cpumask=0),
        "msr": pmu(9, "event@config:0-63", "tsc@event=0x00 aperf@event=0x01"),
        "intel_pt": pmu(8, "tsc@config:10"),
    },
    "hybrid": {
        "cpu_core": pmu(4, INTEL_TERMS + "frontend@config1:0-23", BIG_CORE,
                        cpus=0, caps__branches=32, caps__max_precise=3),
        "cpu_atom": pmu(10, INTEL_TERMS, SMALL_CORE, cpus=1, caps__branches=32, caps__max_precise=3),
    },
    "amd": {
        "cpu": pmu(4, X86_TERMS + "event@config:0-7,32-35",
                   "cpu-cycles@event=0x76 cache-misses@event=0x64,umask=0x09", caps__max_precise=0),
        "ibs_op": pmu(11, "cnt_ctl@config:19 l3missonly@config:16"),
        "ibs_fetch": pmu(10, "rand_en@config:57 l3missonly@config:59"),
    },
    "arm64": {"armv8_pmuv3_0": pmu(8, *ARM, cpus="0-1")},
    "big-little": {"armv8_cortex_a55": pmu(8, *ARM, cpus=0), "armv8_cortex_a76": pmu(9, *ARM, cpus=1)},
}
# What picks perf's and libpfm4's tables of vendor names.
MODELS = {"intel": ("GenuineIntel-6-8F-4", "spr"), "amd": ("AuthenticAMD-25-1-1", "amd64_fam19h_zen3")}

MOUNT_TRACEFS = "{ test -d /sys/kernel/tracing/events || mount -t tracefs none /sys/kernel/tracing; }"


@functools.cache
def can_mount():
    return not run("unshare", "-m", "sh", "-c", MOUNT_TRACEFS, status=None).returncode


def in_namespace(script, *words):
    """The words to put before a command, to run it after the script in a mount namespace."""
    if not can_mount():
        pytest.skip("needs the right to mount tracefs in a namespace")
    return ("unshare", "-m", "sh", "-c", f'{script} && exec "$@"', *(words or ["sh"]))


def with_tracefs():
    return in_namespace(MOUNT_TRACEFS)


class Machine:
    """Runs programs with the PMUs of MACHINES[name], whose events any_pmu.c plays."""

    def __init__(self, name, directory, cpuid=None, **more_pmus):
        if not {0, 1} <= os.sched_getaffinity(0):
            pytest.skip("needs CPUs 0 and 1")
        for device, files in {**COMMON, **MACHINES[name], **more_pmus}.items():
            for file, text in files.items():
                path = directory / "devices" / device / file
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(f"{text}\n")
        self.wrapper = in_namespace(f'{MOUNT_TRACEFS} && mount --bind "$0" /sys/bus/event_source/devices',
                                    directory / "devices")
        self.opened = directory / "opened"
        usual_cpuid, model = MODELS.get(name, ("GenuineIntel-6-01-0", "perf_raw"))
        self.env = preload("any_pmu", OPENED=self.opened, PERF_CPUID=cpuid or usual_cpuid, LIBPFM_FORCE_PMU=model,
                           PERF_CONFIG="/dev/null")
        if name == "bare":
            del self.env["LD_PRELOAD"]

    def ctl(self, *words, **options):
        return run(*self.wrapper, CTL, *words, env=self.env, **options)

    def perf(self, *words, **options):
        return run(*self.wrapper, PERF, *words, env=self.env, **options)

"""Exports have their names in hotspot and in samply."""

import glob
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, ctl, perf_samples, run, sealed_files, wait_for, workload
from test_export import nr_samples, session  # noqa: F401

SAMPLY = Path(os.environ.get("PERFRECD_SAMPLY", BUILD / "samply")) / "bin/samply"
GROUP = "{cpu-clock:u,page-faults:u}:S"


@pytest.fixture
def running(daemon):
    """A session of three files, of a process that was there before it."""
    with subprocess.Popen([workload("sorts"), "60"], stdout=subprocess.DEVNULL) as process:
        try:
            daemon.ctl("start", "--name", "s", "-e", GROUP, "-F", 999, "-g", "--no-compress", "-p", process.pid)
            for verb in ("rotate", "rotate", "stop"):
                seen = daemon.json("status", "s")["groups"][0]["samples"]
                wait_for(lambda: daemon.json("status", "s")["groups"][0]["samples"] > seen + 100, "samples")
                daemon.ctl(verb, "s")
        finally:
            process.kill()
    return daemon.state / "s"


@pytest.fixture
def hotspot():
    places = glob.glob("/usr/lib*/**/hotspot-perfparser") + glob.glob("/usr/lib/*/libexec/hotspot-perfparser")
    parser = shutil.which("hotspot-perfparser") or next(iter(places), None)
    if not parser:
        pytest.skip("needs hotspot")
    return lambda *words: run(parser, *words, env={**os.environ, "DEBUGINFOD_URLS": ""}).stdout


def test_hotspot_finds_every_sample(session, scratch, hotspot):  # noqa: F811
    ctl("export", session, "-o", scratch / "out.data")
    found = re.search(r"^samples: (\d+)", hotspot("--print-stats", "--input", scratch / "out.data"), re.M)
    assert int(found[1]) == sum(map(nr_samples, sealed_files(session))) > 1000


def test_hotspot_has_names_for_a_process_from_before_the_recording(running, scratch, hotspot):
    for source in (running, *sealed_files(running)):
        ctl("export", source, "-o", scratch / "out.data")
        assert "merge" in hotspot("--input", scratch / "out.data"), source


def test_perf_sees_the_same_in_a_group_that_is_split(running, scratch):
    ctl("export", running, "--format", "samply", "-o", scratch / "out.data")
    assert perf_samples(scratch / "out.data") == [s for path in sealed_files(running) for s in perf_samples(path)]


def test_samply_finds_the_libraries_of_a_group(running, scratch):
    if not SAMPLY.exists():
        pytest.skip("needs samply, which `make runtimes` installs")
    ctl("export", running, "--format", "samply", "-o", scratch / "out.data")
    run(SAMPLY, "import", "--save-only", "-o", scratch / "out.json", scratch / "out.data",
        env={**os.environ, "DEBUGINFOD_URLS": "", "HOME": str(scratch)})
    profile = json.loads((scratch / "out.json").read_text())
    leader = [s for s in perf_samples(scratch / "out.data") if s.event.startswith("cpu-clock")]
    assert "sorts" in [library["name"] for library in profile["libs"]]
    assert sum(thread["samples"]["length"] for thread in profile["threads"]) == len(leader)

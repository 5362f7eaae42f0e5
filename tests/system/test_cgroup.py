"""Cgroups as targets, and as a label on system-wide samples."""

import re

import pytest

from harness import FAULT_GROUP, leader_samples, perf, run, wait_for, workload


def faults_in(cgroup, count):
    script = f"echo $$ >{cgroup}/cgroup.procs && exec {workload('faults')} -n {count}"
    return int(run("sh", "-c", script).stdout.split()[0])


@pytest.mark.parametrize("option", ["--cgroup", "--unit"])
def test_a_cgroup_is_followed_when_it_is_made_anew(cgroup, daemon, option):
    name = cgroup.name if option == "--cgroup" else cgroup.stem
    daemon.ctl("start", "--name", "s", "-e", FAULT_GROUP, "-c", 1, option, name)
    first = faults_in(cgroup, 1000)
    run(workload("faults"), "-n", 5000)
    cgroup.rmdir()
    cgroup.mkdir()
    wait_for(lambda: "made anew" in daemon.log.read_text(), "the new cgroup to be found")
    second = faults_in(cgroup, 2000)
    daemon.ctl("stop", "s")

    samples = leader_samples(daemon.files("s"))
    assert [s.tid for s in samples if s.symbol == "hot_faults"] == [first] * 1000 + [second] * 2000
    assert len({s.pid for s in samples}) == 2 and {s.period for s in samples} == {1}


def test_system_wide_samples_carry_their_cgroup(cgroup, daemon):
    daemon.ctl("start", "--name", "s", "-e", "page-faults", "-c", 1, "-a", "--no-save-binaries")
    daemon.ctl("rotate", "s")
    faults_in(cgroup, 3000)
    daemon.ctl("stop", "s")
    text = perf("report", "-i", daemon.files("s")[-1], "--stdio", "-n", "--sort", "cgroup,sym").stdout
    assert re.search(rf" 3000 +/{cgroup.name} +\[\.\] hot_faults", text)

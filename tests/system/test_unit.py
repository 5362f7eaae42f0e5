"""--unit on a host whose systemd keeps its units in cgroup v1, played by plain directories."""

import collections
import shutil

import pytest

from harness import leader_samples, preload

MOUNTS = "cgroup {0}/perf_event cgroup rw,perf_event 0 0\ncgroup {0}/systemd cgroup rw,name=systemd 0 0\n"


def place(cgroup, pid):
    cgroup.mkdir(parents=True)
    (cgroup / "cgroup.procs").write_text(f"{pid}\n")


@pytest.fixture
def v1_daemon(launch, scratch):
    """Its list of mounts, and that of each worker, is ours."""
    (scratch / "perf_event").mkdir()
    (scratch / "mounts").write_text(MOUNTS.format(scratch))
    return launch(env=preload("other_mounts", MOUNTS=scratch / "mounts"))


def test_a_unit_on_v1_is_followed_through_a_restart(v1_daemon, faults, scratch):
    unit = scratch / "systemd" / "system.slice" / "web.service"
    first, second, namesake = faults("-p", 2, "-n", 1000), faults("-m", "-n", 3000), faults("-m", "-n", 500)
    place(unit, first.pid)
    place(scratch / "systemd" / "docker" / "system.slice" / "web.service", namesake.pid)
    started = v1_daemon.json("start", "--name", "s", "-N", "-e", "page-faults", "-c", 1, "--unit", "web")
    assert "unit-processes" in {each["feature"] for each in started["fallbacks"]}
    first.go()
    truth = first.truth()
    first.close()
    shutil.rmtree(unit)
    v1_daemon.ctl("rotate", "s")
    assert "a container's" in v1_daemon.ctl("start", "--unit", "web", status=1).stderr

    place(unit / "worker", second.pid)
    # A rotation settles, and so looks at the unit.
    v1_daemon.ctl("rotate", "s")
    for each in (second, namesake):
        each.go()
    truth |= second.truth()
    namesake.truth()
    assert v1_daemon.json("status", "s")["state"] == "recording"
    v1_daemon.ctl("stop", "s")
    hot = collections.Counter(s.tid for s in leader_samples(v1_daemon.files("s")) if s.symbol == "hot_faults")
    assert hot == {tid: count for tid, (count, _) in truth.items()}

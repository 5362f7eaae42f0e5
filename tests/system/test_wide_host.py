"""The rings for stack copies on a host that seems to have 384 CPUs. `make bench` measures the loss there."""

import subprocess

import pytest

from harness import workload
from wide_host import feed_samples, take_samples


@pytest.fixture
def sampled(scratch, cgroup):
    with subprocess.Popen([workload("stacks"), "60", "callback"]) as work:
        try:
            (cgroup / "cgroup.procs").write_text(str(work.pid))
            take_samples(scratch, cgroup, 499, "500ms")
            yield cgroup
        finally:
            work.kill()


def test_each_ring_has_room_for_a_stall_and_few_passes_drain_them_all(scratch, sampled):
    timed = feed_samples(scratch, sampled, 384, 1)
    assert timed.ring == 1 << 20 and not timed.status["fallbacks"]
    assert timed.polls < 100 * timed.seconds and timed.status["stacks"]["whole"] > timed.offered / 4
    # These are too small for the timer, and reach their marks 9,700 times a second.
    polled = feed_samples(scratch, sampled, 384, 1, "-m", "512K")
    assert polled.polls < 300 * polled.seconds and polled.status["stacks"]["whole"] > polled.offered / 4

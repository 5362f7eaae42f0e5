"""The rings lose nothing, with this machine's libperf and with one that skips what a pass leaves."""

import json

import pytest

from harness import BUILD, CTL, leader_samples, run, sealed_files, workload

PROGRAMS = {"installed": CTL, "old": BUILD / "tests" / "perfrecd-ctl-old-libperf"}


@pytest.mark.parametrize("libperf", PROGRAMS)
def test_records_that_a_pass_leaves_are_kept(may_record, scratch, libperf):
    # Each rotation ends a pass at a moment when the workload is writing. The rings hold the whole run.
    done = run(PROGRAMS[libperf], "record", "--json", "-N", "-o", scratch, "-e", "page-faults", "-c", 1, "-m", "8M",
               "--rotate-time", "50ms", "--", workload("faults"), "-m", "-n", 100000)
    (group,) = json.loads(done.stdout.partition("done\n")[2])["groups"]
    hot = [s for s in leader_samples(sealed_files(scratch)) if s.symbol == "hot_faults"]
    assert (len(hot), group["lost"]) == (100000, 0)

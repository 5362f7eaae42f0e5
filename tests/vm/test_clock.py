"""A real step of the wall clock, which only a guest may take."""

import json

from harness import ctl
from lab import Guest, scenario


@scenario("clock_step", Guest("clock"))
def test_samples_follow_a_step_of_the_kernels_clock(out):
    ahead = int((out.path / "ahead").read_text())
    words = ("--since", f"@{ahead}", "--until", f"@{ahead + 3600}")
    rows = json.loads(ctl("report", "--json", out.path / "a", *words).stdout)["rows"]
    assert [row["samples"] for row in rows if row["function"] == "hot_faults"] == [1000]

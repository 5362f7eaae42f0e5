"""A process with very many mappings, and its children, get the right names."""

import pytest

from harness import FAULT_GROUP, leader_samples, perf
from sessions import report


@pytest.mark.parametrize("stacks", [(), ("--call-graph", "dwarf,512")])
def test_children_of_a_process_with_many_mappings(daemon, on_demand, stacks):
    daemon.ctl("start", "--name", "a", "-e", f"{FAULT_GROUP}u", "-c", 1, "-m", "16M", *stacks, "-p", on_demand.pid)
    for _ in range(5):
        on_demand.do("map", 1000)
        daemon.ctl("status", "a")
    on_demand.do("fork", 20)
    assert daemon.json("stop", "a")["groups"][0]["lost"] == 0
    (path,) = daemon.files("a")
    assert sum(sample.symbol == "map_code" for sample in leader_samples([path])) == 5020
    assert sum(row["samples"] for row in report(path)["rows"] if row["function"] == "map_code") == 5020
    assert "[unknown]" not in perf("script", "-i", path, "-G", "-F", "ip,dso").stdout

"""How the worker's CPU time grows with the mappings of a process that also forks."""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
import harness  # noqa: E402
import sessions  # noqa: E402

RUNS = 3
FEW, MANY = 10_000, 50_000


def cost(daemon, name, mappings):
    """Milliseconds of the worker's CPU for each thousand mappings, with a fork for every ten thousand."""
    load = sessions.OnDemand()
    try:
        daemon.ctl("start", "--name", name, "-e", harness.FAULT_GROUP, "-c", 1, "-p", load.pid)
        load.do("map", mappings)
        load.do("fork", mappings // FEW)
        worker = harness.wait_for(lambda: (s := daemon.json("status", name)) and not s.get("stale") and s, "status")
        spent = int(Path(f"/proc/{worker['worker_pid']}/schedstat").read_text().split()[0])
        daemon.ctl("stop", name)
    finally:
        load.close()
    return spent / mappings / 1000


def run():
    with tempfile.TemporaryDirectory(prefix="perfrecd-") as scratch:
        daemon = harness.Daemon(Path(scratch)).launch()
        try:
            few, many = ([cost(daemon, f"m{n}-{i}", n) for i in range(RUNS)] for n in (FEW, MANY))
        finally:
            daemon.end()
    return [dict(case="50,000 mappings", measure="worker CPU a thousand", unit="ms", ours=many, theirs=few,
                 against="10,000 mappings", at_most=2)]

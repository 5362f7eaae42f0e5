"""How much longer a program takes under --memory: one that only faults, and PostgreSQL."""

import contextlib
import re
import subprocess
import time

from case_waits import children, pgbench
from harness import run as command, workload
from machines import with_tracefs
from recorders import family, new_cgroup, perfrecd, row, scratch
from shipped import postgres

RUNS = 9
FAULTED_MIB = 4096
TRANSACTIONS = 1500


def recording(directory, on, *target):
    return perfrecd(directory, "--memory", *target, wrapper=with_tracefs()) if on else contextlib.nullcontext()


def fault(directory, on):
    """Its wall time and its CPU time."""
    with subprocess.Popen([workload("leaks")], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as job:
        with recording(directory, on, "-p", job.pid):
            began, cpu = time.monotonic(), children()[0]
            job.communicate(f"churn={FAULTED_MIB}\nexit\n".encode())
            assert job.returncode == 0
            times = time.monotonic() - began, children()[0] - cpu
    return times


def transact(directory, database, target):
    """Once the session is warm."""
    with recording(directory, target, *target):
        command(*pgbench(database, "-c", 4, "-t", TRANSACTIONS // 3))
        said = command(*pgbench(database, "-c", 4, "-t", TRANSACTIONS)).stdout
    return float(re.search(r"latency average = ([\d.]+)", said)[1])


def pgbench_rows(directory, database, server, cgroup):
    for pid in family(server):
        with contextlib.suppress(ProcessLookupError):
            (cgroup / "cgroup.procs").write_text(str(pid))
    ways = {"alone": (), "--cgroup": ("--cgroup", cgroup), "--pid": ("-p", server, "--tree")}
    times, names = {name: [] for name in ways}, list(ways)
    transact(directory, database, ways["--cgroup"])
    # The tables grow, so the ways take turns to go first.
    for n in range(2 * RUNS):
        for name in names[n % 3:] + names[:n % 3]:
            times[name].append(transact(directory, database, ways[name]))
    return [row(f"pgbench, {name}", "time of a transaction", "ms", times[name], "alone", times["alone"], 1.02)
            for name in names[1:]]


def run():
    with scratch() as directory, new_cgroup("memory") as cgroup:
        fault(directory, True)
        alone, ours = zip(*((fault(directory, False), fault(directory, True)) for _ in range(RUNS)))
        rows = [row("nothing but faults", measure, "s", [times[i] for times in ours], "alone",
                    [times[i] for times in alone], 1.3) for i, measure in enumerate(("wall time", "its CPU time"))]
        database = directory / "database"
        database.mkdir()
        with postgres(database) as (server, _):
            return rows + pgbench_rows(directory, database, server, cgroup)

"""How much longer a program takes under --memory: one that only faults, and PostgreSQL."""

import contextlib
import re
import subprocess
import time

from case_waits import children, pgbench
from harness import run as command, workload
from machines import with_tracefs
from recorders import perfrecd, row, scratch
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


def transact(directory, on, database, server):
    with recording(directory, on, "-p", server, "--tree"):
        said = command(*pgbench(database, "-c", 4, "-t", TRANSACTIONS)).stdout
    return float(re.search(r"latency average = ([\d.]+)", said)[1])


def run():
    with scratch() as directory:
        fault(directory, True)
        alone, ours = zip(*((fault(directory, False), fault(directory, True)) for _ in range(RUNS)))
        rows = [row("nothing but faults", measure, "s", [times[i] for times in ours], "alone",
                    [times[i] for times in alone], 1.3) for i, measure in enumerate(("wall time", "its CPU time"))]
        database = directory / "database"
        database.mkdir()
        with postgres(database) as (server, _):
            transact(directory, True, database, server)
            # The tables grow, so each way goes first in every other round.
            rounds = [{on: transact(directory, on, database, server) for on in (n % 2, 1 - n % 2)}
                      for n in range(2 * RUNS)]
        return rows + [row("pgbench", "time of a transaction", "ms", [each[1] for each in rounds], "alone",
                           [each[0] for each in rounds], 1.02)]

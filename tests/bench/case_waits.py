"""What --off-cpu adds to each context switch, and what it says of a contended PostgreSQL."""

import contextlib
import json
import os
import re
import resource
import subprocess
import time
from pathlib import Path
from statistics import median

from harness import ctl, run as command
from recorders import CHEAPEST, family, perf_record, perfrecd, row, scratch, text_of
from shipped import postgres
from waiting import WAITS, time_by

RUNS = 3
ROUNDS = 100_000
SECONDS = 3
# What is added is small beside how much a transaction's own cost drifts.
PGBENCH_RUNS = 9
PERF = "-e", "context-switches", "-c", 1, "-g", "--switch-events"
PERF_NAME = "perf record -c 1 -g --switch-events"
MOST = 4


def children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime, usage.ru_nvcsw + usage.ru_nivcsw


def cpu_of(pid):
    """Of the recorder's processes, so far."""
    stats = (text_of(path) for member in family(pid) for path in Path(f"/proc/{member}/task").glob("*/schedstat"))
    return sum(int(text.split()[0]) for text in stats if text) / 1e9


def measure(recorder, directory, words, job_words):
    """The CPU time of a job and of its recorder meanwhile, and the job's switches."""
    with subprocess.Popen(["sh", "-c", 'read -r _; exec "$@"', "sh", *map(str, job_words)],
                          stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
        with recorder(directory, *words, "-p", job.pid) if recorder else contextlib.nullcontext() as result:
            before, (cpu, switches) = cpu_of(result.pid) if result else 0, children()
            job.communicate(b"\n")
            assert job.returncode == 0
            recorded = cpu_of(result.pid) - before if result else 0
            return children()[0] - cpu + recorded, children()[1] - switches


def cost_rows(name, directory, job):
    ways = (None, ()), (perfrecd, ("--off-cpu",)), (perf_record, (*PERF, *CHEAPEST))
    measure(perfrecd, directory, ("--off-cpu",), job)
    alone, ours, perf = zip(*([measure(recorder, directory, words, job) for recorder, words in ways]
                              for _ in range(RUNS)))
    base = median(cpu for cpu, _ in alone)

    def each_switch(runs):
        return [(cpu - base) / switches * 1e6 for cpu, switches in runs]

    return [row(name, "CPU added to a switch", "µs", each_switch(ours), "limit", [MOST], 1),
            row(name, "CPU added to a switch", "µs", each_switch(ours), PERF_NAME, each_switch(perf))]


def pgbench(directory, *words):
    program = max(Path("/usr/lib/postgresql").glob("*/bin")) / "pgbench"
    return program, "-h", directory, "-p", 5432, "-U", "bench", "-n", *words, "postgres"


def server_usage(pid):
    """A backend's CPU time counts for the postmaster once it has ended."""
    fields = text_of(f"/proc/{pid}/stat").rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def pgbench_rows(directory, database, server):
    def each_transaction(recorder, *words):
        """The CPU time of the server and of its recorder."""
        with recorder(directory, *words, "-p", server) if recorder else contextlib.nullcontext() as result:
            before = server_usage(server) + (cpu_of(result.pid) if result else 0)
            said = command(*pgbench(database, "-S", "-M", "prepared", "-c", 4, "-T", SECONDS)).stdout
            time.sleep(0.2)
            used = server_usage(server) + (cpu_of(result.pid) if result else 0) - before
            transactions = int(re.search(r"actually processed: (\d+)", said)[1])
            if recorder is perfrecd:
                status = ctl("--socket", directory / "control", "--json", "status", "s0").stdout
                switches.append(int(re.search(r'"switches": (\d+)', status)[1]) / transactions)
        return used / transactions

    switches = []
    each_transaction(perfrecd, "--off-cpu")
    alone, ours, perf = zip(*((each_transaction(None), each_transaction(perfrecd, "--off-cpu"),
                               each_transaction(perf_record, *PERF, *CHEAPEST)) for _ in range(PGBENCH_RUNS)))
    ours, perf = ([(cpu - base) / median(switches) * 1e6 for cpu, base in zip(runs, alone)] for runs in (ours, perf))
    return [row("pgbench -S", "CPU added to a switch", "µs", ours, "limit", [MOST], 1),
            row("pgbench -S", "CPU added to a switch", "µs", ours, PERF_NAME, perf)]


def idle_rows(directory, server):
    with perfrecd(directory, "--off-cpu", "-p", server, "--tree") as result:
        time.sleep(1)
        before = cpu_of(result.pid)
        time.sleep(SECONDS)
        used = cpu_of(result.pid) - before
    return [row("idle PostgreSQL", "the recorder's share of a CPU", "%", [100 * used / SECONDS])]


def one_row_rows(directory, database, server):
    update = "UPDATE pgbench_branches SET bbalance = bbalance + 1 WHERE bid = 1"
    (directory / "update.sql").write_text(f"BEGIN;\n{update};\nEND;\n")
    load = pgbench(database, "-f", directory / "update.sql", "-c", 8, "-T", 4)
    ctl("record", "--off-cpu", "-o", directory / "one-row", "-p", server, "--tree", "--", *load)
    report = ctl("report", "--json", directory / "one-row", "--event", "offcpu-time", "--no-idle",
                 "--by", "wait,stack", "--limit", 0).stdout
    times = time_by(json.loads(report), "offcpu-time", "wait", "stack")
    (kind, stack), _ = times.most_common(1)[0]
    assert kind == "lock" and "ProcSleep" in stack and re.search("XactLockTableWait|LockTuple", stack), stack
    on_row = sum(ns for (kind, stack), ns in times.items() if kind == "lock" and "ProcSleep" in stack)
    return [row("pgbench, one row", "waits that are not idle, but for the row's lock", "s",
                [(times.total() - on_row) / 1e9], "on the row's lock", [on_row / 1e9], 1)]


def run():
    with scratch() as directory:
        rows = cost_rows("ping-pong", directory, (WAITS, "pingpong", ROUNDS))
        database = directory / "database"
        database.mkdir()
        with postgres(database) as (server, _):
            rows += idle_rows(directory, server)
            return rows + pgbench_rows(directory, database, server) + one_row_rows(directory, database, server)

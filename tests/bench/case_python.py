"""The same Python work at 99 Hz under perfrecd and under py-spy, which `make runtimes` installs."""

import collections
import json
import os
import signal
import subprocess
import sys

from harness import BUILD, ROOT, ctl
from recorders import column, metered, perfrecd, row, scratch

PY_SPY = BUILD / "pythons" / "py-spy" / "bin" / "py-spy"
RATE = 99
ROUNDS = 1000
RUNS = 3


def start_work():
    work = subprocess.Popen(["/usr/bin/python3", "-B", ROOT / "tests/workloads/mixed.py", str(ROUNDS)],
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    work.stdout.readline()
    return work


def do_work(work):
    """Gives its seconds. It lives on, so that it is in no profiler's meter."""
    print(file=work.stdin, flush=True)
    return float(work.stdout.readline())


def top_five(weights):
    return {name.rpartition(".")[2] for name, _ in weights.most_common(5)}


def alone(work, _):
    with metered() as result:
        result.seconds = do_work(work)
    return result


def ours(work, directory):
    with perfrecd(directory, "--call-graph", "auto", "-e", "cpu-clock", "-F", RATE, "-p", work.pid) as result:
        result.seconds = do_work(work)
    # py-spy knows only Python's frames, so a sample goes to the innermost of those.
    newest = max(directory.glob("state/s0/*.perf.data"))
    rows = json.loads(ctl("report", "--json", "--children", "--limit", 10000, newest).stdout)["rows"]
    functions = {each["function"] for each in rows if each["binary"] == "[python]"}
    weights = collections.Counter()
    for line in ctl("export", newest, "--format", "folded", "-o", "-").stdout.splitlines():
        stack, weight = line.rsplit(" ", 1)
        weights[next((name for name in stack.split(";")[::-1] if name in functions), "")] += int(weight)
    result.top = top_five(weights)
    return result


def py_spy(work, directory, *words):
    out = directory / "py-spy.txt"
    with metered() as result:
        with subprocess.Popen([PY_SPY, "record", "-p", str(work.pid), "-r", str(RATE), "-f", "raw", "-o", out, *words],
                              stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as spy:
            spy.stdout.readline()
            result.seconds = do_work(work)
            spy.send_signal(signal.SIGINT)
            spy.communicate()
    weights = collections.Counter()
    for line in out.read_text().splitlines():
        stack, weight = line.rsplit(" ", 1)
        weights[stack.rpartition(";")[2].partition(" ")[0]] += int(weight)
    result.top = top_five(weights)
    return result


def py_spy_nonblocking(work, directory):
    return py_spy(work, directory, "--nonblocking")


def run():
    if not os.access(PY_SPY, os.X_OK):
        print("skipping python: py-spy is missing, and `make runtimes` installs it", file=sys.stderr)
        return []
    with scratch() as directory, start_work() as work:
        cold = ours(work, directory)
        ways = alone, ours, py_spy, py_spy_nonblocking
        bare, mine, stopping, cheapest = zip(*([way(work, directory) for way in ways] for _ in range(RUNS)))

    def slowdown(runs):
        return [100 * (each.seconds / base.seconds - 1) for each, base in zip(runs, bare)]

    name = "py-spy --nonblocking"
    return [row("python", "profiler's CPU", "s", column(mine, "cpu"), name, column(cheapest, "cpu"), 1),
            row("python", "profiler's CPU", "s", column(mine, "cpu"), "py-spy", column(stopping, "cpu"), 1),
            row("python", "profiler's CPU, nothing saved yet", "s", [cold.cpu]),
            row("python", "slowdown", "%", slowdown(mine), name, slowdown(cheapest)),
            row("python", "slowdown", "%", slowdown(mine), "py-spy", slowdown(stopping)),
            row("python", "top five that py-spy's lack", "functions",
                [len(a.top - b.top) for a, b in zip(mine, stopping)], "limit", [0], 1),
            row("python", "resident", "MiB", column(mine, "resident"), "limit", [32], 1)]

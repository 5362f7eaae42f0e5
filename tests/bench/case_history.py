"""A year of a busy host's summaries: their size, the time of questions, and the cost of making them.

PostgreSQL and cc1plus are recorded at a high rate, for as many samples as 64 CPUs at 99 Hz take in a
minute. scale_history.c says how that becomes a year.
"""

import json
import resource
import shutil
import time

import shipped
from case_analysis import measure
from case_explorer import first_graph
from harness import BUILD, CTL, Daemon, ctl, run as run_program
from recorders import row, scratch

CPUS, A_MINUTE = 64, 64 * 99 * 60
DAY, DAYS = 86400, 365
END = 1_772_323_200
GIB = 1 << 30
RUNS = 3
# Past this a recording ends with what it has.
PATIENCE = 40


def record(directory, program):
    """Gives the folder, which has one file, and its samples."""
    (directory / "work").mkdir()
    daemon = Daemon(directory).launch()
    try:
        with program(directory / "work") as (pid, load):
            daemon.ctl("start", "--name", "s", "-e", "{cpu-clock,page-faults}:S", "-F", 15000, "--call-graph", "auto",
                       "-m", "32M", "--no-history", "--rotate-time", "1h", "--rotate-size", "4G", "--tree", "-p", pid)
            with load():
                deadline = time.monotonic() + PATIENCE
                while daemon.json("status", "s")["groups"][0]["samples"] < A_MINUTE and time.monotonic() < deadline:
                    time.sleep(0.5)
                return daemon.state / "s", daemon.json("stop", "s")["groups"][0]["samples"]
    finally:
        daemon.end()


def cost_of_summarizing(folder, samples):
    """As a percentage of the host. Each run loads all symbols anew, and has an empty dictionary."""
    shutil.rmtree(folder / ".history", ignore_errors=True)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert json.loads(ctl("summarize", "--json", folder).stdout)["samples"] == samples
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return 100 * seconds * A_MINUTE / samples / (CPUS * 60)


def last(days, before=0, prefix="--"):
    return f"{prefix}since", f"@{END - (before + days) * DAY:.0f}", f"{prefix}until", f"@{END - before * DAY:.0f}"


def ask(output, *words):
    """Seconds, and MiB."""
    return list(zip(*(measure(output, CTL, *words) for _ in range(RUNS))))


def day_from_files(output, folder, samples):
    """One file's time, less that of its first moments, which loads the same symbols; times the files of a day."""
    whole = min(ask(output, "report", "--json", "--children", "--no-history", folder)[0])
    since = json.loads(output.read_text())["since"]
    until = since[:20] + "999999999Z"
    start = min(ask(output, "report", "--children", "--no-history", folder, "--until", until)[0])
    return (whole - start) * A_MINUTE / samples * 1440


def grain(folder, since, seconds):
    words = ("--since", f"@{since}", "--until", f"@{since + seconds}")
    return json.loads(ctl("report", "--json", folder, *words).stdout)["read_from"]["grain"]


def measure_year(directory, name, folder, samples):
    year, output = directory / "year", directory / "output"
    rows = [row(f"history, {name}", "summarizing", "% of 64 CPUs",
                [cost_of_summarizing(folder, samples) for _ in range(RUNS)], "limit", [0.1], 1)]
    (year / ".history").mkdir(parents=True)
    an_hour = int(run_program(BUILD / "tests/bench/scale_history", folder, year, DAYS, END, timeout=600).stdout)
    size = sum(path.stat().st_size for path in (year / ".history").iterdir())
    assert (grain(year, END - 7 * DAY, 60), grain(year, END - DAYS * DAY, 3600)) == ("minute", "hour")
    rows.append(row(f"history, {name}", "a week by the minute and a year by the hour", "GiB", [size / GIB],
                    "limit", [1], 1))
    folded = json.loads(ctl("report", "--json", year, *last(1 / 24, 100)).stdout)["folded_share"]
    rows.append(row(f"history, {name}", "folded stacks in an old hour", "% of samples", [100 * folded]))

    # The day is not one of UTC's, so that it takes minutes and hours.
    day, half = last(1, 0.51), DAYS // 2
    questions = {
        "report, a day": ("report", "--json", "--children", year, *day),
        "report, a tenth of the year": ("report", "--json", "--children", year, *last(DAYS / 10 + 0.5)),
        "report, the year": ("report", "--json", "--children", year),
        "diff, two days": ("diff", "--children", year, *day, *last(1, 1.51, "--base-")),
        "diff, two half years": ("diff", "--children", year, *last(half), *last(half, half, "--base-")),
        "timeline, a day by the minute": ("timeline", "--json", year, "--step", "1m", *day),
        "timeline, the year": ("timeline", "--json", year),
        "flame graph, the year": ("export", "-f", "folded", year),
    }
    taken = {}
    for question, words in questions.items():
        taken[question] = ask(output, *words)
        if question == "report, the year":
            assert json.loads(output.read_text())["samples"] == an_hour * 24 * DAYS
        if "tenth" not in question:
            rows.append(row(f"history, {name}", question, "s", taken[question][0], "limit", [1],
                            None if "flame" in question else 1))
    week = "since={}&until={}".format(*last(7, 0.51)[1::2])
    return rows + [
        row(f"history, {name}", "the explorer's first graph of a week", "s", first_graph(directory, year, week),
            "limit", [1], 1),
        row(f"history, {name}", "the most that a question holds", "MiB",
            max((each[1] for each in taken.values()), key=max), "limit", [256], 1),
        row(f"history, {name}", "report, the year", "s", taken["report, the year"][0], "a tenth of it",
            taken["report, a tenth of the year"][0], 10),
        row(f"history, {name}", "report, a day", "s", taken["report, a day"][0], "from its files",
            [day_from_files(output, folder, samples)], 0.01),
    ]


def run():
    rows = []
    for program in (shipped.postgres, shipped.cc1plus):
        with scratch() as directory:
            rows += measure_year(directory, program.__name__, *record(directory, program))
    return rows

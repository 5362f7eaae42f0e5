"""Memory and time when 60 programs of 50,000 functions take turns in one file, against 6."""

import json
import re
import shutil
from pathlib import Path

from case_analysis import harness, measure
from explorer import Server
from many_programs import build_model, samples_by_function, take_turns
from recorders import row, scratch
from sessions import report

RUNS = 3
FEW, MANY = 6, 60
QUESTIONS = 30


def summarize(folder, expected):
    shutil.rmtree(folder / ".history", ignore_errors=True)
    figures = measure("/dev/null", harness.CTL, "summarize", folder)
    shutil.move(folder / ".history", folder / "copy/.history")
    assert samples_by_function(report(folder / "copy", "--limit", 0)) == expected
    shutil.rmtree(folder / "copy/.history")
    return figures


def ask(folder, expected):
    figures = measure(folder / "report", harness.CTL, "report", "--json", "--limit", 0, folder)
    assert samples_by_function(json.loads((folder / "report").read_text())) == expected
    return figures


def serve(folder, expected):
    """MiB resident after each question."""
    server = Server(folder)
    try:
        for _ in range(QUESTIONS):
            assert samples_by_function(server.json("report", limit=0)) == expected
            yield int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) / 1024
    finally:
        server.end()


def compare(kind, directory, model):
    folders = [directory / str(count) for count in (FEW, MANY)]
    loads = [(folder, take_turns(folder, int(folder.name), model)) for folder in folders]
    for folder in folders:
        (folder / "copy").mkdir()
    for name, job in (("summarizer", summarize), ("report", ask)):
        few, many = (list(zip(*(job(*load) for _ in range(RUNS)))) for load in loads)
        case = f"{name}, {MANY} {kind}"
        # To load a table again at each turn would take hundreds of times as long.
        yield row(case, "wall time", "s", many[0], str(FEW), few[0], 2 * MANY / FEW)
        yield row(case, "peak resident", "MiB", many[1], str(FEW), few[1], 2)
    resident = list(serve(*loads[0]))
    yield row(f"serve, {FEW} {kind}", f"resident after {QUESTIONS} questions", "MiB", resident[-3:], "the first 3",
              resident[:3], 1.5)


def run():
    with scratch() as directory:
        rows = list(compare("programs", directory, build_model(directory)))
    with scratch() as directory:
        return rows + list(compare("perf maps", directory, None))

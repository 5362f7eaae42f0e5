"""kill -9 at each step of summarizing and ageing. Nothing here records, so it loads no machine."""

import re
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import ctl, preload, sealed_files
from histories import database, delete_files, session, sql, stored_size, sums

HOUR = 3600
LIMIT = ("--keep-history", "96K")


@pytest.fixture
def quick():
    """A kill loses nothing that was written, so a disk would only add the time of its syncs."""
    with tempfile.TemporaryDirectory(prefix="perfrecd-", dir="/dev/shm") as name:
        yield Path(name)


def first_run(folder):
    """Makes the database, commits twice, and deletes files that wait."""
    session(folder, [n * 1000 + 30 for n in range(18)], each=8)
    (folder / ".history" / "waiting").mkdir(parents=True)
    for path in sealed_files(folder)[:2]:
        path.rename(folder / ".history" / "waiting" / path.name)


def ageing(folder):
    """Rolls up, thins, drops minutes and hours, and sweeps the dictionary."""
    session(folder, range(0, 30 * HOUR, HOUR), each=80)
    ctl("summarize", folder)
    assert stored_size(folder) > 130_000
    delete_files(folder)
    session(folder, range(40 * HOUR, 57 * HOUR, HOUR), first=31, each=8)


def renewal(folder):
    session(folder, [30])
    ctl("summarize", folder)
    sql(folder, "PRAGMA user_version = 99")


def salvage(folder):
    """The summaries are the only copy."""
    ctl("summarize", session(folder, [30, HOUR]))
    delete_files(folder)
    sql(folder, "DROP INDEX runs")


@pytest.mark.parametrize("prepare, kills", [(first_run, 100), (ageing, 80), (renewal, 20), (salvage, 20)])
def test_totals_are_neither_lost_nor_doubled(quick, prepare, kills):
    start, folder = quick / "start", quick / "web"
    prepare(start)
    expected = sums(start)
    shutil.copytree(start, folder)
    steps = re.findall(r"^step (\w+)", ctl("summarize", folder, *LIMIT, env=preload("kill_summarizer")).stderr, re.M)
    assert sums(folder) == expected
    assert len(steps) >= kills and database(folder).stat().st_size <= 96 << 10

    # Each step that is not one of a run of writes, and enough of those.
    chosen = {n for n, call in enumerate(steps, 1) if call != "write"}
    rest = [n for n in range(1, len(steps) + 1) if n not in chosen]
    wanted = max(kills - len(chosen), 1)
    chosen |= {rest[n * len(rest) // wanted] for n in range(wanted)}
    assert len(chosen) >= kills

    for step in sorted(chosen):
        shutil.rmtree(folder)
        shutil.copytree(start, folder)
        killed = ctl("summarize", folder, *LIMIT, env=preload("kill_summarizer", KILL_STEP=step), status=None)
        assert killed.returncode == -9 or "killed by signal 9" in killed.stderr, step
        assert sums(folder) == expected, step
        ctl("summarize", folder, *LIMIT)
        delete_files(folder)
        assert sums(folder) == expected, step
        assert bool(list(database(folder).parent.glob("damaged*"))) == (prepare == salvage), step
        assert not list(folder.rglob("*.perf.data")) + list(folder.rglob("*.new*")), step

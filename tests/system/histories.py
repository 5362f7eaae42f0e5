"""Made-up sessions of many minutes, and what tests of summaries compare."""

import json
import random
import shutil
import sqlite3
from contextlib import closing

from harness import ctl, sealed_files
from made_up import Named
from sessions import SessionFile, report

MIDNIGHT = 10 * 3600
NAMES = [f"f{n}" for n in range(12)]


class NamedFile(Named, SessionFile):
    pass


def session(folder, starts, length=50, seed=1, host="alpha", each=40, depth=6, first=1, root="main"):
    """A file of random stacks at each start, in seconds from EPOCH. They straddle the minutes."""
    folder.mkdir(parents=True, exist_ok=True)
    chance = random.Random(seed)
    for sequence, start in enumerate(starts, first):
        file = NamedFile(start)
        file.host = host
        for n in range(each):
            stack = ";".join([root, *chance.choices(NAMES, k=chance.randrange(depth))])
            file.hit(start + length * n / each, stack, (chance.randrange(1, 1000), chance.randrange(3)))
        file.seal(folder, sequence)
    return folder


def aged_days(folder):
    """Three days, from midnight, that are kept only by the day. Each noon, one function takes another's place."""
    folder.mkdir()
    for n in range(6):
        file = NamedFile(MIDNIGHT + n * 43200)
        for hour in range(12):
            file.hit(file.begun + hour * 3600, f"half{n}")
        file.seal(folder, n + 1)
    summarize(folder)
    summarize(folder, "--keep-history", "60K")
    delete_files(folder)
    return folder


def summarize(*words, **options):
    return json.loads(ctl("summarize", "--json", *words, **options).stdout)


def figures(*words, **options):
    """A report, but for what it was read from."""
    result = report("--limit", 0, *words, **options)
    of_all_samples = ("named_share", "unnamed", "whole_stack_share", "truncated_stacks")
    filtered = {"-e", "--comm", "--function", "--label"} & {*words}
    for key in ("read_from", "folded_share", *(of_all_samples if filtered else ())):
        del result[key]
    return {**result, "hosts": sorted(result["hosts"])}


def sums(*words, **options):
    result = report("--limit", 0, "--children", *words, **options)
    return {key: result[key] for key in ("rows", "members", "samples", "lost")}


def delete_files(folder, keep=0):
    files = sealed_files(folder)
    for path in files[:len(files) - keep]:
        path.unlink()


def without_files(folder):
    """A copy that has only the summaries."""
    copy = folder.with_name(folder.name + "-summed")
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(folder / ".history", copy / ".history")
    return copy


def database(folder):
    return folder / ".history" / "summaries.db"


def sql(folder, statement):
    with closing(sqlite3.connect(database(folder), isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def stored_size(folder):
    return sum(path.stat().st_size for path in (folder / ".history").iterdir())

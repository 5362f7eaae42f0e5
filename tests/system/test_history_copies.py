"""Whatever has happened to a state directory, each sample that any copy holds counts once."""

import itertools
import json
import shutil

import pytest

from harness import ctl, sealed_files
from histories import NamedFile, delete_files, session, summarize, sums, without_files
from sessions import between, report

HOUR, DAY = 3600, 86400


def add(folder, name, starts, first, length=50, host="alpha"):
    """Files of ten samples in one function, each summed before the next is there."""
    folder.mkdir(exist_ok=True)
    for sequence, start in enumerate(starts, first):
        file = NamedFile(start)
        file.host = host
        for n in range(10):
            file.hit(start + (length - 0.2) * n / 9, name)
        file.seal(folder, sequence)
        if len(starts) < 10:
            summarize(folder)
    summarize(folder)
    return folder


def counts(*words):
    return {row["function"]: row["samples"] for row in report(*words)["rows"]}


def in_any_order(scratch, folders, *words):
    """Folders are taken in the order of their names."""
    results = []
    for order in itertools.permutations(folders):
        shutil.rmtree(scratch / "all", ignore_errors=True)
        for n, folder in enumerate(order):
            shutil.copytree(folder, scratch / "all" / str(n))
        results.append(counts(scratch / "all", *words))
    assert all(result == results[0] for result in results), results
    return results[0]


def expire(*folders):
    """The ledger joins the names of files that are gone."""
    for folder in folders:
        delete_files(folder, keep=1)
        summarize(folder)
        delete_files(folder)


def test_a_backup_counts_once_with_or_without_its_files_or_summaries(scratch):
    live = add(scratch / "live", "old", range(20, 270, 50), 1)
    backup = shutil.copytree(live, scratch / "backup")
    bare = shutil.copytree(live, scratch / "bare", ignore=shutil.ignore_patterns(".history"))
    assert counts(live, backup) == counts(live, bare) == {"old": 50}
    add(live, "new", range(270, 420, 50), 6)
    for other in (backup, bare, without_files(backup)):
        for own in (live, without_files(live)):
            assert in_any_order(scratch, [own, other]) == {"old": 50, "new": 30}
            assert report(own, other)["files"] == 8
    assert in_any_order(scratch, [live, backup], *between(100, 300)) == counts(live, "--no-history", *between(100, 300))
    chart = json.loads(ctl("timeline", "--json", "--step", "10s", live, without_files(backup)).stdout)
    assert (chart["step"], chart["samples"]) == (60, 80)


@pytest.mark.parametrize("host", ["alpha", "renamed"])
@pytest.mark.parametrize("resumed", [140, 300, 2 * DAY], ids=["cloned", "cloned-later", "rolled-back"])
def test_copies_that_went_their_own_ways_add_up(scratch, host, resumed):
    one = add(scratch / "one", "base", [20, 70], 1)
    other = shutil.copytree(one, scratch / "other")
    add(one, "aaa", range(140, 440, 50), 3)
    add(other, "bbb", [resumed + 0.5, resumed + 50.5], 3, host=host)
    expected = {"base": 20, "aaa": 60, "bbb": 20}
    assert in_any_order(scratch, [one, other]) == expected
    expire(one, other)
    assert in_any_order(scratch, [one, other]) == expected


@pytest.mark.parametrize("rest", [0.3, 200])
def test_a_copy_that_has_only_the_start_of_a_file(scratch, rest):
    file = NamedFile(0).steady(0, 10, "early", rate=1)
    for name in ("copy", "whole"):
        (scratch / name).mkdir()
        file.seal(scratch / name, 1)
        summarize(scratch / name)
        file.hit(9 + rest, "late")
    add(scratch / "copy", "own", [30], 2, length=10)
    expire(scratch / "copy", scratch / "whole")
    assert in_any_order(scratch, [scratch / "copy", scratch / "whole"]) == {"early": 10, "late": 1, "own": 10}


def test_a_clone_of_a_session_that_went_on_for_long(scratch):
    one = add(scratch / "one", "base", range(0, 600, 60), 1, length=60)
    other = shutil.copytree(one, scratch / "other")
    add(one, "aaa", range(600, 6600, 60), 11, length=60)
    add(other, "bbb", range(630, 6630, 60), 11, length=60)
    expire(one, other)
    assert in_any_order(scratch, [one, other]) == {"base": 100, "aaa": 1000, "bbb": 1000}


def test_three_stretches_of_one_recording_that_were_summed_and_aged_apart(scratch):
    whole = session(scratch / "whole", range(0, 4 * DAY, HOUR // 2), length=HOUR // 2 + 17, each=30, depth=2)
    files, expected = sealed_files(whole), sums(whole)
    folders = [scratch / name for name in "abc"]
    for folder, some, limit in zip(folders, (files[:101], files[30:150], files[95:]), ("0", "100K", "0")):
        folder.mkdir()
        for path in some:
            shutil.copy(path, folder)
        summarize(folder, "--keep-history", limit)
    expire(*folders)
    assert report(folders[1], *between(DAY, DAY + 60))["read_from"]["grain"] != "minute"
    assert in_any_order(scratch, folders) == counts(whole)
    assert sums(*folders) == expected


def test_a_backup_gives_the_days_that_the_session_has_dropped(scratch):
    live = add(scratch / "live", "old", [0, DAY], 1)
    backup = without_files(live)
    add(live, "new", [2 * DAY, 3 * DAY], 3)
    summarize(live, "--keep-history", "1K")
    expire(live)
    assert counts(live) == {"new": 10}
    assert in_any_order(scratch, [live, backup]) == {"old": 20, "new": 10}


def test_what_cannot_be_told_apart_is_left_out_with_a_notice(scratch):
    one = add(scratch / "one", "base", [0], 1)
    other = shutil.copytree(one, scratch / "other")
    for folder, name, start in ((one, "aaa", 600), (other, "bbb", 1200)):
        summarize(add(folder, name, [start], 2), "--keep-history", "1K")
    assert in_any_order(scratch, [one, other]) == {"base": 10, "aaa": 10, "bbb": 10}
    expire(one, other)
    assert counts(one, other)["base"] == 10 and "some samples of" in ctl("report", one, other).stderr


def test_summaries_that_are_older_or_newer_than_the_files_beside_them(scratch):
    live = add(scratch / "live", "old", [0, 50], 1)
    early = shutil.copytree(live, scratch / "early")
    add(live, "new", [100, 150], 3)
    (early / ".history").rename(scratch / "swap")
    (live / ".history").rename(early / ".history")
    (scratch / "swap").rename(live / ".history")
    assert counts(live) == counts(early) == counts(live, early) == {"old": 20, "new": 20}
    add(early, "again", [300], 3)
    summarize(live)
    expire(live, early)
    assert counts(live) == {"old": 20, "new": 20}
    assert counts(early) == counts(live, early) == {"old": 20, "new": 20, "again": 10}

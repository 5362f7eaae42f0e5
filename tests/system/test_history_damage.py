"""Damage to the summaries is never silent, and costs no more than it has hit."""

import json
import os
import random
import shutil

import pytest

from harness import ctl
from histories import database, delete_files, session, sql, summarize, sums, without_files
from sessions import between, report

HOUR, DAY, PAGE = 3600, 86400, 1024
ROUNDS = int(os.environ.get("PERFRECD_DAMAGE_ROUNDS", 1))


@pytest.fixture
def days(scratch):
    """Six days, of which the first have no minutes or hours left. 24 files of 40 samples."""
    folder = session(scratch / "web", range(20, 3 * DAY, 6 * HOUR), depth=4)
    summarize(folder, "--keep-history", "75K")
    summarize(session(folder, range(3 * DAY + 20, 6 * DAY, 6 * HOUR), depth=4, first=13, seed=2), "--keep-history", 0)
    assert {(0,), (2,)} <= {*sql(without_files(folder), "SELECT grain FROM parts WHERE NOT has_children")}
    return folder


def ask(folder, *words):
    done = ctl("report", "--json", "--children", "--limit", 0, folder, *words, status=None)
    assert done.returncode in (0, 1), done.stderr
    result = json.loads(done.stdout) if not done.returncode else {"samples": 0}
    return {key: result.get(key) for key in ("rows", "members", "samples", "lost")}, done.stderr


def spoilt_copy(folder, change):
    shutil.rmtree(folder.with_name("spoilt"), ignore_errors=True)
    copy = shutil.copytree(folder, folder.with_name("spoilt"))
    data = bytearray(database(folder).read_bytes())
    change(data)
    database(copy).write_bytes(data)
    return copy


def test_a_flipped_bit_costs_nothing(days):
    delete_files(days)
    good, expected, chance = database(days).read_bytes(), sums(days), random.Random(1)
    used = [at for at, byte in enumerate(good) if byte]
    ((index,),) = sql(without_files(days), "SELECT rootpage FROM sqlite_master WHERE name = 'roots'")
    in_index = [at for at in used if at // PAGE == index - 1]
    places = [16, 18, 20, 63, *chance.sample(in_index, 8), *chance.sample(used, 40 * ROUNDS)]
    for n, at in enumerate(places):
        spoilt = bytearray(good)
        spoilt[at] ^= 1 << chance.randrange(8)
        database(days).write_bytes(spoilt)
        assert ask(days)[0] == expected, at
        if n % 4 == 0:
            assert "flipped bit" in ctl("summarize", days).stderr, at
            assert ask(days) == (expected, ""), at
    assert not list((days / ".history").glob("damaged*"))


def zero_a_page(data, chance):
    at = PAGE * chance.randrange(len(data) // PAGE)
    data[at:at + PAGE] = bytes(PAGE)


def flip_two_bits(data, chance):
    at = chance.choice([at for at, byte in enumerate(data) if byte])
    data[at] ^= 3 << chance.randrange(7)


def cut_short(data, chance):
    del data[chance.randrange(len(data) // 2, len(data)):]


@pytest.mark.parametrize("files", [0, 9, 24])
@pytest.mark.parametrize("spoil", [zero_a_page, flip_two_bits, cut_short])
def test_worse_damage_is_told_and_what_is_sound_stays(days, spoil, files):
    expected = sums(days)
    delete_files(days, keep=files)
    of_files, kept = sums(days, "--no-history")["samples"] if files else 0, []
    for seed in range(5 * ROUNDS):
        folder = spoilt_copy(days, lambda data: spoil(data, random.Random(seed + 1000 * files)))
        before, told = ask(folder)
        ctl("summarize", folder)
        delete_files(folder)
        after, told_after = ask(folder)
        for result, said in ((before, told), (after, told_after)):
            assert result == expected or (files < 24 and "damaged" in said), (seed, said)
            assert of_files <= result["samples"] <= expected["samples"], seed
        assert "damaged" not in ctl("summarize", folder).stderr, seed
        kept.append(after["samples"] / expected["samples"])
    print(f"kept {sum(kept) / len(kept):.3f}: all in {kept.count(1)} and none in {kept.count(0)} of {len(kept)}")
    assert sum(kept) / len(kept) > 0.5


def spoil_blob(folder, statement):
    ((blob,),) = sql(without_files(folder), statement)
    data = bytearray(database(folder).read_bytes())
    at = data.index(blob) + len(blob) // 2
    data[at:at + 2] = bytes(255 - byte for byte in data[at:at + 2])
    database(folder).write_bytes(data)
    return bytes(data)


OWN_SUMS = "SELECT data FROM sums, parts WHERE sums.id = 3 * parts.id AND {} ORDER BY first LIMIT 1 OFFSET 1"


@pytest.mark.parametrize("part", ["grain = 2 AND has_children", "grain = 1 AND has_children", "grain = 0"])
def test_a_part_is_made_good_by_its_parent_or_its_children(days, part):
    delete_files(days)
    expected, spoilt = sums(days), spoil_blob(days, OWN_SUMS.format(part))
    assert ask(days)[0] == expected
    assert "damaged-1.db" in ctl("summarize", days).stderr
    assert (days / ".history/damaged-1.db").read_bytes() == spoilt
    assert ask(days) == (expected, "")


def test_a_day_that_is_lost_is_a_gap_for_good(days):
    delete_files(days)
    lost, later = between(10 * HOUR, 34 * HOUR), between(58 * HOUR, 9 * DAY)
    total, of_day, late = sums(days)["samples"], sums(days, *lost)["samples"], sums(days, *later)
    sql(days, "DELETE FROM parts WHERE grain < 2 AND"
              " start < (SELECT start FROM parts WHERE grain = 2 ORDER BY first LIMIT 2, 1)")
    spoil_blob(days, OWN_SUMS.format("grain = 2"))
    for _ in range(2):
        result, said = ask(days)
        assert result["samples"] == total - of_day and "counts as not recorded" in said
        assert "not recorded" not in ask(days, *later)[1] and sums(days, *later) == late
        summarize(days)


def test_a_name_that_is_lost_leaves_its_samples(days):
    delete_files(days)
    expected = {row["function"]: row["samples"] for row in report(days)["rows"]}
    spoil_blob(days, "SELECT data FROM functions WHERE instr(data, CAST('f11' AS BLOB))")
    expected["[unknown]"] = expected.pop("f11")
    for _ in range(2):
        assert {row["function"]: row["samples"] for row in report(days)["rows"]} == expected
        assert "some of their names" in ctl("report", days).stderr
        summarize(days)


@pytest.mark.parametrize("statement", ["VACUUM", "DROP INDEX roots"])
def test_what_another_program_has_rearranged_is_kept(days, statement):
    delete_files(days)
    expected = sums(days)
    sql(days, statement)
    assert ask(days)[0] == expected
    summarize(days)
    assert ask(days) == (expected, "")


@pytest.mark.parametrize("size", [100, 4096])
def test_the_start_of_the_file_can_be_done_without(days, size):
    delete_files(days)
    expected = sums(days)
    with open(database(days), "r+b") as file:
        file.write(bytes(size))
    assert ask(days)[0] == expected
    summarize(days)
    assert ask(days) == (expected, "")


@pytest.mark.parametrize("statement", ["DROP TABLE files", "DROP TABLE settings", "DELETE FROM parts WHERE id % 2"])
def test_files_that_remain_count_once_whatever_has_gone(days, statement):
    expected = sums(days)
    sql(days, statement)
    assert ask(days)[0] == expected
    summarize(days)
    assert sums(days) == sums(without_files(days)) == expected


@pytest.mark.parametrize("spoil, word", [(lambda folder: database(folder).write_text("garbage\n" * 200), "damaged"),
                                         (lambda folder: database(folder).write_text(""), "damaged"),
                                         (lambda folder: sql(folder, "PRAGMA user_version = 3"), "newer")])
def test_a_database_that_cannot_be_used_is_kept_aside(days, spoil, word):
    delete_files(days, keep=5)
    expected = sums(days, "--no-history")
    spoil(days)
    spoilt = database(days).read_bytes()

    assert word in ctl("report", days).stderr and sums(days) == expected
    assert f"{word}-1.db" in ctl("summarize", days).stderr
    assert (days / ".history" / f"{word}-1.db").read_bytes() == spoilt
    assert sums(without_files(days)) == expected
    assert ("counts as not recorded" in ask(days)[1]) == (word == "damaged")

"""Code without symbols has rows of its own, and gets its names whenever symbols come."""

import gzip
import json
import os
import re
import shutil
import sys

import pytest

from harness import ctl, record, run, wait_for, workload
from histories import delete_files, figures, sql, stored_size, summarize, without_files
from places import need, share, stacks
from sessions import between, report
from stripped import STACKS, Library, sample_minutes
from supervised import sweep

FAULTS = """static void {name}(void) {{
    volatile char *pages = mmap(0, {faults} * 65536L, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, {faults} * 65536L, MADV_NOHUGEPAGE);
    for (long i = 0; i < {faults}; i++) pages[i * 65536] = 1;
}}
"""
TRUTH = {"after_sized": 300, "after_sizeless": 500}
# Each hot function comes right after one that is exported.
PROGRAM = ("#include <sys/mman.h>\nvoid sized(void) {}\n" + FAULTS.format(name="after_sized", faults=300) +
           r'asm(".text; .globl sizeless; .type sizeless, %function; sizeless: ret");' +
           FAULTS.format(name="after_sizeless", faults=500) + "int main(void) { after_sized(); after_sizeless(); }")
QUESTIONS = [(), ("--children",), ("--by", "binary", "--children"), ("--by", "stack"), ("--by", "comm")]
BY_NAME = [("--function", "tw*"), ("--callers", "parse"), ("--callees", "main", "--children")]


def record_stripped(scratch, source, *flags):
    whole, program = scratch / "whole", scratch / "app"
    run("cc", "-rdynamic", "-fno-toplevel-reorder", "-Wl,--build-id", *flags, "-o", whole, "-x", "c", "-", input=source)
    run("objcopy", "--strip-all", whole, program)
    record(scratch / "out", "-e", "page-faults:u", "-c", 1, "--", program)
    return whole, report(scratch / "out", "--limit", 2)


def addr2line(whole, name):
    return run("addr2line", "-fe", whole, name.removeprefix("app+")).stdout.split()[0]


@pytest.mark.parametrize("flags", [("-pie", "-fPIE"), ("-no-pie",), ("-static",), ("-fuse-ld=lld",)], ids=" ".join)
def test_an_unnamed_function_is_a_row_by_its_start(scratch, may_record, flags):
    need("ld.lld")
    whole, result = record_stripped(scratch, PROGRAM, *flags)
    frames = run("readelf", "--debug-dump=frames", scratch / "app").stdout
    assert {row["function"] for row in result["rows"]} <= {f"app+{int(at, 16):#x}" for at in
                                                           re.findall(r"FDE .* pc=(\w+)\.\.", frames)}
    assert {addr2line(whole, row["function"]): row["samples"] for row in result["rows"]} == TRUTH
    assert result["named_share"] < 0.3 and result["unnamed"]["key"] == "stripped"
    assert "install its debug package" in ctl("report", scratch / "out").stdout


def test_code_that_no_unwind_table_covers_goes_by_its_addresses(scratch, may_record):
    source = re.sub(r"asm\(.*?\);", "", PROGRAM)
    whole, result = record_stripped(scratch, source, "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    assert {addr2line(whole, row["function"]): row["samples"] for row in result["rows"]} == TRUTH
    addresses = report(scratch / "out", "--by", "address", "--limit", 2)["rows"]
    assert [row["function"] for row in addresses] == [f"app+{row['address']}" for row in addresses]


def test_all_of_the_vdso_has_rows(scratch, may_record):
    code = "import time\nwhile time.process_time() < 0.3:\n    [time.monotonic() for _ in range(999)]"
    record(scratch / "out", "-e", "cpu-clock:u", "-F", 4999, "--", sys.executable, "-c", code)
    names = {row["function"] for row in report(scratch / "out", "--limit", 0)["rows"] if row["binary"] == "[vdso]"}
    assert names and all(re.fullmatch(r"\[vdso\]\+0x\w+|\w+", name) for name in names)


@pytest.fixture
def library(scratch):
    return Library(scratch / "lib")


def answers(source, *more, questions=QUESTIONS):
    """Without the binary, nothing tells whether a stack is whole."""
    found = {words: {**figures(source, *words, *more), "whole_stack_share": None} for words in questions}
    for words in ("--step", "1m"), ("--step", "2m", "--children"):
        found[words] = json.loads(ctl("timeline", "--json", source, *words, *more).stdout)["series"]
    return {**found, "folded": stacks(source, *more)}


def test_files_and_summaries_have_the_same_rows(scratch, library):
    folder = sample_minutes(scratch / "s", library, range(3))
    parse, render = library.unnamed("parse"), library.unnamed("render")
    questions = [*QUESTIONS, ("--function", parse), ("--function", "libx.so+*"), ("--callers", render)]
    expected = answers(folder, questions=questions)
    assert expected["folded"].keys() == {";".join(name if name == "main" else library.unnamed(name)
                                                  for name in stack.split(";")) for stack in STACKS}
    assert (expected["--function", parse]["samples"], expected[()]["named_share"]) == (90, pytest.approx(1 / 6))
    summarize(folder)
    library.path.unlink()
    summed = without_files(folder)
    assert answers(summed, questions=questions) == expected
    ctl("export", summed, "-o", scratch / "out.pb.gz")
    assert parse.encode() in gzip.decompress((scratch / "out.pb.gz").read_bytes())


@pytest.mark.parametrize("linker", ["bfd", "lld"])
@pytest.mark.parametrize("had, comes", [("path", "debug"), ("path", "whole"), (None, "debug"), (None, "whole"),
                                        (None, "path"), (None, None)])
def test_what_comes_later_names_summaries_as_it_does_files(scratch, linker, had, comes):
    need(f"ld.{linker}")
    library = Library(scratch / "lib", flags=[f"-fuse-ld={linker}"])
    folder = sample_minutes(scratch / "s", library, range(4))
    kept = library.path if had else library.path.rename(scratch / "elsewhere")
    summarize(folder)
    summed = without_files(folder)
    for each in (folder, summed) if comes else ():
        library.arrive(each / ".debug", kept if comes == "path" else getattr(library, comes),
                       "debug" if comes == "debug" else "elf")
    named = comes in ("debug", "whole")
    questions = QUESTIONS + BY_NAME * named
    expected = answers(folder, "--no-history", questions=questions)
    assert answers(summed, questions=questions) == answers(folder, questions=questions) == expected
    assert ctl("report", summed).stderr == ctl("report", folder, "--no-history").stderr
    if named:
        assert expected["folded"].keys() == {stack.replace(".1", "") for stack in STACKS}
        assert (expected[()]["named_share"], ctl("report", summed).stderr) == (1, "")
    else:
        assert expected[()]["unnamed"]["key"] == ("stripped" if comes else "no-binary")


def test_hours_from_before_and_after_a_debug_file_are_one_row(scratch, library):
    folder = sample_minutes(scratch / "s", library, range(0, 150, 10))
    summarize(folder)
    library.arrive(folder / ".debug")
    summarize(sample_minutes(folder, library, range(150, 300, 10)))
    summed, debug = without_files(folder), ("--buildid-dir", folder / ".debug")
    assert report(summed, *debug)["read_from"]["grain"] == "hour"
    for words in QUESTIONS + BY_NAME:
        assert figures(summed, *debug, *words) == figures(folder, "--no-history", *words)
    assert json.loads(ctl("changes", "--json", summed, *debug, "--step", "10m").stdout)["changes"] == []
    for name in "out.pb.gz", "out.html":
        ctl("export", summed, *debug, "-o", scratch / name)
    for text in gzip.decompress((scratch / "out.pb.gz").read_bytes()), (scratch / "out.html").read_bytes():
        assert b"parse" in text and b"libx.so+0x" not in text


def test_the_debug_file_of_another_build_names_nothing(scratch, library):
    folder = sample_minutes(scratch / "s", library, range(1))
    summarize(folder)
    delete_files(folder)
    before = figures(folder)
    library.arrive(folder / ".debug", Library(scratch / "other", padding=64).debug)
    assert figures(folder) == before


def test_the_samples_of_members_count_as_named_too(scratch, may_record):
    whole, _ = record_stripped(scratch, PROGRAM.replace("300", "3000"))
    folder = scratch / "group"
    record(folder, "-e", "{cpu-clock,page-faults}:S", "-F", 4999, "--", scratch / "app")
    summarize(folder)
    shutil.copy(whole, scratch / "app")
    ours, theirs = figures(without_files(folder)), figures(folder, "--no-history")
    assert (ours["named_share"], ours["unnamed"]) == (theirs["named_share"], theirs["unnamed"])
    assert "after_sized" in {row["function"] for row in ours["rows"]}


@pytest.mark.parametrize("summed", [False, True])
def test_a_deploy_that_only_moves_functions_changes_nothing(scratch, summed):
    """Each build has more functions than `changes` keeps apart."""
    folder, spread = scratch / "s", [f"main;f{n}" for n in range(400)]
    for build, numbers in enumerate((range(6), range(6, 12))):
        library = Library(scratch / "releases" / str(build), padding=24 * build, more=400)
        sample_minutes(folder, library, numbers, [*STACKS * 50, *spread], each=700)
    if summed:
        summarize(folder)
        delete_files(folder)
    done = ctl("changes", "--json", folder, "--step", "1m")
    assert json.loads(done.stdout)["changes"] == [] and "cannot be matched across builds" in done.stderr

    def diff(*words, until=720):
        base = [word.replace("--", "--base-") for word in between(0, 180)]
        rows = json.loads(ctl("diff", "--json", folder, *base, *between(until - 180, until), *words).stdout)["rows"]
        return {row["function"]: (row["before"]["samples"], row["after"]["samples"]) for row in rows}

    assert diff() == {"main": (150, 150), "libx.so+0x*": (1950, 1950)}
    assert diff("--children") == {"main": (2100, 2100)}
    assert diff("--function", "libx.so+0x*") == {"libx.so+0x*": (1950, 1950)}
    assert len(diff("--limit", 0, until=360)) == 405


def test_a_change_of_an_unnamed_function_within_a_build_is_found(scratch, library):
    folder = sample_minutes(scratch / "s", library, range(6))
    summarize(sample_minutes(folder, library, range(6, 12), [*STACKS, *["main;parse"] * 6]))
    found = json.loads(ctl("changes", "--json", without_files(folder), "--step", "1m").stdout)["changes"]
    assert found[0]["function"] == library.unnamed("parse")


def test_a_full_history_sums_its_lightest_unnamed_functions_and_keeps_every_total(scratch):
    library = Library(scratch / "lib", more=3000)
    mix = [*STACKS * 100, *(f"main;f{n};f{n + 1}" for n in range(2999))]
    folder = sample_minutes(scratch / "s", library, range(6), mix, each=len(mix))
    summarize(folder)
    assert sql(without_files(folder), "PRAGMA user_version") == [(1,)]
    summarize(folder, "--keep-history", f"{stored_size(folder) * 3 // 4096}K")
    summed = without_files(folder)
    assert sql(without_files(folder), "PRAGMA user_version") == [(2,)]
    library.arrive(scratch / ".debug")

    def rows(source, *words):
        return {row["function"]: row["values"] for row in report(source, "--limit", 0, *words)["rows"]}

    for words in (), ("--children",):
        ours, theirs = rows(summed, *words), rows(folder, "--no-history", *words)
        assert all(ours[name] == theirs[name] for name in ("main", "parse", "render", "twin"))
        assert ("[other]" in ours) == (not words)
    for words in ("--by", "binary"), ("--by", "binary", "--children"):
        assert report(summed, *words)["rows"] == report(folder, "--no-history", *words)["rows"]
    assert "which no debug file can name" in ctl("report", summed).stderr
    assert share(stacks(summed), "^main;parse$") == share(stacks(folder, "--no-history"), "^main;parse$") > 0


def test_a_full_history_of_a_missing_binary_counts_no_sample_twice_when_it_comes(scratch):
    library = Library(scratch / "lib", more=3000)
    mix = [*STACKS * 20, *(";".join(f"f{n + deeper}" for deeper in range(10)) for n in range(0, 2990, 2))]
    folder = sample_minutes(scratch / "s", library, range(6), mix, each=len(mix))
    library.path.unlink()
    summarize(folder)
    summarize(folder, "--keep-history", f"{stored_size(folder) * 3 // 4096}K")
    summed = without_files(folder)
    assert sql(summed, "PRAGMA user_version") == [(2,)]
    assert report(summed, "--children")["rows"] == report(folder, "--no-history", "--children")["rows"]
    library.arrive(scratch / ".debug")
    assert report(summed, "--children", "--limit", 1)["rows"][0]["function"] == "main"
    assert "which no debug file can name" in ctl("report", summed).stderr


@pytest.mark.parametrize("place", ["package/.build-id/{id:.2}/{rest}.debug", "lib/libx.so.debug",
                                   "lib/.debug/libx.so.debug"])
def test_a_debug_file_is_found_without_its_binary(scratch, library, place):
    folder = sample_minutes(scratch / "s", library, range(2))
    summarize(folder)
    summed, path = without_files(folder), scratch / place.format(id=library.id, rest=library.id[2:])
    library.path.unlink()
    for directory in path.parent, scratch / "package":
        directory.mkdir(parents=True, exist_ok=True)
    for file, named in (Library(scratch / "other", padding=64).debug, False), (library.debug, True):
        shutil.copy(file, path)
        for source in folder, summed:
            assert ("main;parse;twin" in stacks(source, "--buildid-dir", scratch / "package")) == named


def record_in_daemon(daemon, faults, name, *objcopy):
    """A stripped program that has left a history, its raw file, and nothing at its path. Gives its entry."""
    program, debug = daemon.state.parent / name, daemon.state.parent / f"{name}.later"
    run("objcopy", "--only-keep-debug", workload("faults"), debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", *objcopy, workload("faults"), program)
    aside = debug.rename(debug.with_suffix(".aside"))
    work = faults("-l", "-n", 100, program=program)
    daemon.ctl("start", "--name", name, "-e", "page-faults:u", "-c", 1, "-p", work.pid)
    work.go()
    work.truth()
    daemon.ctl("stop", name)
    summarize(daemon.state / name)
    program.unlink()
    hottest = report(daemon.state / name, "--by", "address")["rows"][0]
    assert hottest["function"].startswith(f"{name}+0x")
    return aside, daemon.state / ".debug/.build-id" / hottest["build_id"][:2] / hottest["build_id"][2:]


def hottest_in(daemon, name):
    return daemon.json("report", name)["rows"][0]["function"]


@pytest.mark.parametrize("files_go_first", [False, True])
def test_the_daemon_keeps_a_debug_file_for_as_long_as_a_history_needs_it(daemon, faults, files_go_first):
    debug, entry = record_in_daemon(daemon, faults, "app")
    if files_go_first:
        delete_files(daemon.state / "app")
        wait_for(lambda: daemon.ctl("reload") and not entry.exists(), "the binary to go")
    # Whole, since the daemon may collect at any moment.
    (debug.parent / "entry").mkdir()
    shutil.copy(debug, debug.parent / "entry/debug" if files_go_first else entry / "debug")
    if files_go_first:
        (debug.parent / "entry").rename(entry)
    delete_files(daemon.state / "app")
    wait_for(lambda: sweep(daemon) or [path.name for path in entry.iterdir()] == ["debug"], "the binary to go")
    sweep(daemon)
    assert hottest_in(daemon, "app") == "hot_faults"
    daemon.ctl("remove", "app")
    wait_for(lambda: not entry.exists(), "the debug file to go")


def test_debug_files_of_histories_get_a_tenth_of_the_total(launch, faults):
    daemon = launch("[daemon]\ntotal-size = 100M\nfree-floor = 0\n")
    debug, entry = record_in_daemon(daemon, faults, "app")
    os.truncate(shutil.copy(debug, entry / "debug"), 11 << 20)
    sweep(daemon)
    assert hottest_in(daemon, "app") == "hot_faults"
    delete_files(daemon.state / "app")
    wait_for(lambda: daemon.ctl("reload") and not entry.exists(), "the debug file to go")


def test_the_daemon_keeps_a_binary_that_alone_can_tell_its_debug_file(daemon, faults):
    debug, entry = record_in_daemon(daemon, faults, "app", "--remove-section=.note.gnu.build-id")
    delete_files(daemon.state / "app")
    for _ in range(2):
        sweep(daemon)
    debug.rename(debug.with_suffix(".later"))
    assert hottest_in(daemon, "app") == "hot_faults"


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_debug_file_alone_gives_a_stub_no_other_function_s_name(scratch, linker):
    need(f"ld.{linker}")
    (scratch / "calls.c").write_text("int puts(const char *); void calls(void) { puts(0); }")
    library = Library(scratch / "lib", flags=[f"-fuse-ld={linker}", scratch / "calls.c"])
    sections = run("readelf", "-SW", library.whole).stdout
    library.starts["stub"] = int(re.search(r" \.plt +PROGBITS +(\w+)", sections)[1], 16)
    folder = sample_minutes(scratch / "s", library, range(1), ["main;stub"])
    library.path.unlink()
    summarize(folder)
    library.arrive(scratch / ".debug")
    assert stacks(folder, "--no-history").keys() == stacks(without_files(folder)).keys() == {"main;.plt"}

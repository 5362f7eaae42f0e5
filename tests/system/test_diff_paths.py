"""One function in two builds, or at two paths, on builds whose functions take known numbers of page faults."""

import json
import re

import pytest

from harness import ctl, run
from histories import without_files

FUNCTION = """void {name}(void) {{
    volatile char *pages = mmap(0, {faults} * 65536L, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, {faults} * 65536L, MADV_NOHUGEPAGE);
    for (long i = 0; i < {faults}; i++) pages[i * 65536] = 1;
}}
"""
OLD, NEW = {"parse": 600, "render": 400}, {"parse": 300, "render": 700, "added": 50}


@pytest.fixture(autouse=True)
def recording(may_record):
    pass


def build(path, functions, *flags, entry="main"):
    path.parent.mkdir(parents=True, exist_ok=True)
    source = "#include <sys/mman.h>\n" + "".join(FUNCTION.format(name=n, faults=f) for n, f in functions.items())
    source += f"int {entry}(void) {{ {''.join(name + '();' for name in functions)} return 0; }}"
    run("cc", "-Wl,--build-id", "-o", path, "-x", "c", "-", "-x", "none", *flags, input=source)
    return path


def diff(scratch, before, after, *words):
    for side, programs in (("before", before), ("after", after)):
        ctl("record", "-e", "page-faults:u", "-c", 1, "-o", scratch / side, "--",
            "sh", "-c", 'for each; do "$each"; done', "-", *programs)
    return json.loads(ctl("diff", "--json", scratch / "before", scratch / "after", *words).stdout)


def names_in(page):
    return json.loads(re.search(r'"names":(\[.*?\]),"kinds"', page.read_text())[1])


def rows_of(result, function):
    return sorted((row["before"]["samples"], row["after"]["samples"])
                  for row in result["rows"] if row["function"] == function)


@pytest.mark.parametrize("old, new", [
    ("releases/1/app", "releases/2/app"), ("blue/app", "green/app"), ("app-1.9", "app-1.10-rc1"),
    ("php7.4", "php8.1")])
def test_one_program_at_two_paths_is_one(scratch, old, new):
    old, new = build(scratch / old, OLD), build(scratch / new, NEW)
    result = diff(scratch, [old], [new], "-o", scratch / "diff.html")

    assert [rows_of(result, name) for name in NEW] == [[(600, 300)], [(400, 700)], [(0, 50)]]
    assert result["matched"] == [{"binary": str(old), "counted_as": str(new)}]
    assert f"{old} counts as {new}\n" in ctl("diff", scratch / "before", scratch / "after").stdout
    names = names_in(scratch / "diff.html")
    assert names.count("parse") == 1 and {old.name, new.name} & set(names) == {new.name}


@pytest.mark.parametrize("old, new", [("libwork.so.1.2", "libwork.so.2"), ("libwork-1.2.so", "libwork-1.3.so")])
def test_a_library_with_its_version_in_its_name_is_one(scratch, old, new):
    programs = []
    for name, functions in ((old, OLD), (new, NEW)):
        library = build(scratch / name, functions, "-shared", "-fPIC", entry="work")
        programs.append(scratch / str(len(programs)))
        run("cc", "-o", programs[-1], "-x", "c", "-", "-x", "none", library,
            input="int work(void); int main(void) { return work(); }")
    assert rows_of(diff(scratch, programs[:1], programs[1:]), "parse") == [(600, 300)]


@pytest.mark.parametrize("other, functions", [
    ("shop/client", OLD), ("mail/server", {"parse": 600, "deliver": 9, "queue": 9})])
def test_different_programs_stay_apart(scratch, other, functions):
    result = diff(scratch, [build(scratch / "shop/server", OLD)], [build(scratch / other, functions)])
    assert rows_of(result, "parse") == [(0, 600), (600, 0)] and not result["matched"]


def test_static_programs_of_one_name_stay_apart(scratch):
    other = {f"task{i}": 90 for i in range(40)}
    shop = build(scratch / "shop/server", {f"sale{i}": 100 for i in range(40)}, "-static")
    assert not diff(scratch, [shop], [build(scratch / "mail/server", other, "-static")])["matched"]


def test_two_programs_of_one_name_each_find_their_own(scratch):
    other = {"parse": 100, "deliver": 9, "queue": 9}
    before = [build(scratch / "1/1/server", OLD), build(scratch / "2/1/server", other)]
    after = [build(scratch / "2/2/server", {**other, "parse": 150}), build(scratch / "1/2/server", NEW)]
    assert rows_of(diff(scratch, before, after), "parse") == [(100, 150), (600, 300)]


def test_a_deploy_in_the_middle_of_a_side_is_one_program_too(scratch):
    old, new = build(scratch / "1/app", OLD), build(scratch / "2/app", NEW)
    assert rows_of(diff(scratch, [old], [old, new]), "parse") == [(600, 900)]


def record_in_turn(folder, *programs):
    ctl("record", "-e", "page-faults:u", "-c", 1, "-o", folder, "--", "sh", "-c",
        'for each; do for n in $(seq 12); do "$each"; sleep 0.05; done; done', "-", *programs)
    return folder


def ask(*words):
    return json.loads(ctl(*words, "--json").stdout)


def binaries_of(result, function):
    return [(row["binary"], row["samples"]) for row in result["rows"] if row["function"] == function]


def test_every_verb_takes_a_function_for_one_across_releases(scratch):
    old, new = build(scratch / "releases/9/app", OLD), build(scratch / "releases/10/app", NEW)
    source = record_in_turn(scratch / "s", old, new)
    ctl("summarize", source)
    for each in (source, without_files(source)):
        result = ask("report", each)
        assert binaries_of(result, "parse") == [(str(new), 12 * 900)]
        assert result["matched"] == [{"binary": str(old), "counted_as": str(new)}]
        assert [row["function"] for row in ask("timeline", each)["series"]].count("parse") == 1
        assert {str(old), str(new)} <= {row["binary"] for row in ask("report", each, "--by", "binary")["rows"]}
    moved = ask("changes", source, "--step", "100ms")["changes"]
    assert {row["binary"] for row in moved if row["function"] in NEW} == {str(new)}
    ctl("export", source, "-o", scratch / "page.html")
    assert names_in(scratch / "page.html").count("parse") == 1


def test_a_diff_of_summaries_matches_programs_too(scratch):
    old, new = build(scratch / "blue/app", OLD), build(scratch / "green/app", NEW)
    diff(scratch, [old], [new])
    for side in ("before", "after"):
        ctl("summarize", scratch / side)
    result = ask("diff", without_files(scratch / "before"), without_files(scratch / "after"))
    assert rows_of(result, "parse") == [(600, 300)]


def test_programs_that_run_side_by_side_at_unlike_paths_stay_apart(scratch):
    programs = [build(scratch / "blue/app", OLD), build(scratch / "green/app", NEW)]
    assert rows_of(diff(scratch, programs, programs), "parse") == [(300, 300), (600, 600)]


@pytest.mark.parametrize("old, new", [("parse.llvm.123", "parse.llvm.456"), ("parse.lto_priv.0", "parse.lto_priv.1"),
                                      ("parse", "parse.constprop.0.isra.0")])
def test_a_compilers_suffix_makes_no_other_function(scratch, old, new):
    programs = [build(scratch / "1/app", OLD), build(scratch / "2/app", NEW)]
    for program, name in zip(programs, (old, new)):
        run("objcopy", f"--redefine-sym=parse={name}", program)
    assert rows_of(diff(scratch, programs[:1], programs[1:]), "parse") == [(600, 300)]
    assert ask("report", scratch / "after", "--function", new)["samples"] == 300

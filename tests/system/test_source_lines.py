"""Inlined functions and lines from DWARF, on known splits and against llvm-symbolizer."""

import json
import os
import random
import re

import pytest

from harness import CTL, ctl, record, run
from made_up import Recording
from places import (CLOCK, WORKLOADS, assert_split, go, line, map_binary, need, pprof_samples, pprof_stacks,
                    record_and_delete, report, row_shares, share, stacks)

INLINED = WORKLOADS / "inlined.c"
CHAINS = (";main;serve;checkout;sixty$", ";main;serve;thirty$", ";main;serve;ten$")

pytestmark = pytest.mark.usefixtures("may_record")


def build(path, *flags, compiler="cc"):
    need(compiler)
    run(compiler, "-O2", "-g", "-Wl,--build-id", *flags, "-o", path, INLINED, cwd=path.parent)
    return path


def assert_inlined(out, *words):
    found = stacks(out, "--inline", *words)
    assert all(share(found, chain) > 0.02 for chain in CHAINS) and share(found, "|".join(CHAINS)) > 0.9, found


def test_c_has_its_split_in_every_kind_of_answer(scratch):
    out = record_and_delete(scratch / "out", build(scratch / "inlined"), 200)
    assert share(stacks(out), ";main;serve$") > 0.97
    assert_split(stacks(out, "--inline"), *CHAINS)
    assert_split(row_shares(report(out, "--inline"), "function"), "sixty", "thirty", "ten")

    names = ("sixty", "thirty", "ten")
    assert_split(row_shares(report(out, "--by", "line"), "function", "line"),
                 *(f"^serve {re.escape(str(INLINED))}:{line('inlined.c', name)}$" for name in names))
    table = ctl("report", out, "--by", "line", "--inline").stdout
    assert re.search(rf" inlined\.c:{line('inlined.c', 'sixty')} +sixty ", table)

    def at(*frames):
        return "".join(f";{function}:{line('inlined.c', name)}" for function, name in (("main", "main"), *frames)) + "$"

    assert_split(pprof_stacks(out, scratch),
                 at(("serve", "serve-checkout"), ("checkout", "checkout"), ("sixty", "sixty")),
                 at(("serve", "serve-thirty"), ("thirty", "thirty")), at(("serve", "serve-ten"), ("ten", "ten")))
    compared = json.loads(ctl("diff", out, out, "--json", "--inline").stdout)
    assert set(names) <= {row["function"] for row in compared["rows"]}


def test_optimised_rust_has_its_split_and_callers(scratch):
    need("rustc")
    run("rustc", "-O", "-g", "-o", scratch / "split", WORKLOADS / "split.rs")
    out = record_and_delete(scratch / "out", scratch / "split", 200)
    assert share(stacks(out), "split::main$") > 0.97
    assert_split(stacks(out, "--inline"), *(
        rf"^_start;.*;split::main;{chain};split::churn(;|$)"
        for chain in ("split::checkout;split::sixty", "split::search;split::thirty", "split::ten")))
    assert report(out, "--inline")["named_share"] >= 0.95


def test_rust_without_dwarf_of_its_own_is_told_so(scratch):
    """Its standard library has some."""
    need("rustc")
    run("rustc", "-O", "-o", scratch / "split", WORKLOADS / "split.rs")
    out = record_and_delete(scratch / "out", scratch / "split", 10)
    assert re.search("no lines or inlined functions for .*/split", ctl("report", out, "--inline").stderr)
    assert "no lines" not in ctl("report", out).stderr


@pytest.mark.parametrize("compiler, flags", [
    ("cc", ["-gdwarf-4"]), ("cc", ["-gz", "-no-pie"]), ("cc", ["-flto"]), ("cc", ["-gsplit-dwarf"]),
    ("clang", ["-gdwarf-5"]), ("clang", ["-gline-tables-only"])], ids=lambda value: "".join(value))
def test_each_form_of_dwarf(scratch, compiler, flags):
    assert_inlined(record_and_delete(scratch / "out", build(scratch / "inlined", *flags, compiler=compiler), 25))


def test_a_separate_debug_file_is_used_only_for_its_own_build(scratch):
    need("objcopy", "dwz")
    program, debug = build(scratch / "inlined"), scratch / "inlined.debug"
    run("objcopy", "--only-keep-debug", build(scratch / "other", "-O1"), scratch / "other.debug")
    run("objcopy", "--only-keep-debug", program, debug)
    run("dwz", "-m", scratch / "shared.debug", debug, scratch / "other.debug")
    run("objcopy", "--strip-debug", f"--add-gnu-debuglink={debug}", program)
    out = record_and_delete(scratch / "out", program, 25)
    assert_inlined(out)

    for spoiled in scratch / "shared.debug", debug:
        spoiled.write_bytes((scratch / "other.debug").read_bytes())
        assert share(stacks(out, "--inline"), ";main;serve$") > 0.9
        assert re.search(f"no lines or inlined functions for .*{program}.*-g", ctl("report", out, "--inline").stderr)


def test_code_that_the_linker_dropped_lends_no_names(scratch):
    """It is described as lying at address 0, and is long enough to reach the code that runs."""
    (scratch / "dead.c").write_text(f'#include "{INLINED}"\nINLINED void never(void) {{\n' + "sink += 3;\n" * 2000 +
                                    "}\nvoid dead(void) { never(); }\n")
    run("cc", "-O2", "-g", "-ffunction-sections", "-Wl,--gc-sections", "-o", scratch / "live", scratch / "dead.c")
    record(scratch / "out", *CLOCK, "--call-graph", "auto", "--", scratch / "live", 25)
    assert_inlined(scratch / "out")
    assert not [row for row in report(scratch / "out", "--by", "line")["rows"] if "dead.c" in row["line"]]


class Addresses(Recording):
    """Samples in a real binary, whose weights are their numbers."""

    def __init__(self, binary, addresses):
        super().__init__()
        headers = run("readelf", "-lW", binary).stdout
        offset, start, size = (int(n, 16) for n in re.search(r"LOAD +(\S+) (\S+) \S+ (\S+) \S+ R E", headers).groups())
        map_binary(self, binary, start, size, offset)
        self.addresses = addresses
        for number in range(len(addresses)):
            self.hit(number / 1000, str(number), (1 << 20 | number, 0))

    def address(self, name):
        return self.addresses[int(name)]


def agreement(scratch, binary, described):
    """The share of some addresses at which our files and lines are llvm-symbolizer's, and the share that is inlined."""
    need("llvm-symbolizer", "readelf")
    text = re.search(r" \.text +\w+ +(\w+) \w+ (\w+)", run("readelf", "-SW", binary).stdout)
    start, size = int(text[1], 16), int(text[2], 16)
    addresses = random.Random(1).sample(range(start, start + size), 2000)
    answers = run("llvm-symbolizer", "-e", described, input="".join(f"{a:#x}\n" for a in addresses)).stdout
    theirs = [[(os.path.basename(file), int(at)) for file, at in re.findall(r"^(.*):(\d+):\d+$", each, re.M)]
              for each in answers.strip().split("\n\n")]
    # Samples at equal lines are summed, so each distinct place is asked for once.
    places = {tuple(place): address for address, place in zip(addresses, theirs) if all(at for _, at in place)}
    source = Addresses(binary, list(places.values())).save(scratch / "addresses.data")
    ours = {weight ^ 1 << 20: tuple((file, at) for _, file, at in locations[0])
            for weight, locations in pprof_samples(source, scratch)}
    assert len(places) > 500
    return (sum(ours.get(number) == place for number, place in enumerate(places)) / len(places),
            sum(len(place) > 1 for place in places) / len(places))


def test_our_own_program_has_the_lines_that_llvm_gives(scratch):
    if ".debug_info" not in run("readelf", "-SW", CTL).stdout:
        pytest.skip("needs a build with -g")
    assert agreement(scratch, CTL, CTL)[0] == 1


def test_go_has_in_its_table_the_lines_that_llvm_finds_in_its_dwarf(scratch):
    """But for a few in wrappers, which Go's DWARF shows as the function that they wrap."""
    need("go", "strip")
    go("build", "-ldflags=-B 0x" + "5a" * 20, "-o", scratch / "whole", WORKLOADS / "split.go")
    run("strip", "-o", scratch / "stripped", scratch / "whole")
    same, inlined = agreement(scratch, scratch / "stripped", scratch / "whole")
    assert same > 0.995 and inlined > 0.1

"""Go's names, lines and inlined calls, from programs that are stripped and then deleted."""

import re

import pytest

from harness import BUILD
from places import (WORKLOADS, assert_split, go, line, need, pprof_stacks, record_and_delete, report, share, stacks)

NEWEST = BUILD / "go" / "bin" / "go"

pytestmark = pytest.mark.usefixtures("may_record")


@pytest.fixture(params=["debian", "newest"])
def tool(request):
    if request.param == "debian":
        need("go")
        return "go"
    if not NEWEST.exists():
        pytest.skip("needs `make newest-go`")
    return NEWEST


def build(scratch, tool, *flags, **variables):
    go("build", *flags, "-o", scratch / "split", WORKLOADS / "split.go", tool=tool, **variables)
    return scratch / "split"


def at(*frames):
    return ";".join(f"{re.escape('main.' + function)}:{line('split.go', name)}" for function, name in frames)


@pytest.mark.parametrize("mode", ["exe", "pie"])
def test_a_stripped_program_has_its_split_callers_and_lines(scratch, tool, mode):
    out = record_and_delete(scratch / "out", build(scratch, tool, "-ldflags=-s -w", f"-buildmode={mode}"))
    main = r"^runtime\.goexit;runtime\.main;main\.main;"
    assert_split(stacks(out), main + r"main\.checkout;main\.\(\*cart\)\.sixty$", main + r"main\.search;main\.thirty$",
                 main + r"main\.ten$")
    assert_split(stacks(out, "--inline"), main + r"main\.checkout;main\.\(\*cart\)\.sixty;main\.middle;main\.churn$",
                 main + r"main\.search;main\.thirty;main\.churn$", main + r"main\.browse;main\.ten;main\.churn$")
    inside = rf";main\.churn:({line('split.go', 'loop')}|{line('split.go', 'work')})$"
    assert_split(
        pprof_stacks(out, scratch),
        at(("main", "main-checkout"), ("checkout", "checkout"), ("(*cart).sixty", "sixty"), ("middle", "middle")) +
        inside,
        at(("main", "main-search"), ("search", "search"), ("thirty", "thirty")) + inside,
        at(("main", "main-browse"), ("browse", "browse"), ("ten", "ten")) + inside)
    answer = report(out, "--by", "line")
    assert answer["named_share"] >= 0.95 and answer["whole_stack_share"] >= 0.95
    assert answer["rows"][0]["line"] == f"{WORKLOADS / 'split.go'}:{line('split.go', 'work')}"


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_an_external_linker_may_hide_the_table_in_other_data(scratch, linker):
    need("go", "cc", f"ld.{linker}")
    program = build(scratch, "go", "-buildmode=pie", f"-ldflags=-s -w -linkmode=external -extldflags=-fuse-ld={linker}",
                    CGO_ENABLED="1")
    found = stacks(record_and_delete(scratch / "out", program), "--inline")
    assert share(found, r"main\.main;main\.(checkout|search|browse);.*main\.churn$") > 0.9, found


def test_frame_pointers_reach_the_start_of_a_goroutine(scratch, tool):
    out = record_and_delete(scratch / "out", build(scratch, tool), stacks=("-g",))
    assert share(stacks(out, "--inline"), r"^runtime\.goexit[^;]*;runtime\.main;.*main\.churn$") > 0.9
    assert report(out)["whole_stack_share"] > 0.9

"""Go's names, lines and inlined calls, from programs that are stripped and then deleted."""

import platform
import re
import subprocess

import pytest

from harness import BUILD, wait_for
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


def build_switches(scratch, tool, flags="-O2"):
    need("gcc")
    go("build", "-o", scratch / "switches", *(WORKLOADS / "cgo").glob("*.go"), tool=tool, CGO_ENABLED="1", CC="gcc",
       CGO_CFLAGS=flags)
    return scratch / "switches"


def switches(scratch, tool, way, flags="-O2", **more):
    return record_and_delete(scratch / way, build_switches(scratch, tool, flags), way, **more)


@pytest.mark.parametrize("flags", ["-O2", "-O2 -fno-omit-frame-pointer"])
def test_a_callback_from_c_is_under_the_go_that_called_c(scratch, tool, flags):
    found = stacks(switches(scratch, tool, "callback", flags))
    keeps_frames = "frame-pointer" in flags or platform.machine() != "x86_64"
    between = "calls_back;callback;crosscall2" if keeps_frames else r"runtime\.systemstack_switch[^;]*"
    trip = rf"main\._Cfunc_calls_back[^;]*;(runtime\.[^;]+;)*{between};runtime\.cgocallback.*?;main\.callback;"
    right = share(found, rf"^runtime\.goexit[^;]*;runtime\.main;main\.main;({trip}){{2}}main\.leaf$")
    assert right == pytest.approx(share(found, r"main\.leaf$")) and right > 0.8, found


def test_callbacks_nest_to_any_depth(scratch, tool):
    found = stacks(switches(scratch, tool, "nested"))
    right = share(found, r"^runtime\.goexit[^;]*;runtime\.main;main\.main;(.*?;main\.callback;){21}main\.leaf$")
    assert right == pytest.approx(share(found, r"main\.leaf$")) and right > 0.5, found


def test_a_callback_that_has_moved_its_stack_keeps_its_own_callers(scratch, tool):
    found = stacks(switches(scratch, tool, "move", "-O2 -fno-omit-frame-pointer"))
    right = share(found, r"^runtime\.goexit[^;]*;(main\.main\.[^;]+;)?main\.move;.*;calls_move;.*;main\.leaf$")
    assert right == pytest.approx(share(found, r"main\.leaf$")) and right > 0.1, found


def test_c_that_reuses_the_frame_pointer_is_under_its_go_callers(scratch, tool, daemon):
    trip = r"main\._Cfunc_calls_back[^;]*;(runtime\.[^;]+;)+calls_back;callback;crosscall2;.*?;main\.callback;"
    whole = rf"^switches;runtime\.goexit[^;]*;runtime\.main;main\.main;({trip}){{2}}main\._Cfunc_sorts[^;]*;runtime\."

    def sorting():
        folded = daemon.ctl("export", "s", "-f", "folded", status=None).stdout.splitlines()
        return [line for line in folded if ";sorts;" in line and "[truncated]" not in line]

    with subprocess.Popen([build_switches(scratch, tool), "sort", "on"]) as app:
        try:
            daemon.ctl("start", "--name", "s", "-e", "cpu-clock", "-F", 499, "--call-graph", "auto", "-p", app.pid)
            wait_for(lambda: sum(";compare " in line for line in sorting()) >= 3, "whole stacks in qsort", 30)
            assert not daemon.json("stop", "s")["fallbacks"]
        finally:
            app.kill()
    assert [line for line in sorting() if not re.search(whole, line)] == []


def test_a_callback_on_a_thread_of_c_does_not_begin_in_go(scratch, tool):
    found = stacks(switches(scratch, tool, "thread"))
    assert share(found, r"main\.leaf$") > 0.8
    assert not share(found, r"^runtime\..*main\.leaf$"), found


@pytest.mark.parametrize("mode", [("--call-graph", "auto"), ("-g",)], ids=" ".join)
@pytest.mark.parametrize("tool", ["newest"], indirect=True)
def test_the_growth_of_a_stack_is_cut_for_a_cause_with_no_cure(scratch, tool, mode):
    out = switches(scratch, tool, "grow", stacks=mode)
    found = stacks(out)
    assert share(found, r"^\[truncated\];runtime\.morestack") > 0.2 and not share(found, r"^runtime\.morestack")
    why = report(out)["truncated_stacks"]
    assert why["key"] == "switched" and why["cure"].startswith("none")


def test_a_signal_handler_leads_to_the_code_that_it_interrupted(scratch, tool):
    found = stacks(switches(scratch, tool, "signal"))
    assert share(found, r"Syscall6;[^;]+;runtime\.sigtramp") > 0.8 * share(found, r"runtime\.sigtramp") > 0, found
    assert not share(found, r"^runtime\.sigtramp")

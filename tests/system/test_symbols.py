"""Function names and unwound stacks, as stock perf and our own export give them."""

import collections
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import ctl, perf, run, sealed_files, without_suffixes, workload

pytestmark = pytest.mark.usefixtures("may_record")

CLOCK = ("-e", "cpu-clock", "-c", "1000000")
WHOLE_STACK = re.compile(
    r"(^|;)_start;.*;main;shop::cart::checkout;shop::Cart::total;.*qsort.*;compare;innermost$")
SCRIPT = """
function hotInJavaScript(n) { let x = 0; for (let i = 0; i < n; i++) x = (x * 31 + i) | 0; return x; }
while (process.cpuUsage().user < 1000000) hotInJavaScript(1000000);
console.log(process.pid);
"""


@pytest.fixture(autouse=True)
def private_home(scratch, monkeypatch):
    """perf's cache starts empty, and is not the user's."""
    monkeypatch.setenv("HOME", str(scratch))


def our_stacks(source):
    """{"outermost;...;innermost": weight}"""
    stacks = collections.Counter()
    for line in ctl("export", source, "--format", "folded", "-o", "-").stdout.splitlines():
        stack, weight = line.rsplit(" ", 1)
        stacks[stack.partition(";")[2].replace("_[k]", "")] += int(weight)
    return stacks


def perf_stacks(path, *before):
    stacks = collections.Counter()
    text = perf(*before, "script", "-i", path, "--no-inline", "-F", "period,ip,sym").stdout
    for sample in text.strip().split("\n\n"):
        period, *frames = sample.splitlines()
        stacks[";".join(f.split(None, 1)[1] for f in reversed(frames))] += int(period)
    return stacks


def share(stacks, pattern):
    return sum(n for stack, n in stacks.items() if re.search(pattern, stack)) / sum(stacks.values())


def by_function(stacks):
    totals = collections.Counter()
    for stack, weight in stacks.items():
        totals[without_suffixes(stack.rpartition(";")[2])] += weight
    return totals


@pytest.mark.parametrize("deleted", [False, True])
def test_a_program_without_frame_pointers_shows_its_whole_stack(scratch, deleted):
    program = shutil.copy(workload("frameless"), scratch)
    out = scratch / "out"
    ctl("record", *CLOCK, "--call-graph", "dwarf", "-o", out, "--", program, "0.4")
    if deleted:
        os.unlink(program)
    [path] = sealed_files(out)
    for stacks in perf_stacks(path, "--buildid-dir", out / ".debug"), our_stacks(out):
        assert share(stacks, "innermost$") > 0.9, stacks
        assert share(stacks, WHOLE_STACK) == share(stacks, "innermost$"), stacks


def test_frame_pointers_alone_do_not_show_that_stack(scratch):
    ctl("record", *CLOCK, "-g", "-o", scratch / "out", "--", workload("frameless"), "0.1")
    assert share(our_stacks(scratch / "out"), WHOLE_STACK) == 0


def test_stacks_that_perf_saved_are_unwound(scratch):
    path = scratch / "perf.data"
    perf("record", *CLOCK, "--call-graph", "dwarf", "-o", path, "--", workload("frameless"), "1")
    stacks = our_stacks(path)
    assert share(stacks, WHOLE_STACK) == share(stacks, "innermost$") > 0.9, stacks


def test_javascript_functions_are_named_after_node_has_exited(scratch):
    if not shutil.which("node"):
        pytest.skip("needs Node.js")
    out = scratch / "out"
    done = ctl("record", *CLOCK, "-g", "-o", out, "--", "node", "--perf-basic-prof", "-e", SCRIPT,
               cwd=scratch)
    jit_map = Path(f"/tmp/perf-{int(done.stdout.split()[0])}.map")
    try:
        theirs = perf_stacks(sealed_files(out)[0], "--buildid-dir", out / ".debug")
    finally:
        jit_map.unlink()
    hot = "hotInJavaScript[^;]*$"
    assert share(theirs, hot) > 0.7
    assert share(our_stacks(out), hot) == share(theirs, hot)


@pytest.mark.parametrize("recorder", ["perf", "ours"])
def test_each_functions_total_is_perfs(scratch, recorder):
    """dd spends its time in the kernel and libc, where most functions have aliases."""
    work = f"{workload('frameless')} 0.1; dd if=/dev/zero of=/dev/null bs=64 count=500000"
    words = (*CLOCK, "-g", "-o", scratch / "out", "--", "sh", "-c", work)
    if recorder == "perf":
        perf("record", *words)
        path = scratch / "out"
    else:
        ctl("record", *words)
        [path] = sealed_files(scratch / "out")
    ours, theirs = by_function(our_stacks(path)), by_function(perf_stacks(path))

    # Where there is no name we give an address. perf leaves some stubs unnamed, or gives them to _init,
    # depending on its version.
    for totals in ours, theirs:
        for name in [n for n in totals if re.search(r"^\[|\+0x|[@.]plt$|^_init$", n)]:
            totals["unnamed"] += totals.pop(name)
    assert len(theirs) > 5
    assert ours == theirs


def test_a_replaced_binary_gives_no_names_and_is_reported_once(scratch):
    program = shutil.copy(workload("frameless"), scratch)
    out = scratch / "out"
    ctl("record", *CLOCK, "--no-save-binaries", "-o", out, "--", program, "0.2")
    assert "innermost" in ctl("report", out).stdout
    run("cp", workload("sorts"), program)
    done = ctl("report", out)
    assert not re.search("innermost|shuffle|merge|insertion_sort|chase_pointers", done.stdout)
    told = [line for line in (done.stdout + done.stderr).splitlines() if program in line]
    assert sum("another build-id" in line for line in told) == 1


def test_perf_names_the_vdso_from_the_file_alone(scratch):
    words = (*CLOCK, "-g", "--", workload("clocks"))
    ctl("record", "--no-save-binaries", "-o", scratch / "out", *words)
    [path] = sealed_files(scratch / "out")
    alone = share(perf_stacks(path), "vdso[^;]*$")
    perf("record", "-o", scratch / "perf.data", *words)
    theirs = share(perf_stacks(scratch / "perf.data"), "vdso[^;]*$")
    if theirs < 0.2:
        pytest.skip("this kernel's vDSO has no symbol for its clock's code")
    assert alone > 0.6 * theirs

"""A stack that was cut says so in every answer, and the Quality line gives the shares and their causes."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import ctl, perf, record, run, workload
from made_up import Recording
from places import CLOCK, map_binary, need, pprof_stacks, report, row_shares, share, stacks
from test_lbr import BRANCH_CALL_STACK, BRANCH_USER, Branches

CHAINS = workload("chains")
CUT = r"^\[truncated\];"

pytestmark = pytest.mark.usefixtures("may_record")


def recorded(scratch, mode, way, program=CHAINS):
    """A mode that begins with "perf" is recorded by stock perf."""
    if mode[0] == "perf":
        perf("record", "-N", *CLOCK, *mode[1:], "-o", scratch / "perf.data", "--", program, way)
        return scratch / "perf.data"
    record(scratch / "out", *CLOCK, *mode, "--", program, way)
    return scratch / "out"


def label(mode):
    return " ".join(mode) if isinstance(mode, tuple) else None


@pytest.mark.parametrize("mode, way, cause, cure", [
    (("-g",), "deep", "max-stack", "--call-graph auto"),
    (("perf", "-g"), "deep", "max-stack", "--call-graph auto"),
    (("-g",), "broken", "frame-pointers", "--call-graph auto"),
    (("--call-graph", "dwarf"), "deep", "copy-full", "65528"),
    (("perf", "--call-graph", "dwarf"), "deep", "copy-full", "65528"),
    (("--call-graph", "auto,4096"), "deep", "copy-full", "65528")], ids=label)
def test_a_cut_stack_is_marked_and_explained(scratch, mode, way, cause, cure):
    if Path("/proc/sys/kernel/perf_event_max_stack").read_text() != "127\n":
        pytest.skip("needs the usual kernel.perf_event_max_stack")
    source = recorded(scratch, mode, way)
    found = stacks(source)
    assert share(found, CUT + ".*;spin$") == share(found, "spin$") > 0.9, found
    assert not share(found, r".\[truncated\]")

    for words in (), ("--children",):
        answer = report(source, *words)
        assert 1 - answer["whole_stack_share"] == pytest.approx(share(found, CUT))
        assert answer["truncated_stacks"]["key"] == cause and cure in answer["truncated_stacks"]["cure"]
    assert row_shares(answer, "function")["[truncated]"] == pytest.approx(share(found, CUT))
    assert re.search(rf"Quality: .*% whole stacks\n(.*\n)*.*% are truncated: .*\n +Cure: .*{cure}",
                     ctl("report", source).stdout)
    ctl("export", source, "-o", scratch / "merged.data")
    assert stacks(scratch / "merged.data") == found


def test_pprof_has_the_mark_at_the_root(scratch):
    assert share(pprof_stacks(recorded(scratch, ("-g",), "broken"), scratch), r"^\[truncated\]:0;lost_caller:") > 0.9


@pytest.mark.parametrize("mode", [("-g",), ("perf", "-g"), ("--call-graph", "dwarf"), ("--call-graph", "auto")],
                         ids=label)
@pytest.mark.parametrize("way, ending", [("fatal", ";main;last_call;fatal;spin$"), ("thread", ";in_thread;spin$")])
def test_a_whole_stack_has_no_mark_and_its_true_callers(scratch, mode, way, ending):
    source = recorded(scratch, mode, way)
    found = stacks(source)
    assert share(found, r"^(?!\[truncated).*" + ending) == pytest.approx(share(found, "spin$"), abs=0.01), found
    assert share(found, "spin$") > 0.9 and not share(found, "neighbour")
    assert report(source)["whole_stack_share"] > 0.9


@pytest.mark.parametrize("way", ["fatal", "thread"])
def test_a_stack_is_seen_to_be_whole_without_any_debug_package(scratch, way):
    """The copy of the C library has a build-id that no debug file has."""
    need("objcopy")
    libc = Path(re.search(r"libc\.so\.6 => (\S+)", run("ldd", CHAINS).stdout)[1])
    identity = bytes.fromhex(re.search(r"Build ID: (\w+)", run("readelf", "-n", libc).stdout)[1])
    (scratch / libc.name).write_bytes(libc.read_bytes().replace(identity, identity[::-1]))
    run("objcopy", "--strip-all", CHAINS, scratch / "chains")
    record(scratch / "out", *CLOCK, "-g", "--", "env", f"LD_LIBRARY_PATH={scratch}", scratch / "chains", way)
    assert share(stacks(scratch / "out"), r"^libc\.so\.6\+0x\w+(;chains\+0x\w+){2,}$") > 0.9
    answer = report(scratch / "out")
    assert answer["whole_stack_share"] > 0.9 and answer["named_share"] < 0.1
    assert answer["unnamed"]["key"] == "stripped"


class RealBranches(Branches):
    """Calls between the functions of a real program."""

    def __init__(self):
        super().__init__(BRANCH_USER | BRANCH_CALL_STACK)
        self.functions = {name: int(at, 16) for at, name in re.findall(r"(\w+) [tT] (\w+)", run("nm", CHAINS).stdout)}
        map_binary(self, CHAINS, 1 << 40, CHAINS.stat().st_size, 0)

    def address(self, name):
        return (1 << 40) + self.functions.get(name, 0)


def test_a_branch_stack_that_has_lost_its_outer_calls_is_marked(scratch):
    path = RealBranches().call("main;descend;spin").call("descend;descend;spin").save(scratch / "perf.data")
    assert stacks(path) == {"main;descend;spin": 0.5, "[truncated];descend;descend;spin": 0.5}
    answer = report(path)
    assert (answer["whole_stack_share"], answer["truncated_stacks"]["key"]) == (0.5, "branch-stack")


def test_without_stacks_there_is_no_share_of_them(scratch):
    answer = report(recorded(scratch, ("--no-compress",), "fatal"))
    assert answer["whole_stack_share"] is None and answer["truncated_stacks"] is None and answer["named_share"] > 0.95
    assert "whole stacks" not in ctl("report", scratch / "out").stdout


def test_each_cause_of_a_missing_name_is_told(scratch):
    recording = Recording().hit(0, "a").hit(1, "a").hit(2, "b").hit(3, "a", in_kernel=0xFFFFFFFF81000040)
    answer = report(recording.save(scratch / "perf.data"))
    assert (answer["named_share"], answer["unnamed"]["key"], answer["unnamed"]["share"]) == (0, "no-binary", 0.75)

    program = shutil.copy(CHAINS, scratch)
    source = recorded(scratch, ("perf", "-g"), "fatal", program)
    assert report(source)["named_share"] > 0.95
    os.unlink(program)
    assert re.search(r"% have no name: a binary is missing.*\n +Cure: keep the \.debug", ctl("report", source).stdout)

"""What a recorder in a container is told about its host, and the files of processes that it finds gone."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from frames import fold, perf_stacks, share
from harness import BUILD, CTL, perf, run, wait_for, workload
from machines import in_namespace
from supervised import await_status, descendants, standing_still


def with_variables(**variables):
    return {**os.environ, **{f"PERFRECD_{name}": value for name, value in variables.items()}}


def test_files_have_the_host_name_that_is_given(launch):
    daemon = launch(env=with_variables(HOSTNAME="node-7.example.org"))
    daemon.ctl("start", "--name", "s", "-e", "page-faults", "-c", 1, "--", workload("faults"))
    await_status(daemon, "s", state="stopped")
    assert "hostname : node-7.example.org\n" in perf("report", "--header-only", "-i", *daemon.files("s")).stdout


def data_limit(pid):
    return re.search(r"Max data size\s+(\S+)", Path(f"/proc/{pid}/limits").read_text())[1]


def test_helpers_that_parse_keep_to_an_eighth_of_the_memory_limit(launch):
    daemon = launch(env=with_variables(MEMORY_LIMIT=str(1 << 30)))
    daemon.ctl("start", "--name", "s", "--call-graph", "auto", "--", workload("stacks"), 2, "callback")
    for name in "perfrecd-elf", "perfrecd-unwind":
        wait_for(lambda: [data_limit(pid) for pid in descendants(daemon.process.pid, name)][:1] == [str(128 << 20)],
                 f"the limit of {name}")
    assert await_status(daemon, "s", state="stopped")["stacks"]["whole_stack_share"] > 0.9
    wait_for(lambda: not daemon.json("status", "s")["history"]["backlog_files"], "the summaries")


def test_a_summarizer_that_needs_over_a_quarter_fails_and_says_so(launch):
    daemon = launch(env=with_variables(MEMORY_LIMIT="2M"))
    daemon.ctl("start", "--name", "s", "-e", "page-faults", "-c", 1, "--", workload("faults"))
    wait_for(lambda: "summaries have stopped" in daemon.log.read_text(), "the failure")
    assert daemon.json("status", "s")["history"]["backlog_files"] == len(daemon.files("s")) == 1


def test_a_memory_limit_that_is_no_size_is_refused(scratch):
    for words in (CTL, "status"), (BUILD / "perfrecd", "--config", "/dev/null", "--state-dir", scratch):
        done = run(*words, "--socket", scratch / "control", status=2, env=with_variables(MEMORY_LIMIT="plenty"))
        assert "PERFRECD_MEMORY_LIMIT: 'plenty' is not a size" in done.stderr


@pytest.mark.parametrize("depth", [0, 2])
@pytest.mark.parametrize("has_id", [True, False])
def test_a_program_that_has_gone_is_found_through_its_parents(launch, scratch, depth, has_id):
    """The worker stands still throughout the program's life."""
    private, program = scratch / "private", scratch / "program"
    private.mkdir()
    shutil.copy(workload("stacks"), program)
    if not has_id:
        run("objcopy", "--remove-section", ".note.gnu.build-id", program)
    nested = "( " * depth + f"{private}/app 0.3 callback" + "; : )" * depth
    words = in_namespace(f"mount -n -t tmpfs none {private} && cp {program} {private}/app")
    daemon = launch()
    with subprocess.Popen([*words, "sh", "-c", f"echo; read a; {nested}; echo; read a"], bufsize=0,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        shell.stdout.readline()
        daemon.ctl("start", "--name", "s", "-e", "cpu-clock", "--call-graph", "auto", "--no-history", "-p", shell.pid)
        with standing_still(daemon):
            shell.stdin.write(b"\n")
            shell.stdout.readline()
        assert daemon.json("stop", "s")["binaries"]["failed"] == 0
    stacks = fold(perf_stacks(daemon.files("s"), daemon.state / ".debug"))
    assert share(stacks, r"^_start;.*;main;outer;by_callback;.*;spin$") > 0.8, stacks

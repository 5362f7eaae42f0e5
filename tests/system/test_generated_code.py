"""Generated code has the name that it had at the time, in each process that runs it, or none."""

import collections
import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import CTL, ctl, perf_samples, sealed_files, wait_for, workload

CLOCK = ("-e", "cpu-clock:u", "-F", 999)


def remove_maps(pids):
    for pid in pids:
        Path(f"/tmp/perf-{int(pid)}.map").unlink(missing_ok=True)


def record(scratch, script, *options, before=()):
    """Records the generator, and then deletes all that it wrote."""
    said = ctl("record", *CLOCK, *options, "-o", scratch / "out", "--", *before, workload("generator"),
               *script.split(), cwd=scratch)
    remove_maps(said.stdout.split())
    for dump in scratch.glob("*.dump"):
        dump.unlink()
    return scratch / "out"


@contextlib.contextmanager
def waiting(scratch, script, nr_pids=1):
    """The generator at its first wait: its last pid, and a function that takes it to the next."""
    with subprocess.Popen([workload("generator"), *script.split()], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True, cwd=scratch) as process:
        def go_on():
            print(file=process.stdin, flush=True)
            assert process.stdout.readline() == "waiting\n"

        pids = [process.stdout.readline() for _ in range(nr_pids)]
        try:
            assert process.stdout.readline() == "waiting\n"
            yield int(pids[-1]), go_on
        finally:
            remove_maps(pids)


def names_by_truth(source):
    """For each run of the generator, the share of each name that its code was given."""
    runs = collections.defaultdict(collections.Counter)
    for line in ctl("export", source, "-f", "folded").stdout.splitlines():
        stack, weight = line.rsplit(" ", 1)
        truth, *_, leaf = stack.split(";")
        if truth != "generator":
            runs[truth][leaf] += int(weight)
    return {truth: {name: n / names.total() for name, n in names.items()} for truth, names in runs.items()}


def assert_right(source, truths, least=0.85):
    found = names_by_truth(source)
    assert set(truths) <= set(found)
    for truth in truths:
        assert found[truth].get(truth, 0) >= least, found
        assert not set(found[truth]) & (set(truths) | {"stale"}) - {truth}, found


@pytest.mark.parametrize("memory", ["private", "shared", "memfd", "file"])
@pytest.mark.parametrize("how", ["list", "dump"])
def test_code_has_its_name_in_any_kind_of_memory(may_record, scratch, memory, how):
    assert_right(record(scratch, f"{memory} {how}=hot run=hot"), ["hot"])


@pytest.mark.parametrize("options", [(), ("--no-save-binaries",)])
def test_stock_perf_names_code_in_a_memfd(may_record, scratch, options):
    with waiting(scratch, "memfd list=hot wait run=hot wait") as (pid, go_on):
        with subprocess.Popen([CTL, "record", *map(str, CLOCK), *options, "-p", str(pid),
                               "-o", scratch / "out"]) as recorder:
            wait_for(lambda: list(scratch.glob("out/*.open")), "the recording")
            go_on()
            recorder.terminate()
        samples = perf_samples(*sealed_files(scratch / "out"))
        assert sum(s.symbol == "hot" for s in samples) > 0.85 * len(samples)
        assert_right(scratch / "out", ["hot"])


def test_a_jitdump_tells_exactly_when_an_address_was_reused(may_record, scratch):
    names = ["one", "two", "three", "four"]
    assert_right(record(scratch, "private " + " ".join(f"dump={n} run={n}" for n in names)), names, 0.95)


def test_a_perf_map_that_reuses_an_address_renames_nothing(may_record, scratch):
    assert_right(record(scratch, "private list=one run=one list=two run=two"), ["one", "two"], 0.8)


@pytest.mark.parametrize("how", ["list", "rewrite"])
def test_where_the_time_of_a_line_is_in_doubt_there_is_no_name(may_record, scratch, how):
    names = ["one", "two", "three", "four"]
    out = record(scratch, "private " + " ".join(f"{how}={n} run={n}" for n in names))
    assert_right(out, names, 0)
    assert names_by_truth(out)["four"]["four"] > 0.8


@pytest.mark.parametrize("how", ["list", "rewrite"])
def test_sealed_files_keep_their_names_when_another_session_saves_later_code(daemon, scratch, how):
    with waiting(scratch, f"private list=one wait run=one wait {how}=two wait run=two wait") as (pid, go_on):
        for name in "ab":
            daemon.ctl("start", "--name", name, *CLOCK, "-p", pid)
            go_on()
            daemon.ctl("stop", name)
            if name == "a":
                go_on()
    assert_right(daemon.state / "a", ["one"])
    assert_right(daemon.state / "b", ["two"])


def test_a_flight_recorder_knows_when_the_code_changed(daemon, scratch):
    with waiting(scratch, "private list=one wait run=one list=two run=two wait") as (pid, go_on):
        daemon.ctl("start", "--name", "s", "--overwrite", *CLOCK, "-p", pid)
        go_on()
        daemon.ctl("snapshot", "s")
        daemon.ctl("stop", "s")
    assert_right(daemon.state / "s", ["one", "two"], 0)
    assert names_by_truth(daemon.state / "s")["two"]["two"] > 0.8


@pytest.mark.parametrize("how", ["list", "dump"])
@pytest.mark.parametrize("forks", ["fork", "fork fork", "fork daemon fork"])
def test_a_child_has_the_names_of_the_code_that_it_inherited(may_record, scratch, how, forks):
    # The pipe stays open, and so the command goes on, until the last child has ended.
    out = record(scratch, f"private {how}=parents {forks} run=parents", before=("sh", "-c", '"$0" "$@" | cat'))
    assert_right(out, ["parents"])


def test_a_childs_own_code_takes_the_place_of_its_parents(may_record, scratch):
    assert_right(record(scratch, "private list=old fork run=old list=new run=new"), ["old", "new"], 0.8)


def test_a_child_from_before_the_recording_keeps_its_parents_list(daemon, scratch):
    with waiting(scratch, "private list=parents fork wait run=parents wait", 2) as (pid, go_on):
        daemon.ctl("start", "--name", "s", *CLOCK, "-p", pid)
        go_on()
        daemon.ctl("stop", "s")
    marker = daemon.state / ".debug/.build-id/00/00"
    marker.mkdir(parents=True)
    os.utime(marker, (1, 1))
    daemon.ctl("reload")
    wait_for(lambda: not marker.exists(), "a collection")
    assert_right(daemon.state / "s", ["parents"])


@pytest.mark.parametrize("script, nr_pids, name", [
    ("list=hot", 1, "hot"), ("list=hot fork", 2, "hot"), ("fork list=hot", 2, "hot"), ("", 1, "[jit]")])
def test_a_process_from_before_the_recording_may_go_before_its_samples_are_drained(
        daemon, scratch, script, nr_pids, name):
    """The last has no list but one that an earlier process with its pid has left."""
    with waiting(scratch, f"private {script} wait run=hot wait", nr_pids) as (pid, go_on):
        if not script:
            Path(f"/tmp/perf-{pid}.map").write_text("0 7fffffffffffffff stale\n")
            os.utime(f"/tmp/perf-{pid}.map", (time.time() - 60,) * 2)
        worker = daemon.json("start", "--name", "s", *CLOCK, "-p", pid)["worker_pid"]
        os.kill(worker, signal.SIGSTOP)
        try:
            go_on()
            os.kill(pid, signal.SIGKILL)
            wait_for(lambda: not os.path.exists(f"/proc/{pid}/root"), "its end")
        finally:
            os.kill(worker, signal.SIGCONT)
        daemon.ctl("stop", "s")
    found = names_by_truth(daemon.state / "s")["hot"]
    assert found.get(name, 0) > 0.85 and "stale" not in found, found


def test_a_container_has_its_own_lists(root, scratch):
    inside = ("unshare", "-mpf", "--mount-proc", "sh", "-c",
              'exec 3<"$0"; mount -t tmpfs none /tmp && cd /tmp && /proc/self/fd/3 "$@" >/dev/null')
    out = record(scratch, "private list=one run=one fork run=one private dump=two run=two", before=inside)
    assert_right(out, ["one", "two"])


def test_the_list_of_an_earlier_program_with_the_same_pid_is_not_used(may_record, scratch):
    before = ("sh", "-c", 'echo "0 7fffffffffffffff stale" >/tmp/perf-$$.map; sleep 0.1; exec "$0" "$@"')
    said = ctl("record", *CLOCK, "-o", scratch, "--", *before, workload("generator"), "private", "run=hot")
    try:
        assert names_by_truth(scratch)["hot"]["[jit]"] > 0.85
        assert "have its runtime write a perf map" in ctl("report", scratch).stderr
    finally:
        remove_maps(said.stdout.split())


def test_text_that_was_moved_keeps_its_names(may_record, scratch):
    out = record(scratch, "moved run=spin")
    assert_right(out, ["spin"])
    samples = perf_samples(*sealed_files(out))
    assert sum(s.symbol == "spin" for s in samples) > 0.85 * len(samples)


def test_text_that_was_moved_before_the_recording_does_too(daemon, scratch):
    with waiting(scratch, "moved wait run=spin wait") as (pid, go_on):
        daemon.ctl("start", "--name", "s", *CLOCK, "-p", pid)
        go_on()
        daemon.ctl("stop", "s")
    assert_right(daemon.state / "s", ["spin"])


def test_other_code_in_the_place_of_text_does_not_get_its_names(may_record, scratch):
    names = names_by_truth(record(scratch, "replaced run=other"))["other"]
    assert "spin" not in names and names["[jit]"] > 0.85

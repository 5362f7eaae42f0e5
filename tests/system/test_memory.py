"""--memory, on workloads that hold known amounts. A sample is 256 KiB, so N MiB are off by about sqrt(N) / 2."""

import gzip
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import histories
from harness import CTL, ROOT, ctl, perf_lost_samples, run, sealed_files, wait_for, workload
from holdings import ALLOCATED, HELD, MIB, Leaks, held, held_by_perf, mib_by, pass_by
from machines import in_namespace, with_tracefs
from sessions import report

LEAKS = workload("leaks")
PYTHON_LEAK = """
import os, sys, time
def keeps_all(): return [touch() for _ in range(200)]
def keeps_quarter(): return [touch() for _ in range(200)][:50]
def keeps_none(): [touch() for _ in range(200)]
def touch(): time.sleep(0.001); return b"x" * (1 << 20)
print("ready", flush=True)
sys.stdin.readline()
kept = keeps_all(), keeps_quarter(), keeps_none()
print("done", flush=True)
sys.stdin.readline()
"""


@pytest.fixture
def daemon(root, launch):
    return launch(wrapper=with_tracefs())


@pytest.fixture
def leaks():
    started = Leaks()
    yield started
    started.close()


def record(folder, *words, **options):
    text = run(*with_tracefs(), CTL, "record", "--json", "--memory", "-o", folder, *words, **options).stdout
    return json.loads(text[text.rfind("\n{") + 1:])


def about(mib):
    return pytest.approx(mib, abs=2.2 * mib ** 0.5 + 1)


def assert_thirds(sums):
    assert sums["keeps_all"] == pytest.approx(200, abs=30), sums
    assert sums["keeps_quarter"] == pytest.approx(50, abs=15), sums
    assert sums["keeps_none"] <= 5, sums


@pytest.mark.parametrize("pages", ["leak=0", "huge"])
def test_three_functions_across_rotations(daemon, leaks, pages):
    folder = daemon.state / "s"
    daemon.ctl("start", "--name", "s", "--memory", "--no-history", "--rotate-time", "200ms", "-p", leaks.pid)
    pass_by(leaks.do(pages, "thirds=200"))
    daemon.ctl("rotate", "s")
    status = daemon.json("stop", "s")
    assert not status["fallbacks"] and len(sealed_files(folder)) > 2
    assert status["memory"]["held_bytes"] == report(folder, "--event", HELD)["members"][0]["total"]

    assert_thirds(held(folder))
    assert [held(folder, event=ALLOCATED)[f"keeps_{name}"] for name in ("all", "quarter", "none")] == [about(200)] * 3
    assert report(folder)["explained_share"] == pytest.approx(1, abs=0.15)
    for path in sealed_files(folder)[-3:]:
        assert +held_by_perf(path) == held(path)
    summed = held(folder)
    histories.summarize(folder)
    histories.delete_files(folder)
    assert held(folder) == summed


def test_a_leak_in_python(daemon):
    with subprocess.Popen([sys.executable, "-c", PYTHON_LEAK], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          env={**os.environ, "MALLOC_MMAP_THRESHOLD_": "65536"}, text=True) as python:
        assert python.stdout.readline() == "ready\n"
        daemon.ctl("start", "--name", "s", "--memory", "--no-history", "--rotate-time", "300ms", "-p", python.pid)
        print(file=python.stdin, flush=True)
        assert python.stdout.readline() == "done\n"
        daemon.ctl("rotate", "s")
        daemon.ctl("stop", "s")
    histories.delete_files(daemon.state / "s", keep=1)
    assert_thirds(held(daemon.state / "s", "--children"))
    histories.summarize(daemon.state / "s")
    histories.delete_files(daemon.state / "s")
    assert_thirds(held(daemon.state / "s", "--children"))


def test_a_command_is_seen_as_it_was_just_before_its_exit(root, scratch):
    status = record(scratch / "s", "--off-cpu", "-e", "page-faults", "-s", "--", LEAKS, "thirds=200", "exit")
    assert [group["leader"] for group in status["groups"]] == [
        "page-faults", HELD, ALLOCATED, "cpu-clock", "offcpu-time"]
    assert_thirds(held(scratch / "s"))
    ctl("export", scratch / "s", "--event", f"{HELD},{ALLOCATED}", "-o", scratch / "x.pb.gz")
    texts = gzip.decompress((scratch / "x.pb.gz").read_bytes())
    assert all(text in texts for text in (b"inuse_space", b"alloc_space", b"bytes", b"touched it first"))


def test_a_plain_report_names_the_caller_of_malloc_and_memset(root, scratch):
    record(scratch / "s", "--", LEAKS, "malloc=64", "exit")
    result = report(scratch / "s")
    assert [member["name"] for member in result["members"]] == [HELD, ALLOCATED]
    assert result["rows"][0]["function"] == "mallocs"
    assert mib_by(result)["mallocs"] == held_by_perf(sealed_files(scratch / "s")[0])["mallocs"] == about(64)


def test_the_open_file_has_the_level_of_each_moment(daemon, leaks):
    daemon.ctl("start", "--name", "s", "--memory", "-p", leaks.pid)
    moments = [pass_by(leaks.do(step)) for step in ("leak=64", "leak=64", "free")]
    leaks.do("thread=16")
    wait_for(lambda: held(daemon.state / "s")["in_thread"] == about(16), "the thread's memory")
    assert [held(daemon.state / "s", "--until", moment)["leaks"] for moment in moments] == [about(64), about(128), 0]


def test_a_stack_keeps_its_names_after_its_thread_library_and_process_have_gone(daemon, cgroup, scratch):
    libraries = [scratch / f"{name}.so" for name in ("one", "two")]
    for path in libraries:
        run("cc", "-shared", "-fPIC", "-D_GNU_SOURCE", f"-Wl,-soname,{path.name}", "-o", path,
            ROOT / "tests/workloads/leaks.c")
    daemon.ctl("start", "--name", "s", "--memory", "--no-history", "--cgroup", cgroup)
    leaks, outsider = Leaks("sh", "-c", f'echo $$ >{cgroup}/cgroup.procs && exec "$0"'), Leaks()
    try:
        outsider.do("leak=32")
        leaks.do("thread=64", *(f"library={path}" for path in libraries), "orphan")
        for path in libraries:
            path.unlink()
        daemon.ctl("rotate", "s")
        pass_by(leaks.do("leak=16"))
        daemon.ctl("stop", "s")
    finally:
        leaks.close()
        outsider.close()
        wait_for(lambda: not (cgroup / "cgroup.procs").read_text(), "the orphan's exit")
    last = sealed_files(daemon.state / "s")[-1]
    result = report(last, "--event", HELD, "--limit", 0)
    assert [mib_by(result, "binary")[str(path)] for path in libraries] == [about(64)] * 2
    for sums in mib_by(result), held_by_perf(last, "--buildid-dir", daemon.state / ".debug"):
        assert [sums[name] for name in ("in_thread", "touch", "leaks")] == [about(64), about(128), about(16)]
    assert mib_by(report(last, "--event", HELD, "--by", "label:unit"), "label:unit").keys() == {cgroup.name}


def test_an_idle_targets_level_and_names_outlast_retention(daemon, leaks):
    daemon.ctl("start", "--name", "s", "--memory", "--no-history", "--rotate-time", "100ms", "--keep-files", 1,
               "-p", leaks.pid)
    pass_by(leaks.do("leak=32"))
    seen = set()
    wait_for(lambda: seen.update(daemon.files("s")) or len(seen) > 4, "files of an idle target")
    daemon.ctl("stop", "s")
    assert held(daemon.files("s")[-1])["leaks"] == about(32)


def test_copies_count_and_the_page_cache_and_the_kernels_own_do_not(root, scratch):
    with open(workload("leaks").with_name(f"cached-{os.getpid()}"), "wb") as file:
        try:
            file.truncate(64 * MIB)
            record(scratch / "s", "--", LEAKS, "leak=64", "copy", f"cache={file.name}", "pipes=32", "exit")
        finally:
            os.unlink(file.name)
    sums = held(scratch / "s", "--children", event=ALLOCATED)
    assert [sums["leaks"], sums["copies"]] == [about(64)] * 2 and sums["reads_file"] + sums["fills_pipes"] <= 2
    assert held(scratch / "s", "--children")["reads_file"] <= 1


def test_lost_frees_are_booked_and_leave_no_leak(daemon, leaks):
    daemon.ctl("start", "--name", "s", "--memory", "-m", "64K", "-p", leaks.pid)
    leaks.do("leak=512")
    status = daemon.json("status", "s")
    assert status["memory"]["held_bytes"] > 4 * MIB
    os.kill(status["worker_pid"], signal.SIGSTOP)
    try:
        leaks.do("churn=1024", "free")
    finally:
        os.kill(status["worker_pid"], signal.SIGCONT)
    status = daemon.json("stop", "s")
    assert "lost-frees" in [each["feature"] for each in status["fallbacks"]]
    assert {group["leader"]: group["lost"] for group in status["groups"]}[HELD] > 0
    assert sum(map(perf_lost_samples, daemon.files("s"))) == sum(group["lost"] for group in status["groups"])
    assert not held(daemon.state / "s")


def test_the_lost_frees_of_another_process_cost_nothing(daemon, leaks):
    daemon.ctl("start", "--name", "small", "--memory", "-m", "64K", "--call-graph", "auto,512", "-p", leaks.pid)

    def share():
        return daemon.json("status", "small")["memory"].get("explained_share")

    def grow():
        before = share()
        leaks.do("leak=1")
        wait_for(lambda: share() != before, "a comparison")

    # In small steps, so that one comparison with the kernel's figure differs from the next by little noise.
    for _ in range(5):
        grow()
    status = daemon.json("status", "small")
    os.kill(status["worker_pid"], signal.SIGSTOP)
    try:
        run(LEAKS, "churn=512", "exit")
    finally:
        os.kill(status["worker_pid"], signal.SIGCONT)
    wait_for(lambda: any(group["lost"] for group in daemon.json("status", "small")["groups"]), "the loss")
    grow()
    # Not at the stop, when a ring this small may just have lost the frees of another test.
    status = daemon.json("status", "small")
    assert not status["fallbacks"] and status["memory"]["held_bytes"] > 0


def test_a_stack_keeps_what_is_collapsed_into_huge_pages(daemon, leaks):
    daemon.ctl("start", "--name", "s", "--memory", "-p", leaks.pid)
    moments = [pass_by(leaks.do("leak=128", "collapse"))]
    huge = int(Path(f"/proc/{leaks.pid}/smaps_rollup").read_text().split("AnonHugePages:")[1].split()[0])
    if huge < 64 << 10:
        pytest.skip("the kernel has made too few huge pages")
    moments.append(pass_by(leaks.do("free")))
    daemon.ctl("stop", "s")
    assert [held(daemon.state / "s", "--until", moment)["leaks"] for moment in moments] == [about(128), 0]
    assert sum(held(daemon.state / "s", event=ALLOCATED).values()) == about(128)


def test_each_snapshot_of_a_flight_recorder_has_one_level(daemon, leaks):
    daemon.ctl("start", "--name", "s", "--memory", "--overwrite", "--overwrite-size", "16K", "-p", leaks.pid)
    for _ in range(3):
        leaks.do("leak=64")
        daemon.ctl("snapshot", "s")
    for count, path in enumerate(daemon.files("s"), 1):
        assert held_by_perf(path)["leaks"] == held(path)["leaks"] == about(64 * count)
    assert held(daemon.state / "s")["leaks"] == about(192)


def test_a_pause_follows_the_frees_and_a_new_worker_begins_with_nothing(daemon, leaks):
    folder = daemon.state / "s"
    daemon.ctl("start", "--name", "s", "--memory", "-p", leaks.pid)
    leaks.do("leak=64", "thread=32")
    daemon.ctl("pause", "s")
    leaks.do("free")
    time.sleep(1.2)  # A shorter pause is no gap.
    daemon.json("status", "s")
    daemon.ctl("resume", "s")
    daemon.ctl("rotate", "s")
    assert report(folder)["gap_share"] * report(folder)["seconds"] > 1
    assert (held(folder)["leaks"], held(folder)["in_thread"]) == (0, about(32))
    daemon.end()
    daemon.launch()
    wait_for(lambda: daemon.ctl("rotate", "s", status=None).returncode == 0, "the session")
    assert not held(folder)["in_thread"]


def test_the_error_says_what_is_missing(root, scratch):
    hidden = in_namespace("mount -t tmpfs none /sys/kernel")
    words = CTL, "record", "--memory", "-o", scratch / "s", "--", "true"
    assert "mount -t tracefs" in run(*hidden, *words, status=1).stderr
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 0:
        assert "CAP_" in run(*with_tracefs(), "setpriv", "--bounding-set=-all", *words, status=1).stderr
    assert not (scratch / "s").exists()

"""Whose memory a session reads, and what its helpers know of the worker's."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import preload, wait_for
from pythons import DEBIAN
from supervised import descendants

pytestmark = pytest.mark.usefixtures("root")

AUTO = ("--call-graph", "auto", "-e", "cpu-clock")
# Each line that it reads has it map one more module.
SLEEPER = "import sys\nprint(flush=True)\nfor name in sys.stdin: print(__import__(name.strip()), flush=True)"


@contextlib.contextmanager
def python_in(cgroup=None, source=SLEEPER):
    enter = f"echo $$ >{cgroup}/cgroup.procs && " if cgroup else ""
    with subprocess.Popen(["sh", "-c", enter + 'exec "$@"', "sh", DEBIAN, "-S", "-c", source],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def made(directory):
    directory.mkdir()
    try:
        yield directory
    finally:
        directory.rmdir()


def being_read(worker):
    found = set()
    for fd in (fd for pid in descendants(worker, "perfrecd-memory") for fd in Path(f"/proc/{pid}/fd").iterdir()):
        with contextlib.suppress(FileNotFoundError):
            found.update(map(int, re.findall(r"^/proc/(\d+)/mem$", os.readlink(fd))))
    return found


@pytest.mark.parametrize("option", ["--cgroup", "--unit"])
def test_a_cgroups_session_reads_no_process_outside_it(cgroup, daemon, option):
    with contextlib.ExitStack() as stack:
        below, namesake = (stack.enter_context(made(path)) for path in (cgroup / "below", Path(f"{cgroup}2")))
        places = (None, namesake, cgroup, below)
        early = [stack.enter_context(python_in(place)) for place in places]
        worker = daemon.json("start", *AUTO, option, cgroup.name)["worker_pid"]
        late = [stack.enter_context(python_in(place)) for place in places]
        for each in early + late:
            each.stdin.write(b"_json\n")
            each.stdin.flush()
            each.stdout.readline()
        last = stack.enter_context(python_in(cgroup, "print(flush=True)\nwhile True: pass"))
        wait_for(lambda: last.pid in being_read(worker), "the busy one to be read")
        read = being_read(worker)
        assert {each.pid for each in early[2:]} <= read <= {each.pid for each in (*early[2:], *late[2:], last)}


def test_a_process_that_is_slow_to_open_holds_up_no_sample_and_no_other_process(cgroup, launch, scratch):
    armed, held = scratch / "open", scratch / "open.held"
    armed.touch()
    daemon = launch(env=preload("slow_call", HOLD_OPEN_MEM=armed))
    worker = daemon.json("start", "--name", "s", *AUTO, "--cgroup", cgroup.name)["worker_pid"]
    with python_in(cgroup) as slow:
        wait_for(held.exists, "the open")
        with python_in(cgroup, "print(flush=True)\nwhile True: pass") as busy:
            wait_for(lambda: daemon.json("status", "s").get("runtimes", {}).get("samples", 0) > 10, "its frames", 30)
            assert busy.pid in being_read(worker)
        held.unlink()
        wait_for(lambda: slow.pid in being_read(worker), "the slow one to be read")


def holds(pid, text):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end in re.findall(r"^(\w+)-(\w+) rw", Path(f"/proc/{pid}/maps").read_text(), re.M):
            with contextlib.suppress(OSError):
                if text in os.pread(memory.fileno(), int(end, 16) - int(start, 16), int(start, 16)):
                    return True
    return False


@pytest.mark.parametrize("name", ["perfrecd-memory", "perfrecd-elf", "perfrecd-unwind"])
def test_a_helper_that_starts_during_a_session_has_none_of_the_workers_memory(cgroup, launch, name):
    daemon = launch(env={"TOKEN": "in-the-environment"})
    worker = daemon.json("start", *AUTO, "--cgroup", cgroup.name, "--label", "a=in-the-options")["worker_pid"]
    first = {} if name == "perfrecd-memory" else wait_for(lambda: descendants(worker, name), "the first helper")
    for pid in first:
        os.kill(pid, signal.SIGKILL)
    with python_in(cgroup, "print(flush=True)\nwhile True: pass"):
        pid = wait_for(lambda: descendants(worker, name).keys() - first, "a new helper").pop()
        for text in (b"in-the-environment", b"in-the-options"):
            assert holds(worker, text) and not holds(pid, text)


@pytest.mark.parametrize("name, limit", [("perfrecd-elf", 256 << 20), ("perfrecd-unwind", 2 << 30)])
def test_a_binary_cannot_make_its_parser_take_all_memory(cgroup, launch, name, limit):
    worker = launch().json("start", *AUTO, "--cgroup", cgroup.name)["worker_pid"]
    if b"san_init" in Path(f"/proc/{worker}/exe").read_bytes():
        pytest.skip("a sanitizer maps terabytes")
    (pid,) = wait_for(lambda: descendants(worker, name), "the helper")
    limits = Path(f"/proc/{pid}/limits")
    wait_for(lambda: re.search(rf"Max data size +{limit} +{limit} ", limits.read_text()), "its limit")

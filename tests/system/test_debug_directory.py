"""What is saved beside the files stays within the limits, goes when it may, and is never trusted blindly."""

import fcntl
import json
import os
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from hanging_mount import HangingMount
from harness import ctl, perf_samples, preload, run, wait_for, workload
from supervised import children, proc_status, standing_still, sweep

MIB = 1 << 20
FAULTS = ("-e", "page-faults:u", "-c", 1)


class Release:
    """A copy of the faults workload with a build-id and a size of its own."""

    def __init__(self, scratch, faults, size=0):
        image = workload("faults").read_bytes()
        old = bytes.fromhex(run("readelf", "-n", workload("faults")).stdout.split("Build ID:")[1].split()[0])
        self.id = os.urandom(len(old)).hex()
        self.image = image.replace(old, bytes.fromhex(self.id)) + bytes(size)
        self.path = scratch / self.id[:8]
        self.path.write_bytes(self.image)
        self.path.chmod(0o755)
        self.faults = faults

    def saved(self, daemon):
        return daemon.state / ".debug/.build-id" / self.id[:2] / self.id[2:] / "elf"

    def sample(self, daemon, name, before_work=lambda status: None):
        """Starts a session, and has it take 100 samples in hot_faults."""
        work = self.faults("-l", "-n", 100, program=self.path)
        before_work(daemon.json("start", "--name", name, *FAULTS, "-p", work.pid))
        work.go()
        work.truth()
        daemon.ctl("status", name)


@pytest.fixture
def release(scratch, faults):
    return lambda size=0: Release(scratch, faults, size)


class Jit:
    def __init__(self):
        self.process = subprocess.Popen([workload("jit")], stdin=subprocess.PIPE)
        self.map = Path(f"/tmp/perf-{self.process.pid}.map")
        maps = Path(f"/proc/{self.process.pid}/maps")
        self.start = wait_for(lambda: [line.split("-")[0] for line in maps.read_text().splitlines()
                                       if " rwxp " in line], "the code")[0]

    def text(self, name, filler_lines=0):
        filler = "1000 10 some_other_method\n" * filler_lines
        return f"{filler}{self.start} 1000 {name}\n{filler}"

    def record(self, daemon, name="s"):
        daemon.ctl("start", "--name", name, "-e", "cpu-clock:u", "-F", 999, "-p", self.process.pid)
        wait_for(lambda: daemon.json("status", name)["binaries"]["saved"] and copies(daemon), "the map")

    def append(self, text):
        with open(self.map, "a") as more:
            more.write(text)


@pytest.fixture
def jit():
    running = Jit()
    yield running
    running.process.stdin.close()
    running.process.wait()
    running.map.unlink(missing_ok=True)


def copies(daemon):
    return list(daemon.state.glob(".debug/.build-id/*/*/perf.map"))


def report(daemon, name):
    """The samples by function, and all that was said."""
    done = daemon.ctl("--json", "report", name)
    return {row["function"]: row["samples"] for row in json.loads(done.stdout)["rows"]}, done.stdout + done.stderr


def stored(daemon):
    return int(run("du", "-sb", daemon.state, status=None).stdout.split()[0])


def rewrite(path, old, new):
    """In place, and with the time stamp put back."""
    before = path.stat()
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("history_is_older", [False, True])
def test_the_total_deletes_the_one_file_that_frees_a_binary(launch, release, history_is_older):
    daemon = launch("[daemon]\ntotal-size = 20M\nfree-floor = 0\n")
    old, new, small = release(11 * MIB), release(11 * MIB), release()

    def make_history():
        small.sample(daemon, "history")
        for _ in range(6):
            daemon.ctl("rotate", "history")
        daemon.ctl("stop", "history")

    def run_old():
        old.sample(daemon, "app")
        daemon.ctl("stop", "app")

    for step in (make_history, run_old) if history_is_older else (run_old, make_history):
        step()
    history = daemon.files("history")
    new.sample(daemon, "app")
    newest = Path(daemon.ctl("rotate", "app").stdout.strip())
    wait_for(lambda: not old.saved(daemon).exists(), "the old binary to go")
    # A copy counts in the total while it is being made, before it has its name.
    wait_for(new.saved(daemon).exists, "the new binary")
    assert daemon.files("history") == history and daemon.files("app") == [newest]
    assert new.saved(daemon).read_bytes() == new.image and stored(daemon) < 20 * MIB


def test_a_binary_that_cannot_fit_costs_no_history(launch, release):
    daemon = launch("[daemon]\ntotal-size = 8M\nfree-floor = 0\n")
    release().sample(daemon, "history")
    daemon.ctl("stop", "history")
    release(9 * MIB).sample(daemon, "app")
    assert "total-size" in daemon.json("stop", "app")["binaries"]["last_failure"]
    sweep(daemon)
    assert len(daemon.files("history")) == len(daemon.files("app")) == 1 and stored(daemon) < 8 * MIB


@pytest.mark.parametrize("place", ["s/.history/sums", ".debug/tables/x", ".upload/x"])
def test_all_that_we_keep_counts_towards_the_total(launch, release, place):
    daemon = launch("[daemon]\ntotal-size = 12M\nfree-floor = 0\n")
    release(6 * MIB).sample(daemon, "s")
    daemon.ctl("stop", "s")
    sweep(daemon)
    assert daemon.files("s")
    (daemon.state / place).parent.mkdir()
    (daemon.state / place).write_bytes(bytes(7 * MIB))
    daemon.ctl("reload")
    wait_for(lambda: not daemon.files("s"), "the file to go")


@pytest.mark.parametrize("step", [0, 400 * 86400, -400 * 86400])
def test_an_open_file_pins_what_it_needs_and_no_more(scratch, launch, release, step):
    daemon = launch(env=preload("stepped_clock", CLOCK_STEP=scratch / "step"))
    needed, other = release(), release()
    needed.sample(daemon, "idle")
    other.sample(daemon, "other")
    daemon.ctl("stop", "other")
    assert other.saved(daemon).exists()
    (scratch / "step").symlink_to(str(step))
    daemon.ctl("remove", "other")
    wait_for(lambda: not other.saved(daemon).exists(), "the unneeded binary to go")
    sweep(daemon)
    assert needed.saved(daemon).read_bytes() == needed.image

    daemon.ctl("rotate", "idle")
    daemon.files("idle")[0].unlink()
    wait_for(lambda: daemon.ctl("reload") and not needed.saved(daemon).exists(), "its lease to end")


def test_a_file_that_was_left_open_keeps_its_binaries(scratch, daemon, release):
    program = release()
    program.sample(daemon, "s")
    (left,) = (daemon.state / "s").glob("*.open")
    wait_for(lambda: "hot_faults" in ctl("report", left, status=None).stdout, "a flush")
    shutil.copy(left, daemon.state)
    daemon.ctl("stop", "s")
    daemon.ctl("remove", "s")
    draft = program.saved(daemon).with_name(".draft-killed")
    draft.touch()
    sweep(daemon)
    assert program.saved(daemon).exists()
    wait_for(lambda: not draft.exists(), "the draft to go")


def test_a_file_that_waits_for_its_summary_keeps_its_binaries(daemon, release, faults):
    program, history = release(), daemon.state / "s/.history"
    history.mkdir(parents=True)
    lock = os.open(history, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        work = faults("-l", "-n", 100, program=program.path)
        daemon.ctl("start", "--name", "s", *FAULTS, "--keep-files", 1, "-p", work.pid)
        work.go()
        work.truth()
        daemon.ctl("rotate", "s")
        daemon.ctl("rotate", "s")
        daemon.ctl("stop", "s")
        program.path.unlink()
        sweep(daemon)
        assert list(history.glob("waiting/*")) and program.saved(daemon).exists()
    finally:
        os.close(lock)
    ctl("summarize", daemon.state / "s")
    assert report(daemon, "s")[0]["hot_faults"] == 100
    daemon.ctl("reload")
    wait_for(lambda: not program.saved(daemon).exists(), "the binary to go")


@pytest.mark.parametrize("hang, words", [
    ("all", ()), ("all", ("--call-graph", "auto", "-m", "16M")), (f"read {MIB}", ()),
    (f"read {MIB}", ("--overwrite",)), (f"read {3 * MIB}", ())])
def test_a_mount_that_hangs_holds_up_only_its_own_files(root, scratch, daemon, release, faults, hang, words):
    """It hangs as a file is opened, as it is copied, or as its sections, which lie at the end, are read."""
    remote, local = release(), release()
    image = bytearray(remote.image)
    unidentified = hang == f"read {3 * MIB}"
    if unidentified:
        table, = struct.unpack_from("<Q", image, 40)
        struct.pack_into("<Q", image, 40, 4 * MIB)
        image = image.ljust(4 * MIB, b"\0") + image[table:]
    remote.path.write_bytes(image.ljust(2 * MIB, b"\0"))
    mount = HangingMount(scratch, remote.path)
    try:
        if not mount.works:
            pytest.skip("needs FUSE")
        stuck = [faults(program=(*mount.enter, mount.folder / f"p{n}", "-w", "-l", "-n", 10)) for n in range(40)]
        same_build = faults("-l", "-n", 10, program=remote.path)
        work = faults("-l", "-n", 100, program=local.path)
        if unidentified:
            mount.switch.write_text(hang)
        pids = ",".join(str(each.pid) for each in (*stuck, same_build, work))
        daemon.ctl("start", "--name", "s", *FAULTS, *words, "-p", pids)
        mount.switch.write_text(hang)
        # Of one build, a flight recorder holds on to the last file.
        for each in (same_build, *stuck, work) if "--overwrite" in words else (*stuck, same_build, work):
            each.go()
            each.truth()
        if "--overwrite" in words:
            daemon.ctl("snapshot", "s")
        wait_for(lambda: mount.hung.exists() and local.saved(daemon).exists(), "the local program", 8)
        if "auto" in words:
            wait_for(local.saved(daemon).with_name("unwind").exists, "its unwind table")
        elif hang == "all":
            wait_for(lambda: str(mount.folder) in str(daemon.json("status", "s")["binaries"]), "word of it")
        mount.switch.write_text("")
        daemon.ctl("stop", "s")
    finally:
        mount.close()
    local.path.unlink()
    remote.path.unlink()
    rows = daemon.json("report", "s", "--by", "process,function", "--limit", 1000)["rows"]
    named = {row["pid"]: row["samples"] for row in rows if row["function"] == "hot_faults"}
    assert (named.pop(work.pid), named.pop(same_build.pid)) == (100, 10)
    # A file that could not be identified may yet be, once the mount answers.
    assert set(named.values()) <= {10} and (unidentified or len(named) == len(stuck))


@pytest.mark.parametrize("damage", ["rewritten", "cut short", "emptied"])
def test_a_damaged_binary_gives_no_name_and_is_saved_again(daemon, release, damage):
    program = release()
    program.sample(daemon, "first")
    daemon.ctl("stop", "first")
    ctl("verify", daemon.state / "first")
    saved = program.saved(daemon)
    if damage == "rewritten":
        rewrite(saved, b"hot_faults", b"hot_vaults")
    else:
        os.truncate(saved, 0 if damage == "emptied" else len(program.image) - 1)
    names, said = report(daemon, "first")
    assert names["hot_faults"] == 100 and "another of the same build" in said

    program.path.rename(program.path.with_name("away"))
    names, said = report(daemon, "first")
    assert not {"hot_faults", "hot_vaults"} & set(names) and "saved copy is damaged" in said
    verdict = json.loads(ctl("--json", "verify", daemon.state / "first", status=1).stdout)
    assert [Path(each["path"]).resolve() for each in verdict["damaged_binaries"]] == [saved]

    program.path.with_name("away").rename(program.path)
    program.sample(daemon, "second")
    assert daemon.json("stop", "second")["binaries"]["repaired"] == 1
    program.path.unlink()
    assert saved.read_bytes() == program.image and report(daemon, "first")[0]["hot_faults"] == 100
    ctl("verify", daemon.state / "first")


def test_damaged_kernel_symbols_are_noticed_and_saved_again(root, daemon):
    def record(name):
        daemon.ctl("start", "--name", name, "-e", "cpu-clock:k", "-F", 4000, "--", workload("faults"), "-s", 0.2)
        wait_for(lambda: daemon.json("status", name)["groups"][0]["samples"] > 20, "samples")
        return daemon.json("stop", name)["binaries"]

    record("first")
    (saved,) = daemon.state.glob(".debug/?kernel.kallsyms?/*/kallsyms")
    truth = report(daemon, "first")[0]
    rewrite(saved, b"_fault", b"_vault")
    assert report(daemon, "first")[0] == truth
    assert "kallsyms: damaged" in ctl("verify", daemon.state / "first", status=1).stderr
    assert record("second")["repaired"] == 1 and b"mm_vault" not in saved.read_bytes()


def test_what_was_saved_with_no_checksum_is_used(daemon, release):
    program = release()
    program.sample(daemon, "s")
    daemon.ctl("stop", "s")
    program.path.rename(program.path.with_name("away"))
    with standing_still(daemon):
        shutil.rmtree(daemon.state / ".debug/.checksums")
    sweep(daemon)
    assert report(daemon, "s")[0]["hot_faults"] == 100
    ctl("verify", daemon.state / "s")

    inode = program.saved(daemon).stat().st_ino
    program.path.with_name("away").rename(program.path)
    program.sample(daemon, "t")
    daemon.ctl("stop", "t")
    assert program.saved(daemon).stat().st_ino == inode
    assert (daemon.state / f".debug/.checksums/{program.id}.elf").exists()


def test_a_damaged_jit_map_is_saved_again_or_gives_no_name(daemon, jit):
    jit.map.write_text(jit.text("right"))
    jit.record(daemon)
    (saved,) = copies(daemon)
    rewrite(saved, b"right", b"wrong")
    wait_for(lambda: saved.read_text() == jit.text("right"), "the repair")
    daemon.ctl("stop", "s")
    assert report(daemon, "s")[0]["right"]
    rewrite(saved, b"right", b"wrong")
    names, said = report(daemon, "s")
    assert not {"right", "wrong"} & set(names) and "saved copy is damaged" in said
    assert "perf.map: damaged" in ctl("verify", daemon.state / "s", status=1).stderr


@pytest.mark.parametrize("name, more", [("other", ""), ("other", "2000 10 late\n"), ("longer_name", ""), ("a", "")])
def test_a_jit_map_that_is_rewritten_in_place_is_saved_right(daemon, jit, name, more):
    jit.map.write_text(jit.text("first", 1000))
    jit.record(daemon)
    jit.map.write_text(jit.text(name, 1000) + more)
    daemon.ctl("stop", "s")
    assert [each.read_text() for each in copies(daemon)] == [jit.map.read_text()]
    ctl("verify", daemon.state / "s")


def test_restarts_and_other_sessions_share_one_copy_of_a_jit_map(daemon, jit):
    jit.map.write_text(jit.text("first"))
    jit.record(daemon)
    (saved,) = copies(daemon)
    inode = saved.stat().st_ino
    daemon.ctl("stop", "s")
    jit.append(jit.text("second"))
    for name in "st":
        jit.record(daemon, name)
    jit.append(jit.text("third"))
    for name in "st":
        daemon.ctl("stop", name)
    assert copies(daemon) == [saved] and saved.stat().st_ino == inode
    assert saved.read_text() == jit.map.read_text()


@pytest.mark.parametrize("limit", ["total-size", "free-floor"])
def test_a_growing_jit_map_stays_within_the_limits(root, scratch, launch, jit, limit):
    disk = scratch / "disk"
    disk.mkdir()
    mount = ("unshare", "-m", "sh", "-c", f'mount -t tmpfs -o size=40M none {disk} && exec "$@"', "sh")
    config = {"total-size": "total-size = 16M\nfree-floor = 0", "free-floor": "free-floor = 75%"}[limit]
    daemon = launch(f"[daemon]\n{config}\n", state=disk / "state", wrapper=mount)
    daemon.state = Path(f"/proc/{daemon.process.pid}/root{daemon.state}")
    jit.map.write_text(jit.text("early"))
    jit.record(daemon)
    jit.append("1000 10 some_other_method\n" * 800000)
    assert limit in daemon.json("stop", "s")["binaries"]["last_failure"]
    (saved,) = copies(daemon)
    assert jit.map.read_text().startswith(saved.read_text()) and saved.read_text().endswith("\n")
    assert saved.stat().st_size <= 4 * MIB and stored(daemon) < 10 * MIB

    with standing_still(daemon):
        shutil.copytree(daemon.state, scratch / "copy")
    said = ctl("report", scratch / "copy/s")
    assert "early" in said.stdout and "no room to save its list" in said.stdout + said.stderr


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_a_killed_or_hung_elf_reader_is_replaced(daemon, release, how):
    seen = []

    def disable(status):
        (reader,) = children(status["worker_pid"])
        seen.extend([status["worker_pid"], reader])
        os.kill(reader, how)

    program = release()
    program.sample(daemon, "s", disable)
    wait_for(program.saved(daemon).exists, "the binary")
    (reader,) = wait_for(lambda: len(found := children(seen[0])) == 1 and found != seen[1:] and found, "another")
    wait_for(lambda: proc_status(reader)["Seccomp"] == "2", "it to enter the sandbox")
    wait_for(lambda: os.listdir(f"/proc/{reader}/fd") == ["0"], "it to hold only its socket, between two questions")
    assert int(proc_status(reader)["CapPrm"], 16) == 0
    assert daemon.json("stop", "s")["binaries"]["failed"] == 0
    program.path.unlink()
    samples = perf_samples(*daemon.files("s"), "--buildid-dir", daemon.state / ".debug")
    assert sum(each.symbol == "hot_faults" for each in samples) == 100

"""A power cut at each step of a session, and syncs that fail, on a disk that keeps only what was synced."""

import json
import os
import random
import signal
import time
from pathlib import Path

import pytest

from disk_model import Disk, entries
from harness import ctl, fault_count, perf, perf_lost_samples, preload, sealed_files, wait_for
from supervised import await_status

SESSION = ("--name", "s", "-e", "page-faults:u", "-c", 1, "--no-save-binaries", "--no-history")


def on_weak_disk(scratch, launch, sync_interval="100ms", **settings):
    (scratch / "disk").mkdir()
    env = preload("weak_disk", WEAK_DISK=scratch / "disk", WEAK_JOURNAL=scratch / "journal", **settings)
    return launch(f"[daemon]\nsync-interval = {sync_interval}\n", env=env, state=scratch / "disk")


def store(directory, files):
    directory.mkdir(parents=True)
    for name, content in files.items():
        (directory / name).write_bytes(content)


def perf_times(path):
    text = perf("script", "-i", path, "--ns", "-G", "-F", "time").stdout
    return [int(word.strip(":").replace(".", "")) for word in text.split()]


def cuts(scratch, chance):
    """After each step: what is left if none, all or some of the unsynced changes reached the disk."""
    disk = Disk(scratch / "disk")
    for entry in entries(scratch / "journal"):
        if not disk.apply(*entry) or entry[0] in ("call", "fail"):
            continue
        synced = disk.after_cut("s")
        for survives in (lambda node: False, lambda node: True, lambda node: isinstance(node.synced, dict),
                         lambda node: isinstance(node.synced, dict) or chance.random() < 0.7,
                         lambda node: isinstance(node.synced, dict) or chance.random() < 0.9):
            yield disk.after_cut("s", survives), synced, set(disk.deleted)


@pytest.mark.parametrize("form", [(), ("--no-compress",)])
def test_a_power_cut_at_each_step(scratch, launch, faults, form):
    daemon = on_weak_disk(scratch, launch)
    work = faults("-n", 300, "-p", 4, "-s", 1, "-l")
    daemon.ctl("start", *SESSION, *form, "--keep-files", 1, "-p", work.pid, "--rotate-size", "64K")
    daemon.ctl("pause", "s")
    daemon.ctl("resume", "s")
    work.go()
    wait_for(lambda: any(e[0] == "sync" and e[1].endswith(".open") for e in entries(scratch / "journal")), "a sync")
    daemon.ctl("rotate", "s")
    work.truth()
    time.sleep(0.8)
    daemon.ctl("rotate", "s")
    (group,) = daemon.json("stop", "s")["groups"]
    daemon.end()

    disk = Disk(scratch / "disk").play(scratch / "journal")
    whole = {**disk.deleted, **disk.after_cut("s")}
    store(scratch / "whole", whole)
    truth = {name: perf_times(scratch / "whole" / name) for name in whole}
    assert disk.deleted and sum(map(len, truth.values())) == group["samples"] >= 3000

    # Each image is the folder of a session, and a daemon's first sweep recovers them all.
    images = {tuple(sorted(files.items())): rest for files, *rest in cuts(scratch, random.Random(1))}
    for number, files in enumerate(images):
        store(scratch / "cuts" / str(number), dict(files))
    assert len(images) > 30
    env = preload("weak_disk")
    sweeper = launch(state=scratch / "cuts", env=env)
    wait_for(lambda: not list(scratch.glob("cuts/*/*.open")), "every file to be recovered", 60)
    sweeper.end()
    ctl("verify", *scratch.glob("cuts/*/*.perf.data"))

    known = {content: truth[name] for name, content in whole.items()}

    def samples_in(name, content):
        if content not in known:
            (scratch / "probe").write_bytes(content)
            known[content] = perf_times(scratch / "probe") if content else []
        return known[content]

    for number, (files, (synced, deleted)) in enumerate(images.items()):
        found = {path.name: path.read_bytes() for path in sealed_files(scratch / "cuts" / str(number))}
        assert all(found[name] == content == whole[name] for name, content in files if name in whole)
        for name, content in found.items():
            kept = samples_in(name, content)
            assert kept == truth.get(name, [])[:len(kept)], f"image {number} has samples that were never taken"
        for name, content in synced.items():
            name = name.removesuffix(".open")
            if name not in deleted and samples_in(name, content):
                assert len(samples_in(name, found[name])) >= len(samples_in(name, content))


def test_a_power_cut_leaves_a_session_s_last_state_or_the_one_before(scratch, launch, on_demand):
    daemon = on_weak_disk(scratch, launch, WEAK_ALL=1)
    daemon.ctl("start", *SESSION, "-p", on_demand.pid)
    on_demand.do("fault", 100)
    daemon.ctl("rotate", "s")
    for verb, wish in (("resume", "record"), ("pause", "pause"), ("stop", "stop")):
        daemon.ctl(verb, "s")
        wait_for(lambda: any(f'"{wish}"' in path.read_text() for path in daemon.state.glob(".sessions/s.json")), wish)
        wait_for((daemon.state / ".sessions/s.counts").exists, "the counts")
    daemon.end()

    # The worst cut keeps every name, and none of the bytes that were not synced.
    disk, images, good = Disk(scratch / "disk"), [], set()
    disk.apply("mkdir", str(daemon.state / ".sessions"))
    for entry in entries(scratch / "journal"):
        if disk.apply(*entry) and (folder := disk.root.cached.get(".sessions")):
            image = {name: node.synced for name, node in folder.cached.items() if name.startswith("s.")}
            good |= {name for name in ("s.json", "s.counts") if image.get(name)}
            assert all(image[name] for name in good), entry
            if "s.json" in good and image not in images:
                images.append(image)
    store(scratch / "cuts/.sessions",
          {f"{number}{name}": content for number, image in enumerate(images) for name, content in image.items()})
    assert len(good) == 2 and any(b"" in image.values() for image in images)
    assert len(launch(state=scratch / "cuts").json("status")["sessions"]) == len(images)


def test_a_saved_binary_outlasts_a_power_cut(scratch, launch, on_demand):
    daemon = on_weak_disk(scratch, launch, WEAK_ALL=1)
    daemon.ctl("start", *SESSION[:6], "-p", on_demand.pid)
    on_demand.do("fault", 100)
    daemon.ctl("stop", "s")
    steps = [(kind, *paths[:-1]) for kind, *paths in entries(scratch / "journal") if kind in ("rename", "sync")]
    saved = [(at, step[2]) for at, step in enumerate(steps) if step[-1].endswith("/elf")]
    assert saved
    for at, path in saved:
        assert ("sync", steps[at][1]) in steps[:at]
        assert all(("sync", str(folder)) in steps[at:] for folder in Path(path).parents[:4])


def test_an_unwritten_sector_in_a_compressed_record_makes_up_no_sample(scratch, launch, faults):
    daemon = launch()
    work = faults("-n", 8000, "-l")
    daemon.ctl("start", *SESSION, "-p", work.pid)
    work.go()
    work.truth()
    (path,) = (daemon.state / "s").glob("*.open")
    wait_for(lambda: len(perf_times(path)) >= 8000, "the samples")
    content, truth = path.read_bytes(), perf_times(path)
    for at in range(len(content) // 512 * 512, 8192, -512):
        store(scratch / "cuts" / str(at), {path.name: (content[:at] + bytes(512) + content[at + 512:])[:len(content)]})

    launch(state=scratch / "cuts")
    wait_for(lambda: not list(scratch.glob("cuts/*/*.open")), "every file to be recovered", 60)
    kept = [perf_times(each) for each in scratch.glob("cuts/*/*.perf.data")]
    assert len(kept) > 5 and any(kept)
    assert all(times == truth[:len(times)] for times in kept)


def test_what_a_power_cut_took_shows_as_a_gap(scratch, launch, faults):
    daemon = launch()
    work = faults("-n", 2000, "-s", 1, "-l")
    daemon.ctl("start", *SESSION, "--no-compress", "-p", work.pid)
    work.go()
    work.truth()
    worker = daemon.json("status", "s")["worker_pid"]
    (path,) = (daemon.state / "s").glob("*.open")
    wait_for(lambda: len(perf_times(path)) >= 2000, "the samples")
    # A worker that runs may see its channel close, and seal, before the daemon's death takes it too.
    os.kill(worker, signal.SIGSTOP)
    daemon.end(signal.SIGKILL)
    # The file's mtime reached the disk, and the second half of its samples did not.
    times = perf_times(path)
    path.write_bytes(path.read_bytes()[:path.stat().st_size - 1000 * 40])
    await_status(daemon.launch(), "s", state="recording")
    status = daemon.json("stop", "s")

    missing = times[-1] - perf_times(daemon.files("s")[0])[-1]
    assert status["not_recorded_ns"] > missing > 10**8
    report = json.loads(ctl("report", "--json", daemon.state / "s").stdout)
    assert report["gap_share"] * (time.monotonic_ns() - times[0] + 10**9) > missing


def test_no_sync_comes_later_than_the_interval_after_a_sample(scratch, launch, faults):
    """Samples wait for their write before they wait for its sync."""
    daemon = on_weak_disk(scratch, launch, "2s")
    work = faults("-n", 4000, "-s", 4, "-l")
    daemon.ctl("start", *SESSION, "-p", work.pid)
    work.go()
    work.truth()
    disk, safe, waits = Disk(scratch / "disk"), 0, []
    for entry in entries(scratch / "journal"):
        if disk.apply(*entry) and entry[0] == "sync" and entry[1].endswith(".open"):
            (scratch / "synced").write_bytes(disk.nodes[entry[1]].synced)
            times = perf_times(scratch / "synced")
            waits += [times[-1] - each for each in times[safe:]]
            safe = len(times)
    assert len(waits) > 1500 and max(waits) < 2 * 10**9


@pytest.mark.parametrize("count, evict", [(1000, 1), (60000, 0), (60000, 1)])
def test_after_a_failed_sync_samples_are_written_again_or_booked(scratch, launch, faults, count, evict):
    """The first fit in the copy that a worker holds; the others are in the kernel's cache, or nowhere."""
    daemon = on_weak_disk(scratch, launch, WEAK_CALL="fdatasync", WEAK_FIRST=1, WEAK_EVICT=evict)
    daemon.config.write_text("[daemon]\nsync-interval = 1h\n")
    daemon.ctl("reload")
    work = faults("-n", count, "-l")
    daemon.ctl("start", *SESSION[:3], "page-faults", *SESSION[4:], "--no-compress", "-m", "8M", "-p", work.pid)
    before = fault_count(work.pid)
    work.go()
    work.truth()
    daemon.ctl("rotate", "s", status=1)
    wait_for(lambda: daemon.files("s") and "disk" not in daemon.json("status", "s"), "the disk to work")
    status = daemon.json("stop", "s")

    (group,) = status["groups"]
    store(scratch / "cut", Disk(scratch / "disk").play(scratch / "journal").after_cut("s"))
    files = sealed_files(scratch / "cut")
    ctl("verify", *files)
    assert group["samples"] + group["lost"] == fault_count(work.pid) - before
    assert sum(len(perf_times(path)) for path in files) == group["samples"]
    assert sum(map(perf_lost_samples, files)) == group["lost"]
    assert (group["lost"] > 0) == ("has dropped" in status.get("error", "")) == (count > 1000 and evict)


@pytest.mark.parametrize("victim", ["daemon", "worker"])
def test_sampling_does_not_wait_for_recovery(scratch, launch, faults, victim):
    """After a worker's death it is a sweep that recovers its file."""
    daemon = launch(env=preload("bad_disk", BAD_DISK=scratch))
    work = faults("-n", 1000, "-l")
    daemon.ctl("start", *SESSION[:3], "page-faults", *SESSION[4:], "-m", "4M", "-p", work.pid)
    assert daemon.json("status", "s")["not_recorded_ns"] == 0
    (scratch / "hang_sync").touch()
    try:
        if victim == "daemon":
            daemon.end(signal.SIGKILL)
            daemon.launch()
        else:
            os.kill(daemon.json("status", "s")["worker_pid"], signal.SIGKILL)
        await_status(daemon, "s", state="recording", restarts=int(victim == "worker"))
        before = fault_count(work.pid)
        work.go()
        work.truth()
        assert not daemon.files("s")
    finally:
        (scratch / "hang_sync").unlink()
    status = daemon.json("stop", "s")
    assert status["not_recorded_ns"] > 0
    assert len(daemon.files("s")) == 2
    assert len(perf_times(daemon.files("s")[1])) == fault_count(work.pid) - before


def test_the_time_between_two_daemons_is_booked(launch, faults):
    daemon = launch()
    work = faults("-n", 20000, "-s", 60, "-l")
    daemon.ctl("start", *SESSION, "-p", work.pid)
    work.go()
    least = most = 0
    for _ in range(2):
        wait_for(lambda: daemon.json("status", "s")["groups"][0]["samples"], "samples")
        most -= time.time_ns()
        daemon.end()
        time.sleep(0.2)
        least += 2 * 10**8
        await_status(daemon.launch(), "s", state="recording")
        most += time.time_ns()
    assert least < daemon.json("status", "s")["not_recorded_ns"] < most
    assert "not recorded across restarts" in daemon.ctl("status", "s").stdout
    assert daemon.log.read_text().count("nothing was recorded for") == 2
    assert json.loads(ctl("report", "--json", daemon.state / "s").stdout)["gap_share"] > 0

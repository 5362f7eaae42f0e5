"""A cycle of recording, rotating, sealing and retaining, with each of its steps failing in turn."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from disk_model import Disk, entries
from harness import CTL, ctl, perf, preload, sealed_files, workload

FAULTS = 100
RECORD = ("-e", "{page-faults,minor-faults}:Su", "-c", 1, "-m", 16, "--no-save-binaries")
FORMS = {"plain": ("--no-compress", "--rotate-size", "8K", "--keep-files", 1),
         "packed": ("--rotate-size", "1K", "--keep-files", 1),
         "one file": ()}
LEFT = "20200101T000000Z-000001.perf.data"
FOREVER = 10**9


def weak_disk(place, disk, **more):
    return preload("weak_disk", WEAK_DISK=disk, WEAK_JOURNAL=place / "journal", **more)


def skip_if_sanitized():
    if b"san_init" in CTL.read_bytes():
        pytest.skip("a sanitizer has its own malloc")


def store(directory, files):
    directory.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (directory / name).write_bytes(content)


def verified(*paths):
    """{path: samples}, of files that must all be whole and have checksums."""
    files = json.loads(ctl("verify", "--json", *paths).stdout)["files"] if paths else []
    assert all(each["checksum"] for each in files)
    return {each["path"]: each["samples"] for each in files}


class Cycle:
    """One `record`, on a weak disk."""

    def __init__(self, place, form, short_of_memory=False, **settings):
        self.place = place
        (place / "disk").mkdir(parents=True, exist_ok=True)
        env = weak_disk(place, place / "disk", FAIL_DONE=place / "failed", **settings)
        if short_of_memory:
            env["LD_PRELOAD"] += " " + preload("short_of_memory")["LD_PRELOAD"]
        self.done = ctl("record", "--json", "-o", place / "disk" / "s", *RECORD, *FORMS[form], "--",
                        workload("faults"), "-m", "-n", FAULTS, env=env, status=None, timeout=30)
        self.calls = [entry[:2] for entry in entries(place / "journal") if entry[0] in ("call", "fail")]
        self.was_hit = (place / "failed").exists() or any(kind == "fail" for kind, _ in self.calls)

    def check(self):
        """Gives whether the recording was whole."""
        assert self.done.returncode in (0, 1), "it crashed"
        disk = Disk(self.place / "disk").play(self.place / "journal")
        left = {path.name: path.read_bytes() for path in sealed_files(self.place / "disk" / "s")}
        # All that was ever sealed: what retention has deleted was kept too.
        store(self.place / "all", {**disk.deleted, **left})
        kept = sum(verified(*sealed_files(self.place / "all")).values())
        durable = {name.removesuffix(".open"): content for name, content in disk.after_cut("s").items()}
        if self.done.returncode:
            assert self.done.stderr.removeprefix("perfrecd-ctl:").strip(), "it failed with no word"
            return False

        status = json.loads(self.done.stdout[self.done.stdout.index("{"):])
        (group,) = status["groups"]
        if "disk" in status or group["lost"]:
            assert "input/output error" in self.done.stderr and "booked as lost" in self.done.stderr
            assert group["samples"] + group["lost"] == group["counts"]["page-faults"] > FAULTS
            if "may be lost too" not in status.get("disk", ""):
                store(self.place / "cut" / "s", disk.after_cut("s"))
                ctl("record", "-o", self.place / "cut" / "s", *RECORD, "--", "true")
                saved = [path for path in sealed_files(self.place / "cut" / "s")[:-1] if path.name not in disk.deleted]
                gone = [self.place / "all" / name for name in disk.deleted]
                assert sum(verified(*saved, *gone).values()) == group["samples"]
            return False
        assert left.items() <= durable.items(), "a sealed file would not outlast a power cut"
        assert (group["samples"], group["lost"]) == (kept, 0)
        report = ctl("report", "--json", self.place / "all")
        rows = json.loads(report.stdout)["rows"]
        hot = sum(row["samples"] for row in rows if row["function"] == "hot_faults")
        assert hot == FAULTS or self.done.stderr or report.stderr
        assert hot == FAULTS or sum(row["samples"] for row in rows) == kept >= FAULTS
        return hot == FAULTS


class Recovery(Cycle):
    """A `record` that finds a file left open. Whatever fails, that file is whole after the next one."""

    def __init__(self, place, form, left_open, samples, **settings):
        store(place / "disk" / "s", {LEFT + ".open": left_open})
        self.samples = samples
        super().__init__(place, form, **settings)

    def check(self):
        assert self.done.returncode in (0, 1), "it crashed"
        path = self.place / "disk" / "s" / LEFT
        if not path.exists():
            assert self.done.stderr, "it left the file open with no word"
            ctl("record", "-o", path.parent, *RECORD, "--", "true")
        assert verified(path) == {str(path): self.samples}
        return True


def each_failure(scratch, form, counter, lanes, kind=Cycle, **settings):
    """Runs cycles with the counter at 1, 2 and so on, until nothing fails. Gives how each ended."""
    def attempt(number):
        cycle = kind(scratch / f"{counter}{number}", form, **{counter: number}, **settings)
        try:
            whole = cycle.check()
        except Exception as problem:
            whole = f"{counter}={number}: {problem!r}"[:300] + f" {cycle.done.returncode} {cycle.done.stderr}"
        shutil.rmtree(cycle.place)
        return cycle.was_hit, whole

    results = []
    with ThreadPoolExecutor(lanes) as pool:
        while not results or any(hit for hit, _ in results[-4:]):
            results += pool.map(attempt, range(len(results) + 1, len(results) + 1 + 2 * lanes))
    problems = [whole for _, whole in results if isinstance(whole, str)]
    assert not problems, "\n".join([f"{len(problems)} cycles went wrong", *problems[:10]])
    return [whole for hit, whole in results if hit]


@pytest.mark.parametrize("form", ["plain", "packed"])
def test_the_cycle_has_every_kind_of_step(scratch, may_record, form):
    cycle = Cycle(scratch, form)
    assert cycle.check()
    assert {call for _, call in cycle.calls} >= {
        "mkdir", "open", "allocate", "write", "truncate", "fdatasync", "rename", "fsync", "stat", "unlink"}
    names = [perf("script", "-i", path, "-F", "event,ip,sym").stdout for path in sealed_files(scratch / "all")]
    assert len(names) > 1 and sum("page-faults" in line and "hot_faults" in line
                                  for line in "".join(names).splitlines()) == FAULTS


@pytest.mark.parametrize("form, evict", [("plain", 1), ("packed", 0)])
def test_each_io_call_fails_once(scratch, may_record, form, evict):
    whole = each_failure(scratch, form, "WEAK_FIRST", 8, WEAK_EVICT=evict)
    # Only a directory that cannot be opened at the start is a reason to give up.
    assert len(whole) > 30 and all(whole[6:])


@pytest.mark.parametrize("more", [1, FOREVER])
def test_io_goes_on_failing_from_each_call(scratch, may_record, more):
    assert len(each_failure(scratch, "packed", "WEAK_FIRST", 12, WEAK_MORE=more, WEAK_EVICT=1)) > 30


@pytest.mark.parametrize("thread, least", [("FAIL_MAIN", 300), ("FAIL_OTHER", 3)])
def test_each_allocation_fails(scratch, may_record, thread, least):
    skip_if_sanitized()
    assert len(each_failure(scratch, "packed", thread, 6, short_of_memory=True)) > least


@pytest.mark.parametrize("counter", ["WEAK_FIRST", "FAIL_OTHER"])
def test_each_step_of_recovery_fails(scratch, may_record, counter):
    if counter == "FAIL_OTHER":
        skip_if_sanitized()
    pipe = ctl("record", "-o", "-", *RECORD, "--", workload("faults"), "-m", "-n", FAULTS, errors=None).stdout
    samples = perf("script", "-i", "-", "-F", "event", input=pipe, errors=None).stdout.count(b"page-faults")
    assert samples > FAULTS
    assert len(each_failure(scratch, "one file", counter, 8, Recovery, left_open=pipe + bytes(5), samples=samples,
                            short_of_memory=counter == "FAIL_OTHER", WEAK_EVICT=1)) > 30

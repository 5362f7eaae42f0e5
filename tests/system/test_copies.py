"""A recording counts once, however many copies of it a source holds."""

import shutil

from harness import FAULT_GROUP, ctl, wait_for
from made_up import Recording
from sessions import hot, report


def test_copies_of_a_sessions_file_count_once(daemon, on_demand):
    daemon.ctl("start", "--name", "a", "-e", FAULT_GROUP, "-c", 1, "-p", on_demand.pid)
    folder = daemon.state / "a"
    on_demand.do("fault", 100)
    wait_for(lambda: not daemon.ctl("report", "a", status=None).returncode, "the samples")
    shutil.copy(*folder.glob("*.open"), folder / "early")
    on_demand.do("fault", 50)
    daemon.ctl("stop", "a")
    (path,) = daemon.files("a")
    (folder / "0-backup").mkdir()
    for name in (f"{path.name}.bak", f"0-backup/{path.name}", "20010101T000000Z-000007.perf.data"):
        shutil.copy(path, folder / name)
    (folder / "short").write_bytes(path.read_bytes()[:-600])
    ctl("repair", path, "-o", folder / "repaired")

    for words in ((), ("--since", "-1h")):
        result = report(folder, *words)
        assert (hot(result), result["files"]) == (150, 1)
    said = ctl("report", folder).stderr
    assert "is a copy of" in said and "more copies left out: 5" in said


def test_a_copy_of_a_snapshot_does_not_hide_its_overlap(daemon, on_demand):
    daemon.ctl("start", "--name", "a", "--overwrite", "-e", FAULT_GROUP, "-c", 1, "-p", on_demand.pid)
    for _ in range(2):
        on_demand.do("fault", 100)
        daemon.ctl("snapshot", "a")
    (daemon.state / "0-backup").mkdir()
    shutil.copy(daemon.files("a")[-1], daemon.state / "0-backup")
    assert hot(report(daemon.state)) == 200


def test_other_files_are_copies_only_if_every_byte_agrees(scratch):
    for name, function in (("1", "f"), ("2", "g"), ("3", "f"), ("4", "g")):
        Recording().hit(0, function).save(scratch / name)
    assert sorted((row["binary"][-1], row["samples"]) for row in report(scratch)["rows"]) == [("f", 1), ("g", 1)]

"""What report, diff, top and export may do while they parse binaries, and what they still reach for root."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import CTL, ctl, preload, run, sealed_files, wait_for, workload
from made_up import Recording

NOBODY = 65534
FAULTS = 2000
VERBS = {
    "report": ("report", "{source}"),
    "diff": ("diff", "{source}", "{source}", "-o", "{out}.html"),
    "top": ("top", "{source}", "--count", 1, "--window", "1h"),
    "folded": ("export", "{source}", "-o", "{out}.folded"),
    "pprof": ("export", "{source}", "-o", "{out}.pb.gz"),
    "html": ("export", "{source}", "-o", "{out}.html"),
}


def give_away(top):
    for path in [top, *top.rglob("*")]:
        os.chown(path, NOBODY, NOBODY, follow_symlinks=False)
        if not path.is_symlink():
            path.chmod(0o700)


@pytest.fixture
def home(scratch, root):
    """Another user's private folder, with a program and a recording of it."""
    home = scratch / "home"
    home.mkdir()
    shutil.copy(workload("faults"), home / "app")
    ctl("record", "-e", "page-faults", "-c", 1, "-o", home / "out", "--", home / "app", "-m", "-n", FAULTS)
    give_away(home)
    return home


def hot_faults(*words, **options):
    rows = json.loads(ctl("report", "--json", *words, **options).stdout)["rows"]
    return sum(row["samples"] for row in rows if row["function"] == "hot_faults")


@pytest.mark.parametrize("verb", VERBS)
def test_the_parser_may_only_read(scratch, home, verb):
    roots = scratch / "roots"
    roots.write_text("as it was")
    words = [str(word).format(source=home / "out", out=home / "made") for word in VERBS[verb]]
    told = ctl(*words, env=preload("parser_rights", ROOTS_FILE=roots)).stderr

    assert set(re.findall(r"parser may: (.*)", told)) == {"read"}
    assert len(set(re.findall(r"parser may not: (.*)", told))) == 13
    assert roots.read_text() == "as it was"
    assert "-o" not in words or Path(words[-1]).stat().st_size > 0


def test_root_gets_names_from_what_only_another_user_may_read(scratch, home):
    (scratch / "link").symlink_to(home / "out")
    (home / "app").rename(home / "moved")
    assert hot_faults(scratch / "link") == hot_faults("out", cwd=home) == FAULTS

    shutil.rmtree(next(home.rglob(".debug")))
    assert hot_faults(home / "out") == 0
    (home / "moved").rename(home / "app")
    assert hot_faults(home / "out") == FAULTS


def test_root_gets_kernel_names_from_the_running_kernel(scratch, root):
    ctl("record", "-N", "-e", "cpu-clock", "-F", 997, "-o", scratch / "out", "--",
        "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=200000")
    rows = json.loads(ctl("report", "--json", scratch / "out").stdout)["rows"]
    assert {row["function"] for row in rows if row["binary"] == "[kernel.kallsyms]"} - {"[unknown]"}


def test_a_fifo_is_read_once_its_writer_comes(scratch, home):
    os.mkfifo(home / "fifo")
    give_away(home)
    with subprocess.Popen([CTL, "report", home / "fifo"], stdout=subprocess.PIPE) as reading:
        (home / "fifo").write_bytes(sealed_files(home / "out")[0].read_bytes())
        assert b"hot_faults" in reading.stdout.read()
    assert "hot_faults" in run("bash", "-c", '"$0" report <(cat "$1")', CTL, *sealed_files(home / "out")).stdout


def test_a_killed_export_leaves_no_file_and_no_process(scratch):
    with subprocess.Popen([CTL, "export", "-", "-o", scratch / "out.folded"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as waiting:
        wait_for(lambda: "Seccomp:\t2" in Path(f"/proc/{waiting.pid}/status").read_text() and
                 list(scratch.iterdir()), "the sandbox")
        waiting.send_signal(signal.SIGKILL)
        # The broker holds stdout for as long as it lives.
        assert waiting.stdout.read() == b""
    assert not list(scratch.iterdir())


def test_another_user_gains_nothing_from_the_broker(scratch, root):
    scratch.chmod(0o755)
    program = shutil.copy(CTL, scratch)
    path = Recording().hit(1, "x").save(scratch / "perf.data")
    path.chmod(0o644)
    run(program, "report", path, user=NOBODY)
    path.chmod(0o600)
    assert "ermission denied" in run(program, "report", path, user=NOBODY, status=1).stderr


def test_the_recorders_parser_is_confined_too(scratch, may_record):
    script = 'until grep -qs "^Seccomp:.2" $(grep -ls "^PPid:.$PPID$" /proc/*/status); do sleep 0.05; done; ' \
             'cat $(grep -ls "^PPid:.$PPID$" /proc/*/status)'
    children = ctl("record", "-e", "page-faults", "-o", scratch / "out", "--", "sh", "-c", script, timeout=30).stdout
    (status,) = [each for each in children.split("Name:\t") if each.startswith("perfrecd-elf")]
    assert "CapPrm:\t0000000000000000" in status and "Seccomp:\t2" in status

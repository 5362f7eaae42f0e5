"""Names outlive the binaries that they came from."""

import collections
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import FAULT_GROUP, perf_samples, record, run, sealed_files, wait_for, workload
from sessions import OnDemand, hot
from supervised import children


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def saved(debug, identity, name="elf"):
    return debug / ".build-id" / identity[:2] / identity[2:] / name


def hottest(files, debug):
    names = collections.Counter(s.symbol for f in files for s in perf_samples(f, "--buildid-dir", debug))
    return names.most_common(1)[0][0]


def install(source, target):
    """As a deploy does: a new file takes the old one's name."""
    shutil.copy(source, target.with_name("new"))
    target.with_name("new").rename(target)


@pytest.mark.parametrize("when", ["before the attach", "after it"])
def test_a_binary_that_is_replaced_and_deleted_keeps_its_names(scratch, daemon, faults, when):
    program = scratch / "service"
    install(workload("faults"), program)
    work = faults("-l", program=program)
    if when == "before the attach":
        install(workload("sorts"), program)
    daemon.ctl("start", "--name", "s", "-e", FAULT_GROUP, "-c", 10, "-p", work.pid)
    install(workload("sorts"), program)
    work.go()
    work.truth()
    assert daemon.json("stop", "s")["binaries"]["failed"] == 0
    work.close()

    assert hottest(daemon.files("s"), daemon.state / ".debug") == "hot_faults"
    assert hottest(daemon.files("s"), scratch / "nothing") == "[unknown]"
    program.unlink()
    assert hottest(daemon.files("s"), daemon.state / ".debug") == "hot_faults"


def test_two_versions_under_one_path_are_told_apart(may_record, scratch):
    program = scratch / "service"
    script = "; ".join(f"cp {workload(name)} {program}; {program} {words}; rm {program}"
                       for name, words in [("faults", "-n 200000 -s 0.6"), ("sorts", "0.6")])
    record(scratch / "out", "-e", "cpu-clock:u", "-F", 4000, "--", "sh", "-c", script)
    by_process = collections.defaultdict(set)
    for s in perf_samples(*sealed_files(scratch / "out"), "--buildid-dir", scratch / "out/.debug"):
        by_process[s.pid] |= {s.symbol} & {"hot_faults", "merge"}
    assert [names for names in by_process.values() if names] == [{"hot_faults"}, {"merge"}]


def test_a_short_lived_binary_in_a_private_mount_namespace(root, scratch):
    private = scratch / "private"
    private.mkdir()
    script = f"mount -t tmpfs none {private} && cp {workload('faults')} {private} && {private}/faults -s 0.15"
    record(scratch / "out", "-e", FAULT_GROUP, "-c", 10, "--", "unshare", "-m", "sh", "-c", script)
    assert not list(private.iterdir())
    assert hottest(sealed_files(scratch / "out"), scratch / "out/.debug") == "hot_faults"


def test_only_binaries_with_samples_are_saved_with_the_kernel_and_vdso(root, scratch):
    program = "import time\nwhile time.process_time() < 0.5: time.monotonic()"
    record(scratch, "-e", "cpu-clock", "-F", 4000, "--", shutil.which("python3"), "-c", program)
    debug = scratch / ".debug"
    listed = run("perf", "buildid-list", "-i", *sealed_files(scratch)).stdout.split()[::2]
    entries = {p.parent.name + p.name for p in debug.glob(".build-id/*/*")}
    (kallsyms,) = debug.glob("?kernel.kallsyms?/*/kallsyms")
    assert entries | {kallsyms.parent.name} == set(listed)
    assert " _stext\n" in kallsyms.read_text()
    (vdso,) = debug.glob(".build-id/*/*/vdso")
    assert vdso == saved(debug, build_id(vdso), "vdso")


@pytest.mark.parametrize("place, large, has_id", [
    ("/usr/lib/debug/.build-id/{:.2}/{rest}.debug", False, True), ("/usr/lib/debug/.build-id/{:.2}/{rest}.debug", True, True),
    ("{app}/app.debug", False, True), ("{app}/.debug/app.debug", True, False),
    ("/usr/lib/debug{app}/app.debug", False, False)])
def test_a_debug_file_in_the_process_s_own_root_is_saved(root, scratch, launch, faults, place, large, has_id):
    """Of one that is too large, only the symbols are. Where it is looked for first, another build's lies."""
    app, program, debug = scratch / "app", scratch / "program", scratch / "app.debug"
    app.mkdir()
    identity = build_id(workload("faults"))
    run("objcopy", *(() if has_id else ("-R", ".note.gnu.build-id")), workload("faults"), program)
    run("objcopy", "--only-keep-debug", program, debug)
    os.truncate(debug, debug.stat().st_size + large * (40 << 20))
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)
    place = place.format(identity, rest=identity[2:], app=app)
    work = faults(program=("unshare", "-m", "sh", "-ec", f"""
        mount -t tmpfs none {app}; mount -t tmpfs none /usr/lib/debug; mv {program} {debug} {app}; cd {app}
        mv app.debug real; cp {workload('sorts')} app.debug
        mkdir -p $(dirname {place}); ln -sf {app}/real {place}; exec ./program -w -l -n 100"""))
    daemon = launch("[daemon]\ntotal-size = 30M\n")
    daemon.ctl("start", "--name", "s", "-e", "page-faults:u", "-c", 1, "-p", work.pid, "--no-history")
    work.go()
    work.truth()
    assert daemon.json("stop", "s")["binaries"]["failed"] == 0
    work.close()

    assert hot(daemon.json("report", "s")) == 100
    assert hottest(daemon.files("s"), daemon.state / ".debug") == "hot_faults"
    assert ("faults.c" in daemon.ctl("report", "s", "--by", "line").stdout) != large
    assert all(path.stat().st_size < 1 << 20 for path in daemon.state.glob(".debug/.build-id/*/*/debug"))
    daemon.ctl("verify", daemon.state / "s")


def test_a_debug_file_that_comes_later_is_saved_and_never_trusted_blindly(scratch, daemon, faults):
    program, debug = scratch / "app", scratch / "app.debug"
    run("objcopy", "--only-keep-debug", workload("on_demand"), debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", workload("on_demand"), program)
    debug.rename(scratch / "later")
    work = faults(program=(program,))
    daemon.ctl("start", "--name", "s", "-e", "page-faults:u", "-c", 1, "-p", work.pid, "--no-history")
    copy = saved(daemon.state / ".debug", build_id(program), "debug")
    for step in range(4):
        OnDemand.do(work, "fault", 10)
        daemon.ctl("rotate", "s")
        if not step:
            wait_for(copy.with_name("elf").exists, "the program")
            (scratch / "later").rename(debug)
    daemon.ctl("stop", "s")
    debug.unlink()
    assert hot(daemon.json("report", "s")) == 40
    copy.write_bytes(copy.read_bytes().replace(b"hot_faults", b"hot_vaults"))
    said = daemon.ctl("report", "s")
    assert "hot_" not in said.stdout and "damaged" in said.stdout + said.stderr


def test_saving_can_be_switched_off(may_record, scratch):
    record(scratch, "-e", "page-faults", "-c", 10, "--no-save-binaries", "--", workload("faults"))
    assert not (scratch / ".debug").exists()


@pytest.mark.parametrize("link", [False, True])
def test_a_jit_map_is_saved_as_it_grows_but_no_link_is_followed(scratch, daemon, link):
    with subprocess.Popen([workload("jit")], stdin=subprocess.PIPE) as jit:
        jit_map = Path(f"/tmp/perf-{jit.pid}.map")
        try:
            if link:
                jit_map.symlink_to(scratch / "other")
            jit_map.write_text("1000 10 first\n")
            daemon.ctl("start", "--name", "s", "-e", "cpu-clock", "-F", 999, "-p", jit.pid)
            wait_for(lambda: daemon.json("status", "s")["groups"][0]["samples"] > 20, "samples")
            with open(jit_map, "a") as more:
                more.write("2000 10 second\n")
            jit.stdin.close()
            jit.wait()
            daemon.ctl("stop", "s")
        finally:
            jit_map.unlink()
    copies = [p.read_text() for p in daemon.state.glob(".debug/.build-id/*/*/perf.map")]
    assert copies == ([] if link else ["1000 10 first\n2000 10 second\n"])


def test_binaries_are_parsed_with_no_capabilities(root, daemon, faults):
    worker = daemon.json("start", "-e", "page-faults", "-p", faults().pid)["worker_pid"]
    (child,) = children(worker)
    status = Path(f"/proc/{child}/status").read_text()
    assert re.findall(r"Cap(?:Prm|Eff):\t(\w+)", status) == ["0" * 16] * 2
    wait_for(lambda: os.listdir(f"/proc/{child}/fd") == ["0"], "it to hold only its socket, between two questions")


def test_a_binary_goes_with_the_last_recording_that_needs_it(daemon, faults):
    debug = daemon.state / ".debug"
    for name in "ab":
        work = faults("-l")
        daemon.ctl("start", "--name", name, "-e", "page-faults", "-c", 10, "-p", work.pid, "--keep-files", 2)
        work.go()
        work.truth()
        daemon.ctl("rotate", name)
    copy = saved(debug, build_id(workload("faults")))
    unneeded = saved(debug, "ab" * 20)
    unneeded.parent.mkdir(parents=True)
    unneeded.touch()

    daemon.ctl("stop", "b")

    wait_for(lambda: daemon.ctl("rotate", "a") and not unneeded.exists(), "a collection", timeout=30)
    assert copy.read_bytes() == workload("faults").read_bytes()
    daemon.files("b")[0].unlink()
    wait_for(lambda: daemon.ctl("rotate", "a") and not copy.exists(), "the binary to go", timeout=30)


def test_removing_the_last_session_empties_the_store(daemon, faults):
    work = faults()
    daemon.ctl("start", "--name", "s", "-e", "page-faults", "-c", 10, "-p", work.pid)
    work.go()
    work.truth()
    assert daemon.json("stop", "s")["binaries"]["saved"]
    daemon.ctl("remove", "s")
    wait_for(lambda: not list(daemon.state.glob(".debug/.build-id/*/*")), "the binaries to go")


@pytest.mark.parametrize("event, saved", [("cpu-clock", True), ("cpu-clock:u", False)])
def test_whole_stacks_have_the_kernels_symbols_saved_before_a_sample_falls_there(root, scratch, event, saved):
    status = record(scratch, "-e", event, "-F", 20, "--call-graph", "auto", "--", workload("frameless"), 0.5)
    assert status["groups"][0]["samples"]
    assert any(scratch.glob(".debug/?kernel.kallsyms?/*/kallsyms")) == saved

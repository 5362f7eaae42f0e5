"""HotSpot's methods in the stacks of --call-graph auto."""

import bisect
import collections
import json
import os
import platform
import re
import shutil
import signal
import subprocess
import time

import pytest

from frames import fold, our_folded, perf_stacks, share
from harness import CTL, ROOT, ctl, record, run, sealed_files, wait_for, workload
from javas import (CUT_BEHIND, MIXED, UNNAMED, WORKLOADS, check_calls, check_split, compile_workloads, cut_of,
                   functions, in_java, is_java, jdk, named_share, whole_share)
from supervised import descendants, proc_status

pytestmark = pytest.mark.usefixtures("root")

AUTO = ("--call-graph", "auto", "-e", "cpu-clock", "-F", 1999)
# Enough samples in a short time that chance cannot move a share by 3 points.
FAST = ("--call-graph", "auto,16384", "-e", "cpu-clock", "-F", 2999)
# A machine with one CPU would choose another collector, under which counted loops have no safepoint.
G1 = "-XX:+UseG1GC"


@pytest.fixture(autouse=True)
def private_home(scratch, monkeypatch):
    monkeypatch.setenv("HOME", str(scratch))


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return compile_workloads(tmp_path_factory.mktemp("classes"))


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    return tmp_path_factory.mktemp("state")


@pytest.fixture
def daemon(launch, state):
    shutil.rmtree(state / "s", ignore_errors=True)
    return launch(state=state)


@pytest.fixture
def java(daemon, faults, classes, state):
    """Gives a version's launcher once the tests' shared state has libjvm's unwind table, which takes a while."""
    def warm(version):
        launcher, made = jdk(version) / "java", state.parent / f"tables-of-{version}"
        if not made.exists():
            app = faults(program=(launcher, "-Xint", "-cp", classes, "Calls", 200))
            daemon.ctl("start", "--name", "warm", *AUTO[:-1], 99, "-p", app.pid)
            app.go()
            wait_for(lambda: daemon.json("status", "warm")["stacks"]["whole"] > 5, "whole stacks", 100)
            daemon.ctl("stop", "warm")
            app.close()
            made.touch()
        return launcher
    return warm


@pytest.fixture
def held(java, faults, classes, scratch):
    """Starts a workload from a copy, and gives it as the faults fixture does."""
    def start(version, *words):
        shutil.copytree(classes, scratch / "app")
        return faults(program=(java(version), "-cp", scratch / "app", *words))
    return start


def stacks_of(daemon):
    return perf_stacks(daemon.files("s"), daemon.state / ".debug")


def run_under(daemon, app):
    """Records a held workload to its end; gives its stacks, and what it printed."""
    daemon.ctl("start", "--name", "s", *FAST, "-p", app.pid)
    app.go()
    printed = app.process.stdout.read()
    assert app.process.wait() == 0
    assert not daemon.json("stop", "s")["fallbacks"]
    return stacks_of(daemon), printed


@pytest.mark.parametrize("version, options", [
    (17, (G1,)), (21, (G1,)), (25, (G1,)), (21, ("-Xint",)),
    (21, ("-XX:+UseSerialGC", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"))])
def test_the_split_is_right_after_the_program_is_gone(daemon, held, scratch, version, options):
    stacks, truth = run_under(daemon, held(version, *options, "Split", 1.5, 20000 if "-Xint" in options else 1000))
    shutil.rmtree(scratch / "app")

    for folded in fold(stacks), our_folded(daemon.state / "s"):
        check_split(folded, json.loads(truth))
    assert named_share(stacks) >= 0.95 and whole_share(stacks) >= 0.95

    source = next(path for path in WORKLOADS if path.stem == "Split").read_text().splitlines()
    lines = collections.Counter((caller.line, callee.function.rpartition(".")[2]) for s in stacks
                                for caller, callee in zip(s.frames, s.frames[1:])
                                if caller.function == "Split.serve" and re.match("Split(?!.charge)", callee.function))
    assert len(lines) == 3 and all(f"{callee}(" in source[line - 1] for line, callee in lines), lines


def test_a_command_has_its_methods_from_its_start_to_its_end(java, state, scratch, classes):
    launcher = java(17)
    shutil.copytree(state / ".debug", scratch / "out" / ".debug", symlinks=True, copy_function=os.link)
    record(scratch / "out", *AUTO, "--", launcher, G1, "-cp", classes, "Split", 2, 1000, input="\n")
    stacks = perf_stacks(sealed_files(scratch / "out"), scratch / "out" / ".debug")
    assert named_share(stacks) >= 0.95
    check_split(fold(stacks))


@pytest.mark.parametrize("version, options", [(21, MIXED), (17, ("-XX:TieredStopAtLevel=1", MIXED[0]))])
def test_each_kind_of_frame_is_under_its_caller(daemon, held, version, options):
    stacks, _ = run_under(daemon, held(version, *options, "Calls", 1.5))
    check_calls(stacks)
    folded = fold(stacks)
    assert whole_share(stacks) >= 0.9
    assert share(folded, r";Calls\.af;(java\.util\.zip\.Deflater\.reset;){2}Java_java_util_zip_Deflater_reset")
    assert share(folded, r";Calls\.ad;(java\.lang\.System\.arraycopy|stub:StubRoutines)")


@pytest.mark.parametrize("version, options", [
    (17, ("-XX:ReservedCodeCacheSize=3m",)), (21, ()), (17, ("-Xint", "-XX:-UsePerfData"))])
def test_no_name_outlives_its_class_or_its_code(daemon, held, version, options):
    lives = [30] * 12 + [2000] + [30] * 7
    stacks, printed = run_under(daemon, held(version, "-XX:-Inline", *options, "Churn", *lives))
    began = json.loads(printed)
    unnamed = 0
    for stack in stacks:
        life = bisect.bisect(began, stack.time) - 1
        unnamed += any(is_java(f) and f.function == UNNAMED for f in stack.frames)
        for kind in re.findall(r"Churn\$Kind(\d)\.applyAsLong", ";".join(functions(stack))):
            assert int(kind) == life % 3
            assert functions(stack)[-1] != f"Churn$Kind{kind}.applyAsLong" or \
                functions(stack)[-2] in ("Churn.drive", UNNAMED, "[truncated]")
    # A sample that is read after its class has gone has no name, so these are from well before that.
    early = [";".join(functions(stack)) for stack in in_java(stacks) if 0.3 < stack.time - began[12] < 1]
    assert sum(".applyAsLong" in stack for stack in early) > 0.9 * len(early) > 100 and unnamed


def test_a_deoptimised_frame_keeps_its_methods(daemon, held):
    app = held(21, "-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Deopt::hook", "Deopt", 200)
    daemon.ctl("start", "--name", "s", *AUTO[:-1], 499, "-p", app.pid)
    app.go()
    wait_for(lambda: daemon.json("status", "s").get("runtimes", {}).get("samples", 0) > 200, "samples", 100)
    daemon.ctl("stop", "s")
    stacks = in_java(stacks_of(daemon))
    late = fold(s for s in stacks if "Deopt.afterwards" in functions(s))
    assert share(late, r"^(?!\[truncated).*;Deopt\.main;Deopt\.outer;Deopt\.inner;Deopt\.hook;Deopt\.afterwards") > 0.95


@pytest.fixture(scope="module")
def parked(tmp_path_factory):
    """Gives the words that start the workload of virtual threads."""
    if platform.machine() != "x86_64":
        pytest.skip("parked frames are read only on x86-64")
    directory = tmp_path_factory.mktemp("parked")
    run(jdk(21) / "javac", "-J-XX:TieredStopAtLevel=1", "-d", directory, ROOT / "tests/workloads/java21/Parked.java")
    return "-cp", directory, "Parked"


def under_its_carrier(depth):
    calls = r"Parked\.narrow;Parked\.wide;"
    return (r"^(?!\[truncated).*;java\.util\.concurrent\.ForkJoinWorkerThread\.run;.*Continuation\.enterSpecial;.*;"
            rf"Parked\.lambda\$main\$0;Parked\.(even;|odd;{calls})({calls}){{{depth}}}Parked\.narrow;Parked\.query;")


@pytest.mark.parametrize("version, options", [
    (21, ("-XX:CompileCommand=exclude,Parked::wide", "-Xmn4m")), (21, ("-Xint", "-XX:-UseCompressedOops")),
    (25, ("-XX:-Inline",)), (25, ("-XX:+UseZGC",))])
def test_a_virtual_thread_has_the_callers_that_are_parked(daemon, java, faults, parked, version, options):
    app = faults(program=(java(version), "-XX:CompileCommand=quiet", *options, *parked, 1.5, 20))
    daemon.ctl("start", "--name", "s", *AUTO[:-1], 499, "-p", app.pid)
    app.go()
    assert app.process.wait() == 0 and not daemon.json("stop", "s")["fallbacks"]
    named = [s for s in in_java(stacks_of(daemon))
             if "Parked.burn" in functions(s) and not any(is_java(f) and f.function == UNNAMED for f in s.frames)]
    whole = fold(s for s in named if not cut_of(s))
    assert whole.total() > max(0.95 * len(named), 100) and share(whole, under_its_carrier(20)) == 1, whole


@pytest.mark.parametrize("has_parked", [True, False])
def test_without_bpf_a_jvm_has_a_fallback_only_if_it_has_parked_frames(java, parked, classes, scratch, has_parked):
    words = (*parked, 0.7, 20) if has_parked else ("-cp", classes, "Split", 0.3, 1000)
    done = run("setpriv", "--bounding-set=-bpf,-sys_admin", CTL, "record", "-o", scratch, *AUTO[:-1], 499, "--",
               java(21), *words, input="\n")
    told = re.search(r"java processes such as \d+ lack the outer frames of virtual threads: .*CAP_BPF", done.stderr)
    assert bool(told) == has_parked and "only native" not in done.stderr, done.stderr


def test_a_virtual_thread_that_blocks_its_carrier_has_them_too(daemon, java, faults, parked, scratch):
    os.mkfifo(scratch / "fifo")
    app = faults(program=(java(21), "-Xint", *parked, 100, 5, scratch / "fifo"))
    daemon.ctl("start", "--name", "s", *AUTO[:-1], 99, "--off-cpu", "-p", app.pid)
    app.go()

    def waits():
        stacks = daemon.ctl("export", "s", "--event", "offcpu-time", "-f", "folded", status=None).stdout
        return re.search(under_its_carrier(5) + r"Parked\.read;", stacks, re.M)
    wait_for(waits, "the wait under its callers", 30)


@pytest.mark.parametrize("version", [21, 25])
@pytest.mark.parametrize("way, helper", [("exceptions", "ExceptionBlob|rethrow"), ("handles", "linkTo|invokeBasic")])
def test_the_helpers_of_compiled_code_are_under_their_callers(daemon, held, version, way, helper):
    stacks, _ = run_under(daemon, held(version, "-Xbatch", "-XX:-Inline", "Stubs", way))
    inside = fold(s for s in in_java(stacks) if re.search(helper, "".join(functions(s)[-1:])))
    callers = r"(Stubs\.middle;(Stubs\.inner;)?)?" if way == "exceptions" else r"(java\.lang\.invoke\.[^;]+;)*"
    assert inside.total() > 5
    assert share(inside, rf"^(?!\[truncated).*;Stubs\.main;Stubs\.outer;{callers}[^;]+$") > 0.8, inside


@pytest.mark.parametrize("version", [17, 25])
def test_a_helper_that_aligns_its_frame_is_under_its_callers(daemon, held, version):
    stacks, _ = run_under(daemon, held(version, "-Xbatch", "-XX:-Inline", "Stubs", "digests"))
    inside = fold(s for s in in_java(stacks) if "StubRoutines" in "".join(functions(s)[-1:]))
    callers = r"^(?!\[truncated).*;Stubs\.main;Stubs\.outer;java\.security\.MessageDigest\.update;"
    assert inside and share(inside, callers) > 0.9, inside


def test_an_embedded_jvm_that_starts_late_has_its_methods(java, state, scratch, classes):
    library = java(17).parents[1] / "lib/server/libjvm.so"
    shutil.copytree(state / ".debug", scratch / "out" / ".debug", symlinks=True, copy_function=os.link)
    record(scratch / "out", *AUTO[:-1], 499, "--", workload("embed_jvm"), library, classes, 3, input="\n")
    stacks = perf_stacks(sealed_files(scratch / "out"), scratch / "out" / ".debug")
    assert named_share(stacks) >= 0.9 and share(fold(in_java(stacks)), r";main;.*;Split\.main;") > 0.7


def test_a_wait_that_ends_while_it_is_read_has_its_methods(daemon, held):
    app = held(17, "-Xint", "Stubs", "naps")
    app.go()
    daemon.ctl("start", "--name", "s", *AUTO[:-1], 99, "--off-cpu", "-p", app.pid)
    wait_for(lambda: daemon.json("status", "s")["waits"]["switches"] > 30, "naps", 30)
    daemon.ctl("stop", "s")
    answer = daemon.ctl("export", "s", "--event", "offcpu-time", "-f", "folded")
    assert "Stubs.main;java.lang.Thread.sleep" in answer.stdout and "[jit]" not in answer.stdout


@pytest.mark.parametrize("mode, cure", [(("--call-graph", "auto", "--no-runtimes"), "Compiler.perfmap"),
                                        (("-g",), "--call-graph auto"),
                                        (("--call-graph", "dwarf"), "--call-graph auto")])
def test_the_advice_for_a_jvm_without_names_is_not_what_was_done(daemon, held, mode, cure):
    app = held(17, G1, "Split", 0.3, 1000)
    daemon.ctl("start", "--name", "s", "-e", "cpu-clock", *mode, "-p", app.pid)
    app.go()
    app.process.wait()
    daemon.ctl("stop", "s")
    answer = daemon.ctl("report", "s")
    assert re.search("no function names for /tmp/perf-.*" + cure, answer.stderr)
    cures = re.findall("Cure: (.*)", answer.stdout)
    assert cures and not re.search("unwind-tables|node|DOTNET", answer.stdout)
    if "auto" in mode:
        assert "--call-graph auto" not in answer.stdout + answer.stderr
    else:
        assert all("--call-graph auto" in each for each in cures), answer.stdout


def test_a_jvm_that_is_killed_costs_no_session_and_gets_no_wrong_name(daemon, java, faults, classes):
    apps = [faults(program=(java(17), *MIXED, "-cp", classes, "Calls", 60)) for _ in range(3)]
    daemon.ctl("start", "--name", "s", *FAST, "-p", ",".join(str(app.pid) for app in apps))
    for number, app in enumerate(apps, 1):
        app.go()
        wait_for(lambda: daemon.json("status", "s")["groups"][0]["samples"] > 2000 * number, "samples", 60)
        app.process.send_signal(signal.SIGKILL)
        app.process.wait()
    assert "error" not in daemon.json("stop", "s")
    stacks = stacks_of(daemon)
    check_calls(stacks)
    assert {s.pid for s in stacks if "Calls.a" in functions(s)} == {app.pid for app in apps}


def test_threads_that_end_before_their_samples_are_read_have_their_methods(daemon, held, cgroup):
    app = held(17, "-Xint", "-XX:+UseSerialGC", "-XX:-UsePerfData", "Relay", 10000)
    (cgroup / "cgroup.procs").write_text(str(app.pid))
    app.go()
    daemon.ctl("start", "--name", "s", *AUTO[:-1], 99, "--cgroup", cgroup.name)
    time.sleep(1)
    daemon.ctl("stop", "s")
    app.close()
    assert named_share(stacks_of(daemon)) > 0.9


def status_after(daemon, condition, what):
    """Each look makes a pass, so there are few."""
    def look():
        time.sleep(0.2)
        status = daemon.json("status", "s")
        return "runtimes" in status and condition(status) and status
    return wait_for(look, what, 60)


def test_the_inspector_wakes_for_a_pass_and_not_for_a_sample(daemon, held):
    app = held(17, G1, "Split", 60, 1000)
    worker = daemon.json("start", "--name", "s", *AUTO, "-m", "16M", "-p", app.pid)["worker_pid"]
    app.go()
    first = status_after(daemon, lambda status: status["runtimes"]["samples"] > 300, "samples")["runtimes"]
    (inspector, before), = descendants(worker, "perfrecd-memory").items()
    last = status_after(daemon, lambda status: status["runtimes"]["samples"] > first["samples"] + 1500,
                        "more samples")["runtimes"]
    wake_ups = int(proc_status(inspector)["voluntary_ctxt_switches"]) - int(before["voluntary_ctxt_switches"])
    samples, trips = (last[key] - first[key] for key in ("samples", "round_trips"))
    assert 0 < trips < samples / 10 and wake_ups < samples / 10


def test_samples_go_on_without_names_while_the_inspector_is_stopped(daemon, held):
    app = held(17, G1, "Split", 60, 1000)
    worker = daemon.json("start", "--name", "s", *AUTO[:-1], 499, "-m", "16M", "-p", app.pid)["worker_pid"]
    app.go()
    status_after(daemon, lambda status: status["runtimes"]["samples"] > 100, "samples")
    inspector, = descendants(worker, "perfrecd-memory")
    os.kill(inspector, signal.SIGSTOP)
    try:
        status = status_after(daemon, lambda status: status["stacks"]["cut"].get("behind", 0) > 200, "cut stacks")
    finally:
        os.kill(inspector, signal.SIGCONT)
    assert status["runtimes"]["unnamed_frames"] > 200
    assert ["could not be read in time" in each["effect"] for each in status["fallbacks"]] == [True]

    whole = status["stacks"]["whole"]
    status_after(daemon, lambda status: status["stacks"]["whole"] > whole + 100, "whole stacks again")
    assert daemon.json("stop", "s")["groups"][0]["lost"] == 0
    stacks = stacks_of(daemon)
    assert all(UNNAMED in functions(stack) for stack in stacks if cut_of(stack) == CUT_BEHIND)
    assert share(fold(stacks[-100:]), r";Split\.main;") > 0.5


def test_another_version_is_told_once_and_native_stacks_go_on(scratch, classes):
    status = record(scratch / "out", *AUTO, "--", jdk(11) / "java", "-cp", classes, "Split", 0.3, 1000, input="\n")
    assert ["Java 11 is not a known version" in each["effect"] for each in status["fallbacks"]] == [True]
    assert "Java 11" in ctl("report", scratch / "out").stdout
    folded = our_folded(scratch / "out")
    assert share(folded, "JavaMain") and not share(folded, r"Split\.")


def test_javac_in_a_cgroup(daemon, java, cgroup, scratch):
    javac = java(17).with_name("javac")
    methods = "".join(f"Object m{n}(List<Integer> l) {{ return l.stream().filter(x -> x > {n})"
                      ".collect(Collectors.groupingBy(x -> x % 7)); }\n" for n in range(300))
    (scratch / "Big.java").write_text(f"import java.util.*; import java.util.stream.*; class Big {{ {methods} }}")
    daemon.ctl("start", "--name", "s", "--call-graph", "auto", "-e", "cpu-clock", "-F", 499, "--cgroup", cgroup.name)
    subprocess.run(["sh", "-c", f'echo $$ >{cgroup}/cgroup.procs && exec "$@"', "sh", javac,
                    "-J-XX:TieredStopAtLevel=1", scratch / "Big.java"], check=True)
    daemon.ctl("stop", "s")

    stacks = in_java(stacks_of(daemon))
    compiler = r"com\.sun\.tools\.javac\."
    assert share(fold(stacks), rf";{compiler}Main\.main;.*;{compiler}main\.JavaCompiler\.attribute;.*"
                               rf";{compiler}comp\.Attr\.visitApply;") > 0.2
    assert named_share(stacks) > 0.9 and whole_share(stacks) > 0.9

"""CPython's functions in the stacks of --call-graph auto."""

import bisect
import collections
import contextlib
import http.client
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from frames import WORKLOADS, fold, our_folded, perf_stacks, share, weight
from harness import BUILD, CTL, cgroup_root, ctl, perf, perf_samples, record, run, sealed_files, wait_for
from pythons import DEBIAN, VERSIONS, bpf_work_samples, check_split, is_python, python
from supervised import children, descendants

pytestmark = pytest.mark.usefixtures("root")

AUTO = ("--call-graph", "auto", "-e", "cpu-clock", "-F", 997)
# So that no loss is a full ring's.
ROOMY = (*AUTO, "-m", "32M")
SPLIT = WORKLOADS / "split.py"
# Holds a script back until a line comes, so that no share is that of the interpreter's start.
GATE = "import sys, json, os, threading; print('ready', flush=True); sys.stdin.readline()\n"


@pytest.fixture(autouse=True)
def private_home(scratch, monkeypatch):
    monkeypatch.setenv("HOME", str(scratch))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


@pytest.fixture
def held(faults, scratch):
    """Starts a script from a copy, and gives it as the faults fixture does."""
    def start(source, *arguments, program=(DEBIAN,)):
        path = scratch / "app.py"
        path.write_text(GATE + (source.read_text() if isinstance(source, Path) else source))
        return faults(program=(*program, path, *arguments))
    return start


def run_under(daemon, app, *words, options=AUTO):
    """Records a held script to its end; gives the session's status, and the script's last line."""
    daemon.ctl("start", "--name", "s", *options, *(words or ("-p", app.pid)))
    app.go()
    lines = app.process.stdout.readlines()
    assert app.process.wait() == 0
    return daemon.json("stop", "s"), lines[-1] if lines else None


def stacks_of(daemon):
    return perf_stacks(daemon.files("s"), daemon.state / ".debug")


def saved_sheets(daemon, text):
    return {path for path in daemon.state.glob(".debug/.build-id/*/*/elf")
            if path.stat().st_size < 200000 and text in path.read_bytes()}


def build_extension(scratch, version, source):
    (scratch / "ext.c").write_text("#include <Python.h>\n" + source + """
static PyModuleDef module = { PyModuleDef_HEAD_INIT, "ext", 0, -1, methods };
PyMODINIT_FUNC PyInit_ext(void) { return PyModule_Create(&module); }
""")
    include = run(python(version), "-c", "import sysconfig; print(sysconfig.get_path('include'))").stdout.strip()
    run("gcc", "-shared", "-fPIC", f"-I{include}", "-o", scratch / "ext.so", scratch / "ext.c")


def shares(line):
    taken = json.loads(line)
    return {name: seconds / sum(taken.values()) for name, seconds in taken.items()}


def check_serving(folded, outer=";main", least=0.95):
    """For a piece of split.py's run that is too short for check_split()."""
    assert share(folded, outer + r";serve;(heavy|Ledger\.medium|by_way_of_c;light)$") > least, folded
    assert share(folded, ";heavy$") / share(folded, ";serve") == pytest.approx(0.6, abs=0.1)


@pytest.mark.parametrize("version", VERSIONS)
def test_the_split_is_right_after_the_script_is_gone(daemon, held, scratch, version):
    status, truth = run_under(daemon, held(SPLIT, 1.3, program=(python(version),)))
    source = (scratch / "app.py").read_text().splitlines()
    (scratch / "app.py").unlink()

    stacks = stacks_of(daemon)
    for folded in fold(stacks), our_folded(daemon.state / "s"):
        check_split(folded, r"^_start;.*;<module>;main", shares(truth))
    lines = collections.defaultdict(collections.Counter)
    for frame in (frame for stack in stacks for frame in stack.frames if is_python(frame)):
        lines[frame.function.rpartition(".")[2]][frame.line] += 1
    for function, text in (("heavy", "6 * rounds"), ("medium", "3 * rounds"), ("light", "range(rounds)"),
                           ("serve", "call(20000)"), ("by_way_of_c", "sorted("), ("<module>", "main(float")):
        assert text in source[lines[function].most_common(1)[0][0] - 1]
    assert ("Ledger.medium" in str(fold(stacks))) == (version not in ("3.9", "3.10"))
    assert not status["fallbacks"] and status["runtimes"]["lost_stacks"] == 0

    report = json.loads(ctl("report", "--json", "--by", "line", daemon.state / "s").stdout)
    top = report["rows"][0]
    path, _, line = top["line"].rpartition(":")
    assert (top["function"], top["binary"], path) == ("heavy", "[python]", str(scratch / "app.py"))
    assert "6 * rounds" in source[int(line) - 1] and report["named_share"] >= 0.95


def test_compiled_code_counts_for_its_function(daemon, held):
    program = ("env", "PYTHON_JIT=1", python("3.15"))
    if run(*program, "-c", "import sys; print(sys._jit.is_enabled())").stdout != "True\n":
        pytest.skip("this Python has no JIT")
    _, truth = run_under(daemon, held(SPLIT, 1.3, program=program))
    check_split(fold(stacks_of(daemon)), r"^_start;.*;<module>;main", shares(truth))


def test_an_interpreter_is_known_under_any_name(daemon, faults, scratch):
    """It loads no extension module, whose name would give it away. The second session has its table from the disk."""
    shutil.copy(DEBIAN, scratch / "billing")
    (scratch / "burn.py").write_text("import time\nprint('ready', flush=True)\ninput()\n"
                                     "def burn():\n while time.process_time() < 2: sum(range(9999))\nburn()\n")
    for name in "first", "second":
        app = faults(program=(scratch / "billing", "-S", scratch / "burn.py"))
        daemon.ctl("start", "--name", name, *AUTO, "-p", app.pid)
        assert "python" not in Path(f"/proc/{app.pid}/maps").read_text()
        app.go()
        assert app.process.wait() == 0 and not daemon.json("stop", name)["fallbacks"]
        last = perf_stacks(daemon.files(name), daemon.state / ".debug")[-300:]
        assert share(fold(last), ";<module>;burn") > 0.9


def test_a_known_function_needs_no_inspector_for_its_other_lines(daemon, held):
    source = "def long():\n" + " for _ in range(300000): pass\n" * 200 + "long()\n"
    app = held(source)
    daemon.ctl("start", "--name", "s", *AUTO, "-p", app.pid)
    app.go()
    first = last = wait_for(lambda: (now := daemon.json("status", "s")["runtimes"])["samples"] > 30 and now, "frames")
    while app.process.poll() is None:
        last = daemon.json("status", "s")["runtimes"]
        time.sleep(0.02)
    daemon.ctl("stop", "s")
    lines = {frame.line for stack in stacks_of(daemon) for frame in stack.frames if frame.function == "long"}
    # Its exit may run a function or two.
    assert last["round_trips"] <= first["round_trips"] + 2 and len(lines) > 100 and lines <= set(range(2, 203))


def test_a_command_is_read_from_its_start_and_perf_sums_by_function(scratch):
    record(scratch / "out", *AUTO, "--", DEBIAN, SPLIT, 2)
    assert share(our_folded(scratch / "out"), ";serve(;|$)") > 0.85
    text = perf("--buildid-dir", scratch / "out" / ".debug", "report", "-i", sealed_files(scratch / "out")[0],
                "--stdio", "--no-children", "-g", "none", "-s", "sym").stdout
    assert re.findall(r"%\s+\[\.\] (\S+)", text)[:3] == ["heavy", "Ledger.medium", "light"]


@pytest.mark.parametrize("version", ["debian", "3.14t"])
def test_threads_far_down_the_list_have_their_own_frames(daemon, held, version):
    source = """
import time
def first(): spin()
def last(): spin()
def spin():
    print(threading.get_native_id(), end=" ")
    go.wait()
    while time.thread_time() < 0.25: sum(range(1000))
go, done = threading.Event(), threading.Event()
threads = [threading.Thread(target=work) for work in (first, *[done.wait] * 60, last)]
for thread in threads: thread.start()
go.set(); threads[0].join(); threads[-1].join(); done.set()
"""
    _, tids = run_under(daemon, held(source, program=(python(version),)))
    stacks = stacks_of(daemon)
    for tid, name, other in zip(map(int, tids.split()), ("first", "last"), ("last", "first")):
        folded = fold(s for s in stacks if s.tid == tid)
        assert share(folded, f";Thread.run;{name};spin") > 0.9 and share(folded, other) == 0


LENDER = """
#include <pthread.h>
#include <sys/wait.h>
static pthread_t threads[3];
static PyThreadState *states[2];
static const char *code;
static void *natively(void *unused) {
    for (struct timespec now = { 0 }; now.tv_nsec < 1e8; clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now))
        for (volatile int i = 0; i < 10000; i++);
    usleep(100000);
    return 0;
}
static void *borrower(void *state) { PyEval_RestoreThread(state); PyRun_SimpleString(code); PyEval_SaveThread(); }
static void *lender(void *interpreter) {
    pthread_create(&threads[0], 0, borrower, PyThreadState_New(interpreter));
    return natively(0);
}
static PyObject *lend(PyObject *self, PyObject *text) {
    PyThreadState *own = PyThreadState_Get(), *sub = Py_NewInterpreter();
    PyThreadState_Swap(own);
    code = PyUnicode_AsUTF8(text);
    pthread_create(&threads[1], 0, borrower, PyThreadState_New(sub->interp));
    pthread_create(&threads[2], 0, lender, own->interp);
    return PyLong_FromLong(0);
}
static PyObject *join(PyObject *self, PyObject *unused) {
    Py_BEGIN_ALLOW_THREADS
    for (int i = 3; i--;) pthread_join(threads[i], 0);
    Py_END_ALLOW_THREADS
    return PyLong_FromLong(0);
}
/* The child's new thread gets the stack and the id of one that the fork has left behind. */
static PyObject *fork_natively(PyObject *self, PyObject *unused) {
    if (!fork()) { pthread_create(threads, 0, natively, 0); pthread_join(*threads, 0); _exit(0); }
    return PyLong_FromLong(wait(0));
}
static PyMethodDef methods[] = { { "lend", lend, METH_O }, { "join", join, METH_NOARGS },
                                 { "fork_natively", fork_natively, METH_NOARGS }, { 0 } };
"""


@pytest.mark.parametrize("version", ["3.9", "3.10", "debian", "3.12", "3.14", "3.15"])
def test_frames_go_to_the_thread_that_runs_them_whoever_made_its_state(daemon, held, scratch, version):
    """As uWSGI does, threads make states for others, in the main interpreter and in a second one."""
    build_extension(scratch, version, LENDER)
    source = '''
import ext
work = """
import time
def NAME():
    end = time.thread_time() + 0.1
    while time.thread_time() < end: sum(range(1000))
    time.sleep(0.1)
NAME()
"""
def left_behind(): done.wait()
done = threading.Event()
threading.Thread(target=left_behind).start()
ext.fork_natively()
lent = work.replace("NAME", "borrowed")
ext.lend(lent)
exec(work.replace("NAME", "own"))
ext.join()
os._exit(0)
'''
    app = held(source, program=(python(version),))
    run_under(daemon, app, options=(*AUTO, "--off-cpu"))
    # The native frames say which thread it is.
    for event in "cpu-clock", "offcpu-time":
        folded = our_folded(daemon.state / "s", "--event", event)
        first, borrowers, natives = ({stack: n for stack, n in folded.items() if re.search(root, stack)}
                                     for root in ("^_start;", ";borrower;", ";natively"))
        assert share(first, "borrowed") == share(borrowers, ";own") == share(natives, "<module>|left_behind") == 0
        if version == "3.9":  # Nothing in it ties a state to a stack.
            assert share(borrowers, "borrowed") == 0
        else:
            assert weight(first, ";own") > 0.08e9 and weight(borrowers, ";borrowed") > 0.16e9, folded


def test_a_native_program_loses_no_sample_to_its_bpf_work(scratch):
    status = record(scratch / "out", *ROOMY, "--", BUILD / "tests" / "workloads" / "bpf_work", 0.8)
    folded = our_folded(scratch / "out")
    assert share(folded, ";in_bpf") == pytest.approx(0.5, abs=0.05) and status["groups"][0]["lost"] == 0


@pytest.mark.parametrize("wrapper", [(), ("sh", "-c", '"$@"; :', "sh")], ids=["itself", "inherited"])
def test_an_interpreters_bpf_work_is_sampled_or_booked_as_lost(scratch, wrapper):
    record(scratch / "out", *ROOMY, "--", *wrapper, DEBIAN, WORKLOADS / "bpf_work.py", 0.6)
    kept, lost = bpf_work_samples(sealed_files(scratch / "out"), scratch / "out" / ".debug")
    assert kept["outside"] > 0.85 * 0.6 * 997
    assert kept["in_bpf"] + lost == pytest.approx(kept["outside"], rel=0.1), (kept, lost)


def test_workers_that_live_for_a_moment_are_read_and_group_values_stay(daemon, held):
    group = ("--call-graph", "auto", "-e", "{cpu-clock,task-clock}:S", "-F", 997)
    app = held(SPLIT, 1.2, "forks")
    status, _ = run_under(daemon, app, options=group)
    # What the workers counted after their last samples is no process's.
    forked = [s for s in stacks_of(daemon) if s.pid not in (app.pid, -1)]
    assert len({s.pid for s in forked}) == 10 and share(fold(forked), ";main;serve") > 0.9
    totals = collections.Counter()
    for s in perf_samples(daemon.files("s")[0], "--buildid-dir", daemon.state / ".debug"):
        totals[s.event] += s.period * (s.symbol == "heavy")
    assert totals["task-clock"] / 1e9 == pytest.approx(0.6 * 1.2, rel=0.2)


def test_a_rare_function_gets_its_name_in_the_open_file(launch, held):
    """Its few samples do not have the names saved at once, and nothing else happens that would."""
    app = held("import time\n"
               "def rare(end):\n"
               "    while time.thread_time() < end: pass\n"
               "def common(end):\n"
               "    while time.thread_time() < end: pass\n"
               "common(time.thread_time() + 0.5); time.sleep(1); rare(time.thread_time() + 0.05); input()")
    daemon = launch("[daemon]\nsync-interval = 3s\n")
    daemon.ctl("start", "--name", "s", "--call-graph", "auto", "-e", "cpu-clock", "-p", app.pid)
    app.go()
    time.sleep(2)
    wait_for(lambda: any(";rare" in stack for stack in our_folded(daemon.state / "s")), "the name")
    assert not daemon.files("s")


def test_a_process_in_other_namespaces_with_a_deleted_interpreter(daemon, held, scratch):
    shutil.copy(DEBIAN, scratch / "python3")
    app = held(SPLIT, 1.3, program=("unshare", "--pid", "--fork", "--mount-proc", "--kill-child",
                                    "env", "PYTHONHOME=/usr", scratch / "python3"))
    (scratch / "python3").unlink()
    (inner,) = children(app.pid)
    _, truth = run_under(daemon, app, "-p", inner)
    check_split(our_folded(daemon.state / "s"), ";main", shares(truth))


@pytest.mark.parametrize("version", ["3.9", "3.14", "3.15"])
def test_blocked_threads_in_another_pid_namespace_have_their_own_frames(scratch, version):
    source = """
import threading, time
def nap(): time.sleep(1)
def wait(thread): thread.join()
thread = threading.Thread(target=nap); thread.start(); wait(thread)
"""
    record(scratch / "out", *AUTO, "--off-cpu", "--", "unshare", "--pid", "--fork", python(version), "-c", source)
    folded = our_folded(scratch / "out", "--event", "offcpu-time")
    for callers in r"run;nap;", r"<module>;wait;":
        assert share(folded, callers) * sum(folded.values()) > 0.8e9, folded


def test_an_interpreter_is_read_anew_after_an_exec_that_keeps_its_addresses(scratch):
    (scratch / "again.py").write_text("""
import os, sys, time
def nap(): time.sleep(0.5)
if sys.argv[1] == "0": nap(); sys.exit()
while time.process_time() < 0.2: pass
time.sleep(0.3)
os.execv(sys.executable, [sys.executable, sys.argv[0], "0"])
""")
    record(scratch / "out", *AUTO, "--off-cpu", "--", "setarch", "-R", DEBIAN, scratch / "again.py", 1)
    assert weight(our_folded(scratch / "out", "--event", "offcpu-time"), "<module>;nap;") > 0.4e9


def test_a_recorder_in_a_pid_namespace_with_a_shared_libpython(scratch):
    (scratch / "host.c").write_text("int Py_BytesMain(int, char **);\n"
                                    "int main(int argc, char **argv) { return Py_BytesMain(argc, argv); }\n")
    library = run(DEBIAN, "-c", "import sysconfig; print(sysconfig.get_config_var('INSTSONAME'))").stdout.strip()
    run("gcc", "-o", scratch / "host", scratch / "host.c", f"-l:{library}")
    run("unshare", "--pid", "--fork", "--mount-proc", CTL, "record", "-o", scratch / "out", *AUTO, "--",
        scratch / "host", SPLIT, 1.5, env={**os.environ, "PYTHONHOME": "/usr"})
    check_serving(our_folded(scratch / "out"), ";Py_BytesMain;.*;<module>;main", least=0.85)


@pytest.mark.parametrize("version", ["3.9", "3.10", "debian", "3.14", "3.15"])
def test_native_and_kernel_frames_lie_between_the_right_functions(daemon, held, scratch, version):
    build_extension(scratch, version, """
static PyObject *relay(PyObject *self, PyObject *f) { PyObject_CallNoArgs(f); return PyLong_FromLong(0); }
static PyMethodDef methods[] = { { "relay", relay, METH_O }, { 0 } };
""")
    source = """
import ext, time
def größe():
    while time.thread_time() < 0.4: os.urandom(1 << 16)
def inner(): größe()
def outer(): ext.relay(inner)
outer()
"""
    run_under(daemon, held(source, program=(python(version),)))
    whole = collections.Counter(";".join("K" if "kernel" in f.binary else f.function for f in s.frames)
                                for s in stacks_of(daemon))
    assert share(whole, r";<module>;outer;relay;inner;größe;[^;]*(getrandom|syscall)[^;]*;K") > 0.8, whole


@pytest.mark.parametrize("version", ["3.9", "3.10", "debian", "3.14", "3.15"])
def test_lines_far_apart_and_a_stack_too_deep(daemon, held, version):
    spin = "for _ in range(2000000): pass"
    source = (f"def far(x):\n {spin}\n" + "\n" * 400 + " x = [x, x + 1, x + 2]; x = x[0]\n" * 60 + f" {spin}\n"
              f"def deep(n):\n if n: return deep(n - 1)\n {spin}\n"
              "for _ in range(3): far(1); deep(300)\n")
    status, _ = run_under(daemon, held(source, program=(python(version),)))
    assert status["stacks"]["main_cause"] == "too-deep"
    stacks = [[f for f in s.frames if "kernel" not in f.binary] for s in stacks_of(daemon)]
    lines = collections.Counter(frames[-1].line for frames in stacks if frames and frames[-1].function == "far")
    assert {line for line, _ in lines.most_common(2)} == {3, 464}
    deep = [frames for frames in stacks if frames and frames[-1][:2] == ("deep", 467)]
    assert len(deep) > 0.2 * len(stacks) and lines[3] + lines[464] > 0.4 * len(stacks)
    assert {tuple(f.function for f in frames) for frames in deep} == {("[truncated]", *["deep"] * 256)}


def test_a_frame_that_cannot_be_read_is_not_taken_for_a_stack_too_deep(daemon, held):
    """In 3.11 a frame's object points at the frame, and those of one thread lie together."""
    source = """
import ctypes, gc, mmap, time
gc.disable()
protect = ctypes.CDLL(None).mprotect
def deep(n, page):
    if n == 150: page = ctypes.c_void_p(ctypes.c_uint64.from_address(id(sys._getframe()) + 24).value & -mmap.PAGESIZE)
    if n: return deep(n - 1, page)
    protect(page, mmap.PAGESIZE, 0)
    while time.thread_time() < 0.3: pass
    protect(page, mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_WRITE)
deep(200, None)
"""
    cut = run_under(daemon, held(source))[0]["stacks"]["cut"]
    assert cut["unread-frame"] > 100 and "too-deep" not in cut


@pytest.mark.parametrize("version", ["debian", "3.14", "3.15"])
def test_code_at_a_reused_address_has_its_own_name(daemon, held, version):
    status, began = run_under(daemon, held(WORKLOADS / "churn.py", 1.0, program=(python(version),)))
    began, stacks = json.loads(began), stacks_of(daemon)
    for stack in stacks:
        for frame in filter(is_python, stack.frames):
            if match := re.fullmatch(r"Kind(\d+)\.run|call(\d+)", frame.function):
                assert int(match[1] or match[2]) == bisect.bisect(began, stack.time) - 1
    assert share(fold(stacks), r";call\d+;Kind\d+\.run$") > 0.6 and share(fold(stacks), ";<module>") > 0.95
    assert status["runtimes"]["unnamed_frames"] == 0


def test_endless_new_functions_keep_their_names_in_bounded_memory(daemon, held):
    source = """
import types
def link(n): return next_link[n - 1](n - 1) if n else sum(range(150000))
for turn in range(1000000):
    next_link = [types.FunctionType(link.__code__.replace(co_qualname=f"f{turn}_{n}"), globals()) for n in range(200)]
    link(200)
"""
    app = held(source)
    daemon.ctl("start", "--name", "s", *AUTO, "-p", app.pid)
    app.go()
    wait_for(lambda: len(saved_sheets(daemon, b"app.py")) >= 54, "more sheets than a session holds", 200)
    private = [status.get("RssAnon", "0") for status in descendants(daemon.process.pid).values()]
    daemon.ctl("stop", "s")
    assert 1 << 10 < sum(int(size.split()[0]) for size in private) < 32 << 10

    sheets, names, stacks, cut_short = set(), set(), stacks_of(daemon), 0
    for stack in stacks:
        # <module> and link come first. A frame whose note found no room has no name, but keeps its place.
        links = {n: f for n, f in enumerate(filter(is_python, stack.frames)) if re.fullmatch(r"f\d+_\d+", f.function)}
        assert len({f.function.partition("_")[0] for f in links.values()}) <= 1
        # A sample cannot read a page that the kernel is moving, as in compaction. Its stack ends there, with a mark.
        if any(not f.function.endswith(f"_{201 - n}") for n, f in links.items()):
            if stack.frames[0].function == "[truncated]":
                cut_short += 1
                continue
        assert [int(f.function.partition("_")[2]) for f in links.values()] == [201 - n for n in links]
        sheets |= {f.binary for f in links.values()}
        names |= {f.function for f in links.values()}
    assert len(sheets) > 48 and len(names) > 50000
    assert cut_short < len(stacks) / 200


def test_names_are_on_the_disk_for_the_open_file_and_after_a_crash(daemon, held):
    app = held(SPLIT, 60)
    daemon.ctl("start", "--name", "s", *AUTO, "-p", app.pid)
    app.go()

    def named():
        path, = (daemon.state / "s").glob("*.open")
        script = perf("--buildid-dir", daemon.state / ".debug", "script", "-i", path, "-G", "-F", "ip,sym",
                      status=None)
        return script.stdout.count(" heavy\n") > 100
    wait_for(named, "names in the open file", 30)
    for pid in *descendants(daemon.process.pid), daemon.process.pid:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    check_serving(our_folded(daemon.state / "s"))


def test_each_file_and_a_snapshot_stand_alone(daemon, held):
    app = held(SPLIT, 60)
    daemon.ctl("start", "--name", "flight", "--overwrite", *AUTO, "-p", app.pid)
    app.go()
    wait_for(lambda: daemon.json("status", "flight")["groups"][0]["samples"] > 300, "samples", 30)
    assert not list(daemon.state.glob(".debug/.build-id/*/*/elf"))
    daemon.ctl("snapshot", "flight")
    daemon.ctl("stop", "flight")
    check_serving(our_folded(daemon.state / "flight"))

    def rotate_after(count):
        wait_for(lambda: daemon.json("status", "s")["groups"][0]["samples"] > count, "samples", 30)
        daemon.ctl("rotate", "s")

    earlier = saved_sheets(daemon, b"by_way_of_c")
    daemon.ctl("start", "--name", "s", *AUTO, "-p", app.pid)
    rotate_after(200)
    wait_for(lambda: saved_sheets(daemon, b"by_way_of_c") - earlier, "the names to be saved").pop().unlink()
    for _ in range(2):
        rotate_after(daemon.json("status", "s")["groups"][0]["samples"] + 200)
    daemon.ctl("stop", "s")
    check_serving(fold(perf_stacks(daemon.files("s")[2:3], daemon.state / ".debug")))


def inspectors_of(daemon):
    return set(descendants(daemon.process.pid, "perfrecd-memory"))


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_the_inspector_has_no_rights_and_its_failure_costs_no_session(daemon, held, how):
    source = """
import time
def spin(seconds):
    while time.thread_time() < seconds: sum(range(1000))
def before(): spin(0.2)
def between(): spin(time.thread_time() + 0.05)
def after(): spin(time.thread_time() + 0.5)
before()
while print("done", flush=True) or sys.stdin.readline() == "more\\n": between()
after()
"""
    app = held(source)
    daemon.ctl("start", "--name", "s", *AUTO, "-p", app.pid)
    app.go()
    app.process.stdout.readline()
    inspector, = wait_for(lambda: inspectors_of(daemon), "the inspector")
    assert re.search(r"CapPrm:\s+0+\n.*NoNewPrivs:\s+1\nSeccomp:\s+2", Path(f"/proc/{inspector}/status").read_text(),
                     re.S)
    fds = {fd: os.readlink(fd) for fd in Path(f"/proc/{inspector}/fd").iterdir()}
    memory, = (fd for fd, target in fds.items() if not target.startswith("socket:"))
    assert fds[memory] == f"/proc/{app.pid}/mem" and not os.lstat(memory).st_mode & 0o200

    def is_replaced():
        os.write(app.process.stdin.fileno(), b"more\n")
        app.process.stdout.readline()
        return inspectors_of(daemon) - {inspector} and daemon.json("status", "s").get("runtimes", {}).get("processes")

    os.kill(inspector, how)
    wait_for(is_replaced, "another inspector", 60)
    began = time.monotonic()
    app.go()
    app.process.wait()
    status = daemon.json("stop", "s")
    stacks = stacks_of(daemon)
    late = fold(s for s in stacks if s.time > began)
    assert "error" not in status and weight(late, ";<module>;after;spin") > 0.9 * 0.5 * 997, late
    assert share(late, "before|between") == 0
    assert how == signal.SIGKILL or status["runtimes"]["unnamed_frames"] > 0


def test_interpreters_that_exec_and_are_killed_cost_nothing(scratch):
    (scratch / "again.py").write_text("""
import os, sys, time
def spin():
    end = time.thread_time() + 0.01 * (int(sys.argv[1]) % 4)
    while time.thread_time() < end: pass
# Those that spin first give the recorder time to meet them, and to load its program.
time.sleep(0.5 if sys.argv[1] == "24" else 0.05 * (int(sys.argv[1]) % 4 > 0))
if not os.fork():
    spin(); os.kill(os.getpid(), 9)
spin()
if int(sys.argv[1]): os.execv(sys.executable, [sys.executable, "-S", sys.argv[0], str(int(sys.argv[1]) - 1)])
os.execvp("sh", ["sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done"])
""")
    status = record(scratch / "out", *AUTO, "--", DEBIAN, "-S", scratch / "again.py", 24)
    stacks = perf_stacks(sealed_files(scratch / "out"), scratch / "out" / ".debug")
    # Each of 25 interpreters, and its child, spins for 0 to 30 ms.
    assert not status["fallbacks"] and weight(fold(stacks), ";<module>;spin") > 0.85 * 0.72 * 997
    in_shell = [s for s in stacks if any(re.search(r"/(da|ba)?sh$", f.binary) for f in s.frames)]
    assert len(in_shell) > 20 and not any(is_python(f) for s in in_shell for f in s.frames)


@pytest.mark.parametrize("wrapper, words, version, cause", [
    (("setpriv", "--bounding-set=-bpf,-sys_admin"), (), "debian", "CAP_BPF"),
    ((), (), "3.8", "older than 3.9"),
    ((), ("-N",), "debian", "--no-save-binaries"),
])
def test_a_fallback_is_told_once_and_native_stacks_go_on(scratch, wrapper, words, version, cause):
    if wrapper and int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("without CAP_SYS_ADMIN no event opens here")
    done = run(*wrapper, CTL, "record", "--json", "-o", scratch / "out", *AUTO, *words, "--", python(version),
               SPLIT, 0.6, "forks")
    status = json.loads(done.stdout[done.stdout.rfind("\n{") + 1:])
    assert [cause in each["effect"] for each in status["fallbacks"] if each["feature"] == "runtime-frames"] == [True]
    assert done.stderr.count(cause) == 1 and cause in ctl("report", scratch / "out").stdout
    assert share(our_folded(scratch / "out"), "^_start;.*;_PyEval_EvalFrameDefault") > 0.8


def test_the_interpreters_own_functions_can_be_asked_for(scratch):
    status = record(scratch / "out", *AUTO, "--no-runtimes", "--", DEBIAN, SPLIT, 0.4)
    folded = our_folded(scratch / "out")
    assert not status["fallbacks"] and share(folded, "_PyEval_EvalFrameDefault") > 0.8 and not share(folded, "heavy")


@pytest.fixture
def gunicorn(scratch):
    """Two workers behind a socket of the test's, in a cgroup of their own."""
    if not cgroup_root() or not os.access(cgroup_root(), os.W_OK) or not shutil.which("gunicorn", path="/usr/bin"):
        pytest.skip("needs a writable cgroup hierarchy, and Debian's gunicorn")
    cgroup = cgroup_root() / f"perfrecd-test-{os.getpid()}-web"
    cgroup.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        script = (f"echo $$ >{cgroup}/cgroup.procs && exec /usr/bin/gunicorn -w 2 --max-requests 8 "
                  f"-b fd://{listener.fileno()} --pythonpath {WORKLOADS} webapp")
        server = subprocess.Popen(["sh", "-c", script], pass_fds=[listener.fileno()], stderr=subprocess.DEVNULL)
        yield cgroup, listener.getsockname()
    server.terminate()
    server.wait()
    wait_for(lambda: not (cgroup / "cgroup.procs").read_text(), "the workers to end")
    cgroup.rmdir()


def test_a_web_server_whose_workers_come_and_go(daemon, gunicorn):
    cgroup, address = gunicorn

    def get():
        connection = http.client.HTTPConnection(*address, timeout=60)
        connection.request("GET", "/")
        assert connection.getresponse().read() == b"ok"
        connection.close()
    get()
    daemon.ctl("start", "--name", "s", *AUTO, "--cgroup", cgroup.name)
    for _ in range(32):
        get()
    daemon.ctl("stop", "s")

    stacks = stacks_of(daemon)
    running = [s for s in stacks if any(is_python(f) or f.function == "_PyEval_EvalFrameDefault" for f in s.frames)]
    assert sum(any(map(is_python, s.frames)) for s in running) > 0.99 * len(running)
    serving = [s for s in stacks if any(f.function == "application" for f in s.frames)]
    assert len({s.pid for s in serving}) >= 4
    check_split(fold(serving), r";Arbiter\.spawn_worker;.*;SyncWorker\.handle_request;application")

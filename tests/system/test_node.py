"""Node.js's functions in the stacks of --call-graph auto."""

import collections
import contextlib
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from frames import WORKLOADS, fold, our_folded, perf_stacks, share, weight
from harness import Daemon, Faults, ctl, run, wait_for
from nodes import NODES, VERSIONS, node

pytestmark = pytest.mark.usefixtures("root")

AUTO = ("--call-graph", "auto", "-e", "cpu-clock", "-F", 1999)
KINDS = WORKLOADS / "kinds.js"


def line_of(path, text):
    (number,) = (i for i, line in enumerate(path.read_text().splitlines(), 1) if text in line)
    return number


FIRST = line_of(KINDS, "function withAnonymous") + 1
ANONYMOUS = f"<anonymous:{FIRST}:11>", f"<anonymous:{FIRST + 1}:11>"
WIDE = "表.é.𝒇"
# Each of the workload's functions, with all that may call it.
CALLERS = {
    "root": {"middle"}, "middle": {"withInlining"}, "makeItem": {"withGarbage"}, "byValue": {"withBuiltin"},
    "toJSON": {"withCallback"}, "runIt": {"withAnonymous"}, WIDE: {"withStrings"}, "descend": {"descend", "withDepth"},
    "spin": {"byValue", "toJSON", *ANONYMOUS, WIDE, "descend", "repeat", "withWorker"},
    **{name: {"runIt"} for name in ANONYMOUS}, **{name: {"withTinyCalls"} for name in ("one", "two", "three")},
}
# Of the samples under a function, the least share that goes on thus. The rest is its own time, or a collection's.
BELOW = {
    "withInlining": (0.5, "middle;root"), "withTinyCalls": (0.03, "(one|two|three)"), "withGarbage": (0.01, "makeItem"),
    "withRegexp": (0.9, "<regexp>"), "withBuiltin": (0.7, "byValue;spin"), "withStrings": (0.9, WIDE + ";spin"),
    "withCallback": (0.9, r"v8::internal::Builtin_JsonStringify;.*;v8::internal::Execution::Call;.*toJSON;spin"),
    "withOpenssl": (0.8, r"update;.*node::crypto::.*sha512_block"), "withDepth": (0.9, "(descend;){151}spin"),
    "withAnonymous": (0.9, f"runIt;({'|'.join(ANONYMOUS)});spin"), "withAwait": (0.8, "repeat;spin"),
    "withWorker": (0.9, "spin"),
}


@pytest.fixture(autouse=True)
def private_home(scratch, monkeypatch):
    monkeypatch.setenv("HOME", str(scratch))


def is_node(frame):
    return frame.binary.startswith("[node")


@pytest.fixture(scope="module")
def recorder():
    """One daemon for all, as it takes seconds to make the unwind table of each Node.js."""
    directory = Path(tempfile.mkdtemp(prefix="perfrecd-"))
    daemon, known = Daemon(directory).launch(), set()

    def ready_for(version):
        if version not in known:
            with contextlib.closing(Faults(program=(node(version), "-e", "console.log('ready'); for (;;);"))) as busy:
                daemon.ctl("start", "--name", f"first-{version}", *AUTO[:4], "-p", busy.pid)
                wait_for(lambda: daemon.json("status", f"first-{version}")["stacks"]["whole"] > 20, "a table", 60)
                daemon.ctl("stop", f"first-{version}")
            known.add(version)
        return daemon

    yield ready_for
    daemon.end()
    shutil.rmtree(directory)


Recording = collections.namedtuple("Recording", "directory stacks status")


@contextlib.contextmanager
def session(daemon, pid, *options):
    """Gives a list, which has the recording afterwards."""
    name, made = f"s{pid}", []
    daemon.ctl("start", "--name", name, *AUTO, *options, "-p", pid)
    yield made
    status = daemon.json("stop", name)
    made.append(Recording(daemon.state / name, perf_stacks(daemon.files(name), daemon.state / ".debug"), status))


@pytest.fixture
def recorded(recorder, faults):
    """Runs Node.js to its end. It starts after the session, unless its script waits for a line itself."""
    def start(version, *words, options=(), waits=False):
        daemon = recorder(version)
        gate = () if waits else ("sh", "-c", 'echo ready; read -r _; exec "$@"', "sh")
        app = faults(program=(*gate, node(version), *words))
        with session(daemon, app.pid, *options) as made:
            app.go()
            assert app.process.wait() == 0
        return made[0]
    return start


def may_call(caller, function):
    """Where V8 does not say which inlined call is running, it is left out."""
    return any(each == caller or (each in CALLERS and each != function and may_call(caller, each))
               for each in CALLERS[function]) or caller == "repeat"


@pytest.mark.parametrize("version", VERSIONS)
def test_each_kind_of_frame_is_under_its_caller_in_a_process_that_ran_before(recorded, version):
    directory, stacks, status = recorded(version, "--expose-gc", KINDS, 0.15, waits=True)
    assert not status["fallbacks"] and status["runtimes"]["lost_stacks"] == 0
    for folded in fold(stacks), our_folded(directory):
        for kind, (least, below) in BELOW.items():
            assert weight(folded, f";{kind};{below}") > least * weight(folded, f";{kind}(;|$)") > 0, kind
        assert share(folded, "^(_start|_*clone3?);") > 0.99
        assert weight(folded, ";repeat;.*Builtins_") < 0.01 * weight(folded, ";repeat;")
    for stack in stacks:
        names = [frame.function for frame in stack.frames if is_node(frame)]
        for caller, function in zip(names, names[1:]):
            assert function not in CALLERS or may_call(caller, function) or caller == "[unknown]", names
    assert status["runtimes"]["unnamed_frames"] < 0.02 * status["runtimes"]["samples"]
    assert len({s.tid for s in stacks if any(f.function == "repeat" for f in s.frames)}) == 2

    said = ctl("report", "--json", "--by", "line", "--limit", 1000, "--children", directory)
    lines = {row["line"] for row in json.loads(said.stdout)["rows"] if row["function"] == WIDE}
    assert lines and lines <= {"/srv/" + "файлы/" * 3 + "wide.js:4", "[unknown]"}
    assert "perf-basic-prof" not in said.stderr


TIERS = {
    "interpreted": ("--jitless",), "baseline": ("--always-sparkplug", "--no-opt", "--no-maglev"),
    "maglev": ("--maglev", "--no-opt", "--no-concurrent-recompilation"),
    "turbofan": ("--no-maglev", "--no-concurrent-recompilation"),
}
LEDGER = """\
function heavy(n) {
    let s = 1;
    for (let i = 0; i < n; i++) s = (s * 31 + i) % 65521;
    return s;
}
const ledger = {
    serve(n) {
        const twice = 2 * n;
        return heavy(twice) + 1;
    },
};
function main() {
    while (process.cpuUsage().user < 0.5e6)
        for (let i = 0; i < 200; i++) ledger.serve(300 + (Math.random() * 300 | 0));
}
main();
"""


@pytest.mark.parametrize("version, tier", [(version, tier) for version in VERSIONS[1:] for tier in TIERS
                                           if tier != "maglev" or version >= "24"])
def test_every_tier_has_the_same_names_and_lines(recorded, scratch, version, tier):
    """It is an ES module with CRLF and with escapes in its URL, and V8 has not had to find its lines."""
    script = scratch / "100% größe.mjs"
    script.write_text(LEDGER, newline="\r\n")
    directory, stacks, _ = recorded(version, *TIERS[tier], script)
    # The first samples may come before the process is known.
    last = collections.Counter(tuple((f.function, f.line) for f in s.frames if is_node(f))[-4:] for s in stacks[-500:])
    callers = ("<module>", 16), ("main", 14), ("serve", 9)
    right, no_line = last[(*callers, ("heavy", 3))], last[(*callers, ("heavy", 0))]
    assert right > 250 and right + no_line > (350 if (version, tier) == ("24", "maglev") else 425), last.most_common(5)
    top = json.loads(ctl("report", "--json", "--by", "line", directory).stdout)["rows"][0]
    assert (top["line"], top["function"], top["binary"]) == (f"{script}:3", "heavy", "[node]")


@pytest.mark.parametrize("version", VERSIONS)
def test_the_split_is_right_in_a_new_process_whose_script_is_gone(recorded, scratch, version):
    shutil.copy(WORKLOADS / "split.js", scratch)
    # The compilers' own threads would take a share.
    directory, stacks, _ = recorded(version, "--no-concurrent-recompilation", scratch / "split.js", 1.5)
    (scratch / "split.js").unlink()
    # Node.js takes a twentieth to start.
    for folded, least in (fold(stacks[len(stacks) // 4:]), 0.97), (our_folded(directory), 0.8):
        own = {name: share(folded, f"^_start;.*;<module>;work;call{name.title()};{name}$")
               for name in ("sixty", "thirty", "ten")}
        assert sum(own.values()) > least, folded.most_common(8)
        assert [part / sum(own.values()) for part in own.values()] == pytest.approx([0.6, 0.3, 0.1], abs=0.05)
        assert not weight(folded, r"callSixty;(thirty|ten)|callThirty;(sixty|ten)|callTen;(sixty|thirty)")
    assert "perf-basic-prof" not in ctl("report", directory).stderr


ADDON = """
#include <node_api.h>
#include <time.h>
#include <unistd.h>

/* It uses the frame pointer's register as any other. */
__attribute__((noinline)) void crunch(void)
{
    for (clock_t end = clock() + 300 + clock() % 300; clock() < end;)
        for (int i = 0; i < 100000; i++)
            __asm__ volatile("mov $2, %%rbp" ::: "rbp");
}

napi_value visit(napi_env env, napi_callback_info info)
{
    napi_value callback, self, result;

    napi_get_cb_info(env, info, &(size_t){ 1 }, &callback, &self, NULL);
    crunch();
    napi_call_function(env, self, callback, 0, NULL, &result);
    return result;
}

NAPI_MODULE_INIT()
{
    napi_create_function(env, "visit", NAPI_AUTO_LENGTH, visit, NULL, &exports);
    return exports;
}
"""
VISITOR = """
const visit = require("./addon.node");
function nothing() {}
function inner() { visit(nothing); }
function outer() { visit(inner); }
while (process.cpuUsage().user < 0.7e6) outer();
function nap() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000); }
function sleeper() { visit(nap); }
sleeper();
"""


@pytest.mark.parametrize("version", ["20", "26"])
def test_an_addon_without_frame_pointers_and_a_wait_lie_between_their_functions(recorded, scratch, version):
    (scratch / "addon.c").write_text(ADDON)
    (scratch / "app.js").write_text(VISITOR)
    run("gcc", "-O2", "-fomit-frame-pointer", "-shared", "-fPIC", f"-I{node(version).parents[1]}/include/node",
        "-o", scratch / "addon.node", scratch / "addon.c")
    directory, _, _ = recorded(version, scratch / "app.js", options=("--off-cpu",))
    folded = our_folded(directory, "--event", "cpu-clock")
    outer = r"^_start;.*;<module>;outer;([^;]*::[^;]*;)+visit;"
    for below in "crunch", r"napi_call_function;.*;inner;([^;]*::[^;]*;)+visit;crunch":
        assert weight(folded, outer + below) > 0.3 * weight(folded, ";crunch") > 0, folded.most_common(4)
    waits = our_folded(directory, "--event", "offcpu-time")
    assert weight(waits, r"^_start;.*;<module>;sleeper;.*;visit;.*;nap;.*Futex") > 0.8e9, waits


WORKERS = """
const { Worker } = require("worker_threads");
function start(n) {
    const worker = new Worker(`
        function spin${n}() {
            let s = 0;
            for (let i = 0; i < 1e5; i++) s = (s * 31 + i) % 65521;
            return s;
        }
        for (const end = process.cpuUsage().user + 2e4; process.cpuUsage().user < end;) spin${n}();
        ${" ".repeat(n)}`, { eval: true });
    if (n < 49) worker.on("exit", () => start(n + 1));
}
start(10);
"""


def test_a_worker_does_not_get_the_names_of_one_whose_memory_it_has(recorded, scratch):
    (scratch / "app.js").write_text(WORKERS)
    names = collections.defaultdict(set)
    for stack in recorded("26", scratch / "app.js").stacks:
        for frame in stack.frames:
            if is_node(frame) and frame.function.startswith("spin"):
                names[frame.function].add(stack.tid)
    assert names and all(len(tids) == 1 for tids in names.values()), names


DEOPTIMIZED = """
function descend(depth) { return depth ? descend(depth - 1) + 1 : (%DeoptimizeFunction(descend), 0); }
console.log("ready");
require("fs").readSync(0, Buffer.alloc(1));
while (process.cpuUsage().user < 0.5e6) {
    %PrepareFunctionForOptimization(descend);
    descend(1);
    %OptimizeFunctionOnNextCall(descend);
    descend(100);
}
"""


def test_a_stack_that_ends_in_the_deoptimizer_is_not_blamed_on_a_compiler(recorded, scratch):
    (scratch / "app.js").write_text(DEOPTIMIZED)
    directory, _, _ = recorded("24", "--allow-natives-syntax", "--no-turbo-inlining", scratch / "app.js", waits=True)
    assert "truncated: a runtime's own code was between two frames" in ctl("report", directory).stdout


SHELLS = """
const { execSync } = require("child_process");
function descend(depth) { return depth ? [depth - 1].map(descend)[0] + 1 : 0; }
function shell() { execSync("sleep 0.15"); }
let turns = 0;
function tick() {
    descend(200);
    shell();
    if (++turns < 5) setTimeout(tick);
}
console.log("ready");
require("fs").readSync(0, Buffer.alloc(1));
tick();
"""


def test_a_wait_has_its_functions_though_old_frames_lie_in_a_buffer_of_c(recorded, scratch):
    (scratch / "app.js").write_text(SHELLS)
    directory, _, _ = recorded("22", scratch / "app.js", options=("--off-cpu",), waits=True)
    waits = our_folded(directory, "--event", "offcpu-time")
    spawn = "node::SyncProcessRunner::Spawn;"
    assert weight(waits, ";tick;shell;execSync;spawnSync;spawnSync;" + spawn) > 0.9 * weight(waits, spawn) > 0.5e9


def test_a_version_that_cannot_be_read_is_told_of_a_switch_that_helps(recorded, scratch):
    script = "--no-turbo-inlining", WORKLOADS / "split.js", 0.5
    directory, _, status = recorded("18", *script)
    told = str(status["fallbacks"])
    assert "V8 10.2 is not a version that perfrecd can read. Start it with --perf-basic-prof" in told
    assert not weight(our_folded(directory), "sixty") and share(our_folded(directory), "^_start;") > 0.8

    directory, stacks, _ = recorded("18", "--perf-basic-prof", f"--logfile={scratch}/log", "--no-logfile-per-isolate",
                                    *script)
    os.unlink(f"/tmp/perf-{stacks[0].pid}.map")
    assert share(our_folded(directory), "sixty") > 0.3


def own_times_by_v8(profile):
    """What is built in counts for the script's function that has called it."""
    nodes = {each["id"]: each for each in profile["nodes"]}
    parents = {child: each["id"] for each in profile["nodes"] for child in each.get("children", [])}
    times = collections.Counter()
    for number in profile["samples"]:
        while number in parents and not nodes[number]["callFrame"]["url"]:
            number = parents[number]
        frame = nodes[number]["callFrame"]
        if frame["url"]:
            times[frame["functionName"] or f"<anonymous:{frame['lineNumber'] + 1}:{frame['columnNumber'] + 1}>"] += 1
    return times


def test_an_express_server_has_the_same_top_five_as_v8s_profiler(recorded, scratch, monkeypatch):
    """That one often counts an inlined function's time for its caller, and it counts the waits in a system call."""
    if not (NODES / "node_modules/express").exists():
        pytest.skip("needs Express, which `make runtimes` installs")
    monkeypatch.setenv("NODE_PATH", str(NODES / "node_modules"))
    _, stacks, _ = recorded("20", "--no-turbo-inlining", "--cpu-prof", f"--cpu-prof-dir={scratch}",
                            "--cpu-prof-name=v8.json", WORKLOADS / "shop.js", 3)
    ours = collections.Counter()
    for stack in stacks:
        names = [f.function for f in stack.frames if is_node(f) and f.function != "<regexp>"]
        if names and not any("CollectGarbage" in f.function for f in stack.frames):
            ours[names[-1]] += 1
    theirs = own_times_by_v8(json.loads((scratch / "v8.json").read_text()))
    for name in "writevGeneric", "cpuUsage":
        del ours[name], theirs[name]
    assert dict(ours.most_common(5)).keys() == dict(theirs.most_common(5)).keys()

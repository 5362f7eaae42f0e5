"""PHP's functions in the stacks of --call-graph auto."""

import collections
import json
import re
import shutil
import time
from pathlib import Path

import pytest

from frames import WORKLOADS, fold, our_folded, perf_stacks, share, weight
from harness import CTL, ctl, perf, record, run, sealed_files, wait_for
from phps import VERSIONS, Pool, is_php, php, settings
from supervised import children

pytestmark = pytest.mark.usefixtures("root")

AUTO = ("--call-graph", "auto", "-e", "cpu-clock", "-F", 997, "-m", "16M")
SPLIT = WORKLOADS / "split.php"
CALLERS = {"heavy": r"Shop\\heavy", "medium": r"Shop\\Ledger::medium",
           "light": r"Shop\\by_way_of_c;array_map;\{closure:split\.php:36\};Shop\\light"}
SPIN = """
function used() { $u = getrusage(); $sum = fn ($unit) => $u["ru_utime.tv_$unit"] + $u["ru_stime.tv_$unit"];
                  return $sum('sec') + $sum('usec') / 1e6; }
function spin($seconds) { for ($end = used() + $seconds; used() < $end;) for ($i = mt_rand(50000, 99999); $i; $i--); }
"""


@pytest.fixture(autouse=True)
def private_home(scratch, monkeypatch):
    monkeypatch.setenv("HOME", str(scratch))


def script(scratch, source, name="app.php"):
    (scratch / name).write_text("<?php " + source)
    return scratch / name


@pytest.fixture
def recorded(daemon, faults, scratch):
    """Runs a script under a session that starts after PHP has. Gives the stacks and the last line of output."""
    def record_script(version, path, *arguments, options=AUTO, wrapper=(), **chosen):
        gate = script(scratch, 'echo "ready\\n"; stream_set_blocking(STDIN, false); '
                               'while (!fgets(STDIN)) for ($i = 0; $i < 99999; $i++);', "gate.php")
        app = faults(program=(*wrapper, php(version), *settings(version, **chosen), f"-dauto_prepend_file={gate}",
                              path, *arguments))
        daemon.ctl("start", "--name", "s", *options, "-p", app.pid)
        wait_for(lambda: (daemon.json("status", "s").get("runtimes") or {}).get("samples"), "PHP's frames")
        app.go()
        lines = app.process.stdout.readlines()
        assert app.process.wait() == 0, lines
        status = daemon.json("stop", "s")
        assert "runtime-frames" not in str(status["fallbacks"]) and status["runtimes"]["lost_stacks"] == 0
        stacks = stacks_of(daemon)
        began = max(s.time for s in stacks if any(frame.function == str(gate) for frame in s.frames))
        return [stack for stack in stacks if stack.time > began], lines[-1] if lines else None
    return record_script


@pytest.fixture
def pool(scratch):
    started = []

    def start(*words, **options):
        started.append(Pool(scratch, *words, **options))
        wait_for(lambda: len(children(started[0].pid)) == 2, "two workers")
        return started[0]
    yield start
    for each in started:
        each.close()


def record_pool(daemon, fpm, *options):
    daemon.ctl("start", "--name", "s", *AUTO, *options, "-p", ",".join(map(str, [fpm.pid, *children(fpm.pid)])))


def stacks_of(daemon):
    return perf_stacks(daemon.files("s"), daemon.state / ".debug")


def php_frames(stacks):
    return [frames for stack in stacks if (frames := list(filter(is_php, stack.frames)))]


def check_split(folded, outer, truth):
    taken = json.loads(truth)
    found = {name: weight(folded, rf"{outer}/[^;]*split\.php;Shop\\serve;{callers}$")
             for name, callers in CALLERS.items()}
    assert sum(found.values()) > 0.9 * sum(folded.values()), folded.most_common(8)
    for name, count in found.items():
        assert count / sum(found.values()) == pytest.approx(taken[name] / sum(taken.values()), abs=0.07)


@pytest.mark.parametrize("version", VERSIONS)
def test_the_split_is_right_after_the_script_is_gone(recorded, daemon, scratch, version):
    path = Path(shutil.copy(SPLIT, scratch))
    stacks, truth = recorded(version, path, 1)
    path.unlink()
    ours = our_folded(daemon.state / "s")
    for folded in fold(stacks), collections.Counter({key: n for key, n in ours.items() if "gate.php" not in key}):
        check_split(folded, r"^_start;.*;zend_execute;", truth)

    source = SPLIT.read_text().splitlines()
    lines = collections.defaultdict(collections.Counter)
    for frame in (frame for frames in php_frames(stacks) for frame in frames):
        lines[frame.function][frame.line] += 1
    for function, text in ((r"Shop\heavy", "6 * $rounds"), (r"Shop\Ledger::medium", "3 * $rounds"),
                           (r"Shop\serve", "$call($rounds)"), (r"Shop\by_way_of_c", "array_map("),
                           (str(path), "serve((float)")):
        line, count = lines[function].most_common(1)[0]
        assert text in source[line - 1] and count > 0.9 * sum(lines[function].values())
    rows = json.loads(ctl("report", "--json", "--by", "line", daemon.state / "s").stdout)["rows"]
    top = next(row for row in rows if "gate.php" not in row["function"])
    assert (top["function"], top["binary"], top["line"]) == (r"Shop\heavy", "[php]", f"{path}:15")


@pytest.mark.parametrize("version", VERSIONS)
def test_a_command_is_read_from_its_start_and_perf_sums_by_function(scratch, version):
    done = run(CTL, "record", "-o", scratch / "out", *AUTO, "--", php(version), *settings(version), SPLIT, 2)
    check_split(our_folded(scratch / "out"), ";", done.stdout.splitlines()[1])
    text = perf("--buildid-dir", scratch / "out" / ".debug", "report", "-i", sealed_files(scratch / "out")[0],
                "--stdio", "--no-children", "-g", "none", "-s", "sym").stdout
    assert re.findall(r"%\s+\[\.\] (\S+)", text)[:3] == [r"Shop\heavy", r"Shop\Ledger::medium", r"Shop\light"]


def test_samples_that_cannot_wait_for_an_unwind_table_have_their_names(scratch):
    """At this rate, they are pushed out of the queue while the table of a large PHP is made."""
    run(CTL, "record", "-o", scratch / "out", *AUTO, "-F", 4999, "--", php("8.5"), "-n", SPLIT, 0.5)
    folded = our_folded(scratch / "out")
    assert share(folded, r"\[php\]") < 0.01 and share(folded, r"Shop\\serve") > 0.5, folded


# What each function of calls.php calls. A generator also runs for a moment where it is made.
CALLS = {
    "main": "calls sorts generators fibers exceptions magic cpu_time mt_rand", "cpu_time": "getrusage",
    "calls": "twice add", "twice": "add abs", "sorts": "range shuffle usort", "usort": "compare",
    "generators": "consume step outer counter", "consume": "outer", "outer": "middle", "middle": "counter",
    "step": "Generator::valid Generator::next", "Generator::valid": "counter", "Generator::next": "counter",
    "counter": "add", "fibers": "Fiber::__construct Fiber::start Fiber::resume Fiber::isTerminated",
    "Fiber::start": "task", "Fiber::resume": "task", "task": "pause", "pause": "add Fiber::suspend",
    "exceptions": "attempt", "attempt": "fail add", "fail": "Exception::__construct",
    "magic": "Magic::__call Magic::__get Magic::__destruct", "Magic::__call": "add", "Magic::__get": "add",
    "Magic::__destruct": "add",
}


@pytest.mark.parametrize("version, jit", [*((version, None) for version in VERSIONS), ("8.2", "tracing"),
                                          ("8.2", "function"), ("8.4", "function"), ("8.5", "tracing")])
def test_every_function_is_under_one_that_calls_it(recorded, version, jit):
    path = WORKLOADS / "calls.php"
    stacks, _ = recorded(version, path, 1, jit=jit)
    names = [["main" if frame.function == str(path) else frame.function for frame in frames]
             for frames in php_frames(stacks)]
    calls = {call for each in names for call in zip(each, each[1:])}
    assert not {(caller, callee) for caller, callee in calls if callee not in CALLS.get(caller, "").split()}
    assert calls >= {("usort", "compare"), ("outer", "middle"), ("middle", "counter"), ("Fiber::resume", "task"),
                     ("attempt", "fail"), ("magic", "Magic::__get")}
    assert sum(each[0] == "main" for each in names) > 0.9 * len(stacks)

    source = path.read_text().splitlines()
    for frame in (frame for frames in php_frames(stacks) for frame in frames[1:] if frame.line):
        assert f"function {frame.function.rpartition(':')[2]}(" in source[frame.line - 1]


@pytest.mark.parametrize("version, jit", [("8.2", None), ("8.5", None), ("8.2", "tracing"), ("8.5", "function")])
def test_the_innermost_line_is_the_running_one_or_none(recorded, scratch, version, jit):
    """Neither loop saves its place, so the frame itself says that it is at the call before."""
    source = """function work($n) { $thrice = 3 * $n; $began = hrtime(true);
        for ($i = 0; $i < $thrice; ++$i) $a = $i ^ $n;
        $middle = hrtime(true);
        for ($i = 0; $i < $n; ++$i) $a = $i ^ $n;
        return $a; }
    for ($end = used() + 0.7; used() < $end;) work(mt_rand(50000, 150000));""" + SPIN
    stacks, _ = recorded(version, script(scratch, source), jit=jit)
    lines = collections.Counter(s.frames[-1].line for s in stacks if s.frames[-1].function == "work")
    total = sum(lines.values())
    assert total > 0.8 * len(stacks)
    if jit:
        assert lines[0] > 0.9 * total
    else:
        assert lines[2] + lines[4] > 0.98 * total and lines[2] / total == pytest.approx(0.75, abs=0.1)


@pytest.mark.parametrize("version", ["8.2", "8.5"])
def test_each_kind_of_function_has_its_name(recorded, scratch, version):
    script(scratch, "spin(0.03);", "part.php")
    long = "x" * 300
    source = f"""trait Mixed_ {{ function mixed() {{ spin(0.03); }} }}
    class Base {{ use Mixed_; static function includes() {{ require __DIR__ . '/part.php'; }}
                  function closes() {{ (function () {{ spin(0.03); }})(); }} }}
    class Heir extends Base {{}}
    function {long}() {{ spin(0.03); }}
    function größe() {{ spin(0.03); }}
    function deep($n) {{ $n ? deep($n - 1) : spin(0.03); }}
    (new Heir)->mixed(); Heir::includes(); (new Heir)->closes(); {long}(); größe(); deep(300);
    (new class {{ function run() {{ spin(0.03); }} }})->run();
    eval('spin(0.03);');""" + SPIN
    path = script(scratch, source)
    folded = fold(recorded(version, path)[0])
    for callers in ("Base::mixed", f"Base::includes;{scratch}/part.php", "Base::closes;Base::{closure:app.php:3}",
                    "x" * 256 + "...", "größe", "class@anonymous::run", f"{path}(10) : eval()'d code"):
        assert weight(folded, re.escape(f";{path};{callers};spin") + "$") > 10, (callers, folded)
    assert weight(folded, r"^\[truncated\](;deep){255};spin$") > 10


def test_native_and_kernel_frames_lie_between_the_right_functions(recorded, scratch):
    source = """function called_back($match) { spin(0.1); return ''; }
    function reads() { for ($end = used() + 0.02; used() < $end;) file_get_contents('/dev/zero', length: 1 << 22); }
    function matches() { for ($end = used() + 0.1; used() < $end;)
                             preg_match('/^(a|aa)*$/', str_repeat('a', 24) . 'b'); }
    mb_ereg_replace_callback('a', 'called_back', 'a'); reads(); matches();""" + SPIN
    stacks, _ = recorded("8.2", script(scratch, source), extensions=["mbstring"])
    places = collections.Counter(";".join(f.function if is_php(f) else Path(f.binary).name for f in s.frames)
                                 for s in stacks)
    assert weight(places, r"php;mb_ereg_replace_callback(;mbstring\.so)+;called_back;spin$") > 50, places
    assert weight(places, r"php;reads;file_get_contents;libc\.so\.6;\[kernel") > 5, places
    # Its time is in code that PCRE has generated.
    assert weight(places, r"php;matches;preg_match(;libpcre2[^;]*)*$") > 0.7 * weight(places, ";matches"), places


def test_a_thread_of_a_library_has_no_php_frames(recorded, scratch):
    (scratch / "thread.c").write_text("""#include <pthread.h>
        static void *beside(void *unused) { for (;;); }
        __attribute__((constructor)) static void begin(void) { pthread_create(&(pthread_t){ 0 }, 0, beside, 0); }""")
    run("gcc", "-shared", "-fPIC", "-o", scratch / "thread.so", scratch / "thread.c")
    stacks, _ = recorded("8.2", script(scratch, "spin(0.5);" + SPIN),
                         wrapper=("env", f"LD_PRELOAD={scratch}/thread.so"))
    beside = [stack for stack in stacks if stack.tid != stack.pid]
    assert len(beside) > 50 and not php_frames(beside) and weight(fold(stacks), ";spin$") > 50


@pytest.mark.parametrize("version", VERSIONS)
def test_waits_have_their_functions_and_lines(recorded, daemon, scratch, version):
    source = """function nap() {
        for ($i = 0; $i < 3; $i++) usleep(150000); }
    function steps() { nap(); yield; }
    nap();
    (new Fiber(fn () => steps()->current()))->start();"""
    recorded(version, script(scratch, source), options=(*AUTO, "--off-cpu"))
    folded = our_folded(daemon.state / "s", "--event", "offcpu-time")
    for callers in "", r";Fiber::start;\{closure:app.php:5\};Generator::current;steps":
        assert weight(folded, rf"app\.php{callers};nap;usleep;") > 0.14e9, folded
    assert {frame.line for frames in php_frames(stacks_of(daemon)) for frame in frames[:-1]
            if frame.function == "nap"} == {2}


def test_a_wait_that_ends_before_its_functions_are_read_counts_as_truncated(recorded, daemon, scratch):
    source = """function nap() { usleep(mt_rand(1, 2000)); }
    for ($end = microtime(true) + 1.5; microtime(true) < $end;) nap();"""
    recorded("8.2", script(scratch, source), options=(*AUTO, "--off-cpu"))
    folded = our_folded(daemon.state / "s", "--event", "offcpu-time")
    assert weight(folded, "nanosleep") > 0.3e9 and share(folded, "^_start;.*;execute_ex;.*nanosleep") < 0.01, folded


@pytest.mark.parametrize("version, opcache", [("8.2", False), ("8.2", True), ("8.4", True)])
def test_short_lived_workers_name_code_that_each_request_replaces(daemon, pool, scratch, version, opcache):
    """The two pages are alike but for their names, so without opcache they have the same addresses."""
    fpm = pool(version, settings(version, opcache=opcache), max_requests=3)
    pages = [script(scratch, f"class {name} {{ static function {name}() {{ spin(0.015); }} }} "
                             f"$began = hrtime(true); {name}::{name}(); echo $began, ' ', hrtime(true);" + SPIN,
                    f"{name}.php") for name in ("one", "two")]
    record_pool(daemon, fpm, "--clockid", "monotonic")
    spans = [(page, [int(ns) / 1e9 for ns in fpm.request(page).split()]) for page in pages * 25]
    assert daemon.json("stop", "s")["runtimes"]["unnamed_frames"] == 0
    stacks = stacks_of(daemon)
    assert len({stack.pid for stack in stacks}) > 15
    within = [(page, [frame.function for frame in stack.frames if is_php(frame)])
              for page, (began, ended) in spans for stack in stacks if began < stack.time < ended]
    named = [(page, names) for page, names in within if len(names) > 1 and names[1] != "hrtime"]
    assert len(named) > 0.9 * len(within) > 500
    assert all(names[:2] == [str(page), f"{page.stem}::{page.stem}"] for page, names in named)


@pytest.mark.parametrize("ending", ["", "exit;", "str_repeat('x', 1 << 30);"])
def test_a_worker_between_requests_is_idle_and_in_no_function(daemon, pool, scratch, ending):
    fpm = pool("8.2", settings("8.2"))
    page = script(scratch, f"function handle() {{ for ($i = 0; $i < 5; $i++) usleep(100000); {ending} }} "
                           "handle();")
    record_pool(daemon, fpm, "--off-cpu")
    fpm.request(page)
    time.sleep(0.3)
    daemon.ctl("stop", "s")
    idle = our_folded(daemon.state / "s", "--event", "offcpu-time", "--wait", "idle")
    assert weight(idle, "accept") > 0.25e9 and not weight(idle, r"app\.php|handle$"), idle
    assert weight(our_folded(daemon.state / "s", "--event", "offcpu-time", "--no-idle"), "app.php;handle;") > 0.09e9


def test_a_twig_application_has_the_top_five_of_excimer(daemon, pool, scratch):
    if not Path("/usr/share/php/Twig").exists() or not list(Path("/usr/lib/php").glob("*/excimer.so")):
        pytest.skip("needs php-twig and php-excimer")
    fpm = pool("8.2", settings("8.2", opcache=True, extensions=["ctype", "mbstring", "excimer"]))
    record_pool(daemon, fpm)
    theirs = collections.Counter()
    while sum(theirs.values()) < 3000:
        assert int(fpm.request(WORKLOADS / "shop.php", f"judge={scratch}/judge")) > 100000
        for line in (scratch / "judge").read_text().splitlines():
            stack, count = line.rsplit(" ", 1)
            theirs[stack.rpartition(";")[2]] += int(count)
        (scratch / "judge").unlink()
    daemon.ctl("stop", "s")
    # Excimer knows no internal functions, which are those that never have a line.
    stacks = php_frames(stacks_of(daemon))
    users = {frame.function for frames in stacks for frame in frames if frame.line}
    ours = collections.Counter([f.function for f in frames if f.function in users][-1] for frames in stacks)
    assert set(dict(ours.most_common(5))) == set(dict(theirs.most_common(5)))


def test_cgi_is_read_under_any_name(scratch):
    shutil.copy(php("8.2", "bin/php-cgi"), scratch / "service")
    record(scratch / "out", *AUTO, "--", scratch / "service", "-n", "-f", script(scratch, "spin(0.7);" + SPIN))
    folded = our_folded(scratch / "out")
    assert share(folded, r"app\.php;spin$") > 0.5 and not weight(folded, r";spin;(.*;)?service\+"), folded


def check_fallback(scratch, cause, *command):
    done = run(CTL, "record", "--json", "-o", scratch / "out", *AUTO, "--", *command)
    status = json.loads(done.stdout[done.stdout.rfind("\n{") + 1:])
    assert [cause in each["effect"] for each in status["fallbacks"] if each["feature"] == "runtime-frames"] == [True]
    assert share(our_folded(scratch / "out"), ";zend_execute(;|$)") > 0.5 and not status.get("runtimes")


def test_an_old_php_has_native_frames_and_a_fallback(scratch):
    check_fallback(scratch, "older than 8.2", php("8.1"), "-n", SPLIT, 0.6)


def test_a_thread_safe_php_has_native_frames_and_a_fallback(scratch):
    """No package has one. What tells it is that it exports the engine, but has its globals for each thread."""
    (scratch / "php.c").write_text("""#include <time.h>
        long executor_globals_offset;
        void zend_execute(void) { while (clock() < CLOCKS_PER_SEC / 3); }
        int main(void) { zend_execute(); }""")
    run("gcc", "-rdynamic", "-o", scratch / "php", scratch / "php.c")
    check_fallback(scratch, "thread-safe", scratch / "php")

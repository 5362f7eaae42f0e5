"""Ruby's methods in the stacks of --call-graph auto."""

import collections
import contextlib
import json
import re
import subprocess
import threading
import urllib.request
from pathlib import Path

import pytest

from frames import WORKLOADS, fold, our_folded, perf_stacks, share, weight
from harness import CTL, ctl, perf, run, sealed_files, wait_for
from rubies import COMPILING, VERSIONS, is_ruby, ruby
from scraping import free_port
from supervised import children

pytestmark = pytest.mark.usefixtures("root")

AUTO = ("--call-graph", "auto", "-e", "cpu-clock", "-F", 997)
SPLIT = WORKLOADS / "split.rb"
CALLERS = {"heavy": ";serve;heavy", "medium": ";serve;medium",
           "light": ";serve;by_way_of_c;sort_by;each;block in by_way_of_c;light"}
# All on one line, after which a script goes on when a line comes.
GATE = ("require 'json'; $stdout.sync = true; puts 'ready'; $stdin.gets; "
        "def now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID); "
        "def spin(seconds) = (last = now + seconds; (i = 0; i += 1 while i < 20_000) while now < last)\n")


@pytest.fixture(autouse=True)
def private_home(scratch, monkeypatch):
    monkeypatch.setenv("HOME", str(scratch))


def command(version):
    number, *flags = version.split()
    return ruby(number), *flags, "-W0"


@pytest.fixture
def recorded(daemon, faults, scratch):
    """Records a script that began before the session; gives the status, and the script's last line."""
    def start(version, source, *arguments, options=AUTO):
        (scratch / "app.rb").write_text(GATE + source)
        app = faults(program=(*command(version), scratch / "app.rb", *arguments))
        daemon.ctl("start", "--name", "s", *options, "-p", app.pid)
        app.go()
        lines = app.process.stdout.readlines()
        assert app.process.wait() == 0
        status = daemon.json("stop", "s")
        assert "runtime-frames" not in str(status["fallbacks"])
        return status, lines[-1] if lines else None
    return start


def stacks_of(daemon):
    return perf_stacks(daemon.files("s"), daemon.state / ".debug")


def without_class(name):
    return re.sub(r"\b[A-Z][\w:]*[#.]", "", name)


def plain(folded):
    """With the names that every version has."""
    stacks = collections.Counter()
    for stack, count in folded.items():
        stacks[without_class(stack)] += count
    return stacks


def check_split(folded, truth):
    taken = json.loads(truth)
    serving = {stack: count for stack, count in plain(folded).items() if ";serve" in stack}
    shares = {name: share(serving, f"^_start;.*;ruby_run_node;[^;]*;<main>;main{callers}$")
              for name, callers in CALLERS.items()}
    assert shares == pytest.approx({name: time / sum(taken.values()) for name, time in taken.items()}, abs=0.07)
    assert sum(shares.values()) > 0.92, folded


@pytest.mark.parametrize("version", [*VERSIONS, "3.4 --yjit"])
def test_the_split_is_right_in_a_process_that_was_running(daemon, recorded, scratch, version):
    status, truth = recorded(version, SPLIT.read_text(), 1)
    source = (scratch / "app.rb").read_text().splitlines()
    (scratch / "app.rb").unlink()
    stacks = stacks_of(daemon)
    for folded in fold(stacks), our_folded(daemon.state / "s"):
        check_split(folded, truth)
        assert share(folded, "serve") > 0.9
        has_classes = weight(folded, r";Ledger#medium") and weight(folded, r";Array#each;.*;Scale\.light")
        assert bool(has_classes) == (version[:3] not in ("deb", "3.2"))
    assert status["runtimes"]["lost_stacks"] == 0

    lines = collections.defaultdict(collections.Counter)
    for frame in (frame for stack in stacks for frame in stack.frames if is_ruby(frame)):
        lines[without_class(frame.function)][frame.line] += 1
    assert source[lines["serve"].most_common(1)[0][0] - 1].strip() == "heavy(rounds)"
    # Compiled code does not tell its line, and must not be given that of an earlier call.
    assert {source[line - 1].strip() for line, n in lines["heavy"].items() if line and n > 20} <= \
        {"i += 1 while i < 6 * rounds"}
    if version in VERSIONS:
        top = json.loads(ctl("report", "--json", "--by", "line", daemon.state / "s").stdout)["rows"][0]
        assert (without_class(top["function"]), top["binary"]) == ("heavy", "[ruby]")
        assert top["line"] == f"{scratch}/app.rb:{source.index('  i += 1 while i < 6 * rounds') + 1}"


@pytest.mark.parametrize("version", VERSIONS)
def test_a_command_is_read_and_perf_sums_by_function(scratch, version):
    truth = ctl("record", "-o", scratch / "out", *AUTO, "--", ruby(version), SPLIT, 1.5).stdout.splitlines()[1]
    check_split(our_folded(scratch / "out"), truth)
    assert share(our_folded(scratch / "out"), "serve") > 0.7
    text = perf("--buildid-dir", scratch / "out" / ".debug", "report", "-i", sealed_files(scratch / "out")[0],
                "--stdio", "--no-children", "-g", "none", "-s", "dso,sym").stdout
    top = re.findall(r"%\s+\[ruby-\w+\]\s+\[\.\] (\S+)", text)[:3]
    assert list(map(without_class, top)) == ["heavy", "medium", "light"]


def test_a_ruby_that_starts_slowly_is_read_soon_after(scratch):
    (scratch / "slow.c").write_text("""#include <time.h>
        static double now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t);
                                  return t.tv_sec + t.tv_nsec / 1e9; }
        __attribute__((constructor)) static void dawdle(void) { for (double end = now() + 1.6; now() < end;); }""")
    run("gcc", "-shared", "-fPIC", "-o", scratch / "slow.so", scratch / "slow.c")
    ctl("record", "-o", scratch / "out", *AUTO, "--", "env", f"LD_PRELOAD={scratch}/slow.so", ruby("debian"),
        "--disable-gems", "-e", "last = Time.now + 1; nil while Time.now < last")
    assert weight(our_folded(scratch / "out"), ";<main>(;|$)")


CALLS = """
def a1(x) = a2(x) + x.to_s.size
def a2(x) = [x, x].map { |y| a3(y) }.size
def a3(x) = "#{x}".size
def b1(x) = b2(x) + b2(x + 1)
def b2(x) = (b3(x); x + 3)
def b3(x) = Math.sqrt(x)
def work = (i = 0; (a1(i); b1(i); i += 1) while i < 1000)
work while now < 0.8
"""


@pytest.mark.parametrize("version", ["debian", *COMPILING])
def test_no_frame_is_left_over_from_an_earlier_call(daemon, recorded, version):
    recorded(version, CALLS, options=(*AUTO[:-1], 4999, "-m", "32M"))
    stacks = stacks_of(daemon)
    folded = plain(fold(s._replace(frames=list(filter(is_ruby, s.frames))) for s in stacks))
    right = (r"^<main>;work(;a1(;to_s|;size|;a2(;size|;map(;block in a2(;a3(;to_s|;size)?)?)?)?)?"
             r"|;b1(;b2(;b3(;sqrt)?)?)?)?$")
    assert not [stack for stack in folded if re.search(r"work|\b[ab]\d", stack) and not re.search(right, stack)]
    assert share(folded, right) > 0.9 and share(fold(stacks), r"^_start;.*;ruby_run_node;[^;]*;<main>;") > 0.9


WAYS = """
module Mixin
  def mixed = yield
end
class Base
  def inherited_one = yield
  def old_name = yield
end
module Outer
  class Inner < Base
    include Mixin
    alias new_name old_name
    def inherited_one = super
    def self.of_the_class = ('a' =~ /a/; yield)
    def größe = yield
    def <<(other) = other.call
    def long
      i = 0
      PADDING
      catch(:never) { yield }
      PADDING
    end
  end
end
def stay
  puts JSON.generate(caller_locations(1).map { |frame| [frame.label, frame.lineno] })
  spin(0.15)
  sleep 0.3
end
def begin_here(object)
  object.mixed do
    object.inherited_one do
      object.new_name do
        Outer::Inner.of_the_class do
          object.long { object.größe { object << -> { { a: 1 }.each_pair { Class.new { def go = stay }.new.go } } } }
        end
      end
    end
  end
end
catch(:never) { begin_here(Outer::Inner.new) }
""".replace("PADDING", "i += [i, 1].size\n" * 120)


@pytest.mark.parametrize("version", VERSIONS)
def test_names_and_lines_are_those_of_rubys_own_backtrace_at_work_and_in_a_wait(daemon, recorded, version):
    _, truth = recorded(version, WAYS, options=(*AUTO, "--off-cpu"))
    # For an alias, Ruby joins the class that has made it to the name that another gave.
    labels, lines = zip(*reversed(json.loads(truth.replace("Outer::Inner#old_name", "Base#old_name"))))
    working = collections.Counter(tuple(filter(is_ruby, stack.frames))[:len(labels)] for stack in stacks_of(daemon)
                                  if any(frame.function.endswith("spin") for frame in stack.frames))
    (frames, count), = working.items()
    names = [frame.function for frame in frames]
    assert count > 100 and list(labels) == (list(map(without_class, names)) if version == "3.3" else names)
    # Ruby gives a C function the line of its caller.
    assert [frame.line or caller.line for caller, frame in zip(frames[:1] + frames, frames)] == list(lines)
    waits = our_folded(daemon.state / "s", "--event", "offcpu-time")
    assert weight(waits, "^_start;.*;" + re.escape(";".join(names)) + r";(Object#)?stay;(Kernel#)?sleep;") > 0.25e9


EXTENSION = """
#include <ruby.h>
#include <ruby/thread.h>
#include <time.h>
static void *crunch(void *unused) {
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do { for (volatile int i = 0; i < 50000; i++); clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now); }
    while ((now.tv_sec - start.tv_sec) * 1e9 + now.tv_nsec - start.tv_nsec < 2e8);
    return 0;
}
static VALUE c_unlocked(VALUE self) { rb_thread_call_without_gvl(crunch, 0, 0, 0); return Qnil; }
static VALUE c_guarded(VALUE self) { return rb_yield(Qnil); }
static VALUE c_around(VALUE self) { int state; return rb_protect(c_guarded, self, &state); }
static VALUE c_sorted(VALUE self, VALUE array) { return rb_funcall(array, rb_intern("max"), 0); }
void Init_ext(void) {
    rb_define_global_function("unlocked", c_unlocked, 0);
    rb_define_global_function("around", c_around, 0);
    rb_define_global_function("largest", c_sorted, 1);
}
"""


@pytest.mark.parametrize("version", ["debian", "3.3 --yjit", "4.0"])
def test_threads_fibers_and_extensions_have_their_own_frames(daemon, recorded, scratch, version):
    (scratch / "ext.c").write_text(EXTENSION)
    includes = run(*command(version), "-e", "puts RbConfig::CONFIG.values_at('rubyhdrdir', 'rubyarchhdrdir')").stdout
    run("gcc", "-shared", "-fPIC", *(f"-I{each}" for each in includes.split()), "-o", scratch / "ext.so",
        scratch / "ext.c")
    source = """
require_relative 'ext'
def outside = unlocked
def called_back = 100.times { around { spin(0.002) } }
def asking = (numbers = Array.new(100_000) { rand }; last = now + 0.2; largest(numbers) while now < last)
def idle(queue) = queue.pop
def in_fiber = loop { spin(0.002); Fiber.yield }
def producing(out) = loop { spin(0.002); out << 1 }
def in_ractor = (spin(0.2); sleep 0.2)
def resuming
  fiber, source = Fiber.new { in_fiber }, Enumerator.new { |out| producing(out) }
  100.times { fiber.resume; source.next; spin(0.002) }
end
queue = Queue.new
idlers = Array.new(30) { Thread.new { idle(queue) } }
[Thread.new { outside }, Thread.new { called_back }].each(&:join)
asking
resuming
sleep 0.1
queue.close
idlers.each(&:join)
ractor = Ractor.new { in_ractor }
ractor.respond_to?(:value) ? ractor.value : ractor.take
"""
    recorded(version, source, options=(*AUTO, "--off-cpu"))
    assert "-fstack-clash-protection" not in ctl("report", daemon.state / "s").stdout
    folded = plain(our_folded(daemon.state / "s", "--event", "cpu-clock"))
    for name, right in {
        "crunch": r";block in <main>;outside;unlocked;c_unlocked;crunch",
        "called_back.*spin": r";block in <main>;called_back;times;block in called_back;around;c_around;c_guarded;"
                             r"block \(2 levels\) in called_back;spin",
        "c_sorted": r"^_start;.*;<main>;asking;largest;c_sorted;max(;\w*isnan)?$",
        "in_fiber": r"^(?!.*;resuming).*;block in resuming;in_fiber;loop;block in in_fiber;spin",
        "producing": r"^(?!.*;resuming).*;each;each;block in resuming;producing;loop;block in producing",
        ";resuming.*spin": r"^_start;.*;<main>;resuming;times;block in resuming;spin",
        "in_ractor": r"^(?!_start).*;block in <main>;in_ractor;spin",
    }.items():
        # On a busy machine, the first samples in the extension may not wait for its unwind table.
        running = {stack: time for stack, time in folded.items()
                   if re.search(name, stack) and not re.match(r"\[truncated\];(block|<main>)", stack)}
        assert weight(running, right) > 0.1e9 and share(running, right) > 0.9, sorted(running.items())
    assert not weight(folded, "called_back.*crunch|outside.*spin")
    waits = plain(our_folded(daemon.state / "s", "--event", "offcpu-time"))
    assert weight(waits, r";block \(2 levels\) in <main>;idle;pop;") > 30 * 0.5e9, waits
    assert not weight(waits, "^_start.*;idle;") and weight(waits, "^_start;.*;<main>;sleep;") > 0.08e9


@pytest.mark.parametrize("version", ["debian", "3.4 --yjit"])
def test_workers_that_live_for_a_moment_are_read(daemon, recorded, version):
    recorded(version, SPLIT.read_text(), 1, "forks")
    folded = plain(fold(stacks_of(daemon)))
    assert share(folded, r"^_start;.*;<main>;times;block in <main>;(_?fork;)+block \(2 levels\) in <main>;main;serve") \
        > 0.8, folded


def test_workers_that_load_different_classes_at_the_same_addresses_keep_them_apart(daemon, recorded):
    source = """
('A'..'F').each do |letter|
  Process.wait(fork { eval "class Job#{letter}; def work = spin(0.1); end; Job#{letter}.new.work" })
end
"""
    recorded("3.4", source)
    jobs = {(stack.pid, frame.function) for stack in stacks_of(daemon) for frame in stack.frames
            if frame.function.endswith("#work")}
    assert sorted(name for _, name in jobs) == [f"Job{letter}#work" for letter in "ABCDEF"]


@pytest.mark.parametrize("version", ["debian", "3.3", "4.0"])
def test_methods_keep_their_names_while_the_heap_is_compacted_and_code_is_freed(daemon, recorded, version):
    source = """
def compacting = GC.compact
(0..).each do |n|
  break if now > 1
  made = Class.new { class_eval "def outer#{n} = inner#{n}; def inner#{n} = (spin(0.003); compacting)" }
  made.new.send("outer#{n}")
end
"""
    recorded(version, source)
    folded = plain(fold(stacks_of(daemon)))
    right = r";<main>;each;block in <main>;outer(\d+);inner\1;(spin|compacting)"
    assert share(folded, right) > 0.8 and weight(folded, right.replace("spin|", "")) > 100, folded
    assert not weight(folded, r";outer(\d+);inner(?!\1\b)")


@pytest.mark.parametrize("version, name", [("3.3", "Object#render"), ("3.4", "page.erb")])
def test_code_that_eval_runs_goes_by_its_method_or_its_file(daemon, recorded, version, name):
    recorded(version, "def render = eval('tap { spin(0.2) }', binding, 'page.erb')\nrender\n")
    assert share(our_folded(daemon.state / "s"), f";Kernel#eval;{name};Kernel#tap;block in Object#render;") > 0.8


def test_a_deep_stack_keeps_its_innermost_frames(daemon, recorded):
    recorded("debian", "def down(n) = n.zero? ? spin(0.3) : down(n - 1)\ndown(400)\n")
    folded = our_folded(daemon.state / "s")
    assert share(folded, r"^\[truncated\](;down){250,255};spin") > 0.9, folded


def test_a_ruby_that_is_too_old_keeps_its_native_frames_and_says_so(scratch):
    done = run(CTL, "record", "-o", scratch / "out", *AUTO, "--", ruby("2.7"), "-e",
               "i = 0; i += 1 while i % 10_000 != 0 || Process.times.utime < 0.6")
    assert done.stderr.count("it is Ruby 2.7") == 1 and "Ruby 3.1 to 4.0 can be read" in done.stderr
    assert share(our_folded(scratch / "out"), "^_start;.*;vm_exec_core") > 0.8


def test_a_build_with_another_layout_is_refused(daemon, faults, scratch):
    """It is 3.4, made to call itself 3.2, whose frames have another size."""
    (scratch / "app.rb").write_text(GATE + "spin(60)\n")
    app = faults(program=(ruby("3.4"), scratch / "app.rb"))
    start, library = re.search(r"(\w+)-.* (/.*libruby.*)", Path(f"/proc/{app.pid}/maps").read_text()).groups()
    offset = re.search(r"(\w+) R ruby_api_version", run("nm", "-D", library).stdout)[1]
    with open(f"/proc/{app.pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(int(start, 16) + int(offset, 16) + 4)
        memory.write(b"\2")
    daemon.ctl("start", "--name", "s", *AUTO, "-p", app.pid)
    app.go()
    wait_for(lambda: "an unusual build of Ruby 3.2" in str(daemon.json("status", "s")["fallbacks"]), "the fallback")
    daemon.ctl("stop", "s")
    folded = our_folded(daemon.state / "s")
    assert share(folded, "vm_exec_core") > 0.9 and not weight(folded, "<main>")


@contextlib.contextmanager
def requests_to(port):
    def ask():
        with contextlib.suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/?items=10") as answer:
            return answer.read()

    def keep_asking():
        while not done.is_set():
            ask()

    done = threading.Event()
    wait_for(ask, "the server", 60)
    client = threading.Thread(target=keep_asking)
    client.start()
    try:
        yield
    finally:
        done.set()
        client.join()


def test_a_rack_servers_top_five_are_rbspys(daemon, scratch):
    port, spy = free_port(), ruby("rbspy", "rbspy")
    (scratch / "config.ru").write_text(f"require '{WORKLOADS}/shop'\nrun Shop.new\n")
    with subprocess.Popen([ruby("debian", "puma"), "-q", "-w", "1", "-t", "4:4", "-b", f"tcp://127.0.0.1:{port}",
                           scratch / "config.ru"], stdout=subprocess.DEVNULL) as server:
        try:
            with requests_to(port):
                worker, = children(server.pid)
                daemon.ctl("start", "--name", "s", *AUTO, "-p", worker)
                run(spy, "record", "--pid", worker, "--duration", 4, "--rate", 300, "--nonblocking", "--silent",
                    "--format", "collapsed", "--file", scratch / "spy", "--raw-file", scratch / "raw")
                daemon.ctl("stop", "s")
        finally:
            server.terminate()
    theirs = collections.Counter()
    for line in (scratch / "spy").read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        if "shop.rb" in stack:
            theirs[stack.rstrip(";").rpartition(";")[2].partition(" - ")[0]] += int(count)
    rows = json.loads(ctl("report", "--json", daemon.state / "s").stdout)["rows"]
    ours = [row["function"] for row in rows[:5]]
    assert ours == ["price", "tax", "stock", "shipping", "discount"]
    assert set(ours) == {name for name, _ in theirs.most_common(5)}, theirs
    assert share(our_folded(daemon.state / "s"), r";process_client;handle_request;.*;call;new;initialize;"
                                                 r"block in call;price$") > 0.3

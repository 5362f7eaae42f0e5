"""Recordings of tracepoints, breakpoints and the events of PMUs, and the verb that lists them."""

import collections
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, CTL, PERF, ctl, perf, perf_samples, run, sealed_files, wait_for, workload
from machines import Machine, in_namespace, with_tracefs
from supervised import ask, await_status

SWITCH = re.compile(r"sched:sched_switch: prev_comm=(\S+) prev_pid=(\d+) prev_prio=\d+ prev_state=\S+ ==> "
                    r"next_comm=.+ next_pid=\d+ next_prio=-?\d+")


@pytest.fixture
def ticker():
    with subprocess.Popen([workload("ticker")], stdout=subprocess.DEVNULL) as process:
        yield process.pid
        process.kill()


def switches(path):
    """The (name, pid) that each sample switches from."""
    lines = perf("script", "-i", path, "-F", "event,trace").stdout.splitlines()
    return [SWITCH.fullmatch(line.strip()).groups() for line in lines]


def record_on(machine, directory, *words):
    text = machine.ctl("record", "--json", "-N", "-o", directory, *words).stdout
    return json.loads(text[text.rfind("\n{") + 1:])


def totals(directory):
    counts = collections.Counter()
    for path in sealed_files(directory):
        for sample in perf_samples(path):
            counts[sample.event] += sample.period
    return counts


def test_sched_switch_has_its_fields_in_every_file(launch, scratch, ticker):
    daemon = launch(wrapper=with_tracefs())
    words = ("-N", "-e", "sched:sched_switch", "-p", ticker)
    daemon.ctl("start", "--name", "s", *words)
    daemon.ctl("start", "--name", "flight", "--overwrite", *words)

    def samples():
        return ask(daemon, "status", name="s")["groups"][0]["samples"]

    def await_more():
        before = samples()
        wait_for(lambda: samples() > before + 2, "switches")

    for _ in range(3):
        await_more()
        daemon.ctl("rotate", "s")
    await_more()
    (still_open,) = wait_for(lambda: list((daemon.state / "s").glob("*.open")), "the next file")
    shown = wait_for(lambda: perf("script", "-i", still_open, status=None).stdout, "samples in the open file")
    assert SWITCH.search(shown).groups() == ("ticker", str(ticker))
    total = daemon.json("stop", "s")["groups"][0]["samples"]

    each = [switches(path) for path in daemon.files("s")]
    assert [set(found) for found in each] == [{("ticker", str(ticker))}] * 4
    assert sum(map(len, each)) == total
    assert set(switches(daemon.ctl("snapshot", "flight").stdout.strip())) == set(each[0])
    for form in ("perf", "pipe"):
        ctl("export", daemon.state / "s", "--format", form, "-o", scratch / form)
        assert len(switches(scratch / form)) == total


def test_a_pipe_has_the_fields_too():
    script = '"$0" record -o - -e sched:sched_switch -- sleep 0.05 | "$1" script -i - -F event,trace'
    assert SWITCH.search(run(*with_tracefs(), "sh", "-c", script, CTL, PERF).stdout)[1] == "sleep"


def test_a_glob_and_a_filter_pick_exactly_their_calls(scratch):
    record_on(Machine("bare", scratch), scratch / "out", "-e", "SYSCALLS:sys_ent*_lseek",
              "--filter", "offset >= 40", "--filter", "offset < 50", "-e", "syscalls:sys_exit_lseek",
              "--", workload("watched"), 100)
    text = perf("script", "-i", *sealed_files(scratch / "out"), "-F", "event,trace").stdout
    assert [int(n, 16) for n in re.findall(r"offset: (\w+)", text)] == list(range(40, 50))
    assert text.count("sys_exit_lseek") == 100


def test_a_bad_filter_is_refused_and_leaves_no_file(scratch):
    done = Machine("bare", scratch).ctl("record", "-o", scratch / "out", "-e", "sched:sched_switch",
                                        "--filter", "nothing == 1", "--", "true", status=1)
    assert "'nothing == 1' on 'sched:sched_switch'" in done.stderr
    assert not list(scratch.glob("out/*.perf.data*"))


def test_without_tracefs_the_error_says_how_to_mount_it():
    hidden = in_namespace("mount -t tmpfs none /sys/kernel")
    done = run(*hidden, CTL, "record", "--dry-run", "-e", "sched:sched_switch", status=1)
    assert "mount -t tracefs tracefs /sys/kernel/tracing" in done.stderr


def test_breakpoints_count_every_access(scratch):
    if perf("stat", "-e", "mem:0x1000:w", "true", status=None).returncode:
        pytest.skip("this machine has no breakpoint registers")
    record_on(Machine("bare", scratch), scratch / "out", "-e", "mem:0x10000000/8:w:u,mem:0x10000000/8:u",
              "--", workload("watched"), 300)
    assert totals(scratch / "out") == {"mem:0x10000000/8:w:u": 300, "mem:0x10000000/8:u": 600}


def test_a_tracepoint_counts_as_a_member(scratch):
    record_on(Machine("bare", scratch), scratch / "out", "-c", 10, "-e",
              "{syscalls:sys_exit_lseek/name=out/,syscalls:sys_enter_lseek/name=in/}:S",
              "--", "taskset", "-c", 0, workload("watched"), 1000)
    assert totals(scratch / "out") == {"out": 1000, "in": 1000}


def test_a_hybrid_group_samples_each_kind_of_core_on_its_own_cpus(scratch):
    """The faults stand for the hardware's events: 3000 on the big core, and 5000 on the small."""
    script = 'taskset -c 0 "$0" -m -n 3000; taskset -c 1 "$0" -m -n 5000'
    status = record_on(Machine("hybrid", scratch), scratch / "out", "-e", "{cycles,instructions}:S", "-c", 1,
                       "--", "sh", "-c", script, workload("faults"))
    (path,) = sealed_files(scratch / "out")

    assert [(g["leader"], g["members"]) for g in status["groups"]] == [
        ("cpu_core/cycles/", ["cpu_core/instructions/"]), ("cpu_atom/cycles/", ["cpu_atom/instructions/"])]
    hot = collections.Counter(s.event for s in perf_samples(path) if s.symbol == "hot_faults")
    assert (hot["cpu_core/cycles/"], hot["cpu_atom/cycles/"]) == (3000, 5000)
    header = perf("report", "-i", path, "--header-only", "-I").stdout
    assert "cpu_atom cpu list : 1" in header and "cpu_core pmu capabilities: branches=32" in header


@pytest.mark.parametrize("events", ["cycles", "{cycles,instructions}:S"])
def test_status_has_the_share_of_time_that_each_group_counted(scratch, launch, faults, events):
    """A task that stays on the big core never gives the small core's group a turn."""
    machine = Machine("hybrid", scratch)
    daemon = launch(env=machine.env, wrapper=machine.wrapper)
    work = faults("-m", "-l", "-n", 2000)
    os.sched_setaffinity(work.pid, {0})
    daemon.ctl("start", "--name", "s", "-N", "-e", events, "-c", 100, "-p", work.pid)
    work.go()
    work.process.stdout.readline()
    shares = [group["counted_share"] for group in daemon.json("status", "s")["groups"]]
    assert shares == pytest.approx([1, 0], abs=0.01)
    assert "counted 0.0% of the time" in daemon.ctl("status", "s").stdout


def test_the_member_samples_for_mem_loads_aux(scratch):
    status = record_on(Machine("intel", scratch), scratch / "out", "-c", 1, "-d", "-W",
                       "-e", "{cpu/mem-loads-aux/,cpu/event=0xcd,umask=0x1/}:S",
                       "--", workload("faults"), "-m", "-n", 2000)
    (path,) = sealed_files(scratch / "out")

    assert status["groups"][0]["leader"] == "cpu/event=0xcd,umask=0x1/"
    assert "group-leader" not in {f["feature"] for f in status["fallbacks"]}
    rows = [line.split() for line in perf("script", "-i", path, "-F", "event,addr,ip,sym").stdout.splitlines()]
    pages = {row[1] for row in rows if row[0] == "cpu/event=0xcd,umask=0x1/:" and row[-1] == "hot_faults"}
    assert sum(row[-1] == "hot_faults" for row in rows) == 2000 and len(pages) > 1 and "0" not in pages


@pytest.mark.parametrize("words, shows_branches", [(("-b",), True), (("--call-graph", "lbr"), False)])
def test_branches_open_beside_a_software_member(scratch, words, shows_branches):
    status = record_on(Machine("intel", scratch), scratch / "out", "--strict", "-i",
                       "-e", "{cycles,page-faults}:S", *words, "--", "true")
    header = perf("report", "-i", *sealed_files(scratch / "out"), "--header-only").stdout
    assert status["groups"][0]["members"] == ["page-faults"]
    assert ("contains samples with branch stack" in header) == shows_branches
    assert "cpu pmu capabilities: branches=32" in header


def test_libpfm4_is_not_resident_while_recording(scratch, launch, ticker):
    machine = Machine("intel", scratch)
    daemon = launch(f"[session-v]\nrun = -N -e inst_retired.any_p,INST_RETIRED:ANY_P:c=1 -p {ticker}\n", env=machine.env,
                    wrapper=machine.wrapper)
    worker = await_status(daemon, "v", state="recording")["worker_pid"]
    assert not any("libpfm" in Path(f"/proc/{p}/maps").read_text() for p in (daemon.process.pid, worker))


def listed(machine, *words):
    return {e["name"]: e for e in json.loads(machine.ctl("events", "--json", *words).stdout)["events"]}


def test_events_lists_each_kind(scratch):
    machine = Machine("intel", scratch)
    events = listed(machine)
    names = ("cycles", "LLC-load-misses", "cpu-clock", "cpu/mem-loads/", "inst_retired.any_p",
             "sched:sched_switch")
    assert [events[name]["kind"] for name in names] == "hardware cache software pmu vendor tracepoint".split()
    assert events["cpu/mem-loads/"]["description"] == "event=0xcd,umask=0x1,ldlat=3"
    assert not any(".unit" in name or ".scale" in name for name in events if "/" in name)
    available = run(*machine.wrapper, "cat", "/sys/kernel/tracing/available_events").stdout.split()
    assert set(listed(machine, "Tracepoint")) == set(available)
    assert list(listed(machine, " MEM-loads ")) == ["cpu/mem-loads/", "cpu/mem-loads-aux/"]
    assert machine.ctl("events", "sched:*_switch").stdout.split() == ["sched:sched_switch", "tracepoint"]
    assert "no event matches" in machine.ctl("events", "no-such-thing").stderr


def test_the_vendor_names_that_are_listed_are_taken(scratch):
    machine = Machine("amd", scratch)
    names = list(listed(machine, "vendor"))
    plan = json.loads(machine.ctl("record", "--dry-run", "--json", "-e", ",".join(names), "--", "true").stdout)
    assert len(names) > 100 and [group["leader"] for group in plan["groups"]] == names


def test_events_leaves_out_what_the_kernel_lacks(scratch):
    machine = Machine("bare", scratch)
    machine.env.update(LD_PRELOAD=str(BUILD / "tests/preload/lacking_kernel.so"), LACK="cache-misses",
                       LACK_ERRNO="2")
    events = listed(machine, "hardware")
    assert "cycles" in events and "cache-misses" not in events


PERF_DAEMON = """[daemon]
base={base}

[session-cycles]
run = -m 10M -e cycles --overwrite --switch-output -a -N

[session-sched]
run = -m 20M -e sched:sched_[sw][wa]* --overwrite --switch-output -a -N

[session-signal]
run = -e cpu-clock --switch-output=signal -a -N

[session-size]
run = -e sched:sched_switch --switch-output=30K --switch-max-files 2 -a -N

[session-time]
run = -e sched:sched_switch --switch-output=1s --switch-max-files=1 -a -N
"""


def test_the_configs_of_perf_daemons_manual(launch, scratch, ticker):
    daemon = launch(PERF_DAEMON.format(base=scratch / "base"), wrapper=with_tracefs(), state=scratch / "base")

    def sampling():
        sessions = ask(daemon, "status")["sessions"]
        return len(sessions) == 5 and all(any(g["samples"] for g in s["groups"]) for s in sessions)

    def sequence(name):
        return [int(path.name.split("-")[1].split(".")[0]) for path in daemon.files(name)]

    wait_for(sampling, "every session to sample", 60)
    wait_for(lambda: sequence("size")[:1] >= [2] and len(sequence("size")) == 2, "two later files by size", 60)
    wait_for(lambda: sequence("time")[:1] >= [2] and len(sequence("time")) == 1, "one later file by time", 60)
    waiting = ("cycles", "sched", "signal")
    assert not any(daemon.files(name) for name in waiting)
    daemon.process.send_signal(signal.SIGUSR2)
    wait_for(lambda: all(daemon.files(name) for name in waiting), "a file from each", 60)
    assert perf_samples(daemon.files("cycles")[0]) and perf_samples(daemon.files("signal")[0])
    assert f"prev_pid={ticker} " in perf("script", "-i", daemon.files("sched")[0]).stdout


@pytest.mark.parametrize("option", ["--switch-output-event sched:sched_switch", "--tail-synthesize",
                                    "-S", "--control fifo:ctl", "--threads=2", "--namespaces", "-u root"])
def test_an_option_that_we_lack_is_refused_by_name(scratch, option):
    (scratch / "conf").write_text(f"[daemon]\nbase=/opt/perfdata\n[session-a]\nrun = -a {option}\n")
    done = run(BUILD / "perfrecd", "--check-config", "--config", scratch / "conf", status=1)
    assert f"'{re.split('[ =]', option)[0]}' is not supported" in done.stderr

"""Runs our programs as a user would, and reads their files with stock perf."""

import collections
import json
import os
import re
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PERFRECD_BUILD", ROOT / "build"))
CTL = BUILD / "perfrecd-ctl"
PERF = os.environ.get("PERF", "perf")
FAULT_GROUP = "{page-faults,minor-faults}:S"

Sample = collections.namedtuple("Sample", "comm pid tid time period event symbol")


def workload(name):
    return BUILD / "tests" / "workloads" / name


def preload(name, **variables):
    """The environment that loads one of tests/preload."""
    library = BUILD / "tests" / "preload" / f"{name}.so"
    return {**os.environ, "LD_PRELOAD": str(library), **{k: str(v) for k, v in variables.items()}}


def run(*words, status=0, timeout=120, **options):
    """Runs a command, and checks its exit status unless that is None."""
    options.setdefault("errors", "replace")
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([str(w) for w in words], capture_output=True, timeout=timeout, **options)
    assert status in (None, done.returncode), f"{words}: exit {done.returncode}\n{done.stderr}"
    return done


def ctl(*words, **options):
    return run(CTL, *words, **options)


def perf(*words, **options):
    return run(PERF, *words, **options)


def make(*words):
    """Runs make on the build that is under test."""
    plain = {k: v for k, v in os.environ.items() if k not in ("MAKEFLAGS", "DESTDIR")}
    return run("make", "-C", ROOT, f"B={os.path.relpath(BUILD, ROOT)}", *words, env=plain, timeout=600)


def wait_for(condition, what, timeout=10):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return result


def sealed_files(directory):
    return sorted(Path(directory).glob("*.perf.data"))


SCRIPT_LINE = re.compile(r"\s*(.*?)\s+(-?\d+)/(-?\d+)\s+([\d.]+):\s+(\d+)\s+(\S+):\s+[0-9a-f]+ (.*)")


def perf_samples(path, *before):
    """One Sample for each event of each sample, as `perf script` sees the file alone."""
    fields = "comm,pid,tid,time,period,event,ip,sym"
    text = perf(*before, "script", "-i", path, "--ns", "-G", "-F", fields).stdout
    rows = (SCRIPT_LINE.fullmatch(line).groups() for line in text.splitlines())
    return [Sample(c, int(p), int(t), when, int(n), e, s) for c, p, t, when, n, e, s in rows]


def without_suffixes(name):
    """perf shows a compiler's copies of a function apart, where we take them for one."""
    return re.sub(r"\.(constprop|isra|part|lto_priv|llvm|cold)\.\d+", "", name)


def perf_lost_samples(path):
    """The sum of the file's LOST_SAMPLES records, as perf finds it."""
    report = perf("report", "-i", path, "--stdio", "--no-children", "-g", "none", "-s", "comm").stdout
    if total := re.search(r"Total Lost Samples: (\d+)", report):
        return int(total[1])
    # A file with no sample gets no report.
    text = perf("script", "-i", path, "-D").stdout
    return sum(int(n) for n in re.findall(r"LOST_SAMPLES.*lost samples :(\d+)", text))


def record(directory, *words, **options):
    """Runs `record`, and gives its status, which follows whatever the command printed."""
    text = ctl("record", "--json", "-o", directory, *words, **options).stdout
    return json.loads(text[text.rfind("\n{") + 1:])


def leader_samples(files):
    return [s for path in files for s in perf_samples(path) if s.event.startswith("page-faults")]


def fault_count(pid):
    """The kernel's own count for all the threads of a process."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[7]) + int(fields[9])


def cgroup_root():
    """Where the hierarchy that perf events use is mounted, or None."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    roots = [m[1] for m in mounts if m[2] == "cgroup" and "perf_event" in m[3]]
    roots += [m[1] for m in mounts if m[2] == "cgroup2"]
    return Path(roots[0]) if roots else None


class Faults:
    """The faults workload, held before it starts any task."""

    def __init__(self, *words, program=None):
        """program is a copy of the workload, or as a tuple any command that is held the same way."""
        command = program if isinstance(program, tuple) else (program or workload("faults"), "-w", *words)
        self.process = subprocess.Popen(
            [str(w) for w in command],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.pid = self.process.pid
        assert self.process.stdout.readline() == "ready\n"

    def go(self):
        self.process.stdin.write("\n")
        self.process.stdin.flush()

    def truth(self):
        """Waits for the tasks; gives {tid: (faults in hot_faults, faults in all)}."""
        rows = (line.split() for line in iter(self.process.stdout.readline, "done\n"))
        return {int(tid): (int(hot), int(every)) for tid, hot, every in rows}

    def close(self):
        self.process.stdin.close()
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


class Daemon:
    """A private perfrecd, with its socket, config and state in one directory."""

    def __init__(self, directory, config="", env=None, state=None, wrapper=(), build=None):
        self.socket = directory / "control"
        self.state = state or directory / "state"
        self.config = directory / "perfrecd.conf"
        self.log = directory / "log"
        self.config.write_text(config)
        self.env = env
        self.wrapper = wrapper
        self.build = build or BUILD
        self.process = None

    def launch(self):
        words = (*self.wrapper, self.build / "perfrecd", "--config", self.config,
                 "--socket", self.socket, "--state-dir", self.state)
        with open(self.log, "a") as log:
            self.process = subprocess.Popen([str(w) for w in words], env=self.env,
                                            stdin=subprocess.DEVNULL, stderr=log)
        wait_for(self._listens, "the daemon's socket")
        return self

    def _listens(self):
        assert self.process.poll() is None, self.log.read_text()
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(self.socket)):
                return False
            # A child of the daemon before may still hold that one's socket.
            maker, _, _ = struct.unpack("3i", probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
            return Path(f"/proc/{maker}").exists()

    def ctl(self, *words, **options):
        program = self.build / CTL.name
        return run(program if program.exists() else CTL, "--socket", self.socket, *words, **options)

    def json(self, *words, **options):
        return json.loads(self.ctl("--json", *words, **options).stdout)

    def files(self, name):
        return sealed_files(self.state / name)

    def end(self, how=signal.SIGTERM):
        """Signals the daemon, and gives its exit status."""
        self.process.send_signal(how)
        return self.process.wait(timeout=30)

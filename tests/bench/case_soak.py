"""Memory after long churn of processes, mappings, binaries, cgroups and JIT code, against that after a little.

One session records a cgroup with whole stacks and another the whole system, while the same churn runs inside that
cgroup and outside it. It runs in a pid namespace of its own, so that the only binaries to be saved are its own.
"""

import contextlib
import ctypes
import itertools
import json
import mmap
import os
import re
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

# The early level is taken once the bounded tables have filled, and the late one after thrice the churn.
EARLY, LATE, LOOKING = 35, 105, 10
GROWTH = 1.1
PERIOD = 0.04


def run():
    from harness import run as command
    return json.loads(command("unshare", "--pid", "--fork", "--mount-proc", sys.executable, "-B", __file__,
                              timeout=600).stdout)


def map_once(path, address):
    libc = ctypes.CDLL(None)
    with open(path) as file:
        libc.mmap(ctypes.c_void_p(address), ctypes.c_size_t(1), mmap.PROT_READ | mmap.PROT_EXEC, mmap.MAP_PRIVATE,
                  file.fileno(), ctypes.c_long(0))
    libc.munmap(ctypes.c_void_p(address), ctypes.c_size_t(1))


def churn(cgroup, elsewhere, folder):
    """Each round has a new cgroup, build and perf map, and eight new files mapped. Its process ends elsewhere."""
    from harness import run as command, workload
    image = workload("jit").read_bytes()
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", command("readelf", "-n", workload("jit")).stdout)[1])
    (cgroup / "cgroup.procs").write_text("0")
    began, ended = time.monotonic(), []
    signal.signal(signal.SIGTERM, lambda *_: ended.append(True))
    for n in itertools.takewhile(lambda _: not ended, itertools.count()):
        own, program = cgroup / f"round{n}", folder / f"program{n}"
        own.mkdir()
        program.write_bytes(image.replace(build_id, os.urandom(len(build_id))))
        program.chmod(0o755)
        with subprocess.Popen(program, stdin=subprocess.PIPE) as child:
            (own / "cgroup.procs").write_text(str(child.pid))
            # A process of the host may have the same pid, and a map of its own.
            perf_map = Path(f"/tmp/perf-{child.pid}.map")
            if is_ours := not perf_map.exists():
                perf_map.write_text(f"1000 {1 << 47:x} generated{n}\n")
            time.sleep(PERIOD / 4)
            (elsewhere / "cgroup.procs").write_text(str(child.pid))
        for i in range(8):
            program = program.rename(folder / f"library{n}.{i}")
            map_once(program, (1 << 33) + ((8 * n + i) << 16))
        program.unlink()
        if is_ours:
            perf_map.unlink()
        own.rmdir()
        time.sleep(max(0, began + n * PERIOD - time.monotonic()))


def private_mib(pid):
    """Library pages come and go with the page cache, and the rings have a fixed size."""
    from recorders import text_of
    return sum(map(int, re.findall(r"RssAnon:\s+(\d+)", text_of(f"/proc/{pid}/status")))) / 1024


def measure():
    from harness import Daemon
    from recorders import family, new_cgroup, resident_mib, row, scratch, text_of
    from scraping import free_port, page
    from stores import ENVIRONMENT, StandIn, section, write_keys
    from supervised import children

    def level(until):
        """Medians of each process's memory, as tables fill up and are swept all the time."""
        looks = []
        while time.monotonic() < began + until:
            page(port)
            time.sleep(0.5)
            if time.monotonic() > began + until - LOOKING:
                looks.append({name: (sum(map(resident_mib, pids)), sum(private_mib(each) for pid in pids
                                                                       for each in family(pid)))
                              for name, pids in parts.items()})
                looks[-1]["supervisor"] = (int(re.search(r"VmRSS:\s+(\d+)", text_of(f"/proc/{pid}/status"))[1]) / 1024,
                                           private_mib(pid))
        return {name: [statistics.median(look[name][i] for look in looks) for i in (0, 1)] for name in looks[0]}

    with contextlib.ExitStack() as stack:
        directory, store, port = stack.enter_context(scratch()), StandIn(), free_port()
        stack.callback(store.close)
        inside, outside, elsewhere = (stack.enter_context(new_cgroup(name)) for name in ("in", "out", "else"))
        config = section(store.url, write_keys(directory / "keys")) + f"[metrics]\nlisten = 127.0.0.1:{port}\n"
        daemon = Daemon(directory, config, env=ENVIRONMENT).launch()
        stack.callback(daemon.end)
        pid, common = daemon.process.pid, ("-F", 499, "--rotate-time", "2s", "--keep-files", 3, "--no-history")
        targets = {"cgroup": ("--cgroup", inside.name, "--call-graph", "auto"),
                   "system": ("-a", "-g", "--private-namespaces")}
        parts = {f"{name} worker": [daemon.json("start", "--name", name, *common, *words)["worker_pid"]]
                 for name, words in targets.items()}
        page(port)
        for name in ("metrics", "upload"):
            parts[name] = [each for each in children(pid) if f"perfrecd-{name}" in text_of(f"/proc/{each}/cmdline")]
        for cgroup in (inside, outside):
            (directory / cgroup.name).mkdir()
            process = subprocess.Popen([sys.executable, "-B", __file__, cgroup, elsewhere, directory / cgroup.name])
            stack.callback(process.wait)
            stack.callback(process.terminate)
        began = time.monotonic()
        early, late = level(EARLY), level(LATE)
        status = [daemon.json("status", name) for name in targets]
        assert all(each["restarts"] == 0 and each["binaries"]["saved"] > 500 for each in status), status

    return [*(row("soak", f"{name}, {kind} after {LATE} s", "MiB", [late[name][i]], f"after {EARLY} s",
                  [early[name][i]], limit)
              for name in late for i, kind, limit in ((0, "resident", GROWTH), (1, "private", None))),
            *(row("soak", f"{each['name']} worker, binaries saved", "count", [each["binaries"]["saved"]])
              for each in status),
            *(row("soak", f"{each['name']} worker, {what} in memory", "count", [count])
              for each in status for what, count in each["tracked"].items())]


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
    if sys.argv[1:]:
        churn(*map(Path, sys.argv[1:]))
    else:
        json.dump(measure(), sys.stdout)

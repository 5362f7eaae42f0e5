"""Months of rotations, in little time, leak nothing."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from harness import FAULT_GROUP, perf, wait_for
from supervised import ask, proc_status

ROTATIONS, WARM_UP = 10000, 1000


def footprint(pid):
    return int(proc_status(pid)["VmRSS"].split()[0]), len(os.listdir(f"/proc/{pid}/fd"))


def test_10000_rotations_leave_memory_and_descriptors_flat(launch, record_property):
    churn = subprocess.Popen(["sh", "-c", "while :; do /bin/true; done"])
    # In memory, as three syncs a file would take minutes on a disk.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as state:
        try:
            daemon = launch("[daemon]\nfree-floor = 0\n", state=Path(state))
            worker = daemon.json("start", "--name", "soak", "-e", FAULT_GROUP, "-c", 5, "-g",
                                 "-p", churn.pid, "--keep-files", 20,
                                 "--no-save-binaries")["worker_pid"]

            def samples_so_far():
                time.sleep(0.5)
                return ask(daemon, "status", name="soak")["groups"][0]["samples"]

            def level():
                """The least over two seconds, as a file, a sweep or a client may be open at any time."""
                looks = []
                for _ in range(40):
                    time.sleep(0.05)
                    looks.append(footprint(daemon.process.pid) + footprint(worker))
                return [min(column) for column in zip(*looks)]

            # Warm-up includes one file that is long enough to fill zstd's window and the buffers.
            wait_for(lambda: samples_so_far() > 20000, "a long file", 60)
            sealed = set()
            while len(sealed) < ROTATIONS:
                sealed.add(ask(daemon, "rotate", name="soak").get("file"))
                sealed.discard(None)
                if len(sealed) <= WARM_UP and len(sealed) % 500 == 0:
                    warm = level()
            # A summarizer may be at work for longer, while a descriptor that has leaked stays for good.
            wait_for(lambda: footprint(daemon.process.pid)[1] <= warm[1], "the supervisor's descriptors to close", 60)
            end = level()
            record_property("KiB and descriptors, of supervisor and worker", (warm, end))
            assert end[0] - warm[0] + end[2] - warm[2] <= 1024, (warm, end)
            assert end[3] <= warm[3], (warm, end)

            status = daemon.json("stop", "soak")
            assert status["restarts"] == 0 and status["groups"][0]["samples"] > 1000
            wait_for(lambda: len(daemon.files("soak")) == 20, "retention")
            perf("report", "--header-only", "-i", daemon.files("soak")[-1])
            assert daemon.end() == 0
        finally:
            churn.kill()
            churn.wait()

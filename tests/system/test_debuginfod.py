"""Debug files through libdebuginfod, from servers that each test starts on loopback."""

import http.server
import os
import re
import socket
import subprocess
import sys
import threading

import pytest

from harness import CTL, ctl, record, run, wait_for
from histories import without_files
from places import CLOCK, WORKLOADS, need, parse_folded, share, stacks
from supervised import descendants

# debuginfod cannot be told an address to listen on, so it gets a network with nothing but loopback.
ON_LOOPBACK = """
import fcntl, os, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
os.execvp(sys.argv[1], sys.argv[1:])
"""
PORT = 8002

pytestmark = pytest.mark.usefixtures("may_record")


def asking(scratch, port):
    return {**os.environ, "DEBUGINFOD_URLS": f"http://127.0.0.1:{port}/", "no_proxy": "*",
            "DEBUGINFOD_CACHE_PATH": str(scratch / "cache")}


@pytest.fixture
def stripped(scratch):
    """A program as a distribution ships it. Its debug files are in served/, two builds' with a part shared."""
    need("cc", "objcopy", "dwz")
    (scratch / "served").mkdir()
    for name, level in ("other", "-O1"), ("program", "-O2"):
        run("cc", level, "-g", "-Wl,--build-id", "-o", scratch / name, WORKLOADS / "inlined.c")
        run("objcopy", "--only-keep-debug", scratch / name, scratch / "served" / name)
    run("dwz", "-m", "shared", "-M", "/nowhere/shared", "program", "other", cwd=scratch / "served")
    run("objcopy", "--strip-all", scratch / "program")
    return scratch / "program"


@pytest.fixture
def out(scratch, stripped):
    record(scratch / "out", *CLOCK, "--call-graph", "auto", "--", stripped, 25)
    return scratch / "out"


@pytest.fixture
def beside_debuginfod(scratch, stripped):
    """Runs perfrecd-ctl in the network of a real server."""
    need("debuginfod", "unshare", "nsenter")
    if run("unshare", "-rn", "true", status=None).returncode:
        pytest.skip("needs user and network namespaces")
    with open(scratch / "log", "w") as log:
        server = subprocess.Popen(["unshare", "-rn", sys.executable, "-c", ON_LOOPBACK, "debuginfod", "-vvv", "-F",
                                   "-p", str(PORT), "-d", scratch / "index", scratch / "served"],
                                  stdout=log, stderr=log)
    try:
        wait_for(lambda: (scratch / "log").read_text().count(" atype=D") == 3, "debuginfod's index", 60)
        yield lambda *words: run("nsenter", "-t", server.pid, "-U", "-n", "--preserve-credentials", CTL, *words,
                                 env=asking(scratch, PORT))
    finally:
        server.kill()
        server.wait()


def test_names_lines_and_inlined_calls_come_from_the_server(scratch, out, beside_debuginfod):
    assert share(stacks(out), r";program\+0x\w+$") > 0.9
    assert share(parse_folded(beside_debuginfod("export", out, "-f", "folded").stdout), ";main;serve$") > 0.9
    beside_debuginfod("export", out, "--inline", "-o", scratch / "out.folded")
    assert share(parse_folded((scratch / "out.folded").read_text()), ";main;serve;(checkout;sixty|thirty|ten)$") > 0.9
    assert re.search(r"inlined\.c:\d+ +sixty", beside_debuginfod("report", out, "--by", "line", "--inline").stdout)
    assert "sixty" in beside_debuginfod("diff", out, out, "--inline").stdout


def test_the_server_names_summaries_whose_files_and_binary_are_gone(out, stripped, beside_debuginfod):
    expected = parse_folded(beside_debuginfod("export", out, "-f", "folded").stdout)
    ctl("summarize", out)
    stripped.unlink()
    summed = without_files(out)
    assert share(stacks(summed), r";program\+0x\w+$") > 0.9
    found = parse_folded(beside_debuginfod("export", summed, "-f", "folded").stdout)
    assert share(found, ";main;serve$") == share(expected, ";main;serve$") > 0.9


@pytest.fixture
def impostor(scratch, stripped):
    """Answers every request with another build's file, and notes the status of whoever is fetching."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.askers.append(descendants(os.getpid(), "perfrecd-fetch").values())
            body = (scratch / "served" / "other").read_bytes()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.askers = []
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def test_only_a_process_with_no_capabilities_asks_and_a_wrong_file_is_refused(scratch, stripped, impostor):
    env = asking(scratch, impostor.server_port)
    record(scratch / "out", *CLOCK, "--call-graph", "auto", "--", stripped, 25, env=env)
    assert not impostor.askers

    assert share(stacks(scratch / "out", "--inline", env=env), r";program\+0x\w+$") > 0.9
    assert impostor.askers
    for [status] in impostor.askers:
        assert [status[f"Cap{kind}"] for kind in ("Inh", "Prm", "Eff", "Amb")] == ["0" * 16] * 4
        assert status["NoNewPrivs"] == "1"


def test_a_server_that_is_down_is_reported_once(scratch, out):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        done = ctl("report", out, "--inline", env=asking(scratch, closed.getsockname()[1]))
    assert done.stderr.count("no debug files from DEBUGINFOD_URLS: Connection refused") == 1, done.stderr
    assert "Cure: install its debug package" in done.stdout

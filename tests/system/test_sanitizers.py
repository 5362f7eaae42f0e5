"""A report reaches the test from each kind of process, though the daemon just replaces that process."""

import os
import signal

from harness import wait_for
from sanitizers import REPORT
from scraping import free_port, page
from stores import await_upload, section, write_keys
from supervised import ask, children, is_gone


def crash(pid):
    os.kill(pid, signal.SIGSEGV)
    wait_for(lambda: is_gone(pid), "the crash", 60)


def test_the_reports_of_a_worker_its_parser_and_the_companions_are_seen(launch, faults, scratch, reports):
    port = free_port()
    upload = section(f"http://127.0.0.1:{free_port()}", write_keys(scratch / "keys"))
    daemon = launch(f"[metrics]\nlisten = {port}\n{upload}")
    page(port)
    await_upload(daemon, state="idle")
    companions = {each["name"]: each["pid"] for each in ask(daemon, "status")["companions"]}
    worker = daemon.json("start", "-e", "page-faults:u", "-p", faults().pid)["worker_pid"]
    (parser,) = children(worker)

    for pid in (parser, worker, companions["perfrecd-metrics"]):
        crash(pid)
        assert "Sanitizer: SEGV" in reports.take()
    daemon.log.write_text("")
    crash(companions["perfrecd-upload"])
    assert REPORT.search(log := daemon.log.read_text()) and "Sanitizer: SEGV" in log
    daemon.log.write_text("")

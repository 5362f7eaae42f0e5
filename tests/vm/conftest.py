"""Boots each guest once, side by side, for the scenarios of the tests that were selected."""

import collections
import concurrent.futures
import os
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "system"))

import harness
import lab
import skips


def pytest_configure(config):
    config.pluginmanager.register(skips)


@pytest.fixture(scope="session")
def boots(request):
    scenarios = collections.defaultdict(dict)
    for item in request.session.items:
        if "out" in item.fixturenames:
            guest, name = item.callspec.params["out"]
            scenarios[guest][name] = None
    # The slowest go first, so that none is left to run alone at the end.
    guests = sorted(scenarios, key=lambda guest: (guest.systemd, guest.cpus), reverse=True)
    pool = concurrent.futures.ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 4))
    yield {guest: pool.submit(lab.boot, guest, list(scenarios[guest])) for guest in guests}
    pool.shutdown(cancel_futures=True)


@pytest.fixture
def out(request, boots):
    guest, name = request.param
    work = boots[guest].result()
    outcome = lab.Outcome(guest, work / "out" / name)
    if not (outcome.path / "exit").exists():
        pytest.fail(f"{name} did not end:\n{(work / 'console').read_text(errors='replace')}", False)
    if outcome.number("exit"):
        last = "\n".join(outcome.text("trace").splitlines()[-30:])
        pytest.fail(f"{name} failed; its files are in {outcome.path}\n{last}", False)
    return outcome


@pytest.fixture(params=lab.JUDGES)
def judge(request, monkeypatch):
    """Runs the test once with each perf."""
    monkeypatch.setattr(harness, "PERF", lab.JUDGES[request.param])

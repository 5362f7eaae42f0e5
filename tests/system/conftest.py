import os
import shutil
import tempfile
from pathlib import Path

import pytest

import harness
import sanitizers
import sessions
import skips

# These need a build that only their own make target gives.
NEEDS = {"test_sanitizers.py": "PERFRECD_SANITIZER", "test_compatibility.py": "PERFRECD_RELEASED",
         "test_compatibility_sent.py": "PERFRECD_RELEASED"}
collect_ignore = [name for name, variable in NEEDS.items() if variable not in os.environ]
REPORTS = pytest.StashKey()
# Distributions set it, and no test may ask a server that it did not start.
os.environ.pop("DEBUGINFOD_URLS", None)


def pytest_configure(config):
    config.pluginmanager.register(skips)
    # Before the tests are imported, as some copy the environment then.
    if sanitizers.SANITIZER:
        reports = config.stash[REPORTS] = sanitizers.Reports()
        os.environ.update(reports.environment())
        config.add_cleanup(reports.close)


@pytest.fixture(autouse=True)
def reports(request):
    """Fails a test during which a sanitizer has reported on any process."""
    found = request.config.stash.get(REPORTS, None)
    yield found
    if found and (text := found.take()):
        pytest.fail(text, pytrace=False)


@pytest.fixture
def scratch():
    """A directory whose path is short enough for a socket."""
    path = Path(tempfile.mkdtemp(prefix="perfrecd-"))
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture
def root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


@pytest.fixture
def cgroup(root):
    """An empty cgroup of our own, named as a service's is."""
    if not harness.cgroup_root() or not os.access(harness.cgroup_root(), os.W_OK):
        pytest.skip("no writable cgroup hierarchy")
    path = harness.cgroup_root() / f"perfrecd-test-{os.getpid()}.service"
    path.mkdir()
    yield path
    path.rmdir()


@pytest.fixture(scope="session")
def may_record():
    if os.geteuid() != 0 and int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 1:
        pytest.skip("needs root, or kernel.perf_event_paranoid of 1 or less")


@pytest.fixture
def launch(scratch, may_record):
    """Starts private daemons, and ends them after the test."""
    daemons = []

    def start(config="", **options):
        directory = scratch / f"d{len(daemons)}"
        directory.mkdir()
        daemons.append(harness.Daemon(directory, config, **options))
        return daemons[-1].launch()

    yield start
    for each in daemons:
        if each.process.poll() is None:
            each.end()
    for each in daemons:
        log = each.log.read_text(errors="replace") if each.log.exists() else ""
        assert not sanitizers.REPORT.search(log), log


@pytest.fixture
def daemon(launch):
    return launch()


@pytest.fixture
def faults():
    """Starts held faults workloads, and ends them after the test."""
    started = []

    def start(*words, **options):
        started.append(harness.Faults(*words, **options))
        return started[-1]

    yield start
    for each in started:
        each.close()


@pytest.fixture
def on_demand():
    started = sessions.OnDemand()
    yield started
    started.close()

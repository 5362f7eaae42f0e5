"""Under CI a test may skip only for one of these reasons. Any other skip there is a failure."""

import os
import re

import pytest

ALLOWED = {
    "there is no corpus at": "the public files are kept outside the project",
    "needs the release's commit in git's history": "a clone may be shallow",
    "the sandbox is switched off": "sanitizers cannot report from inside it",
    "a sanitizer has its own malloc": "so no allocation can be made to fail",
    "this machine has no breakpoint registers": "some hypervisors give none",
    "needs a counter that cannot sample": "only x86 has the msr PMU",
    "needs FUSE": "containers often have no /dev/fuse",
    "the host has no ::1": "containers often have no IPv6",
}


def need_inherited_reads():
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 12):
        pytest.skip("needs Linux 6.12, for inherited reads")


def judge(report):
    if report.skipped and os.environ.get("CI") and not report.longrepr[2].removeprefix("Skipped: ").startswith(
            tuple(ALLOWED)):
        report.outcome = "failed"
        report.longrepr = f"{report.longrepr[2]}. Under CI only the reasons in tests/system/skips.py count."


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    judge((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    judge((yield).get_result())

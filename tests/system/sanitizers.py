"""Collects the reports of every process of a build with sanitizers, however that process ends."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from harness import ROOT

# asan or tsan, when `make test-asan` or `make test-tsan` runs the tests.
SANITIZER = os.environ.get("PERFRECD_SANITIZER")
REPORT = re.compile(r"\w+Sanitizer|runtime error:|==\d+==ERROR|ERROR: Can't open file")
# The search for leaks says this if a thread ends under it, as when its process is killed. It is no finding.
CUT_SHORT = re.compile(r"==\d+==Unable to get registers from thread \d+\.\n")


class Reports:
    def __init__(self):
        self.directory = Path(tempfile.mkdtemp(prefix="perfrecd-reports-"))
        # Some tests run programs as another user.
        self.directory.chmod(0o1777)
        # The uploader may write no file here, so its reports go to the daemon's log. Nor may it
        # trace itself, as the search for leaks does.
        (self.directory / "perfrecd-upload.options").write_text("log_path=stderr detect_leaks=0\n")
        self.suppressions = shutil.copy(ROOT / "tests/sanitizers/leaks.supp", self.directory)

    def environment(self):
        options = f"log_path={self.directory}/report:include_if_exists={self.directory}/%b.options"
        return {"ASAN_OPTIONS": f"handle_abort=1:{options}", "TSAN_OPTIONS": f"handle_abort=1:{options}",
                "UBSAN_OPTIONS": f"print_stacktrace=1:{options}",
                "LSAN_OPTIONS": f"suppressions={self.suppressions}:print_suppressions=0",
                # In its sandbox a parser could not open the file for its report.
                "PERFRECD_NO_SANDBOX": "1"}

    def take(self):
        """The text of those that have come since the last call."""
        paths = list(self.directory.glob("report.*"))
        text = "".join(path.read_text(errors="replace") for path in paths)
        for path in paths:
            path.unlink()
        return CUT_SHORT.sub("", text)

    def close(self):
        shutil.rmtree(self.directory)

"""The Rubies to record."""

import shutil
from pathlib import Path

import pytest

from harness import BUILD

VERSIONS = ["debian", "3.2", "3.3", "3.4", "4.0"]
# conda-forge builds 3.2 without a JIT.
COMPILING = ["debian --yjit", "3.3 --yjit", "3.4 --yjit", "4.0 --yjit", "4.0 --zjit"]


def ruby(version, program="ruby"):
    path = Path(shutil.which(program, path="/usr/bin") or "/none") if version == "debian" else \
        BUILD / "rubies" / version / "bin" / program
    if not path.exists():
        pytest.skip(f"needs {program} ({version}), which `make test-runtimes` installs")
    return path


def is_ruby(frame):
    return frame.binary.startswith("[ruby-")

"""The builds of Node.js to record."""

import shutil
from pathlib import Path

import pytest

from harness import BUILD

NODES = BUILD / "nodes"
# conda-forge's have V8 in a shared library. The system's may have it in the program.
VERSIONS = ["system", "20", "22", "24", "26"]


def node(version):
    path = Path(shutil.which("node") or "/usr/bin/node") if version == "system" else NODES / version / "bin" / "node"
    if not path.exists():
        pytest.skip(f"needs Node.js {version}, which `make runtimes` installs")
    return path

"""What it costs to read each interpreter's frames, in the workload whose split the tests know."""

import sys

import pytest

from frames import WORKLOADS
from nodes import node
from phps import php
from pythons import python
from rubies import ruby
from runtime_cost import runtime_cost

SECONDS = 120
# The name, what finds the interpreter, its versions, and the workload.
LOADS = (
    ("Python", python, ("debian",), "split.py"),
    ("PHP", php, ("8.2", "8.5"), "split.php"),
    ("Ruby", ruby, ("debian", "4.0"), "split.rb"),
    ("Node.js", node, ("20", "26"), "split.js"),
)


def run() -> list[dict]:
    rows = []
    for name, find, versions, workload in LOADS:
        for version in versions:
            try:
                rows += runtime_cost(f"runtimes, {name} {version}", [find(version), WORKLOADS / workload, SECONDS])
            except pytest.skip.Exception as missing:
                print(f"skipping runtimes, {name} {version}: it {missing}", file=sys.stderr)
    return rows

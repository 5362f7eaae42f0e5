"""One cluster serves all the tests, and runs the manifest as it is shipped."""

import sys
from pathlib import Path

import pytest

sys.path += [str(Path(__file__).resolve().parents[1] / folder) for folder in ("system", "vm")]

import cluster  # noqa: E402
from harness import ROOT  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def deployed():
    with cluster.cluster():
        applied = cluster.kubectl("apply", "--validate=strict", "-f", ROOT / "conf" / "kubernetes")
        assert not applied.stderr
        cluster.kubectl("rollout", "status", "-n", "perfrecd", "ds/perfrecd")
        yield

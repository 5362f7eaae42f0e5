"""A skip cannot keep CI green."""

import os
import sys
from pathlib import Path

import pytest

from harness import run

IN_A_TEST = "def test(): pytest.skip({!r})"
IN_A_FIXTURE = "@pytest.fixture\ndef needed(): pytest.skip({!r})\ndef test(needed): pass"
IN_A_MODULE = "pytest.skip({!r}, allow_module_level=True)"


@pytest.mark.parametrize("source", [IN_A_TEST, IN_A_FIXTURE, IN_A_MODULE], ids=["test", "fixture", "module"])
def test_under_ci_a_skip_that_is_not_listed_fails(scratch, source):
    def passes(reason):
        (scratch / "test_skip.py").write_text("import pytest\n" + source.format(reason))
        (scratch / "test_other.py").write_text("def test(): pass")
        env = {**os.environ, "CI": "true", "PYTHONPATH": str(Path(__file__).parent), "PYTHONDONTWRITEBYTECODE": "1"}
        return not run(sys.executable, "-m", "pytest", "-p", "skips", scratch, env=env, status=None).returncode

    assert passes("the host has no ::1") and not passes("needs SeaweedFS")

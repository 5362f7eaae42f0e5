"""Names stay right when there are more symbols than are kept in memory."""

import os
import resource

import pytest

from harness import CTL, run
from histories import delete_files, summarize
from many_programs import build_model, samples_by_function, take_turns
from sessions import report


@pytest.fixture(params=["binaries", "generated code"])
def expected(request, scratch):
    return take_turns(scratch, 4, build_model(scratch) if request.param == "binaries" else None, samples=1000)


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))


def test_names_with_and_without_room_for_a_temporary_file(scratch, expected):
    for options in ({}, {"env": {**os.environ, "TMPDIR": "/nonexistent"}}, {"preexec_fn": limit_file_size}):
        assert samples_by_function(report(scratch, "--limit", 0, **options)) == expected

    # Under systemd, the summarizer can write only in its session's directory.
    run("strace", "-f", "-e", "trace=unlink,unlinkat", "-o", scratch / "calls", CTL, "summarize", scratch)
    assert "/.history/perfrecd-" in (scratch / "calls").read_text()
    assert not list(scratch.glob(".history/perfrecd-*")) and not summarize(scratch)["files"]
    delete_files(scratch)
    assert samples_by_function(report(scratch, "--limit", 0)) == expected

"""The config, as people write and save it."""

import json
import re

import pytest

from harness import BUILD, ROOT, ctl, run, sealed_files
from histories import session
from sessions import report
from supervised import QUIET, await_status, sweep

CLEAN = """[daemon]
total-size = 2G
free-floor = 10%
[session-web]
run = --group '{page-faults,minor-faults}:S' -c 100 --keep-size 1G
[session-DB]
run = -e cpu-clock -g
"""
SESSIONS = [
    {"name": "web",
     "options": ["--group", "{page-faults,minor-faults}:S", "-c", "100", "--keep-size", "1G"]},
    {"name": "DB", "options": ["-e", "cpu-clock", "-g"]},
]
VARIANTS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "blank-lines": "\n" + CLEAN.replace("\n", "\n\n \t\n"),
    "no-last-newline": CLEAN.rstrip(),
    "letter-case": re.sub(r"run|total-size|daemon|session", lambda m: m[0].upper(), CLEAN),
    "underscores": CLEAN.replace("total-size", "total_size"),
    "indented": re.sub(r"(?m)^(?=\w)", "\t", CLEAN),
    "no-spaces": CLEAN.replace(" = ", "="),
    "no-break-spaces": CLEAN.replace(" ", "\u00a0"),
    "long-line": CLEAN.replace(" -c", " " * 2000 + "-c"),
    "long-comment": "# " + "it's long " * 200 + "\n" + CLEAN,
    "comments": CLEAN.replace("\n", " # don't mind me\n; or me\n"),
    "continued": CLEAN.replace(" -c", " \\\r\n   -c"),
    "quoted": CLEAN.replace("-e cpu-clock -g", '"-e cpu-clock -g"').replace("2G", "'2 GiB'"),
    "other-programs": CLEAN + "[metrics]\nlisten = 9000\n[colors]\ntop = red\n"
                              "[upload]\nendpoint = http://127.0.0.1:1\nbucket = profiles\n",
}


def check(scratch, text, status=0):
    path = scratch / "conf"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return run(BUILD / "perfrecd", "--check-config", "--config", path, status=status)


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_give_the_same_sessions(scratch, variant):
    config = json.loads(check(scratch, VARIANTS[variant]).stdout)
    assert config["sessions"] == SESSIONS
    assert (config["total_size"], config["free_floor_percent"]) == (2 << 30, 10)


@pytest.mark.parametrize("text, line, cause", [
    ("run = -a\n", 1, "before any [section]"),
    ("[daemon]\n\nbase\n", 3, "key = value"),
    ("[daemon]\nbase = here\n", 2, "absolute"),
    ("[daemon]\ntotal-size = much\n", 2, "much"),
    ("[daemon]\nfree-floor = 101%\n", 2, "101%"),
    ("[daemon]\nkeep = 1\n", 2, "unknown key 'keep'"),
    ("[daemon\n", 1, "heading"),
    ("[sesion-a]\nrun = -a\n", 1, "unknown section"),
    ("[session-a/b]\nrun = -a\n", 1, "session name"),
    ("[session-a]\n[session-b]\nrun = -a\n", 1, "has no 'run"),
    ("[session-a]\nrun = -a\n[session-a]\nrun = -g\n", 3, "line 2"),
    ("[session-a]\nrun = -a\n  -e {a,b}:S\n", 3, "backslash"),
    ("[session-a]\r\nrun = -a \\\r\n -g\r\n[session-b]\r\nrun = --aio\r\n", 5, "--aio"),
    ("[session-a]\nrun = -a sleep 1\n", 2, "sleep"),
    ("[record]\ncall-graph = dwarf\n", 2, "record.call-graph"),
    pytest.param("[daemon]\nbase = /" + "x" * 70000, 2, "longer than", id="too-long"),
    pytest.param(CLEAN.encode("utf-16"), 1, "UTF-16", id="utf-16"),
])
def test_errors_name_the_line(scratch, text, line, cause):
    message = check(scratch, text, status=1).stderr
    assert f"conf:{line}: " in message and cause in message


def test_the_longest_name_is_not_cut(scratch):
    name = "n" * 64
    assert json.loads(check(scratch, f"[session-{name}]\nrun=\n").stdout)["sessions"][0]["name"] == name


def test_the_example_is_valid_and_shows_the_defaults(scratch):
    example = (ROOT / "conf" / "perfrecd.conf").read_text()
    everything = json.loads(check(scratch, re.sub(r"(?m)^#(?! \S)", "", example)).stdout)
    assert [s["name"] for s in everything["sessions"]] == ["system", "web", "ipc", "flight"]
    assert {**everything, "base": None, "sessions": []} == json.loads(check(scratch, "").stdout)


@pytest.mark.parametrize("words", [
    "start --keep-age 7", "start --keep-age 1d12", "start --keep-age 3M", "start --keep-history 30",
    "start --keep-size=1.5", "record -o . --keep-size 500", "summarize . --keep-history 30",
    "fleet-init clickhouse://127.0.0.1:1 --dry-run --keep 100000"])
def test_a_limit_that_deletes_needs_its_unit(scratch, words):
    said = ctl("--socket", scratch / "none", *words.split(), status=2, cwd=scratch, timeout=10).stderr
    assert "--keep" in said and "no clear unit" in said


def test_zero_needs_none(scratch):
    config = "[daemon]\ntotal-size = 0\nfree-floor = 0\n[session-a]\nrun = --keep-age 0 --keep-size 0 --keep-history 0\n"
    assert not check(scratch, config).stderr


@pytest.mark.parametrize("origin", ["client", "config"])
def test_a_kept_limit_with_no_unit_deletes_nothing_and_says_so(scratch, launch, on_demand, origin):
    words = [*map(str, QUIET), "-p", str(on_demand.pid)]
    bare = ["--keep-age", "0.001", "--keep-size", "2", "--keep-history", "30"]
    daemon = launch()
    daemon.ctl("start", "--name", "s", *words)
    daemon.ctl("rotate", "s")
    daemon.end()
    if origin == "client":
        path = daemon.state / ".sessions/s.json"
        path.write_text(json.dumps({**json.loads(path.read_text()), "options": words + bare}))
    else:
        daemon.config.write_text(f"[daemon]\ntotal-size = 20\nfree-floor = {1 << 60}\n"
                                 f"[session-s]\nrun = {' '.join(words + bare)}\n")
    before = daemon.files("s")
    await_status(daemon.launch(), "s", state="recording")
    on_demand.do("fault", 10)
    sealed = [daemon.ctl("rotate", "s").stdout.strip() for _ in range(3)]
    sweep(daemon)
    assert list(map(str, daemon.files("s"))) == [*map(str, before), *sealed]
    assert daemon.json("status", "s")["history"]["limit_bytes"] != 30

    told = [daemon.log.read_text(), daemon.ctl("status").stdout]
    for text in (*told, daemon.ctl("status", "s").stdout):
        assert "deletes nothing" in text and "--keep-age 0.001, --keep-size 2, --keep-history 30" in text
    if origin == "config":
        for text in (*told, daemon.ctl("reload").stdout, check(scratch, daemon.config.read_text()).stderr):
            assert "total-size = 20 in line 2" in text and "free-floor" in text


def test_so_does_one_that_a_folder_s_summaries_have_kept(scratch):
    folder = session(scratch / "web", [0])
    ctl("summarize", folder, "--keep-history", "30B")
    session(folder, [86400 * day for day in range(1, 5)], first=2)
    expected = report(folder)["samples"]
    assert "deletes nothing" in ctl("summarize", folder).stderr
    for path in sealed_files(folder):
        path.unlink()
    assert report(folder)["samples"] == expected

"""changes, on made-up days whose every change is planted, and the walk-through of docs/analysis.md."""

import datetime
import json
import os
import random
import re
import shlex

import pytest

from harness import ROOT, ctl, record, workload
from histories import delete_files
from made_up import EPOCH, Named
from sessions import SessionFile

USUAL = {"main;serve;parse": 30, "main;serve;reply": 30, "main;serve;log": 5, "main;serve;log;lock": 2,
         "main;serve;reply;compress": 3, "main;collect": 30}


def changes(*words):
    return json.loads(ctl("changes", "--json", *words).stdout)


def minute_of(text):
    return (datetime.datetime.fromisoformat(text[:19] + "+00:00").timestamp() - EPOCH) / 60


def write_minutes(path, minutes, mix, each=60, seed=1, counts=lambda minute, stack: (1, 1), hit=Named.hit, **options):
    """mix(minute) gives the weight of each stack."""
    chance, recording = random.Random(seed), Named(**options)
    for minute in minutes:
        weights = mix(minute)
        for i, stack in enumerate(chance.choices(list(weights), list(weights.values()), k=each)):
            hit(recording, 60 * (minute + i / each), stack, counts(minute, stack))
    return recording.save(path)


def test_one_minute_of_a_day_is_found(scratch):
    path = write_minutes(scratch / "day.data", range(1440), lambda m: {**USUAL, "main;rehash": 100 * (m == 777)}, 40)
    result = changes(path)
    (change,) = result["changes"]
    assert (result["step"], change["function"], change["ongoing"], change["deploy"]) == (60, "rehash", False, None)
    assert (minute_of(change["since"]), minute_of(change["until"]), change["before"]) == (777, 778, 0)
    assert change["after"] == pytest.approx(0.5, abs=0.2)
    assert "Nothing changed by more than noise" in ctl("changes", path, "--until", f"@{EPOCH + 60 * 700}").stdout


@pytest.fixture(scope="module")
def tuesday(tmp_path_factory):
    """Version 7 comes at 14:40 on Tuesday 2026-03-03, and from then on log() calls compress() too."""
    folder = tmp_path_factory.mktemp("tuesday") / "web"
    folder.mkdir()
    start = 2 * 1440
    for version, minutes, extra in (("6", range(-60, 40), 0), ("7", range(40, 70), 40)):
        write_minutes(folder / f"{version}.data", [start + m for m in minutes],
                      lambda _: {**USUAL, "main;serve;log;compress": extra}, 200, labels={"version": version})
    return folder


def test_a_change_names_the_deploy_before_it(tuesday):
    result = changes(tuesday)
    first, *others = result["changes"]
    assert (first["function"], minute_of(first["since"]) - 2 * 1440, first["ongoing"]) == ("compress", 40, True)
    assert (first["before"], first["after"]) == (pytest.approx(0.03, abs=0.01), pytest.approx(43 / 140, abs=0.02))
    assert first["deploy"] == {"time": first["since"], "label": "version", "program": None, "from": "6", "to": "7"}
    assert result["deploys"] == [first["deploy"]]
    assert others and {change["follows"] for change in others} == {"compress"}
    assert [c["function"] for c in changes(tuesday, "--min-change", "20%")["changes"]] == ["compress"]
    assert '"share",0.0' in ctl("changes", tuesday, "--csv").stdout


def test_the_walk_through(tuesday):
    """Runs each command of it, and finds each line that it shows."""
    section = re.search(r"## It was slow last Tuesday\n(.*?)\n## ", (ROOT / "docs/analysis.md").read_text(), re.S)[1]
    steps = re.findall(r"```console\n\$ perfrecd-ctl (.*?)\n(.*?)```", section, re.S)
    assert [command.split()[0] for command, _ in steps] == ["timeline", "changes", "diff", "report"]
    for command, shown in steps:
        said = ctl(*shlex.split(command), cwd=tuesday.parent, env={**os.environ, "TZ": "UTC", "LC_ALL": "C.UTF-8"})
        assert shown and all(f"\n{line}" in said.stdout for line in shown.splitlines()), said.stdout
        assert ("after version 6 -> 7" in said.stdout) == command.startswith("changes")


def test_a_ratio_that_moves_is_found(scratch):
    def counts(minute, stack):
        return (1000, 2000 if stack.endswith("parse") and 20 <= minute < 30 else 500)

    events = [("cycles", 0, 0, 11), ("instructions", 0, 1, 12)]
    path = write_minutes(scratch / "a.data", range(60), lambda _: USUAL, 200, counts=counts, events=events)
    assert not changes(path)["changes"], "instructions were only read, so their split by code is an estimate"
    write_minutes(path, range(60), lambda _: USUAL, 200, counts=counts, hit=Named.hit_apart, events=events)
    (change,) = changes(path)["changes"]
    assert (change["function"], change["ratio"]) == ("parse", {"name": "IPC", "before": 0.5, "after": 2})
    assert (minute_of(change["since"]), minute_of(change["until"])) == (20, 30)


def test_a_new_build_is_a_deploy_in_files_and_in_summaries(scratch, may_record):
    """One program's name runs as two builds, and only the second has first_phase()."""
    for folder, name in (("old", "faults"), ("new", "phases")):
        (scratch / folder).mkdir()
        (scratch / folder / "app").write_bytes(workload(name).read_bytes())
        (scratch / folder / "app").chmod(0o755)
    record(scratch / "out", "-e", "cpu-clock", "-F", 2000, "--", "sh", "-c",
           f"{scratch}/old/app -m -n 100000 -s 1; {scratch}/new/app 400")
    result = changes(scratch / "out")
    (deploy,) = result["deploys"]
    assert (deploy["label"], deploy["program"]) == ("build", "app") and deploy["from"] != deploy["to"]
    phases = {c["function"]: c for c in result["changes"] if c["after"] > c["before"] + 0.5}
    assert phases["first_phase"]["deploy"] == deploy
    assert phases["first_phase"]["since"] < phases["second_phase"]["since"] < phases["third_phase"]["since"]
    ctl("summarize", scratch / "out")
    for path in (scratch / "out").glob("*.perf.data"):
        path.unlink()
    done = ctl("timeline", "--json", scratch / "out", "--by", "label:build", "--label", "program=app")
    assert {row["label:build"] for row in json.loads(done.stdout)["series"]} == {deploy["from"], deploy["to"]}


class NamedSessionFile(Named, SessionFile):
    pass


def test_summaries_give_the_changes_that_the_files_gave(scratch):
    chance = random.Random(1)
    for hour in range(3):
        file = NamedSessionFile(3600 * hour)
        for minute in range(60 * hour, 60 * hour + 60):
            weights = {**USUAL, "main;serve;rehash": 100 * (minute == 77)}
            for i, stack in enumerate(chance.choices(list(weights), list(weights.values()), k=40)):
                file.hit(60 * minute + 1.5 * i, stack)
        file.seal(scratch, hour + 1)
    wanted = changes(scratch)["changes"]
    assert [(c["function"], minute_of(c["since"]), minute_of(c["until"])) for c in wanted] == [("rehash", 77, 78)]
    ctl("summarize", scratch)
    delete_files(scratch)
    assert changes(scratch)["changes"] == wanted
    assert changes(scratch, "--children")["changes"][0]["function"] == "rehash"
    short = changes(scratch, "--since", f"@{EPOCH + 60 * 73}", "--until", f"@{EPOCH + 60 * 81}")
    assert (short["step"], short["changes"][0]["since"]) == (60, wanted[0]["since"])

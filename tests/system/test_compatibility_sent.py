"""What the releases sent to ClickHouse and to a bucket answers as it did, and today's sender goes on from there."""

import json
import os
import shutil
from pathlib import Path

import pytest

import fleets
import histories
from fleets import catch_up
from harness import BUILD, run, wait_for, workload
from sessions import between, hot, report
from stores import ENVIRONMENT, StandIn, await_upload, section, write_keys

FORMAT_1, FORMAT_2 = (Path(os.environ["PERFRECD_RELEASED"] + suffix) / "build" for suffix in ("", "-2"))
if not (FORMAT_2 / "perfrecd").exists():
    pytest.skip("needs the release's commit in git's history", allow_module_level=True)

QUESTIONS = [(), ("--children",), ("--by", "host"), ("--by", "stack"), between(600, 4020), between(3600, 7200)]


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    with fleets.running(fleets.shards(tmp_path_factory.mktemp("servers"), 2)) as started:
        yield started


def add_minutes(folder, minutes, build):
    histories.session(folder, [60 * n for n in minutes], host=folder.parent.name, seed=str((folder, minutes)),
                      first=minutes[0] + 1)
    run(build / "perfrecd-ctl", "summarize", folder)


def answers(build, *sources):
    results = (json.loads(run(build / "perfrecd-ctl", "report", "--json", "--limit", 0, *sources, *words).stdout)
               for words in QUESTIONS)
    return [(result["samples"], result["lost"], result["since"], result["until"],
             [{key: row[key] for key in row if key != "ratios"} for row in result["rows"]]) for result in results]


@pytest.mark.parametrize("count", [1, 2], ids=["one server", "two shards"])
def test_tables_of_format_2_answer_the_same_and_take_more(shards, scratch, count):
    database, cluster = f"old{count}", ("--cluster", fleets.CLUSTER) * (count - 1)
    url, folders = shards[0].url(database), [scratch / host / "s" for host in ("alpha", "beta")]
    for server in shards[:count]:
        run(FORMAT_2 / "perfrecd-ctl", "fleet-init", server.url(database), *cluster, "--keep", "30d")
    for folder in folders:
        add_minutes(folder, range(80), FORMAT_2)
        catch_up(folder.parent, url, folder.parent.name, FORMAT_2)
    assert answers(BUILD, url) == answers(FORMAT_2, url) == answers(BUILD, *folders)
    assert report(url)["samples"] == 2 * 80 * 40

    # The upgrade finds minutes unsent, in the middle of an hour.
    for folder in folders:
        add_minutes(folder, range(80, 90), FORMAT_2)
        add_minutes(folder, range(90, 125), BUILD)
        assert catch_up(folder.parent, url, folder.parent.name)["sent_minutes"] == 125
    assert answers(BUILD, url) == answers(BUILD, *folders)
    assert json.loads(run(FORMAT_2 / "perfrecd-ctl", "report", "--json", url).stdout)["samples"] == 2 * 125 * 40
    assert report(url)["samples"] == 2 * 125 * 40 and report(url)["read_from"]["summaries"] == 2 * (2 + 5)

    for server in shards[:count]:
        result = run(BUILD / "perfrecd-ctl", "fleet-init", "--json", server.url(database), *cluster).stdout
        assert json.loads(result)["keep_days"] == 30
    for folder, lost in zip(folders, (".upload", "s/.history")):
        shutil.rmtree(folder.parent / lost)
        run(BUILD / "perfrecd-ctl", "summarize", folder)
        catch_up(folder.parent, url, folder.parent.name)
    assert answers(BUILD, url) == answers(BUILD, *folders)


@pytest.mark.parametrize("old, settings", [(FORMAT_1, {}), (FORMAT_2, {}), (FORMAT_2, {"hosts_folder": "hosts"})],
                         ids=["format-1", "format-2", "format-2 with hosts-folder"])
def test_a_bucket_and_its_ledger_go_on(scratch, launch, faults, old, settings):
    def record(count):
        load = faults("-t", 1, "-n", count, program=program)
        daemon.ctl("start", "--name", "s", "-e", "page-faults:u", "-c", 1, "-p", load.pid)
        load.go()
        load.truth()
        daemon.ctl("stop", "s")
        wait_for(lambda: program.read_bytes() in dict(store.objects).values(), "the binary", 30)
        await_upload(daemon, state="idle", uploaded_files=len(daemon.files("s")), backlog_binaries=0)
        daemon.end()

    program = Path(shutil.copy(workload("faults"), scratch / "app"))
    with fleets.running([StandIn()]) as (store,):
        daemon = launch(section(store.url, write_keys(scratch / "keys"), prefix="prod", host="web", **settings),
                        env=ENVIRONMENT, build=old)
        record(300)
        before, sent = dict(store.objects), len(store.requests)
        daemon.build = BUILD
        daemon.launch()
        record(500)
        again = {request.path for request in store.requests[sent:]} & {f"/profiles/{name}" for name in before}
        assert not [path for path in again if path.endswith((".perf.data", "/elf"))]
        assert before.items() <= store.objects.items()
        assert len({Path(name).parent for name in store.objects if name.endswith(".perf.data")}) == 1
        program.unlink()
        shutil.rmtree(daemon.state)
        copy = store.copy_to(scratch / "copy") / "prod"
    assert hot(report(copy, "--host", "web")) == 800
    assert hot(json.loads(run(old / "perfrecd-ctl", "report", "--json", copy).stdout)) == 800

"""What the last release wrote, and what was built against it, works with today's programs."""

import json
import os
import random
import shutil
import signal
import types
from pathlib import Path

import pytest

from counted import CLOCK, CYCLES, FAULTS as PAGE_FAULTS, MS, Counted
from harness import BUILD, FAULT_GROUP, ctl, perf, perf_samples, run, wait_for, workload
from histories import database, delete_files, session, sql, summarize, sums, without_files
from scraping import free_port, key, scrape
from sessions import between, report
from stores import ENVIRONMENT, StandIn, await_upload, section, write_keys
from supervised import ask, await_status, is_gone, states

RELEASED = Path(os.environ["PERFRECD_RELEASED"])
OLD = RELEASED / "build"
FORMAT_2 = Path(f"{RELEASED}-2/build/perfrecd-ctl")
if not (OLD / "perfrecd").exists():
    pytest.skip("needs the release's commit in git's history", allow_module_level=True)

FAULTS = {"stopped": 300, "running": 500, "killed": 700, "configured": 900}


def hot_faults(daemon, name):
    """As stock perf counts them, with the saved binaries."""
    return sum(s.symbol == "hot_faults" and s.event.startswith("page-faults") for path in daemon.files(name)
               for s in perf_samples(path, "--buildid-dir", daemon.state / ".debug"))


def contents(daemon):
    paths = [*daemon.state.glob("*/*.perf.data"), *daemon.state.glob(".debug/.build-id/*/*/elf")]
    return {path: path.read_bytes() for path in paths}


def is_within(old, new):
    """Every key of old is in new, with its value."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(name in new and is_within(old[name], new[name]) for name in old)
    if isinstance(old, list):
        return isinstance(new, list) and len(old) == len(new) and all(map(is_within, old, new))
    return old == new


@pytest.fixture
def store():
    started = StandIn()
    yield started
    started.close()


@pytest.fixture
def left(launch, faults, store, scratch):
    """A state directory as the release leaves it when it is killed. The workload's binary is gone."""
    program = Path(shutil.copy(workload("faults"), scratch / "app"))
    loads = {name: faults("-n", count, "-l", program=program) for name, count in FAULTS.items()}
    port = free_port()
    daemon = launch(f"[daemon]\ntotal-size = 1G\nfree-floor = 1M\nsync-interval = 1s\n"
                    f"[session-configured]\nrun = -e page-faults:u -c 1 \\\n  -p {loads['configured'].pid} -g\n"
                    f"[metrics]\nlisten = {port}\n" + section(store.url, write_keys(scratch / "keys")),
                    env=ENVIRONMENT, build=OLD)
    await_status(daemon, "configured", state="recording")
    for name in ("stopped", "running", "killed"):
        daemon.ctl("start", "--name", name, "--group", FAULT_GROUP + "u", "-c", 1, "-p", loads[name].pid)
    for load in loads.values():
        load.go()
        load.truth()
    wait_for(lambda: program.read_bytes() in contents(daemon).values(), "the saved binary", 30)
    stopped = daemon.json("stop", "stopped")
    for name in ("running", "configured"):
        daemon.ctl("rotate", name)
    await_upload(daemon, state="idle", uploaded_files=3)
    (still_open,) = daemon.state.glob("killed/*.open")
    wait_for(lambda: perf("script", "-i", still_open, "-F", "ip,sym", status=None).stdout.count("hot_faults")
             >= FAULTS["killed"], "the open file to hold every sample", 30)
    wait_for(lambda: "samples" in (daemon.state / ".sessions/running.counts").read_text(), "the counts")

    status = ask(daemon, "status")
    pids = [each.get("worker_pid") or each.get("pid") for each in status["sessions"] + status["companions"]]
    # A worker that runs may see its channel close, and seal, before the daemon's death takes it too.
    for pid in filter(None, pids):
        os.kill(pid, signal.SIGSTOP)
    daemon.end(signal.SIGKILL)
    wait_for(lambda: all(is_gone(pid) for pid in pids if pid), "its children to die")
    loads["killed"].close()
    program.unlink()
    daemon.build = BUILD
    return types.SimpleNamespace(daemon=daemon, stopped=stopped, port=port, files=contents(daemon))


def test_the_sessions_go_on_and_their_files_are_whole(left):
    daemon = left.daemon.launch()
    await_status(daemon, "killed", state="stopped", reason="target-exited", files=1)
    for name in ("running", "configured"):
        await_status(daemon, name, state="recording")
    assert set(states(daemon)) == set(FAULTS)
    assert is_within(left.stopped["groups"], daemon.json("status", "stopped")["groups"])
    assert daemon.json("status", "running")["groups"][0]["samples"] >= FAULTS["running"]
    assert scrape(left.port)[key("session_state", session="running", state="recording")] == 1

    for name, count in FAULTS.items():
        daemon.ctl("stop", name)
        assert hot_faults(daemon, name) == count
        rows = daemon.json("report", name)["rows"]
        assert [row["samples"] for row in rows if row["function"] == "hot_faults"] == [count]
        ctl("verify", daemon.state / name)
    assert not list(daemon.state.glob("*/*.open"))
    now = contents(daemon)
    assert len(left.files) > 3 and all(now.get(path) == content for path, content in left.files.items())


def test_its_files_are_summarized_with_the_binaries_that_it_saved(left, scratch):
    state = Path(shutil.copytree(left.daemon.state, scratch / "copy", symlinks=True))
    names = ("stopped", "running", "configured")
    ctl("summarize", state)
    for path in state.glob("*/*.perf.data*"):
        path.unlink()
    shutil.rmtree(state / ".debug")
    for name in names:
        rows = json.loads(ctl("report", "--json", state / name).stdout)["rows"]
        assert [row["samples"] for row in rows if row["function"] == "hot_faults"] == [FAULTS[name]]


def test_the_ledger_keeps_what_was_sent_from_going_again(left, store):
    sent = {request.path for request in store.puts(".perf.data")}
    daemon = left.daemon.launch()
    await_status(daemon, "killed", files=1)
    await_upload(daemon, state="idle", uploaded_files=lambda count: count >= 4)
    paths = [request.path for request in store.puts(".perf.data")]
    assert len(sent) == 3 and len(paths) == len(set(paths))
    (recovered,) = daemon.files("killed")
    assert store.objects[f"{os.uname().nodename}/killed/{recovered.name}"] == recovered.read_bytes()


def test_its_client_works_with_todays_daemon(daemon, faults):
    def old(*words):
        return json.loads(run(OLD / "perfrecd-ctl", "--socket", daemon.socket, "--json", *words).stdout)

    load = faults("-n", 400, "-l")
    assert old("start", "--name", "a", "-e", "page-faults:u", "-c", 1, "-p", load.pid)["state"] == "recording"
    load.go()
    load.truth()
    assert old("stop", "a")["files"] == 1
    top = old("report", "a")["rows"][0]
    assert (top["function"], top["samples"]) == ("hot_faults", 400)


def test_its_config_means_the_same(scratch, root):
    shipped = (RELEASED / "conf/perfrecd.conf").read_text()
    settings = "".join(line.removeprefix("#") + "\n" for line in shipped.splitlines()
                       if line.startswith(("[", "run", "#base", "#total", "#free", "#sync", "#[metrics", "#listen")))
    for text in (shipped, settings):
        (scratch / "conf").write_text(text)
        old, new = (json.loads(run(build / "perfrecd", "--config", scratch / "conf", "--check-config").stdout)
                    for build in (OLD, BUILD))
        assert old["sessions"] and is_within(old, new)


def test_its_example_runs_with_todays_library(scratch, may_record):
    example = scratch / "example"
    run("cc", "-I", RELEASED / "include", RELEASED / "docs/example.c", OLD / "libperfrecd.so.0", "-o", example)
    today = {**os.environ, "LD_LIBRARY_PATH": str(BUILD), "LD_BIND_NOW": "1"}
    assert str(BUILD / "libperfrecd.so.0") in run("ldd", example, env=today).stdout

    for name, build in (("old", OLD), ("new", BUILD)):
        run(build / "perfrecd-ctl", "record", "-o", scratch / name, "-N", "-e", "page-faults:u", "-c", 1,
            "--", workload("faults"), "-n", 600)
        (path,) = (scratch / name).glob("*.perf.data")
        done = run(example, path, env=today)
        wanted = [f"{int(s.time.replace('.', ''))} {s.event}" for s in perf_samples(path)]
        assert len(wanted) > 600 and done.stdout.splitlines() == wanted and done.stderr == ""


@pytest.mark.parametrize("old", [OLD / "perfrecd-ctl", FORMAT_2], ids=["format-1", "format-2"])
@pytest.mark.parametrize("member, attribution",
                         [("page-faults", {"read"}), ("page-faults/period=53/", {"read", "sampled"})])
def test_a_member_in_its_files_counts_once(scratch, may_record, old, member, attribution):
    said = run(old, "record", "-o", scratch / "s", "-e", f"{{cpu-clock,{member}}}:S", "-F", 999, "--",
               workload("turns"), "faults", 0.5, 0, 0, "now").stdout
    _, counted = report(scratch / "s")["members"]
    assert counted["total"] == pytest.approx(sum(map(int, said.split()[1:3])), rel=0.02)
    assert counted["attribution"] in attribution


def test_a_file_with_the_long_mark_is_verified_and_its_export_has_the_short_one(scratch, may_record):
    run(FORMAT_2, "record", "-o", scratch / "s", "-e", "page-faults:u", "-c", 1, "--", workload("faults"), "-m")
    (path,) = (scratch / "s").glob("*.perf.data")
    data = path.read_bytes()
    assert data[56:64] == b"XXH64SUM" and json.loads(ctl("inspect", "--json", path).stdout)["checksum"] == "right"
    ctl("export", path, "-o", scratch / "out.data")
    assert (scratch / "out.data").read_bytes()[56:64] == b"X" + bytes(7)
    path.write_bytes(data[:-32])
    assert "checksums" in ctl("verify", path, status=1).stderr


def test_summaries_of_format_2_add_up_with_todays(scratch):
    folder = scratch / "s"
    folder.mkdir()
    for sequence, (leader, step) in enumerate([(CLOCK, 10 * MS), (CYCLES, 30 * MS)], 1):
        file = Counted(10 * sequence, leader, PAGE_FAULTS)
        for n in range(99):
            file.hit(10 * sequence + (n + 1) / 99, leader[0], (step, 20))
        file.seal(folder, sequence)
        run(FORMAT_2, "summarize", folder)
    Counted(30, CLOCK, PAGE_FAULTS).work("today", 100, (10 * MS, 5)).seal(folder, 3)
    ctl("summarize", folder)
    delete_files(folder)

    result = report(folder)
    assert (result["samples"], result["read_from"]["files"]) == (298, 0)
    assert {row["function"]: (round(row["values"]["cpu-time"] / MS), row["values"]["page-faults"],
                              row["ratios"]["faults/ms"])
            for row in result["rows"]} == {"cpu-clock": (990, 1980, 2), "cycles": (1000, 1980, None),
                                           "today": (1000, 500, 0.5)}
    assert {each["name"] for each in result["members"] if each["attribution"] == "read"} == {"page-faults"}


HOUR, DAY = 3600, 86400


@pytest.fixture
def aged(scratch):
    """Summaries of format 2, in which days, hours and minutes each stand alone, with their files elsewhere."""
    folder = scratch / "s"
    for first, days, limit in ((1, range(2), "100K"), (49, range(2, 4), "180K"), (97, range(4, 5), "0")):
        session(folder, range(days.start * DAY + 20, days.stop * DAY, HOUR), first=first, seed=first)
        run(FORMAT_2, "summarize", folder, "--keep-history", limit)
        shutil.copytree(folder, scratch / "files", ignore=shutil.ignore_patterns(".history"), dirs_exist_ok=True)
        delete_files(folder)
    assert sql(without_files(folder), "SELECT count(DISTINCT grain) FROM parts WHERE NOT has_children") == [(3,)]
    return folder


def test_aged_summaries_of_format_2_open_whole_and_grow(aged, scratch):
    def answers():
        return [(sums(aged, *span), report(aged, *span)["read_from"], report(aged, *span)["folded_share"],
                 sorted(ctl("export", "-f", "folded", aged, *span).stdout.splitlines())) for span in spans]

    def identity_and_serials():
        return [sql(without_files(aged), statement) for statement in
                ("SELECT value FROM settings WHERE id < 3", "SELECT grain, first, last FROM parts ORDER BY 1, 2")]

    spans = [between(at, at + 60) for at in range(0, 5 * DAY, DAY)] + [between(0, 5 * DAY)]
    stored, before, serials = database(aged).read_bytes(), answers(), identity_and_serials()
    assert sums(aged) == sums(scratch / "files") and database(aged).read_bytes() == stored
    for span, (ours, *_) in zip(spans, before):
        theirs = json.loads(run(FORMAT_2, "report", "--json", "--children", "--limit", 0, aged, *span).stdout)
        assert is_within(theirs["rows"], ours["rows"])

    backup = shutil.copytree(aged, scratch / "backup")
    assert ctl("summarize", aged).stderr == ""
    assert (answers(), identity_and_serials()) == (before, serials)
    assert sorted(os.listdir(aged / ".history")) == sorted(os.listdir(backup / ".history"))

    session(scratch / "files", range(5 * DAY + 20, 6 * DAY, HOUR), first=121)
    shutil.copytree(scratch / "files", aged, dirs_exist_ok=True)
    assert summarize(aged, "--keep-history", "200K")["files"] == 24
    delete_files(aged)
    spoilt = bytearray(database(aged).read_bytes())
    spoilt[18] ^= 64
    database(aged).write_bytes(spoilt)
    assert sums(aged) == sums(aged, backup) == sums(scratch / "files")


def test_a_flipped_bit_in_summaries_of_format_2_is_told_and_costs_little(aged, scratch):
    expected, good, chance, kept = sums(aged), database(aged).read_bytes(), random.Random(2), []
    roots = sql(without_files(aged), "SELECT rootpage FROM sqlite_master WHERE tbl_name = 'parts'")
    used = [at for at, byte in enumerate(good) if byte]
    rounds = int(os.environ.get("PERFRECD_DAMAGE_ROUNDS", 1))
    in_roots = [at for at in used if (at // 1024 + 1,) in roots]
    for at in chance.sample(used, 20 * rounds) + chance.choices(in_roots, k=10 * rounds):
        folder, spoilt = without_files(aged), bytearray(good)
        spoilt[at] ^= 1 << chance.randrange(8)
        database(folder).write_bytes(spoilt)
        for _ in range(2):
            done = ctl("report", "--json", "--children", "--limit", 0, folder, status=None)
            result = json.loads(done.stdout) if done.returncode == 0 else {"samples": 0, "rows": []}
            assert result["rows"] == expected["rows"] or "damaged" in done.stderr, at
            assert result["samples"] <= expected["samples"], at
            summarize(folder)
        kept.append(result["samples"] / expected["samples"])
    print(f"kept {sum(kept) / len(kept):.3f}: all in {kept.count(1)} and none in {kept.count(0)} of {len(kept)}")
    assert sum(kept) / len(kept) > 0.9

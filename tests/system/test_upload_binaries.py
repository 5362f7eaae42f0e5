"""Hosts share the bucket, and none may replace a better copy of a binary, or another file."""

import json
import shutil
from pathlib import Path

import pytest

from harness import ctl, run, wait_for, workload
from histories import NamedFile
from sessions import report
from stores import (BINARY, ENVIRONMENT, StandIn, await_upload, place, place_binary, replace_binary, s3_error, section,
                    send_binary, write_keys)

STRIPPED, FULL, FULLER = b"stripped", b"with its symbols", b"with its symbols and lines"
STORES = ["kept", "ignored", "refused"]


@pytest.fixture
def store():
    server = StandIn()
    yield server
    server.close()


@pytest.fixture
def host(scratch, launch, store):
    keys = write_keys(scratch / "keys")
    return lambda **settings: launch(section(store.url, keys, **settings), env=ENVIRONMENT)


def copies(store):
    return {Path(name).name: content for name, content in store.objects.items() if name.startswith(BINARY)}


def deny_reading(request):
    return request.method == "HEAD" and s3_error(403, "AccessDenied")


def before_the_write(store, action):
    """Runs once, just before the store judges the request that would make the binary."""
    def interfere(request):
        if request.path.endswith("/elf") and (request.method, request.query) in (("PUT", ""), ("POST", "uploadId=1")):
            store.interfere = lambda request: None
            return action()

    store.interfere = interfere


@pytest.mark.parametrize("conditions", STORES)
@pytest.mark.parametrize("there, sent", [(FULL, STRIPPED), (STRIPPED, FULL)], ids=["stripped", "full"])
def test_keys_that_may_only_write_replace_nothing_and_lose_nothing(store, host, conditions, there, sent):
    store.conditions, store.interfere, store.objects[BINARY] = conditions, deny_reading, there
    send_binary(host(), sent)
    assert copies(store) == {"elf": there, f"elf.{len(sent)}": sent}


def test_keys_that_may_not_list_send_one_copy(store, host):
    store.interfere = lambda request: BINARY not in store.objects and deny_reading(request)
    send_binary(host(), FULL)
    assert copies(store) == {"elf": FULL}


@pytest.mark.parametrize("status", [500, 503])
def test_nothing_is_written_until_the_store_says_what_it_has(store, host, status):
    store.objects[BINARY] = FULL
    store.interfere = lambda request: request.method == "HEAD" and (status, {}, b"")
    daemon = host()
    place_binary(daemon, BINARY, STRIPPED)
    await_upload(daemon, state="retrying", error=lambda text: f"HTTP {status}" in (text or ""))
    store.interfere = lambda request: None
    await_upload(daemon, state="idle", backlog_binaries=0, uploaded_binaries=0)
    assert not store.puts()


@pytest.mark.parametrize("padding", [0, 5 << 20], ids=["whole", "in parts"])
@pytest.mark.parametrize("there, racer", [(None, FULLER), (STRIPPED, FULLER), (None, STRIPPED)],
                         ids=["new", "replacing", "against a stripped one"])
def test_the_larger_copy_wins_a_race(store, host, there, racer, padding):
    if there:
        store.objects[BINARY] = there
    before_the_write(store, lambda: store.objects.update({BINARY: racer + bytes(padding)}))
    send_binary(host(part_size="5M"), FULL + bytes(padding))
    assert copies(store) == {"elf": max(FULL, racer, key=len) + bytes(padding)} and not store.parts


@pytest.mark.parametrize("status, code", [(409, "ConditionalRequestConflict"), (404, "NoSuchKey"),
                                          (200, "PreconditionFailed"), (501, "NotImplemented")])
def test_a_write_in_parts_that_is_not_taken_begins_again_with_no_error(store, host, status, code):
    store.objects[BINARY] = STRIPPED
    before_the_write(store, lambda: s3_error(status, code))
    daemon = host(part_size="5M")
    send_binary(daemon, bytes(6 << 20))
    assert store.objects[BINARY] == bytes(6 << 20) and code not in daemon.log.read_text()


@pytest.mark.parametrize("conditions", STORES[1:])
def test_a_store_without_conditions_has_the_full_copy_after_a_race(store, host, conditions):
    store.conditions = conditions
    first, second = host(), host()
    before_the_write(store, lambda: send_binary(second, FULL))
    send_binary(first, STRIPPED)
    assert copies(store)[f"elf.{len(FULL)}"] == FULL
    send_binary(host(), FULL)
    assert store.objects[BINARY] == FULL


def test_a_runtimes_functions_grow_in_place_with_keys_that_may_only_write(store, host):
    name = f".debug/.build-id/ab/cdef{b'fun!'.hex()}/elf"
    store.interfere = deny_reading
    daemon = host()
    place_binary(daemon, name, b"one")
    await_upload(daemon, uploaded_binaries=1)
    replace_binary(daemon, name, b"one, two")
    wait_for(lambda: store.objects == {name: b"one, two"}, "the longer list")


@pytest.mark.parametrize("name, there, sent, kept", [
    ("ab/cd/perf.map", b"1 1 a\n2 1 b\n", b"1 1 a\n", True), ("ab/cd/perf.map", b"1 1 a\n2 1 b\n", b"3 1 c\n", False),
    (f"ab/cd{b'fun!'.hex()}/elf", b"one, two", b"uno", True)], ids=["shorter map", "rewritten map", "functions"])
def test_a_list_from_a_backup_does_not_replace_what_it_grew_into(store, host, name, there, sent, kept):
    name, daemon = f".debug/.build-id/{name}", host()
    store.objects[name] = there
    place_binary(daemon, name, sent)
    wait_for(lambda: (daemon.state / ".upload/binaries.json").exists(), "the list")
    assert store.objects[name] == (there if kept else sent)


@pytest.mark.parametrize("conditions, may_read",
                         [("kept", True), ("kept", False), ("ignored", True), ("refused", True)])
def test_clones_and_backups_overwrite_no_file_and_each_sample_counts_once(scratch, store, host, conditions, may_read):
    def send(function, seconds, uptime):
        """All have the same name. A file that was still open in a backup has fewer seconds."""
        file, daemon = NamedFile(0), host(host="web")
        file.uptime = uptime
        for second in range(seconds):
            file.hit(second, function)
        path = file.seal(scratch, 1)
        place(daemon, f"s/{path.name}", path.read_bytes())
        await_upload(daemon, state="idle", uploaded_files=1)

    store.conditions, store.interfere = conditions, lambda request: not may_read and deny_reading(request)
    for words in (("first", 50, 100), ("first", 50, 100), ("first", 20, 100), ("clone", 10, 200), ("clone", 30, 200)):
        send(*words)
    assert sum(name.endswith(".perf.data") for name in store.objects) == (4 if may_read else 5)
    rows = report(store.copy_to(scratch / "copy"), "--by", "host,function")["rows"]
    assert {(row["host"], row["function"]): row["samples"] for row in rows} == {
        ("web", "first"): 50, ("web", "clone"): 30}


def test_a_report_takes_names_from_the_largest_copy(scratch, store, host, faults):
    program, copy = scratch / "service", scratch / "copy"
    run("strip", "-o", program, workload("faults"))
    store.interfere = deny_reading
    daemon = host(hosts_folder="hosts")
    work = faults("-t", 1, "-n", 500, program=program)
    daemon.ctl("start", "--name", "s", "-e", "page-faults:u", "-c", 1, "-p", work.pid)
    work.go()
    work.truth()
    daemon.ctl("stop", "s")
    name = wait_for(lambda: [n for n, held in dict(store.objects).items() if held == program.read_bytes()], "it")[0]
    await_upload(daemon, state="idle", backlog_files=0)
    program.unlink()

    def hot_faults():
        shutil.rmtree(copy, ignore_errors=True)
        rows = json.loads(ctl("report", "--json", store.copy_to(copy)).stdout)["rows"]
        return sum(row["samples"] for row in rows if row["function"] == "hot_faults")

    assert hot_faults() == 0
    other = host()
    place_binary(other, name, Path(workload("faults")).read_bytes())
    await_upload(other, uploaded_binaries=1)
    assert hot_faults() == 500

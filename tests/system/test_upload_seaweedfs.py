"""Upload to a real S3 server, and the way from its bucket to an answer."""

import collections
import json
import random
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from harness import FAULT_GROUP, ctl, perf_samples, sealed_files, wait_for, workload
from histories import figures, session
from stores import (BINARY, BUCKET, ENVIRONMENT, KEY_ID, SECRET, WEED, WRITER_ID, Seaweed, await_upload, file_name,
                    place, place_binary, section, send_binary, write_keys)
from supervised import ask, is_gone


@pytest.fixture(scope="module")
def store():
    if not WEED or not shutil.which("rclone"):
        pytest.skip("needs SeaweedFS's weed, which .ci/install-seaweedfs installs, and rclone")
    with tempfile.TemporaryDirectory(prefix="perfrecd-") as directory:
        server = Seaweed(Path(directory))
        try:
            server.start()
            server.rclone("mkdir", f"store:{BUCKET}")
            yield server
        finally:
            server.close()


def contents(directory, pattern):
    return {path.relative_to(directory): path.read_bytes() for path in directory.glob(pattern)}


def test_three_hosts_add_up_though_the_server_and_a_daemon_are_killed(scratch, store, launch, faults):
    keys, program = write_keys(scratch / "keys"), scratch / "service"
    shutil.copy(workload("faults"), program)
    hosts = {name: launch(section(store.url, keys, prefix="prod", host=name), env=ENVIRONMENT)
             for name in ("web1", "web2", "db1")}
    truth = collections.Counter()

    def record(session, seconds=0):
        """Each host takes another number of faults, in files of 100 ms."""
        works = {name: faults("-t", 1, "-n", 1000 * (n + 1), "-s", seconds, program=program)
                 for n, name in enumerate(hosts)}
        for name, work in works.items():
            hosts[name].ctl("start", "--name", session, "-e", FAULT_GROUP, "-c", 1, "-m", "4M",
                            "--rotate-time", "100ms", "-p", work.pid)
        for work in works.values():
            work.go()
        return works

    def finish(session, works):
        for name, work in works.items():
            truth[name] += sum(hot for hot, _ in work.truth().values())
            assert hosts[name].json("stop", session)["groups"][0]["lost"] == 0
            work.close()

    finish("before", record("before"))
    for daemon in hosts.values():
        await_upload(daemon, state="idle", backlog_files=0)
    sent = await_upload(hosts["db1"])["uploaded_files"]
    works = record("during", seconds=2)
    await_upload(hosts["db1"], uploaded_files=lambda now: now > sent)
    store.kill()
    finish("during", works)
    finish("outage", record("outage"))
    for daemon in hosts.values():
        await_upload(daemon, state="retrying", error=lambda text: "cannot reach 127.0.0.1" in (text or ""))

    victim = hosts["web2"]
    uploader = ask(victim, "status")["companions"][0]["pid"]
    backlog = await_upload(victim)["backlog_files"]
    victim.end(signal.SIGKILL)
    wait_for(lambda: is_gone(uploader), "the uploader to go with its daemon")
    assert await_upload(victim.launch(), state="retrying")["backlog_files"] == backlog > 0
    store.start()
    finish("after", record("after"))
    for daemon in hosts.values():
        await_upload(daemon, 120, state="idle", backlog_files=0, deleted_unsent=0, error=None)

    program.unlink()
    copy = scratch / "copy"
    store.rclone("copy", f"store:{BUCKET}/prod", copy)
    for name, daemon in hosts.items():
        assert contents(copy / name, "*/*") == contents(daemon.state, "[a-z]*/*.perf.data")
        assert contents(daemon.state / ".debug", ".build-id/*/*/*").items() <= \
            contents(copy / ".debug", ".build-id/*/*/*").items()
        assert daemon.end() == 0
        shutil.rmtree(daemon.state)

    def hot_faults(*words):
        report = json.loads(ctl("report", "--json", copy, *words).stdout)
        return {row.get("host"): row["samples"] for row in report["rows"] if row["function"] == "hot_faults"}

    assert truth == {"web1": 4000, "web2": 8000, "db1": 12000}
    assert hot_faults() == {None: 24000}
    assert hot_faults("--by", "host,function") == truth
    assert hot_faults("--host", "web1,db1") == {None: 16000}
    folded = ctl("export", copy, "--host", "web2", "--format", "folded", "-o", "-").stdout
    assert sum(int(line.split()[-1]) for line in folded.splitlines() if "hot_faults" in line) == 8000
    judged = [sample.symbol for path in sealed_files(copy / "db1" / "outage")
              for sample in perf_samples(path, "--buildid-dir", copy / ".debug") if sample.event == "page-faults"]
    assert judged.count("hot_faults") == 3000


@pytest.mark.parametrize("wrong, code", [({"secret": "x" + SECRET}, "SignatureDoesNotMatch"),
                                         ({"key_id": "X" + KEY_ID}, "InvalidAccessKeyId")])
def test_wrong_keys_give_one_clear_message(scratch, store, launch, wrong, code):
    keys = write_keys(scratch / "keys", **wrong)
    daemon = launch(section(store.url, keys, prefix=code), env=ENVIRONMENT)
    for sequence in range(1, 4):
        place(daemon, f"s/{file_name(sequence)}", bytes(3 << 20))
    place(daemon, ".debug/.build-id/ab/cd/perf.map", b"1000 10 first\n")
    message = f"the store refuses the keys (HTTP 403 {code})"
    await_upload(daemon, state="retrying", error=message, backlog_files=3, uploaded_files=0)
    shown = daemon.ctl("status").stdout
    assert shown.count(message) == 1 and "Check the access key id and the secret key." in shown

    write_keys(keys)
    await_upload(daemon, state="idle", uploaded_files=3)
    log = daemon.log.read_text()
    assert log.count("upload:") == 2 and message in log
    assert KEY_ID not in shown + log and SECRET not in shown + log


def test_a_large_file_goes_in_parts_under_any_prefix(scratch, store, launch):
    prefix = "a b/c=d&e+f?g%41[é]"
    daemon = launch(section(store.url, write_keys(scratch / "keys"), prefix=prefix, host="h", part_size="5M"),
                    env=ENVIRONMENT)
    sizes = (0, 5 << 20, (5 << 20) + 1, 10 << 20)
    files = [place(daemon, f"s/{file_name(n)}", random.randbytes(size)) for n, size in enumerate(sizes)]
    await_upload(daemon, state="idle", uploaded_files=4, uploaded_bytes=sum(sizes))
    store.rclone("copy", f"store:{BUCKET}/{prefix}/h/s", scratch / "copy")
    assert contents(scratch / "copy", "*") == contents(files[0].parent, "*")


@pytest.mark.parametrize("size", [100, 6 << 20], ids=["whole", "in parts"])
def test_the_store_keeps_the_fullest_binary_with_any_keys(scratch, store, launch, size):
    stripped, full, fuller = (random.randbytes(size + more) for more in range(3))

    def send(key_id, content):
        keys = write_keys(scratch / key_id, key_id)
        send_binary(launch(section(store.url, keys, prefix=size, part_size="5M"), env=ENVIRONMENT), content)
        store.rclone("sync", f"store:{BUCKET}/{size}/{Path(BINARY).parent}", scratch / "copy")
        return {path.name: content for path, content in contents(scratch / "copy", "*").items()}

    assert send(WRITER_ID, stripped) == {"elf": stripped}
    assert send(KEY_ID, full) == {"elf": full}
    assert send(WRITER_ID, stripped) == {"elf": full, f"elf.{size}": stripped}
    assert send(WRITER_ID, fuller) == {"elf": full, f"elf.{size}": stripped, f"elf.{size + 2}": fuller}


@pytest.mark.parametrize("size", [100, 6 << 20], ids=["whole", "in parts"])
def test_the_store_keeps_every_file_of_one_name(scratch, store, launch, size):
    one, other, third = (random.randbytes(size + more) for more in range(3))
    for key_id, content in ((KEY_ID, one), (KEY_ID, one), (KEY_ID, other), (WRITER_ID, third)):
        daemon = launch(section(store.url, write_keys(scratch / key_id, key_id), prefix=f"names{size}", host="h",
                                part_size="5M"), env=ENVIRONMENT)
        place(daemon, f"s/{file_name(1)}", content)
        await_upload(daemon, state="idle", uploaded_files=1)
    store.rclone("copy", f"store:{BUCKET}/names{size}/h/s", scratch / "copy")
    held = contents(scratch / "copy", "*")
    assert held[Path(file_name(1))] == one and sorted(held.values(), key=len) == [one, other, third]


def test_a_map_that_has_grown_stays(scratch, store, launch):
    name, lines = ".debug/.build-id/ab/cd/perf.map", [b"%x 10 f\n" % n for n in range(2000)]
    for count in (2000, 1000):
        daemon = launch(section(store.url, write_keys(scratch / "keys"), prefix="maps"), env=ENVIRONMENT)
        place_binary(daemon, name, b"".join(lines[:count]))
        wait_for(lambda: (daemon.state / ".upload/binaries.json").exists(), "the map", 60)
    assert store.rclone("cat", f"store:{BUCKET}/maps/{name}").encode() == b"".join(lines)


def test_a_bucket_with_both_layouts_counts_each_file_once_and_one_prefix_expires_the_new(scratch, store, launch):
    files = sealed_files(session(scratch / "made", (0, 50, 100, 150)))
    keys = write_keys(scratch / "keys")
    daemon = launch(section(store.url, keys, prefix="both", host="alpha"), env=ENVIRONMENT)
    for file in files[:2]:
        place(daemon, f"s/{file.name}", file.read_bytes())
    await_upload(daemon, state="idle", uploaded_files=2)
    daemon.end()
    daemon.config.write_text(section(store.url, keys, prefix="both", host="alpha", hosts_folder="hosts"))
    for file in files[2:]:
        place(daemon, f"s/{file.name}", file.read_bytes())
    send_binary(daemon.launch(), b"elf")
    await_upload(daemon, state="idle", uploaded_files=4)

    def listed(folder=""):
        return set(store.rclone("lsf", "-R", "--files-only", f"store:{BUCKET}/both/{folder}").split())

    assert listed("hosts") == {"alpha/.host", *(f"alpha/s/{file.name}" for file in files[2:])}
    assert BINARY in listed()
    # As when the uploader was killed before it had noted a file.
    store.rclone("copy", files[1], f"store:{BUCKET}/both/hosts/alpha/s")
    store.rclone("copy", f"store:{BUCKET}/both", scratch / "copy")
    assert figures(scratch / "copy") == figures(scratch / "made")

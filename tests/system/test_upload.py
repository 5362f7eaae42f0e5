"""The uploader against a store that fails to order."""

import json
import fcntl
import os
import re
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

from harness import BUILD, ctl, run, wait_for, workload
from stores import (BINARY, BUCKET, ENVIRONMENT, KEY_ID, PROBE, SECRET, StandIn, await_upload, file_name, place,
                    place_binary, s3_error, section, write_keys)
from supervised import QUIET, ask, proc_status, standing_still

HOST = os.uname().nodename


@pytest.fixture
def stores():
    started = []

    def start(*words):
        started.append(StandIn(*words))
        return started[-1]

    yield start
    for each in started:
        each.close()


@pytest.fixture
def store(stores):
    return stores()


@pytest.fixture
def keys(scratch):
    return write_keys(scratch / "keys")


@pytest.fixture
def uploading(launch, store, keys):
    def start(more="", env=(), wrapper=(), endpoint=store.url, keys=keys, **settings):
        return launch(section(endpoint, keys, **settings) + more, env={**ENVIRONMENT, **dict(env)}, wrapper=wrapper)

    return start


def place_files(daemon, *sequences):
    return [place(daemon, f"s/{file_name(n)}", b"file %d" % n) for n in sequences]


def files_in(store):
    return [content for name, content in dict(store.objects).items() if name.endswith(".perf.data")]


def uploader_pid(daemon):
    return wait_for(lambda: ask(daemon, "status")["companions"][0].get("pid"), "the uploader")


def has(text):
    return lambda error: text in (error or "")


def test_status_lists_a_directory_with_no_session_only_after_a_change(uploading):
    def backlog():
        return ask(daemon, "status")["upload"]["backlog_bytes"]

    daemon = uploading()
    os.kill(pid := uploader_pid(daemon), signal.SIGSTOP)
    (path,) = place_files(daemon, 1)
    os.utime(path.parent, (1, 1))
    assert backlog() == 6
    # Only a listing would see this, as the directory's own time stays.
    os.truncate(path, 100)
    assert backlog() == 6
    place_files(daemon, 2)
    assert backlog() == 106
    os.kill(pid, signal.SIGCONT)


def test_it_is_off_until_it_is_configured(scratch, daemon):
    assert "upload" not in daemon.json("status")
    run(BUILD / "perfrecd-upload", "--config", daemon.config, "--state-dir", daemon.state)
    assert not list(daemon.state.glob(".upload*"))
    assert "libcurl" not in run("ldd", BUILD / "perfrecd").stdout


@pytest.mark.parametrize("text, line, words", [
    ("bucket = b", 1, "has no 'endpoint'"),
    ("endpoint = store.invalid", 1, "has no 'bucket'"),
    ("bucket = b\nendpoint = https://id:hunter2@store.invalid", 3, "endpoint: it must have the form"),
    ("aws_secret_access_key = hunter2", 2, "a file of their own"),
    ("hosts-folder = .debug", 2, "hosts-folder: '.debug' is not"),
    ("host = ../other", 2, "host: '../other' is not"),
])
def test_a_bad_setting_is_refused_with_its_line(scratch, text, line, words):
    config = scratch / "conf"
    config.write_text(f"[upload]\n{text}\n")
    said = run(BUILD / "perfrecd", "--config", config, "--check-config", status=1).stderr
    assert f"{config}:{line}: " in said and words in said and "hunter2" not in said


def test_each_file_goes_once_and_an_idle_uploader_sleeps(store, uploading):
    daemon = uploading(prefix="/p//q/")
    place_files(daemon, 1, 2)
    for other in (f"s/{file_name(3)}.open", "s/notes", f".hidden/{file_name(1)}", ".debug/.witnesses"):
        place(daemon, other, b"")
    (daemon.state / "s" / file_name(9)).symlink_to(daemon.config)
    place_binary(daemon, BINARY, b"elf")
    await_upload(daemon, state="idle", uploaded_files=2, uploaded_bytes=12, uploaded_binaries=1)
    assert "files: 0 waiting (0 B), 2 sent (12 B), 0 deleted unsent" in daemon.ctl("status").stdout
    (daemon.state / "s" / f"{file_name(3)}.open").unlink(missing_ok=True)

    daemon.end()
    place_files(daemon, 4)
    await_upload(daemon.launch(), state="idle", uploaded_files=3, uploaded_binaries=1)
    assert store.objects == {f"p/q/{BINARY}": b"elf", f"p/q/{PROBE}": b"",
                             **{f"p/q/{HOST}/s/{file_name(n)}": b"file %d" % n for n in (1, 2, 4)}}
    assert len(store.requests) == 5 + len(store.puts(PROBE)) == 8

    pid = uploader_pid(daemon)
    assert int(proc_status(pid)["CapPrm"], 16) == 0

    def sleeps():
        before = proc_status(pid)["voluntary_ctxt_switches"]
        time.sleep(1.1)
        after = proc_status(pid)
        return after["voluntary_ctxt_switches"] == before and after["State"][0] == "S"

    wait_for(sleeps, "a second with no wake-up")


def test_a_binary_goes_once_for_all_hosts_unless_it_was_stripped(store, uploading):
    for host, content in (("a", b"stripped"), ("b", b"stripped"), ("c", b"with its symbols")):
        daemon = uploading(host=host)
        place_binary(daemon, BINARY, content)
        wait_for(lambda: (daemon.state / ".upload/binaries.json").exists(), "the binary")
    assert len(store.puts("/elf")) == 2 and store.objects[BINARY] == b"with its symbols"


def test_keys_that_may_only_write_are_enough(store, uploading):
    store.interfere = lambda request: request.method != "PUT" and s3_error(403, "AccessDenied")
    daemon = uploading()
    place_binary(daemon, BINARY, b"elf")
    await_upload(daemon, state="idle", uploaded_binaries=1)
    place_files(daemon, 1)
    await_upload(daemon, state="idle", uploaded_files=1)
    assert store.objects == {PROBE: b"", BINARY: b"elf", f"{HOST}/s/{file_name(1)}": b"file 1"}


def test_kernel_and_generated_code_have_their_names_in_a_copy(root, scratch, store, uploading):
    daemon = uploading(host="elsewhere")
    with subprocess.Popen([workload("jit")], stdin=subprocess.PIPE) as jit:
        jit_map = Path(f"/tmp/perf-{jit.pid}.map")
        try:
            jit_map.write_text("1000 10 first\n")
            daemon.ctl("start", "--name", "s", "-e", "cpu-clock", "-F", 999, "-g", "-p", jit.pid)
            wait_for(lambda: store.puts("/perf.map"), "the map")
            maps = Path(f"/proc/{jit.pid}/maps").read_text().splitlines()
            (start,) = (line.split("-")[0] for line in maps if " rwxp " in line)
            with open(jit_map, "a") as more:
                more.write(f"{start} 1000 compiled_late\n")
            daemon.ctl("stop", "s")
        finally:
            jit_map.unlink()
    daemon.ctl("start", "--name", "k", "-e", "cpu-clock", "-F", 999, "--", workload("faults"), "-m", "-n", 30000)
    daemon.ctl("stop", "k")
    saved = {str(p.relative_to(daemon.state)): p.read_bytes()
             for pattern in (".debug/.build-id/*/*/*", ".debug/*/*/kallsyms") for p in daemon.state.glob(pattern)}
    wait_for(lambda: saved.items() <= dict(store.objects).items(), "the binaries", 60)
    await_upload(daemon, state="idle")
    assert any(name.startswith(".debug/[kernel.kallsyms]/") for name in saved)

    for name, content in store.objects.items():
        (scratch / "copy" / name).parent.mkdir(parents=True, exist_ok=True)
        # This host's own kallsyms has the same names, so the copy's are marked.
        marked = re.sub(rb"(?m)( [tT] [a-z]\S*)$", rb"\1_saved", content)
        (scratch / "copy" / name).write_bytes(marked if name.endswith("/kallsyms") else content)
    report = json.loads(ctl("report", "--json", scratch / "copy").stdout)
    functions = {row["function"] for row in report["rows"]}
    assert "compiled_late" in functions and any(name.endswith("_saved") for name in functions)


def test_retries_back_off(store, uploading):
    store.interfere = lambda request: s3_error(503, "SlowDown")
    daemon = uploading(max_backoff="1h")
    place_files(daemon, *range(1, 20))
    wait_for(lambda: len(store.requests) >= 3, "three tries", 30)
    first, second, third = (request.time for request in store.requests[:3])
    assert second - first >= 0.5 and third - second >= 1
    await_upload(daemon, state="retrying", backlog_files=19, error=has("fewer requests (HTTP 503 SlowDown)"))


@pytest.mark.parametrize("how", ["refused", "unreadable"])
def test_one_bad_file_does_not_hold_up_the_rest(store, uploading, how):
    daemon = uploading()
    daemon.end()
    bad, *_ = place_files(daemon, 1, 2, 3)
    if how == "refused":
        store.interfere = lambda request: request.path.endswith(bad.name) and s3_error(400, "InvalidRequest")
    else:
        bad.chmod(0)
    await_upload(daemon.launch(), state="retrying", uploaded_files=2, backlog_files=1, error=has(bad.name))
    place_files(daemon, 4)
    await_upload(daemon, state="retrying", uploaded_files=3, backlog_files=1)
    store.interfere = lambda request: None
    bad.chmod(0o640)
    await_upload(daemon, state="idle", uploaded_files=4, error=None)
    assert daemon.log.read_text().count(bad.name) == 1


def test_a_hung_store_holds_up_no_recording_and_a_repeat_is_harmless(store, uploading, faults):
    released = threading.Event()
    store.interfere = lambda request: PROBE not in request.path and released.wait(60) and None
    daemon = uploading()
    daemon.ctl("start", "--name", "s", *QUIET, "-p", faults().pid)
    files = [Path(daemon.json("rotate", "s")["file"]) for _ in range(3)]
    wait_for(lambda: store.puts(".perf.data"), "the first request")
    await_upload(daemon, backlog_files=3, backlog_bytes=sum(f.stat().st_size for f in files))
    os.kill(uploader_pid(daemon), signal.SIGKILL)
    released.set()
    await_upload(daemon, state="idle", uploaded_files=3)
    assert len(store.puts(files[0].name)) == 2
    assert files_in(store) == [file.read_bytes() for file in files]


def test_a_new_destination_gets_all_that_is_held(stores, store, keys, uploading):
    daemon = uploading()
    place_files(daemon, 1)
    place_binary(daemon, BINARY, b"elf")
    await_upload(daemon, state="idle", uploaded_files=1, uploaded_binaries=1)
    store.interfere = lambda request: s3_error(404, "NoSuchBucket")
    place_files(daemon, 2)
    await_upload(daemon, backlog_files=1, error=has("the bucket does not exist"))

    other = stores()
    daemon.config.write_text(section(other.url, keys, prefix="new"))
    daemon.ctl("reload")
    await_upload(daemon, state="idle", uploaded_files=3, uploaded_binaries=2)
    assert set(other.objects) == {f"new/{BINARY}", f"new/{PROBE}",
                                  *(f"new/{HOST}/s/{file_name(n)}" for n in (1, 2))}

    daemon.config.write_text(section(other.url, keys, prefix="new", host="renamed"))
    daemon.ctl("reload")
    wait_for(lambda: (place_files(daemon, 3), "new/renamed/.host" in other.objects)[1], "the new name")
    await_upload(daemon, state="idle")
    assert [name for name in other.objects if "renamed/s" in name] == [f"new/renamed/s/{file_name(3)}"]


def test_a_session_that_is_made_again_is_sent_again(store, uploading):
    daemon = uploading()
    place_files(daemon, 1)
    await_upload(daemon, state="idle", uploaded_files=1)
    with standing_still(daemon):
        shutil.rmtree(daemon.state / "s")
    place(daemon, f"s/{file_name(1)}", b"another")
    await_upload(daemon, state="idle", uploaded_files=2)
    assert files_in(store) == [b"file 1", b"another"]


def test_a_name_that_a_clock_set_back_gives_out_again_is_sent(store, uploading):
    daemon = uploading()
    place_files(daemon, 1, 2)
    await_upload(daemon, state="idle", uploaded_files=2)
    for path in daemon.files("s"):
        path.unlink()
    wait_for(lambda: not (daemon.state / ".upload/sent/s").exists(), "the ledger to forget them")
    staged = daemon.state.parent / "staged"
    staged.write_bytes(b"another")
    os.utime(staged, (time.time() - 3600,) * 2)
    staged.rename(daemon.state / "s" / file_name(1))
    await_upload(daemon, state="idle", uploaded_files=3)
    assert files_in(store) == [b"file 1", b"file 2", b"another"]


def test_a_damaged_binary_is_not_sent(store, uploading):
    daemon = uploading()
    place(daemon, ".debug/.checksums/abcdef.elf", b"3 0123456789abcdef whole\n")
    with open(daemon.state / ".debug/.leases", "w+") as leases:
        fcntl.lockf(leases, fcntl.LOCK_SH)
        place_binary(daemon, BINARY, b"elf")
        await_upload(daemon, error=has("is damaged"))
    assert not store.objects


def test_a_refused_file_stays_in_the_backlog_between_two_that_went(store, uploading):
    store.interfere = lambda request: "T120001Z" in request.path and s3_error(400, "InvalidRequest")
    daemon = uploading()
    for name in ("120001Z-000007", "120000Z-000001", "120002Z-000002"):
        place(daemon, f"s/20260301T{name}.perf.data", b"")
    await_upload(daemon, uploaded_files=2)
    daemon.end()
    store.interfere = lambda request: None
    daemon.launch()
    wait_for(lambda: len(files_in(store)) == 3, "the third file")


def test_an_outage_is_not_over_because_its_file_has_gone(store, uploading):
    store.interfere = lambda request: s3_error(503, "ServiceUnavailable")
    daemon = uploading()
    (file,) = place_files(daemon, 1)
    await_upload(daemon, state="retrying", backlog_files=1)
    file.unlink()
    time.sleep(1)
    await_upload(daemon, timeout=1, state="retrying", error=has("HTTP 503"), backlog_files=0)
    store.interfere = lambda request: None
    place_files(daemon, 2)
    await_upload(daemon, state="idle", error=None, uploaded_files=1)


def test_retention_takes_uploaded_files_first_and_counts_the_others(store, uploading, faults):
    store.interfere = lambda request: "-000001." in request.path and s3_error(400, "InvalidRequest")
    daemon = uploading()
    daemon.ctl("start", "--name", "s", *QUIET, "--keep-files", 3, "-p", faults().pid)

    def held():
        return [int(path.name[17:23]) for path in daemon.files("s")]

    for sequence in range(1, 6):
        daemon.ctl("rotate", "s")
        await_upload(daemon, uploaded_files=sequence - 1, backlog_files=1)
    assert held() == [1, 4, 5] and await_upload(daemon)["deleted_unsent"] == 0

    store.interfere = lambda request: s3_error(503, "ServiceUnavailable")
    for _ in range(4):
        daemon.ctl("rotate", "s")
    await_upload(daemon, deleted_unsent=2, backlog_files=3)
    assert held() == [7, 8, 9]
    daemon.ctl("stop", "s")
    deleted = 2 + held()[0] - 7
    daemon.end(signal.SIGKILL)
    await_upload(daemon.launch(), deleted_unsent=deleted, uploaded_files=4)


def test_the_total_takes_uploaded_files_first_and_counts_the_others(store, keys, uploading, faults):
    store.interfere = lambda request: "/old/" in request.path and s3_error(403, "AccessDenied")
    daemon = uploading()
    for name in ("old", "new"):
        daemon.ctl("start", "--name", name, *QUIET, "-p", faults().pid)
        daemon.ctl("stop", name)
        for path in daemon.files(name):
            path.unlink()
        for sequence in range(1, 4):
            place(daemon, f"{name}/{file_name(sequence)}", bytes(100_000))
    await_upload(daemon, backlog_files=3, backlog_bytes=300_000, error=has("the keys may not write there"))

    for total, old, new, unsent in ((450_000, 3, 1, 0), (150_000, 1, 0, 2)):
        daemon.config.write_text(section(store.url, keys) + f"[daemon]\ntotal-size = {total}B\n")
        daemon.ctl("reload")
        wait_for(lambda: (len(daemon.files("old")), len(daemon.files("new"))) == (old, new), "the sweep")
        await_upload(daemon, deleted_unsent=unsent, backlog_files=old)


def test_tls_is_verified(scratch, stores, uploading):
    def certify(name):
        run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
            "-subj", "/CN=test", "-addext", f"subjectAltName={name}", "-keyout", scratch / "key", "-out", scratch / name)
        (scratch / "both").write_text((scratch / "key").read_text() + (scratch / name).read_text())
        return stores(scratch / "both"), scratch / name

    (right, right_ca), (misnamed, misnamed_ca) = certify("IP:127.0.0.1"), certify("DNS:store.invalid")
    for server, ca_file in ((right, None), (right, misnamed_ca), (misnamed, misnamed_ca)):
        daemon = uploading(endpoint=server.url, ca_file=ca_file)
        place_files(daemon, 1)
        await_upload(daemon, state="retrying", error=has("cannot be verified"))
        assert not server.requests
    daemon = uploading(endpoint=right.url.removeprefix("https://"), ca_file=right_ca)
    place_files(daemon, 1)
    await_upload(daemon, state="idle", uploaded_files=1)


def test_no_redirect_is_followed_and_no_bare_200_believed(stores, store, uploading):
    other = stores()
    store.interfere = lambda request: (307, {"Location": other.url + request.path}, b"")
    daemon = uploading()
    place_files(daemon, 1)
    await_upload(daemon, error=has("redirects to another address (HTTP 307)"))
    store.interfere = lambda request: (200, {}, b"<html>Please log in</html>")
    await_upload(daemon, error=has("without an ETag"), backlog_files=1)
    assert not other.requests


def test_keys_come_from_a_credential_and_show_nowhere(scratch, store, uploading):
    token = "t0ken" * 200
    daemon = uploading(keys=None, env={"CREDENTIALS_DIRECTORY": str(scratch), "AWS_ACCESS_KEY_ID": "unused"})
    place_files(daemon, 1)
    await_upload(daemon, state="retrying", error="there are no keys for the store")
    assert not store.requests

    echo = f"<Message>{KEY_ID} {SECRET} {token}</Message><Region>{KEY_ID}</Region>"
    store.interfere = lambda request: s3_error(400, KEY_ID, echo)
    write_keys(scratch / "upload-keys", more=f"aws_session_token = {token}\n")
    await_upload(daemon, error=has("(HTTP 400)"))
    headers = store.requests[0].headers
    assert headers["x-amz-security-token"] == token and f"Credential={KEY_ID}/" in headers["Authorization"]
    assert "x-amz-content-sha256;x-amz-date;x-amz-security-token," in headers["Authorization"]
    assert SECRET not in str(headers)
    shown = [daemon.log, Path(f"/proc/{uploader_pid(daemon)}/cmdline"), daemon.state / ".upload/status.json"]
    text = "".join(p.read_text() for p in shown) + daemon.ctl("status").stdout + daemon.ctl("status", "--json").stdout
    assert not any(key in text for key in (KEY_ID, SECRET, "t0ken"))


def test_parts_are_given_up_when_the_end_fails_with_a_200(store, uploading):
    def interfere(request):
        if request.query == "uploads=":
            return 200, {}, b"<InitiateMultipartUploadResult><UploadId>a+b/&amp;=</UploadId>"
        return {"POST": s3_error(200, "InternalError"), "DELETE": (204, {}, b"")}.get(request.method)

    store.interfere = interfere
    daemon = uploading(part_size="5M")
    place(daemon, f"s/{file_name(1)}", bytes(6 << 20))
    await_upload(daemon, error=has("HTTP 200 InternalError"), backlog_files=1)
    upload = "uploadId=a%2Bb%2F%26%3D"
    assert [(r.method, r.query) for r in store.requests[2:7]] == [
        ("POST", "uploads="), ("PUT", f"partNumber=1&{upload}"), ("PUT", f"partNumber=2&{upload}"),
        ("POST", upload), ("DELETE", upload)]


def test_the_bucket_can_be_in_the_host_name_behind_a_proxy(store, uploading):
    daemon = uploading(endpoint="http://store.invalid", addressing="Virtual", region="eu-west-9",
                       env={"http_proxy": store.url})
    place_files(daemon, 1)
    await_upload(daemon, uploaded_files=1)
    (request,) = store.puts(".perf.data")
    assert (request.headers["Host"], request.path) == (f"{BUCKET}.store.invalid", f"/{HOST}/s/{file_name(1)}")
    assert "/eu-west-9/s3/aws4_request" in request.headers["Authorization"]


def test_any_host_name_is_one_folder(root, store, uploading):
    rename = "printf '../a b?\\033' >/proc/sys/kernel/hostname && exec \"$@\""
    if run("unshare", "-u", "sh", "-c", rename, "sh", "true", status=None).returncode:
        pytest.skip("needs a UTS namespace")
    daemon = uploading(prefix="p", wrapper=("unshare", "-u", "sh", "-c", rename, "sh"))
    place_files(daemon, 1)
    await_upload(daemon, uploaded_files=1)
    assert list(store.objects) == [f"p/{PROBE}", f"p/%2E.%2Fa%20b%3F%1B/s/{file_name(1)}"]


def test_status_counts_the_backlog_while_no_uploader_runs(store, uploading):
    daemon = uploading(wrapper=("sh", "-c", 'exec "$@" --no-companions', "sh"))
    place_files(daemon, 1, 2)
    await_upload(daemon, state="stopped", error="perfrecd-upload is not running", backlog_files=2, backlog_bytes=12)

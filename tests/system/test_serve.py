"""`serve`: its API, and who gets nothing from it."""

import concurrent.futures
import json
import os
import re
import socket
from pathlib import Path

import pytest

from explorer import Server
from harness import ctl, preload, wait_for
from made_up import Recording


@pytest.fixture
def source(scratch):
    recording = Recording()
    for i in range(100):
        recording.hit(i, "main;secret" if i < 70 else "main;other", (i, 1))
    (scratch / "web").mkdir()
    recording.save(scratch / "web" / "a.data")
    return scratch / "web"


@pytest.fixture
def serve():
    servers = []

    def start(*words, **options):
        servers.append(Server(*words, **options))
        return servers[-1]

    yield start
    assert [server.end() for server in servers] == [0] * len(servers)


@pytest.mark.parametrize("verb, parameters", [
    ("report", {"by": "binary", "children": "", "until": "2026-03-01T14:01:20Z", "event": "minor-faults"}),
    ("timeline", {"by": "binary", "step": "10s"}),
    ("changes", {}),
    ("diff", {"by": "binary", "since": "2026-03-01T14:00:50Z", "until": "2026-03-01T14:01:40Z"})])
def test_a_route_gives_the_json_of_its_verb(serve, source, verb, parameters):
    words = [word for key, value in parameters.items() for word in (f"--{key}", value) if word]
    assert serve(source).json(verb, **parameters) == json.loads(ctl(verb, source, "--json", *words).stdout)


def test_it_listens_on_loopback_with_a_new_token_each_time(serve, source):
    first, second = serve(source), serve(source)
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[0-9a-f]{32}", first.address)
    assert first.token != second.token
    assert serve(source, "--listen", "127.0.0.2:0").json("report")["samples"] == 100
    assert "cannot listen" in ctl("serve", source, "--listen", first.host, status=1).stderr
    assert "--listen" in ctl("serve", source, "--listen", "nowhere", status=2).stderr


@pytest.mark.parametrize("path", ["/", "/api/report", "/api/sums", "/api/export", "/api/none"])
def test_no_data_without_the_token_or_for_another_host_or_site(serve, source, path):
    server = serve(source)
    port, right = server.host.partition(":")[2], f"{path}?token={server.token}"
    for address, headers in [
            (path, {}), (f"{path}?token=", {}), (right[:-1], {}), (right + "0", {}), (f"{path}?token={'0' * 32}", {}),
            (path, {"Authorization": "Bearer wrong"}), (right, {"Host": f"other.example:{port}"}),
            (right, {"Host": f"localhost.other.example:{port}"}), (right, {"Host": "127.0.0.1:1"}),
            (right, {"Origin": "http://other.example"}), (right, {"Origin": "null"})]:
        status, body = server.request(address, **headers)
        assert status == 403 and b"secret" not in body and b"web" not in body, (address, headers)
    assert server.request("/api/report", Authorization=f"Bearer {server.token}", Host=f"localhost:{port}")[0] == 200


def test_no_request_names_a_path_or_changes_anything(serve, source, scratch):
    server, other = serve(source), Recording().hit(0, "outside").save(scratch / "other.data")
    for route in ("report", "diff", "export", "sums"):
        for key in ("source", "base-source", "buildid-dir", "output", "o", "out", ""):
            for value in (other, scratch / "made", "../other.data") if key else ():
                assert b"outside" not in server.get(route, (key, value), status=400)
    assert server.request(f"/../other.data?token={server.token}")[0] == 404
    for method in ("POST", "PUT", "DELETE"):
        assert server.request(f"/api/report?token={server.token}", method)[0] == 405
    server.get("report", since="14:00 Etc/UTC", status=400)
    assert sorted(each.name for each in scratch.rglob("*")) == ["a.data", "other.data", "web"]


def test_a_bad_or_huge_request_gets_its_cause(serve, source):
    server = serve(source)
    assert "whenever" in server.json("report", since="whenever", status=400)["error"]["cause"]
    assert "passes the filters" in server.json("report", comm="nobody", status=404)["error"]["cause"]
    assert "64 parameters" in server.json("report", *[("comm", "a")] * 65, status=414)["error"]["cause"]
    assert server.request(f"/api/report?token={server.token}&comm={'a' * 40_000}")[0] in (414, 431)
    assert server.json("report")["samples"] == 100


def test_it_holds_no_capability_and_nor_does_its_child(serve, source):
    pid = serve(source).process.pid
    family = [path.read_text() for path in Path("/proc").glob("[0-9]*/status")
              if path.parent.name == str(pid) or f"\nPPid:\t{pid}\n" in read_or_nothing(path)]
    assert len(family) == 2
    assert all(int(bits, 16) == 0 for status in family for bits in re.findall(r"Cap(?:Prm|Eff|Amb):\t(\w+)", status))


def read_or_nothing(path):
    try:
        return path.read_text()
    except OSError:
        return ""


def test_a_slow_question_or_client_blocks_no_other(serve, source, scratch):
    slow = Recording("beta").hit(0, "a").save(scratch / "slow.data")
    server = serve(source, slow, env=preload("held_read", HELD_SIZE=slow.stat().st_size, HELD_WHILE=scratch / "hold",
                                             HELD_MARK=scratch / "held", PERFRECD_NO_SANDBOX=1))
    with concurrent.futures.ThreadPoolExecutor() as pool, socket.create_connection(server.host.split(":")) as silent:
        silent.sendall(b"GET / HT")
        (scratch / "hold").touch()
        try:
            waiting = pool.submit(server.json, "report", source=2)
            wait_for((scratch / "held").exists, "the slow question")
            assert server.json("report", source=1)["samples"] == 100 and not waiting.done()
        finally:
            (scratch / "hold").unlink()
        assert waiting.result()["samples"] == 1


def test_without_a_source_it_serves_every_session(serve, daemon, faults):
    for name, count in (("db", 100), ("web", 200)):
        work = faults("-n", count, "-l")
        daemon.ctl("start", "--name", name, "-e", "page-faults:u", "-c", 1, "-p", work.pid)
        work.go()
        work.truth()
        daemon.ctl("stop", name)
    server = serve(env={**os.environ, "PERFRECD_SOCKET": str(daemon.socket)})
    assert [next(row["samples"] for row in server.json("report", source=source)["rows"]
                 if row["function"] == "hot_faults") for source in ("db", "web")] == [100, 200]


def test_a_source_that_is_not_there_is_refused_at_once(scratch):
    assert "none" in ctl("serve", scratch / "none", status=1).stderr

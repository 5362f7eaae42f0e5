"""Each minute reaches ClickHouse once, whatever fails on the way; and a reply is whole, or an error."""

import itertools
import json
import signal
import subprocess
import threading

import pytest

import fleets
import histories
from fleets import PASSWORD, await_push, forward, section
from harness import CTL, ctl, run, wait_for
from scraping import free_port, key, scrape
from sessions import hot, report

NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with fleets.running(fleets.shards(tmp_path_factory.mktemp("servers"), 2)) as started:
        yield started


@pytest.fixture
def database(servers):
    name = f"fleet{next(NUMBERS)}"
    fleets.init(servers, name)
    return name


@pytest.fixture
def front(servers):
    """Starts proxies. interfere(request) may answer in the first server's place."""
    fronts = []

    def start(interfere=lambda request: forward(servers[0], request), **options):
        fronts.append(fleets.Front(interfere, **options))
        return fronts[-1]

    yield start
    for each in fronts:
        each.close()


@pytest.fixture
def host(launch, scratch):
    """Starts a daemon that has so many minutes of summaries."""
    def start(url, name="alpha", minutes=3, more="", **settings):
        folder = histories.session(scratch / name / "s", range(0, 60 * minutes, 60), host=name, seed=name)
        ctl("summarize", folder)
        histories.delete_files(folder)
        return launch(section(url, name, **settings) + more, state=folder.parent)

    return start


def assert_fleet_is_sum(url, daemons, *words):
    for more in ((), ("--by", "host")):
        assert histories.sums(url, *words, *more) == histories.sums(*(d.state / "s" for d in daemons), *more)


def write_keys(path, user="writer", password=PASSWORD):
    path.write_bytes(f'\ufeffUser = {user}\r\n\r\nCLICKHOUSE_PASSWORD="{password}"\r\n'.encode())
    return path


def has(words):
    return lambda text: words in (text or "")


def test_three_recording_daemons_and_two_shards(servers, database, launch, faults):
    daemons = [launch(section(servers[n % 2].url(database), f"host{n}")) for n in range(3)]
    truth = 0
    for n, daemon in enumerate(daemons):
        work = faults("-n", 2000 * (n + 1))
        daemon.ctl("start", "--name", "s", "-e", "{page-faults,minor-faults}:S", "-c", 1, "-g", "-m", "8M",
                   "-p", work.pid)
        work.go()
        truth += sum(count for count, _ in work.truth().values())
        daemon.ctl("stop", "s")
    url, folders = servers[0].url(database), [daemon.state / "s" for daemon in daemons]
    local = histories.sums(*folders, "--no-history")
    assert hot(report(*folders, "--no-history")) == truth and len(local["members"]) == 2

    def arrived():
        return int(servers[0].sql(f"SELECT sum(samples) FROM {database}.parts WHERE seconds = 60")) >= local["samples"]

    wait_for(arrived, "the summaries", 60)
    assert histories.sums(url) == local and report(url)["hosts"] == ["host0", "host1", "host2"]


@pytest.mark.parametrize("victim", ["uploader", "server"])
def test_a_kill_at_each_step_of_a_batch_loses_and_doubles_nothing(servers, database, front, host, victim):
    """Each of the three hosts meets kills after the server has taken a request, and before that is known."""
    daemons, lock, ready = {}, threading.Lock(), threading.Event()
    plans = {"alpha": ["texts", "sums"], "beta": ["stacks", "read back"], "gamma": ["parts"]}

    def interfere(name, request):
        ready.wait()
        with lock:
            reply = forward(servers[name == "beta"], request)
            step = "read back" if b"summary, part" in request.body else request.insert.partition(".")[2].split(" ")[0]
            if not plans[name] or plans[name][0] != step:
                return reply
            plans[name].pop(0)
            if victim == "uploader":
                return fleets.kill_uploader(daemons[name])
            servers[step in ("sums", "parts")].close()
            servers[step in ("sums", "parts")].start()

    for name in plans:
        daemons[name] = host(front(lambda request, name=name: interfere(name, request)).url(database), name, 70)
    ready.set()
    for daemon in daemons.values():
        await_push(daemon, state="idle", sent_minutes=70)
    assert not any(plans.values())
    assert int(servers[0].sql(f"SELECT count() FROM {database}.parts WHERE seconds = 60")) > 3 * 70
    assert all(server.sql(f"SELECT count() FROM {database}.sums_local") != "0" for server in servers)
    assert_fleet_is_sum(servers[1].url(database), daemons.values())


def test_requests_that_all_arrive_twice_count_once(servers, database, front, host):
    daemon = host(front(lambda request: [forward(server, request) for server in servers][0]).url(database), minutes=65)
    await_push(daemon, state="idle", sent_minutes=65)
    assert servers[0].sql(f"SELECT uniqExact(id) FROM {database}.parts") == "66"
    assert servers[0].sql(f"SELECT uniqExact(part) FROM {database}.sums") == str(2 * 66)
    assert_fleet_is_sum(servers[0].url(database), [daemon])


@pytest.mark.parametrize("reply, says", [
    (None, "cannot reach"), ((503, b"<html>"), "out of service"), ((302, b""), "redirects"),
    ((200, b"<html>Welcome</html>"), "HTTP 200"), ((200, b"Code: 252. DB::Exception: Too many parts (3001)"), "merges"),
    ((500, b"Code: 243. DB::Exception: Cannot reserve 1.00 MiB, not enough space."), "full disk"),
    ((500, b"Code: 75, e.displayText() = DB::ErrnoException: errno: 28, strerror: No space left on device"),
     "full disk"),
    ((500, b"Code: 999. DB::Exception: who is " + PASSWORD.encode()), "fails with code 999")])
def test_a_failing_server_gives_one_error_and_nothing_is_lost(servers, database, front, host, scratch, reply, says):
    tries, mended, port = [], threading.Event(), free_port()

    def interfere(request):
        if mended.is_set() or ".sums " not in request.insert:
            return forward(servers[0], request)
        tries.append(request)
        return reply

    daemon = host(front(interfere).url(database), more=f"[metrics]\nlisten = {port}\n",
                  keys_file=write_keys(scratch / "keys"))
    await_push(daemon, state="retrying", error=has(says), backlog_minutes=3, sent_minutes=0)
    wait_for(lambda: len(tries) >= 5, "more tries")
    wait_for(lambda: scrape(port).get(key("push_failing", to="clickhouse")) == 1, "the metric")
    shown = daemon.ctl("status").stdout
    assert "3 waiting" in shown and says in shown
    mended.set()
    await_push(daemon, state="idle", error=None, backlog_minutes=0, sent_minutes=3, dropped_minutes=0)
    assert daemon.log.read_text().count(says) == 1 and "secret" not in daemon.log.read_text() + shown
    assert_fleet_is_sum(servers[0].url(database), [daemon])


def test_passwords_rights_and_missing_tables(servers, host, scratch):
    url, keys = servers[0].url("guarded"), write_keys(scratch / "keys", password="wrong")
    daemon = host(url, keys_file=keys)
    await_push(daemon, state="retrying", error=has("refuses the user or the password"))
    assert "refuses the user or the password" in ctl("report", url, "--keys-file", keys, status=1).stderr
    write_keys(keys, "reader")
    await_push(daemon, error=has("lacks the fleet's tables"), cure=has("fleet-init"))
    assert "read-only" in ctl("fleet-init", url, "--keys-file", keys, status=1).stderr
    assert "each other server" in ctl("fleet-init", url, "--cluster", fleets.CLUSTER).stderr
    fleets.init(servers, "guarded")
    await_push(daemon, error=has("read-only"), backlog_minutes=3)
    write_keys(keys)
    await_push(daemon, state="idle", sent_minutes=3)
    assert_fleet_is_sum(url, [daemon], "--keys-file", write_keys(scratch / "reader", "reader"))
    refused = ctl("report", url.replace("//", "//writer:hunter2@"), status=2).stderr
    assert "keys-file" in refused and "hunter2" not in refused


def test_tls_is_verified(servers, database, front, host, scratch):
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", "/CN=test",
        "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", scratch / "key", "-out", scratch / "ca")
    (scratch / "both").write_text((scratch / "key").read_text() + (scratch / "ca").read_text())
    url = front(certificate=scratch / "both").url(database)
    await_push(host(url, "wary"), state="retrying", error=has("cannot be verified"))
    assert "cannot be verified" in ctl("report", url, status=1).stderr
    daemon = host(url, ca_file=scratch / "ca")
    await_push(daemon, state="idle", sent_minutes=3)
    assert_fleet_is_sum(url, [daemon], "--ca-file", scratch / "ca")


def test_a_hung_server_holds_up_neither_recording_nor_ctrl_c(front, host, faults):
    asked, over = threading.Semaphore(0), threading.Event()
    url = front(lambda request: (asked.release(), over.wait(), None)[2]).url("hung")
    try:
        daemon = host(url)
        assert asked.acquire(timeout=30)
        daemon.ctl("start", "--name", "live", "-e", "page-faults", "-p", faults().pid)
        daemon.ctl("rotate", "live")
        assert daemon.files("live")
        await_push(daemon, backlog_minutes=3)
        with subprocess.Popen([CTL, "report", url], stderr=subprocess.PIPE, text=True) as asking:
            assert asked.acquire(timeout=30)
            asking.send_signal(signal.SIGINT)
            assert "interrupted" in asking.communicate(timeout=30)[1]
    finally:
        over.set()


def test_the_backlog_outlives_a_restart_and_a_new_name_counts_nothing_twice(servers, database, host):
    url = servers[0].url(database)
    daemon = host(url, minutes=30)
    await_push(daemon, state="idle", sent_minutes=30)
    daemon.end()
    folder = histories.session(daemon.state / "s", range(1800, 7500, 60), first=31)
    ctl("summarize", folder)
    daemon.config.write_text(section(url, "renamed"))
    await_push(daemon.launch(), state="idle", sent_minutes=125)
    assert histories.sums(url) == histories.sums(folder)
    assert {row["host"]: row["samples"] for row in report(url, "--by", "host")["rows"]} == {
        "alpha": 30 * 40, "renamed": 95 * 40}


def test_a_database_made_anew_gets_all_that_is_left_also_by_the_hour(servers, database, host):
    url = servers[0].url(database)
    daemon = host(url, minutes=300)
    await_push(daemon, state="idle", sent_minutes=300)
    daemon.end()
    for server in servers:
        server.sql(f"DROP DATABASE {database}")
    fleets.init(servers, database)
    size = json.loads(ctl("summarize", "--json", daemon.state / "s").stdout)["folders"][0]["bytes"]
    ctl("summarize", daemon.state / "s", "--keep-history", f"{size * 3 // 4}B")
    assert histories.sql(daemon.state / "s", "SELECT count(*) FROM parts WHERE grain = 0")[0][0] < 300
    await_push(daemon.launch(), state="idle", sent_minutes=600, dropped_minutes=0)
    assert_fleet_is_sum(url, [daemon])
    assert "the step is 1 h" in ctl("timeline", url, "--step", "1m").stderr


def test_an_outage_that_outlasts_the_history_is_booked(servers, database, host):
    url = servers[0].url(database)
    daemon = host(url)
    await_push(daemon, state="idle", sent_minutes=3)
    daemon.end()
    folder = histories.session(daemon.state / "s", range(86400, 301 * 86400, 86400), first=4)
    ctl("summarize", folder, "--keep-history", "256K")
    histories.delete_files(folder)
    kept = report(folder)["samples"] // 40
    assert 0 < kept < 300
    status = await_push(daemon.launch(), state="idle", sent_minutes=3 + kept, dropped_minutes=300 - kept)
    assert "left the history" in status["dropped_because"]
    assert report(url)["samples"] == (3 + kept) * 40


def test_a_reply_that_is_cut_or_ends_in_an_error_is_never_a_smaller_total(servers, database, front, host):
    await_push(host(servers[0].url(database)), state="idle", sent_minutes=3)
    count, spoil = [0], {}

    def interfere(request):
        status, body = forward(servers[0], request)
        count[0] += 1
        return (status, spoil["how"](body)) if count[0] == spoil.get("at") else (status, body)

    url = front(interfere).url(database)
    assert report(url, "--by", "stack")["samples"] == 120
    late = b"Code: 241, e.displayText() = DB::Exception: Memory limit exceeded\n"
    for at in range(1, count[0] + 1):
        for how, says in ((lambda body: b"", "broke off"), (lambda body: body[:len(body) // 2], "broke off"),
                          (lambda body: body[:body.index(b"\n\n") + 1], "broke off"),
                          (lambda body: body[:-1], "broke off"), (lambda body: body.partition(b"\n")[2], ""),
                          (lambda body: body[:len(body) // 2] + late, "out of memory"),
                          (lambda body: body + late, "out of memory")):
            count[0] = 0
            spoil.update(at=at, how=how)
            done = ctl("report", url, "--by", "stack", status=1)
            assert says in done.stderr and not done.stdout


def test_a_shard_that_is_down_is_an_error(servers, database, host):
    await_push(host(servers[0].url(database)), state="idle", sent_minutes=3)
    servers[1].close()
    try:
        assert "another server of its cluster" in ctl("report", servers[0].url(database), status=1).stderr
    finally:
        servers[1].start()


def test_init_refuses_what_it_would_harm(servers, database):
    url = servers[0].url(database)
    assert "made for a cluster" in ctl("fleet-init", url, status=1).stderr
    assert "knows no cluster" in ctl("fleet-init", url, "--cluster", "none", status=1).stderr
    fresh = servers[0].url("fresh")
    assert "no ZooKeeper" in ctl("fleet-init", servers[0].url("lone"), "--cluster", "mirrored", status=1).stderr
    assert "Distributed('mirrored'" in ctl("fleet-init", fresh, "--cluster", "mirrored", "--dry-run").stdout
    assert "fresh" not in servers[0].sql("SHOW DATABASES")
    ctl("fleet-init", f" {fresh.replace('clickhouse', 'ClickHouse')}/\r\n")
    assert "made for one server" in ctl("fleet-init", fresh, "--cluster", fleets.CLUSTER, status=1).stderr
    servers[0].sql("INSERT INTO fresh.meta (version, identity, keep_days, change) VALUES (2, 1, 90, 2)")
    for verb in ("fleet-init", "report"):
        assert "of version 2" in ctl(verb, fresh, status=1).stderr

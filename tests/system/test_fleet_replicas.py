"""Replicas that lag or fail, and inserts that are acknowledged early, give no wrong answer."""

import json
import threading

import pytest

import fleets
import histories
from fleets import await_push, catch_up, forward, section
from harness import ctl, wait_for


@pytest.fixture(scope="module")
def keeper(tmp_path_factory):
    with fleets.running([fleets.ZooKeeper(tmp_path_factory.mktemp("keeper"))]) as (started,):
        yield started


@pytest.fixture(scope="module")
def replicas(keeper, tmp_path_factory):
    with fleets.running(fleets.shards(tmp_path_factory.mktemp("servers"), 2, keeper)) as started:
        yield started


@pytest.fixture(scope="module")
def database(replicas):
    """A new replica takes seconds to begin fetching, so tests share one, each with a host of its own."""
    for replica in replicas:
        ctl("fleet-init", replica.url("mirror"), "--cluster", "mirrored")
    return "mirror"


@pytest.fixture(autouse=True)
def fetching(replicas):
    yield
    replicas[1].sql("SYSTEM START FETCHES")


@pytest.fixture
def front():
    fronts = []
    yield lambda answer: fronts.append(fleets.Front(answer)) or fronts[-1]
    for each in fronts:
        each.close()


def summed(state, minutes):
    """The host and one function have the folder's name."""
    folder = histories.session(state / "s", [60 * n for n in minutes], host=state.name, first=minutes[0] + 1,
                               seed=minutes[0], root=state.name)
    ctl("summarize", folder)
    return folder


def send(folder, url):
    catch_up(folder.parent, url, folder.parent.name)


def assert_has(url, folder):
    assert histories.sums(url, "--host", folder.parent.name) == histories.sums(folder)


def sync(replica, database, tables=("texts", "functions", "stacks", "sums", "parts")):
    for table in tables:
        replica.sql(f"SYSTEM SYNC REPLICA {database}.{table}_local")


@pytest.mark.parametrize("cluster", ["mirrored", "copied"])
def test_each_replica_gets_all(replicas, scratch, cluster):
    one, other = (replica.url(cluster) for replica in replicas)
    ctl("fleet-init", one, "--cluster", cluster, "--keep", "200d")
    assert json.loads(ctl("fleet-init", "--json", other, "--cluster", cluster).stdout)["keep_days"] == 200
    assert replicas[1].sql(f"SELECT count() FROM {cluster}.meta_local") == "1"
    folders = [summed(scratch / host, range(62)) for host in ("alpha", "beta")]
    for url, folder in zip((one, other), folders):
        send(folder, url)
    for replica in replicas:
        sync(replica, cluster)
        assert replica.sql(f"SELECT sum(samples) FROM {cluster}.parts_local WHERE seconds = 60") == str(2 * 62 * 40)
        assert histories.sums(replica.url(cluster)) == histories.sums(*folders)


def test_sending_and_asking_go_on_while_a_replica_is_down(replicas, database, scratch):
    folder = summed(scratch, range(3))
    replicas[0].close()
    try:
        send(folder, replicas[1].url(database))
        assert_has(replicas[1].url(database), folder)
    finally:
        replicas[0].start()
    wait_for(lambda: replicas[0].sql("SELECT max(absolute_delay) < 300 FROM system.replicas") == "1", "its return", 120)
    sync(replicas[0], database)
    assert_has(replicas[0].url(database), folder)


def test_sums_that_a_replica_lacks_are_reported_and_their_hour_hides_no_minute(replicas, database, scratch):
    ahead, behind = (replica.url(database) for replica in replicas)
    send(summed(scratch, range(60)), ahead)
    sync(replicas[1], database)
    replicas[1].sql(f"SYSTEM STOP FETCHES {database}.sums_local")
    folder = summed(scratch, range(60, 63))
    send(folder, ahead)
    sync(replicas[1], database, ["parts"])
    done = ctl("report", "--json", behind, "--host", scratch.name)
    assert json.loads(done.stdout)["samples"] == 60 * 40 and "does not show their sums: 3. A replica" in done.stderr
    replicas[1].sql(f"SYSTEM START FETCHES {database}.sums_local")
    sync(replicas[1], database)
    assert_has(behind, folder)
    assert not ctl("report", behind).stderr


def test_names_that_a_replica_lacks_are_waited_for(replicas, database, scratch, front):
    replicas[1].sql(f"SYSTEM STOP FETCHES {database}.functions_local")
    folder = summed(scratch, range(3))
    send(folder, replicas[0].url(database))
    sync(replicas[1], database, ["texts", "stacks", "sums", "parts"])
    said = ctl("report", replicas[1].url(database), status=1).stderr
    assert "A replica may lag" in said and "drop" not in said.lower()

    def fetch_after_the_first_look(request):
        reply = forward(replicas[1], request)
        if b".functions " in request.body:
            replicas[1].sql(f"SYSTEM START FETCHES {database}.functions_local")
            sync(replicas[1], database)
        return reply

    assert_has(front(fetch_after_the_first_look).url(database), folder)


def test_a_balancer_that_reads_from_another_replica_than_it_writes_to(replicas, database, scratch, front):
    def balance(request):
        if request.insert:
            replicas[1].sql(f"SYSTEM STOP FETCHES {database}.sums_local")
            return forward(replicas[0], request)
        reply = forward(replicas[1], request)
        replicas[1].sql(f"SYSTEM START FETCHES {database}.sums_local")
        sync(replicas[1], database)
        return reply

    folder = summed(scratch, range(3))
    send(folder, front(balance).url(database))
    assert replicas[1].sql(f"SELECT uniqExact(part) FROM {database}.sums WHERE host = '{scratch.name}'") == "3"
    assert_has(replicas[1].url(database), folder)


def test_init_refuses_tables_that_do_not_replicate(replicas):
    replicas[0].sql("CREATE DATABASE plain")
    replicas[0].sql("CREATE TABLE plain.sums_local (n UInt8) ENGINE = MergeTree ORDER BY n")
    assert "are not replicated" in ctl("fleet-init", replicas[0].url("plain"), "--cluster", "mirrored", status=1).stderr


def test_parts_that_are_acknowledged_and_never_stored_go_again(replicas, database, scratch, front, launch):
    mended = threading.Event()
    url = front(lambda request: (200, b"") if ".parts " in request.insert and not mended.is_set() else
                forward(replicas[0], request)).url(database)
    folder = summed(scratch, range(3))
    daemon = launch(section(url, scratch.name), state=folder.parent)
    await_push(daemon, error=lambda text: "does not show it" in (text or ""), sent_minutes=0)
    mended.set()
    await_push(daemon, state="idle", sent_minutes=3)
    assert_has(url, folder)


def test_a_current_server_that_defers_inserts_is_made_to_store_them_first(scratch, front):
    """As with async_insert = 1 and wait_for_async_insert = 0 in the user's profile, and a flush that fails."""
    with fleets.running([fleets.Chdb(scratch)]) as (server,):
        def defer(request):
            waits = request.settings.get("async_insert") == "0" or request.settings.get("wait_for_async_insert") == "1"
            return (200, b"") if ".functions " in request.insert and not waits else forward(server, request)

        url, folder = fleets.init([server], "deferred"), summed(scratch, range(3))
        send(folder, front(defer).url("deferred"))
        assert_has(url, folder)
        server.sql("ALTER TABLE deferred.sums RESET SETTING fsync_after_insert")
        fleets.init([server], "deferred")
        assert server.sql("SELECT countIf(engine_full LIKE '%fsync_after_insert = 1%'), count() FROM system.tables "
                          "WHERE database = 'deferred'") == "6\t6"


def test_a_current_server_takes_the_statements_for_a_replica(keeper, scratch):
    """chdb cannot serve its parts to another, so its replicas stay read-only."""
    with fleets.running([fleets.Chdb(scratch, keeper)]) as (server,):
        script = ctl("fleet-init", server.url("current"), "--cluster", "mirrored", "--dry-run").stdout
        for statement in script.splitlines():
            if statement.startswith("CREATE"):
                server.sql(statement)
        assert server.sql("SELECT count() FROM system.replicas WHERE database = 'current'") == "6"

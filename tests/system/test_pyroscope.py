"""Each minute reaches a stand-in for Pyroscope with the sums of the local report, or status says why not."""

import base64
import collections
import functools
import itertools
import shutil
import signal

import pytest

import fleets
import histories
from counted import CYCLES, FAULTS, MS, Counted
from harness import ctl, run, wait_for
from histories import NamedFile
from made_up import EPOCH
from places import need
from pyroscopes import Pyroscope, failure
from scraping import free_port
from sessions import between, report
from stores import ENVIRONMENT
from supervised import standing_still

await_push = functools.partial(fleets.await_push, to="pyroscope")


@pytest.fixture
def servers():
    need("go")
    started = []
    yield lambda **options: started.append(Pyroscope(**options)) or started[-1]
    for each in started:
        each.close()


@pytest.fixture
def server(servers):
    return servers()


def section(url, **more):
    settings = {"url": url, "interval": "100ms", "max_backoff": "200ms", **more}
    return "[pyroscope]\n" + "".join(f"{key} = {value}\n" for key, value in settings.items())


def add_minutes(folder, first, count):
    histories.session(folder, range(60 * first, 60 * (first + count), 60), seed=first, first=first + 1)
    ctl("summarize", folder)


@pytest.fixture
def host(launch, scratch, server):
    """Starts a daemon that has these files, or else so many minutes."""
    numbers = itertools.count()

    def start(*files, minutes=3, url=server.address, **settings):
        folder = scratch / f"state{next(numbers)}" / "web"
        folder.mkdir(parents=True)
        for sequence, file in enumerate(files, 100):
            file.seal(folder, sequence)
        add_minutes(folder, 0, 0 if files else minutes)
        return launch(section(url, **settings), state=folder.parent, env=ENVIRONMENT)

    return start


def named(name):
    """A wrapper under which the kernel gives that name for the host."""
    if run("unshare", "--uts", "true", status=None).returncode:
        pytest.skip("needs a UTS namespace")
    return "unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', name


def has(words):
    return lambda text: words in (text or "")


def own_sums(profiles):
    sums = collections.Counter()
    for sample in (sample for profile in profiles for sample in profile.samples):
        sums.update({(sample.stack[-1], member): value for member, value in sample.values.items()})
    return +sums


def assert_is_local_report(profiles, daemon, since, until):
    rows = report(daemon.state / "web", "--limit", 0, *between(60 * since, 60 * until))["rows"]
    assert rows
    assert own_sums(profiles) == {(row["function"], member.replace("-", "_")): value
                                  for row in rows for member, value in row["values"].items() if value}


def test_each_minute_has_the_sums_and_stacks_of_the_local_report(server, host):
    daemon = host(url=server.address + "/behind/proxy/", host="web1", tenant="team-a")
    await_push(daemon, state="idle", sent_minutes=3, backlog_minutes=0, dropped_minutes=0)
    profiles = server.profiles()
    assert len(profiles) == 3
    for minute, profile in enumerate(profiles):
        assert_is_local_report([profile], daemon, minute, minute + 1)
        assert (profile.service, profile.labels, profile.period) == ("web", {"host": "web1"}, "cpu nanoseconds")
        assert profile.types == {"page_faults": "count", "minor_faults": "count"}
        assert EPOCH + 60 * minute == profile.since < profile.until <= EPOCH + 60 * minute + 60
        assert profile.time.startswith(f"2026-03-01 14:0{minute}:00")
    assert {(path, headers["X-Scope-OrgID"], headers["Authorization"])
            for path, headers, _ in server.requests} == {("/behind/proxy/ingest", "team-a", None)}

    folded = ctl("export", daemon.state / "web", "--format", "folded", *between(0, 60)).stdout
    assert sorted(f"{';'.join(sample.stack)} {sample.values['page_faults']}"
                  for sample in profiles[0].samples) == sorted(folded.splitlines())


def test_a_recorded_session_arrives(server, launch, faults):
    daemon = launch(section(server.address), env=ENVIRONMENT)
    work = faults("-t", 1, "-n", 500)
    daemon.ctl("start", "--name", "s", "--label", "version=7", "-e", "{page-faults:u,cpu-clock}:S", "-c", 1, "-g",
               "-p", work.pid)
    work.go()
    work.truth()
    daemon.ctl("stop", "s")
    wait_for(lambda: server.taken, "a profile")
    await_push(daemon, state="idle", backlog_minutes=0)
    profiles = server.profiles()
    assert own_sums(profiles)["hot_faults", "page_faults_u"] == 500
    assert profiles[0].types == {"page_faults_u": "count", "cpu": "nanoseconds"}
    assert all(sample.labels["version"] == "7" for sample in profiles[0].samples)


@pytest.mark.parametrize("leader, name", [(CYCLES, "cycles"), (("cpu-clock:u", 1, 0), "cpu_clock_u")])
def test_any_leader_that_measures_time_gives_the_cpu_profile(server, host, leader, name):
    await_push(host(Counted(0, leader, FAULTS).work("f", 100, (10 * MS, 2))), state="idle", sent_minutes=1)
    assert own_sums(server.profiles()) == {("f", "cpu"): 1000 * MS, ("f", name): 1000 * MS, ("f", "page_faults"): 200}


def test_labels_and_names_stay_text(server, host):
    odd = 'a,b=c}{ "d" \\ &name=é'
    files = [NamedFile(0), NamedFile(30)]
    files[0].labels = {"app.io/tier": odd, "app_io_tier": "second", "host": "mine", "service_name": "other"}
    files[0].events = [("sched:sched-x", 1, 2, 11), ("sched/sched_x", 1, 5, 12)]
    files[0].hit(1, 'main;f<a, "b">\\\n\r--perfrecd-boundary-0', (3, 4))
    files[1].labels = {"version": "8"}
    files[1].hit(31, "main;g", (5, 6))
    await_push(host(*files), state="idle", sent_minutes=1)
    (profile,) = server.profiles()
    assert [(s.stack, s.labels, {k: v for k, v in s.values.items() if v}) for s in profile.samples] == [
        (["worker", "main", 'f<a, "b">\\\\x0a\\x0d--perfrecd-boundary-0'],
         {"app_io_tier": odd, "app_io_tier_2": "second", "host_2": "mine", "service_name_2": "other"},
         {"sched_sched_x": 3, "sched_sched_x_2": 4}),
        (["worker", "main", "g"], {"version": "8"}, {"page_faults": 5, "minor_faults": 6})]


def test_a_pods_labels_are_sent(server, host):
    file = NamedFile(0, fields=(*NamedFile(0).fields, "CGROUP"))
    await_push(host(file.in_pod(8, "shop", "web").hit(1, "main;f")), state="idle", sent_minutes=1)
    assert server.profiles()[0].samples[0].labels.items() >= {
        "namespace": "shop", "pod": "web-8", "workload": "web", "container_name": "app", "image": "app:1"}.items()


def test_a_hosts_name_cannot_add_a_label(server, host):
    file = NamedFile(0)
    file.host = "a,env=prod}&x"
    await_push(host(file.hit(1, "f")), sent_minutes=1)
    assert server.profiles()[0].labels == {"host": "a%2Cenv%3Dprod%7D%26x"}


@pytest.mark.parametrize("functions, length", [(17000, 1), (3000, 900)], ids=["many stacks", "long names"])
def test_a_large_minute_goes_in_pieces_and_each_once(server, host, functions, length):
    files = [NamedFile(n) for n in range(functions // 1000)]
    for n in range(functions):
        files[n // 1000].labels = {"shard": n // 1000 if length == 1 else 0}
        files[n // 1000].hit(n / 1000, f"f{n % 1000}" if length == 1 else f"f{n}" + "x" * length, (n + 1, 1))
    outage = iter([None, failure("unavailable: ingesters")])
    server.interfere = lambda request: request.body and next(outage, None)
    daemon = host(*files)
    await_push(daemon, state="idle", sent_minutes=1)
    profiles = server.profiles()
    assert len({profile.time for profile in profiles}) == len(profiles) > 1
    assert_is_local_report(profiles, daemon, 0, 1)


@pytest.mark.parametrize("copied", [False, True], ids=["own history", "copied history"])
def test_large_minutes_of_two_sessions_get_through_a_rate_limit(server, host, copied):
    def large_minute():
        files = [NamedFile(n) for n in range(2)]
        for n in range(2000):
            files[n // 1000].hit(n / 1000, f"f{n}" + "x" * 700, (n + 1, 1))
        started = host(*files)
        started.end()
        return started

    server.interfere = lambda request: (503, b"")
    daemon = large_minute()
    shutil.copytree((daemon if copied else large_minute()).state / "web", daemon.state / "twin")
    limit = itertools.cycle([None, failure("resource_exhausted: push rate limit", 429)])
    server.interfere = lambda request: request.body and next(limit)
    await_push(daemon.launch(), state="idle", sent_minutes=2)
    pieces = collections.Counter(profile.service for profile in server.profiles())
    assert pieces == {"web": 2, "twin": 2}


def test_what_comes_late_for_a_minute_has_a_time_of_its_own(server, host):
    daemon = host(minutes=1)
    await_push(daemon, sent_minutes=1)
    histories.session(daemon.state / "web", [0], seed=9, first=50)
    ctl("summarize", daemon.state / "web")
    await_push(daemon, state="idle", sent_minutes=2)
    profiles = server.profiles()
    assert len({profile.time for profile in profiles}) == 2
    assert_is_local_report(profiles, daemon, 0, 1)


def test_the_backlog_outlives_an_outage_and_a_kill(server, host):
    server.interfere = lambda request: (503, b"") if len(server.taken) == 2 else None
    daemon = host(minutes=4)
    await_push(daemon, state="retrying", sent_minutes=2, backlog_minutes=2)
    daemon.end(signal.SIGKILL)
    add_minutes(daemon.state / "web", 4, 1)
    await_push(daemon.launch(), state="retrying", backlog_minutes=3)
    server.interfere = lambda request: None
    await_push(daemon, state="idle", error=None, sent_minutes=5, backlog_minutes=0, dropped_minutes=0)
    assert_is_local_report(server.profiles(), daemon, 0, 5)


def test_a_history_that_cannot_be_read_holds_up_no_other(server, host):
    daemon = host(minutes=2)
    await_push(daemon, sent_minutes=2)
    daemon.end()
    (daemon.state / "notes").write_text("no session")
    add_minutes(daemon.state / "bad", 0, 2)
    database = daemon.state / "bad/.history/summaries.db"
    database.chmod(0)
    await_push(daemon.launch(), state="retrying", error=has(str(database)), sent_minutes=2)
    add_minutes(daemon.state / "web", 2, 1)
    await_push(daemon, state="retrying", sent_minutes=3)
    database.chmod(0o640)
    await_push(daemon, state="idle", error=None, sent_minutes=5, backlog_minutes=0)


def test_an_outage_is_over_when_nothing_is_left_to_send(server, host):
    server.interfere = lambda request: request.body and (503, b"")
    daemon = host()
    await_push(daemon, state="retrying", backlog_minutes=3)
    with standing_still(daemon):
        shutil.rmtree(daemon.state / "web")
    await_push(daemon, state="idle", error=None, backlog_minutes=0)


def test_a_minute_whose_reply_is_lost_goes_again_as_the_same_profile(server, host):
    server.interfere = lambda request: False if request.body else None
    daemon = host(minutes=1)
    await_push(daemon, state="retrying", sent_minutes=0)
    daemon.end()
    server.interfere = lambda request: None
    await_push(daemon.launch(), state="idle", sent_minutes=1)
    assert len(server.taken) > 1 and all(each == server.taken[0] for each in server.taken)


def test_copies_of_a_state_directory_send_a_shared_minute_as_one_profile_and_their_own_apart(server, host, launch):
    """The server takes profiles with the same labels and time for copies."""
    server.interfere = lambda request: (503, b"")
    image = host(minutes=1)
    image.end()
    server.interfere = lambda request: None
    for n in (1, 2):
        state = shutil.copytree(image.state, image.state.with_name(f"clone{n}"))
        file = NamedFile(60)
        file.uptime += n
        file.hit(60, f"clone{n}").seal(state / "web", 2)
        ctl("summarize", state / "web")
        await_push(launch(section(server.address), state=state, env=ENVIRONMENT, wrapper=named(f"clone{n}")),
                   state="idle", sent_minutes=2)
    kept = {(profile.labels["host"], profile.time): profile for profile in server.profiles()}
    assert own_sums(kept.values()) == own_sums(server.profiles()[:1]) + collections.Counter(
        {(f"clone{n}", member): 1 for n in (1, 2) for member in ("page_faults", "minor_faults")})


def test_a_history_that_is_put_back_drops_and_repeats_nothing(server, host, scratch):
    daemon = host(minutes=1)
    folder = daemon.state / "web"
    with standing_still(daemon):
        backup = shutil.copytree(folder, scratch / "backup")
    add_minutes(folder, 1, 2)
    await_push(daemon, state="idle", sent_minutes=3)
    daemon.end()
    shutil.rmtree(folder)
    add_minutes(shutil.copytree(backup, folder), 5, 4)
    await_push(daemon.launch(), state="idle", sent_minutes=7, dropped_minutes=0)
    assert [(profile.since - EPOCH) // 60 for profile in server.profiles()] == [0, 1, 2, 5, 6, 7, 8]


def test_a_new_tenant_gets_what_is_held(server, host):
    daemon = host(minutes=1, tenant="a")
    await_push(daemon, sent_minutes=1)
    daemon.config.write_text(section(server.address, tenant="b"))
    daemon.ctl("reload")
    await_push(daemon, sent_minutes=2)
    assert [headers["X-Scope-OrgID"] for _, headers, body in server.requests if body] == ["a", "b"]


def test_each_failure_gives_one_clear_error_and_loses_nothing(server, host):
    ids = itertools.count()
    failures = {
        "is busy or out of service (HTTP 429)": lambda: (429, b""),
        "takes no profile now (HTTP 422): resource_exhausted: push rate limit":
            lambda: failure(f"series {next(ids)}: resource_exhausted: push rate limit"),
        "takes no profile now (HTTP 422): unavailable: labels '{}' wait":
            lambda: failure("unavailable: labels '{a=\"invalid_argument: \"}' wait"),
        "takes no profile now (HTTP 400): Client sent an HTTP request": lambda: (400, b"Client sent an HTTP request"),
        "answers with HTTP 500: disk full": lambda: (500, b"disk full"),
        "asks for a tenant": lambda: (401, b"no org id\n"),
        "does not answer as Pyroscope does (HTTP 404)": lambda: (404, b"404 page not found"),
        "does not answer as Pyroscope does (HTTP 200)": lambda: (200, b"<html>Please log in</html>"),
        "redirects to another address (HTTP 307)": lambda: (307, b""),
    }
    daemon = None
    for words, reply in failures.items():
        server.interfere = lambda request, reply=reply: request.body and reply()
        daemon = daemon or host()
        await_push(daemon, state="retrying", error=has(f"127.0.0.1:{server.port} {words}"), backlog_minutes=3)
        tries = len(server.requests)
        wait_for(lambda: len(server.requests) > tries + 1, "more tries")
        assert daemon.log.read_text().count(words) == 1
    assert words in daemon.ctl("status").stdout
    server.interfere = lambda request: None
    await_push(daemon, state="idle", error=None, sent_minutes=3, dropped_minutes=0)
    assert_is_local_report(server.profiles(), daemon, 0, 3)


def test_a_wrong_address_shows_before_any_minute_is_due(launch):
    await_push(launch(section(f"http://127.0.0.1:{free_port()}"), env=ENVIRONMENT), error=has("cannot reach 127.0.0.1"))


@pytest.mark.parametrize("reply, words", [
    ((413, b"<html>"), "takes no request of their size"),
    (failure("invalid_argument: profile series '{a=\"%s\"}' has 31 label names; limit 30" % ("x" * 900)),
     "refuses them (HTTP 422): invalid_argument: profile series '{}' has 31 label names; limit 30"),
], ids=["size", "labels"])
def test_a_minute_that_can_never_arrive_is_counted_and_holds_up_no_other(server, host, reply, words):
    server.interfere = lambda request: reply if request.query.get("from") == str(EPOCH) else None
    daemon = host()
    await_push(daemon, state="idle", error=None, sent_minutes=2, dropped_minutes=1, dropped_because=has(words))
    assert_is_local_report(server.profiles(), daemon, 1, 3)


def test_one_refusal_stands_for_all_the_minutes_that_are_too_old(server, host):
    server.oldest = EPOCH + 60 * 8
    daemon = host(minutes=10)
    await_push(daemon, state="idle", sent_minutes=2, dropped_minutes=8, dropped_because=has("reject_older_than"))
    assert len([body for _, _, body in server.requests if body]) == 3
    assert daemon.log.read_text().count("minutes are dropped") == 1
    assert_is_local_report(server.profiles(), daemon, 8, 10)


@pytest.mark.parametrize("keys, header", [
    ('user = 123\npassword = "s3cret #1"', "Basic " + base64.b64encode(b"123:s3cret #1").decode()),
    ("token = s3cret", "Bearer s3cret")], ids=["password", "token"])
def test_new_keys_need_no_restart_and_are_never_shown(scratch, server, host, keys, header):
    def guard(reply):
        server.interfere = lambda request: reply if request.headers["Authorization"] == header else (401, b"")

    guard(failure("unavailable: s3cret #1"))
    (scratch / "keys").write_text("user = 123\npassword = wrong")
    daemon = host(minutes=1, keys_file=scratch / "keys")
    await_push(daemon, error=has("refuses the user or the password"), backlog_minutes=1)
    (scratch / "keys").write_text(keys)
    await_push(daemon, error=has("takes no profile now"))
    guard(None)
    await_push(daemon, state="idle", sent_minutes=1)
    assert "s3cret" not in daemon.log.read_text()


def test_tls_is_verified(scratch, servers, host):
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1",
        "-keyout", scratch / "key", "-out", scratch / "ca")
    (scratch / "both").write_text((scratch / "key").read_text() + (scratch / "ca").read_text())
    secure = servers(certificate=scratch / "both")
    await_push(host(url=secure.address), state="retrying", error=has("cannot be verified"))
    assert not secure.requests
    await_push(host(url=secure.address.removeprefix("https://"), ca_file=scratch / "ca"), sent_minutes=3)

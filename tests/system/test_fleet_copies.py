"""Each sample counts once in a fleet, whatever is done to the state directories that send it."""

import itertools
import shutil
import signal

import pytest

import fleets
import histories
from fleets import catch_up
from harness import ctl, perf, wait_for
from histories import NamedFile
from sessions import between, hot, report
from supervised import await_status

NUMBERS = itertools.count()


@pytest.fixture(scope="module", params=["two shards", "chdb"])
def servers(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("servers")
    wanted = [fleets.Chdb(directory)] if request.param == "chdb" else fleets.shards(directory, 2)
    with fleets.running(wanted) as started:
        yield started


@pytest.fixture
def url(servers):
    return fleets.init(servers, f"copies{next(NUMBERS)}")


def record(state, name, minutes, seconds=50):
    """A sample a second in the function name. Each call stands for a boot, with a clock of its own."""
    folder = state / "s"
    folder.mkdir(parents=True, exist_ok=True)
    for minute in minutes:
        file = NamedFile(60 * minute)
        file.uptime = sum(name.encode())
        for second in range(seconds):
            file.hit(60 * minute + second, name)
        file.seal(folder, minute + 1)
    ctl("summarize", folder)
    return state


def copy(source, target):
    shutil.rmtree(target, ignore_errors=True)
    return shutil.copytree(source, target, symlinks=True)


def counts(url, *words):
    return {row["function"]: row["samples"] for row in report(url, *words)["rows"]}


def assert_minutes(url, **minutes):
    """Both where hours may stand for their minutes, and where they may not."""
    assert counts(url) == {name: 50 * count for name, count in minutes.items()}
    halves = [counts(url, *between(since, until)) for since, until in ((0, 30 * 60), (30 * 60, 10**6))
              if since == 0 or sum(minutes.values()) > 30]
    assert {name: sum(half.get(name, 0) for half in halves) for name in minutes} == counts(url)


@pytest.mark.parametrize("hosts", [("web", "web", "web"), ("web1", "web2", "web3")], ids=["one name", "three names"])
def test_clones_share_what_their_image_had_and_nothing_else(url, scratch, hosts):
    image = record(scratch / "image", "sent", range(5))
    catch_up(image, url, "web")
    record(image, "unsent", range(5, 10))
    for host, name in zip(hosts, ("aaa", "bbbb", "ccccc")):
        catch_up(record(copy(image, scratch / name), name, range(10, 62)), url, host)
    assert_minutes(url, sent=5, unsent=5, aaa=52, bbbb=52, ccccc=52)
    assert report(url)["read_from"]["grain"] == ("hour" if hosts[0] == "web" else "minute")


@pytest.mark.parametrize("part", ["", "s", "s/.history", ".upload", ".upload/history"])
@pytest.mark.parametrize("later", [2, 9], ids=["fewer minutes follow", "more follow"])
def test_any_part_is_put_back_from_a_backup(url, scratch, part, later):
    state = record(scratch / "state", "first", range(3))
    catch_up(state, url, "web")
    backup = copy(state, scratch / "backup")
    catch_up(record(state, "second", range(3, 8)), url, "web")
    copy(backup / part, state / part)
    assert not catch_up(record(state, "third", range(10, 10 + later)), url, "web").get("dropped_minutes")
    assert_minutes(url, first=3, second=5, third=later)


@pytest.mark.parametrize("lost", [[".upload"], ["s/.history"], [".upload", "s/.history"]], ids=" ".join)
def test_any_part_is_lost_and_the_host_renamed(url, scratch, lost):
    state = record(scratch / "state", "first", range(62))
    catch_up(state, url, "web")
    histories.delete_files(state / "s", keep=40)
    for part in lost:
        shutil.rmtree(state / part)
    catch_up(record(state, "second", range(62, 65)), url, "renamed")
    assert_minutes(url, first=62, second=3)


def test_a_backup_with_unsent_minutes_replaces_a_newer_history(url, scratch):
    backup, state = record(scratch / "backup", "first", range(3)), record(scratch / "state", "second", range(5, 7))
    catch_up(state, url, "web")
    copy(backup / "s", state / "s")
    catch_up(state, url, "web")
    assert_minutes(url, first=3, second=2)


def test_a_session_that_is_copied_or_renamed_counts_once(url, scratch):
    state = record(scratch / "state", "first", range(3))
    catch_up(state, url, "web")
    copy(state / "s", state / "copy")
    (state / "s").rename(state / "renamed")
    catch_up(state, url, "web")
    assert_minutes(url, first=3)


def test_minutes_that_have_aged_since_they_were_sent_count_once(url, scratch):
    state = record(scratch / "state", "first", range(125))
    catch_up(state, url, "web")
    histories.delete_files(state / "s")
    ctl("summarize", state / "s", "--keep-history", "64K")
    assert histories.sql(state / "s", "SELECT count(*) FROM parts WHERE grain = 0")[0][0] < 60
    shutil.rmtree(state / ".upload")
    catch_up(state, url, "web")
    assert counts(url) == {"first": 125 * 50}


def test_a_minute_that_a_snapshot_cut_short_counts_in_full(url, scratch):
    snapshot = record(scratch / "snapshot", "first", range(9))
    state = record(copy(snapshot, scratch / "state"), "first", range(9, 20))
    record(snapshot, "first", range(9, 10), seconds=20)
    catch_up(state, url, "web")
    catch_up(record(snapshot, "second", range(25, 62)), url, "web")
    assert_minutes(url, first=20, second=37)


def test_clones_of_a_recording_daemon_go_on_within_the_minute(url, scratch, launch, on_demand):
    def start(daemon):
        daemon.ctl("start", "--name", "s", "-e", "page-faults:u", "-c", 1, "-m", "4M", "-p", on_demand.pid)

    image = launch("[daemon]\nsync-interval = 1s\n")
    start(image)
    on_demand.do("fault", 100)
    wait_for(lambda: sum(perf("script", "-i", path, "-F", "ip,sym", status=None).stdout.count("hot_faults")
                         for path in image.state.glob("s/*.open")) == 100, "the open file to hold them", 30)
    image.end(signal.SIGKILL)
    for n in (200, 400):
        clone = launch(state=copy(image.state, scratch / f"clone{n}"))
        await_status(clone, "s", state="recording")
        on_demand.do("fault", n)
        clone.ctl("stop", "s")
        start(clone)
        on_demand.do("fault", n * 10)
        clone.ctl("stop", "s")
        clone.end()
        for lost in ((), (".upload", "s/.history")):
            for part in lost:
                shutil.rmtree(clone.state / part)
            ctl("summarize", clone.state / "s")
            catch_up(clone.state, url, "web")
    assert hot(report(url)) == 100 + 2200 + 4400

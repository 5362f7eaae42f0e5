"""Files, summaries, a fleet and the page give the true answer to each filter and each --by."""

import collections
import shutil
import urllib.parse

import pytest

import browser as chromium
import fleets
import histories
from explorer import Explorer
from harness import ctl
from sessions import report

Work = collections.namedtuple("Work", "host pid comm cgroup version zone wait workload", defaults=[""])
# Work number n has 2**n samples in the function wn, so a count of samples tells which were chosen.
WORK = [
    Work("web1", 10, "worker", "/system.slice/app.service", "6", "", "running", "web"),
    Work("web1", 11, "cron", "/user.slice", "6", "b", "lock"),
    Work("web1", 12, "a-very-long-nam", "/system.slice/app.service/sub", "7", "b", "running", "web"),
    Work("web10", 10, "worker", "/system.slice/app.service2", "7", "", "disk"),
    Work("web10", 13, "work", "/other/user.slice", "67", "a", "running"),
    Work("db1.example.org", 14, "cron", "/system.slice/app.service", "8", "a", "idle", "db"),
    Work("db1.example.org", 11, "worker", "/user.slice", "6", "b", "lock"),
]
WAITS_IN = {"lock": "futex_wait", "disk": "io_schedule", "idle": "ep_poll"}

FILTERS = {
    "": [0, 1, 2, 3, 4, 5, 6],
    "pid=10": [0, 3],
    "pid=11&pid=14": [1, 5, 6],
    "comm=work": [4],
    "comm=a-very-long-name-indeed": [2],
    "comm=cron&comm=work": [1, 4, 5],
    "cgroup=app.service": [0, 2, 5],
    "cgroup=user.slice": [1, 4, 6],
    "cgroup=/sys/fs/cgroup/user.slice/": [1, 6],
    "cgroup=sub&cgroup=/other": [2, 4],
    "host=web1": [0, 1, 2],
    "host=DB1": [5, 6],
    "host=web10&host=db1.example.org": [3, 4, 5, 6],
    "label=version=6": [0, 1, 6],
    "label=zone=": [0, 3],
    "label=version=7&label=version=8": [2, 3, 5],
    "label=version=6&label=zone=b&label=version=7": [1, 2, 6],
    "label=wait=disk": [3],
    "label=workload=web&label=image=app:1": [0, 2],
    "wait=lock": [1, 6],
    "wait=running&wait=disk": [0, 2, 3, 4],
    "no-idle=1": [0, 1, 2, 3, 4, 6],
    "host=web1&host=db1&comm=worker&comm=cron&label=version=6": [0, 1, 6],
    "cgroup=user.slice&wait=lock&host=db1": [6],
    "pid=10&pid=11&label=zone=&comm=worker": [0, 3],
    "host=web10&comm=cron": [],
}
BY = ["pid", "comm", "cgroup", "host", "label:version", "label:zone", "label:workload", "wait"]
# An exported page holds neither of the first two, and its address has the third as a label.
GIVEN_TO_EXPORT = ("pid", "cgroup", "wait")
TEXT_SOURCES = ["files", "summaries", "fleet"]


def record(folder, number):
    work = WORK[number]
    file = histories.NamedFile(
        60 * number, host=work.host, pid=work.pid, comm=work.comm.encode(),
        labels={"version": work.version, **({"zone": work.zone} if work.zone else {})},
        events=[("cpu-clock", 1, 0, 11), ("offcpu-time", 1, 10, 12)],
        fields=("IDENTIFIER", "IP", "TID", "TIME", "PERIOD", "CALLCHAIN", "CGROUP")).in_cgroup(work.cgroup)
    if work.workload:
        file.of_pod("shop", work.workload)
    waits = work.wait in WAITS_IN
    for n in range(2**number):
        file.hit(60 * number + n / 2, f"{WAITS_IN[work.wait] if waits else 'main'};w{number}", event=int(waits))
    folder.mkdir(parents=True, exist_ok=True)
    file.seal(folder, number + 1)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    top = tmp_path_factory.mktemp("dimensions")
    for number, work in enumerate(WORK):
        record(top / "files" / work.host / "s", number)
    shutil.copytree(top / "files", top / "summaries")
    with fleets.running(fleets.shards(top, 1)) as servers:
        url = fleets.init(servers, "fleet")
        for host, minutes in collections.Counter(work.host for work in WORK).items():
            state = top / "summaries" / host
            ctl("summarize", state / "s")
            histories.delete_files(state / "s")
            fleets.send(top, state, url, host, minutes)
        yield {"files": top / "files", "summaries": top / "summaries", "fleet": url}


@pytest.fixture(scope="module", params=["exported", "served"])
def page(request, tmp_path_factory):
    if not chromium.PROGRAM:
        pytest.skip("needs chromium, which `make test-fleet` installs")
    browser = chromium.Browser(tmp_path_factory.mktemp("chromium"))
    explorer = Explorer(browser, tmp_path_factory.mktemp("page"), request.param == "served")
    yield explorer
    explorer.close()
    browser.close()


def options(pairs):
    return [f"--{key}" if key == "no-idle" else f"--{key}={value}" for key, value in pairs]


def true_sums(by, absent):
    sums = collections.Counter()
    for number, work in enumerate(WORK):
        sums[getattr(work, by.removeprefix("label:")) or absent] += 2**number
    return sums


def assert_has_no_pids(*words):
    assert "do not hold processes and threads" in ctl("report", *words, status=1).stderr


@pytest.mark.parametrize("question", FILTERS)
@pytest.mark.parametrize("source", TEXT_SOURCES)
def test_a_filter_chooses_the_true_samples(sources, source, question):
    words = sources[source], "--event", "wall", *options(urllib.parse.parse_qsl(question))
    if "pid=" in question and source != "files":
        assert_has_no_pids(*words)
    elif not FILTERS[question]:
        assert "passes the filters" in ctl("report", *words, status=1).stderr
    else:
        assert {row["function"]: row["samples"] for row in report(*words)["rows"]} == {
            f"w{number}": 2**number for number in FILTERS[question]}


@pytest.mark.parametrize("by", BY)
@pytest.mark.parametrize("source", TEXT_SOURCES)
def test_by_gives_the_true_sums(sources, source, by):
    words = sources[source], "--event", "wall", "--by", by
    if by == "pid" and source != "files":
        assert_has_no_pids(*words)
    else:
        sums = collections.Counter()
        for row in report(*words)["rows"]:
            sums[row[by]] += row["samples"]
        assert sums == true_sums(by, "[none]")


@pytest.mark.parametrize("by, lacking", [("cpu", "CPUs"), ("address", "addresses")])
@pytest.mark.parametrize("source", [source for source in TEXT_SOURCES if source != "files"])
def test_what_only_files_have_is_refused(sources, source, by, lacking):
    assert f"do not hold {lacking}" in ctl("report", sources[source], "--by", by, status=1).stderr


@pytest.mark.parametrize("question", FILTERS)
def test_the_page_chooses_the_true_samples(sources, page, question):
    pairs = urllib.parse.parse_qsl(question)
    given = [] if page.served else [pair for pair in pairs if pair[0] in GIVEN_TO_EXPORT]
    view = [("label", "wait=" + value.replace("running", "")) if key == "wait" else (key, value)
            for key, value in pairs if (key, value) not in given]
    browser = page.open(sources["files"], *options(given), view=urllib.parse.urlencode([("event", "wall"), *view]))
    if FILTERS[question]:
        assert f"Samples {sum(2**number for number in FILTERS[question])} " in page.facts()
    else:
        assert page.visible("#message") and not page.visible("#table-section"), browser.text("#message")


@pytest.mark.parametrize("by", BY)
def test_the_page_stacks_by_the_true_values(sources, page, by):
    if by in ("pid", "cgroup") and not page.served:
        assert by not in page.open(sources["files"]).text("#stack").split()
        return
    browser = page.open(sources["files"], view=f"event=wall&stack={'label:wait' if by == 'wait' else by}")
    assert browser.text("#series").split() == [
        str(value).replace("running", "none") for value, _ in true_sums(by, "none").most_common()]

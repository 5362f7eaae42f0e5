"""A fleet answers as its hosts' own summaries do, on Debian's ClickHouse and on a current one."""

import gzip
import json
import random
import re
import shutil

import pytest

import fleets
import histories
from counted import CLOCK, CYCLES, FAULTS, INSTRUCTIONS, MS, Counted
from explorer import Server
from harness import ROOT, ctl, run
from histories import NAMES, NamedFile
from made_up import EPOCH, Named, Recording
from measured import four_kinds
from perfdata_forms import MMAP2, padded
from sessions import SessionFile, between, report
from stripped import STACKS, Library, sample_minutes

HOSTS = {"web1": "6", "web2.example.org": "6", "db1": "7"}
ODD_TEXTS = ["it's", 'say "x"', "back\\slash\\", "two\nlines", "tab\tbed", "'); DROP TABLE sums; --", "é%s?{x:String}"]
HAS_BUILD_ID = 1 << 14 | 2
NOT_UTF8 = "bad\udcff\udcfe"
SAME = ("rows", "members", "samples", "lost", "since", "until", "fallbacks", "folded_share", "lost_share")


class Mixed(NamedFile):
    """Its comm and cgroup are the test's, and it names functions with any bytes."""

    def __init__(self, start, comm, cgroup):
        Recording.__init__(self, comm=comm.encode(errors="surrogateescape"), fields=(
            "IDENTIFIER", "IP", "TID", "TIME", "PERIOD", "READ", "CALLCHAIN", "CGROUP"))
        self.begun, self.step = start, 0
        self.in_cgroup(cgroup)

    def parts(self, time, event):
        return {**super().parts(time, event), "CGROUP": self.pack("Q", 7)}

    def address(self, name):
        class Bytes(str):
            def encode(self):
                return str.encode(self, errors="surrogateescape")
        return Named.address(self, Bytes(name.replace("\0", ";")))


def record(folder, host, version, minutes):
    """In its 70th minute, db1 has a function that grows."""
    folder.mkdir(parents=True)
    chance = random.Random(host)
    for sequence, minute in enumerate(minutes, 1):
        file = Mixed(60 * minute, *chance.choice([("worker", "/system.slice/app.service"), ("cron", "/user.slice"),
                                                  ("a-very-long-nam", "/system.slice/app.service/sub")]))
        file.host, file.labels = host, {"version": version, **({"zone": "b"} if minute % 2 else {})}
        for n in range(60):
            stack = ["main", *chance.choices(NAMES, k=chance.randrange(5))]
            stack += ["grown"] if host == "db1" and minute >= 70 and n % 4 else []
            file.hit(60 * minute + n, ";".join(stack), (chance.randrange(500, 1000), chance.randrange(3)))
        file.lose(60 * minute + 30, minute % 3).seal(folder, sequence)
    ctl("summarize", folder)
    histories.delete_files(folder)
    return folder


@pytest.fixture(scope="module", params=["two shards", "chdb", "chdb as a cluster"])
def servers(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("servers")
    with fleets.running(fleets.shards(directory, 2) if request.param == "two shards" else
                        [fleets.Chdb(directory)]) as started:
        yield started * 2 if request.param == "chdb as a cluster" else started


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Two hours and a half of three hosts; web1 stops after 100 minutes."""
    top = tmp_path_factory.mktemp("hosts")
    return [record(top / host / "s", host, version, range(100 if host == "web1" else 150))
            for host, version in HOSTS.items()]


@pytest.fixture(scope="module")
def fleet(servers, folders, tmp_path_factory):
    url = fleets.init(servers, "fleet")
    for n, (host, folder) in enumerate(zip(HOSTS, folders)):
        shutil.rmtree(folder.parent / ".upload", ignore_errors=True)
        fleets.send(tmp_path_factory.mktemp("conf"), folder.parent, servers[n % len(servers)].url("fleet"), host, 100)
    return url


def same(result):
    return {**{key: result[key] for key in SAME}, "hosts": sorted(result["hosts"])}


@pytest.mark.parametrize("words", [
    (), ("--children",), ("--by", "binary", "--children"), ("--by", "host"), ("--by", "label:version,function"),
    ("--by", "comm,cgroup,pmu,label:zone"), ("--by", "stack"), ("--callers", "f3"), ("--callees", "f3", "--children"),
    ("--function", "f1*"), ("--function", "gr?wn", "--function", "f[23]", "--by", "host"), ("--event", "minor-faults"),
    ("--comm", "cron"), ("--comm", "a-very-long-name-indeed,cron"), ("--cgroup", "app.service"),
    ("--cgroup", "/sys/fs/cgroup/user.slice/"), ("--cgroup", "/"), ("--host", "WEB2,db1"), ("--label", "zone="),
    ("--label", "version=6", "--label", "zone=b", "--label", "version=8"),
    between(600, 8400), between(3600, 7200), (*between(630, 700), "--by", "stack")], ids=" ".join)
def test_a_report_is_the_sum_of_the_hosts(fleet, folders, words):
    assert same(report(fleet, *words)) == same(report(*folders, *words))


def test_whole_hours_are_read_in_place_of_their_minutes(fleet):
    assert report(fleet, *between(3000, 7800))["read_from"] == {"files": 0, "summaries": 2 * 21 + 50, "grain": "hour"}
    assert report(fleet, *between(3000, 3500))["read_from"] == {"files": 0, "summaries": 3 * 9, "grain": "minute"}


@pytest.mark.parametrize("verb, words, keys", [
    ("timeline", ("--step", "10m"), ("step", "times", "series")),
    ("timeline", ("--step", "1h", "--by", "host", "-e", "minor-faults"), ("step", "times", "series")),
    ("changes", ("--host", "db1"), ("changes",)),
    ("diff", ("--base-label", "version=6", "--label", "version=7"), ("rows",))])
def test_the_other_verbs_agree(fleet, folders, verb, words, keys):
    ours, theirs = (json.loads(ctl(verb, "--json", source, *words).stdout) for source in (fleet, folders[0].parents[1]))
    assert ours[keys[-1]] and {key: ours[key] for key in keys} == {key: theirs[key] for key in keys}


def test_a_timeline_of_more_functions_than_it_keeps(servers, scratch):
    url, folder = fleets.init(servers, "many"), scratch / "state" / "s"
    folder.mkdir(parents=True)
    for minute in range(3):
        file = NamedFile(60 * minute)
        for n in range(200):
            file.hit(60 * minute + n / 4, f"main;f{n}", (1, 900 if (minute, n) == (1, 5) else n))
        file.seal(folder, minute + 1)
    ctl("summarize", folder)
    fleets.send(scratch, folder.parent, url, "alpha", 3)
    words = ("timeline", "--json", "--step", "1m", "-e", "minor-faults", "--limit", 3)
    ours, theirs = (json.loads(ctl(*words, source).stdout) for source in (url, folder))
    assert ours["series"] == theirs["series"] and ours["members"] == theirs["members"]
    assert ours["series"][0]["function"] == "f5"


class Release(SessionFile):
    """A frame is a function of a program that is built for it."""

    def __init__(self, start, path, functions):
        super().__init__(start)
        path.parent.mkdir(parents=True)
        run("cc", "-shared", f"-Wl,--build-id=0x{start:040}", "-o", path, "-x", "c", "-",
            input="".join(f"void {name}(void) {{}}" for name in functions))
        self.offsets = {name: int(at, 16) for at, name in re.findall(r"(\w+) T (\w+)", run("nm", path).stdout)}
        area = self.pack("QQQI", 1 << 30, 1 << 20, 0, 20) + bytes.fromhex(f"{start:040}") + self.pack("II", 5, 2)
        mapping = self.sideband(MMAP2, self.task() + area + padded(bytes(path) + b"\0"))
        self.written.append(mapping[:4] + self.pack("H", HAS_BUILD_ID) + mapping[6:])

    def address(self, name):
        return (1 << 30) + self.offsets[name]


def test_a_function_that_is_kept_is_kept_in_every_release(servers, scratch):
    """In its second release it is too light to be kept for itself, but has not gone."""
    url, folder, others = fleets.init(servers, "releases"), scratch / "state" / "s", [f"f{n}" for n in range(200)]
    folder.mkdir(parents=True)
    for minute, weight in enumerate((9000, 1), 1):
        file = Release(60 * minute, scratch / "releases" / str(minute) / "app", [*others, "steady"])
        for n, name in enumerate(others):
            file.hit(60 * minute + n / 4, name, (1, 5 + n))
        file.hit(60 * minute + 55, "steady", (1, weight)).seal(folder, minute)
    ctl("summarize", folder)
    histories.delete_files(folder)
    fleets.send(scratch, folder.parent, url, "alpha", 2)
    for source in (url, folder):
        found = json.loads(ctl("timeline", "--json", "--step", "1m", "-e", "minor-faults", "--limit", 3, source).stdout)
        assert (found["series"][0]["function"], found["series"][0]["values"]) == ("steady", [9000, 1])


def test_each_host_counts_by_its_own_formulas(servers, scratch):
    url = fleets.init(servers, "formulas")
    for host, width in {"narrow": 4, "wide": 8}.items():
        (scratch / host / "s").mkdir(parents=True)
        four_kinds(cpu=host, width=width, host=host).seal(scratch / host / "s", 1)
        ctl("summarize", scratch / host / "s")
        fleets.send(scratch / host, scratch / host, url, host, 1)

    assert report(url, "--host", "wide")["rows"] == report(scratch / "wide" / "s")["rows"]
    (chase,) = (row["metrics"] for row in report(url)["rows"] if row["function"] == "chase")
    assert (chase["backend_bound@narrow"], chase["backend_bound@wide"]) == (60, 30)
    lines = json.loads(ctl("timeline", "--json", "--step", "1m", "--limit", 1, url).stdout)["series"]
    assert (lines[0]["function"], lines[0]["metrics"]["retiring@wide"]) == ("sum", [30])


def test_hosts_with_different_leaders_add_up_and_are_ranked_as_cpu_time(servers, scratch):
    url, often = fleets.init(servers, "leaders"), Counted(0, CLOCK, FAULTS)
    for n in range(80):
        often.work(f"light{n}", 10, (MS // 10, 3), rate=1000)
    hosts = {"vm": often, "metal": Counted(0, CYCLES, INSTRUCTIONS).work("heavy", 2, (30 * MS, MS), rate=10)}
    for host, file in hosts.items():
        (scratch / host / "s").mkdir(parents=True)
        file.host = host
        file.seal(scratch / host / "s", 1)
        ctl("summarize", scratch / host / "s")
        fleets.send(scratch / host, scratch / host, url, host, 1)
    result = report(url, "--by", "host")
    assert [(row["host"], row["values"]["cpu-time"], row["ratios"]["faults/ms"]) for row in result["rows"]] == [
        ("metal", 200 * MS, None), ("vm", 80 * MS, 30)]
    assert {(each["name"], each["samples"], each["attribution"]) for each in result["members"]} == {
        (name, samples, "sampled")
        for name, samples in {"cpu-time": 802, "cpu-clock": 800, "page-faults": 800, "cycles": 2,
                              "instructions": 2}.items()}
    assert json.loads(ctl("timeline", "--json", "--step", "1m", "--limit", 3,
                          url).stdout)["series"][0]["function"] == "heavy"
    assert f"worker;heavy {200 * MS}\n" in ctl("export", url, "-f", "folded").stdout
    assert report(url, "-e", "cycles")["left_out"] == 800


def test_exports_and_the_explorer(fleet, folders, scratch):
    def folded(*sources):
        return sorted(ctl("export", *sources, "--format", "folded").stdout.splitlines())

    assert folded(fleet) == folded(*folders)
    assert json.loads(ctl("export", fleet, "--json", "-o", scratch / "p.pb.gz").stdout)["samples"] == 400 * 60
    assert b"web2.example.org" in gzip.decompress((scratch / "p.pb.gz").read_bytes())
    assert "24000 samples from 3 hosts" in ctl("export", fleet, "-o", scratch / "page.html").stdout
    assert "grown" in (scratch / "page.html").read_text()
    server = Server(fleet)
    try:
        assert server.json("report", by="host") == report(fleet, "--by", "host")
        for need in ("stacks", "timeline", "tags"):
            assert "These hosts were silent: web1" in server.json("sums", need=need, since=f"@{EPOCH + 7200}")["notes"]
    finally:
        assert server.end() == 0


def test_quality_names_the_silent_hosts(fleet):
    assert report(fleet)["silent_hosts"] == []
    late = report(fleet, *between(6600, 7200))
    assert (late["hosts"], late["silent_hosts"]) == (["db1", "web2.example.org"], ["web1"])
    assert "1 of 3 hosts was silent: web1" in ctl("report", fleet, *between(6600, 7200)).stdout
    assert "some of db1, web1, web2" in ctl("report", fleet, *between(20000, 21000), status=1).stderr


@pytest.mark.parametrize("words, status, says", [
    (("report", "--pid", "1"), 1, "do not hold processes"), (("export", "-f", "pipe"), 1, "do not hold single samples"),
    (("report", "-e", "cycles"), 1, "The events are: minor-faults, page-faults"),
    (("report", "--comm", "nobody"), 1, "passes the filters"), (("report", "--host", "web"), 1, "of that host"),
    (("report", "--no-history"), 2, "only summaries"), (("report", "/tmp"), 2, "cannot be summed with other"),
    (("top", "-c", "1"), 2, "too late for top"),
    (("timeline", "--step", "90s"), 0, "the step is 2 min"), (("report", *between(30, 90)), 0, "cannot be cut")])
def test_what_it_cannot_answer_it_says(fleet, words, status, says):
    assert says in ctl(*words, fleet, status=status).stderr


def test_odd_names_and_labels_come_back_unchanged(servers, scratch):
    url, folder = fleets.init(servers, "odd"), scratch / "state" / "s"
    folder.mkdir(parents=True)
    texts = [*ODD_TEXTS, NOT_UTF8]
    for n, text in enumerate(texts):
        file = Mixed(60 * n, text[:15], "/slice/" + ODD_TEXTS[n % len(ODD_TEXTS)] + ".service")
        file.labels = {"odd": ODD_TEXTS[n % len(ODD_TEXTS)]}
        file.hit(60 * n + 1, "main;" + text.replace(";", "\0"), (n + 1, 1)).seal(folder, n + 1)
    ctl("summarize", folder)
    histories.delete_files(folder)
    fleets.send(scratch, folder.parent, url, "alpha", len(texts))

    def both(*words):
        ours = report(url, *words)
        assert same(ours) == same(report(folder, *words))
        return ours["rows"]

    assert len(both("--by", "function,comm,cgroup,label:odd,stack")) == len(texts)
    stored = servers[0].sql("SELECT hex(name) FROM odd.functions").split()
    assert {text.encode(errors="surrogateescape").hex().upper() for text in texts} <= set(stored)
    for text in texts:
        assert len(both("--comm", text[:15])) == len(both("--function", text)) == 1
    for text in filter(str.isprintable, ODD_TEXTS):
        assert {row["label:odd"] for row in both("--label", f"odd={text}", "--by", "label:odd")} == {text}
        assert both("--cgroup", text + ".service")


def test_rare_stacks_stay_folded_and_the_sums_exact(servers, scratch):
    url, folder = fleets.init(servers, "folded"), scratch / "state" / "s"
    histories.session(folder, [0], each=9000, depth=14)
    ctl("summarize", folder)
    exact = report(folder, "--children", "--no-history")["rows"]
    histories.delete_files(folder)
    fleets.send(scratch, folder.parent, url, "alpha", 1)
    assert report(url, "--children")["rows"] == exact and report(url)["folded_share"] > 0.1
    for words in (("--by", "stack"), ("--function", "f11", "--by", "stack"), ("--function", "[folded]")):
        assert same(report(url, *words)) == same(report(folder, *words))


def test_init_is_safe_to_run_again_and_sets_the_expiry(servers, fleet):
    before = report(fleet)
    fleets.init(servers, "fleet", "--keep", "30d")
    result = json.loads(ctl("fleet-init", "--json", fleet, *(("--cluster", "both") if len(servers) > 1 else ())).stdout)
    assert (result["keep_days"], result["schema_version"], result["ready"]) == (30, 1, True)
    assert report(fleet) == before
    assert result["expires_by_itself"] == isinstance(servers[0], fleets.Chdb)

    local = "fleet.parts_local" if len(servers) > 1 else "fleet.parts"
    servers[0].sql(f"INSERT INTO {local} (date, id, host, alone, start, since, until) "
                   f"SELECT today() - 34, 1, 'gone', 1, {EPOCH}, {EPOCH}000000000, {EPOCH + 1}000000000")
    assert report(fleet) == before
    if result["expires_by_itself"]:
        servers[0].sql(f"OPTIMIZE TABLE {local} FINAL")
    else:
        assert servers[0].sql(f"SELECT count() FROM {local} WHERE host = 'gone'") == "1"
        fleets.init(servers, "fleet")
    assert servers[0].sql(f"SELECT count() FROM {local} WHERE host = 'gone'") == "0"
    assert report(fleet) == before


def test_the_queries_in_the_manual(servers, fleet):
    queries = re.findall(r"```sql\n(.*?);\n```", (ROOT / "docs" / "fleet.md").read_text(), re.S)
    hot, hosts, series = (
        [line.split("\t") for line in servers[0].sql(
            query.replace("perfrecd.", "fleet.").replace("now()", f"toDateTime({EPOCH + 9000})")).splitlines()]
        for query in queries)
    last_hour = between(5400, 9000)
    assert {name: int(count) for name, count in hot} == {
        row["function"]: row["samples"] for row in report(fleet, *last_hour)["rows"]}
    assert {row[0]: int(row[2]) for row in hosts} == {"web1": 600, "web2.example.org": 3600, "db1": 3600}
    assert sum(int(row[-1]) for row in series) == report(fleet, *last_hour)["samples"]


@pytest.mark.parametrize("missing", [False, True])
def test_a_debug_file_names_what_hosts_sent_without_it(servers, scratch, missing):
    """The second host had it. There are more functions than a timeline keeps apart."""
    url, library = fleets.init(servers, f"late{missing:d}"), Library(scratch / "lib", more=400)
    mix = [*STACKS * 10, *(f"main;f{n}" for n in range(400))]
    folders = [sample_minutes(scratch / "hosts" / host / "s", library, range(4 * n, 4 * n + 4), mix, each=len(mix))
               for n, host in enumerate(("before", "after"))]
    debug = ("--buildid-dir", library.arrive(scratch / "symbols"))
    if missing:
        library.path.unlink()
    for folder, words in zip(folders, ((), debug)):
        ctl("summarize", folder, *words)
        fleets.send(scratch, folder.parent, url, folder.parent.name, 4)

    def figures(*words):
        result = report(*words, "--limit", 0)
        return {key: result[key] for key in ("rows", "samples", "named_share")}

    for words in (), ("--children",), ("--by", "stack"), ("--function", "tw*"), ("--callers", "parse"):
        assert figures(url, *words) == figures(*folders, *words)
        assert figures(url, *debug, *words) == figures(*folders, "--no-history", *debug, *words)
    assert missing or report(url, "--function", library.unnamed("parse"))["samples"] == 4 * 30
    for words in ("timeline", "--limit", 3), ("timeline", "--limit", 3, "--children"), ("changes",):
        ours, theirs = (json.loads(ctl(*words, "--json", "--step", "1m", *debug, *source).stdout)
                        for source in ((url,), (*folders, "--no-history")))
        key = "changes" if words == ("changes",) else "series"
        assert ours[key] == theirs[key]


def test_a_deploy_that_only_moves_unnamed_functions_changes_nothing(servers, scratch):
    url, folder = fleets.init(servers, "moved"), scratch / "state" / "s"
    for build in range(2):
        mix = [*["main"] * 300, *(f"main;f{n}" for n in range(400) for _ in range(1 + (n < 300) * build))]
        mix = [*mix, *["main;f0"] * 300 * (1 - build)]
        library = Library(scratch / "releases" / str(build), padding=24 * build, more=400)
        sample_minutes(folder, library, range(6 * build, 6 * build + 6), mix, each=len(mix))
    ctl("summarize", folder)
    fleets.send(scratch, folder.parent, url, "alpha", 12)
    assert json.loads(ctl("changes", "--json", url, "--step", "1m").stdout)["changes"] == []

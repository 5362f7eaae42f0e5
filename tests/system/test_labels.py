"""Labels, from the options and the config through each file to filters, tables and pprof."""

import gzip
import json
import re
import shutil

import pytest

from harness import Faults, ctl, perf, perf_samples, record, run, sealed_files, workload
from made_up import Recording

FAULTS = ("-e", "page-faults", "-c", 1, "-m", "4M")
ID = "0123456789abcdef" * 4
WITH_CGROUP = ("IDENTIFIER", "IP", "TID", "TIME", "PERIOD", "READ", "CALLCHAIN", "CGROUP")


def report(*words):
    return json.loads(ctl("report", "--json", *words).stdout)


def by_label(key, *words):
    return {row[f"label:{key}"]: row["samples"] for row in report("--by", f"label:{key}", *words)["rows"]}


def short_build_id(path):
    return re.search(r"Build ID: (\w{12})", run("readelf", "-n", path).stdout)[1]


@pytest.fixture
def versions(scratch):
    """Version 6 spends a quarter in b, and version 7 three quarters."""
    for version, stacks in (("6", "aaab"), ("7", "abbb")):
        recording = Recording(labels={"version": version, "zone": "north"})
        for n, stack in enumerate(stacks * 5):
            recording.hit(int(version) * 100 + n, f"main;{stack}")
        recording.save(scratch / f"{version}.data")
    Recording().hit(800, "main;a").save(scratch / "none.data")
    return scratch


def test_each_file_alone_has_its_labels_and_perf_reads_it(scratch, may_record):
    record(scratch / "out", *FAULTS, "--rotate-size", "8K", "--no-compress", "--label", " Version = '7 β' ",
           "--label=team_name=a,b=c", "--", "env", "X=# label forged=1", workload("faults"), "-n", 2000)
    files = sealed_files(scratch / "out")
    assert len(files) > 2
    for path in files[1:]:
        alone = shutil.copy(path, scratch / "alone")
        count = len(perf_samples(alone))
        assert "# label version=7 β" in perf("report", "--header-only", "-i", alone).stdout
        assert by_label("version", alone) == {"7 β": count}
        assert by_label("team_name", alone, "--label", "VERSION=7 β") == {"a,b=c": count}
    assert by_label("build", files[-2]).keys() == {short_build_id(workload("faults"))}


def test_a_word_of_the_command_is_no_label(scratch, may_record):
    record(scratch / "out", *FAULTS, "--", "true", "# label forged=1")
    assert by_label("forged", scratch / "out").keys() == {"[none]"}


def test_the_program_is_known_where_only_its_libraries_are_sampled(scratch, daemon):
    code = "import mmap, sys; print('ready', flush=True); input(); mmap.mmap(-1, 1 << 22).write(bytes(1 << 22))"
    python = Faults(program=("/usr/bin/python3", "-c", code + "; print('done', flush=True); input()"))
    try:
        daemon.ctl("start", "--name", "py", *FAULTS, "-p", python.pid)
        python.go()
        python.truth()
        daemon.ctl("stop", "py")
    finally:
        python.close()
    program = run("realpath", "/usr/bin/python3").stdout.strip()
    rows = report(*daemon.files("py"), "--by", "label:program,label:build,binary")["rows"]
    assert "libc" in rows[0]["binary"]
    assert {(row["label:program"], row["label:build"]) for row in rows} == {
        (program.rpartition("/")[2], short_build_id(program))}


def test_the_host_labels_every_session_and_a_reload_changes_them(launch, faults):
    daemon = launch("[Labels]\r\nData_Center = \"eu west\"\r\nversion = 1\r\nrole = db\r\n")
    first, second = faults("-n", 100), faults("-n", 300)
    daemon.ctl("start", "--name", "s", *FAULTS, "-p", f"{first.pid},{second.pid}", "--label", "role=web")
    first.go()
    first.truth()
    daemon.config.write_text(daemon.config.read_text().replace("version = 1", "version = 2"))
    daemon.ctl("reload")
    second.go()
    second.truth()
    daemon.ctl("stop", "s")
    rows = daemon.json("report", "s", "--by", "label:data_center,label:version,label:role", "--function", "hot_faults")
    assert [(r["label:data_center"], r["label:version"], r["label:role"], r["samples"]) for r in rows["rows"]] == [
        ("eu west", "2", "web", 300), ("eu west", "1", "web", 100)]


@pytest.mark.parametrize("cgroup, unit, container", [
    ("/system.slice/nginx.service/worker", "nginx.service", "[none]"),
    ("/user.slice/user@1000.service/app.slice/editor.service", "editor.service", "[none]"),
    (f"/system.slice/docker-{ID}.scope", f"docker-{ID}.scope", ID[:12]),
    (f"/kubepods/burstable/pod1234/{ID}", "[none]", ID[:12]),
    (f"/machine.slice/libpod-conmon-{ID}.scope", f"libpod-conmon-{ID}.scope", "[none]"),
    ("/lxc.payload.web/system.slice/cron.service", "cron.service", "web"),
    ("/", "[none]", "[none]"),
])
def test_the_unit_and_container_follow_from_the_cgroup(scratch, cgroup, unit, container):
    path = Recording(fields=WITH_CGROUP).in_cgroup(cgroup).hit(1, "a").save(scratch / "a.data")
    (row,) = report(path, "--by", "label:unit,label:container")["rows"]
    assert (row["label:unit"], row["label:container"]) == (unit, container)


def test_filters_take_any_value_of_a_key_and_all_keys(versions):
    assert by_label("version", versions) == {"6": 20, "7": 20, "[none]": 1}
    assert by_label("version", versions, "--label", "version=7") == {"7": 20}
    assert by_label("version", versions, "--label", "version=7", "--label", "version=") == {"7": 20, "[none]": 1}
    assert by_label("version", versions, "--label", "version=6", "--label", "zone=north") == {"6": 20}
    refused = ctl("report", versions, "--label", "version=6", "--label", "zone=south", status=1)
    assert "version=6, zone=north, version=7" in refused.stderr


@pytest.mark.parametrize("words", [
    ("--base-label", "version=6", "--label", "version=7"),
    ("--label", "version=6", "--label", "zone=north", "--label", "version=7"),
    ("--base-label", "version=6", "--label", "version=7", "--since", "2026-03-01 14:00 UTC"),
])
def test_diff_compares_two_values(versions, words):
    result = json.loads(ctl("diff", "--json", versions, *words).stdout)
    assert {row["binary"]: row["change"] for row in result["rows"]} == {"/made-up/a": -0.5, "/made-up/b": 0.5}
    assert re.search(r"^Before: .*version=6", ctl("diff", versions, *words).stdout)


def test_the_base_may_have_no_filter(versions):
    result = json.loads(ctl("diff", "--json", versions, "--label", "version=7", "--base-alone").stdout)
    assert (result["before"]["samples"], result["after"]["samples"]) == (41, 20)


def test_an_export_keeps_the_labels_that_all_its_samples_have(versions, tmp_path):
    sources = (versions / "6.data", versions / "7.data")
    ctl("export", *sources, "-o", tmp_path / "both.data")
    ctl("export", *sources, "--label", "version=7", "-o", tmp_path / "one.data")
    assert by_label("zone", tmp_path / "both.data") == {"north": 40}
    assert by_label("version", tmp_path / "both.data") == {"[none]": 40}
    assert by_label("version", tmp_path / "one.data") == {"7": 20}


def test_labels_reach_pprof(versions, tmp_path):
    ctl("export", versions, "-o", tmp_path / "a.pb.gz")
    assert b"north" in gzip.decompress((tmp_path / "a.pb.gz").read_bytes())
    if not shutil.which("go"):
        pytest.skip("go is not installed")
    tags = run("go", "tool", "pprof", "-tags", tmp_path / "a.pb.gz").stdout
    values = re.search(r"version: Total.*\n((?:.+\n)+)", tags)[1]
    assert sorted(re.findall(r"([\d.]+) *\(.*\): (\w+)", values)) == [("20.0", "6"), ("20.0", "7")]


@pytest.mark.parametrize("labels, why", [
    (["version"], "KEY=VALUE"),
    (["version="], "has no value"),
    (["7up=1"], "cannot be a label's key"),
    (["k" * 64 + "=1"], "at most 63 bytes"),
    (["k=" + "v" * 256], "at most 255 bytes"),
    (["k=a\nb"], "no control characters"),
    (["k=1", "K=2"], "given twice"),
    ([f"k{n}=1" for n in range(33)], "at most 32 labels"),
])
def test_a_bad_label_is_refused_with_the_reason(scratch, labels, why):
    words = [word for label in labels for word in ("--label", label)]
    assert why in ctl("record", "-o", scratch / "out", *words, "--", "true", status=2).stderr
    assert not (scratch / "out").exists()


def test_a_bad_host_label_is_refused_with_its_line(scratch):
    (scratch / "conf").write_text("[labels]\nregion = eu\nregion = us\n")
    said = run(workload("faults").parents[2] / "perfrecd", "--config", scratch / "conf", "--check-config", status=1)
    assert "conf:3" in said.stderr and "given twice" in said.stderr

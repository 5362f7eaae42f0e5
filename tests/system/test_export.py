"""export, judged by stock perf and pprof's own tool."""

import collections
import gzip
import json
import os
import re
import resource
import shutil
import signal
import subprocess

import pytest

import perfdata_forms as forms
from harness import (CTL, FAULT_GROUP, PERF, ROOT, ctl, perf, perf_lost_samples, perf_samples, run,
                     sealed_files, wait_for, workload)
from made_up import EPOCH, Recording

CORPUS = ROOT.parent / "shared" / "corpus"
KERNEL_TEXT = 0xFFFFFFFF81000000


def at(seconds):
    return f"@{EPOCH + seconds}"


def totals(samples, *keys):
    sums = collections.Counter()
    for sample in samples:
        sums[tuple(getattr(sample, key) for key in keys)] += sample.period
    return sums


def folded(*words):
    lines = ctl("export", *words, "--format", "folded").stdout.split("\n")[:-1]
    stacks = {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}
    assert len(stacks) == len(lines)
    return stacks


def script(path, fields, *words):
    return [line.split() for line in perf("script", "-i", path, "-G", "-F", fields, *words).stdout.splitlines()]


def nr_samples(path):
    return json.loads(ctl("inspect", "--json", path).stdout)["records"].get("SAMPLE", 0)


@pytest.fixture
def session(scratch, may_record):
    """Several compressed files of two threads and a child, each of which restarts its sums."""
    ctl("record", "-e", FAULT_GROUP, "-c", 50, "-g", "-N", "--rotate-time", "200ms", "-o", scratch / "session",
        "--", workload("faults"), "-t", 2, "-p", 1, "-n", 10000, "-s", 1, "-d", 3)
    assert len(sealed_files(scratch / "session")) > 2
    return scratch / "session"


def samples_of(session):
    return [sample for path in sealed_files(session) for sample in perf_samples(path)]


@pytest.fixture(scope="module")
def pprof(tmp_path_factory):
    if not shutil.which("go"):
        pytest.skip("needs go, for its pprof tool")
    env = {**os.environ, "GOTOOLCHAIN": "local", "GOPROXY": "off", "GOFLAGS": "-mod=readonly",
           "GOCACHE": str(tmp_path_factory.mktemp("go"))}
    return lambda *words: run("go", "tool", "pprof", *words, env=env, timeout=600).stdout


@pytest.mark.parametrize("layout, mode", [("perf", "file"), ("pipe", "pipe")])
def test_perf_sees_in_the_export_what_it_sees_in_the_parts(session, scratch, layout, mode):
    out = scratch / "out"
    ctl("export", session, "--format", layout, "-o", out)
    assert perf_samples(out) == samples_of(session)
    assert totals(perf_samples(out), "event", "symbol")["minor-faults", "hot_faults"] > 55000
    found = json.loads(ctl("inspect", "--json", out).stdout)
    assert (found["mode"], found["compressed"]) == (mode, False)
    ctl("verify", out)
    assert folded(out) == folded(session)


def test_adjacent_ranges_are_cut_to_the_sample(session, scratch):
    middle = "@%.6f" % (sealed_files(session)[1].stat().st_mtime - 0.1)
    ctl("export", session, "--until", middle, "-o", scratch / "a.data")
    ctl("export", session, "--since", middle, "-o", scratch / "b.data")
    first, second = perf_samples(scratch / "a.data"), perf_samples(scratch / "b.data")
    assert first and second and first + second == samples_of(session)


def test_filters_narrow_the_samples_the_names_and_the_events(session, scratch):
    whole = samples_of(session)
    child = max({sample.pid for sample in whole} - {whole[0].pid})
    ctl("export", session, "--pid", child, "--event", "page-faults", "-o", scratch / "child.data")
    assert perf_samples(scratch / "child.data") == [s for s in whole if (s.pid, s.event) == (child, "page-faults")]
    dump = perf("script", "-i", scratch / "child.data", "-D").stdout
    assert set(re.findall(r"PERF_RECORD_COMM.*:(\d+)/\d+", dump)) == {str(child)}
    assert perf("evlist", "-i", scratch / "child.data").stdout.split() == ["page-faults"]


def test_a_child_in_perfs_own_file_keeps_the_maps_of_its_parent(scratch, may_record):
    source = scratch / "perf.data"
    perf("record", "-N", "-e", "page-faults", "-c", 100, "-o", source, workload("faults"), "-t", 0, "-p", 2)
    whole = perf_samples(source)
    child = max(s.pid for s in whole if s.symbol == "hot_faults")
    ctl("export", source, "--pid", child, "-o", scratch / "child.data")
    assert perf_samples(scratch / "child.data") == [s for s in whole if s.pid == child]
    assert "faults" in perf("buildid-list", "-i", scratch / "child.data").stdout


@pytest.mark.parametrize("options", [("-e", "cpu-clock:u"), ("-e", "{cpu-clock,page-faults}:Su", "--call-graph", "auto")])
def test_autofdo_reads_a_sealed_file_and_its_export(scratch, may_record, options):
    """Its reader is quipper, as is that of pprof and of perf_to_profile."""
    if not shutil.which("create_llvm_prof"):
        pytest.skip("needs autofdo")
    program, profile = scratch / "spin", scratch / "profile.txt"
    run("cc", "-O1", "-gdwarf-4", "-no-pie", "-o", program, "-x", "c", "-",
        input="volatile long sink; int main(void) { while (sink < 100000000) sink++; }")
    ctl("record", *options, "-F", 999, "--no-compress", "-o", scratch / "s", "--", program)
    ctl("export", scratch / "s", "-o", scratch / "out.data")
    for path in (*sealed_files(scratch / "s"), scratch / "out.data"):
        profile.unlink(missing_ok=True)
        run("create_llvm_prof", f"--binary={program}", f"--profile={path}", "--use_lbr=false", "--format=text",
            f"--out={profile}")
        assert re.search("^main:[1-9]", profile.read_text(), re.M)


def test_folded_is_weighted_by_the_member(session):
    truth = totals(samples_of(session), "event", "symbol")
    for event, words in (("page-faults", ()), ("minor-faults", ("--event", "minor-faults"))):
        stacks = folded(session, *words)
        assert sum(stacks.values()) == sum(n for (e, _), n in truth.items() if e == event)
        hot = {stack: n for stack, n in stacks.items() if stack.endswith(";hot_faults")}
        assert sum(hot.values()) == truth[event, "hot_faults"]
        assert all(re.fullmatch(r"faults;.*(;descend){3,4};hot_faults", stack) for stack in hot)


def test_folded_leaves_out_stacks_without_weight(scratch):
    source = Recording().hit(0, "a;b", (1, 70)).hit(1, "a", (2, 0)).hit(2, "a;b", (4, 7)).save(scratch / "s.data")
    assert folded(source) == {"worker;[a]": 2, "worker;[a];[b]": 5}
    assert folded(source, "--event", "minor-faults") == {"worker;[a];[b]": 77}


def test_pprof_reads_the_same_totals(session, scratch, pprof):
    other = Recording().hit(0, "a;b", (5, 300)).save(scratch / "other.data")
    ctl("export", session, other, "-o", scratch / "out.pb.gz")
    truth = totals(samples_of(session), "event", "symbol")
    for event, made_up in (("page-faults", 5), ("minor-faults", 300)):
        top = pprof("-top", "-nodefraction=0", f"-sample_index={event}", scratch / "out.pb.gz")
        flat = {name: int(n) for n, name in re.findall(r"^ *(\d+) +\S+% +\S+% +\d+ +\S+% +(.*)$", top, re.M)}
        assert f"of {made_up + sum(n for (e, _), n in truth.items() if e == event)} total" in top
        assert (flat["hot_faults"], flat["[b]"], flat["[a]"]) == (truth[event, "hot_faults"], made_up, 0)
    assert "Type: page-faults" in pprof("-top", scratch / "out.pb.gz")


@pytest.mark.parametrize("comm, shown", [
    (b'</script>"', '</script>"'), (b"a\nb 9", r"a\x0ab 9"), (b"a;b", r"a\x3bb"), (b"\x1b[31m\xff", r"\x1b[31m\xff")])
def test_names_stay_text(scratch, comm, shown):
    source = Recording(comm=comm).hit(0, "f").save(scratch / "s.data")
    assert folded(source) == {f"{shown};[f]": 1}
    ctl("export", source, "-o", scratch / "out.pb.gz")
    assert shown.replace(r"\x3b", ";").encode() in gzip.decompress((scratch / "out.pb.gz").read_bytes())
    ctl("export", source, "-o", scratch / "out.data")
    assert comm + b"\0" in (scratch / "out.data").read_bytes()
    assert folded(scratch / "out.data") == folded(source)


def test_hosts_are_merged_by_the_wall_clock_and_keep_their_tasks_apart(scratch):
    one = Recording("alpha", b"one", uptime=100).hit(0, "x", (1, 10)).hit(2, "x", (2, 20)).save(scratch / "1.data")
    two = Recording("beta", b"two", uptime=9).hit(1, "y", (4, 40)).hit(3, "y", (8, 80)).save(scratch / "2.data")
    later = Recording("gamma", b"three", uptime=5000).hit(4, "z", (16, 0)).save(scratch / "3.data")
    done = ctl("export", later, two, one, "-o", scratch / "out.data")
    rows = script(scratch / "out.data", "comm,pid,time,period,event,ip,dso")
    assert [(*row[:4], row[-1]) for row in rows if row[4] == "page-faults:"] == [
        ("one", "4100", "100.000000:", "1", "(/made-up/x)"), ("two", "10004100", "101.000000:", "4", "(/made-up/y)"),
        ("one", "4100", "102.000000:", "2", "(/made-up/x)"), ("two", "10004100", "103.000000:", "8", "(/made-up/y)"),
        ("three", "4100", "104.000000:", "16", "(/made-up/z)")]
    assert [row[3] for row in rows if row[4] == "minor-faults:"] == ["10", "40", "20", "80"]
    assert "in use in two sources" in done.stderr
    assert folded(scratch / "out.data", "--since", at(1), "--until", at(3)) == {"one;[x]": 2, "two;[y]": 4}


def test_kernel_addresses_of_other_boots_are_moved_or_left_without_a_name(scratch):
    for i, release in enumerate(("6.1.0", "6.1.0", "6.12.0")):
        start = KERNEL_TEXT + (i << 21)
        Recording(release=release).kernel_at(start).hit(i, "f", (1, 0), start + 0x1234).save(scratch / f"{i}.data")
    done = ctl("export", *sorted(scratch.iterdir()), "-o", scratch / "out.data")
    rows = script(scratch / "out.data", "ip,dso")
    assert [row[0] for row in rows[:2]] == [f"{KERNEL_TEXT + 0x1234:x}"] * 2
    assert rows[2][1] == "([unknown])" and "1 samples from other kernels" in done.stderr


def test_cgroups_that_share_an_id_stay_apart(scratch):
    fields = (*Recording().fields, "CGROUP", "CODE_PAGE_SIZE")
    for i, name in enumerate(("web", "db")):
        Recording(name, fields=fields).in_cgroup(f"/{name}").hit(i, name).save(scratch / f"{name}.data")
    ctl("export", *scratch.iterdir(), "-o", scratch / "out.data")
    report = perf("report", "-i", scratch / "out.data", "--stdio", "-g", "none", "--sort", "cgroup,dso").stdout
    assert set(re.findall(r"(/\w+) +(\w+)", report)) >= {("/web", "web"), ("/db", "db")}


def test_only_the_losses_in_range_are_kept(scratch):
    source = Recording().hit(0, "f").lose(1, 3).hit(2, "f").lose(3, 40).hit(4, "f").lose(5, 500).hit(6, "f")
    ctl("export", source.save(scratch / "s.data"), "--since", at(2), "--until", at(5), "-o", scratch / "out.data")
    assert (perf_lost_samples(scratch / "out.data"), nr_samples(scratch / "out.data")) == (40, 2)


def test_different_events_and_layouts_share_a_file(scratch, may_record):
    program = (workload("faults"), "-m", "-n", 5000)
    perf("record", "-N", "-e", "page-faults", "-c", 100, "-o", scratch / "1.data", *program)
    perf("record", "-N", "-e", "page-faults", "-c", 70, "-o", scratch / "2.data", *program)
    perf("record", "-N", "-e", "minor-faults", "-c", 30, "-d", "--sample-cpu", "-o", scratch / "3.data", *program)
    parts = sorted(scratch.iterdir())
    ctl("export", *parts, "-o", scratch / "out.data")
    assert perf_samples(scratch / "out.data") == [s for part in parts for s in perf_samples(part)]


def test_sources_that_cannot_share_a_file_are_refused(scratch):
    untimed = forms.Form(fields=("IP", "TID", "ID"))
    (scratch / "untimed.data").write_bytes(untimed.file(untimed.records()))
    Recording().hit(0, "f").save(scratch / "timed.data")
    done = ctl("export", *scratch.iterdir(), "-o", scratch / "out.data", status=1)
    assert "cannot share a perf.data" in done.stderr and "one at a time" in done.stderr
    assert len(list(scratch.iterdir())) == 2


@pytest.mark.parametrize("order", "<>")
def test_every_field_of_a_sample_survives(scratch, order):
    form = forms.Form(order, fields=[name for name in forms.FIELDS if name != "READ"])
    (scratch / "in.data").write_bytes(form.file(form.records()))
    ctl("export", scratch / "in.data", "-o", scratch / "out.data")
    fields = "comm,tid,cpu,time,event,period,ip,addr,dso,weight,phys_addr,data_page_size,code_page_size"
    expected = forms.Form(fields=form.fields)
    (scratch / "in.data").write_bytes(expected.file(expected.records()))
    assert script(scratch / "out.data", fields) == script(scratch / "in.data", fields) != []


@pytest.mark.parametrize("name", [
    "armv7-3.14", "hybrid-5.15", "lost-samples-4.4", "pipe-group-6.8", "pipe-tracepoints-6.6",
    "raw-callchain-branch-3.4", "sample-read-group-6.6", "switch-namespaces-4.14", "zstd-hybrid-6.6"])
@pytest.mark.parametrize("layout", ["perf", "pipe"])
def test_public_files_keep_their_samples(scratch, name, layout):
    if not CORPUS.is_dir():
        pytest.skip(f"there is no corpus at {CORPUS}")
    shutil.copy(CORPUS / f"{name}.data", scratch / "in.data")
    ctl("export", scratch / "in.data", "--format", layout, "-o", scratch / "out.data")
    assert nr_samples(scratch / "out.data") == nr_samples(scratch / "in.data")
    assert folded(scratch / "out.data") == folded(scratch / "in.data")
    theirs = perf("script", "-i", scratch / "in.data", "-G", "-F", "comm,tid,ip,dso", status=None)
    ours = perf("script", "-i", scratch / "out.data", "-G", "-F", "comm,tid,ip,dso")
    assert ours.stdout and (theirs.returncode or sorted(ours.stdout.splitlines()) == sorted(theirs.stdout.splitlines()))


def test_stdout_takes_pipe_layout(scratch):
    source = Recording().hit(0, "f", (3, 4)).save(scratch / "s.data")
    done = run("sh", "-c", '"$0" export "$1" --format perf -o - | "$2" script -i - -F period', CTL, source, PERF)
    assert re.findall(r"^ *(\d+) *$", done.stdout, re.M) == ["3", "4"]


@pytest.mark.parametrize("words, complaint", [
    (("-o", "out.svg"), "does not tell the format"), ((), "needs a format"),
    (("--format", "svg"), "unknown format 'svg'"), (("--format", "folded", "--json"), "cannot share stdout")])
def test_usage_errors(scratch, words, complaint):
    source = Recording().hit(0, "f").save(scratch / "s.data")
    assert complaint in ctl("export", source, *words, status=2, cwd=scratch).stderr


def test_a_source_is_never_overwritten(scratch):
    (scratch / "in").mkdir()
    early = Recording().hit(0, "f").save(scratch / "in" / "early.perf.data")
    late = Recording().hit(9, "f").save(scratch / "in" / "late.perf.data")
    (scratch / "link.data").symlink_to(late)
    before = early.read_bytes(), late.read_bytes()
    for words in ((late, "-o", late), (late, "-o", scratch / "link.data"),
                  (scratch / "in", "--since", at(5), "-o", early)):
        assert "never overwritten" in ctl("export", *words, status=1).stderr
    assert (early.read_bytes(), late.read_bytes()) == before


@pytest.mark.parametrize("ending", ["data", "folded", "pb.gz", "html"])
def test_a_failed_write_leaves_the_old_output(scratch, ending):
    recording = Recording()
    for i in range(500):
        recording.hit(i, f"f{i * 7919}")
    source, out = recording.save(scratch / "s.perf"), scratch / f"out.{ending}"
    out.write_text("old")
    done = ctl("export", source, "-o", out, status=1,
               preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)))
    assert "file too large" in done.stderr
    assert (out.read_text(), set(scratch.iterdir())) == ("old", {source, out})


def test_ctrl_c_leaves_no_output(scratch):
    """strace holds the export as it enters its sandbox, by when the output is open."""
    source = Recording().hit(0, "f").save(scratch / "s.perf")
    words = ("strace", "-D", "-o", "/dev/null", "-e", "inject=seccomp:delay_exit=2s:when=1",
             CTL, "export", source, "-o", scratch / "out.data")
    with subprocess.Popen([str(w) for w in words], stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: len(list(scratch.iterdir())) > 1, "the temporary file")
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=30) != 0
    assert list(scratch.iterdir()) == [source]

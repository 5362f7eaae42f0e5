"""inspect, verify and repair, on public files, generated forms and stock perf's own output."""

import csv
import json
import re
import signal
import struct
import subprocess

import pytest

import perfdata_forms as forms
from harness import CTL, PERF, ROOT, ctl, perf, wait_for, workload
from perfdata_forms import Form

CORPUS = ROOT.parent / "shared" / "corpus"
FEATURES = [3, 6, 7, 11, 12, 17]
GROUPS = [{"name": "{anon_group}", "leader": "page-faults", "members": ["minor-faults"]}]


def corpus_rows():
    if not CORPUS.is_dir():
        return [pytest.param(None, marks=pytest.mark.skip(reason=f"there is no corpus at {CORPUS}"))]
    rows = csv.DictReader((CORPUS / "expected.tsv").read_text().splitlines(), delimiter="\t")
    return [pytest.param(row, id=row["file"]) for row in rows]


def on_stdin(data, *words, **options):
    return ctl(*words, "-", input=data, errors=None, **options)


def inspect(source, *words):
    if isinstance(source, bytes):
        return json.loads(on_stdin(source, "inspect", "--json", *words).stdout)
    return json.loads(ctl("inspect", "--json", *words, source).stdout)


def saved(path, data):
    path.write_bytes(data)
    return path


def perf_sample_count(path):
    found = re.search(r"SAMPLE events:\s+(\d+)", perf("report", "--stats", "-i", path).stdout)
    return int(found[1]) if found else 0


def perf_lines(path):
    return perf("script", "-i", path, "--ns", "-F", "comm,pid,tid,cpu,time,period,ip,sym,dso").stdout


def dumped_samples(source, *words):
    return [r for r in inspect(source, "--dump", *words)["dump"] if r["type"] == "SAMPLE"]


@pytest.mark.parametrize("row", corpus_rows())
def test_public_file(row, scratch):
    path = CORPUS / row["file"]
    for found in inspect(path), inspect(path.read_bytes()), inspect(path, "--time-order"):
        count = lambda *names: sum(found["records"].get(name, 0) for name in names)  # noqa: E731
        ours = dict(
            mode=found["mode"], compressed=int(found["compressed"]), attrs=len(found["attrs"]),
            sample_records=count("SAMPLE"), mmap_records=count("MMAP", "MMAP2"),
            comm_records=count("COMM"), lost_records_sum=found["lost_records"],
            lost_samples_sum=found["lost_samples"], features=",".join(map(str, found["features"])))
        assert {key: str(value) for key, value in ours.items()} == {key: row[key] for key in ours}

    ctl("verify", path, status=int("trailing-text" in path.name))
    ctl("repair", path, "-o", scratch / "out")
    ctl("verify", scratch / "out")
    assert perf_sample_count(scratch / "out") == int(row["sample_records"])


@pytest.mark.parametrize("marker", [*range(28, 41), 255, 3, 1000, None])
def test_every_end_marker_reads_alike(marker):
    form = Form()
    done = on_stdin(form.pipe(form.records(), marker=marker), "inspect", "--json")
    found = json.loads(done.stdout)
    assert (found["features"], found["groups"], done.stderr) == (FEATURES, GROUPS, b"")
    assert found["records"]["SAMPLE"] == 20


def test_empty_features_are_kept_and_newer_ones_warn_once():
    form = Form()
    features = {**form.features(), 15: b"", 28: b"", 50: bytes(8), 51: bytes(8)}
    done = on_stdin(form.pipe(form.records(), features, marker=52), "inspect", "--json")
    found = json.loads(done.stdout)
    assert found["features"] == sorted([*FEATURES, 15, 28, 50, 51])
    assert found["unknown_features"] == 2
    assert len(done.stderr.splitlines()) == 1 and b"feature 50" in done.stderr


@pytest.mark.parametrize("marker", [28, 32, 255])
def test_header_only_does_not_wait_for_the_rest(marker):
    with subprocess.Popen([CTL, "inspect", "--json", "--header-only", "-"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        process.stdin.write(Form().pipe([], marker=marker))
        process.stdin.flush()
        assert process.wait(timeout=30) == 0
        found = json.load(process.stdout)
    assert (found["features"], found["groups"]) == (FEATURES, GROUPS)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("layout, options, more", [
    ("file", {}, {}),
    ("file", {"long_size": 4}, {}),
    ("file", {"attr_size": 64, "magic": b"PERFFILE"}, {"header_size": 72}),
    ("file", {"attr_size": 96}, {"header_size": 72}),
    ("pipe", {}, {}),
])
def test_generated_form_agrees_with_perf(order, layout, options, more, scratch):
    form = Form(order, **options)
    path = saved(scratch / "in", getattr(form, layout)(form.records(), **more))
    found = inspect(path)
    assert (found["lost_records"], found["lost_samples"]) == (3, 5)
    assert (found["first_time"], found["last_time"]) == (1000, 20000)
    assert found["features"] == ([] if more else FEATURES)
    assert [(a["name"], a["samples"], a["inherit"]) for a in found["attrs"]] == [
        ("page-faults", 10, True), ("minor-faults", 10, True)]

    # perf reads neither a big-endian pipe nor every short header, so it judges the plain form.
    plain = saved(scratch / "plain", Form().file(Form().records()))
    ctl("repair", path, "-o", scratch / "out")
    assert perf_lines(scratch / "out") == perf_lines(plain) != ""
    if layout == "file" and not more:
        assert perf_lines(path) == perf_lines(plain)


@pytest.mark.parametrize("order", "<>")
def test_every_sample_field(order):
    form = Form(order, fields=forms.FIELDS)
    assert dumped_samples(form.pipe([form.sample(640, 1)]))[0].items() >= dict(
        event="minor-faults", id=12, ip="0x401000", pid=forms.PID, tid=forms.TID, time=640,
        addr="0xadd", stream_id=77, cpu=1, period=100, time_enabled=900, time_running=800,
        values=[dict(event="page-faults", value=640), dict(event="minor-faults", value=1280)],
        callchain=["0xfffffffffffffe00", "0x401000", "0x402000"], raw_size=4,
        branches=["0xf0", "0x70", "0x2"], user_regs=["0xa", "0xc"], stack_size=8, weight="0x33",
        data_source="0x44", transaction="0x55", intr_regs=["0xb"], phys_addr="0x66", cgroup=7,
        data_page_size=4096, code_page_size=8192, aux_size=8).items()


@pytest.mark.parametrize("size", [64, 72, 136, 144, 176, 1024])
@pytest.mark.parametrize("kind", [forms.COMPRESSED, forms.COMPRESSED2])
def test_any_attr_size_with_either_compression(size, kind):
    form = Form(">", attr_size=size)
    for layout in form.file, form.pipe:
        found = inspect(layout(form.compressed(form.records(), kind)))
        assert (found["records"]["SAMPLE"], found["attrs"][1]["size"]) == (20, size)
        assert found["compressed"] and not found["truncated"]


def test_unknown_records_are_counted_and_unnamed_events_get_unique_names():
    form = Form()
    form.events = [("", 1, 2, 11), ("", 1, 2, 12), ("", 2, 317, 13), ("", 9, 0x3C, 14)]
    found = inspect(form.file([form.record(50), form.record(40000, bytes(3)), form.sample(1)], {}))
    assert found["records"] == {"SAMPLE": 1, "UNKNOWN_50": 1, "UNKNOWN_40000": 1}
    assert [a["name"] for a in found["attrs"]] == [
        "page-faults", "page-faults#1", "tracepoint:317", "type-9/config=0x3c/"]


def test_a_generated_directory_is_merged_by_time(scratch):
    form = Form()
    saved(scratch / "data", form.file(form.records(0), {**form.features(), 24: form.pack("Q", 1)}))
    for n in range(12):
        records = [form.sample(100 + time) for time in range(n, 600, 12)]
        saved(scratch / f"data.{n}", b"".join(form.compressed(records) if n % 2 else records))
    assert inspect(scratch)["mode"] == "dir"
    assert [s["time"] for s in dumped_samples(scratch, "--time-order")] == list(range(100, 700))


@pytest.mark.parametrize("options", [["--threads"], ["--threads", "-z"], ["-z"], ["--call-graph=dwarf"]])
def test_what_perf_records(options, scratch, may_record):
    path = scratch / "in"
    perf("record", "-N", *options, "-e", "page-faults", "-c", "50", "--sample-cpu", "-o", path,
         workload("faults"), "-t", "2")
    times = [s["time"] for s in dumped_samples(path, "--time-order")]
    assert len(times) == perf_sample_count(path) > 0 and times == sorted(times)
    ctl("repair", "-z", path, "-o", scratch / "out")
    assert perf_lines(scratch / "out") == perf_lines(path)


def whole_samples(data):
    """Counts the samples that an unfinished file holds whole, with no code of ours."""
    def walk(data):
        at, samples, packed = 0, 0, b""
        while at + 8 <= len(data):
            kind, _, size = struct.unpack_from("IHH", data, at)
            samples += kind == forms.SAMPLE and at + size <= len(data)
            packed += data[at + 8:at + size] if kind == forms.COMPRESSED else b""
            at += size
        return samples, packed

    samples, packed = walk(data[struct.unpack_from("Q", data, 40)[0]:])
    # perf never ends its frame, and without a last block zstd may keep back the end of what it has decoded.
    packed += b"\1\0\0"
    return samples + walk(subprocess.run(["zstd", "-dc"], input=packed, capture_output=True).stdout)[0]


@pytest.mark.parametrize("options", [[], ["-z"]])
def test_a_killed_perf_record_is_repaired(options, scratch, may_record, faults):
    path, load = scratch / "in", faults("-t", "1", "-n", "10000000", "-s", "60")
    with subprocess.Popen([PERF, "record", "-N", *options, "-m", "16", "-e", "page-faults", "-c", "1",
                           "-o", path, "-p", str(load.pid)], stderr=subprocess.DEVNULL) as recorder:
        try:
            load.go()
            wait_for(lambda: path.exists() and path.stat().st_size > 100000, "samples", timeout=60)
        finally:
            recorder.send_signal(signal.SIGKILL)
    load.process.kill()

    for data in path.read_bytes(), path.read_bytes()[:-13]:
        saved(path, data)
        assert "data size field is 0" in ctl("verify", path, status=1).stderr
        assert inspect(path)["truncated"]
        ctl("repair", path, "-o", scratch / "out")
        ctl("verify", scratch / "out")
        assert len(perf("script", "-i", scratch / "out", "-F", "tid").stdout.splitlines()) == \
            whole_samples(data) > 1000
        assert path.read_bytes() == data


def test_tracepoints_whose_formats_are_lost_still_open_in_perf(scratch):
    form = Form(fields=(*forms.USUAL, "RAW"))
    form.events = [("", 2, 317, 11), ("", 2, 318, 12)]
    path = saved(scratch / "in", form.file(form.records(), {}))
    ctl("repair", path, "-o", scratch / "out")
    saved(scratch / "piped", ctl("repair", path, "-o", "-", errors=None).stdout)
    for out in scratch / "out", scratch / "piped":
        assert perf("script", "-i", out, "-F", "event").stdout.count("tracepoint:id_318") == 10
        assert inspect(out)["attrs"][0]["name"] == "tracepoint:id_317"


@pytest.mark.parametrize("options", [[], ["-z"]])
def test_perf_reads_a_file_at_each_step_of_sealing(options, scratch):
    form = Form()
    build_ids = b"".join(form.record(67, bytes(4) + form.pack("Q", i + 1).ljust(24, b"\0")
                                     + forms.padded(b"/opt/%0100d\0" % i)) for i in range(600))
    path = saved(scratch / "in", form.file(form.records(), {**form.features(), 2: build_ids}))
    for step in 1, 2, 3:
        subprocess.run(["strace", "-o", "/dev/null", "-e", f"inject=pwrite64:signal=KILL:when={step}",
                        CTL, "repair", *options, path, "-o", scratch / f"step{step}"])
        [left] = scratch.glob(f"step{step}.*")
        assert perf_lines(left) == perf_lines(path) != ""


def test_a_sealed_file_that_lost_its_end_is_repaired(scratch):
    form = Form()
    ctl("repair", saved(scratch / "in", form.file(form.records(200))), "-o", scratch / "sealed")
    cut = dumped_samples(scratch / "sealed")[150]["offset"] + 20
    ctl("repair", saved(scratch / "cut", (scratch / "sealed").read_bytes()[:cut]), "-o", scratch / "out")
    assert perf_sample_count(scratch / "out") == 150
    assert inspect(scratch / "out")["groups"] == GROUPS


def test_a_fault_gives_file_offset_size_type_and_stage(scratch):
    form = Form()
    bad = form.sample(7).replace(form.pack("Q", 3), form.pack("Q", 2**61))
    data = form.file([form.sample(1), bad, form.sample(9)])
    path = saved(scratch / "in", data)
    message = ctl("verify", path, status=1).stderr
    for part in path, f"offset {data.index(bad)}", f"size {len(bad)}", "SAMPLE (9)", "decoding the sample":
        assert str(part) in message
    assert inspect(path)["damaged_records"] == 1
    assert json.loads(ctl("repair", "--json", path, "-o", scratch / "out").stdout)["dropped_records"] == 1
    assert perf_sample_count(scratch / "out") == 2


@pytest.mark.parametrize("offset, value, words", [
    (0, 1, "not a perf.data"), (8, 2**40, "no header has"), (16, 0, "attr size"),
    (16, 2**33, "attr size"), (32, 2**60, "limit of 16384"), (120 + 128 + 8, 2**60, "ids at offset"),
])
def test_an_absurd_header_is_refused(offset, value, words):
    data = bytearray(Form().file([]))
    struct.pack_into("<Q", data, offset, value)
    assert words.encode() in on_stdin(bytes(data), "inspect", status=1).stderr


def test_a_chunk_past_the_limit_is_refused():
    form = Form()
    run_of_records = (1 << 20 | 2).to_bytes(3, "little") + b"\x20"
    chunk = form.record(forms.COMPRESSED, forms.raw_zstd(b"", True) + run_of_records * 3000)
    assert b"limit of 256 MiB" in on_stdin(form.pipe([chunk]), "inspect", status=1).stderr


def test_repair_refuses_to_write_over_its_input(scratch):
    path = saved(scratch / "in", Form().pipe([]))
    (scratch / "link").symlink_to(path)
    for output in path, scratch / "link":
        assert "never changes" in ctl("repair", path, "-o", output, status=1).stderr
    assert path.read_bytes() == Form().pipe([])


def test_names_from_a_file_stay_text():
    form = Form()
    form.events[0] = ("a\x1b[2J", 1, 2, 11)
    text = on_stdin(form.pipe(form.records(1, b"\x1b]0;\n\xff")), "inspect", "--dump").stdout
    assert b"\x1b" not in text and rb"name=\x1b]0;\x0a\xff" in text
    assert b"GROUP_DESC (17)" in text and b"SAMPLE (9)" in text

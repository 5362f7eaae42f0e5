"""Reads stacks, lines and inlined calls out of our answers, for the tests of each source of names."""

import collections
import json
import os
import re
import shutil

import pytest

import perfdata_forms as forms
from harness import BUILD, ROOT, ctl, record, run

WORKLOADS = ROOT / "tests" / "workloads"
CLOCK = ("-e", "cpu-clock:u", "-F", 1999)


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}")


def go(*words, tool="go", **variables):
    """The cache is kept with the build, since the newest Go has to compile its own runtime."""
    env = {k: v for k, v in os.environ.items() if k != "GOROOT"}
    env.update({"GOCACHE": str(BUILD / "go-cache"), "GOTOOLCHAIN": "local", "GOPROXY": "off", "GOFLAGS": "",
                "GO111MODULE": "off", "CGO_ENABLED": "0", **variables})
    return run(tool, *words, env=env, timeout=600).stdout


def record_and_delete(out, program, *arguments, stacks=("--call-graph", "auto")):
    record(out, *CLOCK, *stacks, "--", program, *arguments)
    program.unlink()
    return out


def map_binary(recording, binary, start, size, offset):
    """Gives a made-up recording a map of a real file, under its build-id."""
    identity = bytes.fromhex(re.search(r"Build ID: (\w+)", run("readelf", "-nW", binary).stdout)[1])
    area = recording.pack("QQQB3x20sII", start, size, offset, len(identity), identity, 5, 2)
    body = recording.sideband(forms.MMAP2, recording.task() + area + forms.padded(bytes(binary) + b"\0"))[8:]
    recording.written.append(recording.record(forms.MMAP2, body, 1 << 14 | 2))


def report(*words, **options):
    return json.loads(ctl("report", "--json", *words, **options).stdout)


def row_shares(answer, *columns):
    return {" ".join(row[column] for column in columns): row["samples"] / answer["samples"] for row in answer["rows"]}


def parse_folded(text):
    """{"outermost;...;innermost": share}, without the process."""
    weights = collections.Counter()
    for line in text.splitlines():
        stack, weight = line.rsplit(" ", 1)
        weights[stack.partition(";")[2]] += int(weight)
    return {stack: weight / sum(weights.values()) for stack, weight in weights.items()}


def stacks(*words, **options):
    return parse_folded(ctl("export", "--format", "folded", *words, **options).stdout)


def share(shares, pattern):
    return sum(part for stack, part in shares.items() if re.search(pattern, stack))


def assert_split(shares, *patterns):
    assert [share(shares, each) for each in patterns] == pytest.approx([0.6, 0.3, 0.1], abs=0.03), shares


def line(source, name):
    """The number of the line that a comment names."""
    lines = (WORKLOADS / source).read_text().splitlines()
    [number] = [n for n, text in enumerate(lines, 1) if re.search(rf"\S +/[/*] {name}( \*/)?$", text)]
    return number


def pprof_samples(source, scratch):
    """(weight, locations from the leaf on) as pprof's own tool reads them. A location is [(function, file, line)]."""
    need("go")
    ctl("export", source, "-o", scratch / "lines.pb.gz")
    text = go("tool", "pprof", "-raw", "-symbolize=none", scratch / "lines.pb.gz")
    samples, locations = re.search(r"^Samples:$(.*)^Locations$(.*)^Mappings$", text, re.M | re.S).groups()
    known = {}
    for number, lines in re.findall(r"^ *(\d+): 0x0 M=\d+ (.*?)\n(?= *\d+: 0x0 |\Z)", locations, re.M | re.S):
        known[number] = [(function, os.path.basename(file), int(at))
                         for function, file, at in re.findall(r"^ *(.*) (\S*?):(\d+)(?::0)? s=0", lines, re.M)]
    return [(int(weight), [known[n] for n in ids.split()])
            for weight, ids in re.findall(r"^ *(\d+)[ \d]*: ([\d ]+)$", samples, re.M)]


def pprof_stacks(source, scratch):
    """{"outer:LINE;inner:LINE": share}"""
    return parse_folded("".join(
        "".join(f";{function}:{at}" for location in locations[::-1] for function, _, at in location[::-1]) +
        f" {weight}\n" for weight, locations in pprof_samples(source, scratch)))

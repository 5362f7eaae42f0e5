"""No bit of a sealed file can change unnoticed."""

import json
import random
import signal
import struct
import subprocess

import pytest

from harness import FAULT_GROUP, ctl, leader_samples, record, sealed_files, wait_for, workload
from perfdata_forms import Form

HEADER, TRAILER, MAGIC = 104, 32, b"XXH64SUM"
OPTIONS = ("-e", FAULT_GROUP + "u", "-c", 1, "-g", "--no-save-binaries")
KINDS = ("compressed", "plain", "snapshot", "recovered", "repaired")


@pytest.fixture
def sealed(request, scratch, may_record, launch, faults):
    kind = getattr(request, "param", "compressed")
    if kind == "recovered":
        daemon, work = launch(), faults("-n", 300, "-l")
        path = daemon.json("start", "--name", "s", *OPTIONS, "-p", work.pid)["open_file"]
        work.go()
        wait_for(lambda: json.loads(ctl("inspect", "--json", path).stdout)["attrs"][0]["samples"] > 300, "samples")
        daemon.end(signal.SIGKILL)
        return wait_for(lambda files=daemon.launch().files: files("s"), "recovery")[0]
    more = {"plain": ["--no-compress"], "snapshot": ["--overwrite"]}.get(kind, [])
    record(scratch / "s", *OPTIONS, *more, "--", workload("faults"), "-m", "-n", 300)
    (path,) = sealed_files(scratch / "s")
    if kind == "repaired":
        (scratch / "torn").write_bytes(path.read_bytes()[:-100])
        ctl("repair", scratch / "torn", "-o", path)
    return path


def flipped(data, bit):
    return data[:bit // 8] + bytes([data[bit // 8] ^ 1 << bit % 8]) + data[bit // 8 + 1:]


def passing(directory, contents):
    """The numbers of those that verify takes to be whole."""
    directory.mkdir()
    for number, content in contents.items():
        (directory / f"{number}.perf.data").write_bytes(content)
    files = json.loads(ctl("verify", "--json", directory, status=1).stdout)["files"]
    assert len(files) == len(contents)
    return [each["path"] for each in files if each["ok"]]


def low_xxh64(data):
    """By zstd, whose frames end in it."""
    return subprocess.run(["zstd", "-c", "--check"], input=data, capture_output=True, check=True).stdout[-4:]


@pytest.mark.parametrize("sealed", KINDS, indirect=True)
def test_200_flips_of_each_kind_of_file_are_reported(sealed, scratch):
    data = sealed.read_bytes()
    end = sum(struct.unpack_from("QQ", data, 40)) - 8
    assert (data[56:64], data[-24:-16]) == (b"X" + bytes(7), MAGIC)
    assert (data[-16:-12], data[-8:-4]) == (low_xxh64(data[HEADER:end]), low_xxh64(data[:HEADER] + data[end:-8]))
    assert sum(s.symbol == "hot_faults" for s in leader_samples([sealed])) == 300
    assert ctl("verify", sealed).stdout.endswith(" samples\n")

    bits = random.Random(7).sample(range(8 * len(data)), 200)
    assert not passing(scratch / "flips", {bit: flipped(data, bit) for bit in bits})
    assert "checksum" not in ctl("report", sealed.parent).stderr
    for bit in bits:
        sealed.write_bytes(flipped(data, bit))
        done = ctl("report", sealed.parent, status=None)
        assert done.returncode in (0, 1) and sealed.name in done.stderr, f"bit {bit}"


def test_every_bit_of_the_header_and_trailer_counts(sealed, scratch):
    data = sealed.read_bytes()
    bits = [*range(8 * HEADER), *range(8 * (len(data) - TRAILER), 8 * len(data))]
    contents = {bit: flipped(data, bit) for bit in bits}
    contents.update(longer=data + bytes(8), shorter=data[:-TRAILER], twice=data + data,
                    unmarked=flipped(data[:56] + bytes(8) + data[64:], 8 * HEADER))
    assert not passing(scratch / "flips", contents)


def test_every_verb_tells_of_damage(sealed, scratch):
    good = scratch / "good"
    good.write_bytes(sealed.read_bytes())
    sealed.write_bytes(flipped(good.read_bytes(), 8 * HEADER))
    for words in (["report"], ["top", "--count", 1], ["diff", good], ["inspect"], ["repair", "-o", scratch / "new"],
                  *(["export", "--format", form, "-o", scratch / form] for form in ("perf", "folded", "pprof"))):
        assert "do not match their checksum" in ctl(*words, sealed).stderr, words
    assert "checksum" in ctl("verify", "-", input=sealed.read_bytes(), errors=None, status=1).stderr.decode()
    assert json.loads(ctl("inspect", "--json", sealed).stdout)["checksum"] == "wrong"
    assert json.loads(ctl("inspect", "--json", scratch / "perf").stdout)["checksum"] == "right"


def test_damage_that_moves_a_file_out_of_the_range_is_told(sealed):
    data = sealed.read_bytes()
    wall = json.loads(ctl("inspect", "--json", sealed).stdout)["clock"]["wall_time"]
    record(sealed.parent, *OPTIONS, "--", workload("faults"), "-m", "-n", 300)
    at = data.rindex(struct.pack("Q", wall))
    sealed.write_bytes(flipped(data, 8 * at + wall.bit_length() - 1))
    assert sealed.name in ctl("report", "--since", "1h ago", sealed.parent).stderr


def test_a_file_with_no_checksum_says_so(scratch):
    path = scratch / "old"
    path.write_bytes(Form().file(Form().records()))
    assert ctl("verify", path).stdout == f"{path}: ok, 20 samples; it has no checksum\n"
    assert json.loads(ctl("verify", "--json", path).stdout)["files"][0]["checksum"] is False
    assert json.loads(ctl("inspect", "--json", path).stdout)["checksum"] == "none"

"""The public library, as a program outside the tree gets it."""

import os
import re

import pytest

from harness import ROOT, make, perf, record, run, sealed_files, workload
from perfdata_forms import Form


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("prefix")
    make("install-library", f"PREFIX={path}")
    return path


@pytest.mark.parametrize("static", [False, True])
def test_the_example_builds_against_the_installed_copy(prefix, scratch, static):
    flags = run("pkg-config", "--cflags", "--libs", *["--static"] * static, "libperfrecd",
                env={**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}).stdout.split()
    (scratch / "own.c").write_text("int reader__next, buf__add, error__set;\n")
    run("cc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", ROOT / "docs/example.c",
        scratch / "own.c", "-o", scratch / "example", *flags,
        "-static" if static else f"-Wl,-rpath,{prefix}/lib")

    form = Form()
    (scratch / "in").write_bytes(form.file(form.compressed([form.sample(9), form.sample(4, 1)])))
    assert run(scratch / "example", scratch / "in").stdout == "4 minor-faults\n9 page-faults\n"
    assert "no such file" in run(scratch / "example", scratch / "none", status=1).stderr


def test_exactly_the_declared_functions_are_exported(prefix):
    header = (prefix / "include/perfrecd/perfdata.h").read_text()
    declared = set(re.findall(r"(perfrecd\w*__\w+)\(", header))
    shared = run("nm", "-D", "--defined-only", prefix / "lib/libperfrecd.so").stdout
    static = run("nm", "-g", "--defined-only", prefix / "lib/libperfrecd.a").stdout
    assert set(re.findall(r" T (\w+)@@LIBPERFRECD_", shared)) == declared
    assert set(re.findall(r" [A-Z] (\w+)", static)) == declared


def test_it_needs_only_zstd(prefix):
    needed = re.findall(r"NEEDED\s+lib(\w+)", run("objdump", "-p", prefix / "lib/libperfrecd.so").stdout)
    assert sorted(needed) == ["c", "zstd"]


@pytest.mark.parametrize("recorder", ["perfrecd", "perf"])
def test_a_program_can_tell_whose_a_sample_is(prefix, scratch, may_record, recorder):
    run("cc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", ROOT / "docs/whose.c", "-o", scratch / "whose",
        f"-I{prefix}/include", f"-L{prefix}/lib", "-lperfrecd", f"-Wl,-rpath,{prefix}/lib")
    words = ("-e", "page-faults:u", "-c", 1, "--", "sh", "-c", f"{workload('faults')} -t 2 -p 2 -n 50; true")
    if recorder == "perf":
        perf("record", "-N", "-o", scratch / "a.perf.data", *words)
    else:
        record(scratch, *words)
    path, = sealed_files(scratch)

    lines = perf("script", "-i", path, "-F", "pid,comm,ip,dso").stdout.splitlines()
    expected = [f"{pid} {comm} {binary[1:-1]}" for comm, pid, _, binary in map(str.split, lines)]
    assert sum(line.endswith(f" faults {workload('faults')}") for line in expected) >= 500
    assert sorted(run(scratch / "whose", path).stdout.splitlines()) == sorted(expected)

"""--call-graph auto on programs of each kind, judged by stock perf on each file alone."""

import os
import platform
import re
import shutil
import struct
import subprocess

import pytest

from callers import TRUNCATED, folded, is_cut, share, user_chains
from harness import CTL, ROOT, ctl, perf, record, run, sealed_files, workload

AUTO = ("-e", "cpu-clock", "-F", 999, "--call-graph", "auto")
STACKS = workload("stacks")
SOURCE = ROOT / "tests" / "workloads" / "stacks.c"
PLAIN = ("-D_GNU_SOURCE", "-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-Wl,--build-id")
NO_RULES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
FROM_START = r"^_start;.*\bmain;outer;"

pytestmark = pytest.mark.usefixtures("may_record")


def need(program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")


def build(path, *flags, compiler="cc"):
    need(compiler)
    run(compiler, *PLAIN, *flags, "-o", path, SOURCE, "-pthread")
    return path


def stacks_of(scratch, *command, options=AUTO, saved=False, **more):
    """The status, and the folded stacks. perf names a program with no build-id only from its saved copy."""
    status = record(scratch / "out", *options, "--", *command, **more)
    assert status["groups"][0]["lost"] == 0
    before = ("--buildid-dir", scratch / "out/.debug") if saved else ()
    return status, folded(user_chains(sealed_files(scratch / "out"), *before))


def assert_all_of(stacks, leaf, pattern):
    """The samples in one function are most of them, and every one has these callers."""
    there = [stack for stack in stacks if stack.endswith(f";{leaf}") or stack == leaf]
    assert len(there) > 0.85 * len(stacks) > 10
    assert [stack for stack in there if not share([stack], pattern)] == []


WAYS = {
    "callback": FROM_START + r"by_callback;.+;compare;spin$",
    "signal": FROM_START + r"by_signal;.+;on_signal;spin$",
    "thread": r"^[^;]+;[^;]+;in_thread;spin$",
}
BUILDS = {
    "dynamic": ("cc",),
    "static": ("cc", "-static"),
    "no build-id": ("cc", "-Wl,--build-id=none"),
    "only .debug_frame": ("cc", "-g", "-gz", *NO_RULES),
    "no rules": ("cc", *NO_RULES),
    "lld": ("clang", "-fuse-ld=lld"),
    "musl": ("musl-gcc",),
    "static musl": ("musl-gcc", "-static"),
}


@pytest.mark.parametrize("kind", BUILDS)
def test_stacks_are_whole_however_a_program_was_built(scratch, kind):
    compiler, *flags = BUILDS[kind]
    if kind == "lld":
        need("ld.lld")
    program = build(scratch / "program", *flags, compiler=compiler)
    for way, pattern in WAYS.items():
        status, stacks = stacks_of(scratch / way, program, 0.1, way, saved=kind == "no build-id")
        assert_all_of(stacks, "spin", pattern)
        assert share(stacks, r"truncated.*spin") == 0 and status["stacks"]["tables"]["failed"] == 0

    _, stacks = stacks_of(scratch / "library", program, 0.2, "library", saved=kind == "no build-id")
    assert share(stacks, FROM_START + "by_library") > 0.95


def test_the_vdso_has_its_callers(scratch):
    record(scratch, *AUTO, "--", STACKS, 0.5, "library")
    chains = user_chains(sealed_files(scratch))
    in_vdso = [chain for chain in chains if chain[-1].binary == "[vdso]"]
    assert len(in_vdso) >= 3 and share(folded(in_vdso), FROM_START) == 1


def test_a_plt_stub_has_its_callers(scratch):
    """A timer seldom stops at a stub's one jump, but a breakpoint does."""
    program = build(scratch / "program", "-no-pie", "-Wl,-z,lazy")
    stub = re.search(r"^0*(\w+) <snprintf@plt>:", run("objdump", "-d", program).stdout, re.M)[1]
    # On x86-64 its third instruction comes after a push, and runs only once.
    places = [int(stub, 16) + offset for offset in ((0, 11) if platform.machine() == "x86_64" else (0, 12))]
    events = [word for place in places for word in ("-e", f"mem:{place:#x}:x")]
    if perf("stat", *events, "true", status=None).returncode:
        pytest.skip("this machine has no breakpoint registers")
    # So few calls cannot fill half of the ring, however late it is drained.
    ctl("record", "-o", scratch / "out", *events, "-c", 1, "--call-graph", "auto", "-m", "8M", "--", program, 0,
        "library", 50)
    chains = user_chains(sealed_files(scratch / "out"))
    assert len({chain[-1].address for chain in chains}) == 2
    assert len(chains) == 51 and share(folded(chains), FROM_START + "by_library;[^;]+$") == 1


def test_libraries_that_take_turns_at_one_address(scratch):
    names = ("first", "second_with_a_larger_frame")
    plugins = [build(scratch / f"{name}.so", "-shared", "-fPIC", f"-DPLUGIN={name}") for name in names]
    _, stacks = stacks_of(scratch, STACKS, 0.4, "plugins", *plugins)
    for name in names:
        there = [stack for stack in stacks if stack.endswith(name)]
        assert len(there) > 50 and share(there, FROM_START + f"by_plugins;plugin;{name}$") == 1


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
def test_a_coroutine_of_the_c_library_is_whole(scratch, flags):
    _, stacks = stacks_of(scratch, build(scratch / "program", *flags), 0.15, "coroutine")
    assert_all_of(stacks, "spin", r"^(?!\[truncated)[^;]+;in_coroutine;spin$")


GO_PROGRAM = """package main
import "time"
var sum int
//go:noinline
func leaf() { for i := 0; i < 1000000; i++ { sum += i } }
//go:noinline
func deep(n int) { var room [100]int; room[n%100] = sum; if n > 0 { deep(n - 1) } else { leaf() }; sum += room[1] }
//go:noinline
func caller() { leaf(); deep(60) }
func main() { for end := time.Now().Add(400 * time.Millisecond); time.Now().Before(end); { caller() } }
"""


def test_go_keeps_the_caller_of_a_leaf_and_goes_on_past_the_copy(scratch):
    need("go")
    (scratch / "main.go").write_text(GO_PROGRAM)
    run("go", "build", "-ldflags=-w", "-o", "program", "main.go", cwd=scratch,
        env={**os.environ, "GOCACHE": str(scratch / "cache"), "CGO_ENABLED": "0"})
    status, stacks = stacks_of(scratch, scratch / "program", saved=True)
    root = r"^runtime.goexit[^;]*;runtime.main;main.main;main.caller;"
    assert_all_of(stacks, "main.leaf", root + "(main.leaf|(main.deep;){61}main.leaf)$")
    assert share(stacks, "main.deep") > 0.3 and status["stacks"]["whole_stack_share"] > 0.9


def test_generated_code_is_crossed_by_frame_pointers(scratch):
    need("node")
    script = "function hot() { let x = 0; for (let i = 0; i < 1e6; i++) x += Math.sin(i); return x }" \
             "for (const end = Date.now() + 500; Date.now() < end;) hot()"
    record(scratch, *AUTO, "--no-runtimes", "--", "node", "-e", script, cwd=scratch)
    chains = user_chains(sealed_files(scratch))
    generated = [chain for chain in chains if any("perf-" in frame.binary for frame in chain)]
    assert len(generated) > 50 and share(folded(generated), r"^_start;.*node::Start") > 0.9


CUTS = {
    "copy-full": (("depth", 500), ("--call-graph", "auto,2048")),
    "copy-short": (("sparse_buffer",), ()),
    "other-stack": (("other_stack",), ()),
    "too-deep": (("depth", 1500), ("--call-graph", "auto,65528")),
}


@pytest.mark.parametrize("cause", CUTS)
def test_a_cut_stack_is_marked_and_its_cause_is_booked(scratch, cause):
    if cause != "too-deep" and platform.machine() != "x86_64":
        pytest.skip("here the kernel's chain carries the stack on")
    words, options = CUTS[cause]
    status, stacks = stacks_of(scratch, STACKS, 0.15, *words, options=(*AUTO, *options))
    assert_all_of(stacks, "spin", r"^\[truncated\];((descend;)+|by_sparse_buffer;|.+;on_signal;)spin$")
    books = status["stacks"]
    assert max(books["cut"], key=books["cut"].get) == books["main_cause"] == cause and books["cause"] and books["cure"]
    assert sum(books["cut"].values()) == sum(stack.startswith(TRUNCATED) for stack in stacks)
    assert books["whole"] == sum(not stack.startswith(TRUNCATED) for stack in stacks)
    assert books["whole_stack_share"] == pytest.approx(books["whole"] / len(stacks))

    chains = user_chains(sealed_files(scratch / "out"), "--buildid-dir", scratch / "out" / ".debug")
    assert {chain[0].symbol for chain in chains if is_cut(chain)} == {TRUNCATED}


def test_frame_pointers_carry_a_stack_past_the_copy(scratch):
    program = build(scratch / "program", "-DFRAMED", "-O1", "-fno-omit-frame-pointer")
    _, stacks = stacks_of(scratch, program, 0.15, "depth", 100, options=(*AUTO, "--call-graph", "auto,256"))
    assert_all_of(stacks, "spin", r";main;outer;by_depth;(descend;){101}spin$")


def test_a_secret_on_the_stack_is_in_no_file(scratch):
    secret = 0x5ec2e7 << 24 | int.from_bytes(os.urandom(3), "little")
    env = {**os.environ, "SECRET": f"{secret:x}"}

    def holds_it(mode):
        record(scratch / mode, *AUTO, "--no-compress", "--call-graph", mode, "--", STACKS, 0.1, "secret", env=env)
        return any(struct.pack("Q", secret) in path.read_bytes() for path in (scratch / mode).rglob("*")
                   if path.is_file())

    assert holds_it("dwarf") and not holds_it("auto") and not holds_it("auto,8")
    attrs = perf("evlist", "-v", "-i", *sealed_files(scratch / "auto")).stdout
    assert "CALLCHAIN" in attrs and "STACK_USER" not in attrs and "REGS" not in attrs


def test_a_command_that_ends_before_its_tables_are_made_has_whole_stacks(scratch):
    _, stacks = stacks_of(scratch, STACKS, 0.005, "callback", options=(*AUTO, "-F", 5000))
    assert share(stacks, "spin$") == share(stacks, WAYS["callback"]) > 0.6


@pytest.mark.parametrize("options", [("-o", "-"), ("-N", "-o", "out")])
def test_tables_need_no_disk(scratch, options):
    with open(scratch / "piped.perf.data", "wb") as out:
        subprocess.run([str(w) for w in (CTL, "record", *options, *AUTO, "--", STACKS, 0.1, "callback")],
                       stdout=out, cwd=scratch, check=True)
    files = sealed_files(scratch / "out" if "-N" in options else scratch)
    assert_all_of(folded(user_chains(files)), "spin", WAYS["callback"])
    assert not list(scratch.rglob("unwind"))


def section_of(path, name):
    fields = next(line for line in run("readelf", "-SW", path).stdout.splitlines() if f" {name} " in line)
    offset, size = fields.partition(name)[2].split()[2:4]
    return int(offset, 16), int(size, 16)


def test_a_broken_binary_costs_only_its_own_stacks_and_one_notice(scratch):
    broken = build(scratch / "broken")
    with open(broken, "r+b") as file:
        file.seek(section_of(broken, ".eh_frame")[0])
        file.write(b"\xf0" * 16)
    done = ctl("record", "-o", scratch / "out", *AUTO, "--", "sh", "-c",
               f"{broken} 0.1 callback; {STACKS} 0.1 callback; {broken} 0.1 callback")
    assert done.stderr.count("stacks are cut") == 1 and f"{broken}: its .eh_frame is broken" in done.stderr
    files = sealed_files(scratch / "out")
    assert_all_of(folded(user_chains(files, comm="broken")), "spin", r"^\[truncated\];spin$")
    assert_all_of(folded(user_chains(files, comm="stacks")), "spin", WAYS["callback"])


@pytest.mark.usefixtures("root")
def test_a_container_whose_files_only_it_can_see(scratch):
    program = build(scratch / "program", "-static")
    inside = scratch / "inside"
    inside.mkdir()
    if run("unshare", "-mpf", "true", status=None).returncode:
        pytest.skip("needs the right to make namespaces")
    script = f"mount -t tmpfs none {inside} && mv {program} {inside}/app && exec chroot {inside} /app 1 callback"
    status = record(scratch / "out", *AUTO, "--", "unshare", "-mpf", "sh", "-c", script)
    chains = user_chains(sealed_files(scratch / "out"), "--buildid-dir", scratch / "out" / ".debug", comm="app")
    assert_all_of(folded(chains), "spin", WAYS["callback"])
    assert status["stacks"]["tables"]["failed"] == 0


def test_a_script_of_short_commands(scratch):
    """In the middle of an exec there is no user stack, and so none that was cut."""
    # Each command must outlast a period, or it takes no sample.
    status, stacks = stacks_of(scratch, "sh", "-c", "for i in $(seq 150); do /bin/true; done",
                               options=(*AUTO, "-F", 4999, "-m", "16M"))
    assert status["stacks"]["cut"].get("no-map", 0) < 0.02 * len(stacks) and share(stacks, "truncated") < 0.15


def test_a_small_ring_still_holds_a_copy(scratch):
    status = record(scratch, *AUTO, "-F", 99, "-m", 4, "--", STACKS, 0.2, "callback")
    assert status["stacks"]["whole"] > 0


def test_a_wrong_size_is_refused():
    for size in ("0", "70000", "many"):
        ctl("record", "--call-graph", f"auto,{size}", "--dry-run", status=2)
    assert "16384" in ctl("record", "--call-graph", " Auto , 16K", "--dry-run", "--", "true").stdout

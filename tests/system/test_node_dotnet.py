"""Node.js and .NET, by their perf maps and their jitdumps."""

import collections
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from frames import our_folded, weight
from harness import BUILD, ROOT, ctl, run

DOTNET = Path(os.environ.get("PERFRECD_DOTNET", BUILD / "dotnet")) / "lib/dotnet"
SHARES = {"sixty": 60, "thirty": 30, "ten": 10}


def record(scratch, *command, options=("--call-graph", "auto"), **variables):
    """Records a command that prints its pid, and deletes what it wrote and all that lay beside it."""
    said = ctl("record", "-e", "cpu-clock:u", "-F", 1999, *options, "-o", scratch / "out", "--",
               *command, cwd=scratch / "app", env={**os.environ, **variables})
    for name in ("perf-{}.map", "perfinfo-{}.map", "jit-{}.dump"):
        Path("/tmp", name.format(int(said.stdout))).unlink(missing_ok=True)
    shutil.rmtree(scratch / "app")
    return scratch / "out"


def assert_split(out, root):
    weights = collections.Counter()
    for line in ctl("export", out, "-f", "folded").stdout.splitlines():
        stack, weight = line.rsplit(" ", 1)
        if leaf := re.search(r"\b(sixty|thirty|ten)\b[^;]*$", stack):
            weights[leaf[1]] += int(weight)
            called = re.search(rf"\b{root}\b.*;[^;]*\bcall{leaf[1].title()}\b.*;[^;]*$", stack)
            weights["rightly called"] += int(weight) if called else 0
    own = sum(weights[name] for name in SHARES)
    assert all(abs(100 * weights[name] / own - share) <= 3 for name, share in SHARES.items()), weights
    assert weights["rightly called"] >= 0.97 * own, weights
    assert json.loads(ctl("--json", "report", out).stdout)["named_share"] >= 0.95


@pytest.fixture
def node(may_record, scratch):
    if not shutil.which("node"):
        pytest.skip("needs Node.js")
    (scratch / "app").mkdir()
    shutil.copy(ROOT / "tests/workloads/split.js", scratch / "app")
    # In a list, an inlined function counts as its caller, and the interpreter's frames have names only on request.
    return lambda *flags, options, seconds=2: record(
        scratch, "node", "--no-turbo-inlining", "--interpreted-frames-native-stack", *flags, "split.js", seconds,
        options=options)


@pytest.fixture(scope="module")
def assembly(tmp_path_factory):
    if not DOTNET.exists():
        pytest.skip("needs .NET, which `make runtimes` installs")
    directory = tmp_path_factory.mktemp("assembly")
    (framework,) = DOTNET.glob("packs/Microsoft.NETCore.App.Ref/*")
    run(DOTNET / "dotnet", *DOTNET.glob("sdk/*/Roslyn/bincore/csc.dll"), "-optimize", f"-out:{directory}/Split.dll",
        *(f"-r:{path}" for path in framework.glob("ref/*/*.dll")), ROOT / "tests/workloads/Split.cs",
        env={**os.environ, "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"})
    (directory / "Split.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {
        "framework": {"name": "Microsoft.NETCore.App", "version": framework.name},
        "configProperties": {"System.Globalization.Invariant": True}}}))
    return directory


@pytest.fixture
def dotnet(may_record, scratch, assembly):
    shutil.copytree(assembly, scratch / "app")
    return lambda seconds=2, **variables: record(scratch, DOTNET / "dotnet", "Split.dll", seconds, **variables)


@pytest.mark.parametrize("switch", ["--perf-basic-prof", "--perf-prof"])
def test_node_has_its_split_after_its_files_are_gone(node, switch):
    assert_split(node(switch, options=("--call-graph", "auto", "--no-runtimes")), "work")


@pytest.mark.parametrize("switch", ["--perf-basic-prof", "--perf-prof"])
def test_node_that_is_read_and_has_a_list_shows_each_frame_once(node, switch):
    folded = our_folded(node(switch, options=("--call-graph", "auto")))
    assert weight(folded, r";<module>;work;call\w+;(sixty|thirty|ten)$") > 0.9 * weight(folded, "work") > 0


def test_node_without_a_switch_is_told_which_it_needs(node):
    said = ctl("report", node(options=("-g",), seconds=0.4)).stderr
    assert "record with --call-graph auto, or start Node.js with --perf-basic-prof" in said


# .NET 10 gives up its jitdump at the first block of stubs, unless it lists them singly.
@pytest.mark.parametrize("variables", [{"DOTNET_PerfMapEnabled": "1"},
                                       {"DOTNET_PerfMapEnabled": "2", "DOTNET_PerfMapStubGranularity": "2"}])
def test_dotnet_has_its_split_after_its_files_are_gone(dotnet, variables):
    # Methods as small as the callers keep no frame pointer, so the one above them is not seen.
    assert_split(dotnet(**variables), "Main")


def test_dotnet_without_a_switch_is_told_which_it_needs(dotnet):
    assert "start .NET with DOTNET_PerfMapEnabled=1" in ctl("report", dotnet(1)).stderr

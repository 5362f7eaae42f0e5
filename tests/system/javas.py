"""The JVMs to record, and what the Java workloads' stacks must look like."""

import collections
import re
from pathlib import Path

import pytest

from frames import share
from harness import BUILD, ROOT, run

WORKLOADS = sorted((ROOT / "tests" / "workloads").glob("*.java"))
CUT_MARK_STEP, CUT_TABLE_LATE, CUT_BEHIND = 16, 10, 11
UNNAMED = "[unknown]"
# In Calls, these two stay interpreted between compiled methods, and nothing is inlined.
MIXED = ("-XX:-Inline", "-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,Calls::ab",
         "-XX:CompileCommand=exclude,Calls::acd")
SPLIT = (r"Split\.heavy", r"Split\$Ledger\.medium",
         r"Split\$\$Lambda[$\d]*\.applyAsLong;Split\.lambda\$static\$0;Split\.light")


def jdk(version):
    """Its bin directory."""
    homes = Path("/usr/lib/jvm").glob("java-17-openjdk-*") if version == 17 else [BUILD / f"jdks/{version}/lib/jvm"]
    for home in homes:
        if (home / "bin" / "javac").exists():
            return home / "bin"
    return pytest.skip(f"needs Java {version}: Debian's 17, or one that `make runtimes` installs")


def compile_workloads(directory):
    run(jdk(17) / "javac", "-J-XX:TieredStopAtLevel=1", "--release", 11, "-d", directory, *WORKLOADS)
    return directory


def is_java(frame):
    return frame.binary.startswith("[java")


def functions(stack):
    return [frame.function for frame in stack.frames if "kernel" not in frame.binary]


def cut_of(stack):
    root = stack.frames[0]
    return root.line * 8 // CUT_MARK_STEP if root.binary == "[truncated]" else 0


def in_java(stacks):
    """Those that have a frame of generated code, with a name or not; unless a busy machine has cut them."""
    found = [s for s in stacks if any(is_java(f) or f.binary.startswith(("/tmp/perf-", "//anon")) for f in s.frames)]
    kept = [s for s in found if cut_of(s) not in (CUT_TABLE_LATE, CUT_BEHIND)]
    assert len(kept) > min(0.7 * len(found), 500), "too many were cut to judge by the rest"
    return kept


def named_share(stacks):
    """Of the samples in generated code, those in which every frame of it has a name."""
    stacks = in_java(stacks)
    return sum(any(map(is_java, s.frames)) and all(f.function != UNNAMED for f in s.frames if is_java(f))
               for s in stacks) / len(stacks)


def whole_share(stacks):
    stacks = in_java(stacks)
    return sum(not cut_of(s) for s in stacks) / len(stacks)


def check_split(folded, truth=(6, 3, 1)):
    folded = collections.Counter({stack: n for stack, n in folded.items() if "Split.work" in stack})
    shares = [share(folded, r";Split\.main;Split\.work;Split\.serve;" + callee) for callee in SPLIT]
    assert shares == pytest.approx([each / sum(truth) for each in truth], abs=0.03), folded.most_common(8)


def check_calls(stacks):
    """No method of Calls is under any but its one caller."""
    seen, wrong = collections.Counter(), collections.Counter()
    for stack in stacks:
        names = [re.sub(r"^Calls(\$\w+)?\.", "", name) for name in functions(stack)]
        for caller, callee in zip(names, names[1:]):
            if re.fullmatch("a[b-f]*", callee) and caller not in ("[truncated]", UNNAMED):
                seen[callee] += 1
                wrong[caller, callee] += caller != (callee[:-1] or "main")
    assert not +wrong
    assert set(seen) >= {"a", "ab", "abc", "ac", "acd", "ad", "ae", "af"}, seen

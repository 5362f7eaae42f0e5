"""Writes inputs for fuzz_dwarf_lines: a small library with inlined calls, in each version of DWARF."""

import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "workloads" / "inlined.c"

for compiler in ("cc", "clang"):
    for version in (3, 4, 5):
        subprocess.run([compiler, "-O2", f"-gdwarf-{version}", "-fPIC", "-shared", "-nostdlib",
                        "-Wl,-e,main,-z,noseparate-code,-z,norelro", SOURCE, "-o",
                        Path(sys.argv[1], f"{compiler}-{version}")], check=True)

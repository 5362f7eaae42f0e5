"""Writes inputs for fuzz_unwind_table: small libraries with each source of rules."""

import shutil
import subprocess
import sys
from pathlib import Path

import go_table_seeds

SOURCE = """
int outside(void *);
static int cases(int n) { switch (n) { case 0: return outside(0); case 1: return 7; case 2: return outside(&n) + 1;
                                       case 3: return n * 9; case 4: return outside(outside); } return 0; }
int realigned(int n) { char a[64] __attribute__((aligned(64))), b[n]; return outside(a) + outside(b) + cases(n); }
"""
NO_RULES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
FORMS = {"eh": ["-fasynchronous-unwind-tables"], "none": NO_RULES, "debug": [*NO_RULES, "-g1"],
         "packed": [*NO_RULES, "-g1", "-gz"]}

targets = ["--target=x86_64-linux-gnu", "--target=aarch64-linux-gnu"] if shutil.which("ld.lld") else ["-pipe"]
for number, target in enumerate(targets):
    for name, flags in FORMS.items():
        subprocess.run(["clang", target, *(["-fuse-ld=lld"] if len(targets) > 1 else []), "-O2", "-fPIC", "-shared",
                        "-nostdlib", *flags, "-xc", "-", "-o", Path(sys.argv[1], f"{name}-{number}")],
                       input=SOURCE, text=True, check=True)
go_table_seeds.write(sys.argv[1])

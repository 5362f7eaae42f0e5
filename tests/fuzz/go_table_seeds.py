"""Writes inputs for fuzz_go_table: tiny libraries with a table of one function, in both layouts."""

import subprocess
import sys
from pathlib import Path

# The function has 32 bytes. The second half is a call, inlined, whose site is at byte 4.
SOURCE = """
.text
text: .fill 32, 1, 0
.section .gopclntab, "a"
header: .long {magic}; .byte 0, 0, 1, 8
  .quad 1, 1, 0, names - header, units - header, files - header, values - header, index - header
names: .asciz "main.outer"
inner: .asciz "main.inner"
units: .long 0
files: .asciz "/src/main.go"
values: .byte 0
sizes: .byte 2, 4, 16, 28, 0
in_file: .byte 2, 32, 0
lines: .byte 20, 16, 6, 16, 0
calls: .byte 0, 16, 2, 16, 0
index: .long 0, function - index, 32
function: .long 0, 0, 0, 0, sizes - values, in_file - values, lines - values, 3, 0 {first_line}
  .byte 0, 0, 0, 4; .long 0, 0, calls - values, -1, -1, -1, 0
tree: .long {call}
.section .noptrdata, "aw"
  .quad header, names; .fill 20, 8, 0; .quad text; .fill 17, 8, 0; .quad tree; .fill 8, 8, 0
"""
LAYOUTS = {"1.18": {"magic": 0xfffffff0, "first_line": "", "call": "-1, 0, 9, inner - names, 4"},
           "1.20": {"magic": 0xfffffff1, "first_line": ", 1", "call": "0, inner - names, 4, 1"}}


def write(folder):
    for name, layout in LAYOUTS.items():
        subprocess.run(["cc", "-shared", "-nostdlib", "-s", "-Wl,-N,-z,notext", "-xassembler", "-", "-o",
                        Path(folder, f"go-{name}")],
                       input=SOURCE.format(**layout), text=True, check=True, capture_output=True)


if __name__ == "__main__":
    write(sys.argv[1])

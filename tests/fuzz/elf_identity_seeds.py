"""Writes a small ELF file of each class into a directory."""

import struct
import sys
from pathlib import Path

for bits, word, kind in ((32, "I", 1), (64, "Q", 2)):
    head, section = f"=16s2HI3{word}I6H", f"=2I4{word}2I2{word}"
    size = struct.calcsize(head)
    note = struct.pack("=3I", 4, 8, 3) + b"GNU\0" + b"12345678"
    sections = [(0,) * 10, (0, 7, 0, 0, size, len(note), 0, 0, 4, 0), (0, 3, 0, 0, size, 8, 0, 0, 1, 0),
                (0, 2, 0, 0, size, 24, 2, 0, 8, 24)]
    Path(sys.argv[1], f"elf{bits}").write_bytes(
        struct.pack(head, b"\x7fELF" + bytes([kind, 1, 1]), 2, 62, 1, 0, 0, size + len(note), 0, size, 0, 0,
                    struct.calcsize(section), len(sections), 2)
        + note + b"".join(struct.pack(section, *each) for each in sections))

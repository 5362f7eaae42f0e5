"""Writes inputs for fuzz_unwind: a table with a rule of each kind, and a stack that visits them."""

import struct
import sys
from pathlib import Path

CFA, UNKNOWN, CALL, KINDS = 32, 33, 1, 6


def saved_at(offset: int) -> int:
    return offset & 0xffffff | CFA << 24 | 1 << 31


def seed(machine: int, sp: int, fp: int) -> bytes:
    rules = [struct.pack("<8B2i8I", kind, 5, 0, sp, UNKNOWN, 0, 0, 0, 16, 0, saved_at(-8), 0, saved_at(-16), *[0] * 5)
             for kind in range(KINDS)]
    rules.append(struct.pack("<8B2i8I", CALL, 5, 1, fp, UNKNOWN, 0, 0, 0, 16, 0,
                             saved_at(-8), 0, saved_at(-16), *[0] * 5))
    rows = [CALL, KINDS, 0, 4, 3, 2, 5]
    table = (struct.pack("<IHH5I", 0x646e7775, 1, machine, 0, 1, len(rows), len(rules), 0) + b"".join(rules)
             + struct.pack(f"<2I{len(rows)}H", 0, len(rows), *rows) + bytes(range(0, 16 * len(rows), 16)))
    stack = [word for i in range(48) for word in (24 + 16 * i, 8 + 16 * (i % 5))]
    return struct.pack("<137Q2B6x", *[8] * 33, *stack[1:16:2], *stack, 8, 96) + table


Path(sys.argv[1], "x86-64").write_bytes(seed(62, 7, 6))
Path(sys.argv[1], "arm64").write_bytes(seed(183, 31, 29))

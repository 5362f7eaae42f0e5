"""Writes a jitdump and a perf map into a directory."""

import struct
import sys
from pathlib import Path


def load(time, address, index, name):
    body = struct.pack("=2I4Q", 7, 7, address, address, 16, index) + name + b"\0"
    return struct.pack("=2IQ", 0, 16 + len(body) + 16, time) + body + bytes(16)


HEADER = struct.pack("=6I2Q", 0x4A695444, 1, 40, 62, 0, 7, 1, 0)
MOVE = struct.pack("=2IQ2I5Q", 1, 64, 30, 7, 7, 0x2000, 0x1000, 0x2000, 16, 1)
Path(sys.argv[1], "dump").write_bytes(HEADER + load(10, 0x1000, 1, b"one") + load(20, 0x1008, 2, b"two") + MOVE)
Path(sys.argv[1], "map").write_bytes(b"1000 10 one\n1008 10 two\n\0\x05\x0c\x01\x09\x18\x02\x0b\x18")

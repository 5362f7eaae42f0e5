"""Writes the memory of a small CPython process of each kind, with one thread in two frames."""
import struct
import sys
from pathlib import Path

START, TID = 0x10000, 77
# Where things are, from START.
DYNAMIC, HASH, SYMBOLS, STRINGS = 0xC0, 0x100, 0x140, 0x200
VERSION, RUNTIME, INTERPRETER, THREAD, CFRAME, FRAME, CALLER = 0x280, 0x290, 0x520, 0x580, 0x640, 0x660, 0x6E0
ENTRY, CODE_TYPE, NAME, LINES, PTHREAD, CODE, SIZE = 0x720, 0x760, 0x770, 0x7C0, 0x800, 0x900, 0xA00

# interpreters, threads, thread_id, frame, cframe, its frame; previous, code, position; name, file, lines, start, text
OFFSETS = {
    9: (32, 8, 176, 24, 0, 0, 24, 32, 104, 112, 104, 120, 0, 48),
    10: (32, 8, 176, 24, 48, 0, 24, 32, 96, 112, 104, 120, 0, 48),
    11: (40, 16, 152, 0, 56, 8, 48, 32, 56, 128, 112, 136, 184, 48),
    12: (40, 72, 136, 0, 56, 0, 8, 0, 56, 128, 112, 136, 192, 40),
    13: (640, 72, 152, 72, 0, 0, 8, 0, 56, 128, 112, 136, 200, 40),
}
LISTED = {40: 640, 72: 72, 168: 8, 184: 72, 192: 152, 232: 8, 248: 56, 264: 70, 280: 112, 296: 128, 304: 136,
          312: 68, 344: 200, 360: 8, 520: 16, 528: 32, 544: 32, 552: 16, 560: 40}


def memory(minor: int, machine: int) -> bytes:
    image = bytearray(SIZE)

    def put(at: int, form: str, *values: object) -> None:
        struct.pack_into("<" + form, image, at, *values)

    def point(at: int, to: int) -> None:
        put(at, "Q", START + to)

    symbols = {"_PyEval_EvalFrameDefault": 0, "_PyRuntime": RUNTIME, "PyCode_Type": CODE_TYPE,
               {9: "PyCMethod_New", 10: "Py_NewRef"}.get(minor, "Py_Version"): VERSION}
    put(0, "16sHHIQQQIHHH", b"\x7fELF\x02\x01\x01", 3, machine, 1, 0, 64, 0, 0, 64, 56, 2)
    put(64, "IIQQQQQQ", 1, 5, 0, 0, 0, CODE, CODE, 4096)
    put(120, "IIQQQQQQ", 2, 6, DYNAMIC, DYNAMIC, 0, 64, 64, 8)
    put(DYNAMIC, "6Q", 4, HASH, 6, SYMBOLS, 5, STRINGS)
    put(HASH, "8I", 1, 5, 1, 0, 2, 3, 4, 0)
    for index, (name, value) in enumerate(symbols.items(), 1):
        put(SYMBOLS + 24 * index, "IBBHQQ", 25 * index, 0, 0, 1, value, 64)
        put(STRINGS + 25 * index, "25s", name.encode())
    put(VERSION, "Q", 3 << 24 | minor << 16 | 0xF0)
    if minor == 13:
        put(RUNTIME, "8s", b"xdebugpy")
        for place, offset in LISTED.items():
            put(RUNTIME + place, "Q", offset)

    head, threads, ident, frame, cframe, current, previous, code, position, *texts, start, data = OFFSETS[minor]
    point(RUNTIME + head, INTERPRETER)
    point(INTERPRETER + threads, THREAD)
    point(THREAD + ident, PTHREAD)
    put(PTHREAD + 32, "I12xI", TID, TID)
    point(THREAD + frame if frame else CFRAME + current, FRAME)
    if cframe:
        point(THREAD + cframe, CFRAME)
    point(FRAME + previous, CALLER)
    if minor == 13:
        point(CALLER + previous, ENTRY)
        put(ENTRY + 70, "B", 3)
    for each in FRAME, CALLER:
        point(each + code, CODE)
        put(each + position, "Q", START + CODE + start + 6 if start else 6)
    point(CODE + 8, CODE_TYPE)
    for offset, to in zip(texts, (NAME, NAME, LINES)):
        point(CODE + offset, to)
    put(NAME + 16, "Q8xI", 4, 0b1100100)
    put(NAME + data, "4s", b"work")
    put(LINES + 16, "Q8x8s", 8, b"\xd8\x01\x02\xe9\x02\xf2\x43\x01" if start else b"\x02\x01\x02\x80\x20\x02\x02\x01")
    return bytes(image)


for minor in OFFSETS:
    for machine in 62, 183:
        (Path(sys.argv[1]) / f"python-3.{minor}-{machine}").write_bytes(memory(minor, machine))

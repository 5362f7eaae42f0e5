"""Writes the memory of a small Ruby process of each kind: a block that a C function has called for a method."""
import struct
import sys
from pathlib import Path

START = 0x10000
# Where things are, from START. The library ends at END.
DYNAMIC, HASH, SYMBOLS, STRINGS, VERSION, VARIABLES, END = 0xC0, 0x100, 0x120, 0x180, 0x1E0, 0x1F0, 0x210
(VM, RACTOR, THREAD, NAMES, PLUS, TILDE, LABEL, PATH, METHOD, DEFINITION, CODE, ENTRIES, INDEX, OBJECT_NAME, ROW,
 SCOPES, INNER_TAG, LOOP_TAG, OUTER_TAG) = range(0x240, 0x240 + 19 * 0x40, 0x40)
CONTEXT, FRAMES, BODY, OBJECT, SINGLETON, ELEMENTS, SIZE = 0x700, 0x800, 0x900, 0x9A0, 0xA40, 0x840, 0x1040

# nil, the singleton flag, the context in a thread, the size of a frame, the lines in a body, the bytes in a string
LAYOUTS = {(3, 1): (8, 0, 40, 64, 120, 16), (3, 2): (4, 0, 48, 64, 112, 24), (3, 3): (4, 0x1000, 48, 56, 112, 24),
           (4, 0): (4, 0x2000, 48, 56, 112, 24)}


def memory(version: tuple[int, int], machine: int) -> bytes:
    nil, singleton, context, frame_size, lines, text = LAYOUTS[version]
    image = bytearray(SIZE)

    def put(at: int, form: str, *values: object) -> None:
        struct.pack_into("<" + form, image, at, *values)

    def point(base: int, pointers: dict[int, int]) -> None:
        for offset, to in pointers.items():
            put(base + offset, "Q", START + to)

    put(0, "16sHHIQQQIHHH", b"\x7fELF\x02\x01\x01", 3, machine, 1, 0, 64, 0, 0, 64, 56, 2)
    put(64, "IIQQQQQQ", 1, 5, 0, 0, 0, END, END, 4096)
    put(120, "IIQQQQQQ", 2, 6, DYNAMIC, DYNAMIC, 0, 64, 64, 8)
    put(DYNAMIC, "6Q", 4, HASH, 6, SYMBOLS, 5, STRINGS)
    put(HASH, "7I", 1, 4, 1, 0, 2, 3, 0)
    symbols = {b"ruby_run_node": 0, b"ruby_api_version": VERSION, b"rb_cObject": VARIABLES}
    for index, (name, value) in enumerate(symbols.items(), 1):
        put(SYMBOLS + 24 * index, "IBBHQQ", 24 * index, 0, 0, 1, value, 8)
        put(STRINGS + 24 * index, "24s", name)
    put(VERSION, "II", *version)
    point(VARIABLES, {0: OBJECT, 8: VM, 16: NAMES})

    for at, word in {PLUS: b"+", TILDE: b"~", LABEL: b"block in a", PATH: b"a.rb", OBJECT_NAME: b"Object"}.items():
        put(at, "Q8xQ", 5 | len(word) << 14, len(word))
        put(at + text, f"{len(word)}s", word)
    put(NAMES, "Q8xQ", 0x2007, START + ROW)
    put(ROW, "Q24xQ", 7, START + ELEMENTS)
    point(ELEMENTS, {16 * ord("+"): PLUS, 16 * ord("~"): TILDE})
    put(OBJECT, "Q", 2)
    put(SINGLETON, "Q", 2 | singleton)
    point(OBJECT, {8: SINGLETON, 152: OBJECT_NAME})
    point(SINGLETON, {128: OBJECT})

    point(VM, {8: RACTOR + 32, 32: RACTOR, 40: THREAD})
    point(RACTOR, {16: THREAD, 32: VM + 8})
    point(THREAD, {0: RACTOR + 16, 8: RACTOR + 16, 24: RACTOR, 32: VM, context: CONTEXT})
    point(CONTEXT, {0: FRAMES, 16: FRAMES, 24: INNER_TAG, 48: THREAD, 144: SIZE})
    put(CONTEXT + 8, "Q", 4 * frame_size // 8)
    put(CONTEXT + 160, "Q", 1 << 20)
    for tag, outer in (INNER_TAG, LOOP_TAG), (LOOP_TAG, OUTER_TAG):
        put(tag + 8, "Q8xQ24xQ", nil, START + 8, START + outer)

    # The scopes of the block and of the method, and in place of the tags' unused words those of the others.
    block, method, c_function, dummy = SCOPES + 16, SCOPES + 40, OUTER_TAG + 16, OUTER_TAG + 40
    for index, (scope, flags) in enumerate({block: 0x22220021, c_function: 0x55550083, method: 0x11110023,
                                            dummy: 0x79990023}.items()):
        point(FRAMES + index * frame_size, {0: ENTRIES + 16, 16: CODE, 32: scope})
        put(scope - 16, "QQQ", START + METHOD, START + method, flags)
    put(METHOD, "QQQ", 0x601A, START + SINGLETON, START + DEFINITION)
    put(DEFINITION + 8, "Q16xQ", START + 16, ord("+"))
    put(CODE, "Q8xQ", 0x701A, START + BODY)
    put(BODY + 4, "I", 70)
    point(BODY, {8: ENTRIES, 64: PATH, 80: LABEL, lines: ENTRIES, lines + 24: INDEX})
    put(BODY + lines + 16, "I", 2)
    put(ENTRIES, "I8xI", 3, 4)
    put(INDEX, "6Q", 0x0204081020408081, *[0x0204081020408102] * 5)
    return bytes(image)


for version in LAYOUTS:
    for machine in 62, 183:
        (Path(sys.argv[1]) / f"ruby-{version[0]}.{version[1]}-{machine}").write_bytes(memory(version, machine))

"""Writes the memory of a small PHP process of each version, whose stack has each kind of frame."""
import struct
import sys
from pathlib import Path

START = 0x10000
# Where things are, from START. Only the end of the globals is read.
DYNAMIC, HASH, SYMBOLS, STRINGS, MODULES, MODULE, GLOBALS = 0xC0, 0x100, 0x140, 0x200, 0x280, 0x2A0, 0x140
CONSTANTS, CLASS, NAME, OPCODES = 0x350, 0x360, 0x370, 0x3A0
INTERNAL, FIBER, METHOD, CLOSURE = 0x3E0, 0x400, 0x420, 0x4E0
INNER, OUTER, FRAMES, SIZE = 0x5A0, 0x640, 0x740, 0x900
PLACEHOLDER = OUTER + 184

# By the module API: the current frame; and a function's count of opcodes, opcodes, file and first line.
OFFSETS = {20220829: (488, 80, 88, 152, 160), 20230831: (488, 76, 80, 144, 152), 20250925: (512, 96, 104, 168, 176)}


def memory(api: int, machine: int) -> bytes:
    image = bytearray(SIZE)

    def put(at: int, form: str, *values: object) -> None:
        struct.pack_into("<" + form, image, at, *values)

    def point(at: int, to: int) -> None:
        put(at, "Q", START + to)

    put(0, "16sHHIQQQIHHH", b"\x7fELF\x02\x01\x01", 3, machine, 1, 0, 64, 0, 0, 64, 56, 2)
    put(64, "IIQQQQQQ", 1, 5, 0, 0, 0, SIZE, SIZE, 4096)
    put(120, "IIQQQQQQ", 2, 6, DYNAMIC, DYNAMIC, 0, 64, 64, 8)
    put(DYNAMIC, "6Q", 4, HASH, 6, SYMBOLS, 5, STRINGS)
    put(HASH, "8I", 1, 5, 1, 0, 2, 3, 4, 0)
    symbols = {"zend_execute": 0, "execute_ex": 64, "executor_globals": GLOBALS, "module_registry": MODULES}
    for index, (name, value) in enumerate(symbols.items(), 1):
        put(SYMBOLS + 24 * index, "IBBHQQ", 25 * index, 0, 0, 1, value, 64)
        put(STRINGS + 25 * index, "25s", name.encode())
    put(MODULES + 16, "QI", START + MODULE, 1)
    put(MODULE, "Q4xI", START + MODULE + 8, api)

    current, count, opcodes, file, first_line = OFFSETS[api]
    point(GLOBALS + 416, FRAMES)
    point(GLOBALS + current - 40, CONSTANTS)
    put(CONSTANTS, "II", 1, 7)
    point(CLASS + 8, NAME)
    put(NAME, "II8xQ8s", 1, 0x146, 8, b"/app.php")
    put(OPCODES + 24, "I", 7)
    put(INTERNAL, "B7xQ", 1, START + NAME)
    put(FIBER, "B", 1)
    for function, flags in (METHOD, 0), (CLOSURE, 1 << 22):
        put(function, "B3xIQQ", 2, flags, START + NAME, START + CLASS)
        put(function + count, "I", 2)
        point(function + opcodes, OPCODES)
        point(function + file, NAME)
        put(function + first_line, "I", 5)

    # A built-in function, in a generator that another yields from, in a fiber.
    frames = [FRAMES + 56 * index for index in range(6)]
    chain = [*frames[:2], PLACEHOLDER, *frames[3:]]
    for frame, function in zip(frames, (INTERNAL, METHOD, METHOD, CLOSURE, FIBER, METHOD)):
        put(frame, "Q16xQ8xI", START + OPCODES, START + function, 1 << 17)
    for frame, caller in zip(chain, chain[1:]):
        point(frame + 48, caller)
    point(GLOBALS + current, frames[0])
    point(PLACEHOLDER + 32, OUTER)
    point(OUTER + 56, frames[2])
    point(OUTER + 152, INNER)
    return bytes(image)


for api in OFFSETS:
    for machine in 62, 183:
        (Path(sys.argv[1]) / f"php-{api}-{machine}").write_bytes(memory(api, machine))

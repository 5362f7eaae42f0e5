"""Writes the memory of a small Node.js of each version, with a frame of each kind and a string of each shape.

With FUZZ_NODE_NAMES set, the target prints the functions that it finds in them.
"""
import struct
import sys
from pathlib import Path

START, ELF = 0x40000, 0x40
SHARED, SCRIPT, BYTECODE, CODE, SCOPE, INTERPRETER_DATA, ARRAY = range(200, 207)
BASELINE = 10
# V8's version; a SharedFunctionInfo's name; a scope's variables; a BytecodeArray's start and positions; a Code's
# distance behind its start, data, flags and size; the kind of a regular expression; the index of the literals.
VERSIONS = {
    20: (11, 3, 16, 32, 54, 32, 8, 16, 48, 56, 3, 2),
    22: (12, 4, 16, 32, 64, 24, 24, 8, 48, 52, 3, 2),
    24: (13, 6, 24, 48, 64, 24, 24, 8, 52, 56, 3, 3),
    26: (14, 6, 24, 48, 64, 24, 24, 8, 52, 56, 4, 3),
}
SOURCE = "let a;\r\nfunction f() {\n  g();\n}\u2028(() => 1)();\n"


def integer(value: int) -> int:
    return value << 32 & 2**64 - 1


def number(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)


class Heap:
    def __init__(self, node: int) -> None:
        (self.major, self.minor, self.name, self.variables, self.bytecode_start, self.positions, self.behind,
         self.data, self.flags, self.size, self.regexp, self.literals) = VERSIONS[node]
        self.image = bytearray(ELF)
        self.add_elf()

    def add(self, data: bytes, alignment: int = 8) -> int:
        self.image += bytes(-len(self.image) % alignment)
        self.image += data
        return START + len(self.image) - len(data)

    def put(self, address: int, form: str, *values: object) -> None:
        struct.pack_into("<" + form, self.image, address - START, *values)

    def add_elf(self) -> None:
        types = {"SharedFunctionInfo__SHARED_FUNCTION_INFO": SHARED, "Script__SCRIPT": SCRIPT, "Code__CODE": CODE,
                 "BytecodeArray__BYTECODE_ARRAY": BYTECODE, "ScopeInfo__SCOPE_INFO": SCOPE,
                 "InterpreterData__INTERPRETER_DATA": INTERPRETER_DATA}
        constants = {**{f"type_{name}_TYPE": value for name, value in types.items()}, "TaggedSize": 8,
                     "class_JSFunction__shared__SharedFunctionInfo": 24, "CodeKindBaseline": BASELINE,
                     "class_BytecodeArray__data__uintptr_t": self.bytecode_start,
                     "DeoptimizationDataLiteralArrayIndex": self.literals}
        symbols = {"_ZN2v88internal7Version6major_E": self.major, "_ZN2v88internal7Version6minor_E": self.minor,
                   **{f"v8dbg_{name}": value for name, value in constants.items()}}
        elf = self.add(bytes(176))
        table = bytes(24)
        for name, value in symbols.items():
            table += struct.pack("<IBBHQQ", self.add(name.encode() + b"\0", 1) - elf, 0, 0, 1,
                                 self.add(struct.pack("<i", value), 1) - elf, 4)
        chain = [1, len(symbols) + 1, 1, 0, *range(2, len(symbols) + 1), 0]
        dynamic = self.add(struct.pack("<8Q", 4, self.add(struct.pack(f"<{len(chain)}I", *chain)), 6, self.add(table),
                                       5, elf, 0, 0)) - elf
        self.put(elf, "16sHHIQQQIHHH", b"\x7fELF\x02\x01\x01", 3, 62, 1, 0, 64, 0, 0, 64, 56, 2)
        self.put(elf + 64, "IIQQQQQQ", 1, 5, 0, 0, 0, dynamic, dynamic, 4096)
        self.put(elf + 120, "IIQQQQQQ", 2, 6, dynamic, dynamic, 0, 64, 64, 8)

    def make(self, kind: int, fields: dict[int, int], rest: bytes = b"") -> int:
        words = [self.add(struct.pack("<12xH", kind)) + 1] + [fields.get(at, 0) for at in range(8, max(fields) + 8, 8)]
        return self.add(struct.pack(f"<{len(words)}Q", *words) + rest) + 1

    def array(self, *words: int) -> int:
        return self.make(ARRAY, {8: integer(len(words))}, struct.pack(f"<{len(words)}Q", *words))

    def byte_array(self, data: bytes) -> int:
        return self.make(ARRAY, {8: integer(len(data))}, data)

    def text(self, text: str) -> int:
        data = text.encode("ascii" if text.isascii() else "utf-16-le")
        return self.make(8 if text.isascii() else 0, {8: integer(len(data) // (1 if text.isascii() else 2))}, data)

    def table(self, *entries: tuple[int, int, int]) -> int:
        """From each entry's offset in the code, inlined call, and offset in the source."""
        data, last_offset, last = b"", -1, 0
        for offset, call, place in entries:
            step = (call << 31 | place + 1 << 1) - last
            data += number(offset - last_offset << 1 + (self.major > 13)) + number(step << 1 ^ step >> 63)
            last_offset, last = offset, last + step
        return self.byte_array(data)

    def function(self, script: int, literal: int, name: int, inferred: int, start: int) -> tuple[int, int]:
        """Its SharedFunctionInfo, and its bytecode: a prefix and three instructions."""
        names = self.variables + 16
        scope = self.make(SCOPE, {24: integer(1), 32: integer(start), names: name, names + 16: inferred,
                                  names + 24: integer(start)})
        bytecode = self.make(BYTECODE, {8: integer(7), self.positions: self.table((0, 0, start), (2, 0, 26)), 64: 0})
        self.put(bytecode - 1 + self.bytecode_start, "7B", 11, 0, 0, 13, 1, 1, 14)
        return self.make(SHARED, {8: bytecode, self.name: scope, self.name + 16: script,
                                  self.name + 32: integer(literal)}), bytecode

    def code(self, kind: int, data: int, table: int, text: bytes, relocations: int = 0, metadata: bytes = b"") -> int:
        """Gives the start of its instructions."""
        start = self.add(bytes(64) + text + metadata, 64) + 64
        code = self.make(CODE, {self.data: data, self.data + 8: table, 40: start, 56: 0})
        self.put(code - 1 + self.flags, "I", kind)
        self.put(code - 1 + self.size, "I", len(text))
        self.put(start - 16, "Q", relocations)
        self.put(start - self.behind, "Q", code)
        self.last_code = code
        return start


def memory(node: int) -> bytes:
    heap = Heap(node)
    external = heap.make(10, {8: integer(9), 24: heap.add(b"file:///a")})
    name = heap.make(9, {8: integer(12), 16: external, 24: heap.make(13, {8: integer(3), 16: heap.text(".js")})})
    source = heap.make(3, {8: integer(len(SOURCE)), 16: heap.text("xx" + SOURCE), 24: integer(2)})
    script = heap.make(SCRIPT, {8: source, 16: name, 64: integer(7)})
    top, top_bytecode = heap.function(script, 0, 0, 0, 0)
    named, named_bytecode = heap.function(script, 1, heap.text("f"), 0, 18)
    inferred, _ = heap.function(script, 2, 0, heap.text("a.\U0001d487"), 20)
    anonymous, _ = heap.function(script, 3, 0, 0, 33)

    baseline = heap.code(BASELINE, named_bytecode, heap.byte_array(bytes([4, 4, 4, 4])), b"\x90" * 16)
    heap.put(named + 7, "Q", heap.last_code)
    calls = heap.byte_array(struct.pack("<Qi4xQi4x", 27 << 1, 0, 1 << 31 | 34 << 1, -1))
    data = heap.array(*[0] * heap.literals, heap.array(anonymous | 2), 0, 0, integer(5),
                      heap.array(inferred) + 8 if heap.major > 12 else inferred, calls, integer(16))
    # A branch to an exit, a call, a return, a slow path, and two exits.
    text = bytes.fromhex("9090 750c e800000000 90 c3 909090ebf2 41ff55d8 41ff55e0")
    turbofan = heap.code(BASELINE + 2, data, heap.table((0, 0, 20), (2, 2, 26), (9, 0, 30)), text)
    exits = b"".join(struct.pack(">I2B3BI2BI2B", each, 0, 0x53, 1, 0, 0x4f, each, 0, 0x4b, 26, 4, 0x47)
                     for each in (1, 0))
    maglev = heap.code(BASELINE + 1, data, heap.byte_array(b""), text, heap.byte_array(exits),
                       struct.pack("<4I5B", 0, 1, 0x93, 0, 9, 2, 21, 0, 0))
    regexp = heap.code(heap.regexp, 0, 0, b"\x90" * 8)

    def call(shared: int, bytecode: int = 0) -> list[int]:
        return [integer(heap.bytecode_start + 2), bytecode, 0, heap.make(ARRAY, {24: shared}), script]

    builtin = START + ELF + 8
    # Each frame's words below its record, and where it is. The last but one is an entry from C++.
    frames = [(call(inferred), regexp + 4), (call(inferred), turbofan + 9), (call(inferred), maglev + 9),
              (call(named, named_bytecode), baseline + 10), (call(top, top_bytecode), builtin),
              ([0] * 7 + [2], builtin)]
    sp = heap.add(struct.pack("<Q", turbofan + 15))
    records = [heap.add(struct.pack(f"<{len(words)}Q16x", *words)) + 8 * len(words) for words, _ in frames]
    for fp, caller, (_, pc) in zip(records, records[1:], frames[1:]):
        heap.put(fp, "2Q", caller, pc)
    heap.put(START, "4Q", 1, frames[0][1], sp, records[0])
    return bytes(heap.image)


for version in VERSIONS:
    (Path(sys.argv[1]) / f"node-{version}").write_bytes(memory(version))

"""Writes the memory of a small JVM of each kind: a stub under a compiled method under an interpreted one."""
import collections
import itertools
import re
import struct
import sys
from pathlib import Path

START, SEGMENT = 0x10000, 512
ARM64, EXIT, BLOCKED = 2, 4, 8
# The fields are those that the reader asks for. Each gets a word of its structure.
SOURCE = (Path(__file__).parents[2] / "lib/code/runtimes/hotspot/layout.c").read_text()
SOURCE = SOURCE.replace(" FIRST_VM_CLASS,", " " + SOURCE.split("FIRST_VM_CLASS ")[1].partition("\n")[0] + ",")
ROWS = re.findall(r'^\t(?:SPARE_)?(STATIC|FIELD|WHOLE|SPLIT|SPARE|SIZE)\("(.*?)", (?:"(.*?)", )?(\w+)\)', SOURCE, re.M)
# A prologue, a loop with a poll at 16, a call that returns to 32, an epilogue; and a stub with a frame record.
CODE = {0: ("55 4883ec10 0f1f00 0f1f4000 0f1f4000 8502 75f4 0f1f8000000000 e800000000 4883c410 5d c3",
            "55 4889e5 53 5b c9 c3"),
        ARM64: ("ff8300d1 fd7b01a9 1f2003d5 1f2003d5 1f0140b9 a1ffff54 1f2003d5 00000094 fd7b41a9 ff830091 c0035fd6",
                "fd7bbfa9 fd030091 bf030091 fd7bc1a8 c0035fd6")}


class Jvm:
    def __init__(self, version: int) -> None:
        self.image = bytearray(256)
        self.rows = [row for row in ROWS if row[0] != ("WHOLE" if version == 25 else "SPLIT")]
        self.at: dict[str, int] = {}
        sizes: collections.Counter[str] = collections.Counter()
        for kind, owner, _, member in sorted(self.rows, key=lambda row: (row[0] == "SIZE", row[3] == "thread_virtual")):
            group = member.partition("_")[0].replace("nmethod", "blob")
            if member not in self.at:
                self.at[member] = self.add(bytes(16)) if kind == "STATIC" else sizes[group]
                sizes[group] += 8 * (kind != "STATIC") * (2 if owner == "CodeHeap" else 1)

    def add(self, data: bytes) -> int:
        self.image += bytes(-len(self.image) % 8) + data
        return START + len(self.image) - len(data)

    def words(self, *values: int) -> int:
        return self.add(struct.pack(f"<{len(values)}Q", *values))

    def text(self, text: str) -> int:
        return self.add(text.encode() + b"\0")

    def put(self, address: int, data: bytes) -> None:
        self.image[address - START:address - START + len(data)] = data

    def fill(self, address: int, **members: int) -> int:
        for member in members.keys() & self.at.keys():
            self.put(address + self.at[member], struct.pack("<Q", members[member]))
        return address

    def new(self, **members: int) -> int:
        return self.fill(self.add(bytes(64)), **members)

    def symbol(self, text: str) -> int:
        return self.add(struct.pack("<Q", len(text)) + text.encode())

    def export(self, machine: int) -> None:
        def entries(types: bool) -> int:
            return self.words(*(word for kind, owner, field, member in self.rows if (kind == "SIZE") == types
                                for word in (self.text(owner), self.text(field), self.at[member])), 0)
        values = {"Structs": entries(False), "Types": entries(True), "StructEntryArrayStride": 24,
                  "StructEntryTypeNameOffset": 0, "StructEntryFieldNameOffset": 8, "StructEntryOffsetOffset": 16,
                  "StructEntryAddressOffset": 16, "TypeEntryArrayStride": 24, "TypeEntryTypeNameOffset": 0,
                  "TypeEntrySizeOffset": 16}
        symbols = self.add(bytes(24) + b"".join(
            struct.pack("<IBBHQQ", self.text(f"gHotSpotVM{name}") - START, 0, 0, 1, self.words(value) - START, 8)
            for name, value in values.items()))
        chain = self.add(struct.pack("<14I", 1, 11, 1, 0, *range(2, 11), 0))
        dynamic = self.words(4, chain, 6, symbols, 5, START, 0, 0) - START
        self.put(START, struct.pack("<16sHHIQQQIHHH6x", b"\x7fELF\x02\x01\x01", 3, machine, 1, 0, 64, 0, 0, 64, 56, 2)
                 + struct.pack("<IIQQQQQQ", 1, 5, 0, 0, 0, dynamic, dynamic, 4096)
                 + struct.pack("<IIQQQQQQ", 2, 6, dynamic, dynamic, 0, 64, 64, 8))


def memory(version: int, arch: int, machine: int, virtual: bool = False) -> bytes:
    jvm = Jvm(version)
    at = jvm.at

    def packed(*numbers: int) -> bytes:
        return bytes(number + (version >= 20) for number in numbers)

    holder = jvm.new(class_name=jvm.symbol("a/B+0x1"), class_loader_data=jvm.new())
    pool = jvm.new(pool_class=holder, pool_cache=START, pool_length=3, pool_source_file=2)
    jvm.put(pool + at["pool_header_size"] + 8, struct.pack("<2Q", jvm.symbol("run"), jvm.symbol("B.java")))
    constant = jvm.new(const_pool=pool, const_flags=1, const_code_size=8, const_name=1)
    bytecodes = constant + at["const_header_size"]
    jvm.put(bytecodes + 8, b"\xff" + packed(0, 20) + b"\x11\0")
    method = jvm.new(method_const=constant)

    heap = jvm.add(bytes(4 * SEGMENT))
    interpreter, stub, thaw, compiled = (heap + i * SEGMENT + at["block_size"] for i in range(4))
    for blob, name, words in ((interpreter, "Interpreter", 0), (compiled, "nmethod", 4), (stub, "StubRoutines", 0),
                              (thaw, "continuation stubs", 0)):
        jvm.put(blob - at["block_size"], b"\1")  # both its length and that it is used
        jvm.fill(blob, blob_name=jvm.text(name), blob_size=SEGMENT - at["block_size"], blob_frame_size=words)
    code, pcs, scopes, metadata = 256, 320, 384, 400
    jvm.put(compiled + code, bytes.fromhex(CODE[arch][0]))
    jvm.put(stub + code, bytes.fromhex(CODE[arch][1]))
    jvm.put(compiled + pcs, struct.pack("<" + "iI8x" * 4, -1, 0, 16, 4, 32, 4, 64, 0))
    jvm.put(compiled + scopes, b"\xff" + packed(0, 1, 3, 1, 1, 5))
    jvm.put(compiled + metadata, struct.pack("<Q", method))
    jvm.fill(compiled, nmethod_method=method, nmethod_id=1, blob_oop_maps=jvm.new(oop_map_count=2),
             nmethod_pcs=pcs, nmethod_pcs_end=scopes, nmethod_scopes=compiled + scopes, nmethod_metadata=metadata,
             blob_code=compiled + code, nmethod_entry=compiled + code, nmethod_deopt=compiled + code + 48,
             blob_code_offset=code, blob_mutable_data=compiled + metadata, nmethod_immutable_data=compiled,
             nmethod_scopes_offset=scopes, nmethod_deopt_offset=code + 48)

    entry = struct.pack("<II8xI4x32s8x", 64, 24, 56, b"sun.gc.collector.1.invocations")
    counters = jvm.add(struct.pack("<I20xII", 0xc0c0feca, 32, 1) + entry)
    heaps = jvm.new(array_length=1, array_data=jvm.words(jvm.words(heap, heap + 4 * SEGMENT, jvm.words(0), 0, 9)))
    jvm.fill(0, version_address=version, nr_threads=2, call_stub_return=stub + code + 8, code_start=heap,
             code_end=heap + 4 * SEGMENT, code_heaps=heaps, perf_data=counters, java_heap=jvm.new())

    sp = jvm.add(bytes(22 * 8))
    fp = sp + 16 * 8
    slots = [bytecodes + 4, 0, START, 0] if arch else [0, bytecodes + 4, 0, START]
    jvm.put(sp, struct.pack("<18Q", fp, compiled + code + 32, 0, 0, fp, interpreter + code, 0, *slots, 0, 0, method,
                            sp + 48, fp + 16, fp + 16, stub + code + 8))

    # A virtual thread whose compiled frame returns to the barrier, with a compiled and an interpreted frame parked.
    def described(name: str, **fields: int) -> int:
        names = jvm.words(*[0] * (at["pool_header_size"] // 8), *map(jvm.symbol, fields))
        stream = packed(len(fields), 0, *(n for i, offset in enumerate(fields.values()) for n in (i, 0, offset, 0, 0)))
        return jvm.new(class_name=jvm.symbol("jdk/internal/vm/" + name), class_pool=names, class_instance_size=32,
                       class_fields=jvm.add(stream))

    frames = [0, compiled + code + 32, 0, 0, 10, interpreter + code, bytecodes + 4, 2, START, 0, 0, method, 0, 0, 0, 0]
    frames[6:6] = [0, 0]
    chunk = jvm.add(struct.pack("<QQIII4x18Q", 0, 0, 18, 2, 18, *frames))
    thawed = jvm.words(0, 0, 0, thaw + code)
    entry_at = jvm.words(0, jvm.words(0, 0, chunk), *[0] * 6, fp, interpreter + code)
    parked = jvm.words(entry_at, len(frames), *frames, 0)
    thread = jvm.new(thread_stack_base=2 * START, thread_stack_size=START)
    jvm.put(thread + 48, struct.pack("<Q", entry_at))
    jvm.put(thaw + code, bytes.fromhex("498ba730000000"))
    classes = described("Continuation", child=8, tail=16), described("StackChunk", parent=8, size=16, sp=20, bottom=24)
    jvm.put(at["vm_classes"], struct.pack("<2Q", *classes))
    jvm.fill(0, thread_list=jvm.new(list_length=1, list_threads=jvm.words(thread)))
    jvm.export(machine)
    walks = [(stub + code + (8 if arch else 4), sp, sp, arch | 1), (compiled + code + 8, sp + 16, fp, 1),
             (compiled + code + 36, sp + 16 + 16 * (not arch), fp, 1), (interpreter + code, sp + 48, fp, 1),
             (compiled + code + 48, sp + 16, fp, EXIT), (compiled + code + 32, sp + 16, fp, 0)]
    link = interpreter + code
    if virtual:
        link, walks[:2] = parked, [(compiled + code + 32, thawed, fp, flags) for flags in (0, BLOCKED)]
    return bytes(jvm.image) + b"".join(
        struct.pack("<6HI", pc - START, sp - START, fp - START, link - START, counters + 88 - START,
                    flags, number) for number, (pc, sp, fp, flags) in enumerate(walks))


for case in *itertools.product((17, 21, 25), (0, ARM64), (62, 183)), (21, 0, 62, True):
    (Path(sys.argv[1]) / "-".join(map(str, case))).write_bytes(memory(*case))

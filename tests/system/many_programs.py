"""A made-up session in which large programs take turns, so that no table of symbols is ever done with."""

import collections
import random

import perfdata_forms as forms
from harness import run
from sessions import SessionFile

FUNCTIONS = 50_000
SIZE = 16
HAS_BUILD_ID, IN_USER = 1 << 14, 2
MODEL_ID, MODEL_NAME = b"\xab" * 20, b"program_xxxx_"
# Each program's own, as in a real one: a profile grows with the functions that were sampled.
HOT = 50


def function(program, number):
    return f"program_{program}_some_class_method_{number:06}"


def build_model(folder):
    """The bytes of a library, and the offset of its first function."""
    names = [function("xxxx", n) for n in range(FUNCTIONS)]
    code = "".join(f".type {name},%function\n{name}: .skip {SIZE}\n" for name in names)
    (folder / "model.s").write_text(".text\n" + code)
    run("cc", "-shared", "-nostdlib", f"-Wl,--build-id=0x{MODEL_ID.hex()}", "-o", folder / "model", folder / "model.s")
    first = next(line for line in run("nm", "-p", folder / "model").stdout.splitlines() if line.endswith(names[0]))
    return (folder / "model").read_bytes(), int(first.split()[0], 16)


class Programs(SessionFile):
    """A frame is "PROGRAM NUMBER". Every program is a saved binary or, without a model, a saved perf map."""

    def __init__(self, folder, model):
        super().__init__()
        self.folder, (self.image, self.first) = folder, model or (None, 0)

    def save_names(self, program, start):
        build_id = program.encode() * 4 + (b"code" if self.image else b"jit\0")
        entry = self.folder / ".debug/.build-id" / build_id.hex()[:2] / build_id.hex()[2:]
        entry.mkdir(parents=True)
        if self.image:
            own_name = function(program, 0).encode()[:len(MODEL_NAME)]
            (entry / "elf").write_bytes(self.image.replace(MODEL_ID, build_id).replace(MODEL_NAME, own_name))
        else:
            lines = (f"{start + SIZE * n:x} {SIZE:x} {function(program, n)}\n" for n in range(FUNCTIONS))
            (entry / "perf.map").write_text("".join(lines))
        return build_id

    def address(self, name):
        program, number = name.split()
        if program not in self.maps:
            start = self.maps[program] = (1 + len(self.maps)) << 24
            area = self.pack("QQQB3x20sII", start, 1 << 24, 0, 20, self.save_names(program, start), 5, 2)
            path = forms.padded(f"/made-up/test{program}\0".encode() if self.image else b"//anon\0")
            body = self.sideband(forms.MMAP2, self.task() + area + path)[8:]
            self.written.append(self.record(forms.MMAP2, body, HAS_BUILD_ID | IN_USER))
        return self.maps[program] + self.first + SIZE * int(number) + SIZE // 2


def take_turns(folder, count, model=None, samples=12_000):
    """One file, in which each sample is of the next program. Gives the samples of each function."""
    chance, file, expected = random.Random(1), Programs(folder, model), collections.Counter()
    hot = [[0, FUNCTIONS - 1, *chance.sample(range(FUNCTIONS), HOT - 2)] for _ in range(count)]
    for n in range(samples):
        program, number = f"{n % count:04}", chance.choice(hot[n % count])
        file.hit(50 * n / samples, f"{program} {number}")
        expected[function(program, number)] += 1
    file.seal(folder, 1)
    return expected


def samples_by_function(report):
    return {row["function"]: row["samples"] for row in report["rows"]}

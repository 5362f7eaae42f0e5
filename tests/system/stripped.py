"""A stripped library, and made-up minutes of samples at addresses in it that a test chooses."""

import random
import re
import shutil

from harness import run
from places import map_binary
from sessions import SessionFile

START = 0x7F0000000000
BODY = "{ for (int i = 0; i < 99; i++) sink += i * sink; }"
# The two twins have one name, as overloads and static functions of different files do.
STACKS = ("main", "main;parse", "main;parse;twin", "main;twin;twin.1", "main;render", "main;render;parse;render")


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-nW", path).stdout)[1]


class Library:
    """Its functions lie further on by padding bytes. Only main is exported."""

    def __init__(self, folder, padding=0, more=0, flags=()):
        self.path, self.whole, self.debug = (folder / name for name in ("libx.so", "whole", "debug"))
        folder.mkdir(parents=True, exist_ok=True)
        names = ["parse", "render", "twin", "other", *(f"f{n}" for n in range(more))]
        source = (f'static volatile long sink; asm(".text; .skip {padding}"); static void other(void) asm("twin.1");'
                  f"void main(void) {BODY}" + "".join(f"static void {name}(void) {BODY}" for name in names))
        run("cc", "-shared", "-fPIC", "-Wl,--build-id", *flags, "-o", self.whole, "-x", "c", "-", input=source)
        run("objcopy", "--only-keep-debug", self.whole, self.debug)
        run("objcopy", "--strip-all", self.whole, self.path)
        self.id = build_id(self.whole)
        self.starts = {name: int(at, 16) for at, name in re.findall(r"(\w+) [tT] (\S+)", run("nm", self.whole).stdout)}
        code = re.search(r"LOAD +(\w+) (\w+) .* R E", run("readelf", "-lW", self.whole).stdout)
        self.offset, self.address = (int(each, 16) & ~0xFFF for each in code.groups())

    def unnamed(self, name):
        return f"libx.so+{self.starts[name]:#x}"

    def arrive(self, directory, file=None, name="debug"):
        entry = directory / ".build-id" / self.id[:2] / self.id[2:]
        entry.mkdir(parents=True, exist_ok=True)
        shutil.copy(file or self.debug, entry / name)
        return directory


class InLibrary(SessionFile):
    """A frame called x is some address in the library's function x."""

    def __init__(self, begun, library):
        super().__init__(begun)
        self.library, self.chance = library, random.Random(begun)
        map_binary(self, library.path, START, 1 << 20, library.offset)

    def address(self, name):
        return START + self.library.starts[name] - self.library.address + self.chance.randrange(4, 24)


def sample_minutes(folder, library, numbers, stacks=STACKS, each=60):
    folder.mkdir(parents=True, exist_ok=True)
    for minute in numbers:
        file = InLibrary(60 * minute, library)
        for n in range(each):
            file.hit(60 * minute + 59 * n / each, stacks[n % len(stacks)], (100 + n % 7, n % 2))
        file.seal(folder, minute + 1)
    return folder

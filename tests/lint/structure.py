"""Checks the shape of lib/ and daemon/: structure.py OBJECT_DIRECTORY, from the top of the tree.

A folder uses only those before it in LAYERS, and analysis never uses recording. No files call or include each other
in a circle. No folder has too many C files. No type name from a header is defined twice.
"""

import collections
import graphlib
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOTS = (Path("lib"), Path("daemon"))
MOST_FILES = 20
LAYERS = [Path(name) for name in """
    lib/base
    lib/perfdata lib/perfdata/read lib/perfdata/write lib/perfdata/repair lib/perfdata/api
    lib/system/sandbox lib/system/http lib/system/host lib/system/container
    lib/code/elf lib/code/binaries lib/code/unwind lib/code/runtimes lib/code/symbols
    lib/store
    lib/record/spec lib/record/plan lib/record/stream lib/record/waits lib/record/memory lib/record/capture
    lib/record/recorder
    lib/analyze/query lib/analyze/profile lib/analyze/series lib/analyze/history lib/analyze/summarizer
    lib/analyze/fleet lib/analyze/answer
    lib/export
    daemon/control daemon/config daemon/common daemon/supervisor daemon/summarize daemon/metrics daemon/upload
    daemon/relay daemon/ctl
""".split()]
RECORDING = Path("lib/record")
ANALYSIS = (Path("lib/analyze"), Path("lib/export"))

Uses = dict[Path, dict[Path, str]]  # for each file, those that it needs and one reason for each


def includes(files: list[Path]) -> Uses:
    uses: Uses = {path: {} for path in files}
    for path in files:
        for name in re.findall(r'^#include "(.*)"', path.read_text(), re.M):
            for folder in (*ROOTS, path.parent):
                if folder / name in uses:
                    uses[path][folder / name] = "#include"
    return uses


def calls(sources: list[Path], objects: Path) -> Uses:
    """From the linker's view, which also sees through a header that several files share."""
    source_of = {str(objects / path.with_suffix(".o")): path for path in sources if not path.match("*.bpf.c")}
    listing = subprocess.run(["nm", "-A", "-P", "-g", *source_of], check=True, capture_output=True, text=True)
    symbols = [(source_of[name[:-1]], symbol, kind)
               for name, symbol, kind, *_ in map(str.split, listing.stdout.splitlines())]
    homes = {symbol: path for path, symbol, kind in symbols if kind != "U"}
    uses: Uses = {path: {} for path in sources}
    for path, symbol, kind in symbols:
        if kind == "U" and symbol in homes:
            uses[path][homes[symbol]] = symbol
    return uses


def circles(uses: Uses) -> Iterator[str]:
    left = {path: dict(needed) for path, needed in uses.items()}
    while True:
        try:
            graphlib.TopologicalSorter(left).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
        steps = "".join(f"\n  needs {needed} ({uses[path][needed]})" for path, needed in zip(circle, circle[1:]))
        yield f"{circle[0]} is in a circle:{steps}"
        del left[circle[0]][circle[1]]


def layers(uses: Uses) -> Iterator[str]:
    def rank(path: Path) -> int:
        return next((LAYERS.index(folder) for folder in path.parents if folder in LAYERS), len(LAYERS))

    for path, needed in uses.items():
        if rank(path) == len(LAYERS):
            yield f"{path}: its folder is not in LAYERS of tests/lint/structure.py"
        for other, reason in needed.items():
            if rank(other) > rank(path):
                yield f"{path} needs {other} ({reason}), which comes later in LAYERS of tests/lint/structure.py"
            if other.is_relative_to(RECORDING) and any(map(path.is_relative_to, ANALYSIS)):
                yield f"{path} needs {other} ({reason}): analysis and recording share only the layers below both"


def crowded(sources: list[Path]) -> Iterator[str]:
    for folder, count in collections.Counter(path.parent for path in sources).items():
        if count > MOST_FILES:
            yield f"{folder} has {count} C files, and at most {MOST_FILES} fit in one: split it by job"


def types_defined_twice(files: list[Path]) -> Iterator[str]:
    homes = collections.defaultdict(list)
    for path in files:
        for name in re.findall(r"\b(?:struct|union|enum) (\w+) \{", path.read_text()):
            homes[name].append(path)
    for name, paths in homes.items():
        if len(paths) > 1 and any(path.suffix == ".h" for path in paths):
            yield f"the type {name} is defined in {' and '.join(map(str, paths))}: give each meaning its own name"


def faults(objects: Path) -> list[str]:
    files = sorted(path for root in ROOTS for path in root.rglob("*.[ch]"))
    sources = [path for path in files if path.suffix == ".c"]
    graphs = includes(files), calls(sources, objects)
    found = [fault for uses in graphs for check in (circles, layers) for fault in check(uses)]
    return list(dict.fromkeys([*found, *crowded(sources), *types_defined_twice(files)]))


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or None)

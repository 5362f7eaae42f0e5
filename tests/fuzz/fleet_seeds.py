"""Writes first inputs for fuzz_fleet into a directory."""

import sys
from pathlib import Path


def reply(*rows: tuple[object, ...]) -> str:
    """Each row counts 1."""
    def field(value: object) -> str:
        return value.encode().hex().upper() if isinstance(value, str) else str(value).replace(" ", "")

    return "".join("\t".join(map(field, (1, *row))) + "\n" for row in rows) + f"\n{len(rows)}\t0\n\0"


def question(stacks: bool) -> str:
    layouts = ["kcounts\0", "kstarts\0", "kends\0", "kown\0mcycles\0",
               f"k{'stacks' if stacks else 'callers'}\0mcycles\0"]
    return "".join([
        chr(stacks), reply((7, 1, 90, 20000, 1)),
        reply(("web", 1, 1000, 2000, 1, 20000, 0, 0), ("db", 0, 0, 0, 0, 0, 0, 0)),
        reply((0, 1, 6, 0), (0, 2, 1000, 0), (0, 3, 2000, 0), (0, 4, 11, 500), (int(stacks), 5, 12, 400)),
        reply(*enumerate(layouts, 1)), reply((6, "qsamples\0")), reply((12, [11, 12])) if stacks else "",
        reply((11, 0, "leaf", "app"), (12, 0, "main", "app"))])


SEEDS = {
    "table": question(False),
    "stacks": question(True),
    "error": "\0Code: 241, e.displayText() = DB::Exception: Memory limit exceeded\n",
    "address": "clickhouses://[::1]:8443/fleet",
    "login": 'user = writer\r\npassword = "se cret"\ntoken = abc\n',
}

for name, text in SEEDS.items():
    (Path(sys.argv[1]) / name).write_bytes(text.encode())

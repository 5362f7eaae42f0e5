"""A FUSE mount in which every name is a copy of one program, and whose server can stop answering."""

import ctypes
import os
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

LOOKUP, FORGET, GETATTR, OPEN, READ, RELEASE, INIT, INTERRUPT, BATCH_FORGET = 1, 2, 3, 14, 15, 18, 26, 36, 42
ENOSYS = 38


def serve(folder, image):
    """While the file `hang` beside the mount says "all", or "read" and an offset, those requests wait."""
    device, nodes = os.open("/dev/fuse", os.O_RDWR), {}
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0".encode()
    if ctypes.CDLL(None).mount(b"hanging", bytes(folder), b"fuse", 0, options):
        return
    print("ready", flush=True)

    def attributes(node):
        return struct.pack("<6Q10I", node, len(image), *[0] * 7, 0o40755 if node == 1 else 0o100755, 1, *[0] * 5)

    def hangs(kind, body):
        words = folder.with_name("hang").read_text().split()
        return words == ["all"] or words and kind == READ and struct.unpack_from("<QQ", body)[1] >= int(words[1])

    def answer(request):
        kind, number, node = struct.unpack_from("<IQQ", request, 4)
        body, error, reply = request[40:], 0, b""
        while hangs(kind, body):
            folder.with_name("hung").touch()
            time.sleep(0.02)
        if kind == INIT:
            reply = struct.pack("<4I2HI", 7, 31, 65536, 0, 16, 12, 65536).ljust(64, b"\0")
        elif kind == LOOKUP:
            node = nodes.setdefault(body, len(nodes) + 2)
            reply = struct.pack("<4Q2I", node, 0, 1000, 1000, 0, 0) + attributes(node)
        elif kind == GETATTR:
            reply = struct.pack("<Q2I", 1000, 0, 0) + attributes(node)
        elif kind == OPEN:
            reply = struct.pack("<Q2I", 0, 2, 0)
        elif kind == READ:
            _, offset, size = struct.unpack_from("<QQI", body)
            reply = image[offset:offset + size]
        elif kind != RELEASE:
            error = -ENOSYS
        if kind not in (FORGET, BATCH_FORGET, INTERRUPT):
            os.write(device, struct.pack("<IiQ", 16 + len(reply), error, number) + reply)

    while True:
        threading.Thread(target=answer, args=(os.read(device, 1 << 20),), daemon=True).start()


class HangingMount:
    """It is in a mount namespace of its own, which the command in `enter` joins."""

    def __init__(self, scratch, program):
        self.folder, self.switch, self.hung = scratch / "mount", scratch / "hang", scratch / "hung"
        self.folder.mkdir()
        self.switch.touch()
        self.server = subprocess.Popen(["unshare", "-m", sys.executable, __file__, self.folder, program],
                                       stdout=subprocess.PIPE, text=True)
        self.works = self.server.stdout.readline() == "ready\n"
        self.enter = ("nsenter", "-m", "-t", self.server.pid)

    def close(self):
        self.server.kill()
        self.server.communicate()


if __name__ == "__main__":
    serve(Path(sys.argv[1]), Path(sys.argv[2]).read_bytes())

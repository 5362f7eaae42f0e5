"""The PHPs to record, and a pool of FPM workers to send requests to."""

import shutil
import socket
import struct
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, wait_for

VERSIONS = ["8.2", "8.4", "8.5"]
BEGIN_REQUEST, PARAMS, STDIN, STDOUT = 1, 4, 5, 6


def php(version, program="bin/php"):
    path = Path(f"/usr/{program}8.2") if version == "8.2" else BUILD / "phps" / version / program
    if not shutil.which(path):
        pytest.skip(f"needs PHP {version}, which `make test-runtimes` installs")
    return path


def is_php(frame):
    return frame.binary.startswith("[php")


def settings(version, opcache=False, jit=None, extensions=()):
    """Options that do without the machine's php.ini. From 8.5, opcache is built in."""
    chosen = [f"extension={name}" for name in extensions] + [f"opcache.enable={int(opcache or bool(jit))}"]
    if opcache or jit:
        chosen += ["opcache.enable_cli=1", "opcache.file_update_protection=0"]
        chosen += ["zend_extension=opcache"] * (version != "8.5")
    if jit:
        chosen += [f"opcache.jit={jit}", "opcache.jit_buffer_size=16M"]
    return ["-n", *(f"-d{each}" for each in chosen)]


class Pool:
    """Two workers, each of which is replaced after so many requests, or never."""

    def __init__(self, directory, version, options, max_requests=0):
        self.socket, config = directory / "fpm.sock", directory / "fpm.conf"
        config.write_text(f"error_log = {directory}/fpm.log\n[pool]\nlisten = {self.socket}\n"
                          f"pm = static\npm.max_children = 2\npm.max_requests = {max_requests}\n")
        self.process = subprocess.Popen([php(version, "sbin/php-fpm"), *options, "-F", "-R", "-y", config])
        self.pid = self.process.pid
        wait_for(self.socket.exists, "FPM's socket")

    def request(self, script, query=""):
        """Gives the body of the answer."""
        def record(kind, content=b""):
            return struct.pack(">BBHHxx", 1, kind, 1, len(content)) + content

        pairs = {"SCRIPT_FILENAME": str(script), "REQUEST_METHOD": "GET", "QUERY_STRING": query}
        params = b"".join(struct.pack(">II", len(name) | 1 << 31, len(value) | 1 << 31) + (name + value).encode()
                          for name, value in pairs.items())
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(self.socket))
            connection.sendall(record(BEGIN_REQUEST, b"\0\1" + bytes(6)) + record(PARAMS, params) + record(PARAMS)
                               + record(STDIN))
            answer, output = connection.makefile("rb"), b""
            while head := answer.read(8):
                kind, size, padding = struct.unpack(">xBxxHBx", head)
                content = answer.read(size + padding)[:size]
                output += content if kind == STDOUT else b""
        return output.partition(b"\r\n\r\n")[2].decode()

    def close(self):
        self.process.terminate()
        self.process.wait()

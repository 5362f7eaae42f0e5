"""Object stores on loopback: a real one, and a stand-in that fails to order."""

import base64
import collections
import fcntl
import hashlib
import http.server
import json
import os
import shutil
import socket
import ssl
import struct
import subprocess
import threading
import time
import urllib.parse
import weakref
from pathlib import Path

from harness import ROOT, run, wait_for
from scraping import free_port
from supervised import await_sender

KEY_ID = "AKIDPERFRECDTEST0001"
WRITER_ID = "AKIDPERFRECDWRITER01"
SECRET = "s3cr3t/of+the:test=0123456789abcdefghijk"
BUCKET = "profiles"
BINARY = ".debug/.build-id/ab/cdef/elf"
PROBE = ".debug/.conditions"
WEED = shutil.which("weed") or shutil.which(ROOT / "build" / "seaweedfs" / "bin" / "weed")
# No request of a test may leave through a proxy, or pick up the user's own settings.
ENVIRONMENT = {name: value for name, value in os.environ.items()
               if not name.lower().endswith("_proxy") and not name.startswith(("AWS_", "RCLONE_", "WEED_"))}

Request = collections.namedtuple("Request", "time method path query headers")


def write_keys(path, key_id=KEY_ID, secret=SECRET, more=""):
    draft = path.with_name("draft")
    draft.write_text(f"[default]\naws_access_key_id = {key_id}\naws_secret_access_key = {secret}\n{more}")
    draft.rename(path)
    return path


def section(endpoint, keys, **more):
    settings = {"endpoint": endpoint, "bucket": BUCKET, "keys_file": keys, "max_backoff": "200ms", **more}
    return "[upload]\n" + "".join(f"{key} = {value}\n" for key, value in settings.items() if value)


def await_upload(daemon, timeout=60, **wanted):
    return await_sender(daemon, "upload", timeout, **wanted)


def place(daemon, name, content):
    """Puts a file in the state directory at one stroke, as sealing does."""
    path = daemon.state / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_name(".draft").write_bytes(content)
    path.with_name(".draft").rename(path)
    return path


def place_binary(daemon, name, content):
    """The daemon deletes a binary that no recording lists, unless a writer has a lease on it."""
    (daemon.state / ".debug").mkdir(exist_ok=True)
    leases = os.open(daemon.state / ".debug/.leases", os.O_RDWR | os.O_CREAT, 0o640)
    weakref.finalize(daemon, os.close, leases)
    fcntl.fcntl(leases, fcntl.F_OFD_SETLKW, struct.pack("hhqqi4x", fcntl.F_RDLCK, os.SEEK_SET, 0, 0, 0))
    staged = daemon.state.parent / "staged"
    staged.mkdir()
    (staged / Path(name).name).write_bytes(content)
    (daemon.state / name).parents[1].mkdir(parents=True, exist_ok=True)
    staged.rename((daemon.state / name).parent)


def replace_binary(daemon, name, content):
    """Its folder never holds a draft."""
    staged = daemon.state.parent / "staged"
    staged.write_bytes(content)
    staged.rename(daemon.state / name)


def send_binary(daemon, content):
    place_binary(daemon, BINARY, content)
    wait_for(lambda: (daemon.state / ".upload/binaries.json").exists(), "the binary", 60)


def file_name(sequence):
    return f"20260301T120000Z-{sequence:06}.perf.data"


def s3_error(status, code, more=""):
    return status, {}, f"<?xml version='1.0'?><Error><Code>{code}</Code>{more}</Error>".encode()


def etag(content):
    return {"ETag": f'"{hashlib.md5(content).hexdigest()}"'}


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        url = urllib.parse.urlsplit(self.path)
        request = Request(time.monotonic(), self.command, urllib.parse.unquote(url.path), url.query, self.headers)
        size = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(size)
        self.server.requests.append(request)
        status, headers, text = self.server.interfere(request) or self.server.serve(request, body)
        self.send_response(status)
        for name, value in {"Content-Length": len(text), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(text)

    do_GET = do_PUT = do_HEAD = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass


class StandIn(http.server.ThreadingHTTPServer):
    """Checks digests but no signature. interfere(request) may give (status, headers, body) instead.

    The conditions of a write are "kept" as S3 keeps them, "ignored", or "refused" with 501.
    """

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.objects, self.parts = [], {}, {}
        self.conditions = "kept"
        self.interfere = lambda request: None
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def start(self):
        return self

    def serve(self, request, body):
        name = request.path.removeprefix(f"/{BUCKET}/")
        if request.headers["x-amz-content-sha256"] != hashlib.sha256(body).hexdigest():
            return s3_error(400, "XAmzContentSHA256Mismatch")
        if request.method == "HEAD":
            return (200, etag(self.objects[name]), self.objects[name]) if name in self.objects else (404, {}, b"")
        if request.method == "GET":
            first, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
            return 206, {}, self.objects[name][first:last + 1]
        digest = base64.b64encode(hashlib.md5(body).digest()).decode()
        if request.method == "PUT" and request.headers["Content-MD5"] != digest:
            return s3_error(400, "BadDigest")
        if request.query == "uploads=" or request.query.startswith("partNumber=") or request.method == "DELETE":
            return self.serve_parts(request, name, body)
        if refusal := self.judge(request, name):
            return refusal
        self.objects[name] = b"".join(self.parts.pop(name)) if request.query else body
        return 200, etag(self.objects[name]), b"<CompleteMultipartUploadResult/>" if request.query else b""

    def serve_parts(self, request, name, body):
        if request.headers["If-Match"] or request.headers["If-None-Match"]:
            return s3_error(400, "InvalidRequest")
        if request.method == "PUT":
            self.parts.setdefault(name, []).append(body)
        else:
            self.parts.pop(name, None)
        return 200, etag(body), b"<UploadId>1</UploadId>"

    def judge(self, request, name):
        same, absent = request.headers["If-Match"], request.headers["If-None-Match"]
        if not (same or absent) or self.conditions == "ignored":
            return None
        if self.conditions == "refused":
            return s3_error(501, "NotImplemented")
        if name not in self.objects:
            return same and s3_error(404, "NoSuchKey")
        return (absent or same != etag(self.objects[name])["ETag"]) and s3_error(412, "PreconditionFailed")

    def copy_to(self, folder):
        for name, content in dict(self.objects).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        return folder

    def puts(self, ending=""):
        return [r for r in self.requests if r.method == "PUT" and r.path.endswith(ending)]

    def handle_error(self, *_):
        """Tests kill clients in mid-request."""

    def close(self):
        self.shutdown()
        self.server_close()


class Seaweed:
    """SeaweedFS, which checks signatures, with rclone as its other client."""

    def __init__(self, directory):
        self.directory = directory
        self.process = None
        self.ports = {f"{part}.port{kind}": free_port()
                      for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")}
        self.url = f"http://127.0.0.1:{self.ports['s3.port']}"
        identity = {"name": "test", "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}],
                    "actions": ["Admin", "Read", "Write", "List"]}
        writer = {"name": "writer", "credentials": [{"accessKey": WRITER_ID, "secretKey": SECRET}], "actions": ["Write"]}
        (directory / "s3.json").write_text(json.dumps({"identities": [identity, writer]}))
        (directory / "rclone.conf").write_text(
            f"[store]\ntype = s3\nprovider = Other\nendpoint = {self.url}\n"
            f"access_key_id = {KEY_ID}\nsecret_access_key = {SECRET}\n")

    def start(self):
        words = [WEED, "server", "-ip", "127.0.0.1", "-ip.bind", "127.0.0.1", "-master.telemetry=false",
                 "-dir", self.directory, "-s3", "-s3.config", self.directory / "s3.json", "-s3.port.iceberg=0",
                 "-s3.localSocket", self.directory / "s3.sock", "-filer.localSocket", self.directory / "filer.sock",
                 "-master.volumeSizeLimitMB=64", "-volume.max=64", "-volume.minFreeSpace=0",
                 "-master.electionTimeout=300ms", "-master.heartbeatInterval=100ms",
                 *(f"-{name}={port}" for name, port in self.ports.items())]
        with open(self.directory / "log", "a") as log:
            self.process = subprocess.Popen([str(w) for w in words], cwd=self.directory, env=ENVIRONMENT,
                                            stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        wait_for(self._listens, "SeaweedFS", 120)

    def _listens(self):
        assert self.process.poll() is None, (self.directory / "log").read_text()[-2000:]
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.ports["s3.port"])) == 0

    def rclone(self, *words):
        return run("rclone", "--config", self.directory / "rclone.conf", *words, env=ENVIRONMENT).stdout

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def close(self):
        self.kill()
        for name, port in self.ports.items():
            # No option moves these.
            Path(f"/tmp/seaweedfs-{name.split('.')[0]}-grpc-{port}.sock").unlink(missing_ok=True)

"""ClickHouse servers on loopback, and daemons that send to them."""

import contextlib
import http.client
import http.server
import json
import os
import shutil
import signal
import socket
import ssl
import struct
import subprocess
import threading
import urllib.parse
from pathlib import Path

import pytest

import harness
from harness import ctl, wait_for
from scraping import free_port
from supervised import ask, await_sender

SERVER = shutil.which("clickhouse-server", path=os.environ["PATH"] + ":/usr/sbin")
ZOOKEEPER = Path("/usr/share/java/zookeeper.jar")
CHDB = harness.ROOT / "build" / "chdb" / "node_modules"
PASSWORD = "it's a #secret"
CLUSTER = "both"


def user(name, password="", profile="default"):
    return (f"<{name}><password>{password}</password><networks><ip>127.0.0.1</ip></networks>"
            f"<profile>{profile}</profile><quota>default</quota></{name}>")


USERS = ("<yandex><profiles><default/><readonly><readonly>1</readonly></readonly></profiles><quotas><default/></quotas>"
         f"<users>{user('default')}{user('writer', PASSWORD)}{user('reader', PASSWORD, 'readonly')}</users></yandex>")


def clusters(ports):
    replicas = [f"<replica><host>127.0.0.1</host><port>{port}</port></replica>" for port in ports]
    shards = "".join(f"<shard>{replica}</shard>" for replica in replicas)
    return (f"<remote_servers><{CLUSTER}>{shards}</{CLUSTER}>"
            f"<mirrored><shard><internal_replication>true</internal_replication>{''.join(replicas)}</shard></mirrored>"
            f"<copied><shard>{''.join(replicas)}</shard></copied></remote_servers>")


class Reachable:
    scheme = "clickhouse"

    def url(self, database):
        return f"{self.scheme}://127.0.0.1:{self.port}/{database}"

    def post(self, target, body, headers=()):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=600)
        try:
            connection.request("POST", target, body, dict(headers))
            reply = connection.getresponse()
            return reply.status, reply.read()
        finally:
            connection.close()

    def sql(self, statement):
        status, body = self.post("/", statement.encode())
        assert status == 200, body
        return body.decode(errors="replace").strip()


class ClickHouse(Reachable):
    def __init__(self, directory, tcp_port, cluster_ports, more=""):
        self.port, self.directory, self.process = free_port(), directory, None
        directory.mkdir()
        (directory / "users.xml").write_text(USERS)
        (directory / "config.xml").write_text(
            f"<yandex><logger><level>warning</level><log>{directory}/log</log></logger><path>{directory}/data/</path>"
            f"<listen_host>127.0.0.1</listen_host><http_port>{self.port}</http_port><tcp_port>{tcp_port}</tcp_port>"
            "<users_config>users.xml</users_config><default_profile>default</default_profile><timezone>UTC</timezone>"
            f"<mark_cache_size>268435456</mark_cache_size>{clusters(cluster_ports)}{more}</yandex>")

    def start(self):
        self.process = subprocess.Popen([SERVER, f"--config-file={self.directory}/config.xml"], cwd=self.directory,
                                        stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_for(self._answers, "ClickHouse", 60)
        return self

    def _answers(self):
        assert self.process.poll() is None, (self.directory / "log").read_text()
        try:
            return self.sql("SELECT 1") == "1"
        except OSError:
            return False

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class ZooKeeper:
    def __init__(self, directory):
        if not ZOOKEEPER.exists():
            pytest.skip("needs zookeeper, which `make test-fleet` installs")
        self.port = free_port()
        (directory / "zoo.cfg").write_text(f"dataDir={directory}/zookeeper\nclientPort={self.port}\nforceSync=no\n"
                                           "clientPortAddress=127.0.0.1\nadmin.enableServer=false\n")
        self.process = subprocess.Popen(
            ["java", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Xmx128m", "-cp", ZOOKEEPER,
             "org.apache.zookeeper.server.ZooKeeperServerMain", directory / "zoo.cfg"],
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def start(self):
        wait_for(self._serves, "ZooKeeper", 120)
        return self

    def _serves(self):
        assert self.process.poll() is None
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 5) as connection:
            connection.sendall(b"srvr")
            return b"version" in connection.recv(4096)

    def config(self):
        return (f"<zookeeper><node><host>127.0.0.1</host><port>{self.port}</port></node>"
                "<session_timeout_ms>10000</session_timeout_ms></zookeeper><interserver_http_host>127.0.0.1"
                f"</interserver_http_host><interserver_http_port>{free_port()}</interserver_http_port>")

    def close(self):
        self.process.kill()
        self.process.wait()


def shards(directory, count, keeper=None):
    """Servers that are not started yet. They are shards in CLUSTER, and replicas in "mirrored" and "copied"."""
    if not SERVER:
        pytest.skip("needs clickhouse-server, which `make test-fleet` installs")
    ports = [free_port() for _ in range(count)]
    return [ClickHouse(directory / f"shard{n}", port, ports, keeper.config() if keeper else "")
            for n, port in enumerate(ports)]


@contextlib.contextmanager
def running(servers):
    try:
        yield [server.start() for server in servers]
    finally:
        for server in servers:
            server.close()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        self.settings = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query))
        self.insert = self.settings.pop("query", "")
        reply = self.server.answer(self)
        if reply is None:
            self.close_connection = True
            return
        self.send_response(reply[0])
        self.send_header("Content-Length", len(reply[1]))
        self.end_headers()
        self.wfile.write(reply[1])

    def log_message(self, *_):
        pass


class Front(Reachable, http.server.ThreadingHTTPServer):
    """answer(request) gives (status, body), or None to hang up."""

    def __init__(self, answer, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.port, self.answer = self.server_port, answer
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket, self.scheme = context.wrap_socket(self.socket, server_side=True), "clickhouses"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, *_):
        """Tests kill clients in mid-request."""

    def close(self):
        self.shutdown()
        self.server_close()


def forward(server, request):
    login = {key: value for key, value in request.headers.items() if key == "Authorization"}
    return server.post(request.path, request.body, login)


def unpacked(body):
    """The rows in ClickHouse's framing."""
    import zstandard
    rows = b""
    while body:
        method, size, plain = struct.unpack_from("<BII", body, 16)
        assert method == 0x90
        rows += zstandard.ZstdDecompressor().decompress(body[25:16 + size], plain)
        body = body[16 + size:]
    return rows


class Chdb(Front):
    """chdb is a library, so this stands in for its HTTP interface."""

    def __init__(self, directory, keeper=None):
        if not (CHDB / "chdb").exists():
            pytest.skip("needs chdb, which `make test-fleet` installs")
        self.rows, self.lock = directory / "rows", threading.Lock()
        more = clusters([9000, free_port()]) + keeper.config() if keeper else clusters([9000])
        (directory / "chdb.xml").write_text(f"<clickhouse><tcp_port>9000</tcp_port>{more}</clickhouse>")
        self.engine = subprocess.Popen(
            ["node", harness.ROOT / "tests/chdb/engine.js", directory / "chdb", directory / "chdb.xml"],
            env={**os.environ, "NODE_PATH": str(CHDB)}, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        super().__init__(self.run)

    def start(self):
        return self

    def run(self, request):
        with self.lock:
            if request.insert:
                self.rows.write_bytes(unpacked(request.body))
                settings = ", ".join(f"{key} = '{value}'" for key, value in request.settings.items()
                                     if key != "decompress")
                source = f" FROM INFILE '{self.rows}' SETTINGS {settings} FORMAT "
                statement = request.insert.replace(" FORMAT ", source)
            else:
                statement = request.body.decode("ascii")
            print(json.dumps(statement), file=self.engine.stdin, flush=True)
            reply = json.loads(self.engine.stdout.readline())
        return (500, reply["error"].encode()) if "error" in reply else (200, reply["result"].encode())

    def close(self):
        super().close()
        self.engine.kill()
        self.engine.wait()


def init(servers, database, *words):
    for server in servers:
        ctl("fleet-init", server.url(database), *(("--cluster", CLUSTER) if len(servers) > 1 else ()), *words)
    return servers[0].url(database)


def section(url, host, **more):
    settings = {"url": url, "host": host, "interval": "100ms", "max-backoff": "200ms", **more}
    return "[clickhouse]\n" + "".join(f"{key} = {value}\n" for key, value in settings.items())


def await_push(daemon, timeout=60, to="clickhouse", **wanted):
    return await_sender(daemon, to, timeout, **wanted)


def kill_uploader(daemon):
    (uploader,) = ask(daemon, "status")["companions"]
    os.kill(uploader["pid"], signal.SIGKILL)


def catch_up(state, url, host, build=harness.BUILD):
    """Sends all that a state directory still has to, and gives the report."""
    path = state / ".upload" / "clickhouse.json"
    if path.exists():
        path.write_text(json.dumps({**json.loads(path.read_text()), "backlog_minutes": 1}))
    return send(state, state, url, host, 0, build)


@contextlib.contextmanager
def uploader(directory, state, url, host, build=harness.BUILD):
    """Runs one with no daemon. Gives a function that waits until so many minutes are sent, and gives the report."""
    config, path, report = directory / f"{host}.conf", state / ".upload" / "clickhouse.json", {}
    config.write_text(section(url, host))

    def has_sent(minutes):
        report.update(json.loads(path.read_text()) if path.exists() else {})
        assert not report.get("error"), report
        return report.get("sent_minutes", 0) >= minutes and report.get("backlog_minutes") == 0

    def await_minutes(minutes):
        wait_for(lambda: has_sent(minutes), "the uploader", 120)
        return report

    with subprocess.Popen([build / "perfrecd-upload", "--config", config, "--state-dir", state]) as process:
        try:
            yield await_minutes
        finally:
            process.kill()


def send(directory, state, url, host, minutes, build=harness.BUILD):
    with uploader(directory, state, url, host, build) as await_minutes:
        return await_minutes(minutes)

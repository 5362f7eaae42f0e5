"""Debian's own programs under load. Each gives the pid to attach to, and a function that starts the load."""

import contextlib
import os
import socket
import subprocess
import sys
from pathlib import Path

from harness import run, wait_for
from supervised import children

NOBODY = 65534
PYTHON_WORK = """
import ast, collections, json, re
text = open(json.decoder.__file__).read()
while True:
    tree = ast.parse(text)
    json.loads(json.dumps(collections.Counter(re.findall(r"\\w+", ast.unparse(tree)))))
    sorted(ast.walk(tree), key=lambda node: type(node).__name__)
"""
JAVA_WORK = """
import java.nio.file.*;
import java.util.*;
import java.util.regex.*;
import java.util.stream.*;
class Work {
    public static void main(String[] args) throws Exception {
        String text = Files.readString(Path.of("/usr/share/common-licenses/GPL-2"));
        while (true)
            System.out.println(Pattern.compile("[a-z]+").matcher(text.toLowerCase()).results().map(MatchResult::group)
                .collect(Collectors.groupingBy(word -> word, TreeMap::new, Collectors.counting())).entrySet().stream()
                .sorted(Map.Entry.comparingByValue())
                .map(each -> String.format("%s %d", each.getKey(), each.getValue()))
                .collect(Collectors.joining()).hashCode());
    }
}
"""
CXX_SOURCE = """
#include <map>
#include <regex>
int count(const std::string &s) { std::map<std::string, int> m; m[s]++; return std::regex_search(s, std::regex(s)); }
"""
NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{ access_log off; gzip on; gzip_types *; keepalive_requests 1000000000;
       client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
       server {{ listen unix:{0}/socket; root {0}; }} }}
"""
HTTP_CLIENT = """
import socket, sys, threading
server = socket.socket(socket.AF_UNIX)
server.connect(sys.argv[1])
threading.Thread(target=lambda: any(not server.recv(1 << 20) for _ in iter(int, 1)), daemon=True).start()
while True:
    server.sendall(b"GET /nginx.conf HTTP/1.1\\r\\nHost: a\\r\\nAccept-Encoding: gzip\\r\\n\\r\\n" * 100)
"""


@contextlib.contextmanager
def running(*words, **options):
    """A process with a group of its own, all of which ends with the block."""
    with subprocess.Popen([str(w) for w in words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                          start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, 15)


def wait_for_socket(path):
    def answers():
        with socket.socket(socket.AF_UNIX) as probe:
            return not probe.connect_ex(str(path))

    wait_for(answers, path, timeout=60)


@contextlib.contextmanager
def redis(directory):
    # Debian's redis-server is a link to this file, from a package that would also start one.
    (directory / "redis-server").symlink_to("/usr/bin/redis-check-rdb")
    path = directory / "socket"
    with running(directory / "redis-server", "--port", 0, "--unixsocket", path, "--save", "", cwd=directory) as server:
        wait_for_socket(path)
        yield server.pid, lambda: running("redis-benchmark", "-s", path, "-l", "-P", 32, "-r", 10000, "-n", 50000,
                                          "-t", "set,get,incr,lpush,lpop,sadd,zadd,hset")


@contextlib.contextmanager
def nginx(directory):
    (directory / "nginx.conf").write_text(NGINX_CONFIG.format(directory))
    with running("/usr/sbin/nginx", "-e", "stderr", "-p", directory, "-c", "nginx.conf") as server:
        wait_for_socket(directory / "socket")
        yield server.pid, lambda: running(sys.executable, "-c", HTTP_CLIENT, directory / "socket")


@contextlib.contextmanager
def python3(directory):
    with running("/usr/bin/python3", "-c", PYTHON_WORK, cwd=directory) as process:
        yield process.pid, contextlib.nullcontext


@contextlib.contextmanager
def postgres(directory):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    directory.parent.chmod(0o755)
    os.chown(directory, NOBODY, NOBODY)
    nobody = {"user": NOBODY, "group": NOBODY, "cwd": directory}
    client = (programs / "pgbench", "-h", directory, "-p", 5432, "-U", "bench", "postgres")
    run(programs / "initdb", "--no-sync", "-A", "trust", "-U", "bench", "data", **nobody)
    with running(programs / "postgres", "-D", "data", "-h", "", "-p", 5432, "-k", directory, "-F", **nobody) as server:
        wait_for(lambda: not run(*client, "-i", status=None).returncode, "postgres", timeout=60)
        yield server.pid, lambda: running(*client, "-n", "-c", 4, "-T", 600)


@contextlib.contextmanager
def cc1plus(directory):
    (directory / "source.cc").write_text(CXX_SOURCE)
    # A compiler that began before the recording would not be a child of the target in its eyes.
    with running("sh", "-c", "while read -r _; do while [ ! -e stop ]; do g++ -O2 -S source.cc; done; done",
                 cwd=directory, stdin=subprocess.PIPE) as shell:
        @contextlib.contextmanager
        def load():
            (directory / "stop").unlink(missing_ok=True)
            shell.stdin.write(b"\n")
            shell.stdin.flush()
            yield
            (directory / "stop").touch()
            wait_for(lambda: not children(shell.pid), "the compiler's end", timeout=120)

        yield shell.pid, load


PROGRAMS = (redis, nginx, python3, postgres, cc1plus)

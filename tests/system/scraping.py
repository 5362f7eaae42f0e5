"""Reads perfrecd-metrics on loopback."""

import contextlib
import http.client
import random
import re
import socket

from harness import wait_for

SERIES = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def free_port():
    """One that the kernel gives to no other socket by chance, and that no other call gives while we run."""
    for port in random.sample(range(20000, 32768), 1000):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as claim:
            claim.bind(f"\0perfrecd-test-port-{port}")
            socket.create_server(("127.0.0.1", port)).close()
            claim.detach()
            return port
    raise OSError("no port is free")


def fetch(port, path="/metrics", method="GET", host="127.0.0.1"):
    """(code, body), or None if nothing answers."""
    connection = http.client.HTTPConnection(host, port, timeout=30)
    try:
        connection.request(method, path)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()
    except ConnectionError:
        return None
    finally:
        connection.close()


def page(port, **options):
    code, body = wait_for(lambda: fetch(port, **options), "the metrics page")
    assert code == 200
    return body


def key(name, **labels):
    return f"perfrecd_{name}", frozenset(labels.items())


def parse(text):
    """{key: value}, with the labels' values still escaped."""
    rows = [SERIES.fullmatch(line).groups("") for line in text.splitlines() if line[0] != "#"]
    series = {(name, frozenset(LABEL.findall(labels))): float(value) for name, labels, value in rows}
    assert len(series) == len(rows), "a series has two lines"
    return series


def scrape(port):
    return parse(page(port))

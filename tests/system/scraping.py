"""Reads perfrecd-metrics on loopback."""

import http.client
import re
import socket

from harness import wait_for

SERIES = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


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

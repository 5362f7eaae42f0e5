"""A stand-in for Pyroscope's /ingest, with its default limits. pprof's own tool reads the profiles."""

import collections
import email
import gzip
import json
import re
import tempfile
import time
import urllib.parse

from fleets import Front
from places import go

Sample = collections.namedtuple("Sample", "stack labels values")
Profile = collections.namedtuple("Profile", "service labels time since until types period samples size")


def failure(message, status=422):
    return status, json.dumps({"code": "unknown", "message": f"pushing failed {message}"}).encode()


def parse_name(name):
    """As the server does, this knows no quoting."""
    service, pairs = re.fullmatch(r"([\w./-]+)(?:\{([^}]*)\})?", name, re.A).groups()
    return service, dict(pair.split("=", 1) for pair in (pairs or "").split(",") if pair)


def parse_form(request):
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n"
    message = email.message_from_bytes(head.encode() + request.body)
    assert message.get_content_type() == "multipart/form-data" and not message.defects
    return {part.get_param("name", header="Content-Disposition"): part.get_payload(decode=True)
            for part in message.get_payload() if part.get_filename()}


def parse_samples(text, types):
    samples, locations = re.search(r"^Samples:\n.*?\n(.*)^Locations$(.*)^Mappings$", text, re.M | re.S).groups()
    names = dict(re.findall(r"^ *(\d+): 0x0 M=\d+ (.*) :0(?::0)? s=0", locations, re.M))
    return [Sample([names[n] for n in reversed(ids.split())], dict(re.findall(r"(\S+?):\[(.*?)\](?: |$)", tags, re.M)),
                   dict(zip(types, map(int, values.split()), strict=True)))
            for values, ids, tags in re.findall(r"^([ \d]+): ([\d ]+)\n((?: +[^\d\s].*\n)*)", samples, re.M)]


def decode(query, form):
    with tempfile.NamedTemporaryFile() as file:
        file.write(form["profile"])
        file.flush()
        text = go("tool", "pprof", "-raw", "-symbolize=none", file.name, TZ="UTC")
    types = dict(re.findall(r"(\S+)/(\w+)", re.search(r"^Samples:\n(.*)", text, re.M)[1]))
    assert json.loads(form["sample_type_config"]) == {name: {"display-name": "cpu"} for name in types}
    profile = Profile(*parse_name(query["name"]), re.search(r"^Time: (.*) \+0000", text, re.M)[1], int(query["from"]),
                      int(query["until"]), types, re.search(r"^PeriodType: (.*)", text, re.M)[1],
                      parse_samples(text, types), len(gzip.decompress(form["profile"])))
    assert len(profile.samples) <= 16000 and profile.size <= 2 << 20
    for name in {*types, *profile.labels, *(key for sample in profile.samples for key in sample.labels)}:
        assert re.fullmatch(r"[A-Za-z_]\w*", name, re.A), name
    return profile


class Pyroscope(Front):
    """interfere(request) may give (status, body) in its place, or False to take the profile and hang up."""

    def __init__(self, certificate=None):
        self.requests, self.taken, self.oldest = [], [], 0
        self.interfere = lambda request: None
        super().__init__(self.ingest, certificate)
        self.address = f"http{'s' if certificate else ''}://127.0.0.1:{self.port}"

    def ingest(self, request):
        target = urllib.parse.urlsplit(request.path)
        request.query = dict(urllib.parse.parse_qsl(target.query, strict_parsing=True))
        self.requests.append((target.path, request.headers, request.body))
        other = self.interfere(request)
        if other:
            return other
        if not request.body:
            return 200, b""
        # With a format, the server would take the form for the profile itself.
        assert "format" not in request.query
        if int(request.query["from"]) < self.oldest:
            start = time.strftime("%Y-%m-%d %H:%M:%S.25 +0000 UTC", time.gmtime(self.oldest))
            return failure(f"invalid_argument: profile with labels '{{host=\"a\"}}' is outside of ingestion window "
                           f"(profile timestamp: {request.query['from']}, the ingestion window starts at {start})")
        self.taken.append((request.query, parse_form(request)))
        return None if other is False else (200, b"")

    def profiles(self):
        return [decode(*each) for each in self.taken]

"""The page, as `export` writes it and as `serve` sends it, and what a person does with it."""

import collections
import http.client
import json
import shlex
import subprocess
import urllib.parse

from harness import CTL, ctl

ROW = 20
# The timeline's axis takes this much of its width on the left, and its last label on the right.
AXIS, GAP = 50, 28


def exported_sums(text):
    """The data inside an exported page."""
    data, _ = json.JSONDecoder().raw_decode(text.partition('<script id="data" type="application/json">')[2])
    return data["sources"][0]["sums"]


def sum_by(sums, key, member=0):
    """A member's weight for each stack or slot."""
    weights = collections.Counter()
    for place, weight in zip(sums["cells"][key], sums["cells"]["values"][member]):
        weights[place] += weight
    return list(weights.values())


class Server:
    def __init__(self, *words, wrapper=(), **options):
        self.process = subprocess.Popen([str(word) for word in (*wrapper, CTL, "serve", *words)], text=True,
                                        stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, **options)
        self.address = self.process.stdout.readline().strip()
        parts = urllib.parse.urlsplit(self.address)
        self.host, self.token = parts.netloc, parts.query.removeprefix("token=")

    def request(self, path, method="GET", **headers):
        connection = http.client.HTTPConnection(self.host, timeout=120)
        try:
            connection.request(method, path, headers=headers)
            reply = connection.getresponse()
            return reply.status, reply.read()
        finally:
            connection.close()

    def get(self, route, *pairs, status=200, **parameters):
        query = urllib.parse.urlencode([*pairs, *parameters.items(), ("token", self.token)])
        got, body = self.request(f"/api/{route}?{query}")
        assert got == status, body
        return body

    def json(self, route, *pairs, **parameters):
        return json.loads(self.get(route, *pairs, **parameters))

    def end(self):
        self.process.terminate()
        self.process.stdout.close()
        return self.process.wait(timeout=30)


class Explorer:
    def __init__(self, browser, scratch, served):
        self.browser, self.scratch, self.served, self.server = browser, scratch, served, None

    def open(self, *sources, view="", **window):
        if self.served:
            self.close()
            self.server = Server(*sources)
            self.address = self.server.address
        else:
            ctl("export", *sources, "-o", self.scratch / "page.html")
            self.address = (self.scratch / "page.html").as_uri()
        self.browser.open(f"{self.address}#{view}" if view else self.address, **window)
        return self.browser

    def close(self):
        if self.server:
            self.server.end()

    def frame_at(self, across, row):
        self.browser.point("#flame", across, row * ROW + 8)
        return self.browser.text("#tip-name") if self.visible("#tip") else None

    def click_frame(self, across, row):
        self.browser.point("#flame", across, row * ROW + 8, click=True)

    def pixel(self, across, row, down=4):
        return self.browser.value(f"""(c => [...c.getContext("2d").getImageData(c.width * {across},
            {row * ROW + down} - document.getElementById("viewport").scrollTop, 1, 1).data.slice(0, 3)])
            (document.getElementById("flame"))""")

    def visible(self, selector):
        return self.browser.value(f"document.querySelector({json.dumps(selector)}).checkVisibility()")

    def in_sight(self, selector):
        """Whether the graph is what lies under the middle of an element, and nothing covers it."""
        box = self.browser.box(selector)
        return self.browser.value(f"document.elementFromPoint({box['x'] + box['width'] / 2}, "
                                  f"{box['y'] + box['height'] / 2})?.id") == "flame"

    def table(self, selector="#function-rows"):
        return [line.split("\t") for line in self.browser.text(selector).splitlines()]

    def facts(self):
        return " ".join(self.browser.text("#facts").split())

    def on_timeline(self, part):
        self.browser.value("scrollTo(0, 0)")
        box = self.browser.box("#timeline")
        return box["x"] + AXIS + part * (box["width"] - AXIS - GAP), box["y"] + 40

    def moment(self, part):
        self.browser.mouse("mouseMoved", *self.on_timeline(part))
        return self.browser.text("#moment")

    def drag(self, start, end):
        self.browser.drag(self.on_timeline(start), self.on_timeline(end))

    def command(self, *more):
        """Runs the command that the page shows."""
        program, *words = shlex.split(self.browser.value("document.getElementById('command').textContent"))
        assert program == "perfrecd-ctl"
        return json.loads(ctl(*words, *more, "--json", cwd=self.scratch).stdout)

    def assert_agrees_with_command(self, samples=True):
        """Every function's own and total share. One without a name goes by its binary."""
        def name(row):
            binary = row["binary"].rpartition("/")[2]
            return f"[{binary.strip('[]')}]" if row["function"] == "[unknown]" else row["function"], binary

        def shares(*more):
            report = self.command(*more)
            return {name(row): f"{100 * row['shares'][report['members'][0]['name']]:.2f}%" for row in report["rows"]}

        own, total = shares(), shares("--children")
        # The table has a column for each member, and so a row for what only another member saw.
        shown = {tuple(row[:4]) for row in self.table() if tuple(row[:2]) in total or row[2:4] != ["0.00%"] * 2}
        expected = {(*function, own.get(function, "0.00%"), share) for function, share in total.items()}
        assert shown == expected or (self.visible("#more") and shown < expected), shown ^ expected
        assert not samples or f"Samples {self.command()['samples']:,} " in self.facts()

"""Headless Chromium, driven with real mouse and key events over its DevTools pipe."""

import base64
import json
import os
import select
import shutil
import signal
import subprocess

from harness import wait_for

PROGRAM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = ("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
         "--disable-component-update --disable-sync --remote-debugging-pipe").split()
SHIFT = 8
KEY_CODES = {"Enter": 13, "Escape": 27, "End": 35, "Home": 36,
             "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}


class Browser:
    def __init__(self, profile_directory):
        words = [PROGRAM, *FLAGS, f"--user-data-dir={profile_directory}", "about:blank"]
        words += ["--no-sandbox"] if os.geteuid() == 0 else []
        # It takes commands on descriptor 3 and answers on 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *words],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, start_new_session=True)
        self.unread, self.last_id, self.session, self.events = b"", 0, {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], 120)[0], "Chromium does not answer"
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium has gone"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **params):
        self.last_id += 1
        command = {"id": self.last_id, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        while (message := self.receive()).get("id") != self.last_id:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def wait_until(self, expression, what):
        """A page that is replaced while it is asked gives an error, and is not yet the one that we wait for."""
        def holds():
            try:
                return self.value(expression)
            except AssertionError as error:
                if "navigated or closed" not in str(error):
                    raise
                return False

        wait_for(holds, what, timeout=60)

    def open(self, address, width=1200, height=1000, scheme="light"):
        self.call("Page.navigate", url="about:blank")
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1,
                  mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.wait_until("location.href == 'about:blank'", "a blank page")
        self.events.clear()
        self.call("Page.navigate", url=address)
        self.settle()

    def settle(self):
        """Waits until the page has every answer that it asked for."""
        self.wait_until("document.body?.getAttribute('aria-busy') == 'false'", "the page")

    def complaints(self):
        """Exceptions, and logged errors such as a breach of the page's security policy."""
        return [e for e in self.events if e.get("method") == "Runtime.exceptionThrown" or
                (e.get("method") == "Log.entryAdded" and e["params"]["entry"]["level"] == "error")]

    def requests(self):
        return [e["params"]["request"]["url"] for e in self.events
                if e.get("method") == "Network.requestWillBeSent"]

    def text(self, selector):
        return self.value(f"document.querySelector({json.dumps(selector)}).innerText")

    def box(self, selector):
        return self.value(f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")

    def mouse(self, kind, x, y):
        button = {} if kind == "mouseMoved" else {"button": "left", "clickCount": 1}
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **button)

    def point(self, selector, across=0.5, down=8, click=False):
        """Moves the mouse to a share of an element's width, and so many pixels below its top."""
        self.value(f"document.querySelector({json.dumps(selector)}).scrollIntoView({{block: 'nearest'}})")
        box = self.box(selector)
        for kind in ("mouseMoved", "mousePressed", "mouseReleased") if click else ("mouseMoved",):
            self.mouse(kind, box["x"] + across * box["width"], box["y"] + down)
        self.settle()

    def click(self, selector):
        self.point(selector, click=True)

    def drag(self, start, end):
        self.mouse("mouseMoved", *start)
        self.mouse("mousePressed", *start)
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=end[0], y=end[1], button="left", buttons=1)
        self.mouse("mouseReleased", *end)
        self.settle()

    def choose(self, selector, value):
        """Picks an option of a list. A headless browser opens none for the mouse."""
        assert self.value(f"""(list => (list.value = {json.dumps(value)}, list.dispatchEvent(new Event("change")),
            list.value))(document.querySelector({json.dumps(selector)}))""") == value
        self.settle()

    def press(self, *keys, modifiers=0):
        for key in keys:
            named = {"windowsVirtualKeyCode": KEY_CODES[key]} if key in KEY_CODES else {"text": key}
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, modifiers=modifiers, **named)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key, modifiers=modifiers)
        self.settle()

    def focus(self, selector):
        self.value(f"document.querySelector({json.dumps(selector)}).focus()")

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

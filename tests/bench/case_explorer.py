"""The page in headless Chromium: a zoom and a search on 100,000 distinct stacks, each until it is painted."""

import contextlib
import random

from browser import Browser
from explorer import Explorer
from made_up import Recording
from recorders import row, scratch

STACKS = 100_000
RUNS = 5
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now() - start))))"


@contextlib.contextmanager
def served_page(directory):
    with contextlib.closing(Browser(directory / "chromium")) as browser, \
            contextlib.closing(Explorer(browser, directory, served=True)) as page:
        yield page


def first_graph(directory, source, view):
    """Seconds from asking a new server for the page until the graph has its frames."""
    with served_page(directory) as page:
        page.browser.call("Page.enable")
        page.browser.call("Page.addScriptToEvaluateOnNewDocument", source=f"""const start = 0;
            window.drawn = new Promise(done => new MutationObserver(() =>
                document.getElementById("frame-values")?.textContent && done({PAINTED}))
                .observe(document, {{childList: true, subtree: true}}))""")
        return [page.open(source, view=view).value("drawn") / 1e3 for _ in range(RUNS)]


def timed(browser, action):
    return browser.value(f"(start => ({action}, {PAINTED}))(performance.now())")


def click(browser, across, down):
    return timed(browser, f"""(canvas => canvas.dispatchEvent(new MouseEvent("click", {{
        clientX: canvas.getBoundingClientRect().x + {across} * canvas.clientWidth,
        clientY: canvas.getBoundingClientRect().y + {down} }})))(document.getElementById("flame"))""")


def search(browser, text):
    return timed(browser, f"""(box => (box.value = "{text}", box.dispatchEvent(new Event("input"))))
        (document.getElementById("search"))""")


def run():
    pick, recording = random.Random(1), Recording()
    for i in range(STACKS):
        recording.hit(i / 1000, ";".join([*(f"f{digit}" for digit in f"{i:05}"),
                                          *(f"g{pick.randrange(5000)}" for _ in range(15))]))
    with scratch() as directory, served_page(directory) as page:
        browser = page.open(recording.save(directory / "many.data"))
        zooms_in, zooms_out, searches = [], [], []
        for run in range(RUNS):
            zooms_in.append(click(browser, 0.05 + run / 10, 48))
            assert browser.text("#frame-name") == f"[f{run}]"
            zooms_out.append(click(browser, 0.5, 8))
            searches.append(search(browser, f"g{run + 1}7"))
            assert browser.text("#matched").startswith("Matched")
            search(browser, "")
            browser.value("document.getElementById('viewport').scrollTop = 0")
    return [row("explorer, 100,000 stacks", name, "ms", times, "limit", [100], 1)
            for name, times in (("zoom in", zooms_in), ("zoom out", zooms_out), ("search", searches))]

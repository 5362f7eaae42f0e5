"""The manual's links lead somewhere, its messages are the source's, and its tutorial finds what it says."""

import contextlib
import os
import re
import signal
import subprocess

from harness import BUILD, ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", prose(page), re.M)}


def links(page):
    """Each link within the tree, as its file and its anchor."""
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / name).resolve() if name else page, anchor


def source_files(*folders):
    return [path for folder in folders for path in (ROOT / folder).rglob("*")
            if path.suffix in (".c", ".h", ".js", ".mk", ".py")]


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [f"{page.name}: {target.name}#{anchor}" for page in PAGES for target, anchor in links(page)
              if not target.exists() or anchor and anchor not in anchors(target)]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {target for target, _ in links(PAGES[0])}


def test_the_pages_that_the_source_names_exist():
    named = {name for path in source_files("lib", "daemon", "tests")
             for name in re.findall(r"\bdocs/([\w-]+\.md)", path.read_text())}
    assert named and named <= {page.name for page in PAGES}


def printed_strings():
    """The source's string literals, each with its neighbours joined and with … for what printf fills in."""
    for path in source_files("lib", "daemon"):
        if path.suffix in (".c", ".h"):
            text = re.sub(r"/\*.*?\*/|'\\?\"'", "", path.read_text(), flags=re.S)
            text = re.sub(r'"\s*"', "", re.sub(r"\bPRI[dux]\d+", '"d"', text))
            for literal in re.findall(r'"((?:[^"\\\n]|\\.)*)"', text):
                yield re.sub(r"%[-.*\d]*[lz]*[cdfsux]", "…", literal)


def test_troubleshooting_quotes_the_source():
    """In its tables, a first cell that is all code holds messages, or the keys of causes and fallbacks."""
    cells = re.findall(r"^\| (`[^`]+`(?:, `[^`]+`)*) \|", (DOCS / "troubleshooting.md").read_text(), re.M)
    quoted = [text for cell in cells for text in re.findall(r"`([^`]+)`", cell)]
    strings = set(printed_strings())
    messages, keys = ([text for text in quoted if (" " in text) == spaced] for spaced in (True, False))
    assert len(messages) > 20 and len(keys) > 40
    assert [message for message in messages if not any(message in string for string in strings)] == []
    assert [key for key in keys if key not in strings] == []


def run_in_one_shell(commands, directory, socket):
    """Gives what each command printed. The shell has a process group of its own, which ends with it."""
    script = 'sudo() { "$@"; }\n' + "".join(f"{command}\nprintf '\\0'\n" for command in commands)
    env = {**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}", "PERFRECD_SOCKET": str(socket)}
    with open(directory / "output", "w+") as output:
        shell = subprocess.Popen(["bash", "-ec", script], cwd=directory, env=env, stdin=subprocess.DEVNULL,
                                 stdout=output, stderr=output, start_new_session=True)
        try:
            shell.wait(timeout=200)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
        output.seek(0)
        text = output.read()
    assert shell.returncode == 0, text
    return text.split("\0")[:-1]


def functions(table):
    return re.findall(r"%.* (\w+) +shop$", table, re.M)


def test_the_tutorial_finds_the_cause(daemon, scratch):
    text = (DOCS / "tutorial.md").read_text()
    # Installing needs systemd: tests/vm builds this package and gives it to dpkg -i.
    assert re.findall(r"```sh\n(.*?)```", text, re.S) == ["make deb\nsudo dpkg -i build/perfrecd_*.deb\n"]
    commands, shown = zip(*re.findall(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", text, re.M))
    (scratch / "docs").symlink_to(DOCS)
    (scratch / "build").mkdir()
    printed = run_in_one_shell(commands, scratch, daemon.socket)

    def step(word):
        (index,) = (i for i, command in enumerate(commands) if word in command)
        assert set(functions(shown[index])) <= set(functions(printed[index])), printed[index]
        return printed[index]

    assert all(re.fullmatch(r"\d+ requests/s\n", said) for command, said in zip(commands, printed) if "tail" in command)
    assert "sort_prices" in functions(step("timeline"))
    assert functions(step("--limit 3"))[0] == "sort_prices"
    assert float(re.search(r"([-+][\d.]+)%.* sort_prices", step("diff"))[1]) > 25
    callers = step("--callers")
    assert functions(callers)[0] == "find_best_offer"
    assert float(re.search(r"% +([\d.]+)%.* find_best_offer", callers)[1]) > 80
    assert "find_best_offer" in (scratch / "build/shop.html").read_text()
    assert daemon.json("status")["sessions"] == []

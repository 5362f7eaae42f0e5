"""What `make install` gives: programs that stand alone, man pages and completions."""

import json
import os
import pty
import re
import select
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, ROOT, ctl, make, run, workload
from supervised import QUIET

MAN = ROOT / "docs" / "man"
OPTION = r"(?<![\w(-])(--[a-z][a-z-]+|-[A-Za-z](?!\w))"


def needs(program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={path}")
    return path


def test_the_copy_records_and_reports_with_the_source_and_the_build_gone(root, prefix, scratch):
    if run("unshare", "-m", "true", status=None).returncode:
        pytest.skip("needs a mount namespace")
    shutil.copy(workload("faults"), scratch)
    script = """
        mount -t tmpfs none "$1"; mount -t tmpfs none "$2"
        perfrecd --config /dev/null --socket s --state-dir state 2>log &
        trap 'kill $! && wait' EXIT
        until perfrecd-ctl status >&2; do kill -0 $!; sleep 0.05; done
        perfrecd-ctl start --name a -e page-faults -c 1 -- ./faults -n 3000 >truth
        until grep -q done truth; do sleep 0.05; done
        perfrecd-ctl stop a >&2
        rm faults
        perfrecd-ctl export a -o a.html >&2
        perfrecd-ctl report a --json"""
    done = run("unshare", "-m", "sh", "-ec", script, "sh", BUILD, ROOT, cwd=scratch,
               env={"PATH": f"{prefix}/bin:{prefix}/sbin:/usr/bin:/bin", "PERFRECD_SOCKET": "s"})
    top = json.loads(done.stdout)["rows"][0]
    assert (top["function"], top["samples"]) == ("hot_faults", 3000)
    assert "hot_faults" in (scratch / "a.html").read_text()
    for unit in prefix.rglob("*.service"):
        for program in re.findall(r"^Exec\w+=(/\S+)", unit.read_text(), re.M):
            assert Path(program).is_relative_to(prefix) and os.access(program, os.X_OK)


def test_uninstall_leaves_only_the_config_which_install_does_not_replace(scratch):
    config = scratch / "etc/perfrecd/perfrecd.conf"
    make("install", f"DESTDIR={scratch}")
    assert config.read_text() == (ROOT / "conf/perfrecd.conf").read_text()
    config.write_text("# mine\n")
    make("install", f"DESTDIR={scratch}")
    make("uninstall", f"DESTDIR={scratch}")
    assert [path for path in scratch.rglob("*") if not path.is_dir()] == [config]
    assert config.read_text() == "# mine\n"


def page(prefix, name):
    needs("mandoc")
    path = prefix / "share/man" / f"man{name[-1]}" / name
    run("mandoc", "-Tlint", "-Wwarning", path)
    return re.sub(".\b", "", run("mandoc", "-Tascii", "-Owidth=400", path).stdout)


def test_the_man_page_has_every_verb_and_option_and_no_other(prefix):
    text = page(prefix, "perfrecd-ctl.1")
    verbs = re.findall(r"^  ([a-z][a-z-]+) ", ctl("--help").stdout, re.M)
    helps = "".join(ctl(verb, "--help").stdout for verb in verbs)
    tags = re.findall(r"^\.TP\n\\fB([a-z][a-z-]+)", (MAN / "perfrecd-ctl.1").read_text().replace("\\-", "-"), re.M)
    assert len(verbs) > 15 and sorted(tags) == sorted(verbs)
    assert set(re.findall(OPTION, text)) == {"--version", *re.findall(OPTION, helps)}


def test_the_daemons_man_page_has_every_option(prefix):
    options = set(re.findall(OPTION, run(BUILD / "perfrecd", "--help").stdout))
    assert "--config" in options and options <= set(re.findall(OPTION, page(prefix, "perfrecd.8")))


def test_the_configs_man_page_has_every_key_of_the_shipped_config(prefix):
    text, config = page(prefix, "perfrecd.conf.5"), (ROOT / "conf/perfrecd.conf").read_text()
    keys = set(re.findall(r"^#?([a-z-]+) =", config, re.M))
    assert "run" in keys and keys <= set(re.findall(r"^ +([a-z-]+) =", text, re.M))


SHELLS = {
    "bash": ("bash --norc -i",
             "XDG_DATA_DIRS={0}/share; . /usr/share/bash-completion/bash_completion"),
    "zsh": ("zsh -f -i", "bindkey -e; fpath+={0}/share/zsh/site-functions; autoload compinit; compinit -uD"),
}


class Terminal:
    """An interactive shell, typed at through a pseudo-terminal."""

    def __init__(self, command, **options):
        self.fd, other = pty.openpty()
        self.process = subprocess.Popen(["setsid", "-c", *command.split()], stdin=other, stdout=other,
                                        stderr=other, **options)
        os.close(other)

    def ask(self, keys):
        """Gives what the shell then prints between << and >>."""
        os.write(self.fd, keys.encode())
        seen = b""
        while not (found := re.search(rb"<<(.*)>>", seen)):
            assert select.select([self.fd], [], [], 60)[0], seen
            seen += os.read(self.fd, 4096)
        return found[1].decode()

    def complete(self, line):
        return self.ask(f"{line}\t\x01show \n")

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.fd)


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_verbs_options_values_sessions_and_files(prefix, daemon, faults, scratch, request, shell):
    needs(shell)
    if shell == "bash" and not Path("/usr/share/bash-completion/bash_completion").exists():
        pytest.skip("needs bash-completion")
    daemon.ctl("start", "--name", "web.1", *QUIET, "-p", faults().pid)
    (scratch / "old.data").touch()
    command, setup = SHELLS[shell]
    terminal = Terminal(command, cwd=scratch, env={
        "PATH": f"{prefix}/bin:{prefix}/sbin:/usr/bin:/bin", "TERM": "vt100", "HOME": str(scratch)})
    request.addfinalizer(terminal.close)
    terminal.ask(f"{setup.format(prefix)}; show() {{ printf '<%s>\\n' \"<$*>\"; }}; show\n")

    # What is typed, and after the bar what Tab adds.
    for line in ("perfrecd-ctl snap|shot", "perfrecd-ctl --json help insp|ect",
                 "perfrecd-ctl start --keep-a|ge", "perfrecd-ctl remove --keep|-recordings",
                 "perfrecd-ctl start -e context-sw|itches",
                 "perfrecd-ctl export --format fo|lded", "perfrecd-ctl export --format=pp|rof",
                 f"perfrecd-ctl --socket {daemon.socket} stop w|eb.1",
                 f"perfrecd-ctl report --socket={daemon.socket} w|eb.1", "perfrecd-ctl stop o|",
                 "perfrecd-ctl report o|ld.data", "perfrecd-ctl verify o|ld.data",
                 "perfrecd-ctl record --call-graph=fp -- sha256su|m",
                 "perfrecd --check|-config", "perfrecd --config o|ld.data"):
        assert terminal.complete(line.partition("|")[0]) == line.replace("|", "")

"""The supervisor runs perfrecd-metrics while, and as, the config says."""

import os
import shutil
import signal
import socket
from pathlib import Path

import pytest

import harness
from harness import BUILD, ROOT, run, wait_for
from scraping import fetch, free_port, key, page, scrape
from supervised import ask, descendants, is_gone, proc_status


def companion(daemon):
    (status,) = ask(daemon, "status")["companions"]
    return status


def serving(launch, listen="{port}"):
    port = free_port()
    return launch(f"[metrics]\nlisten = {listen.format(port=port)}\n"), port


def listening_addresses(port):
    """As the kernel lists them, in hex."""
    tables = [path for path in (Path("/proc/net/tcp"), Path("/proc/net/tcp6")) if path.exists()]
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return [row[1].split(":")[0] for row in rows if row[3] == "0A" and row[1].endswith(f":{port:04X}")]


def test_nothing_runs_without_the_section(daemon):
    assert ask(daemon, "status")["companions"] == []
    done = run(BUILD / "perfrecd-metrics", "--config", daemon.config, "--socket", daemon.socket,
               "--state-dir", daemon.state)
    assert done.stdout + done.stderr == ""


@pytest.mark.parametrize("listen", ["{port}", "127.0.0.1:{port}", '"LocalHost:{port}" # mine'])
def test_it_listens_on_loopback_with_no_capabilities(launch, listen):
    daemon, port = serving(launch, listen)
    assert scrape(port)[key("up")] == 1
    assert listening_addresses(port) in (["0100007F"], ["7F000001"])
    status = proc_status(companion(daemon)["pid"])
    assert int(status["CapPrm"], 16) == int(status["CapEff"], 16) == 0 and status["NoNewPrivs"] == "1"
    held = [os.readlink(fd) for fd in Path(f"/proc/{status['Pid']}/fd").iterdir()]
    assert not [path for path in held if path.startswith(str(daemon.state))]


def test_it_listens_on_ipv6(launch):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("the host has no ::1")
    _, port = serving(launch, "[::1]:{port}")
    assert "perfrecd_up 1" in page(port, host="::1")


@pytest.mark.parametrize("text, line, cause", [
    ("port = 1", 3, "unknown key 'port'"),
    ("listen =", 3, "port from 1"),
    ("listen = 0", 3, "port from 1"),
    ("listen = 65536", 3, "port from 1"),
    ("listen = 127.0.0.1", 3, "port from 1"),
    ("listen = :9477", 3, "no IP address"),
    ("listen = ::1:9477", 3, "no IP address"),
    ("listen = [:9477", 3, "no IP address"),
    ("listen = host.invalid:9477", 3, "no IP address"),
    ("listen = 9477\nLISTEN = 9478", 4, "already set in line 3"),
    ("[Metrics]", 3, "already set in line 2"),
])
def test_a_bad_section_is_refused_with_its_line(scratch, text, line, cause):
    config = scratch / "conf"
    config.write_text(f"\n[metrics]\n{text}\n")
    paths = ("--config", config, "--socket", scratch / "control", "--state-dir", scratch / "state")
    for words in (("perfrecd", "--check-config"), ("perfrecd",), ("perfrecd-metrics",)):
        stderr = run(BUILD / words[0], *words[1:], *paths, status=1).stderr
        assert f"conf:{line}: " in stderr and cause in stderr


def test_reload_starts_keeps_moves_and_stops_it(daemon):
    def reload(text, status=0):
        daemon.config.write_text(text)
        return daemon.ctl("reload", status=status)

    first = free_port()
    assert "[metrics] has changed" in reload(f"[metrics]\nlisten = {first}\n").stdout
    page(first)
    pid = companion(daemon)["pid"]
    assert "[metrics]" not in reload(f"[daemon]\ntotal-size = 1G\n[METRICS]\nListen={first}\n").stdout
    assert "conf:2: listen" in reload("[metrics]\nlisten = far\n", status=1).stderr
    assert companion(daemon)["pid"] == pid and page(first)

    second = free_port()
    reload(f"[metrics]\nlisten = {second}\n")
    page(second)
    assert fetch(first) is None and companion(daemon)["restarts"] == 0
    pid = companion(daemon)["pid"]
    reload("")
    wait_for(lambda: is_gone(pid), "its end")
    assert ask(daemon, "status")["companions"] == []


def test_it_is_tried_again_until_its_port_is_free_and_after_a_kill(launch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        daemon = launch(f"[metrics]\nlisten = {port}\n")
        wait_for(lambda: "perfrecd-metrics exited" in daemon.ctl("status").stdout, "the failure in status")
        assert f"127.0.0.1:{port}: address already in use" in daemon.log.read_text()
    page(port)
    before = companion(daemon)
    assert "error" not in before
    os.kill(before["pid"], signal.SIGKILL)
    wait_for(lambda: companion(daemon)["restarts"] > before["restarts"], "the restart")
    page(port)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_it_ends_with_the_daemon(launch, how):
    daemon, port = serving(launch)
    page(port)
    pid = companion(daemon)["pid"]
    assert daemon.end(how) == (0 if how == signal.SIGTERM else -how)
    wait_for(lambda: is_gone(pid), "its end")


def test_a_service_manager_can_keep_it_for_itself(launch):
    daemon = launch(wrapper=("sh", "-c", 'exec "$@" --no-companions', "sh"))
    daemon.config.write_text(f"[metrics]\nlisten = {free_port()}\n")
    assert "systemctl reload perfrecd" in daemon.ctl("reload").stdout
    assert ask(daemon, "status")["companions"] == []
    assert not any("metric" in status["Name"] for status in descendants(daemon.process.pid).values())


def test_an_installed_daemon_finds_it_in_libexec(scratch, launch, monkeypatch):
    (scratch / "sbin").mkdir()
    shutil.copy(BUILD / "perfrecd", scratch / "sbin")
    monkeypatch.setattr(harness, "BUILD", scratch / "sbin")
    daemon, port = serving(launch)
    wait_for(lambda: "cannot run" in companion(daemon).get("error", ""), "the missing program in status")
    run("make", "-C", ROOT, "install-metrics", f"B={BUILD}", "-o", BUILD / "perfrecd-metrics",
        f"PREFIX={scratch}")
    page(port)
    assert (scratch / "share" / "perfrecd" / "perfrecd.rules.yml").exists()

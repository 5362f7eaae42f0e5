"""Prometheus sees what status shows, and its own tools accept the page and the rules."""

import concurrent.futures
import contextlib
import json
import os
import re
import shutil
import signal
import socket
import socketserver
import subprocess
import threading
import time
import urllib.parse
from pathlib import Path

import pytest

from harness import BUILD, FAULT_GROUP, ROOT, fault_count, preload, run, wait_for
from machines import Machine
from scraping import fetch, free_port, key, page, scrape
from sessions import OnDemand
from supervised import QUIET, ask, await_status, descendants, proc_status

RULES = ROOT / "conf" / "perfrecd.rules.yml"
HOSTILE = 'a"} 1\nperfrecd_up{x="\\é'
UPLOAD = {"state": "retrying", "error": "no route", "backlog_files": 3, "backlog_bytes": 5 << 40,
          "uploaded_files": 7, "uploaded_bytes": 11, "deleted_unsent": 2, "backlog_binaries": 14,
          "uploaded_binaries": 15}
GROUP = {"leader": HOSTILE, "samples": 2**63 - 1, "lost": 4, "throttled": 6, "counts": {HOSTILE: 8},
         "counted_share": 0.25}
SESSION = {"name": "s", "state": "recording", "files": 1, "bytes": 2, "last_sealed": 1, "restarts": 9,
           "lost_sideband": 5, "seal_overdue": 0, "disk": "full", "stale": True, "groups": [GROUP, GROUP],
           "services": {HOSTILE: {"cpu_seconds": 1.5, "counts": {HOSTILE: 18}}},
           "binaries": {"saved": 12, "failed": 13},
           "stacks": {"whole": 30, "whole_stack_share": 0.75, "cut": {"behind": 1, "copy-full": 9},
                      "main_cause": "copy-full", "cure": "copy more"},
           "history": {"bytes": 14, "limit_bytes": 15, "since": 1, "backlog_files": 16, "missed_files": 17},
           "fallbacks": [{"feature": "hardware-pmu"}, {"feature": "hardware-pmu"}, {"feature": "clockid"}]}
EVERYTHING = {"version": "1", "total_size": 0, "sessions": [SESSION], "upload": UPLOAD,
              "clickhouse": {"state": "uploading", "error": None, "backlog_minutes": 4, "sent_minutes": 5,
                             "sent_bytes": 6, "dropped_minutes": 8},
              "pyroscope": {"state": "retrying", "error": "down", "backlog_minutes": 9},
              "footprint": {"processes": 1, "cpu_seconds": 0.5, "resident_bytes": 4096}}


@pytest.fixture
def promtool():
    if not shutil.which("promtool") or not shutil.which("prometheus"):
        pytest.skip("needs Prometheus (apt install prometheus)")
    return lambda *words, **options: run("promtool", *words, **options)


@contextlib.contextmanager
def running(*words, **options):
    with subprocess.Popen([str(w) for w in words], stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def prometheus(promtool, scratch):
    """Starts a server that scrapes one port, and gives a function that asks its API."""
    with contextlib.ExitStack() as stack:
        def start(target):
            port, config = free_port(), scratch / "prometheus.yml"
            config.write_text(json.dumps({
                "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
                "rule_files": [str(RULES)],
                "scrape_configs": [{"job_name": "perfrecd",
                                    "static_configs": [{"targets": [f"127.0.0.1:{target}"]}]}]}))
            stack.enter_context(running("prometheus", f"--config.file={config}", "--log.level=warn",
                                        f"--web.listen-address=127.0.0.1:{port}",
                                        f"--storage.tsdb.path={scratch / 'tsdb'}"))
            wait_for(lambda: (fetch(port, "/-/ready") or (0,))[0] == 200, "Prometheus", timeout=60)
            return lambda path: json.loads(page(port, path=f"/api/v1/{path}"))["data"]

        yield start


def stored_series(api):
    rows = api("query?query=" + urllib.parse.quote('{__name__=~"perfrecd_.+"}'))["result"]
    own = ("__name__", "job", "instance")
    return {(row["metric"]["__name__"], frozenset(i for i in row["metric"].items() if i[0] not in own)):
            float(row["value"][1]) for row in rows}


@pytest.fixture
def served(launch):
    port = free_port()
    return launch(f"[metrics]\nlisten = {port}\n"), port


@pytest.fixture
def alone(scratch):
    """perfrecd-metrics with no daemon: (its port, the socket that it asks, its process)."""
    port, config, control = free_port(), scratch / "conf", scratch / "control"
    config.write_text(f"[metrics]\nlisten = {port}\n")
    with running(BUILD / "perfrecd-metrics", "--config", config, "--socket", control) as process:
        page(port)
        yield port, control, process


@pytest.fixture
def made_up(alone):
    """The port of a perfrecd-metrics whose daemon gives EVERYTHING as its status."""
    class Answer(socketserver.StreamRequestHandler):
        def handle(self):
            self.rfile.readline()
            self.wfile.write(json.dumps({"result": EVERYTHING}).encode() + b"\n")

    port, control, _ = alone
    with socketserver.UnixStreamServer(str(control), Answer) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            wait_for(lambda: scrape(port)[key("up")], "the made-up status")
            yield port
        finally:
            server.shutdown()


def series_of(session):
    """What one session's status should come to."""
    name = {"session": session["name"]}
    series = {key("session_state", **name, state=session["state"]): 1,
              key("session_stored_files", **name): session["files"],
              key("session_stored_bytes", **name): session["bytes"],
              key("session_restarts_total", **name): session["restarts"],
              key("session_lost_sideband_total", **name): session["lost_sideband"],
              key("session_flight_recorder", **name): session.get("overwrite", 0)}
    features = [each["feature"] for each in session["fallbacks"]]
    series |= {key("session_fallbacks", **name, feature=each): features.count(each) for each in features}
    for place, group in enumerate(session["groups"]):
        labels = {**name, "group": str(place), "leader": group["leader"]}
        series |= {key("samples_total", **labels): float(group["samples"]),
                   key("lost_samples_total", **labels): group["lost"],
                   key("throttles_total", **labels): group["throttled"],
                   key("counted_ratio", **labels): group["counted_share"]}
        series |= {key("events_total", **labels, event=e): n for e, n in group["counts"].items()}
    return series


def await_series(api, wanted):
    def seen():
        stored = stored_series(api)
        return {each: stored.get(each) for each in wanted}

    deadline = time.monotonic() + 40
    while seen() != wanted and time.monotonic() < deadline:
        time.sleep(0.2)
    assert seen() == wanted


def test_prometheus_stores_the_figures_of_status(served, prometheus, promtool, faults):
    daemon, port = served
    api = prometheus(port)
    work = faults("-n", 20000, "-l")
    target = ("--no-save-binaries", "-p", work.pid)
    daemon.ctl("start", "--name", "exact", "--group", FAULT_GROUP, "-c", 1, "-m", "32M", *target)
    daemon.ctl("start", "--name", "lossy", "-e", "page-faults", "-c", 1, "-m", 1, *target)
    daemon.ctl("start", "--name", "flight", "-e", "cpu-clock", "-F", 10**7, "--overwrite", "-p", work.pid)
    daemon.ctl("pause", "flight")
    held = ask(daemon, "status", name="lossy")["worker_pid"]
    os.kill(held, signal.SIGSTOP)
    before = fault_count(work.pid)
    work.go()
    work.truth()
    truth = fault_count(work.pid) - before
    os.kill(held, signal.SIGCONT)
    daemon.ctl("rotate", "exact")
    daemon.ctl("stop", "lossy")

    sessions = {each["name"]: each for each in daemon.json("status")["sessions"]}
    (exact,), (lossy,) = sessions["exact"]["groups"], sessions["lossy"]["groups"]
    assert exact["samples"] == truth == lossy["samples"] + lossy["lost"] and lossy["lost"]
    assert exact["counts"]["minor-faults"] >= 20000 and sessions["flight"]["fallbacks"]
    assert sessions["exact"]["bytes"] == sum(path.stat().st_size for path in daemon.files("exact"))
    wanted = {key("up"): 1}
    for session in sessions.values():
        wanted |= series_of(session)
    await_series(api, wanted)

    earliest = int(time.time()) - 1
    live = scrape(port)
    age = live[key("session_last_sealed_age_seconds", session="exact")]
    assert earliest <= sessions["exact"]["last_sealed"] + age <= time.time()
    assert key("session_last_sealed_age_seconds", session="flight") not in live
    promtool("check", "metrics", input=page(port))
    (rules,) = api("rules")["groups"]
    assert {rule["health"] for rule in rules["rules"]} == {"ok"}


def test_every_figure_and_hostile_names_reach_prometheus_unchanged(made_up, prometheus, promtool):
    promtool("check", "metrics", input=page(made_up))
    assert f" {2**63 - 1}\n" in page(made_up)
    await_series(prometheus(made_up), {
        **series_of(SESSION), key("up"): 1, key("cpu_seconds_total"): 0.5,
        key("session_state", session="s", state="paused"): 0,
        key("session_disk_trouble", session="s"): 1, key("session_unresponsive", session="s"): 1,
        key("session_whole_stack_ratio", session="s"): 0.75, key("session_whole_stacks_total", session="s"): 30,
        key("session_cut_stacks_total", session="s", cause="copy-full"): 9,
        key("session_cut_stacks_info", session="s", cause="copy-full", cure="copy more"): 1,
        key("service_cpu_seconds_total", session="s", unit=HOSTILE): 1.5,
        key("service_events_total", session="s", unit=HOSTILE, event=HOSTILE): 18,
        key("session_saved_binaries_total", session="s"): 12,
        key("session_unsaved_binaries_total", session="s"): 13,
        key("upload_state", state="retrying"): 1, key("upload_failing"): 1,
        key("upload_backlog_files"): 3, key("upload_backlog_bytes"): 5 << 40,
        key("upload_sent_files_total"): 7, key("upload_sent_bytes_total"): 11,
        key("upload_backlog_binaries"): 14, key("upload_sent_binaries_total"): 15,
        key("upload_deleted_unsent_files_total"): 2,
        key("push_state", to="clickhouse", state="uploading"): 1, key("push_failing", to="clickhouse"): 0,
        key("push_backlog_summaries", to="clickhouse"): 4, key("push_sent_summaries_total", to="clickhouse"): 5,
        key("push_sent_bytes_total", to="clickhouse"): 6, key("push_dropped_summaries_total", to="clickhouse"): 8,
        key("push_failing", to="pyroscope"): 1, key("push_backlog_summaries", to="pyroscope"): 9})


def test_the_rules_pass_their_tests(promtool):
    promtool("check", "rules", RULES)
    promtool("test", "rules", Path(__file__).with_name("perfrecd.rules.test.yml"))


def test_the_rules_and_the_manual_name_what_is_served(made_up):
    served = {name for name, _ in scrape(made_up)}
    assert set(re.findall(r"perfrecd_\w+", RULES.read_text())) <= served
    assert set(re.findall(r"perfrecd_\w+", (ROOT / "docs" / "metrics.md").read_text())) == served


@pytest.fixture
def service(cgroup):
    """Starts a workload in a unit of that name, below our own cgroup."""
    with contextlib.ExitStack() as stack:
        def start(name):
            if not (cgroup / name).exists():
                (cgroup / name).mkdir()
                stack.callback((cgroup / name).rmdir)
            work = OnDemand()
            stack.callback(work.close)
            (cgroup / name / "cgroup.procs").write_text(str(work.pid))
            return work

        yield start


def cpu_seconds(work):
    return int(Path(f"/proc/{work.pid}/schedstat").read_text().split()[0]) / 1e9


def by_unit(series, session):
    """{(unit, event): count}, where the event of CPU time is None."""
    rows = [(dict(labels), value) for (name, labels), value in series.items() if name.startswith("perfrecd_service_")]
    return {(labels["unit"], labels.get("event")): value for labels, value in rows if labels["session"] == session}


def fresh_scrape(port):
    """Scrapes within 250 ms share a page."""
    time.sleep(0.3)
    return scrape(port)


def reported(daemon, session, *words):
    rows = daemon.json("report", session, "--by", "label:unit", *words)["rows"]
    return {(row["label:unit"], event): count for row in rows for event, count in row["values"].items() if count}


def test_prometheus_has_the_cpu_time_and_page_faults_of_two_services(served, prometheus, promtool, cgroup, service):
    daemon, port = served
    api = prometheus(port)
    # One is named as systemd escapes, and with what would end a label.
    works = {"spin.service": service("spin.service"), 'a\\x2d"} 1é.service': service('a\\x2d"} 1é.service')}
    for work in works.values():
        os.sched_setaffinity(work.pid, {min(os.sched_getaffinity(0))})
    daemon.ctl("start", "--name", "all", "-G", cgroup, "-e", "{cpu-clock,page-faults}:S", "-F", 999,
               "--no-save-binaries")
    before = {unit: (cpu_seconds(work), fault_count(work.pid)) for unit, work in works.items()}

    def load(work, milliseconds, count):
        for _ in range(10):
            work.do("spin", milliseconds // 10)
            work.do("fault", count // 10)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        list(pool.map(load, works.values(), (1500, 300), (50000, 200000)))
    truth = {}
    for unit, work in works.items():
        truth[unit, None] = cpu_seconds(work) - before[unit][0]
        truth[unit, "page-faults"] = fault_count(work.pid) - before[unit][1]

    def stored():
        series = by_unit(stored_series(api), "all")
        return {each: series.get(each, 0) for each in truth}

    deadline = time.monotonic() + 15
    while stored() != pytest.approx(truth, rel=0.1) and time.monotonic() < deadline:
        time.sleep(0.2)
    assert stored() == pytest.approx(truth, rel=0.1)
    promtool("check", "metrics", input=page(port))
    assert "services" not in daemon.json("status")["sessions"][0]


def test_the_clocks_that_read_a_metrics_events_are_no_services_events(launch, scratch):
    machine, port = Machine("intel", scratch), free_port()
    daemon = launch(f"[metrics]\nlisten = {port}\n", env=machine.env, wrapper=machine.wrapper)
    daemon.ctl("start", "--name", "s", "-a", "-M", "tma_info_system_cpus_utilized", "--no-save-binaries")
    served = wait_for(lambda: {event for _, event in by_unit(fresh_scrape(port), "s")}, "the session's series")
    assert served == {None, "cycles", "cpu_clk_unhalted.ref_tsc", "cpu-clock", "msr/tsc/"}


def test_each_units_counts_are_those_of_report(served, cgroup, service):
    daemon, port = served
    web, db = service("web.service"), service("db.scope")
    group, pids = "{cpu-clock,page-faults}:S", f"{web.pid},{db.pid}"
    sessions = {
        "members": ("-G", cgroup, "-e", group),
        "read": ("-G", cgroup, "-e", group, "-c", 10**6),
        "twice": ("-G", cgroup, "-e", "page-faults", "-e", "{task-clock,page-faults}:S"),
        "no-clock": ("-G", cgroup, "-e", "page-faults", "-c", 7),
        "lossy": ("-G", cgroup, "-e", FAULT_GROUP, "-c", 1, "-m", 1),
        "tasks": ("-p", pids, "-e", group, "--all-cgroups"),
        "no-cgroups": ("-p", pids, "-e", group),
        "labelled": ("-p", pids, "-e", group, "--label", "unit=shop"),
        "flight": ("-G", cgroup, "-e", group, "--overwrite"),
        "host": ("-a", "-e", "cpu-clock"),
    }
    for name, words in sessions.items():
        daemon.ctl("start", "--name", name, "--no-save-binaries", *words)
    for work, milliseconds in (web, 200), (db, 100):
        work.do("spin", milliseconds)
        work.do("fault", 20000)
    for name in sessions:
        daemon.ctl("pause", name)
    daemon.ctl("snapshot", "flight")

    series = fresh_scrape(port)
    for name in sessions:
        counts = {each: count for each, count in by_unit(series, name).items() if each[1] and count}
        assert counts and counts == {each: n for each, n in reported(daemon, name).items() if "#" not in each[1]}, name
    for name, clock in ("members", "cpu-clock"), ("twice", "task-clock"), ("tasks", "cpu-clock"), ("host", "cpu-clock"):
        counts = by_unit(series, name)
        assert counts["web.service", None] == pytest.approx(counts["web.service", clock] / 1e9), name
    assert ("web.service", None) not in by_unit(series, "no-clock")
    assert {unit for unit, _ in by_unit(series, "no-cgroups")} == {"[none]", "[other]"}
    assert {unit for unit, _ in by_unit(series, "labelled")} == {"shop", "[other]"}
    busy = daemon.json("report", "host", "--by", "process")["rows"]
    assert sum(n for (_, event), n in by_unit(series, "host").items() if not event) == pytest.approx(
        sum(row["values"]["cpu-clock"] for row in busy if row["pid"]) / 1e9)


def test_waiting_is_no_cpu_time(served, cgroup, service):
    daemon, port = served
    work = service("web.service")
    daemon.ctl("start", "--name", "s", "-G", cgroup, "-e", "cpu-clock", "-F", 999, "--off-cpu", "--no-save-binaries")
    work.do("spin", 100)
    time.sleep(0.5)
    work.do("spin", 100)
    daemon.ctl("stop", "s")
    counts = by_unit(fresh_scrape(port), "s")
    assert counts["web.service", None] == pytest.approx(0.2, rel=0.3)
    assert counts["web.service", "offcpu-time"] == reported(daemon, "s")["web.service", "offcpu-time"] > 0.4e9


@pytest.mark.parametrize("kind", ["hybrid", "big-little"])
def test_the_kinds_of_core_are_one_event(launch, scratch, cgroup, service, kind):
    machine, port, work = Machine(kind, scratch), free_port(), service("web.service")
    daemon = launch(f"[metrics]\nlisten = {port}\n", env=machine.env, wrapper=machine.wrapper)
    daemon.ctl("start", "--name", "s", "-G", cgroup, "-e", "{cycles,instructions,minor-faults}:S", "-c", 100,
               "--no-save-binaries")
    before = cpu_seconds(work)
    for cpu in 0, 1:
        os.sched_setaffinity(work.pid, {cpu})
        work.do("fault", 50000)
    truth = cpu_seconds(work) - before
    daemon.ctl("stop", "s")
    counts = {event: n for (unit, event), n in by_unit(fresh_scrape(port), "s").items() if unit == "web.service"}
    # Page faults play the hardware events.
    assert counts.pop(None) == pytest.approx(truth, rel=0.3)
    assert counts == pytest.approx(dict.fromkeys(("cycles", "instructions", "minor-faults"), 100000), rel=0.01)
    assert counts.keys() == {event for _, event in reported(daemon, "s")}


def test_a_units_counts_go_on_whatever_becomes_of_it_and_its_session(launch, cgroup, service):
    port = free_port()

    def config(events):
        return f"[metrics]\nlisten = {port}\n[session-s]\nrun = -G {cgroup} -e {events} -c 1 --no-save-binaries\n"

    def reload(events):
        daemon.config.write_text(config(events))
        daemon.ctl("reload")

    def crash():
        os.kill(ask(daemon, "status", name="s")["worker_pid"], signal.SIGKILL)
        await_status(daemon, "s", state="recording", restarts=1)

    def come_back():
        work.close()
        (cgroup / "web.service").rmdir()
        (cgroup / "web.service").mkdir()

    def rest():
        daemon.ctl("pause", "s")
        work.do("fault", 1000)
        daemon.ctl("resume", "s")

    daemon, work, last = launch(config("page-faults")), None, 0
    await_status(daemon, "s", state="recording")
    for change in (lambda: daemon.ctl("rotate", "s"), crash, come_back, rest,
                   lambda: (reload("cpu-migrations"), reload("minor-faults,page-faults")),
                   lambda: (daemon.ctl("stop", "s"), daemon.ctl("start", "--name", "s")), lambda: None):
        work = service("web.service")
        work.do("fault", 1000)
        count = by_unit(fresh_scrape(port), "s")["web.service", "page-faults"]
        assert 1000 <= count - last < 1100
        last = count
        change()
        work.close()


def test_the_manuals_query_and_alert_for_ipc(promtool, scratch):
    manual = (ROOT / "docs" / "metrics.md").read_text()
    (query,) = re.findall(r"^sum by \(unit\).*instructions.*$", manual, re.M)
    (rules,) = re.findall(r"```yaml\n(groups:.*?)```", manual, re.S)
    (scratch / "rules.yml").write_text(rules)

    def series(instance, unit, instructions, cycles):
        labels = f'instance="{instance}",session="ipc",unit="{unit}"'
        return [{"series": f'perfrecd_service_events_total{{{labels},event="{event}"}}', "values": values}
                for event, values in (("instructions", instructions), ("cycles", cycles))]

    # Two services slow down after 25 hours, but one hardly runs.
    day = 24 * 60
    (scratch / "test.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "evaluation_interval": "5m", "tests": [{
        "interval": "1m",
        "input_series": [
            *series("a", "web.service", "0+6e11x1600", "0+2e11x1600"),
            *series("b", "web.service", "0+6e11x1600", "0+6e11x1600"),
            *series("a", "db.service", f"0+2e11x{day + 60} 3e14+1e11x100", "0+2e11x1600"),
            *series("a", "quiet.service", f"0+2e6x{day + 60} 3e9+1e6x100", "0+2e6x1600")],
        "promql_expr_test": [
            {"expr": query, "eval_time": "1h", "exp_samples": [
                {"labels": f'{{unit="{unit}.service"}}', "value": ipc}
                for unit, ipc in (("web", 1.5), ("db", 1), ("quiet", 1))]},
            {"expr": "ALERTS", "eval_time": "25h", "exp_samples": []},
            {"expr": 'count by (unit) (ALERTS{alertstate="firing"})', "eval_time": "26h",
             "exp_samples": [{"labels": '{unit="db.service"}', "value": 1}]}]}]}))
    promtool("test", "rules", scratch / "test.yml")


def test_a_hung_disk_makes_a_rotation_overdue_and_idleness_does_not(scratch, launch, faults):
    port = free_port()
    daemon = launch(f"[metrics]\nlisten = {port}\n", env=preload("bad_disk", BAD_DISK=scratch))
    busy, idle = faults("-n", 100, "-l"), faults()
    for name, work, *more in (("busy", busy), ("idle", idle), ("flight", busy, "--overwrite")):
        daemon.ctl("start", "--name", name, *QUIET, "-p", work.pid, *(more or ("--rotate-time", "200ms")))

    def overdue(name):
        return scrape(port).get(key("session_seal_overdue_seconds", session=name))

    (scratch / "hang").touch()
    try:
        busy.go()
        wait_for(lambda: overdue("busy"), "an overdue rotation")
        assert overdue("idle") == overdue("flight") == 0
    finally:
        (scratch / "hang").unlink()
    wait_for(lambda: overdue("busy") == 0, "a sealed file")


def test_the_backlog_of_a_store_that_is_down_is_the_sealed_files(launch, faults):
    port = free_port()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        daemon = launch(f"[metrics]\nlisten = {port}\n[upload]\nbucket = profiles\n"
                        f"endpoint = http://127.0.0.1:{closed.getsockname()[1]}\n")
        daemon.ctl("start", "--name", "s", *QUIET, "-p", faults().pid)
        daemon.ctl("rotate", "s")
        (sealed,) = daemon.files("s")
        wanted = {key("upload_backlog_files"): 1, key("upload_backlog_bytes"): sealed.stat().st_size,
                  key("upload_sent_files_total"): 0, key("upload_deleted_unsent_files_total"): 0,
                  key("upload_failing"): 1}
        wait_for(lambda: wanted.items() <= scrape(port).items(), f"the series {wanted}")


def test_the_footprint_covers_every_process_and_outlasts_them(served, faults):
    daemon, port = served
    # Enough for the worker to spend several ticks.
    work = faults("-n", 600000, "-l")
    daemon.ctl("start", "--name", "s", "-e", "page-faults", "-c", 1, "-g", "-p", work.pid)
    worker = await_status(daemon, "s", state="recording")["worker_pid"]
    work.go()
    work.truth()

    def agrees():
        live, statuses = scrape(port), [proc_status(daemon.process.pid), *descendants(daemon.process.pid).values()]
        resident = sum(int(status.get("VmRSS", "0").split()[0]) << 10 for status in statuses)
        return (live[key("processes")] == len(statuses) >= 3
                and live[key("resident_memory_bytes")] == pytest.approx(resident, rel=0.15))

    wait_for(agrees, "the processes and memory that /proc shows")
    spent = sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{worker}/task").glob("*/schedstat"))
    daemon.ctl("stop", "s")
    counted = ask(daemon, "status")["footprint"]["cpu_seconds"]
    wait_for(lambda: scrape(port)[key("cpu_seconds_total")] >= counted, "the same time in the metrics")
    daemon.process.terminate()
    usage = os.wait4(daemon.process.pid, 0)[2]
    # /proc rounds user and system time down to a tick each.
    assert spent / 1e9 - 0.02 <= counted <= usage.ru_utime + usage.ru_stime and counted


def test_a_daemon_that_is_absent_or_hangs_is_down(alone):
    port, control, _ = alone
    assert scrape(port) == {key("up"): 0}
    with socket.create_server(str(control), family=socket.AF_UNIX) as deaf:
        deaf.setblocking(False)

        def was_asked():
            assert scrape(port) == {key("up"): 0}
            with contextlib.suppress(BlockingIOError), deaf.accept()[0]:
                return True

        wait_for(was_asked, "a scrape that waits for the daemon")


def test_clients_that_never_finish_hold_up_no_other(made_up):
    with contextlib.ExitStack() as stack:
        for _ in range(600):
            slow = stack.enter_context(socket.create_connection(("127.0.0.1", made_up)))
            slow.sendall(b"GET /metrics HTTP/1.1\r\nHost: a")
        assert scrape(made_up)[key("up")] == 1
        # The scrape did not have to wait for the others to time out.
        slow.sendall(b"\r\n\r\n")
        assert slow.recv(12) == b"HTTP/1.1 200"


def test_only_the_page_is_served(made_up):
    assert fetch(made_up, "/")[0] == fetch(made_up, "/metrics/../etc/passwd")[0] == 404
    assert fetch(made_up, method="POST")[0] == 405
    assert fetch(made_up, method="HEAD") == (200, "")
    with socket.create_connection(("127.0.0.1", made_up)) as client:
        client.sendall(b"\x16\x03\x01 not http\r\n\r\n")
    assert fetch(made_up, "/metrics?a=b")[0] == 200


def test_the_probes_fail_without_a_daemon(alone):
    assert fetch(alone[0], "/livez")[0] == fetch(alone[0], "/readyz")[0] == 503


@pytest.mark.parametrize("session, ready", [
    ({"state": "recording"}, True), ({"state": "paused"}, True), ({"state": "stopped"}, True),
    ({"state": "failed"}, False), ({"state": "starting"}, False), ({"state": "recording", "stale": True}, False),
    ({"state": "failed", "origin": "client"}, True)])
def test_the_daemon_is_ready_unless_a_session_of_its_config_is_in_trouble(request, monkeypatch, session, ready):
    monkeypatch.setitem(EVERYTHING, "sessions", [{"name": "s", "origin": "config", **session}])
    port = request.getfixturevalue("made_up")
    assert (fetch(port, "/livez")[0], fetch(port, "/readyz")[0]) == (200, 200 if ready else 503)


def test_it_sleeps_between_scrapes(alone):
    def stays_asleep():
        before = proc_status(alone[2].pid)
        time.sleep(1)
        after = proc_status(alone[2].pid)
        return all(before[k] == after[k] for k in ("voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"))

    wait_for(stays_asleep, "a second with no wake-up")
    assert proc_status(alone[2].pid)["State"].startswith("S")

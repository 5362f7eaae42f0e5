"""The labels of pods and containers, from a node's files through a recording to every kind of answer."""

import collections
import gzip
import json
import os
import re
import shutil
import time

import pytest

from harness import CTL, ROOT, cgroup_root, ctl, perf, perf_samples, run, wait_for, workload
from pods import FOLDERS, SECRET, Container, Node
from scraping import free_port, page, scrape

FAULTS = ("-e", "page-faults", "-c", 1, "-m", "4M", "--no-compress")
HOSTS_PID_NAMESPACE = 0xeffffffc
KEYS = ("namespace", "pod", "workload", "container_name", "image")
WEB = ("shop", "web-7d4b9c8f6d-x7k2p", "web", "app", "example.org/web:1")


@pytest.fixture
def node(scratch, cgroup):
    if os.stat("/proc/self/ns/pid").st_ino != HOSTS_PID_NAMESPACE or (cgroup_root() / "cgroup.events").exists():
        pytest.skip("needs the host's processes and cgroups")
    made = Node(scratch / "node", cgroup)
    yield made
    made.close()


@pytest.fixture
def start(node, launch):
    def start(*words):
        daemon = launch(wrapper=node.wrapper)
        daemon.ctl("start", "--name", "s", *FAULTS, "-G", node.cgroup, *words)
        return daemon
    return start


def hot_faults(*words):
    by = ",".join(f"label:{key}" for key in KEYS)
    rows = json.loads(ctl("report", "--json", "--by", by, "--function", "hot_faults", *words).stdout)["rows"]
    return {tuple(row[f"label:{key}"] for key in KEYS): row["samples"] for row in rows}


def stop(daemon):
    """Gives the session's fallback about names, or None."""
    fallbacks = daemon.json("stop", "s")["fallbacks"]
    return {each["feature"]: each["effect"] for each in fallbacks}.get("container-names")


def test_the_labels_outlive_the_pods_in_each_file(node, start, scratch):
    old = Container(node, "db-0", "postgres", "postgres:17", "cgroupfs", "crio", "data").create()
    daemon = start()
    pods = [old, Container(node).create(), Container(node, "cron-29980800-b2xkq", "job", "job:2", "cgroupfs").create(),
            Container(node, "agent-zq4xw", "agent", "agent@sha256:12", runtime="crio").create()]
    for _ in range(2):
        for n, pod in enumerate(pods):
            pod.work(100 * (n + 1))
        daemon.ctl("rotate", "s")
    assert stop(daemon) is None
    shutil.rmtree(node.root)
    truth = {("data", "db-0", "db", "postgres", "postgres:17"): 100, WEB: 200,
             ("shop", "cron-29980800-b2xkq", "cron", "job", "job:2"): 300,
             ("shop", "agent-zq4xw", "agent", "agent", "agent@sha256:12"): 400}
    first, second = daemon.files("s")
    for path in first, second:
        assert hot_faults(path) == truth
        assert SECRET.encode() not in path.read_bytes()
        assert len(perf_samples(path)) > 1000
        by_perf = perf("report", "-i", path, "--stdio", "-s", "cgroup").stdout
        assert set(re.findall(r"^ *[\d.]+% +(\S+)", by_perf, re.M)) == {
            f"/{pod.cgroup.relative_to(cgroup_root())}" for pod in pods}
    assert hot_faults(first, "--label", "workload=web") == {WEB: 200}

    ctl("export", first, second, "-o", scratch / "both.data")
    assert hot_faults(scratch / "both.data") == {labels: 2 * count for labels, count in truth.items()}
    ctl("export", first, second, "--label", "workload=web", "-o", scratch / "web.data")
    assert hot_faults(scratch / "web.data") == {WEB: 400}
    kept = (scratch / "web.data").read_bytes()
    assert [pod.pod for pod in pods if pod.pod.encode() in kept or pod.id.encode() in kept] == [WEB[1]]
    ctl("export", first, "--format", "pprof", "-o", scratch / "pprof")
    assert all(text.encode() in gzip.decompress((scratch / "pprof").read_bytes()) for text in KEYS + WEB)

    ctl("summarize", first.parent)
    for path in first, second:
        path.unlink()
    assert hot_faults(first.parent) == {labels: 2 * count for labels, count in truth.items()}


def test_the_kubelet_alone_tells_all_but_the_image(node, start):
    daemon = start()
    Container(node).make_folder().link_log().make_cgroup().work(100)
    assert "such as image: its runtime has no file on it" in stop(daemon)
    assert hot_faults(*daemon.files("s")) == {(*WEB[:4], "[none]"): 100}


def test_no_sample_waits_for_a_file_that_may_never_come(node, start):
    daemon = start()
    web = Container(node).make_folder().make_cgroup().work(100)
    time.sleep(1.5)
    web.write_config()
    stop(daemon)
    assert hot_faults(*daemon.files("s")) == {(*WEB[:3], "[none]", "[none]"): 100}


def test_a_user_cannot_take_a_pods_names_by_naming_a_cgroup(node, start):
    daemon, web = start(), Container(node).create()
    web.cgroup = node.cgroup / "user.slice/user-1000.slice/user@1000.service" / web.cgroup.relative_to(node.cgroup)
    web.make_cgroup().work(100)
    assert stop(daemon) is None
    assert hot_faults(*daemon.files("s")) == {("[none]",) * 5: 100}


def test_names_that_come_late_are_for_later_samples(node, start):
    daemon = start()
    web = Container(node).make_cgroup().work(100)
    wait_for(lambda: "container-names" in daemon.ctl("status", "s").stdout, "the fallback")
    time.sleep(1.5)
    web.write_config().work(200)
    stop(daemon)
    assert hot_faults(*daemon.files("s")) == {("[none]",) * 5: 100, WEB: 200}


def test_a_container_that_is_forgotten_by_its_first_sample(node, start):
    daemon = start()
    web = Container(node).create()
    time.sleep(1.2)
    shutil.rmtree(node.root / "var/log/pods")
    web.config.unlink()
    web.work(100)
    assert stop(daemon) is None
    assert hot_faults(*daemon.files("s")) == {WEB: 100}


def test_snapshots_and_repaired_files_have_the_labels(node, start, scratch):
    daemon = start("--overwrite")
    web = Container(node).create().work(100)
    daemon.ctl("snapshot", "s")
    web.work(200)
    path = daemon.ctl("snapshot", "s").stdout.strip()
    assert hot_faults(path) == {WEB: 300}
    daemon.ctl("start", "--name", "open", *FAULTS, "-G", node.cgroup)
    web.work(400)
    (file,) = (daemon.state / "open").glob("*.open")
    wait_for(lambda: not ctl("report", file, status=None).returncode and hot_faults(file) == {WEB: 400}, "the samples")
    ctl("repair", shutil.copy(file, scratch / "crashed.data"), "-o", scratch / "repaired.data")
    assert hot_faults(scratch / "repaired.data") == {WEB: 400}


def test_a_label_that_was_given_wins(node, start):
    daemon = start("--label", "workload=mine")
    Container(node).create().work(100)
    stop(daemon)
    assert hot_faults(*daemon.files("s")) == {("shop", WEB[1], "mine", *WEB[3:]): 100}


def test_files_that_cannot_be_used_are_reported_and_not_quoted(node, start):
    broken, fifo = Container(node).create().link_log(), Container(node, "db-0").create().link_log()
    broken.config.write_text(f'{{"env": {SECRET}}}')
    fifo.config.unlink()
    os.mkfifo(fifo.config)
    daemon = start()
    broken.work(100)
    wait_for(lambda: "k8s.io: it is not JSON" in daemon.ctl("status", "s").stdout, "the fallback")
    fifo.work(200)
    assert "k8s.io: it is not a plain file" in stop(daemon)
    assert hot_faults(*daemon.files("s")) == {(*WEB[:4], "[none]"): 100, ("shop", "db-0", "db", "app", "[none]"): 200}
    assert not any(b"hunter2" in path.read_bytes() for path in (daemon.log, *daemon.files("s")))


@pytest.mark.parametrize("may_read", [True, False])
def test_the_units_rights_suffice_for_private_folders(node, launch, may_read):
    unit = (ROOT / "systemd/perfrecd.service.in").read_text()
    rights = " ".join(re.findall(r"^CapabilityBoundingSet=(.*)", unit, re.M)).lower().replace("cap_", "+").split()
    rights = ",".join(["-all", *rights, *(() if may_read else ("-dac_read_search",))])
    web = Container(node).create().link_log()
    os.chown(web.config.parent, 65534, 65534)
    web.config.parent.chmod(0o700)
    read_only = "".join(f"mount -n -o remount,bind,ro /{folder}; " for folder in FOLDERS)
    daemon = launch(wrapper=(*node.wrapper, "sh", "-ec", f'{read_only} exec "$@"', "sh",
                             "setpriv", "--no-new-privs", "--bounding-set", rights))
    daemon.ctl("start", "--name", "s", *FAULTS, "-G", node.cgroup)
    web.work(100)
    fallback = stop(daemon)
    assert fallback is None if may_read else "k8s.io: permission denied; " in fallback
    assert hot_faults(*daemon.files("s")) == {WEB if may_read else (*WEB[:4], "[none]"): 100}


def test_prometheus_has_one_series_for_all_pods_of_a_workload(node, launch):
    port = free_port()
    daemon = launch(f"[metrics]\nlisten = 127.0.0.1:{port}\n", wrapper=node.wrapper)
    daemon.ctl("start", "--name", "s", *FAULTS, "-G", node.cgroup)
    for n, driver in enumerate(("systemd", "systemd", "cgroupfs")):
        Container(node, f"web-{n}", driver=driver).create().work(100)
        Container(node, f"unknown-{n}", driver=driver).make_cgroup().work(200)
    Container(node, "web-9", namespace="test").create().work(300)
    plain = Container(node)
    plain.cgroup = node.cgroup / "cron.service"
    plain.make_cgroup().work(400)
    stop(daemon)
    rows = daemon.json("report", "s", "--by", "label:namespace,workload,unit")["rows"]
    reported = collections.Counter()
    for row in rows:
        names = {key: row[f"label:{key}"] for key in ("namespace", "workload") if row[f"label:{key}"] != "[none]"}
        unit = "cron.service" if row["label:unit"] == "cron.service" else "[pod]"
        reported[frozenset({**names, "unit": unit, "session": "s", "event": "page-faults"}.items())] += row["samples"]
    assert len(reported) == 4
    assert {frozenset(labels): value for (name, labels), value in scrape(port).items()
            if name == "perfrecd_service_events_total" and value} == reported
    assert 'unit="[pod]",namespace="shop",workload="web",event=' in page(port)


def inside(container, *namespaces, script="true"):
    """The words that run a command in that container's cgroup, and in namespaces of its own."""
    if run("unshare", "-m", *namespaces, "true", status=None).returncode:
        pytest.skip("needs the right to make namespaces")
    return (*container.node.wrapper, "sh", "-c", 'echo 0 >"$0/cgroup.procs" && exec "$@"', container.cgroup,
            "unshare", "-m", *namespaces, "sh", "-ec", f'{script}; exec "$@"', "sh")


def own_cgroups():
    """What a runtime mounts in a container's cgroup namespace."""
    kind = "cgroup2" if (cgroup_root() / "cgroup.controllers").exists() else "cgroup -o perf_event"
    return f"umount -l {cgroup_root()}; mount -n -t {kind} none {cgroup_root()}"


def test_a_private_cgroup_namespace_needs_the_hosts_mount(node, launch):
    daemon = launch(wrapper=inside(Container(node, "us-0").create(), "--cgroup", script=own_cgroups()))
    assert "/sys/fs/cgroup: as a hostPath" in daemon.ctl("start", "--name", "s", *FAULTS, status=1).stderr
    status = daemon.json("start", "--name", "s", *FAULTS, "-G", "/")
    assert "cgroup-namespace" in [each["feature"] for each in status["fallbacks"]]


@pytest.fixture
def daemon_in_pod(node, launch, scratch):
    """It has a cgroup namespace of its own, and the host's hierarchy at another path."""
    (scratch / "host").mkdir()
    script = f"mount -n --bind {cgroup_root()} {scratch}/host; {own_cgroups()}"
    return launch(wrapper=inside(Container(node, "us-0").create(), "--cgroup", script=script))


@pytest.mark.parametrize("target", ["system", "cgroup"])
def test_with_that_mount_every_cgroup_is_right(node, daemon_in_pod, target):
    old, daemon = Container(node, "db-0").create(), daemon_in_pod
    daemon.ctl("start", "--name", "s", *FAULTS, "-N", *(("-G", node.cgroup.name) if target == "cgroup" else ()))
    new = Container(node).create()
    old.work(100), new.work(200)
    daemon.ctl("stop", "s")
    words = (*daemon.files("s"), "--comm", "faults", "-G", node.cgroup.name)
    assert hot_faults(*words) == {("shop", "db-0", "db", *WEB[3:]): 100, WEB: 200}
    rows = json.loads(ctl("report", "--json", "--by", "cgroup", *words).stdout)["rows"]
    assert {row["cgroup"] for row in rows} == {f"/{pod.cgroup.relative_to(cgroup_root())}" for pod in (old, new)}


def test_so_is_that_of_a_thread_that_was_waiting_already(node, daemon_in_pod, faults):
    (Container(node).create().cgroup / "cgroup.procs").write_text(str(faults().pid))
    daemon_in_pod.ctl("start", "--name", "s", "-e", "cpu-clock", "--off-cpu", "-G", Container(node).cgroup.relative_to(
        cgroup_root()))
    time.sleep(0.5)
    daemon_in_pod.ctl("stop", "s")
    rows = daemon_in_pod.json("report", "s", "--by", "workload,comm", "-e", "offcpu-time")["rows"]
    assert [(row["label:workload"], row["comm"]) for row in rows] == [("web", "faults")]


def test_the_whole_host_needs_the_hosts_processes_or_the_option(node, scratch):
    wrapper = inside(Container(node).create(), "--pid", "--fork", "--mount-proc", "--cgroup", script=own_cgroups())

    def record(*words, status=0):
        return run(*wrapper, CTL, "record", "--json", *FAULTS, "-a", "-o", scratch / "out", *words, "--",
                   workload("faults"), "-n", 100, status=status)

    assert "hostPID: true" in record(status=1).stderr
    assert not (scratch / "out").exists()
    result = record("--private-namespaces")
    assert '"pid-namespace"' in result.stdout and '"cgroup-namespace"' in result.stdout
    assert sum(hot_faults(scratch / "out", "--comm", "faults").values()) == 100

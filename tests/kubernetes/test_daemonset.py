"""The shipped DaemonSet under a real kubelet and containerd, through the commands of docs/kubernetes.md."""

import collections
import json
import re
import shlex
import urllib.request

import pytest

from cluster import NODE, PROGRAMS, WORK, apply, get, kubectl, kubectl_options, running, until
from frames import fold, perf_stacks, weight
from harness import ROOT, run, sealed_files, workload
from scraping import free_port

MANUAL = (ROOT / "docs" / "kubernetes.md").read_text().replace("\\\n", "")
OURS = ("-n", "perfrecd")
STATE = "/var/lib/perfrecd"
# From the entry point to the hot function.
STACKS = {"native": r"_start;.*;main;outer;by_callback;.*compare;.*spin",
          "python": r"_start;.*;Py_RunMain;.*;<module>;main;serve;heavy"}


def documented(text):
    """The words after `kubectl` in the manual's first command that has this text."""
    return shlex.split(next(line for line in re.findall(r"^(?:\$ )?kubectl (.*)", MANUAL, re.M) if text in line))


def execute(container, *words, **options):
    return kubectl("exec", *OURS, "ds/perfrecd", "-c", container, "--", *words, **options)


def ctl(*words):
    return json.loads(execute("query", "perfrecd-ctl", "--json", *words).stdout)


def on_node(script):
    return kubectl("exec", "node", "--", "/bin/busybox", "nsenter", "-t1", "-m", "/bin/sh", "-ec", script).stdout


def our_pod():
    pods = [pod for pod in get(*OURS, "pods")["items"] if "deletionTimestamp" not in pod["metadata"]]
    return pods[0] if pods else {}


def recorder():
    return next((each for each in our_pod().get("status", {}).get("containerStatuses", ())
                 if each["name"] == "recorder"), collections.defaultdict(int))


def served(path):
    """By the pod's address, as Prometheus and the kubelet ask."""
    pod = our_pod()
    port = pod["metadata"]["annotations"]["prometheus.io/port"]
    return on_node(f"busybox nsenter -t1 -n busybox wget -qO- http://{pod['status']['podIP']}:{port}{path} 2>&1 || :")


def controller(kind, name, image, script):
    labels = {"app": name}
    pod = {"containers": [{"name": "app", "image": f"localhost/{image}:1",
                           "command": ["/bin/busybox", "sh", "-ec", script]}],
           "securityContext": {"runAsUser": 1000}, "automountServiceAccountToken": False,
           "restartPolicy": "Never" if kind == "Job" else "Always", "terminationGracePeriodSeconds": 1}
    return {"apiVersion": "batch/v1" if kind == "Job" else "apps/v1", "kind": kind,
            "metadata": {"name": name, "namespace": "shop"},
            "spec": {"template": {"metadata": {"labels": labels}, "spec": pod},
                     **({} if kind == "Job" else {"selector": {"matchLabels": labels}})}}


@pytest.fixture(scope="module", autouse=True)
def node_shell(deployed):
    apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "node"}, "spec": {
        "hostPID": True, "automountServiceAccountToken": False,
        "containers": [{"name": "shell", "image": "localhost/pause:1", "securityContext": {"privileged": True}}]}})
    kubectl("wait", "--for=condition=Ready", "--timeout=-1s", "pod/node")


@pytest.fixture(scope="module")
def pods():
    """Runs three workloads and deletes them. Gives the name that each one's pod had."""
    apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}})
    services = (("Deployment", "native", "/app/stacks 12 callback"),
                ("StatefulSet", "python", "python3 /app/split.py 20"))
    apply(*(controller(kind, name, name, f"{command}; echo finished; exec /bin/busybox sleep inf")
            for kind, name, command in services))
    for kind, name, _ in services:
        until(lambda: "finished" in kubectl("logs", "-n", "shop", f"{kind}/{name}", status=None).stdout, name)
    apply(controller("Job", "brief", "brief", "exec /app/brief 2 signal"))
    kubectl("wait", "-n", "shop", "--for=condition=Complete", "--timeout=-1s", "job/brief")
    names = {pod["metadata"]["labels"]["app"]: pod["metadata"]["name"] for pod in get("-n", "shop", "pods")["items"]}
    kubectl("delete", "-n", "shop", "deployment,statefulset,job", "--all", "--cascade=foreground")
    ctl("rotate", "system")
    return names


def stacks_of(name, *words):
    """Samples by stack, the outermost frame first."""
    rows = ctl("report", "system", "--by", "label:workload,stack", "--label", f"workload={name}", "--limit", 0,
               *words)["rows"]
    return collections.Counter({";".join(row["stack"].split(" < ")[::-1]): row["samples"] for row in rows})


def check_functions_and_stacks(*words):
    rows = ctl("report", "system", "--by", "label:workload,function", "--label", "namespace=shop", "--limit", 0,
               *words)["rows"]
    # An emulator takes interrupts so slowly that the kernel can come first.
    hottest = {row["label:workload"]: row["function"] for row in reversed(rows) if "kernel" not in row["binary"]}
    assert hottest == {"native": "spin", "python": "heavy", "brief": "spin"}
    for name, whole in STACKS.items():
        stacks = stacks_of(name, *words)
        hot = weight(stacks, rf"(^|;){hottest[name]}(;|$)")
        assert weight(stacks, whole) > max(200, 0.9 * hot), stacks.most_common(5)


def test_the_first_command_lists_the_workloads(pods):
    report = kubectl(*documented("--by label:workload")).stdout
    assert {"native", "python", "brief", "perfrecd"} <= set(report.split()) and f" from {NODE}" in report


def test_deleted_pods_have_their_labels(pods):
    keys = ("workload", "pod", "container_name", "image")
    rows = ctl("report", "system", "--by", ",".join(f"label:{key}" for key in keys), "--function", "main",
               "--children", "--label", "namespace=shop")["rows"]
    assert {tuple(row[f"label:{key}"] for key in keys) for row in rows} >= {
        (name, pod, "app", f"localhost/{name}:1") for name, pod in pods.items()}


def test_files_have_their_functions_and_whole_stacks(pods):
    check_functions_and_stacks("--no-history")


def test_stock_perf_reads_a_copy_of_the_files(pods, tmp_path):
    # The node's own large programs would take the emulator long to send.
    archive = execute("query", "sh", "-c", f"cd {STATE}; tar -c system/*.perf.data $(find .debug -type f -size -3000k)",
                      errors=None).stdout
    run("tar", "-xC", tmp_path, input=archive, errors=None)
    stacks = fold(perf_stacks(sealed_files(tmp_path / "system"), tmp_path / ".debug"))
    assert weight(stacks, "main;outer;by_callback;") > 200 and weight(stacks, "<module>;main;serve;heavy") > 200


def test_the_explorer_is_reached_through_a_forwarded_port_and_only_so(pods):
    port = free_port()
    serve, forward = ([word.replace("7777", str(port)) for word in documented(text) if word != "-it"]
                      for text in ("serve", "port-forward"))
    with running("serve.log", PROGRAMS / "kubectl", *kubectl_options(), *serve), \
            running("forward.log", PROGRAMS / "kubectl", *kubectl_options(), *forward):
        url = until(lambda: re.search(r"http://\S+", (WORK / "serve.log").read_text()), "serve")[0]
        until(lambda: "Forwarding" in (WORK / "forward.log").read_text(), "the forward")
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=300) as page:
            assert b"<html" in page.read().lower()
        listening = re.findall(r"^tcp.* (\S+:\d+) .*LISTEN", execute("query", "netstat", "-ltn").stdout, re.M)
        assert sorted(listening) == ["0.0.0.0:9477", f"127.0.0.1:{port}"]


def test_prometheus_reads_the_annotated_port():
    assert 'perfrecd_session_state{session="system",state="recording"} 1\n' in served("/metrics")


def test_nothing_falls_back_for_want_of_a_right(pods):
    status = ctl("status", "system")
    # An emulator on a busy host can miss any deadline.
    assert [each for each in status["fallbacks"] if "in time" not in each["effect"]] == []
    assert status["restarts"] == 0 and recorder()["restartCount"] == 0
    assert "[kernel.kallsyms]" in execute("query", "ls", f"{STATE}/.debug").stdout


def test_a_program_of_the_node_is_saved_after_it_and_its_parents_have_gone():
    ctl("pause", "system")
    worker = ctl("start", "--name", "chores", "-a", "-e", "cpu-clock", "--no-history")["worker_pid"]
    on_node(f"kill -STOP {worker}; ( ( ( ( {workload('frameless')} 0.5; : ); : ); : ); : ); kill -CONT {worker}")
    ctl("stop", "chores")
    ctl("resume", "system")
    rows = ctl("report", "chores", "--comm", "frameless", "--limit", 0)["rows"]
    names = {row["function"] for row in rows if row["binary"].endswith("frameless")}
    assert names and "[unknown]" not in names


def sealed_sums():
    return set(execute("query", "sh", "-c", f"md5sum {STATE}/system/*.perf.data").stdout.splitlines())


def await_recording():
    until(lambda: recorder()["ready"] and served("/readyz") == "ok\n", "the session")
    before = ctl("status", "system")["groups"][0]["samples"]
    until(lambda: ctl("status", "system")["groups"][0]["samples"] > before, "new samples")


def test_a_query_that_runs_out_of_memory_leaves_the_recorder_alone():
    worker = ctl("status", "system")["worker_pid"]
    assert execute("query", "dd", "if=/dev/zero", "of=/dev/null", "bs=1500M", "count=1", status=None).returncode
    until(lambda: [each["ready"] and each["restartCount"] for each in our_pod()["status"]["containerStatuses"]
                   if each["name"] == "query"] == [1], "the container for queries")
    assert ctl("status", "system")["worker_pid"] == worker


def test_a_kill_loses_no_sealed_file_and_the_session_comes_back(pods):
    before, restarts = sealed_sums(), recorder()["restartCount"]
    container = recorder()["containerID"].partition("://")[2]
    on_node(f"systemctl kill -s KILL cri-containerd-{container}.scope")
    until(lambda: recorder()["restartCount"] > restarts, "a new container")
    await_recording()
    assert before and before < sealed_sums()
    assert ctl("status", "system")["not_recorded_ns"] > 0
    execute("query", "perfrecd-ctl", "verify", f"{STATE}/system")


def test_summaries_alone_have_the_functions_and_whole_stacks(pods):
    execute("recorder", "perfrecd-ctl", "summarize", f"{STATE}/system")
    execute("recorder", "sh", "-c", f"mkdir {STATE}/.aside; mv {STATE}/system/*.perf.data {STATE}/.aside")
    check_functions_and_stacks()


def test_deleting_the_daemonset_seals_the_open_file_and_leaves_no_process():
    ctl("rotate", "system")
    open_file = ctl("status", "system")["open_file"]
    kubectl("delete", *OURS, "ds/perfrecd", "--cascade=foreground")
    files = on_node(f"ls {STATE}/system/*").split()
    assert open_file.removesuffix(".open") in files and not [name for name in files if name.endswith(".open")]
    assert "perfrecd" not in on_node("cat /proc/[0-9]*/comm || :")


def test_on_debians_setting_the_pod_is_not_ready_until_it_gets_what_its_log_asks_for():
    on_node("echo 3 >/proc/sys/kernel/perf_event_paranoid")
    kubectl("delete", *OURS, "ds/perfrecd", "--cascade=foreground", "--ignore-not-found")
    kubectl("apply", "-f", ROOT / "conf" / "kubernetes")
    until(lambda: "Add SYS_ADMIN" in kubectl(*documented("logs"), status=None).stdout, "the cure in the log")
    until(lambda: our_pod()["status"].get("podIP") and served("/livez") == "ok\n", "the probes' server")
    assert "503" in served("/readyz") and not recorder()["ready"]
    kubectl(*documented("SYS_ADMIN"))
    kubectl("rollout", "status", *OURS, "ds/perfrecd")
    await_recording()


def test_uploads_use_the_secret_and_go_under_the_nodes_name():
    config = ("[session-small]\nrun = -a -N --no-history -e cpu-clock -F 9 --rotate-time 5s\n"
              "[metrics]\nlisten = 0.0.0.0:9477\n"
              "[upload]\nendpoint = http://127.0.0.1:9000\nbucket = profiles\nmax-backoff = 2s\n"
              "keys-file = /etc/perfrecd/upload.keys\n")
    kubectl("patch", *OURS, "configmap/perfrecd", "-p", json.dumps({"data": {"perfrecd.conf": config}}))
    kubectl("create", "secret", "generic", *OURS, "perfrecd-keys",
            "--from-literal=upload.keys=aws_access_key_id = PODKEYID\naws_secret_access_key = podsecret\n")
    # In the old state directory, the earlier tests' files and binaries would go first.
    volumes = [{"name": "state", "hostPath": {"path": f"{STATE}-new"}}]
    kubectl("patch", *OURS, "ds/perfrecd", "-p", json.dumps({"spec": {"template": {"spec": {"volumes": volumes}}}}))
    kubectl("rollout", "status", *OURS, "ds/perfrecd")
    store = (ROOT / "tests" / "vm" / "guest" / "store").read_text()
    with running("store.log", PROGRAMS / "kubectl", *kubectl_options(), "exec", *OURS, "ds/perfrecd", "--",
                 "sh", "-c", 'cd /var/tmp; exec nc -ll -p 9000 -e sh -c "$0"', store):
        until(lambda: execute("query", "ls", f"/var/tmp/bucket/profiles/{NODE}/small", status=None).stdout, "a file")
    assert "Credential=PODKEYID/" in execute("query", "cat", "/var/tmp/headers").stdout
    assert "Landlock" not in kubectl(*documented("logs")).stdout

"""A cluster whose control plane runs on the host's loopback, and whose one node is a guest of the VM lab."""

import contextlib
import json
import shutil
import subprocess
import time

import lab
from frames import WORKLOADS
from harness import BUILD, ROOT, run, workload
from scraping import free_port

PROGRAMS = BUILD / "kubernetes" / "bin"
WORK = lab.LAB / "guests" / "kubernetes"
# The API server reaches a kubelet by its node's name.
NODE = "localhost"
# An address that exists only inside QEMU's network.
API_IN_GUEST = "10.0.2.100"
KEY, CERTIFICATE = "key.pem", "certificate.pem"
PATIENCE = 400

servers = {}


def kubectl(*words, **options):
    return run(PROGRAMS / "kubectl", *kubectl_options(), *words, timeout=PATIENCE, **options)


def kubectl_options():
    return ["--kubeconfig", WORK / "kubeconfig", "--cache-dir", WORK / "cache"]


def get(*words):
    return json.loads(kubectl("get", "-o", "json", *words).stdout)


def apply(*objects):
    kubectl("apply", "-f", "-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))


def until(condition, what):
    """As harness.wait_for(), for conditions that take a slow node some work to answer."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        for log, process in servers.items():
            assert process.poll() is None, f"{process.args[0]} has exited; see {WORK / log}"
        assert time.monotonic() < deadline, f"timed out waiting for {what}; the logs are in {WORK}\n" + \
            kubectl("get", "pods,events", "-A", status=None).stdout
        time.sleep(2)
    return result


@contextlib.contextmanager
def running(log, *words):
    with open(WORK / log, "w") as output, subprocess.Popen(
            list(map(str, words)), cwd=WORK, stdin=subprocess.DEVNULL, stdout=output, stderr=output) as process:
        servers[log] = process
        try:
            yield
        finally:
            del servers[log]
            process.kill()


def write_kubeconfig(name, server):
    (WORK / name).write_text(json.dumps({
        "apiVersion": "v1", "kind": "Config", "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": {"server": f"https://{server}", "certificate-authority": CERTIFICATE}}],
        "users": [{"name": "lab", "user": {"client-certificate": CERTIFICATE, "client-key": KEY}}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}]}))
    return WORK / name


def make_key():
    """One key and certificate are the authority, every server and every client."""
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-keyout", KEY, "-out", CERTIFICATE, "-subj", "/O=system:masters/CN=lab",
        "-addext", f"subjectAltName=DNS:{NODE},IP:127.0.0.1,IP:{API_IN_GUEST}", cwd=WORK)


def make_image(name, files=(), packages=()):
    """An image of BusyBox, Debian's packages and some files. It has the C library if one of them needs it."""
    guest, root = lab.Guest(name, packages=packages), WORK / "image"
    shutil.copytree(lab.debian_tree(guest), root, symlinks=True)
    for path, source in files:
        lab.place(root, path, source)
    if files and not packages:
        lab.add_libraries(guest, root, root)
    run(ROOT / "conf" / "image" / "pack", root, WORK / f"{name}.tar", f"localhost/{name}:1",
        "--cmd", "/bin/busybox sleep inf")
    shutil.rmtree(root)
    return WORK / f"{name}.tar"


def make_node(api_port, kubelet_port):
    """Gives the command that boots it."""
    (WORK / "kubelet.json").write_text(json.dumps({
        "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "cgroupDriver": "systemd",
        "port": kubelet_port, "tlsCertFile": CERTIFICATE, "tlsPrivateKeyFile": KEY,
        "authentication": {"x509": {"clientCAFile": CERTIFICATE}}, "makeIPTablesUtilChains": False,
        "clusterDNS": ["10.0.3.1"], "runtimeRequestTimeout": "10m",
        "crashLoopBackOff": {"maxContainerRestartPeriod": "2s"}, "featureGates": {"KubeletCrashLoopBackOffMax": True}}))
    # As many Go programs are.
    run("objcopy", "--remove-section", ".note.gnu.build-id", workload("stacks"), WORK / "brief")
    images = [BUILD / "perfrecd-image.tar", make_image("pause"),
              make_image("native", [("/app/stacks", workload("stacks"))]),
              make_image("brief", [("/app/brief", WORK / "brief")]),
              make_image("python", [("/app/split.py", WORKLOADS / "split.py")],
                         ("python3-minimal", "libpython3.11-stdlib"))]
    files = [("/usr/bin/kubelet", PROGRAMS / "kubelet"),
             ("/srv/kubeconfig", write_kubeconfig("node-kubeconfig", f"{API_IN_GUEST}:6443")),
             *((f"/srv/{name}", WORK / name) for name in ("kubelet.json", KEY, CERTIFICATE)),
             *((f"/srv/images/{image.name}", image) for image in images)]
    guest = lab.Guest("kubernetes", systemd=True, installed=False, memory=4096, seconds=7200, files=tuple(files),
                      packages=("containerd", "runc", "containernetworking-plugins", "apparmor", "dbus"))
    # With `restrict`, these two ports are the only ways in and out.
    nic = (f"user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:{kubelet_port}-:{kubelet_port},"
           f"guestfwd=tcp:{API_IN_GUEST}:6443-cmd:busybox nc 127.0.0.1 {api_port}")
    words = lab.prepare(guest, ["kubelet"], WORK, disk_size=16 << 30, threads="multi", nic=nic)
    run("/sbin/mkfs.ext4", "-q", "-E", "assume_storage_prezeroed=1", WORK / "disk")
    return words


@contextlib.contextmanager
def cluster():
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir(mode=0o700, parents=True)
    store, peers, api_port, kubelet_port = (free_port() for _ in range(4))
    store = f"https://127.0.0.1:{store}"
    make_key()
    client = ["--kubeconfig", write_kubeconfig("kubeconfig", f"127.0.0.1:{api_port}"), "--secure-port=0",
              "--leader-elect=false"]
    with contextlib.ExitStack() as stack:
        def start(program, *words):
            stack.enter_context(running(f"{program.name}.log", program, *words))

        stack.callback(run, "rm", "-rf", "disk", "initramfs", "etcd", cwd=WORK)
        stack.enter_context(running("qemu.log", *make_node(api_port, kubelet_port)))
        stack.enter_context(running(
            "etcd.log", "etcd", "--data-dir=etcd", f"--listen-client-urls={store}", f"--advertise-client-urls={store}",
            f"--listen-peer-urls=https://127.0.0.1:{peers}",
            *(f"--{side}{option}" for side in ("", "peer-") for option in (
                "client-cert-auth", f"cert-file={CERTIFICATE}", f"key-file={KEY}", f"trusted-ca-file={CERTIFICATE}"))))
        start(PROGRAMS / "kube-apiserver", f"--etcd-servers={store}", f"--secure-port={api_port}",
              "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
              "--service-account-issuer=lab", "--allow-privileged", "--authorization-mode=RBAC",
              *(f"--{option}={CERTIFICATE}" for option in (
                  "etcd-cafile", "etcd-certfile", "tls-cert-file", "client-ca-file", "kubelet-client-certificate",
                  "service-account-key-file")),
              *(f"--{option}={KEY}" for option in (
                  "etcd-keyfile", "tls-private-key-file", "kubelet-client-key", "service-account-signing-key-file")))
        until(lambda: kubectl("get", "--raw", "/readyz", status=None).stdout == "ok", "the API server")
        # It would take a node that is slow for one that is lost.
        start(PROGRAMS / "kube-controller-manager", *client, "--node-monitor-grace-period=1h")
        start(PROGRAMS / "kube-scheduler", *client)
        until(lambda: " Ready " in kubectl("get", "nodes").stdout, "the node")
        yield

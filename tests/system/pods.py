"""A node with no kubelet: the cgroups and files that one would make, which only the recorder's mount namespace has."""

import hashlib
import json
import uuid

import harness
from machines import in_namespace

SECRET = "hunter2-in-the-environment"
FOLDERS = ("run", "var/log", "var/lib")
TASKS = "run/containerd/io.containerd.runtime.v2.task/k8s.io"


class Container:
    def __init__(self, node, pod="web-7d4b9c8f6d-x7k2p", name="app", image="example.org/web:1", driver="systemd",
                 runtime="cri-containerd", namespace="shop"):
        self.node, self.pod, self.name, self.image, self.namespace = node, pod, name, image, namespace
        self.id = hashlib.sha256(f"{pod} {name}".encode()).hexdigest()
        self.uid = str(uuid.uuid5(uuid.NAMESPACE_DNS, pod))
        self.cgroup = node.cgroup / (
            f"kubepods/burstable/pod{self.uid}/{'crio-' * (runtime == 'crio')}{self.id}" if driver == "cgroupfs" else
            f"kubepods.slice/kubepods-pod{self.uid.replace('-', '_')}.slice/{runtime}-{self.id}.scope")
        self.config = node.root / (f"run/containers/storage/overlay-containers/{self.id}/userdata/config.json"
                                   if runtime == "crio" else f"{TASKS}/{self.id}/config.json")
        self.notes = {
            "io.kubernetes.pod.namespace": namespace, "io.kubernetes.pod.name": pod,
            "io.kubernetes.container.name": name, "io.kubernetes.cri-o.ImageName": image,
        } if runtime == "crio" else {
            "io.kubernetes.cri.sandbox-namespace": namespace, "io.kubernetes.cri.sandbox-name": pod,
            "io.kubernetes.cri.container-type": "container", "io.kubernetes.cri.container-name": name,
            "io.kubernetes.cri.image-name": image}

    def make_folder(self):
        folder = self.node.root / f"var/log/pods/{self.namespace}_{self.pod}_{self.uid}/{self.name}"
        folder.mkdir(parents=True)
        return self

    def write_config(self):
        self.config.parent.mkdir(parents=True, exist_ok=True)
        self.config.write_text(json.dumps({"process": {"env": [f"PASSWORD={SECRET}"]}, "annotations": self.notes}))
        return self

    def make_cgroup(self):
        self.cgroup.mkdir(parents=True)
        return self

    def link_log(self):
        link = self.node.root / f"var/log/containers/{self.pod}_{self.namespace}_{self.name}-{self.id}.log"
        link.symlink_to(f"/var/log/pods/{self.namespace}_{self.pod}_{self.uid}/{self.name}/0.log")
        return self

    def create(self):
        return self.make_folder().write_config().make_cgroup()

    def work(self, faults):
        """Takes so many page faults in hot_faults()."""
        harness.run("sh", "-c", 'echo 0 >"$0/cgroup.procs" && exec "$@"', self.cgroup, harness.workload("faults"),
                    "-n", faults)
        return self


class Node:
    def __init__(self, root, cgroup):
        self.root, self.cgroup = root, cgroup
        for folder in (*FOLDERS, "var/log/containers", "var/log/pods"):
            (root / folder).mkdir(parents=True)
        self.wrapper = in_namespace(" && ".join(f"mount -n --bind {root}/{folder} /{folder}" for folder in FOLDERS))

    def close(self):
        for path in sorted((path for path in self.cgroup.rglob("*") if path.is_dir()), reverse=True):
            path.rmdir()

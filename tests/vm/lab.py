"""Boots a guest from an initramfs, has it run scenarios, and takes back the files that they leave."""

import dataclasses
import hashlib
import json
import os
import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from harness import BUILD, ROOT, run, sealed_files

HERE = ROOT / "tests" / "vm"
LAB = BUILD / "vm"
JUDGES = {"perf-host": "perf", "perf-6.12": str(LAB / "perf" / "perf")}
TIME_LIMIT = 720

MACHINES = {
    "amd64": "qemu-system-x86_64 -M q35 -cpu qemu64",
    # The PMU counts instructions, and interrupts at the right one, only with icount.
    # On amd64 that option hangs Linux 6.1 at boot.
    "arm64": "qemu-system-aarch64 -M virt,gic-version=3 -cpu cortex-a57,pmu=on -icount shift=2",
}
CONSOLES = {"amd64": "ttyS0", "arm64": "ttyAMA0"}
SYSROOTS = {"amd64": Path("/"), "arm64": LAB / "sysroot-arm64"}
LIBRARY_DIRS = {"amd64": "usr/lib/x86_64-linux-gnu", "arm64": "usr/lib/aarch64-linux-gnu"}
LOADERS = {"amd64": "usr/lib64/ld-linux-x86-64.so.2", "arm64": "usr/lib/ld-linux-aarch64.so.1"}


@dataclasses.dataclass(frozen=True)
class Guest:
    name: str
    arch: str = "amd64"
    kernel: str = "6.12"
    cpus: int = 2
    memory: int = 1536  # MiB
    seconds: int = 360  # for each scenario
    systemd: bool = False
    installed: bool = True  # holds what `make install` gives
    packages: tuple = ()  # Debian's, by name or apt pattern; unpacked with their dependencies
    files: tuple = ()  # pairs of a path in the guest and a file of the host

    @property
    def build(self):
        return BUILD if self.arch == "amd64" else LAB / self.arch


def scenario(name, *guests):
    """Gives a test the Outcome of guest/NAME.sh as `out`, once for each guest."""
    return pytest.mark.parametrize("out", [(guest, name) for guest in guests], indirect=True,
                                   ids=[guest.name for guest in guests])


class Outcome:
    """The directory in which a scenario ran."""

    def __init__(self, guest, path):
        self.guest = guest
        self.path = path

    def text(self, name):
        return (self.path / name).read_text()

    def number(self, name):
        return int(self.text(name))

    def json(self, name):
        return json.loads(self.text(name))

    def fallbacks(self, name="status"):
        return {each["feature"]: each["effect"] for each in self.json(name)["fallbacks"]}

    def files(self, name="s"):
        files = sealed_files(self.path / name)
        assert files, f"no sealed file in {self.path / name}"
        return files

    def truth(self, name="truth"):
        """What the faults workload printed: {tid: (faults in hot_faults, faults in all)}."""
        rows = re.findall(r"^(\d+) (\d+) (\d+)$", self.text(name), re.M)
        assert rows, self.text(name)
        return {int(tid): (int(hot), int(every)) for tid, hot, every in rows}


def pack(directory, archive):
    names = run("find", ".", "-mindepth", 1, cwd=directory).stdout
    run("cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0", "-O", archive, input=names, cwd=directory)


_unpacking = threading.Lock()


def debian_tree(guest):
    """The guest's packages, unpacked. TREE.cpio holds the same."""
    packages = sorted({"busybox-static", *guest.packages, *(["systemd"] if guest.systemd else [])})
    tree = LAB / f"tree-{guest.arch}-{hashlib.sha256(repr(packages).encode()).hexdigest()[:8]}"
    with _unpacking:
        if not tree.with_suffix(".cpio").exists():
            run(HERE / "packages", LAB / "apt", guest.arch, "tree", tree, *packages, timeout=TIME_LIMIT)
            pack(tree, tree.with_suffix(".part"))
            tree.with_suffix(".part").rename(tree.with_suffix(".cpio"))
    return tree


def place(root, path, source):
    target = root / str(path).lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
    return target


def add_libraries(guest, root, tree):
    """Copies in the shared libraries that the programs in root need and the tree lacks."""
    sysroot = SYSROOTS[guest.arch]
    waiting = [path for path in root.rglob("*") if path.is_file() and os.access(path, os.X_OK)]
    needed = [LOADERS[guest.arch]]
    while waiting:
        dynamic = run("readelf", "-d", waiting.pop(), status=None, env={**os.environ, "LC_ALL": "C"})
        needed += [f"{LIBRARY_DIRS[guest.arch]}/{name}"
                   for name in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic.stdout)]
        while needed:
            path = needed.pop()
            if not os.path.lexists(root / path) and not os.path.lexists(tree / path):
                waiting.append(place(root, path, sysroot / path))


def make_initramfs(guest, scenarios, work):
    tree, root = debian_tree(guest), work / "root"
    shutil.copytree(HERE / "guest", root / "lab")
    shutil.copytree(LAB / f"linux-{guest.kernel}-{guest.arch}" / "modules", root / "lab" / "modules")
    if guest.arch != "amd64":
        for name in "perfrecd", "perfrecd-ctl", "perfrecd-metrics":
            place(root, f"/usr/local/bin/{name}", guest.build / name)
    elif guest.installed:
        shutil.copytree(LAB / "install", root, symlinks=True, dirs_exist_ok=True,
                        ignore=shutil.ignore_patterns("*.a", "include", "share"))
    # At the path that they have on the host, where perf then finds their symbols.
    workloads = guest.build / "tests" / "workloads"
    for name in ("faults", "stacks", *(("frameless", "turns", "waits", "leaks") if guest.arch == "amd64"
                                       else ("cycles",))):
        place(root, workloads / name, workloads / name)
    for path, source in guest.files:
        place(root, path, source)
    (root / "lab" / "settings").write_text(
        f"WORKLOADS='{workloads}'\nSCENARIOS='{' '.join(scenarios)}'\nTIME_LIMIT={guest.seconds}\n")
    add_libraries(guest, root, tree)
    for directory in (root, *filter(Path.is_dir, root.rglob("*"))):
        directory.chmod(0o755)

    pack(root, work / "root.cpio")
    with open(work / "initramfs", "wb") as initramfs:
        for archive in (tree.with_suffix(".cpio"), work / "root.cpio"):
            initramfs.write(archive.read_bytes())
    shutil.rmtree(root)
    (work / "root.cpio").unlink()
    return work / "initramfs"


def prepare(guest, scenarios, work, disk_size=1 << 30, threads="single", nic="none"):
    """Gives the command that boots the guest, from its directory `work`."""
    initramfs = make_initramfs(guest, scenarios, work)
    with open(work / "disk", "wb") as disk:
        disk.truncate(disk_size)

    # By default, one host thread for all CPUs: a thread each would swamp the host, at 64 above all.
    return [*MACHINES[guest.arch].split(), "-accel", f"tcg,thread={threads}", "-smp", guest.cpus, "-m", guest.memory,
            "-nodefaults", "-nic", nic, "-display", "none", "-no-reboot", "-serial", "file:console",
            "-drive", "file=disk,format=raw,if=virtio,cache=unsafe",
            "-kernel", LAB / f"linux-{guest.kernel}-{guest.arch}" / "vmlinuz", "-initrd", initramfs,
            "-append", f"console={CONSOLES[guest.arch]} quiet panic=-1 mitigations=off no_timer_check "
                       "cryptomgr.notests rdinit=/lab/init"]


def boot(guest, scenarios):
    """Gives the guest's directory, which holds its console and out/SCENARIO."""
    work = LAB / "guests" / guest.name
    shutil.rmtree(work, ignore_errors=True)
    (work / "out").mkdir(parents=True)
    words = prepare(guest, scenarios, work)
    try:
        run(*words, cwd=work, timeout=TIME_LIMIT)
    except subprocess.TimeoutExpired:
        pytest.fail(f"{guest.name} hung:\n{(work / 'console').read_text(errors='replace')}")
    run("tar", "-C", work / "out", "-xf", work / "disk", "--no-same-owner")
    (work / "initramfs").unlink()
    (work / "disk").unlink()
    return work

"""Recordings of hosts that do not exist, whose every count, time and name a test chooses."""

import perfdata_forms as forms

SECOND = 10**9
EPOCH = 1_772_373_600  # 2026-03-01 14:00:00 UTC
OSRELEASE, SAMPLE_TIME, CLOCK_DATA = 4, 21, 29
KSYMBOL, CGROUP = 17, 19
USER, KERNEL = 2**64 - 512, 2**64 - 128
PAGE = 0x1000


class Recording(forms.Form):
    """One process, sampled with {page-faults,minor-faults}:S. Times are seconds from EPOCH.

    No file has the symbols, so a frame called x is a map of /made-up/x, and is shown as [x].
    """

    context = USER
    cgroup = 7

    def __init__(self, host="alpha", comm=b"worker", pid=4100, uptime=100, release="6.1.0",
                 fields=("IDENTIFIER", "IP", "TID", "TIME", "PERIOD", "READ", "CALLCHAIN"), labels=None, events=None):
        super().__init__(fields=fields)
        self.host, self.pid, self.uptime, self.release = host, pid, uptime, release
        self.labels, self.events = labels or {}, events or self.events
        self.sums, self.maps, self.times, self.override = [0, 0], {}, [], {}
        self.written = [self.sideband(forms.COMM, self.task() + forms.padded(comm + b"\0"))]

    def task(self):
        return self.pack("II", self.pid, self.pid)

    def parts(self, time, event):
        return {**super().parts(time, event), "TID": self.task(), "CGROUP": self.pack("Q", self.cgroup), **self.override}

    def address(self, name):
        if name not in self.maps:
            self.maps[name] = 0x400000 + PAGE * len(self.maps)
            area = self.pack("QQQIIQQII", self.maps[name], PAGE, 0, 8, 1, len(self.maps), 0, 5, 2)
            path = forms.padded(b"/made-up/" + name.encode() + b"\0")
            self.written.append(self.sideband(forms.MMAP2, self.task() + area + path))
        return self.maps[name] + 16

    def clock(self, when):
        return round((self.uptime + when) * SECOND)

    def hit(self, when, stack, counts=(1, 1), in_kernel=None, event=0):
        """stack is "root;...;leaf". in_kernel is an address to put on top of it. event takes the sample."""
        chain = [self.context, *(self.address(name) for name in reversed(stack.split(";")))]
        chain = [KERNEL, in_kernel, *chain] if in_kernel else chain
        self.sums = [total + count for total, count in zip(self.sums, counts)]
        self.override = dict(
            IP=self.pack("Q", chain[1]), CALLCHAIN=self.pack(f"{len(chain) + 1}Q", len(chain), *chain),
            READ=self.pack("7Q", 2, self.sums[0], self.sums[0], self.sums[0], 11, self.sums[1], 12))
        self.times.append(self.clock(when))
        mode = 1 if chain[0] == KERNEL else 2
        self.written.append(self.record(forms.SAMPLE, self.sample(self.times[-1], event)[8:], mode))
        return self

    def hit_apart(self, when, stack, counts):
        """A sample of each event that has a count, as when members sample for themselves."""
        for event, count in enumerate(counts):
            if count:
                self.hit(when, stack, (count * (event == 0), count * (event == 1)), event=event)
        return self

    def lose(self, when, count):
        self.written.append(self.sideband(forms.LOST_SAMPLES, self.pack("Q", count), self.clock(when)))
        return self

    def kernel_at(self, start):
        body = self.pack("iIQQQ", -1, 0, start, 1 << 24, start) + forms.padded(b"[kernel.kallsyms]_text\0")
        self.written.append(self.record(forms.MMAP, self.sideband(forms.MMAP, body)[8:], 1))
        return self

    def named(self, comm):
        self.written.append(self.sideband(forms.COMM, self.task() + forms.padded(comm.encode() + b"\0")))
        return self

    def in_cgroup(self, path, number=7):
        self.cgroup = number
        self.written.append(self.sideband(CGROUP, self.pack("Q", number) + forms.padded(path.encode() + b"\0")))
        return self

    def in_pod(self, number, namespace, workload, image="app:1"):
        """In the one container of a pod that no other number has."""
        path = f"/kubepods.slice/kubepods-pod{number:032x}.slice/cri-containerd-{number:012x}{0:052}.scope"
        return self.in_cgroup(path, number).of_pod(namespace, workload, image)

    def of_pod(self, namespace, workload, image="app:1"):
        """Labels the cgroup in hand."""
        number = self.cgroup
        labels = f"container_name=app\nimage={image}\nnamespace={namespace}\npod={workload}-{number}\n"
        text = forms.padded(f"{labels}workload={workload}\n\0".encode())
        self.written.append(self.sideband(CGROUP, self.pack("Q", number | 1 << 63) + text))
        return self

    def save(self, path):
        features = {
            **self.features(), forms.HOSTNAME: self.string(self.host), OSRELEASE: self.string(self.release),
            CLOCK_DATA: self.pack("IIQQ", 1, 1, EPOCH * SECOND, self.clock(0)),
            SAMPLE_TIME: self.pack("QQ", self.times[0], self.times[-1])}
        words = ["perf", "record", *(f"# label {key}={value}" for key, value in self.labels.items())]
        features[forms.CMDLINE] = self.pack("I", len(words)) + b"".join(map(self.string, words))
        path.write_bytes(self.file(self.written, features))
        return path


class Named(Recording):
    """A frame called x is the function x. The file names it itself, as it does the kernel's generated code."""

    context = KERNEL

    def address(self, name):
        if name not in self.maps:
            self.maps[name] = 0xFFFFFFFFC0000000 + PAGE * len(self.maps)
            body = self.pack("QIHH", self.maps[name], PAGE, 1, 0) + forms.padded(name.encode() + b"\0")
            self.written.append(self.sideband(KSYMBOL, body))
        return self.maps[name] + 16

"""What a disk holds after a power cut, worked out from the journal of tests/preload/weak_disk.c."""

import io
import os

SECTOR = 512


def entries(journal):
    stream = io.BytesIO(journal.read_bytes() if journal.exists() else b"")
    for line in stream:
        *words, size = line.decode().split()
        yield (*words, stream.read(int(size)))


class Node:
    """A file or directory: what is synced, and the changes since."""

    def __init__(self, empty):
        self.synced, self.cached, self.pending, self.dropped = empty, empty, [], []

    def change(self, how):
        self.cached = how(self.cached)
        self.pending += [*self.dropped, how]
        self.dropped = []

    def sync(self, works):
        """One that fails forgets the changes. A directory is one block, which its next change writes whole."""
        self.synced = self.after_cut(lambda _: works)
        if not works and isinstance(self.synced, dict):
            self.dropped += self.pending
        self.pending = []

    def after_cut(self, survives):
        content = self.synced
        for how in self.pending:
            content = how(content) if survives(self) else content
        return content


def written(offset, data):
    return lambda old: old[:offset].ljust(offset, b"\0") + data + old[offset + len(data):]


def relinked(gone, name=None, node=None):
    return lambda old: {**{k: v for k, v in old.items() if k != gone}, **({name: node} if name else {})}


class Disk:
    def __init__(self, root):
        self.nodes = {str(root): Node({})}
        self.root = self.nodes[str(root)]
        self.deleted = {}  # the contents of sealed files, by name

    def _link(self, path, node, gone=None):
        self.nodes[path] = node
        self.nodes[os.path.dirname(path)].change(relinked(gone, os.path.basename(path), node))

    def apply(self, kind, path, *more):
        """Takes an entry of the journal, and says whether it changed anything."""
        path = os.path.normpath(path)
        node, name = self.nodes.get(path), os.path.basename(path)
        if kind in ("create", "mkdir") and not node:
            self._link(path, Node(b"" if kind == "create" else {}))
        elif not node:
            return False
        elif kind == "write":
            offset, data = int(more[0]), more[1]
            edges = [0, *range(SECTOR - offset % SECTOR, len(data), SECTOR), len(data)]
            for start, end in zip(edges, edges[1:]):
                node.change(written(offset + start, data[start:end]))
        elif kind == "truncate":
            node.change(lambda old: old[:int(more[0])].ljust(int(more[0]), b"\0"))
        elif kind in ("sync", "drop"):
            node.sync(kind == "sync")
        elif kind == "rename":
            self._link(more[0], self.nodes.pop(path), name)
        elif kind == "unlink":
            if name.endswith(".perf.data"):
                self.deleted[name] = node.cached
            del self.nodes[path]
            self.nodes[os.path.dirname(path)].change(relinked(name))
        return True

    def play(self, journal):
        for entry in entries(journal):
            self.apply(*entry)
        return self

    def after_cut(self, directory, survives=lambda node: False):
        """{name: content} of the recordings in a directory. survives() judges each unsynced change."""
        found = self.root.after_cut(survives).get(directory)
        files = found.after_cut(survives) if found else {}
        return {name: node.after_cut(survives) for name, node in files.items() if ".perf.data" in name}

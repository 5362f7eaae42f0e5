"""Call chains, as stock perf reads them."""

import collections
import re

from harness import perf

Frame = collections.namedtuple("Frame", "address symbol binary")
FRAME_LINE = re.compile(r"\s*([0-9a-f]+) (.*) \((.*)\)")
TRUNCATED = "[truncated]"


def user_chains(files, *before, comm=None):
    """The user frames of each sample that has any, the root first. before goes ahead of `script`."""
    chains = []
    for path in files:
        text = perf(*before, "script", "-i", path, "--max-stack", 2000, "--no-inline", "-F", "tid,ip,sym,dso",
                    *(("--comms", comm) if comm else ()), timeout=600).stdout
        for sample in text.split("\n\n"):
            frames = [Frame(int(m[1], 16), m[2].partition("@@")[0], m[3])
                      for m in map(FRAME_LINE.fullmatch, sample.strip().splitlines()[1:]) if m]
            if user := [frame for frame in reversed(frames) if frame.address < 1 << 63]:
                chains.append(user)
    return chains


def is_cut(chain):
    return chain[0].binary == TRUNCATED


def folded(chains):
    return [";".join(TRUNCATED if frame.binary == TRUNCATED else frame.symbol for frame in chain) for chain in chains]


def share(stacks, pattern):
    return sum(bool(re.search(pattern, stack)) for stack in stacks) / len(stacks)

"""Spends as much CPU time on a BPF map of its own as before it, and after: bpf_work.py SECONDS

At the end it prints all its CPU time.
"""
import ctypes
import os
import struct
import sys
import time

MAP_CREATE, MAP_UPDATE_BATCH, HASH, ENTRIES = 0, 26, 1, 2000
SYS_BPF = {"x86_64": 321, "aarch64": 280}[os.uname().machine]
syscall = ctypes.CDLL(None).syscall
keys = (ctypes.c_int * ENTRIES)(*range(ENTRIES))


def bpf(command, attr):
    result = syscall(SYS_BPF, command, ctypes.create_string_buffer(attr), len(attr))
    assert result >= 0
    return result


def before(until):
    while time.thread_time() < until:
        sum(range(10000))


def in_bpf(until):
    while time.thread_time() < until:
        bpf(MAP_UPDATE_BATCH, struct.pack("4Q2I", 0, 0, *[ctypes.addressof(keys)] * 2, ENTRIES, table))


def outside(until):
    while time.thread_time() < until:
        sum(range(10000))


# This gives a recorder time to see that an interpreter has started.
before(time.thread_time() + float(sys.argv[1]))
table = bpf(MAP_CREATE, struct.pack("4I", HASH, 4, 4, ENTRIES))
# In short turns, so that a busy host treats both alike.
spent = {in_bpf: 0, outside: 0}
for turn in range(1, 101):
    for part in spent:
        began = time.thread_time()
        part(began + float(sys.argv[1]) * turn / 100 - spent[part])
        spent[part] += time.thread_time() - began
print(time.thread_time())

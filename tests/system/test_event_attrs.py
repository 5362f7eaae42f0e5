"""What --dry-run plans for an event list, against what stock perf opens for the same words."""

import concurrent.futures
import json
import platform
import shlex
import struct

import pytest

from harness import perf
from machines import Machine

FLAGS = {"pinned": 2, "exclusive": 3, "exclude_user": 4, "exclude_kernel": 5, "exclude_hv": 6,
         "exclude_idle": 7, "freq": 10, "exclude_host": 19, "exclude_guest": 20,
         "exclude_callchain_kernel": 21, "exclude_callchain_user": 22}
WORDS = ("type config sample_period sample_type config1 config2 bp_type branch_sample_type "
         "sample_regs_user sample_stack_user sample_max_stack").split()
FIELDS = (*WORDS, *FLAGS, "precise_ip")
ADDR, READ, PERIOD, WEIGHT, DATA_SRC, WEIGHT_STRUCT = (1 << bit for bit in (3, 4, 8, 14, 15, 24))
PLAIN = 0x87 | PERIOD
DWARF = PLAIN | 0x3020
ID_BITS = 1 << 6 | 1 << 9 | 1 << 16

# After "==" come the words for perf, where it does not take ours.
AGREE = {
    "intel": """
        -e cycles
        -e cycles:u,instructions:k,branches:h,branch-misses:uk
        -e cycles:G,cycles:H,cycles:GH,cycles:I
        -e cycles:p,cycles:upp,cycles:kppp
        -e cycles:P
        -e cycles:D,instructions:e
        -e cpu-cycles,cache-references,cache-misses,bus-cycles,ref-cycles -c 5000
        -e stalled-cycles-frontend,idle-cycles-backend -F 250
        -e L1-dcache-load-misses,L1-icache-loads,LLC-stores,dTLB-prefetch-misses
        -e iTLB-load-misses,branch-loads,node-store-misses,l1d-read-miss
        -e cpu-clock,task-clock,faults,cs,migrations,minor-faults,major-faults
        -e '{cycles,instructions}'
        -e '{cycles,cache-misses}:S' -c 9999
        -e '{cycles,instructions,page-faults}:Su' -c 10000
        -e '{cycles:S,instructions:S}' -c 9999
        -e '{cycles:u,instructions:k}'
        -e '{cycles,instructions}:D'
        -e '{cycles,instructions}:W'
        -e '{cycles,instructions}:H'
        -e '{cycles:p,instructions}:p'
        -e '{cycles,instructions}:S,{branches,branch-misses}:S,cs' -c 9999
        -e 'label{cycles,instructions}' -e cpu-clock
        -e '{cycles:k,instructions}:u'
        -e '{cycles,instructions}:Sp' -g -c 9999
        -e '{cycles,instructions}:S' -b -c 9999
        -e '{cycles,instructions/period=50/}:S'
        -e '{slots,cycles,topdown-retiring}:S' -c 9999
        -e ' < CYCLES , Cache-Misses > : s ' -c 9999 == -e '{cycles,cache-misses}:S' -c 9999
        -e 'CPU / Event = 0XCD , UMASK=1 / U' == -e cpu/event=0xcd,umask=1/u
        -e cycles --all-user
        -e cycles --all-kernel
        -e r1a8,rc0:u,r5300c0:kp
        -e cpu/event=0xcd,umask=0x1/
        -e cpu/event=205,umask=1,ldlat=30/pp
        -e cpu/event=0xa8,umask=0x1,cmask=1,inv,edge/u
        -e cpu/event=0xb7,umask=0x1,offcore_rsp=0x3fbc008fff/
        -e cpu/config=0x1cd,config1=7,config2=9/
        -e cpu/r1a8/,cpu/r0x1a8/k
        -e cpu/mem-loads/,cpu/mem-stores/P
        -e mem-loads,mem-stores:u
        -e cpu/MEM-LOADS/
        -e cpu/event=mem-stores/
        -e cpu/cpu-cycles,cmask=2/,cpu/instructions/k
        -e '{cpu/mem-loads-aux/,cpu/event=0xcd,umask=0x1/}:S'
        -e '{cpu/mem-loads-aux/,cpu/mem-loads/pp}:S' -d
        -e '{cycles,msr/tsc/,msr/aperf/}:S' -c 9999
        -e cpu/event=0x3c,period=20000/,cpu/event=0x3c,freq=50/ -c 7
        -e cycles/period=1000/,instructions/freq=500/u,cs/period=3/
        -e "cpu/event=0xc0,name='retired.all'/,cycles/name=tick/"
        -e cycles/call-graph=fp/,instructions/call-graph=no/ -g
        -e cycles/max-stack=9/
        -e cycles -g --user-callchains
        -e cycles --call-graph fp,16 --kernel-callchains
        -e cycles --call-graph lbr
        -e cycles/call-graph=lbr/u
        -e cycles -b
        -e cycles -j any_call,any_ret,u
        -e cycles -j cond,k,save_type
        -e cpu/event=0xc4,branch_type=ind_call/
        -e cycles:pp -d --phys-data --data-page-size --code-page-size
        -e cycles --sample-cpu -R -c 1
        -e inst_retired.any_p,br_misp_retired.all_branches:u -c 9999
        -e MEM_LOAD_RETIRED.L3_MISS:pp,cycle_activity.stalls_l3_miss -c 9999
        -e cpu/br_inst_retired.near_call,cmask=1/ -c 9999
        -e mem:0x1000
        -e mem:0x1000:w,mem:4104/8:rw:u
        -e mem:0x1000/2:w,mem:0x2000:x
        -e sched:sched_switch
        -e sched:sched_switch,sched:sched_waking:k -c 10
        -e sched:sched_switch/period=5/ == -e sched:sched_switch -c 5
        -e 'sched:sched_process_e[x]??'
        -e '{sched:sched_switch,cpu-clock}:S'
        -e sched:sched_switch -F 100 -g
    """,
    "hybrid": """
        -e cycles
        -e cycles:u,LLC-load-misses
        -e '{cycles,branches}:S' -c 9 == -c 9 -e '{cpu_core/cycles/,cpu_core/branches/}:S' \
            -e '{cpu_atom/cycles/,cpu_atom/branches/}:S'
        -e r1a8
        -e slots
        -e cpu_atom/cycles/,cpu_core/branches/k
        -e cpu_core/event=0xcd,umask=0x1/,cpu_atom/event=0xd0,umask=0x5/
        -e '{cpu_core/mem-loads-aux/,cpu_core/mem-loads/}:S'
        -e mem-stores
        -e page-faults
    """,
    "amd": """
        -e cpu/event=0x28f,umask=0x3/
        -e cpu/event=0xfff,cmask=255,inv/u
        -e retired_instructions -c 9999 == -e ex_ret_instr -c 9999
        -e ibs_op//
        -e ibs_op/cnt_ctl=1,l3missonly=1/,ibs_fetch/rand_en=1/ -c 65536
        -e '{cpu/cpu-cycles/,cpu/cache-misses/}:S' -c 9999
    """,
    "arm64": """
        -e cycles,r11
        -e armv8_pmuv3_0/cpu_cycles/,inst_retired:u
        -e armv8_pmuv3_0/event=0x4004,long,threshold=300/
        -e '{cpu_cycles,l1d_cache_refill}:S' -c 9999
    """,
    "big-little": """
        -e armv8_cortex_a76/inst_retired/
        -e l1d_cache_refill
    """,
}

# What docs/events.md gives reasons for, as {field: (perf's, ours)} of the first event.
DIFFER = {
    "-e cpu/mem-loads,ldlat=12/": {"config1": (12 | 3, 12)},
    "-e cycles:pp -W": {"sample_type": (PLAIN | WEIGHT_STRUCT, PLAIN | WEIGHT)},
    "-e cycles --call-graph dwarf": {"sample_type": (DWARF | ADDR | DATA_SRC, DWARF)},
    "-e cycles/call-graph=dwarf,stack-size=1024/": {"sample_type": (DWARF | ADDR | DATA_SRC, DWARF)},
    "-e cycles:S": {"sample_type": (PLAIN | READ, PLAIN)},
    "-e '{cpu/mem-loads-aux/,cpu/mem-loads/pp}'":
        {"freq": (1, 0), "sample_period": ("default", 0), "sample_type": (PLAIN, PLAIN & ~PERIOD)},
    "-e inst_retired.any_p":
        {"freq": (0, 1), "sample_period": (2000003, "default"), "sample_type": (PLAIN & ~PERIOD, PLAIN)},
}
CASES = [(name, line.strip(), {}) for name, lines in AGREE.items() for line in lines.strip().splitlines()]
CASES += [("intel", line, {(0, 0, field): pair for field, pair in fields.items()})
          for line, fields in DIFFER.items()]
# At a frequency, a member samples as its leader does.
CASES += [("intel", "-e '{cycles,cache-misses}:S'",
           {(0, 1, "freq"): (0, 1), (0, 1, "sample_period"): (0, "default"),
            (0, 1, "sample_type"): (PLAIN & ~PERIOD | READ, PLAIN | READ)})]


def unpack(attr):
    kind, _, config, period, sample_type, _, flags, _, *rest = struct.unpack_from("=IIQQQQQIIQQQQIiQIH", attr)
    bp_type, config1, config2, branches, registers, stack, _, _, _, frames = rest
    words = (kind, config, period, sample_type, config1, config2, bp_type, branches, registers, stack, frames)
    return {**dict(zip(WORDS, words)), **{name: flags >> bit & 1 for name, bit in FLAGS.items()},
            "precise_ip": flags >> 15 & 3}


def comparable(attr):
    """Without the differences that hold for every event."""
    attr = {name: int(str(attr.get(name, 0)), 0) for name in FIELDS}
    attr["sample_type"] &= ~ID_BITS & ~(0 if attr["freq"] else PERIOD)
    if attr["freq"] and attr["sample_period"] == 99:
        attr["sample_period"] = "default"
    return attr


def opened_by_perf(machine, words):
    """[(CPUs, attrs)] for each group."""
    machine.perf("record", "-o", "/dev/null", "-BN", "--no-bpf-event", "--synth=no", "-m", 1, "--sample-cpu",
                 *words, "--", "true")
    events, groups = {}, {}
    for fd, leader, cpu, attr in map(str.split, machine.opened.read_text().splitlines()):
        attr = comparable(unpack(bytes.fromhex(attr)))
        if attr["freq"] and attr["sample_period"] == 4000:
            attr["sample_period"] = "default"
        if (attr["type"], attr["config"]) != (1, 9):
            events.setdefault(fd if leader == "-1" else leader, (int(cpu), []))[1].append(attr)
    for cpu, attrs in events.values():
        groups.setdefault(json.dumps(attrs), set()).add(cpu)
    return [(cpus & {0, 1}, json.loads(attrs)) for attrs, cpus in groups.items()]


def planned(machine, words):
    plan = json.loads(machine.ctl("record", "--dry-run", "--json", *words, "--", "true").stdout)
    groups = []
    for group in plan["groups"]:
        attrs = [event["attr"] for event in group["events"]]
        for attr in attrs:
            for name, same in (("sample_freq", "sample_period"), ("bp_addr", "config1"), ("bp_len", "config2")):
                attr[same] = attr.get(name, attr.get(same, 0))
        groups.append((set(group["cpus"] or (0, 1)), [comparable(attr) for attr in attrs]))
    return [group for i, group in enumerate(groups) if group not in groups[:i]]


def differences(machine, line):
    """{(group, event, field): (perf's, ours)}"""
    own_words, _, perf_words = line.partition("==")
    theirs, ours = (sorted(groups, key=lambda g: (sorted(g[0]), g[1][0]["config"])) for groups in (
        opened_by_perf(machine, shlex.split(perf_words or line)), planned(machine, shlex.split(own_words))))
    assert theirs and [(cpus, len(attrs)) for cpus, attrs in ours] == [(c, len(a)) for c, a in theirs]
    return {(g, e, field): (a[field], b[field])
            for g, ((_, perfs), (_, own)) in enumerate(zip(theirs, ours))
            for e, (a, b) in enumerate(zip(perfs, own)) for field in FIELDS if a[field] != b[field]}


@pytest.fixture(scope="module")
def results(request, tmp_path_factory):
    """Runs the chosen cases side by side, since each mostly waits for the kernel."""
    if platform.machine() != "x86_64" or " 6.1." not in perf("version").stdout:
        pytest.skip("the differences are listed for perf 6.1 on x86-64")
    chosen = [(item.callspec.params["name"], item.callspec.params["line"])
              for item in request.session.items if item.module is request.module]
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        yield {(name, line): pool.submit(differences, Machine(name, tmp_path_factory.mktemp(name)), line)
               for name, line in chosen}


@pytest.mark.parametrize("name, line, expected", CASES, ids=[f"{name} {line}" for name, line, _ in CASES])
def test_the_attrs_are_perfs(results, name, line, expected):
    assert results[name, line].result() == expected

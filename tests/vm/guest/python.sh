#!/bin/sh
# Python's frames, on each kernel and machine.

perfrecd-ctl record --json --call-graph auto -e cpu-clock -F 199 -o s -- \
	python3 /srv/split.py 6 threads >output

# A tracepoint takes no such program. Its session goes on, and says so.
mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing
perfrecd-ctl record --json --call-graph auto -e sched:sched_switch -o traced -- \
	python3 -S -c 'import time; [time.sleep(0.05) for _ in range(60)]' >traced.status

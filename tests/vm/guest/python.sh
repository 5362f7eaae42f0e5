#!/bin/sh
# Python's frames, on each kernel and machine.

perfrecd-ctl record --json --call-graph auto -e cpu-clock -F 199 -o s -- \
	python3 /srv/split.py 6 threads >output
perfrecd-ctl record --call-graph auto -e cpu-clock -F 199 -o php -- php8.2 -n /srv/split.php 5 >php.output

mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing
# With ftrace off there is no hook, and the program goes on the events.
for hook in 0 1; do
	echo $hook >/proc/sys/kernel/ftrace_enabled
	perfrecd-ctl record --json --call-graph auto -e cpu-clock -F 199 -o busy-$hook -- \
		sh -c 'python3 /srv/bpf_work.py 2; :' >busy-$hook.status
	perfrecd-ctl record --json --call-graph auto -e sched:sched_switch --memory -o traced-$hook -- \
		python3 -S -c 'import time; [time.sleep(0.05) or b"x" * 2**18 for _ in range(160)]' \
		>traced-$hook.status
done

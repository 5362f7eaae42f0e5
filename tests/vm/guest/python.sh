#!/bin/sh
# Python's and PHP's frames, on each kernel and machine.

perfrecd-ctl record --json --call-graph auto -e cpu-clock -F 199 -o s -- \
	python3 /srv/split.py 6 threads >output

# In emulation, the program takes seconds to load.
cat >/tmp/nap.php <<'END'
<?php for ($i = 0; $i < 40; $i++) { usleep(100000); for ($j = 0; $j < 20000; $j++); }
END
perfrecd-ctl record --call-graph auto -e cpu-clock -F 199 -o php -- \
	php8.2 -n -d auto_prepend_file=/tmp/nap.php /srv/split.php 1.5 >php.output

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

#!/bin/sh
# Two services under a host-wide session of cycles, and then of groups that take turns on the PMU.
mount -t cgroup2 none /sys/fs/cgroup
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
ifconfig lo up
echo '[metrics]' >config
export PERFRECD_SOCKET=/run/control
perfrecd --config config --socket $PERFRECD_SOCKET --state-dir "$PWD" 2>log &
daemon=$!
export daemon
await wget -qO /dev/null http://127.0.0.1:9477/metrics

serve() (
	mkdir "/sys/fs/cgroup/$1"
	echo 0 >"/sys/fs/cgroup/$1/cgroup.procs"
	exec "$WORKLOADS/cycles" "$2" uncounted
)

measure() {
	name=$1
	shift
	ctl start --name "$name" -a -N --no-history -F 499 "$@"
	serve "$name-large.service" 200000000 &
	serve "$name-small.service" 70000000
	wait $!
	ctl stop "$name"
	for unit in "$name-large.service" "$name-small.service"; do
		sed -n 's/^usage_usec //p' "/sys/fs/cgroup/$unit/cpu.stat" >"$unit"
	done
}

four=instructions,instructions,instructions,instructions
measure alone -e '{cycles,instructions}:S'
measure turns -e "{cycles,$four}:S" -e "{cycles,$four}:S"
ctl report turns --by label:unit --event cpu-time,cycles,instructions >turns.report
wget -qO page http://127.0.0.1:9477/metrics

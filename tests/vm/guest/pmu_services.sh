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
	name=$1 length=$2
	shift 2
	ctl start --name "$name" -a -N --no-history -F 499 "$@"
	serve "$name-large.service" $((200000000 * length)) &
	serve "$name-small.service" $((70000000 * length))
	wait $!
	ctl stop "$name"
	for unit in "$name-large.service" "$name-small.service"; do
		sed -n 's/^usage_usec //p' "/sys/fs/cgroup/$unit/cpu.stat" >"$unit"
	done
}

four=instructions,instructions,instructions,instructions
measure alone 1 -e '{cycles,instructions}:S'
measure turns 1 -e "{cycles,$four}:S" -e "{cycles,$four}:S"
echo 7 | tee /sys/bus/event_source/devices/armv8*/perf_event_mux_interval_ms
measure apart 4 -e "{cycles,$four}:S" -e "{cycles,$four}:S"
ctl report turns --by label:unit --event cpu-time,cycles,instructions >turns.report
wget -qO page http://127.0.0.1:9477/metrics

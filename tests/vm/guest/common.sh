#!/bin/sh
# What every scenario may call. A scenario ends at its first failing command.

GROUP='{page-faults,minor-faults}:S'
FAULTS=$WORKLOADS/faults
export GROUP FAULTS
trap clean_up EXIT

clean_up() {
	[ -z "${daemon-}" ] || { kill "$daemon" && wait "$daemon"; }
	[ -z "${held-}" ] || kill "$held" 2>/dev/null || :
}

ctl() {
	perfrecd-ctl --json "$@"
}

# Repeats a command until it succeeds, for a minute or more.
await() (
	set +x
	for _ in $(seq 600); do
		! "$@" || return 0
		sleep 0.1
	done
	echo "timed out waiting for: $*" >&2
	return 1
)

# A daemon whose state directory is the scenario's, and whose log is ./log.
launch() {
	export PERFRECD_SOCKET=/run/control
	perfrecd --config /dev/null --socket $PERFRECD_SOCKET --state-dir "$PWD" 2>log &
	daemon=$!
	await perfrecd-ctl status
}

# Starts the faults workload, as $held. It starts no task until `go`, and prints to ./truth.
hold() {
	rm -f /run/gate truth
	mkfifo /run/gate
	"$FAULTS" -w "$@" </run/gate >truth &
	held=$!
	exec 3>/run/gate
	await grep -qs ready truth
}

go() {
	echo >&3
	await grep -q 'done' truth
}

# A v1 hierarchy outlives its mount if a deleted cgroup was still dying then. Another umount ends it.
leave_cgroup_v1() {
	grep -q '^perf_event.0' /proc/cgroups && return
	mount -t cgroup -o perf_event none /sys/fs/cgroup && umount /sys/fs/cgroup
	return 1
}

set_online() {
	echo "$2" >"/sys/devices/system/cpu/cpu$1/online"
}

move_faults_to() {
	for pid in $(pidof faults); do
		for task in "/proc/$pid/task"/*; do
			taskset -pc "$1" "${task##*/}"
		done
	done
}

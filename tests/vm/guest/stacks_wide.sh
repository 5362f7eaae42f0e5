#!/bin/sh
# --call-graph auto on a cgroup that keeps CPUs busy, with a recorder that stalls, and how much the
# rings of all CPUs take. One host thread emulates them all, so more would starve the recorder.
await leave_cgroup_v1
mount -t cgroup2 none /sys/fs/cgroup
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/busy
launch
ctl start --name s -N -e cpu-clock -F 99 --call-graph auto --cgroup busy >started
worker=$(sed -n 's/.*"worker_pid": *\([0-9]*\).*/\1/p' started)
grep perf_event "/proc/$worker/maps" >maps

work() {
	taskset -c "$1" sh -c "echo \$\$ >/sys/fs/cgroup/busy/cgroup.procs && exec $WORKLOADS/stacks $2 callback"
}

# Alone at first, so that the unwind tables are made in time.
work 63 2
works=
for cpu in $(seq 7 8 63); do
	work "$cpu" 6 &
	works="$works $!"
done
# To start a sleep would take the emulator over a second.
mkfifo /run/silent
for _ in 1 2 3; do
	sleep 1
	kill -STOP "$worker"
	# shellcheck disable=SC3045 # busybox has it
	read -rt 0.2 _ <>/run/silent || :
	kill -CONT "$worker"
done
# shellcheck disable=SC2086 # a list
wait $works
ctl stop s >s.status
await rmdir /sys/fs/cgroup/busy
await umount /sys/fs/cgroup

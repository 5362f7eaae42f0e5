#!/bin/sh
# A cgroup and one below it, beside a process outside; on cgroup v2, then on v1.
faults_in() {
	sh -c "echo \$\$ >$1/cgroup.procs && exec $FAULTS -n $2"
}

record_below() {
	mkdir -p "$2/web/worker"
	ctl start --name "$1" -N -e "$GROUP" -c 1 --cgroup web
	faults_in "$2/web" 1000 >"$1.truth"
	"$FAULTS" -n 1500
	faults_in "$2/web/worker" 2000 >>"$1.truth"
	ctl stop "$1"
	await rmdir "$2/web/worker" "$2/web"
}

launch
await leave_cgroup_v1
mount -t cgroup2 none /sys/fs/cgroup
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
record_below v2 /sys/fs/cgroup
# stop returns once the file is sealed, and the worker may hold the cgroup a little longer.
await umount /sys/fs/cgroup

# As on a hybrid host: v2 is there too, but v1 has the controller.
mount -t tmpfs none /sys/fs/cgroup
mkdir /sys/fs/cgroup/unified /sys/fs/cgroup/perf_event
mount -t cgroup2 none /sys/fs/cgroup/unified
await mount -t cgroup -o perf_event none /sys/fs/cgroup/perf_event
record_below v1 /sys/fs/cgroup/perf_event
await umount /sys/fs/cgroup/perf_event
umount /sys/fs/cgroup/unified /sys/fs/cgroup

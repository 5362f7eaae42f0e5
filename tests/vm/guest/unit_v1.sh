#!/bin/sh
# A unit as systemd lays it out on cgroup v1, through a restart, beside a container's of its name.
unit=/sys/fs/cgroup/systemd/system.slice/web.service
namesake=/sys/fs/cgroup/systemd/docker/system.slice/web.service

start_in() {
	mkdir -p "$1"
	hold -m -n "$2"
	echo "${held:?}" >"$1/cgroup.procs"
}

work() {
	ctl rotate s
	go
	wait "$held"
}

launch
mount -t tmpfs none /sys/fs/cgroup
mkdir /sys/fs/cgroup/systemd /sys/fs/cgroup/perf_event
mount -t cgroup -o none,name=systemd none /sys/fs/cgroup/systemd
await mount -t cgroup -o perf_event none /sys/fs/cgroup/perf_event

start_in $unit 1000
ctl start --name s -N -e "$GROUP" -c 1 --unit web >status
work
cat truth >unit.truth
await rmdir $unit
start_in $namesake 1500
work
perfrecd-ctl start --unit web 2>refusal || :
start_in $unit 2000
work
cat truth >>unit.truth
ctl stop s

await rmdir $unit $namesake
rmdir ${unit%/*} ${namesake%/*} ${namesake%/*/*}
umount /sys/fs/cgroup/systemd /sys/fs/cgroup/perf_event /sys/fs/cgroup

#!/bin/sh
# --memory on each kernel: its frees, pages that it moves, swap, a CPU that was offline, and a kill at memory.max.

LEAKS=$WORKLOADS/leaks
KHUGEPAGED=/sys/kernel/mm/transparent_hugepage/khugepaged

has_file() {
	ls "$1"/*.perf.data
}

holds_nothing() {
	! perfrecd-ctl report oom --event memory-held | grep -q 'leaks  *leaks'
}

has_lost_frees() {
	ctl status live | grep -q '"lost": [1-9]'
}

# Over 10 MB. Other pages may come first.
has_compacted() {
	echo 1 >/proc/sys/vm/compact_memory
	ctl status moved | grep -qE '"moved_bytes": [0-9]{8}'
}

has_huge_pages() {
	grep -q 'AnonHugePages: *65536 kB' /proc/$held/smaps_rollup
}

step() {
	echo "$1" >&3
	await grep -q "${1%=*}" steps
}

start_leaks() {
	"$LEAKS" >steps </run/leaks &
	held=$!
	exec 3>/run/leaks
	step churn=0
}

mount -t tracefs tracefs /sys/kernel/tracing
for pages in leak=0 huge; do
	perfrecd-ctl record --memory -o $pages -- "$LEAKS" $pages thirds=64 exit
done

launch
mkfifo /run/leaks
start_leaks
ctl start --name moved --no-history --memory -p $held
step leak=64
echo 0 >$KHUGEPAGED/scan_sleep_millisecs
step ripen
await has_huge_pages
echo 10000 >$KHUGEPAGED/scan_sleep_millisecs
ctl rotate moved
step free
ctl rotate moved
step thirds=200
await has_compacted
ctl stop moved
exec 3>&-
wait $held

start_leaks
ctl start --name live --no-history --memory -p $held
step leak=32
step thread=32
ctl rotate live
insmod /lab/modules/brd.ko rd_nr=1 rd_size=65536
mkswap /dev/ram0
swapon /dev/ram0
step swap
ctl rotate live
set_online 1 0
set_online 1 1
await has_lost_frees
ctl stop live >returned
exec 3>&-
wait $held
swapoff /dev/ram0
rmmod brd

await leave_cgroup_v1
mount -t cgroup2 none /sys/fs/cgroup
echo +memory >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/leaky
echo 96M >/sys/fs/cgroup/leaky/memory.max
ctl start --name oom --no-history --trigger oom --cgroup leaky
ctl start --name flight --no-history --trigger oom --overwrite -a
sh -c "echo \$\$ >/sys/fs/cgroup/leaky/cgroup.procs && exec $LEAKS forever" || echo $? >killed
await has_file oom
await has_file flight
await holds_nothing
ctl stop oom >status
ctl stop flight
await rmdir /sys/fs/cgroup/leaky
await umount /sys/fs/cgroup
umount /sys/kernel/tracing

#!/bin/sh
# The whole system during a deadlock; then a busy loop under a cpu.max of 50%, by its cgroup.

# An emulated guest takes many seconds over its first unwind tables.
has_whole_stacks() {
	perfrecd-ctl report first --event offcpu-time --by stack --limit 0 | grep -q 'debit < '
}

launch
mkfifo /run/hang
"$WORKLOADS/waits" deadlock </run/hang >hung &
held=$!
exec 3>/run/hang
await test -s hung
ctl start --name first --no-history --off-cpu -p $held
await has_whole_stacks
ctl stop first

ctl start --name all --no-history --off-cpu -a
sleep 4
ctl stop all >all.status
ctl report all --event offcpu-time --by comm,wait,stack --limit 0 >all.report

await leave_cgroup_v1
mount -t cgroup2 none /sys/fs/cgroup
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/half
echo '50000 100000' >/sys/fs/cgroup/half/cpu.max
ctl start --name half --off-cpu --cgroup half
sh -c "echo \$\$ >/sys/fs/cgroup/half/cgroup.procs && exec $WORKLOADS/waits spin 8 1" >life
ctl stop half
ctl report half --event wall --by thread,wait >half.report
await rmdir /sys/fs/cgroup/half
await umount /sys/fs/cgroup

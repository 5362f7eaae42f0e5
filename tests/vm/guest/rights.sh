#!/bin/sh
# A member of the group and a stranger; then the capabilities held at each paranoid level.
# shellcheck source=tests/vm/guest/service.sh
. /lab/service.sh

capabilities() {
	while read -r pid; do
		# A sweep, or a thread that saves, may have ended since it was listed.
		grep -hs '^CapPrm\|^CapBnd' "/proc/$pid"/task/*/status || :
	done </sys/fs/cgroup/system.slice/perfrecd.service/cgroup.procs
}

cp "$FAULTS" /root/private
systemctl start perfrecd.service

as member "perfrecd-ctl start --name s -e page-faults -c 10 -a"
/root/private -s 1
capabilities >capabilities-3
as stranger "perfrecd-ctl status" 2>stranger-status || echo $? >stranger-status.exit
as member "perfrecd-ctl stop s"
file=$(ls /var/lib/perfrecd/s/*.perf.data)
stat -c '%U %G %a' /var/lib/perfrecd /var/lib/perfrecd/s "$file" /run/perfrecd/control >modes
as member "perf --buildid-dir /var/lib/perfrecd/.debug report --stdio -i $file" >report
as stranger "cat $file" 2>stranger-cat >/dev/null || :
# With the socket open to all, the daemon's own check of its peer is what is left.
chmod 666 /run/perfrecd/control
as stranger "perfrecd-ctl status" 2>stranger-peer || echo $? >stranger-peer.exit

echo 2 >/proc/sys/kernel/perf_event_paranoid
systemctl restart perfrecd.service
ctl start --name lean -e page-faults -c 10 -a
/root/private -s 1 >truth
capabilities >capabilities-2
ctl stop lean >status
cp -a /var/lib/perfrecd state
echo 3 >/proc/sys/kernel/perf_event_paranoid

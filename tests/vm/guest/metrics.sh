#!/bin/sh
# The metrics unit as its section comes and goes, and as the service restarts and stops.
# shellcheck source=tests/vm/guest/service.sh
. /lab/service.sh

CONFIG=/etc/perfrecd/perfrecd.conf

serves() {
	busybox wget -q -O page http://127.0.0.1:9477/metrics && grep -qx 'perfrecd_up 1' page
}

has_ended() {
	[ "$(property ActiveState perfrecd-metrics.service)" = inactive ]
}

daemon_stays_alone() {
	for _ in 1 2 3 4 5 6; do
		[ "$(wc -l </sys/fs/cgroup/system.slice/perfrecd.service/cgroup.procs)" = 1 ] || return 1
		sleep 0.5
	done
}

note_state() {
	property ActiveState perfrecd-metrics.service >>states
}

cp $CONFIG installed.conf
: >$CONFIG
systemctl start perfrecd.service
await has_ended
note_state

echo '[metrics]' >$CONFIG
chown root:perfrecd $CONFIG
chmod 640 $CONFIG
systemctl reload perfrecd.service
await serves
note_state
cat /proc/net/tcp >tcp
cat "/proc/$(property MainPID perfrecd-metrics.service)/status" >process
cat /etc/group >groups

# What a member of its group can do.
sed -i 's/^perfrecd-status:.*:$/&stranger/' /etc/group
as stranger 'perfrecd-ctl --socket /run/perfrecd/status --json status' >read-status
as stranger 'perfrecd-ctl --socket /run/perfrecd/status start -a' 2>start-at-status || :
as stranger 'perfrecd-ctl start -a' 2>start-at-control || :
sed -i 's/^\(perfrecd-status:.*:\)stranger$/\1/' /etc/group
as stranger 'perfrecd-ctl --socket /run/perfrecd/status status' 2>outsider || :

hold -n 1000
ctl start --name s -N -e page-faults -c 1 -p "${held:?}"
go
ctl stop s >status
systemctl restart perfrecd.service
await serves
note_state
# Once the sweep and the summarizer that follow a start are over, and the page is fresh.
await daemon_stays_alone
serves
cp page settled-page
cat /sys/fs/cgroup/system.slice/perfrecd.service/cgroup.procs >recorder-pids

systemctl stop perfrecd.service
note_state
systemctl start perfrecd.service
await serves
: >$CONFIG
systemctl reload perfrecd.service
await has_ended
note_state
cp installed.conf $CONFIG
chmod 644 $CONFIG

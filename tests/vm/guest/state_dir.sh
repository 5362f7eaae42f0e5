#!/bin/sh
# The unit's state directory is deleted, and then moved, under a session that a client started.
# shellcheck source=tests/vm/guest/service.sh
. /lab/service.sh

state=/var/lib/perfrecd

is_back() {
	[ -e $state/.sessions/s.json ] && ctl status s | grep -q '"state": "recording"'
}

hold -n 1000
systemctl start perfrecd.service
ctl start --name s -N -e page-faults -c 1 -p "${held:?}"
rm -rf $state || rm -rf $state
await is_back
mv $state /var/lib/moved
await is_back
rm -rf /var/lib/moved
go
ctl stop s >status
cp -a $state/s s
stat -c '%U %G %a' $state >mode
property NFileDescriptorStore >stored

#!/bin/sh
# What a member of the group does from day to day, with the daemon inside the unit's sandbox.
# shellcheck source=tests/vm/guest/service.sh
. /lab/service.sh

has_file() {
	[ -n "$(perfrecd-ctl files "$1")" ]
}

has_stopped() {
	ctl status "$1" | grep -q '"state": "stopped"'
}

systemctl start perfrecd.service

cp "$FAULTS" /tmp/mine
as member "perfrecd-ctl start --name command -e '$GROUP' -c 1 -- sh -c 'id -u; exec /tmp/mine -m -n 2000 -s 1'" >truth
await has_stopped command
rm /tmp/mine
as member "perfrecd-ctl --json report command" >command.report

as member "perfrecd-ctl start --name dwarf -e cpu-clock -F 49 -a --call-graph dwarf"
"$WORKLOADS/frameless" 1
as member "perfrecd-ctl stop dwarf"
as member "perfrecd-ctl export dwarf --comm frameless --format folded" >dwarf.folded
as member "perfrecd-ctl --json report system" >system.report
as member "perfrecd-ctl start --name auto -e cpu-clock -F 49 -a --call-graph auto"
"$WORKLOADS/frameless" 1
as member "perfrecd-ctl --json stop auto" >auto.status
as member "perfrecd-ctl export auto --comm frameless --format folded" >auto.folded

as member "perfrecd-ctl start --name switch -e sched:sched_switch -a"
for _ in 1 2; do
	sleep 0.1
	as member "perfrecd-ctl rotate switch"
done
as member "perfrecd-ctl stop switch"

as member "perfrecd-ctl start --name flight -e cpu-clock -a --overwrite --trigger cpu:50"
spinners=
for _ in 1 2 3 4 5 6; do
	sh -c 'while :; do :; done' &
	spinners="$spinners $!"
done
await has_file flight
# shellcheck disable=SC2086 # one word a process
kill $spinners
as member "perfrecd-ctl --json stop flight" >flight.status
cp -a /var/lib/perfrecd state

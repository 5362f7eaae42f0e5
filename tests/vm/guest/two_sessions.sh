#!/bin/sh
# While a thread is sampled, a second session of the same software event comes and goes.

launch
mkfifo /run/steps
"$FAULTS" -w -l -m -n 6000 -s 8 </run/steps >truth &
held=$!
exec 3>/run/steps
await grep -qs ready truth

has_samples() {
	ctl status "$1" | grep -q '"samples": [0-9]\{3\}'
}

ctl start --name plain -N -e page-faults:u -c 1 -p $held
ctl start --name group -N -e "${GROUP}u" -c 1 -p $held
echo >&3
await has_samples group
ctl start --name later -N -e page-faults:u -c 1 -p $held
await has_samples later
ctl stop later
await grep -q ' 6000 ' truth
ctl stop plain >plain.status
ctl stop group >group.status

#!/bin/sh
# Groups that need all seven counters, beside a pinned event that holds one as a watchdog would.
six=instructions,instructions,instructions,instructions,instructions,instructions

record() {
	name=$1
	shift
	ctl record -N -o "$name" -c 2000000 "$@" >"$name.status" 2>"$name.log"
}

pin() {
	perfrecd-ctl record -N -o /tmp/pinned -a -c 1000000000 -e "$1" &
	held=$!
	await sh -c 'ls /tmp/pinned/*.open'
}

unpin() {
	kill "$held"
	wait "$held"
}

pin instructions:D
record fitted -e "{cycles,$six}:S" -- "$WORKLOADS/cycles" 20000000 uncounted
record fitted_system -e "{cycles,$six}:S" -a -- "$WORKLOADS/cycles" 20000000 uncounted
record weak -e "{cycles,$six}:SW" -- "$WORKLOADS/cycles" 20000000 uncounted
record strict -e "{cycles,$six}:S" --strict -- true || echo $? >strict.exit
unpin

# The counter is taken only after the group has begun to record.
"$WORKLOADS/cycles" 100000000000 uncounted &
busy=$!
perfrecd-ctl --json record -N -o late -c 2000000 -e "{cycles,$six}:S" -p $busy >late.status 2>late.log &
recorder=$!
await sh -c 'ls late/*.open'
sleep 0.3
pin instructions:D
await grep -q pmu-busy late.log
kill $recorder
wait $recorder
kill $busy
unpin

#!/bin/sh
# Groups on a PMU with seven counters, which has cycles and instructions but no cache events.
record() {
	name=$1
	shift
	ctl record -N -o "$name" "$@" >"$name.status" 2>"$name.log"
}

counted() {
	record "$@" -- sh -c "exec $WORKLOADS/cycles 60000000 >$1.truth"
}

uncounted() {
	record "$@" -c 2000000 -- "$WORKLOADS/cycles" 20000000 uncounted
}

counted period -e '{cycles,instructions}:S' -c 1000003 --rotate-time 400ms
counted frequency -e '{cycles,instructions}:S' -F 1000
uncounted missing -e '<cycles,cache-misses>:S'

four=instructions,instructions,instructions,instructions
uncounted too_many -e "{cycles,$four,$four}:S" || echo $? >too_many.exit
uncounted weak -e "{cycles,$four,$four}:SW"
uncounted multiplexed -e "{cycles,$four}:S" -e "{cycles,$four}:S"
uncounted turns -e "{cycles,$four}" -e "{cycles,$four}"

pmu=$(basename /sys/bus/event_source/devices/armv8*)
counted terms -e "{$pmu/CPU_CYCLES,name=cycles/,$pmu/event=0x8,name=instructions/}:S" -c 1000003

counted metric -M insn_per_cycle,cycles_frequency,branch_miss_rate -F 1000
ctl report metric >metric.report

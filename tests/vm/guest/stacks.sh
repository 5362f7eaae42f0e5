#!/bin/sh
# --call-graph auto on a command, on a group whose threads are born later, and on the whole system.
record() {
	name=$1
	shift
	ctl record -o "$name" --call-graph auto "$@" >"$name.status" 2>"$name.log"
}

record callback -e cpu-clock -F 199 -- "$WORKLOADS/stacks" 4 callback
# Saving the names of the kernel is slow here, so the rest save nothing.
for way in signal coroutine library sparse_buffer; do
	record "$way" -N -e cpu-clock -F 199 -- "$WORKLOADS/stacks" 1.5 "$way"
done
record thread -N -e '{cpu-clock,page-faults}:S' -F 199 -- "$WORKLOADS/stacks" 1 thread
record system -N -e cpu-clock -F 99 -a -- "$WORKLOADS/stacks" 2 callback

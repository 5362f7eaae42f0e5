#!/bin/sh
# --call-graph auto on the highest CPU, and how much the rings of all take. With -a, the timers of
# 64 CPUs would be all that the emulator has time for.
launch
ctl start --name s -N -e cpu-clock -F 99 --call-graph auto -p $$
cat /proc/[0-9]*/maps 2>/dev/null | grep perf_event >maps
taskset -c 63 "$WORKLOADS/stacks" 3 callback
ctl stop s >s.status

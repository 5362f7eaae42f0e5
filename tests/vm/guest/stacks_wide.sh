#!/bin/sh
# The whole system with --call-graph auto, and how much its rings take.
launch
ctl start --name s -N -a -e cpu-clock -F 99 --call-graph auto
cat /proc/[0-9]*/maps 2>/dev/null | grep perf_event >maps
taskset -c 63 "$WORKLOADS/stacks" 1 callback
ctl stop s >status

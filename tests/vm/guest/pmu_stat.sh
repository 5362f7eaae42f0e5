#!/bin/sh
# The same work under perf stat, under a group whose members sample, and under groups that take turns.
set -- "$WORKLOADS/cycles" 150000000 uncounted
perf stat -x , -o stat -e cycles,instructions -- "$@"
ctl record -N -o group -e '{cycles,instructions}:S' --rotate-time 1s -- "$@" >group.status
ctl report group >group.report

four=instructions,instructions,instructions,instructions
ctl record -N -o turns -e "{cycles,$four}:S" -e "{cycles,$four}:S" -- "$@" >turns.status
ctl report turns >turns.report

ctl record -N -o both/cycles -e cycles -- "$@" >cycles.status
ctl record -N -o both/clock -e cpu-clock -- "$@" >clock.status
ctl report both/cycles both/clock --by pid >both.report

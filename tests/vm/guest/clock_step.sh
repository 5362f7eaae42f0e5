#!/bin/sh
# shellcheck disable=SC2154 # hold sets $held
# The kernel's own wall clock steps a day forward while the target is idle.
launch
hold -m -n 1000
ctl start --name a -e "$GROUP" -c 1 -p "$held"
date -s "@$(($(date +%s) + 86400))"
await grep -q 'the wall clock stepped forward' log
date +%s >ahead
go
ctl stop a
date -s "@$(($(date +%s) - 86400))"

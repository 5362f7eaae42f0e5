#!/bin/sh
# kptr_restrict hides the kernel even from root.
echo 2 >/proc/sys/kernel/kptr_restrict
ctl record -o s -e cpu-clock -F 499 -- sh -c "exec $FAULTS >truth" >status 2>log
echo 0 >/proc/sys/kernel/kptr_restrict

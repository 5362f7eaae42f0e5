#!/bin/sh
# The whole system, with binaries saved: a program that the host does not have, and a module.
insmod /lab/modules/brd.ko rd_nr=1
cp "$FAULTS" /tmp/deployed
launch
ctl start --name s -e cpu-clock -F 499 -g -a
/tmp/deployed -n 30000 -s 1 >truth
timeout 1 sh -c 'while dd if=/dev/zero of=/dev/ram0 bs=64k count=200 oflag=direct; do :; done' 2>/dev/null || :
ctl stop s >status
rmmod brd

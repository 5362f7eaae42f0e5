#!/bin/sh
# Root reports on another user's private recording, and the parser's status is kept.

mkdir /run/home
cp "$FAULTS" /run/home/app
ctl record -N -e page-faults -c 1 -o /run/home/out -- /run/home/app -m -n 500
ctl record -N -e cpu-clock -F 99 -o /run/home/kernel -- dd if=/dev/zero of=/dev/null bs=1 count=50000
ln -s out /run/home/link
chown -R 65534 /run/home
chmod -R go= /run/home

ctl report /run/home/link >hot
ctl report /run/home/kernel >kernel
ctl export /run/home/link -o /run/home/all.data
ctl export /run/home/all.data -o stacks.folded

perfrecd-ctl top /run/home/out --window 1h >view &
held=$!
await grep -q hot_faults view
cat "/proc/$held/status" >status
rm -r /run/home

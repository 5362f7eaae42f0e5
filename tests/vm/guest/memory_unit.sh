#!/bin/sh
# The unit's sandbox has all that --memory needs, and a user without the service is told what is missing.
# shellcheck source=tests/vm/guest/service.sh
. /lab/service.sh

systemctl start perfrecd.service
mkfifo -m 666 /run/leaks
as member "exec $WORKLOADS/leaks </run/leaks" >steps &
exec 3>/run/leaks
await pidof leaks
held=$(pidof leaks)
as member "perfrecd-ctl start --name memory --no-history --memory -p $held"
echo leak=32 >&3
await grep -q leak steps
ctl stop memory >status
ctl report memory --event memory-held >held
as stranger 'perfrecd-ctl record --memory -o /tmp/refused -- true' 2>refusal || :
exec 3>&-

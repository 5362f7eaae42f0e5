#!/bin/sh
# The README's group through the installed service, beside a group whose member exists here.
# shellcheck source=tests/vm/guest/service.sh
. /lab/service.sh

has_files() {
	[ "$(find "/var/lib/perfrecd/$1" -name '*.perf.data' | wc -l)" -ge "$2" ]
}

systemctl start perfrecd.service
as member "perfrecd-ctl --json start --group '<cycles,cache-misses>:S'" >started
name=$(sed -n 's/^ *"name": "\(.*\)",$/\1/p' started)
as member "perfrecd-ctl start --name member --group '<cycles,page-faults>:S' --rotate-time 10s"
"$WORKLOADS/turns" faults 22 0 0 now >truth
await has_files "$name" 1
"$WORKLOADS/turns" faults 1 0 0 now >later
as member "perfrecd-ctl --json stop $name" >status
as member "perfrecd-ctl --json stop member" >member.status
cp -a /var/lib/perfrecd state

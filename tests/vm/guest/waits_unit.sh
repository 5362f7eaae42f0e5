#!/bin/sh
# The unit's sandbox lets a worker read the stacks of another user's blocked threads.
# shellcheck source=tests/vm/guest/service.sh
. /lab/service.sh

has_whole_stacks() {
	ctl report waits --event offcpu-time --wait sleep --by stack >sleeps.report &&
		grep -q 'live < ' sleeps.report
}

systemctl start perfrecd.service
as member "$WORKLOADS/waits lives 600" &
await pidof waits
held=$(pidof waits)
as member "perfrecd-ctl start --name waits --off-cpu -p $held"
await has_whole_stacks
ctl stop waits >status
kill "$held"

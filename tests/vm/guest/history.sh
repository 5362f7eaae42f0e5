#!/bin/sh
# Summaries under the installed unit, read by a member of the group once the files are gone.
# shellcheck source=tests/vm/guest/service.sh
. /lab/service.sh

is_summed() {
	ctl status past >latest && grep -q '"backlog_files": 0' latest && mv latest status && ! pidof perfrecd-summarize
}

systemctl start perfrecd.socket
# In the main thread: Linux 6.1 samples a new one in a group only once it is seen.
hold -m -n 500
as member "perfrecd-ctl start --name past -e '$GROUP' -c 1 -g -p ${held:?}"
go
as member 'perfrecd-ctl stop past'
await is_summed
ctl report past --children --no-history >from-files
rm /var/lib/perfrecd/past/*.perf.data
stat -c '%U %G %a' /var/lib/perfrecd/past/.history /var/lib/perfrecd/past/.history/summaries.db* >modes
as member 'perfrecd-ctl --json report past --children' >from-summaries
as stranger 'perfrecd-ctl report /var/lib/perfrecd/past' 2>refused || :

#!/bin/sh
# A web server's forked workers, as another user, from a system-wide session of the installed unit.
# shellcheck source=tests/vm/guest/service.sh
. /lab/service.sh

get() {
	busybox wget -q -O /dev/null http://127.0.0.1:8000/
}

busybox ip link set lo up
cat >/run/systemd/system/python-web.service <<END
[Service]
ExecStart=/usr/bin/gunicorn -w 2 -t 300 -b 127.0.0.1:8000 --worker-tmp-dir /dev/shm --pythonpath /srv webapp
User=stranger
PrivateTmp=yes
END
systemctl daemon-reload
systemctl start perfrecd.service python-web.service
await get
await get

ctl start --name s --call-graph auto -e cpu-clock -F 199 -a
for _ in $(seq 30); do
	get &
	get
	wait $!
done
for status in /proc/[0-9]*/status; do
	! grep -qs perfrecd-memory "$status" || cat "$status"
done >inspectors
ctl stop s >status
systemctl stop python-web.service
cp -a /var/lib/perfrecd state

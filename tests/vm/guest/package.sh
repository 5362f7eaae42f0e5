#!/bin/sh
# The Debian package: installed, upgraded, removed, installed again and purged.
state=/var/lib/perfrecd
config=/etc/perfrecd/perfrecd.conf
keys=/etc/perfrecd/upload.keys
trap 'journalctl -u "perfrecd*" >journal' EXIT

recording() {
	ctl status "$1" | grep -q '"state": "recording"'
}

serves() {
	wget -qO "$1" http://127.0.0.1:9477/metrics && grep -qx 'perfrecd_up 1' "$1"
}

# Notes how things stand after a step.
note() {
	mkdir "$1"
	dpkg-query -W -f '${db:Status-Status} ${Version}' perfrecd >"$1/package" || :
	systemctl is-active perfrecd.service perfrecd.socket >"$1/active" || :
	systemctl is-enabled perfrecd.service perfrecd.socket >"$1/enabled" || :
	systemctl list-units --plain --no-legend --state=failed,activating 'perfrecd*' >"$1/troubled"
	for pid in $(pidof perfrecd perfrecd-metrics perfrecd-upload); do readlink "/proc/$pid/exe"; done >"$1/running"
	sha256sum $config $state/*/*.perf.data >"$1/sums" || :
}

work() {
	await recording system
	await recording mine
	await recording client
	/root/deployed -n "$1" >>truth
	ctl rotate client
	await serves "$2.metrics"
	await pidof perfrecd-upload
	cat "/proc/$(pidof perfrecd-metrics)/status" >"$2.metrics-process"
	cat /etc/group >"$2.groups"
	note "$2"
}

cp "$FAULTS" /root/deployed
dpkg -i /root/old.deb
grep '^perfrecd:' /etc/group >group
cat >>$config <<END
[session-mine]
run = -N -a -F 9
[metrics]
[upload]
endpoint = http://127.0.0.1:9000
bucket = profiles
END
# A server that takes no upload: enough to keep that program running.
busybox httpd -p 127.0.0.1:9000 -h /var/tmp
printf '[default]\naws_access_key_id = a\naws_secret_access_key = b\n' >$keys
systemctl reload perfrecd
ctl start --name client -e "$GROUP" -c 50 -a
work 10000 installed

dpkg -i --force-confold /root/new.deb
work 20000 upgraded

dpkg -r perfrecd
note removed
find $state -name '*.open' >left-open

dpkg -i /root/new.deb
work 30000 again
ctl report client >hottest
cp -a $state state

rm $keys
dpkg -P perfrecd
note purged
find /etc /usr /var /run -name '*perfrecd*' ! -path '/run/systemd/*' >left

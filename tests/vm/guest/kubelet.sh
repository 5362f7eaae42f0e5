#!/bin/sh
# A node of the cluster that tests/kubernetes runs on the host. It lasts until the host ends the guest.
exec >/dev/console 2>&1
for module in failover net_failover virtio_net veth overlay; do
	insmod /lab/modules/$module.ko
done
mount -t ext4 /dev/vda /var/lib
# As on most distributions. Debian's own value is 3.
echo 2 >/proc/sys/kernel/perf_event_paranoid
busybox ip address add 10.0.2.15/24 dev eth0
busybox ip link set eth0 up
busybox ip route add default via 10.0.2.2
echo '127.0.0.1 localhost' >/etc/hosts
: >/etc/resolv.conf

start() {
	unit=$1
	shift
	systemd-run -u "$unit" -p Delegate=yes -p StandardOutput=tty -p KillMode=process "$@"
}

mkdir -p /etc/cni/net.d /etc/containerd
cat >/etc/cni/net.d/pods.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp",
 "ipam": {"type": "host-local", "subnet": "10.0.3.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}
END
cat >/etc/containerd/config.toml <<END
version = 2
debug.level = "warn"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
cni.bin_dir = "/usr/lib/cni"
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.runc.options.SystemdCgroup = true
END
start runtime -p Type=notify containerd
for image in /srv/images/*.tar; do
	ctr -n k8s.io images import "$image"
done
start kubelet kubelet --config /srv/kubelet.json --kubeconfig /srv/kubeconfig --hostname-override localhost
sleep "$TIME_LIMIT"

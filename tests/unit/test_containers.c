// SPDX-License-Identifier: GPL-2.0-only
/* The labels of containers, as written-out trees of each runtime and of the kubelet give them. */
#include <string.h>

#include "base/cleanup.h"
#include "system/container/names.h"
#include "system/container/workload.h"
#include "workshop.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "5b1e2c3d-0a1b-4c2d-8e3f-a0b1c2d3e4f5"
#define SLICE "kubepods-burstable-pod5b1e2c3d_0a1b_4c2d_8e3f_a0b1c2d3e4f5.slice"
#define HASH "9f8e7d6c5b4a39281706f5e4d3c2b1a0"
#define BY_SYSTEMD(scope) "/kubepods.slice/kubepods-burstable.slice/" SLICE "/" scope ".scope"
#define BY_CGROUPFS(name) "/kubepods/burstable/pod" UID "/" name

#define POD "web-7d4b9c8f6d-x7k2p"
#define OF_POD "namespace=shop\npod=" POD "\nworkload=web\n"
#define OF_APP "container_name=app\nimage=example.org/web:1\n" OF_POD
#define OF_PLAIN "container_name=web\nimage=example.org/web:1\n"

#define TASK "containerd/io.containerd.runtime.v2.task/k8s.io/" ID "/config.json"
#define CONTAINERD(rest)                                                                    \
	"{'process': {'rlimits': [{'hard': 18446744073709551615}], 'env': ['A=\\u0000']}, " \
	"'annotations': {'io.kubernetes.cri.sandbox-namespace': 'shop', "                   \
	"'io.kubernetes.cri.sandbox-name': '" POD "', " rest "}}"
#define CONTAINERD_APP                                           \
	CONTAINERD("'io.kubernetes.cri.container-name': 'app', " \
		   "'io.kubernetes.cri.image-name': 'example.org/web:1'")
#define KUBELET_LABELS(name)                                                     \
	"'io.kubernetes.pod.namespace': 'shop', 'io.kubernetes.pod.name': '" POD \
	"', 'io.kubernetes.container.name': '" name "'"
#define CRIO_FILE "run/containers/storage/overlay-containers/" ID "/userdata/config.json"
#define CRIO(name)                          \
	"{'annotations': {" KUBELET_LABELS( \
		name) ", 'io.kubernetes.cri-o.ImageName': 'example.org/web:1'}}"
#define DOCKER_FILE "var/lib/docker/containers/" ID "/config.v2.json"
#define DOCKER                                                       \
	"{'Name': '/web', 'Config': {'Image': 'example.org/web:1', " \
	"'Labels': {" KUBELET_LABELS("app") "}}}"
#define PODMAN                                                                \
	"[{'id': 'ff', 'names': ['db']}, {'id': '" ID "', 'names': ['web'], " \
	"'metadata': '{\\'image-name\\': \\'example.org/web:1\\'}'}]"

/* The text has ' for each double quote. */
static void write_json(const char *path, const char *text)
{
	autofree char *json = strdup(text);

	for (char *at = json; (at = strchr(at, '\''));)
		*at = '"';
	workshop__run("mkdir -p $(dirname %s)", path);
	workshop__write(path, json);
}

static void assert_names(const char *cgroup, const char *labels, bool is_whole, const char *trouble)
{
	struct container_names names = { 0 };
	struct container_place place;

	assert_true(container_place__parse(&place, cgroup));
	container_names__find(&names, ".", &place);
	assert_string_equal(labels__text(&names.labels), labels);
	assert_int_equal(names.is_whole, is_whole);
	assert_string_equal(strrchr(names.trouble, ':') ?: "", trouble);
	buf__release(&names.labels);
}

static void each_runtime_names_its_containers(void **state)
{
	static const struct {
		const char *cgroup, *path, *json, *labels;
	} cases[] = {
		{ BY_SYSTEMD("cri-containerd-" ID), "run/" TASK, CONTAINERD_APP, OF_APP },
		{ BY_CGROUPFS(ID), "run/" TASK, CONTAINERD_APP, OF_APP },
		{ BY_CGROUPFS(ID "/init.scope"), "run/k3s/" TASK, CONTAINERD_APP, OF_APP },
		{ "/system.slice/containerd.service/" SLICE ":cri-containerd:" ID, "run/" TASK,
		  CONTAINERD_APP, OF_APP },
		{ BY_CGROUPFS(ID), "run/" TASK,
		  CONTAINERD("'io.kubernetes.cri.container-type': 'sandbox'"),
		  "container_name=POD\n" OF_POD },
		{ BY_SYSTEMD("crio-" ID) "/container", CRIO_FILE, CRIO("app"), OF_APP },
		{ BY_CGROUPFS("crio-" ID), CRIO_FILE, CRIO("app"), OF_APP },
		{ BY_CGROUPFS("crio-" ID), CRIO_FILE, CRIO("POD"), "container_name=POD\n" OF_POD },
		{ BY_SYSTEMD("docker-" ID), DOCKER_FILE, DOCKER, OF_APP },
		{ "/system.slice/docker-" ID ".scope", DOCKER_FILE, DOCKER, OF_PLAIN },
		{ "/docker/" ID, DOCKER_FILE, DOCKER, OF_PLAIN },
		{ "/machine.slice/libpod-" ID ".scope/container",
		  "var/lib/containers/storage/overlay-containers/containers.json", PODMAN,
		  OF_PLAIN },
		{ "/libpod_parent/libpod-" ID,
		  "var/lib/containers/storage/vfs-containers/volatile-containers.json", PODMAN,
		  OF_PLAIN },
		{ "/docker/" ID, DOCKER_FILE, "{'Name': 'a\\nimage=b\\u001b', 'Config': 7}",
		  "container_name=a\\x0aimage=b\\x1b\n" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		write_json(cases[i].path, cases[i].json);
		assert_names(cases[i].cgroup, cases[i].labels, true, "");
		workshop__run("rm -rf run var");
	}
}

static void the_kubelet_names_what_no_runtime_does(void **state)
{
	(void)state;
	assert_names(BY_CGROUPFS(ID), "", false, "");
	workshop__run("mkdir -p var/log/containers var/log/pods/shop_" POD "_" UID
		      " var/log/pods/a_b_" HASH);
	assert_names(BY_CGROUPFS(ID), OF_POD, false, "");
	assert_names(BY_SYSTEMD("crio-conmon-" ID), OF_POD, true, "");
	workshop__run("ln -s nowhere var/log/containers/" POD "_shop_side-car-" ID ".log");
	assert_names(BY_SYSTEMD("cri-containerd-" ID), "container_name=side-car\n" OF_POD, false,
		     "");
}

static void a_static_pod_loses_its_nodes_name(void **state)
{
	(void)state;
	workshop__run(
		"mkdir -p proc/1/root/etc var/log/pods/sys_kube-proxy-node-12.example.org_" HASH);
	workshop__write("proc/1/root/etc/hostname", "Node-12\n");
	assert_names("/kubepods/pod" HASH,
		     "namespace=sys\npod=kube-proxy-node-12.example.org\nworkload=kube-proxy\n",
		     true, "");
	assert_int_equal(workload__of_static_pod("etcd-n1", "n1.example.org"), 4);
	assert_int_equal(workload__of_static_pod("etcd-n12", "n1"), 8);
	assert_int_equal(workload__of_static_pod("a-db-db", "db"), 4);
}

static void files_that_are_no_good_are_refused(void **state)
{
	(void)state;
	write_json("run/" TASK, "{'annotations': ");
	assert_names(BY_CGROUPFS(ID), "", false, ": it is not JSON");
	workshop__run("truncate -s 9M run/" TASK);
	assert_names(BY_CGROUPFS(ID), "", false, ": it is over the limit of 8 MiB");
	workshop__run("rm run/" TASK " && mkfifo run/" TASK);
	assert_names(BY_CGROUPFS(ID), "", false, ": it is not a plain file");
	write_json("elsewhere", CONTAINERD_APP);
	workshop__run("ln -sf $PWD/elsewhere run/" TASK);
	assert_names(BY_CGROUPFS(ID), "", false, ": it is not a plain file");
}

static void a_workload_is_a_pod_less_what_was_added(void **state)
{
	/* What was added follows the bar. */
	static const char *const cases[] = {
		"web|-7d4b9c8f6d-x7k2p",
		"web|-c4b8f5d-24567",
		"web-2|-7d4b9c8f6d-x7k2p",
		"node-exporter|-zq4xw",
		"kube-dns-v2|-zq4xw",
		"db|-0",
		"db-2|-12",
		"backup|-29980800-b2xkq",
		"backup|-29980800-3-b2xkq",
		"render|-17-b2xkq",
		"backup-20270131|-b2xkq",
		/* Cut to 63 letters. */
		"a-name-that-is-as-long-as-some-charts-make-them-so|-7d4b9c8x7k2p",
		"a-name-that-is-as-long-as-some-charts-make-them-so|-2998080b2xkq",
		"a-name-that-is-as-long-as-some-charts-make-them-so|-299-17-b2xkq",
		"a-name-that-is-as-long-as-some-charts-make-them-so-and-so|-x7k2p",
		"a-name-that-is-as-long-as-some-charts-make-them-so-and-the|x7k2p",
		/* Bare pods. */
		"web|",
		"my-nginx|",
		"redis-cache|",
		"proxy-https|",
		"db-mysql|",
		"agent-007|",
		"run-20270131|",
		"x7k2p|",
		"webx7k2p|",
		"-0|",
		"|",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *bar = strchr(cases[i], '|');
		char pod[128], found[256];
		int length;

		snprintf(pod, sizeof(pod), "%.*s%s", (int)(bar - cases[i]), cases[i], bar + 1);
		length = workload__of_pod(pod);
		snprintf(found, sizeof(found), "%.*s|%s", length, pod, pod + length);
		assert_string_equal(found, cases[i]);
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, workshop__enter, workshop__leave)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(each_runtime_names_its_containers),
		TEST(the_kubelet_names_what_no_runtime_does),
		TEST(a_static_pod_loses_its_nodes_name),
		TEST(files_that_are_no_good_are_refused),
		cmocka_unit_test(a_workload_is_a_pod_less_what_was_added),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

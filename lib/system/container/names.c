// SPDX-License-Identifier: GPL-2.0-only
#include "system/container/names.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "base/json.h"
#include "system/container/workload.h"

/* A pod has variables for each service of its namespace, which can come to megabytes. */
#define FILE_LIMIT (8 << 20)
#define MOST_LOG_ENTRIES 100000

#define CONTAINERD_TASKS "containerd/io.containerd.runtime.v2.task/k8s.io"
/* What CRI-O and Docker call the container that only holds a pod's namespaces. */
#define SANDBOX_NAME "POD"

struct search {
	struct container_names *names;
	const char *root;
	const struct container_place *place;
};

/* The first file to give a label wins. */
static void offer(const struct search *search, const char *key, const char *value)
{
	struct buf *set = &search->names->labels;
	struct label known;

	if (!*labels__get(labels__text(set), key, &known))
		labels__set(set, key, value);
}

static void note_trouble(const struct search *search, const char *folder, int code)
{
	struct container_names *names = search->names;

	if (code == ENOENT || code == ENOTDIR || *names->trouble)
		return;
	snprintf(names->trouble, sizeof(names->trouble), "cannot read its file in %.200s: %s",
		 folder,
		 code == EACCES ?
			 "permission denied; use the daemon or sudo, with CAP_DAC_READ_SEARCH" :
		 code == EFBIG			 ? "it is over the limit of 8 MiB" :
		 code == EINVAL || code == ELOOP ? "it is not a plain file" :
		 code == EBADMSG		 ? "it is not JSON" :
						   strerror(code));
}

/* Such a file has the container's secrets. The parser's message would quote it, so we take none. */
static json_t *load(const struct search *search, const char *folder, const char *middle,
		    const char *name)
{
	autobuf struct buf text = { 0 };
	char path[2 * PATH_MAX];
	json_t *json = NULL;
	int ret;

	snprintf(path, sizeof(path), "%s%s/%s/%s", search->root, folder, middle, name);
	ret = io__read_plain_file(path, FILE_LIMIT, &text);
	if (!ret)
		json = json_loadb((char *)text.data, text.size,
				  JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
	if (!json)
		note_trouble(search, folder, -ret ?: EBADMSG);
	return json;
}

/* A sandbox runs the runtime's own image, which is no part of the workload. */
static bool take_container(const struct search *search, const char *name, const char *image)
{
	offer(search, "container_name", name);
	if (*name && strcmp(name, SANDBOX_NAME) != 0)
		offer(search, "image", image);
	return *name;
}

/* The kubelet's own labels of a container, which CRI-O and Docker keep as they are. */
static bool take_kubelet_labels(const struct search *search, const json_t *labels,
				const char *image)
{
	offer(search, "namespace", json__string(labels, "io.kubernetes.pod.namespace"));
	offer(search, "pod", json__string(labels, "io.kubernetes.pod.name"));
	return take_container(search, json__string(labels, "io.kubernetes.container.name"), image);
}

static bool ask_containerd(const struct search *search, const char *folder)
{
	autojson json_t *config = load(search, folder, search->place->id, "config.json");
	const json_t *notes = json_object_get(config, "annotations");
	const char *type = json__string(notes, "io.kubernetes.cri.container-type");

	offer(search, "namespace", json__string(notes, "io.kubernetes.cri.sandbox-namespace"));
	offer(search, "pod", json__string(notes, "io.kubernetes.cri.sandbox-name"));
	return take_container(search,
			      strcmp(type, "sandbox") ?
				      json__string(notes, "io.kubernetes.cri.container-name") :
				      SANDBOX_NAME,
			      json__string(notes, "io.kubernetes.cri.image-name"));
}

static bool ask_crio(const struct search *search, const char *folder)
{
	autojson json_t *config = load(search, folder, search->place->id, "userdata/config.json");
	const json_t *notes = json_object_get(config, "annotations");

	return take_kubelet_labels(search, notes,
				   json__string(notes, "io.kubernetes.cri-o.ImageName"));
}

static bool ask_docker(const struct search *search, const char *folder)
{
	autojson json_t *state = load(search, folder, search->place->id, "config.v2.json");
	const json_t *config = json_object_get(state, "Config");
	const char *name = json__string(state, "Name"), *image = json__string(config, "Image");

	/* Outside a pod, such labels could only be an image's own. */
	if (*search->place->pod_uid &&
	    take_kubelet_labels(search, json_object_get(config, "Labels"), image))
		return true;
	return take_container(search, name + (*name == '/'), image);
}

static bool take_podman_list(const struct search *search, const json_t *list)
{
	const json_t *each;
	size_t i;

	json_array_foreach(list, i, each) {
		const json_t *name = json_array_get(json_object_get(each, "names"), 0);
		autojson json_t *metadata = NULL;

		if (strcmp(json__string(each, "id"), search->place->id) != 0)
			continue;
		metadata = json_loads(json__string(each, "metadata"), 0, NULL);
		return take_container(search, json_string_value(name) ?: "",
				      json__string(metadata, "image-name"));
	}
	return false;
}

/* Each storage driver has its own lists. The second is of those that were run with --rm. */
static bool ask_podman(const struct search *search, const char *folder)
{
	static const char *const drivers[] = { "overlay-containers", "vfs-containers",
					       "btrfs-containers", "zfs-containers" };
	static const char *const lists[] = { "containers.json", "volatile-containers.json" };
	bool found = false;

	for (size_t i = 0; !found && !*search->place->pod_uid && i < 2 * ARRAY_SIZE(drivers); i++) {
		autojson json_t *list = load(search, folder, drivers[i / 2], lists[i % 2]);

		found = take_podman_list(search, list);
	}
	return found;
}

/* Only root can write these. We hold capabilities, and so parse nothing from a user's home. */
static bool ask_runtimes(const struct search *search)
{
	return ask_containerd(search, "/run/" CONTAINERD_TASKS) ||
	       ask_containerd(search, "/run/k3s/" CONTAINERD_TASKS) ||
	       ask_containerd(search, "/run/k0s/" CONTAINERD_TASKS) ||
	       ask_crio(search, "/run/containers/storage/overlay-containers") ||
	       ask_docker(search, "/var/lib/docker/containers") ||
	       ask_podman(search, "/var/lib/containers/storage");
}

/* Finds the entry whose name ends so, and takes the words before that, split by _, for labels. */
static bool ask_kubelet(const struct search *search, const char *folder, const char *end,
			const char *const *keys)
{
	const char *path = PATH_IN(search->root, folder);
	autoclosedir DIR *dir = opendir(path);
	struct dirent *entry;

	if (!dir)
		note_trouble(search, path, errno);
	for (size_t i = 0; dir && i < MOST_LOG_ENTRIES && (entry = readdir(dir)); i++) {
		char *words = entry->d_name;
		size_t length = strlen(words);

		if (length <= strlen(end) || strcmp(words + length - strlen(end), end) != 0)
			continue;
		words[length - strlen(end)] = '\0';
		while (*keys && words)
			offer(search, *keys++, strsep(&words, "_"));
		return true;
	}
	return false;
}

/* In a pod of our own, the host's name is the pod's. Then the first process knows the node's. */
static size_t without_node(const struct search *search, const char *pod)
{
	autobuf struct buf name = { 0 };
	struct utsname host;
	size_t length = uname(&host) ? strlen(pod) : workload__of_static_pod(pod, host.nodename);

	if (pod[length] || io__read_plain_file(PATH_IN(search->root, "proc/1/root/etc/hostname"),
					       HOST_NAME_MAX + 2, &name))
		return length;
	return workload__of_static_pod(pod,
				       strtok_r((char *)name.data, " \r\n", &(char *){ 0 }) ?: "");
}

static void add_workload(const struct search *search)
{
	const char *uid = search->place->pod_uid;
	struct label pod;

	labels__get(labels__text(&search->names->labels), "pod", &pod);
	pod.value[*uid && !strchr(uid, '-') ? without_node(search, pod.value) :
					      workload__of_pod(pod.value)] = '\0';
	offer(search, "workload", pod.value);
}

void container_names__find(struct container_names *names, const char *root,
			   const struct container_place *place)
{
	static const char *const of_link[] = { "pod", "namespace", "container_name", NULL };
	static const char *const of_folder[] = { "namespace", "pod", NULL };
	struct search search = { names, root, place };
	char end[CONTAINER_ID_LENGTH + sizeof("-.log")];
	struct label pod;

	*names->trouble = '\0';
	names->is_whole = *place->id && ask_runtimes(&search);
	snprintf(end, sizeof(end), "-%s.log", place->id);
	if (*place->id && *place->pod_uid && !names->is_whole)
		ask_kubelet(&search, "var/log/containers", end, of_link);
	snprintf(end, sizeof(end), "_%s", place->pod_uid);
	if (*place->pod_uid && !*labels__get(labels__text(&names->labels), "pod", &pod))
		names->is_whole |=
			ask_kubelet(&search, "var/log/pods", end, of_folder) && !*place->id;
	add_workload(&search);
}

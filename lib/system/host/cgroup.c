// SPDX-License-Identifier: GPL-2.0-only
#include "system/host/cgroup.h"

#include <mntent.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/io.h"

DEFINE_CLEANUP(FILE *, endmntent)

/* Only the root of v2 lacks the first file, and only that of v1 has the last. */
bool cgroup__is_whole(const char *mount)
{
	return access(PATH_IN(mount, "cgroup.events"), F_OK) &&
	       (access(PATH_IN(mount, "tasks"), F_OK) ||
		!access(PATH_IN(mount, "release_agent"), F_OK));
}

static void keep_best(char mount[PATH_MAX], const char *root, const struct mntent *entry)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s%s", root, entry->mnt_dir);
	if (!mount[0] || (!cgroup__is_whole(mount) && cgroup__is_whole(path)))
		memcpy(mount, path, sizeof(path));
}

static int no_mount(struct error *err)
{
	error__set(err, ENOENT, "no cgroup file system is mounted");
	return error__cure(err, "Mount one: mount -t cgroup2 none /sys/fs/cgroup");
}

int cgroup__mounts(const char *root, struct cgroup_mounts *mounts, struct error *err)
{
	CLEANUP(endmntent) FILE *list = NULL;
	char text[2 * PATH_MAX];
	struct mntent entry;

	snprintf(text, sizeof(text), "%s/proc/self/mounts", root);
	list = setmntent(text, "re");
	if (!list)
		return error__errno(err, errno, "cannot read the list of mounts");

	mounts->unified[0] = mounts->perf_event[0] = mounts->systemd[0] = '\0';
	while (getmntent_r(list, &entry, text, sizeof(text))) {
		bool v1 = !strcmp(entry.mnt_type, "cgroup");

		if (!strcmp(entry.mnt_type, "cgroup2"))
			keep_best(mounts->unified, root, &entry);
		if (v1 && hasmntopt(&entry, "perf_event"))
			keep_best(mounts->perf_event, root, &entry);
		if (v1 && hasmntopt(&entry, "name=systemd"))
			keep_best(mounts->systemd, root, &entry);
	}
	return mounts->unified[0] || mounts->perf_event[0] || mounts->systemd[0] ? 0 :
										   no_mount(err);
}

int cgroup__mount(const char *root, char mount[PATH_MAX], struct error *err)
{
	struct cgroup_mounts mounts;
	int ret = cgroup__mounts(root, &mounts, err);

	if (ret)
		return ret;
	memcpy(mount, mounts.perf_event[0] ? mounts.perf_event : mounts.unified, PATH_MAX);
	return mount[0] ? 0 : no_mount(err);
}

/* Appends the children of a cgroup to a queue of NUL-separated paths. */
static void queue_children(DIR *dir, const char *path, struct buf *queue)
{
	struct dirent *entry;

	while ((entry = readdir(dir))) {
		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, ".."))
			continue;
		buf__printf(queue, "%s/%s", path, entry->d_name);
		buf__add_zeros(queue, 1);
	}
}

int cgroup__walk(const char *mount, cgroup_fn *visit, void *context)
{
	autobuf struct buf queue = { 0 };
	int ret = 0;

	buf__add_zeros(&queue, 1);
	for (size_t at = 0; !ret && at < queue.size;) {
		autoclosedir DIR *dir = NULL;
		char directory[PATH_MAX];
		const char *path = directory + strlen(mount);
		int length = snprintf(directory, sizeof(directory), "%s%s", mount, queue.data + at);
		struct stat status;

		at += strlen((char *)queue.data + at) + 1;
		dir = length < PATH_MAX ? opendir(directory) : NULL;
		if (!dir || fstat(dirfd(dir), &status))
			continue;
		/* A cgroup's id is its directory's inode number. */
		ret = visit(context, status.st_ino, *path ? path : "/");
		queue_children(dir, path, &queue);
	}
	return queue.failed ? -ENOMEM : ret;
}

static bool is_within(const char *path, const char *mount)
{
	size_t length = strlen(mount);

	return !strncmp(path, mount, length) && (!path[length] || path[length] == '/');
}

int cgroup__locate(const char *mount, const char *name, char directory[PATH_MAX], struct error *err)
{
	char path[2 * PATH_MAX];
	struct stat status;

	snprintf(path, sizeof(path), "%s/%s", is_within(name, mount) ? "" : mount, name);
	if (realpath(path, directory) && is_within(directory, mount) && !stat(directory, &status) &&
	    S_ISDIR(status.st_mode))
		return 0;
	error__set(err, ENOENT, "there is no cgroup '%s' under %s", name, mount);
	return error__cure(err, "/proc/PID/cgroup gives the cgroup of a process.");
}

/* From the root of our cgroup namespace, with a /.. for each step up from there. */
static int read_path(const char *root, pid_t tid, char path[PATH_MAX])
{
	autofclose FILE *file = io__open_text("%s/proc/%d/cgroup", root, tid);
	char line[PATH_MAX + 256];
	int ret = -ENOENT;

	while (file && fgets(line, sizeof(line), file)) {
		char *name = strstr(line, ":/");
		bool in_v1;

		if (!name)
			continue;
		*name++ = '\0';
		in_v1 = strstr(line, "perf_event");
		if (!in_v1 && strcmp(line, "0:") != 0)
			continue;
		snprintf(path, PATH_MAX, "%.*s", (int)strcspn(name, "\n"), name);
		ret = 0;
		if (in_v1)
			break;
	}
	return ret;
}

static char namespace_root[PATH_MAX];

static int find_own(void *mount, uint64_t id, const char *path)
{
	autopids struct pid_list threads = { 0 };

	(void)id;
	cgroup__own_threads(PATH_IN(mount, path), &threads);
	for (size_t i = 0; i < threads.nr; i++)
		if (threads.pids[i] == getpid())
			return snprintf(namespace_root, PATH_MAX, "%s", path);
	return 0;
}

/* Nothing tells where that is. It is the cgroup that lists us, less our path as /proc gives it. */
static void find_namespace_root(void)
{
	char mount[PATH_MAX], own[PATH_MAX];
	struct error ignored;
	size_t length, below;

	if (proc__is_in_host_namespace("cgroup") || cgroup__mount("", mount, &ignored) ||
	    read_path("", getpid(), own))
		return;
	length = MAX(cgroup__walk(mount, find_own, mount), 0);
	below = own[1] ? strlen(own) : 0;
	namespace_root[length > below + 1 ? length - below : 0] = '\0';
}

int cgroup__of_task(const char *root, pid_t tid, char path[PATH_MAX])
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	char shown[PATH_MAX], *rest = shown;
	int ret = read_path(root, tid, shown);
	const char *end, *up;

	if (ret)
		return ret;
	if (!*root)
		pthread_once(&once, find_namespace_root);
	end = strchr(namespace_root, '\0');
	for (; is_within(rest, "/..") && (up = memrchr(namespace_root, '/', end - namespace_root));
	     rest += strlen("/.."))
		end = up;
	if (snprintf(path, PATH_MAX, "%.*s%s", (int)(end - namespace_root), namespace_root,
		     strcmp(rest, "/") ? rest : "") == 0)
		memcpy(path, "/", sizeof("/"));
	return 0;
}

bool cgroup__has_task(const char *mount, const char *directory, pid_t tid)
{
	char path[2 * PATH_MAX];

	return !cgroup__of_task("", tid, stpcpy(path, mount)) && is_within(path, directory);
}

struct member_search {
	const char *directory;
	const char *v2_file, *v1_file;
	struct pid_list *list;
};

static int add_members(void *context, uint64_t id, const char *path)
{
	const struct member_search *search = context;
	autofclose FILE *file =
		io__open_text("%s%s/%s", search->directory, path, search->v2_file) ?:
			io__open_text("%s%s/%s", search->directory, path, search->v1_file);

	(void)id;
	return file ? pid_list__read(search->list, file) : 0;
}

int cgroup__threads(const char *directory, struct pid_list *list)
{
	struct member_search search = { directory, "cgroup.threads", "tasks", list };

	return cgroup__walk(directory, add_members, &search);
}

int cgroup__own_threads(const char *directory, struct pid_list *list)
{
	return add_members(&(struct member_search){ directory, "cgroup.threads", "tasks", list }, 0,
			   "");
}

int cgroup__processes(const char *directory, struct pid_list *list)
{
	struct member_search search = { directory, "cgroup.procs", "cgroup.procs", list };

	return cgroup__walk(directory, add_members, &search);
}

// SPDX-License-Identifier: GPL-2.0-only
#include "system/host/mapped_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/openat2.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "perfdata/checksum.h"
#include "system/host/proc.h"

#define HOST_ROOT "/proc/1/root"

/* Whether the host's files are not ours, and can be reached through its first process. */
static bool is_in_container(void)
{
	struct stat ours, hosts;

	return !stat("/", &ours) && !stat(HOST_ROOT, &hosts) &&
	       (ours.st_dev != hosts.st_dev || ours.st_ino != hosts.st_ino);
}

static const char *host_root(void)
{
	return is_in_container() ? HOST_ROOT : "/";
}

static int resolve(const char *root_path, const char *path, uint64_t rule)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | rule };
	autoclose int root = open(root_path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return root < 0 ? -1 : (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

/* Paths from the kernel hold no links, so one that has appeared since was put there. */
static int locate_under(const char *root_path, const char *path)
{
	return resolve(root_path, path, RESOLVE_NO_SYMLINKS);
}

/* Takes an O_PATH descriptor, as merely opening a device or a FIFO can do harm. */
static int open_regular(int located, struct stat *status)
{
	autoclose int place = located;
	char path[32];
	int fd;

	if (place < 0 || fstat(place, status))
		return -errno;
	if (!S_ISREG(status->st_mode))
		return -ESTALE;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", place);
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd < 0 ? -errno : fd;
}

enum way {
	BY_MAP_FILES,
	BY_ITS_ROOT,
	BY_EXE,
	/* For a process that has gone. Only the very same file will pass the check. */
	BY_PARENTS_ROOT,
	BY_HOST_ROOT = BY_PARENTS_ROOT + NR_PARENTS,
	BY_OUR_ROOT,
	NR_WAYS
};

static int locate(enum way way, pid_t tid, const struct mapping *mapping)
{
	char path[96];

	if (way == BY_HOST_ROOT)
		return is_in_container() ? locate_under(HOST_ROOT, mapping->path) : -1;
	if (way == BY_OUR_ROOT)
		return locate_under("/", mapping->path);
	if (way >= BY_PARENTS_ROOT) {
		tid = mapping->parents.pids[way - BY_PARENTS_ROOT];
		way = BY_ITS_ROOT;
	}
	if (way == BY_MAP_FILES)
		snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid,
			 mapping->start, mapping->end);
	else
		snprintf(path, sizeof(path), "/proc/%d/%s", tid, way == BY_EXE ? "exe" : "root");
	return way == BY_ITS_ROOT ? locate_under(path, mapping->path) :
				    open(path, O_PATH | O_CLOEXEC);
}

/* A running program cannot be written to, but one that has ended can be replaced in place. */
static bool is_mapped_inode(const struct mapping *mapping, const struct stat *status, enum way way)
{
	return status->st_ino == mapping->identity.inode &&
	       (way < BY_PARENTS_ROOT || !mapping->time ||
		clock__nanoseconds(status->st_ctim) <= mapping->time);
}

int mapped_file__open(pid_t tid, const struct mapping *mapping, mapped_file_check *check,
		      void *context)
{
	const struct file_identity *identity = &mapping->identity;
	int ret = -ENOENT;

	for (enum way way = 0; way < NR_WAYS; way++) {
		struct stat status = { 0 };
		autoclose int fd = open_regular(locate(way, tid, mapping), &status);

		if (fd < 0)
			ret = way == BY_OUR_ROOT ? fd : ret;
		else if (!identity->build_id.size && !is_mapped_inode(mapping, &status, way))
			ret = -ESTALE;
		else if (!check || !(ret = check(context, fd)))
			return TAKE_FD(fd);
	}
	return ret;
}

int mapped_file__open_other(pid_t tid, const char *path)
{
	char root[32];

	snprintf(root, sizeof(root), "/proc/%d/root", tid);
	return open_regular(resolve(tid ? root : host_root(), path, RESOLVE_NO_MAGICLINKS),
			    &(struct stat){ 0 });
}

uint64_t mapped_file__mount(pid_t tid, const char *path)
{
	char text[2 * PATH_MAX];
	struct mntent entry;
	uint64_t mount = 0;
	size_t longest = 0;
	bool has_gone;
	FILE *list;

	snprintf(text, sizeof(text), "/proc/%d/mounts", tid);
	list = setmntent(text, "re");
	has_gone = !list;
	if (has_gone)
		list = setmntent("/proc/self/mounts", "re");
	while (list && getmntent_r(list, &entry, text, sizeof(text))) {
		size_t length = entry.mnt_dir[1] ? strlen(entry.mnt_dir) : 0;
		const char *parts[] = { entry.mnt_fsname, entry.mnt_dir, entry.mnt_opts };

		if (length < longest || strncmp(path, entry.mnt_dir, length) != 0 ||
		    path[length] != '/')
			continue;
		longest = length;
		mount = 0;
		for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
			mount = XXH64(parts[i], strlen(parts[i]), mount);
	}
	if (list)
		endmntent(list);
	/* Then a parent's mount may be tried, and if that hangs, the living must not wait. */
	return mount + has_gone;
}

int jit_map_place__find(pid_t pid, struct jit_map_place *place)
{
	struct task_status status;
	int ret = proc__status("", pid, &status);
	char path[64];

	if (ret)
		return ret;
	place->owner = status.user;
	place->inner_pid = status.inner_tid;
	snprintf(path, sizeof(path), "/proc/%d/root", pid);
	place->directory = locate_under(path, "/tmp");
	return place->directory < 0 ? -errno : 0;
}

int jit_map_place__guess(pid_t pid, pid_t relative, struct jit_map_place *place)
{
	if (jit_map_place__find(relative, place)) {
		place->directory = locate_under(host_root(), "/tmp");
		place->owner = -1;
	} else if (place->inner_pid != relative) {
		return -ESRCH;
	}
	place->inner_pid = pid;
	return place->directory < 0 ? -ENOENT : 0;
}

int jit_map_place__open(const struct jit_map_place *place)
{
	struct stat status = { 0 };
	autoclose int fd = -1;
	char name[32];

	snprintf(name, sizeof(name), "perf-%d.map", place->inner_pid);
	fd = open_regular(openat(place->directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC), &status);
	if (fd >= 0 &&
	    ((status.st_uid != place->owner && place->owner != (uid_t)-1) || status.st_nlink > 1))
		return -EPERM;
	if (fd >= 0 && clock__nanoseconds(status.st_mtim) < place->since)
		return -ESTALE;
	return TAKE_FD(fd);
}

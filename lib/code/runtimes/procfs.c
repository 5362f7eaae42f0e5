// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/procfs.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "system/host/cgroup.h"
#include "system/host/proc.h"
#include "system/host/task_stat.h"

static int read_key(pid_t tid, struct image_key *key)
{
	struct task_stat task;
	int ret = task_stat__of_process(tid, &task);

	if (ret)
		return ret;
	*key = (struct image_key){ task.layout[0], task.layout[1], task.layout[2] };
	return key->start_code == 1 ? -EACCES : key->start_code && key->start_stack ? 0 : -ESRCH;
}

static bool has_key(pid_t tid, const struct image_key *key)
{
	struct image_key now;

	return !read_key(tid, &now) && !memcmp(&now, key, sizeof(now));
}

static bool is_in(pid_t tid, const struct target_cgroup *target)
{
	return !target->directory || cgroup__has_task(target->mount, target->directory, tid);
}

bool procfs__is_recorded(pid_t tid, const struct image_key *key, const struct target_cgroup *target)
{
	return has_key(tid, key) && is_in(tid, target);
}

static int open_entry(pid_t tid, const char *name)
{
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/%s", tid, name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int procfs__open(pid_t tid, const struct target_cgroup *target, struct opened_process *opened)
{
	struct image_key known = opened->key;
	autoclose int memory = -1, maps = -1;
	int ret = is_in(tid, target) ? read_key(tid, &opened->key) : -ESRCH;
	struct task_status status;

	if (!ret && !memcmp(&known, &opened->key, sizeof(known)))
		return 0;
	if (!ret)
		ret = memory = open_entry(tid, "mem");
	if (ret >= 0)
		ret = maps = open_entry(tid, "maps");
	if (ret < 0)
		return ret == -ENOENT ? -ESRCH : ret;
	opened->is_nested = proc__status("", tid, &status) || status.nested;
	if (!has_key(tid, &opened->key))
		return -ESRCH;
	opened->fds[ATTACH_MEMORY] = TAKE_FD(memory);
	opened->fds[ATTACH_MAPS] = TAKE_FD(maps);
	return 0;
}

void target_cgroup__release(struct target_cgroup *target)
{
	free(target->mount);
	free(target->directory);
}

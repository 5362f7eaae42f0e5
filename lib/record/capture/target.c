// SPDX-License-Identifier: GPL-2.0-only
/* Works out what to attach to, at the start and as threads, CPUs and cgroups appear. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <utlist.h>

#include "base/io.h"
#include "record/capture/internal.h"
#include "system/host/cgroup.h"

/* Each scan finds the threads born to those that the one before had not yet reached. */
#define THREAD_SCANS 4
#define SPARE_DESCRIPTORS 64

static int reserve_descriptors(const struct capture *capture, size_t nr_targets, struct error *err)
{
	size_t each = (capture->stream->nr_events + 1) * cpus__count(&capture->cpus);
	size_t fixed = HASH_COUNT(capture->rings) + SPARE_DESCRIPTORS;
	size_t needed = nr_targets * each + fixed;

	if (needed <= (size_t)getdtablesize())
		return 0;
	error__set(err, EMFILE, "recording needs %zu file descriptors, but the hard limit is %d",
		   needed, getdtablesize());
	return error__cure(err,
			   "Raise it with 'ulimit -Hn %zu' (LimitNOFILE= in a unit), or record "
			   "the cgroup, which needs %zu.",
			   needed, each + fixed);
}

/* Lists the threads of a --pid or --tid, and gives the process that they belong to. */
static int list_threads(const struct capture *capture, pid_t task, struct pid_list *threads,
			pid_t *pid)
{
	struct task_status status;
	int ret = proc__status("", task, &status);

	if (ret)
		return ret;
	*pid = status.pid;
	if (capture->config.options->target == TARGET_TIDS)
		return pid_list__add(threads, task);
	return proc__threads("", status.pid, threads);
}

/* Every thread in the table is attached to on a new CPU, so a --tid's siblings stay out of it. */
static int load_task(struct capture *capture, pid_t pid, pid_t task)
{
	return capture->config.options->target == TARGET_TIDS ? scan__thread(capture, pid, task) :
								scan__process(capture, pid);
}

/*
 * A thread that a later scan finds may have inherited our events already. There is no telling,
 * so it gets its own too, and the stream keeps the samples of one set.
 */
int target__attach_task(struct capture *capture, pid_t task, struct error *err)
{
	bool alive = false, found_new = true;
	pid_t pid = 0;

	for (int scan = 0; scan < THREAD_SCANS && found_new; scan++) {
		autopids struct pid_list threads = { 0 };
		int ret = 0;

		if (list_threads(capture, task, &threads, &pid))
			break;
		if (!scan)
			ret = reserve_descriptors(capture, HASH_COUNT(capture->by_tid) + threads.nr,
						  err);
		found_new = false;
		for (size_t i = 0; (!ret || ret == -ESRCH) && i < threads.nr; i++) {
			ret = 0;
			if (!attach__find(capture, threads.pids[i])) {
				ret = attach__open(capture, pid, threads.pids[i], &capture->cpus,
						   ATTACH_ALL, err);
				found_new = true;
			}
			alive |= !ret;
		}
		if (ret == -EMFILE && scan)
			break;
		if (ret && ret != -ESRCH)
			return ret;
	}
	if (!alive) {
		error__set(err, ESRCH, "there is no running process or thread %d", task);
		return error__cure(err, "It may have exited. 'ps -eLf' lists those that run.");
	}
	return load_task(capture, pid, task) ? error__oom(err) : 0;
}

/* Once it has been found, no unit of another manager or hierarchy can take its place. */
int target__locate_unit(struct capture *capture, struct error *err)
{
	const char *name = capture->config.options->cgroup;
	struct unit_place *known = &capture->unit, place;
	int ret = unit__locate("", name, &place, err);

	if (ret)
		return ret;
	if (place.takes_events == capture->config.plan->unit_by_tasks ||
	    (known->directory[0] && (place.of_user || known->of_user) &&
	     strcmp(place.directory, known->directory) != 0)) {
		error__set(err, EAGAIN, "the unit '%s' has just started or moved", name);
		return error__cure(err, "Try again.");
	}
	*known = place;
	if (place.of_user)
		snprintf(capture->target_notice, sizeof(capture->target_notice),
			 "the system has no such unit, so a user's is recorded: %s",
			 place.directory);
	return 0;
}

static int open_cgroup(struct capture *capture, struct error *err)
{
	const struct options *options = capture->config.options;
	struct cgroup_target *cgroup = &capture->cgroup;
	char directory[PATH_MAX], type[32];
	struct stat status;
	int fd, ret;

	if (options->target == TARGET_UNIT) {
		ret = target__locate_unit(capture, err);
		memcpy(directory, capture->unit.directory, sizeof(directory));
	} else {
		ret = cgroup__locate(cgroup->mount, options->cgroup, directory, err);
	}
	if (ret)
		return ret;
	fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return error__errno(err, errno, "cannot open the cgroup %s", directory);

	close_fd(&cgroup->fd);
	cgroup->fd = fd;
	cgroup->inode = fstat(fd, &status) ? 0 : status.st_ino;
	memcpy(cgroup->directory, directory, sizeof(directory));
	io__read_line(type, sizeof(type), "%s/cgroup.type", directory);
	cgroup->has_whole_processes = !strcmp(type, "domain") || !strcmp(type, "domain threaded");
	return members__watch(capture) ? error__oom(err) : 0;
}

const char *capture__cgroup(const struct capture *capture, const char **mount)
{
	*mount = capture->cgroup.mount;
	return capture->cgroup.fd < 0 ? NULL : capture->cgroup.directory;
}

bool capture__follows_outsiders(const struct capture *capture)
{
	return capture->cgroup.fd >= 0 && !capture->cgroup.has_whole_processes;
}

int target__attach_cpu(struct capture *capture, int cpu, struct error *err)
{
	struct cpus only = { 0 };
	int ret = 0;

	cpus__add(&only, cpu);
	if (!capture->stream->per_task)
		return attach__open(capture, -1, -1, &only, ATTACH_ALL, err);

	for (struct thread *t = capture->stream->tasks.threads; t && (!ret || ret == -ESRCH);
	     t = t->hh.next) {
		bool is_target =
			attach__find(capture, t->tid) || !capture->config.options->no_inherit;

		if (is_target && !t->exit_time && t->process->pid != getpid())
			ret = attach__open(capture, t->process->pid, t->tid, &only, ATTACH_ALL,
					   err);
	}
	return ret == -ESRCH ? 0 : ret;
}

static int note_namespace(struct capture *capture, const char *feature, const char *effect,
			  const char *cure, struct error *err)
{
	const struct options *options = capture->config.options;

	if (options->target != TARGET_SYSTEM || options->private_namespaces)
		return capture__fall_back(capture, err, feature, "%s. %s", effect, cure);
	error__set(err, EOPNOTSUPP, "cannot record the whole host: %s", effect);
	return error__cure(err, "%s.\nOr add --private-namespaces to record all the same.", cure);
}

static bool has_all_cgroups(void)
{
	char mount[PATH_MAX];
	struct error ignored;

	return cgroup__mount("", mount, &ignored) ? proc__is_in_host_namespace("cgroup") :
						    cgroup__is_whole(mount);
}

/* The kernel gives pid 0 to all that is outside, so a busy host would seem idle. */
static int check_namespaces(struct capture *capture, struct error *err)
{
	bool is_system = capture->config.options->target == TARGET_SYSTEM;
	bool has_all_pids = proc__is_in_host_namespace("pid"), is_whole = has_all_cgroups();

	if (!has_all_pids && (is_system || is_whole) &&
	    note_namespace(capture, "pid-namespace",
			   "processes outside perfrecd's private PID namespace have no names, and "
			   "count as idle",
			   "Set hostPID: true for its pod, or run its container with --pid=host",
			   err))
		return -err->code;
	if (is_whole || !capture->config.plan->sideband.cgroup)
		return 0;
	return note_namespace(capture, "cgroup-namespace",
			      "only a part of the cgroups is mounted here, as in a private cgroup "
			      "namespace, so samples lack their cgroup's whole path and its labels",
			      "Mount the host's /sys/fs/cgroup: as a hostPath volume in a pod, or "
			      "with -v /sys/fs/cgroup:/sys/fs/cgroup:ro",
			      err);
}

int target__attach(struct capture *capture, struct error *err)
{
	const struct options *options = capture->config.options;
	autopids struct pid_list processes = { 0 };
	int ret = check_namespaces(capture, err);

	if (!ret && options->target != TARGET_SYSTEM)
		ret = cgroup__mount("", capture->cgroup.mount, err) ?: open_cgroup(capture, err);
	if (!ret)
		ret = reserve_descriptors(capture, 1, err);
	cpus__for_each(cpu, &capture->cpus)
		if (!ret)
			ret = target__attach_cpu(capture, cpu, err);
	if (ret)
		return ret;

	if (options->target != TARGET_SYSTEM)
		return members__list(capture) ? error__oom(err) : 0;
	ret = proc__processes("", &processes);
	for (size_t i = 0; !ret && i < processes.nr; i++)
		ret = scan__process(capture, processes.pids[i]);
	return ret ? error__oom(err) : 0;
}

int target__note_unattached(struct capture *capture, const struct error *why)
{
	capture->unattached++;
	return capture__fall_back(
		capture, NULL, "unattached-threads",
		"%" PRIu64 " new threads were not sampled; the last: %s", capture->unattached,
		why->code == ESRCH ? "it ended before we could attach" : why->cause);
}

int target__follow_fork(struct capture *capture, pid_t pid, pid_t tid)
{
	struct error err;

	return attach__open(capture, pid, tid, &capture->cpus, ATTACH_UNINHERITED, &err) ?
		       target__note_unattached(capture, &err) :
		       0;
}

int target__find_missed_forks(struct capture *capture)
{
	autopids struct pid_list known = { 0 }, descendants = { 0 };

	for (struct process *p = capture->stream->tasks.processes; p; p = p->hh.next)
		if (p->pid != getpid() && pid_list__add(&known, p->pid))
			return -ENOMEM;
	if (proc__descendants("", known.pids, known.nr, &descendants))
		return -ENOMEM;
	for (size_t i = 0; i < known.nr + descendants.nr; i++) {
		pid_t pid = i < known.nr ? known.pids[i] : descendants.pids[i - known.nr];
		autopids struct pid_list threads = { 0 };

		proc__threads("", pid, &threads);
		for (size_t t = 0; t < threads.nr; t++)
			if (!attach__find(capture, threads.pids[t]))
				target__follow_fork(capture, pid, threads.pids[t]);
	}
	return 0;
}

/* The events of a CPU that is offline, or of a cgroup that has gone, are opened when it is back. */
int target__reopen_cpus(struct capture *capture, struct error *err)
{
	struct attachment *attachment, *next;

	DL_FOREACH_SAFE(capture->attachments, attachment, next)
		attachment__retire(capture, attachment);
	/* The side band is closed for a moment. */
	tasks__mark_stale(&capture->stream->tasks);
	cpus__for_each(cpu, &capture->cpus) {
		int ret = target__attach_cpu(capture, cpu, err);

		if (ret && ret != -ENODEV && ret != -ENOENT)
			return ret;
	}
	return 0;
}

/* A service's cgroup is removed and made again when it restarts, and events stay with the old. */
int target__follow_cgroup(struct capture *capture, bool due, struct error *err)
{
	struct cgroup_target *cgroup = &capture->cgroup;
	struct stat status;
	int ret;

	if (members__take_events(capture, &due))
		return error__oom(err);
	if (!due || (!stat(cgroup->directory, &status) && status.st_ino == cgroup->inode) ||
	    open_cgroup(capture, err))
		return 0;

	ret = target__reopen_cpus(capture, err);
	if (!ret && capture->attachments)
		capture__notice(capture, "the cgroup %s was made anew, and is recorded again",
				cgroup->directory);
	return ret;
}

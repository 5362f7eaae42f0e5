// SPDX-License-Identifier: GPL-2.0-only
/* The part that stays outside the sandbox, and reads neither binaries nor the database. */
#include "analyze/summarizer/summarizer.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "analyze/history/database.h"
#include "analyze/summarizer/update.h"
#include "system/sandbox/sandbox.h"

#define MAX_SET_ASIDE 100

/* In memory that the child shares. */
struct outcome {
	struct summarizer_result result;
	struct unnamed_builds unnamed;
	struct error err;
};

struct summarizer_run {
	const char *folder;
	const struct summarizer_options *options;
	int dir; /* .history, locked */
	char database[PATH_MAX + sizeof(HISTORY_DATABASE)];
	struct outcome *outcome;
};

/* Renames a database's log and the index of that, or with no new name deletes them. */
static int move_log(const struct summarizer_run *run, const char *name, const char *new_name)
{
	static const char *const suffixes[] = { "-wal", "-shm" };
	char from[80], to[80];

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		snprintf(from, sizeof(from), "%s%s", name, suffixes[i]);
		snprintf(to, sizeof(to), "%s%s", new_name ?: "", suffixes[i]);
		if ((new_name ? renameat(run->dir, from, run->dir, to) :
				unlinkat(run->dir, from, 0)) &&
		    errno != ENOENT)
			return -errno;
	}
	return 0;
}

static void be_child(const struct summarizer_run *run, bool anew, pid_t parent)
{
	struct error *err = &run->outcome->err;

	/* The service may write nowhere else. */
	if (setenv("TMPDIR", PATH_IN(run->folder, HISTORY_DIR), true))
		error__oom(err);
	else if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		error__set(err, ECHILD, "the summarizer's parent has gone");
	else if (!sandbox__enter(&(struct broker){ .writable = run->database }, err) &&
		 !history__update_from_files(run->folder, run->dir, anew, run->options,
					     &run->outcome->result, &run->outcome->unnamed, err))
		err->code = 0;
	/* Not _exit(): the broker is reaped on the way out, so its time counts as ours. */
	exit(EXIT_SUCCESS);
}

static int run_child(const struct summarizer_run *run, bool anew, struct error *err)
{
	pid_t parent = getpid(), child;
	struct stat status;
	int how;

	/* SQLite would delete them itself, which the sandbox does not allow. */
	if (fstatat(run->dir, HISTORY_DATABASE, &status, 0) ? errno == ENOENT : !status.st_size)
		move_log(run, HISTORY_DATABASE, NULL);
	fflush(NULL);
	child = fork();
	if (child < 0)
		return error__errno(err, errno, "cannot start the summarizer");
	if (!child)
		be_child(run, anew, parent);
	/* Only a signal that asks us to stop interrupts the wait. */
	while (waitpid(child, &how, 0) < 0) {
		if (errno != EINTR)
			return error__errno(err, errno, "cannot wait for the summarizer");
		kill(child, SIGTERM);
	}
	if (WIFSIGNALED(how))
		return error__set(err, ECHILD, "the summarizer was killed by signal %d (%s)",
				  WTERMSIG(how), strsignal(WTERMSIG(how)));
	if (WEXITSTATUS(how))
		return error__set(err, ECHILD, "the summarizer exited with status %d",
				  WEXITSTATUS(how));
	*err = run->outcome->err;
	err->cause[sizeof(err->cause) - 1] = err->cure[sizeof(err->cure) - 1] = '\0';
	return -abs(err->code % 4096);
}

/* With a successor it keeps its own name too, so that no crash leaves the folder without one. */
static int set_aside(const struct summarizer_run *run, bool has_successor, char name[64],
		     struct error *err)
{
	int number = 0;

	do {
		if (++number > MAX_SET_ASIDE)
			return error__cure(err,
					   "Move the old databases beside it to another folder.");
		snprintf(name, 64, "%s-%d.db", err->code == EBADMSG ? "damaged" : "newer", number);
	} while (!faccessat(run->dir, name, F_OK, 0));
	if (move_log(run, HISTORY_DATABASE, name) ||
	    ((!has_successor || linkat(run->dir, HISTORY_DATABASE, run->dir, name, 0)) &&
	     renameat(run->dir, HISTORY_DATABASE, run->dir, name)))
		return error__errno(err, errno, "cannot set %s aside", run->database);
	return 0;
}

/* The old log goes first, so that a crash leaves none for the new database to take as its own. */
static int install_new(const struct summarizer_run *run, struct error *err)
{
	if (move_log(run, HISTORY_DATABASE, NULL) ||
	    renameat(run->dir, HISTORY_NEW_DATABASE, run->dir, HISTORY_DATABASE) ||
	    move_log(run, HISTORY_NEW_DATABASE, HISTORY_DATABASE) || fsync(run->dir))
		return error__errno(err, errno, "cannot replace %s", run->database);
	return 0;
}

static void discard_new(const struct summarizer_run *run)
{
	move_log(run, HISTORY_NEW_DATABASE, NULL);
	unlinkat(run->dir, HISTORY_NEW_DATABASE, 0);
}

static int make_new(const struct summarizer_run *run, struct error *err)
{
	struct summarizer_result before = run->outcome->result;
	int ret = run_child(run, true, err);

	run->outcome->result = before;
	if (ret)
		discard_new(run);
	return ret;
}

static int update(const struct summarizer_run *run, struct summarizer_result *result,
		  struct error *err)
{
	struct error other;
	int ret;

	discard_new(run);
	ret = run_child(run, false, err);
	/* The old one serves as well as before, so a failure here only puts it off. */
	if (!ret && run->outcome->result.outdated && !make_new(run, &other))
		return install_new(run, err);
	if (ret != -EBADMSG && ret != -EPROTONOSUPPORT)
		return ret;
	if (ret == -EBADMSG && (ret = make_new(run, &other)) && ret != -EBADMSG)
		*err = other;
	if (ret && ret != -EBADMSG && ret != -EPROTONOSUPPORT)
		return ret;
	if (set_aside(run, !ret, result->set_aside, err) || (!ret && install_new(run, err)))
		return -err->code;
	observer__notice(&run->options->observer,
			 "%s. It is kept as %s, and summaries are made anew from %s", err->cause,
			 result->set_aside,
			 ret ? "the files that remain" :
			       "all that is sound in it, and the files that remain");
	*run->outcome = (struct outcome){ 0 };
	if (ret)
		history_progress__write(AT_FDCWD, run->folder, &run->outcome->result.progress);
	return run_child(run, false, err);
}

/* Whoever may read the recordings may read their summaries, and nobody else. */
static void take_rights_of_files(const char *folder)
{
	autofree struct stored_file *files = NULL;
	struct stat status;
	size_t count = 0;
	mode_t mode;

	if (session_dir__list(AT_FDCWD, folder, FILES_SEALED | FILES_OPEN, &files, &count) ||
	    !count || stat(PATH_IN(folder, NAME_TEXT(&files[count - 1].name)), &status))
		return;
	mode = status.st_mode & 0044;
	if (status.st_gid != getegid() && setegid(status.st_gid))
		mode &= mode << 3 | 0004;
	umask(0077 & ~(mode | mode >> 2));
}

static int lock_history(struct summarizer_run *run, struct error *err)
{
	char *path = PATH_IN(run->folder, HISTORY_DIR), real[PATH_MAX];

	if ((mkdir(path, 0777) && errno != EEXIST) || !realpath(path, real) || access(real, W_OK) ||
	    (run->dir = open(real, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		return error__errno(err, errno, "cannot write summaries to %s", path);
	snprintf(run->database, sizeof(run->database), "%s/" HISTORY_DATABASE, real);
	return flock(run->dir, LOCK_EX) ? error__errno(err, errno, "cannot lock %s", path) : 0;
}

static int run_locked(struct summarizer_run *run, struct summarizer_result *result,
		      struct error *err)
{
	const struct summarizer_result *theirs = &run->outcome->result;
	autoclose int dir = open(run->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int ret = update(run, result, err), noted = 0;

	result->files = theirs->files;
	result->samples = theirs->samples;
	result->left_out = theirs->left_out;
	/* First, since the progress lets the files go that have kept those builds so far. */
	if (!ret)
		noted = unnamed_builds__write(&run->outcome->unnamed, run->folder);
	if (theirs->progress.bytes)
		noted = history_progress__write(dir, ".", &theirs->progress) ?: noted;
	/* The recorder needs their room more. */
	if (ret == -ENOSPC || ret == -EDQUOT)
		session_dir__drop_waiting(dir);
	result->progress = history_progress__read(dir, ".");
	if (!ret && noted)
		return error__errno(err, -noted, "cannot write in %s/" HISTORY_DIR, run->folder);
	return ret;
}

int summarizer__run(const char *folder, const struct summarizer_options *options,
		    struct summarizer_result *result, struct error *err)
{
	struct summarizer_run run = { folder, options, .dir = -1 };
	mode_t mask = umask(0);
	gid_t group = getegid();
	int ret;

	*result = (struct summarizer_result){ 0 };
	umask(mask);
	run.outcome = mmap(NULL, sizeof(*run.outcome), PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (run.outcome == MAP_FAILED)
		return error__oom(err);
	take_rights_of_files(folder);
	ret = lock_history(&run, err) ?: run_locked(&run, result, err);
	if (setegid(group) && !ret)
		ret = error__errno(err, errno, "cannot go back to group %u", group);
	umask(mask);
	close_fd(&run.dir);
	munmap(run.outcome, sizeof(*run.outcome));
	return ret;
}

static json_t *count_json(uint64_t count)
{
	return json_integer((json_int_t)MIN(count, INT64_MAX));
}

json_t *summarizer_result__json(const struct summarizer_result *result, const char *folder)
{
	const struct history_progress *progress = &result->progress;

	return json_pack("{so so so so so so so? so? so* so*}", "folder", json__text(folder),
			 "files", count_json(result->files), "samples", count_json(result->samples),
			 "left_out", count_json(result->left_out), "missed_files",
			 count_json(progress->missed), "bytes", count_json(progress->bytes),
			 "since", progress->until ? json_string(WHEN_UTC(progress->since)) : NULL,
			 "until", progress->until ? json_string(WHEN_UTC(progress->until)) : NULL,
			 "set_aside", *result->set_aside ? json_string(result->set_aside) : NULL,
			 "shortfall",
			 *progress->shortfall ? json__text(progress->shortfall) : NULL);
}

// SPDX-License-Identifier: GPL-2.0-only
/* The part that stays outside the sandbox, and reads neither binaries nor the database. */
#include "summarizer/summarizer.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "history/database.h"
#include "sandbox/sandbox.h"
#include "summarizer/update.h"

#define MAX_SET_ASIDE 100

/* The database comes last, so that a crash leaves no log for a new one to take as its own. */
static const char *const suffixes[] = { "-wal", "-shm", "" };

/* In memory that the child shares. */
struct outcome {
	struct summarizer_result result;
	struct error err;
};

struct summarizer_run {
	const char *folder;
	const struct summarizer_options *options;
	int dir; /* .history, locked */
	char database[PATH_MAX + sizeof(HISTORY_DATABASE)];
	struct outcome *outcome;
};

static void notify(const struct summarizer_run *run, const char *text)
{
	if (run->options->observer.notice)
		run->options->observer.notice(run->options->observer.context, text);
}

static void be_child(const struct summarizer_run *run, pid_t parent)
{
	struct error *err = &run->outcome->err;
	int ret = prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent ?
			  error__set(err, ECHILD, "the summarizer's parent has gone") :
			  sandbox__enter(&(struct broker){ .writable = run->database }, err);

	ret = ret   ?:
		      history__update_from_files(run->folder, run->dir, run->options,
						 &run->outcome->result, err);
	if (!ret)
		err->code = 0;
	/* Not _exit(): the broker is reaped on the way out, so its time counts as ours. */
	exit(EXIT_SUCCESS);
}

static int run_child(const struct summarizer_run *run, struct error *err)
{
	pid_t parent = getpid(), child;
	struct stat status;
	int how;

	/* SQLite would delete them itself, which the sandbox does not allow. */
	if (fstatat(run->dir, HISTORY_DATABASE, &status, 0) ? errno == ENOENT : !status.st_size) {
		unlinkat(run->dir, HISTORY_DATABASE "-wal", 0);
		unlinkat(run->dir, HISTORY_DATABASE "-shm", 0);
	}
	fflush(NULL);
	child = fork();
	if (child < 0)
		return error__errno(err, errno, "cannot start the summarizer");
	if (!child)
		be_child(run, parent);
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

static int set_aside(const struct summarizer_run *run, char name[64], struct error *err)
{
	char from[64], to[80];
	int number = 0;

	do {
		if (++number > MAX_SET_ASIDE)
			return error__cure(err, "Delete the old databases beside it.");
		snprintf(name, 64, "%s-%d.db", err->code == EBADMSG ? "damaged" : "newer", number);
	} while (!faccessat(run->dir, name, F_OK, 0));
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		snprintf(from, sizeof(from), HISTORY_DATABASE "%s", suffixes[i]);
		snprintf(to, sizeof(to), "%s%s", name, suffixes[i]);
		if (renameat(run->dir, from, run->dir, to) && errno != ENOENT)
			return error__errno(err, errno, "cannot set %s aside", run->database);
	}
	return 0;
}

static int update(const struct summarizer_run *run, struct summarizer_result *result,
		  struct error *err)
{
	char text[sizeof(err->cause) + 256];
	int ret = run_child(run, err);

	if (ret != -EBADMSG && ret != -EPROTONOSUPPORT)
		return ret;
	if (set_aside(run, result->set_aside, err))
		return -err->code;
	snprintf(text, sizeof(text),
		 "%s. It is kept as %s, and summaries are made anew from the files that remain",
		 err->cause, result->set_aside);
	notify(run, text);
	*run->outcome = (struct outcome){ 0 };
	history_progress__write(AT_FDCWD, run->folder, &run->outcome->result.progress);
	return run_child(run, err);
}

/* Whoever may read the recordings may read their summaries, and nobody else. */
static void take_rights_of_files(const char *folder)
{
	autofree struct stored_file *files = NULL;
	char path[PATH_MAX + STORE_NAME_MAX];
	struct stat status;
	size_t count = 0;
	mode_t mode;

	if (names__list(AT_FDCWD, folder, &files, &count) || !count)
		return;
	snprintf(path, sizeof(path), "%s/%s", folder, NAME_TEXT(&files[count - 1].name));
	if (stat(path, &status))
		return;
	mode = status.st_mode & 0044;
	if (status.st_gid != getegid() && setegid(status.st_gid))
		mode &= mode << 3 | 0004;
	umask(0077 & ~(mode | mode >> 2));
}

static int lock_history(struct summarizer_run *run, struct error *err)
{
	char path[PATH_MAX + sizeof(HISTORY_DIR)], real[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" HISTORY_DIR, run->folder);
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
	if (theirs->progress.bytes)
		noted = history_progress__write(dir, ".", &theirs->progress);
	/* The recorder needs their room more. */
	if (ret == -ENOSPC || ret == -EDQUOT)
		history_files__give_up(dir);
	result->progress = history_progress__read(dir, ".");
	return ret ?:
		       noted ?
		       error__errno(err, -noted, "cannot write in %s/" HISTORY_DIR, run->folder) :
		       0;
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

	return json_pack("{so so so so so so so? so? so*}", "folder", json__text(folder), "files",
			 count_json(result->files), "samples", count_json(result->samples),
			 "left_out", count_json(result->left_out), "missed_files",
			 count_json(progress->missed), "bytes", count_json(progress->bytes),
			 "since", progress->until ? json_string(WHEN_UTC(progress->since)) : NULL,
			 "until", progress->until ? json_string(WHEN_UTC(progress->until)) : NULL,
			 "set_aside", *result->set_aside ? json_string(result->set_aside) : NULL);
}

// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/question/outfile.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "analyze/query/sources.h"
#include "ctl/question/broker.h"

#define COMMIT "commit"

static bool is_same_file(const char *path, const struct stat *file)
{
	struct stat status;

	return !stat(path, &status) && status.st_dev == file->st_dev &&
	       status.st_ino == file->st_ino;
}

/* Whether path, which is there, is a recording that lies anywhere under a folder. */
static bool is_recording_in(const char *path, const char *folder)
{
	autofree char *real = realpath(path, NULL), *top = realpath(folder, NULL);
	CLEANUP(reader__free) struct reader *reader = NULL;
	struct error ignored;

	return real && top && !strncmp(real, top, strlen(top)) && real[strlen(top)] == '/' &&
	       !reader__open(real, READER_HEADER_ONLY, &reader, &ignored);
}

/* A file that the range left out is a source too. */
static bool is_source(const char *path, const struct stat *file, const struct strings *sources,
		      const struct found_files *found)
{
	for (size_t i = 0; i < sources->count; i++) {
		const char *source =
			strcmp(sources->items[i], "-") ? sources->items[i] : "/dev/stdin";

		if (is_same_file(source, file) || is_recording_in(path, source))
			return true;
	}
	for (size_t i = 0; i < found->count; i++)
		if (is_same_file(found->files[i].path, file))
			return true;
	return false;
}

static mode_t default_mode(void)
{
	mode_t mask = umask(0);

	umask(mask);
	return DEFFILEMODE & ~mask;
}

static int open_temporary(struct outfile *out, const char *path, struct error *err)
{
	const char *name;

	/* Through a link, it is the target that is replaced. */
	out->path = realpath(path, NULL) ?: strdup(path);
	if (!out->path)
		return error__oom(err);
	name = basename(out->path);
	if (asprintf(&out->temporary, "%.*s.perfrecd-XXXXXX", (int)(name - out->path), out->path) <
	    0) {
		out->temporary = NULL;
		return error__oom(err);
	}
	out->fd = mkostemp(out->temporary, O_CLOEXEC);
	if (out->fd >= 0)
		return 0;
	error__errno(err, errno, "cannot create %s", path);
	free(TAKE_PTR(out->temporary));
	return error__cure(err, "Give -o a file in a folder that exists and that you may write.");
}

static bool is_stdout(const char *path)
{
	return !strcmp(path, "-") || !strcmp(path, "/dev/stdout");
}

static int stat_output(const char *path, struct stat *status)
{
	return is_stdout(path) ? fstat(STDOUT_FILENO, status) : stat(path, status);
}

int outfile__open(struct outfile *out, const char *path, struct error *err)
{
	struct stat status;
	bool exists = !stat_output(path, &status);

	/* A limit on file size is then an error like any other, and is cleaned up after. */
	signal(SIGXFSZ, SIG_IGN);
	out->given = path;
	out->in_place = is_stdout(path) || (exists && !S_ISREG(status.st_mode));
	out->mode = (exists ? status.st_mode & ACCESSPERMS : default_mode()) & ~out->withheld;
	if (!out->in_place)
		return open_temporary(out, path, err);
	out->fd = is_stdout(path) ? dup(STDOUT_FILENO) : open(path, O_WRONLY | O_CLOEXEC);
	return out->fd < 0 ? error__errno(err, errno, "cannot write to %s", path) : 0;
}

static int refuse_sources(const void *context, const struct query *query,
			  const struct found_files *found, struct error *err)
{
	const struct outfile *out = context;
	const char *path = out->given;
	struct stat status;

	if (stat_output(path, &status) || !S_ISREG(status.st_mode) ||
	    !is_source(is_stdout(path) ? "/dev/stdout" : path, &status, &query->sources, found))
		return 0;
	error__set(err, EEXIST, "%s is one of the sources, which are never overwritten",
		   is_stdout(path) ? "stdout" : path);
	return error__cure(err, "Give -o another name.");
}

void outfile__spare_sources(const struct outfile *out, struct query *query)
{
	query->vet = refuse_sources;
	query->vet_context = out;
}

static int answer(void *context, const char *request, int *fd)
{
	struct outfile *out = context;

	if (strcmp(request, COMMIT) != 0)
		return ctl__broker_answer(NULL, request, fd);
	if (out->temporary &&
	    (fchmod(out->fd, out->mode) || fdatasync(out->fd) || rename(out->temporary, out->path)))
		return -errno;
	free(TAKE_PTR(out->temporary));
	return 0;
}

static void discard(void *context)
{
	const struct outfile *out = context;

	if (out->temporary)
		unlink(out->temporary);
}

struct broker outfile__broker(struct outfile *out)
{
	return (struct broker){ .answer = answer, .finish = discard, .context = out };
}

int outfile__commit(struct outfile *out, struct error *err)
{
	int ret = sandbox__ask(COMMIT, NULL);

	if (ret)
		return error__errno(err, -ret, "cannot create %s", out->path);
	free(TAKE_PTR(out->temporary));
	return 0;
}

void outfile__discard(struct outfile *out)
{
	/* In the sandbox this is refused, and the broker does it at exit. */
	discard(out);
	close_fd(&out->fd);
	free(TAKE_PTR(out->temporary));
	free(TAKE_PTR(out->path));
}

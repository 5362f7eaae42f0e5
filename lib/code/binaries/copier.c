// SPDX-License-Identifier: GPL-2.0-only
#include "code/binaries/copier.h"

#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <utlist.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "code/binaries/module_elf.h"

/* Each holds a descriptor or two. Past this many, the one unused for longest is let go. */
#define MAX_JOBS 512
#define KALLSYMS_SIZE_GUESS (8 << 20)
#define MODULE_SIZE_GUESS (256 << 10)

int vdso__open(void)
{
	const ElfW(Ehdr) *elf = (const void *)getauxval(AT_SYSINFO_EHDR);
	autoclose int fd = elf ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	if (fd < 0 || io__write(fd, elf, elf->e_shoff + (size_t)elf->e_shnum * elf->e_shentsize))
		return -ENOENT;
	return TAKE_FD(fd);
}

struct copy_job *copy_job__new(const struct binary_key *key, const char *path, uint64_t file)
{
	size_t size = strlen(path) + 1;
	struct copy_job *job = calloc(1, sizeof(*job) + size);

	if (!job)
		return NULL;
	job->key = *key;
	job->file = file;
	job->fd = job->jit.place.directory = job->jit.dump = -1;
	memcpy(job->path, path, size);
	return job;
}

void copy_job__free(struct copy_job *job)
{
	if (!job)
		return;
	close_fd(&job->fd);
	jit_copy__release(&job->jit);
	free(job);
}

/* Less than the whole of a debug file is its symbols. */
static int write_copy(struct copier *copier, const struct copy_job *job, int to, uint64_t size,
		      bool whole)
{
	struct build_id id;
	int ret = whole ? binaries__copy(to, job->fd, 0, size) :
			  elf_reader__write_symbols(job->fd, to, size);

	if (!ret && made_id__is_content(&job->key.id)) {
		if (job->key.kind != BINARY_DEBUG)
			ret = file_ids__check(copier->ids, job->fd, &job->key.id);
		return ret ?: elf_reader__stamp(to, &job->key.id);
	}
	/* It is the copy that is checked, as the original may be rewritten while we read it. */
	ret = ret ?: elf_reader__build_id(to, &id);
	return ret ?: build_id__equal(&id, &job->key.id) ? 0 : -ESTALE;
}

/* The kernel's own list leaves out the modules, since each boot loads them somewhere else. */
static int write_symbols(const struct copy_job *job, const char *path)
{
	__attribute__((cleanup(module_elf__release))) struct module_elf elf = { 0 };
	autofclose FILE *kallsyms = fopen("/proc/kallsyms", "re"), *out = fopen(path, "we");
	size_t room = 0, written = 0;
	autofree char *line = NULL;

	if (!out)
		return -errno;
	while (kallsyms && getline(&line, &room, kallsyms) > 0) {
		char *rest, *module = strchr(line, '\t');
		uint64_t address = strtoull(line, &rest, 16);

		if (!address || *rest != ' ' || !rest[1] || !strchr("tTwW", rest[1]))
			continue;
		if (job->key.kind == BINARY_KERNEL)
			written += !module && fputs(line, out) >= 0;
		else if (module && module > rest + 3 && address >= job->mapping.start &&
			 !strncmp(module + 1, job->path, strlen(job->path)))
			module_elf__add(&elf, address - job->mapping.start, rest + 3,
					module - rest - 3);
	}
	if (elf.text_size)
		return module_elf__write(&elf, &job->key.id, fileno(out));
	if (fflush(out) || ferror(out))
		return -errno;
	return written ? 0 : -EPERM;
}

static bool is_symbol_list(const struct copy_job *job)
{
	return job->key.kind == BINARY_KERNEL || job->key.kind == BINARY_MODULE;
}

static int write_draft(struct copier *copier, const struct copy_job *job,
		       struct binary_draft *draft)
{
	struct stat old = { 0 }, source = { .st_size = KALLSYMS_SIZE_GUESS };
	char path[PATH_MAX];
	bool whole;
	int ret;

	if (job->key.kind == BINARY_MODULE)
		source.st_size = MODULE_SIZE_GUESS;
	if (!is_symbol_list(job) && (job->fd < 0 || fstat(job->fd, &source)))
		return job->fd < 0 ? job->fd : -errno;
	whole = job->key.kind != BINARY_DEBUG ||
		((uint64_t)source.st_size <= room__debug_file_max(&copier->room) &&
		 !room__claim(&copier->room, source.st_size, source.st_size));
	if (!whole)
		source.st_size = (off_t)MIN(job->symbols_size, INT64_MAX);
	if ((uint64_t)source.st_size > BINARY_MAX_SIZE)
		return -EFBIG;
	stat(binaries__path(&job->key, path), &old);
	ret = room__claim(&copier->room, source.st_size, MAX(source.st_size - old.st_size, 0));
	ret = ret ?: binaries__begin(&job->key, draft);
	if (ret)
		return ret;
	return is_symbol_list(job) ? write_symbols(job, draft->temporary) :
				     write_copy(copier, job, draft->fd, source.st_size, whole);
}

/* One that was saved with no checksum stays as it is, and gets one if it equals its source. */
static void adopt(const struct copy_job *job)
{
	char path[PATH_MAX];
	autoclose int fd = open(binaries__path(&job->key, path), O_RDONLY | O_CLOEXEC), lock = -1;
	struct digest ours, theirs;
	struct stat saved, source;

	if (fd < 0 || job->fd < 0 || fstat(fd, &saved) || fstat(job->fd, &source) ||
	    saved.st_size != source.st_size || digest__begin(&ours, fd, saved.st_size) ||
	    digest__begin(&theirs, job->fd, saved.st_size))
		return;
	lock = binaries__lock(&job->key);
	if (binaries__check(&job->key) == -ENOKEY &&
	    binary_sum__equal(digest__sum(&ours), digest__sum(&theirs)) &&
	    !binary_sum__write(path, digest__sum(&ours), false))
		binary_sum__note_sound(path, &saved);
}

static bool has_grown(const struct copy_job *job, off_t size)
{
	struct stat saved;
	char path[PATH_MAX];

	return job->grows && !stat(binaries__path(&job->key, path), &saved) && size > saved.st_size;
}

/* found is what binaries__check() says. */
static bool is_wanted(const struct copy_job *job, int found, off_t size)
{
	return (found && found != -ENOKEY) || has_grown(job, size);
}

/* The source may hang, so the entry is not locked while that is read, and is checked twice. */
static struct save_outcome save_once(struct copier *copier, const struct copy_job *job)
{
	autodraft struct binary_draft draft = { .fd = -1 };
	autoclose int lock = binaries__lock(&job->key);
	struct save_outcome outcome = { 0 };
	struct stat source;
	int found;

	if (lock < 0)
		return (struct save_outcome){ .error = lock };
	binaries__touch(&job->key);
	found = binaries__check(&job->key);
	close_fd(&lock);
	if (found == -ENOKEY)
		adopt(job);
	if (!is_wanted(job, found, fstat(job->fd, &source) ? 0 : source.st_size))
		return outcome;
	outcome.error = write_draft(copier, job, &draft);
	if (outcome.error)
		return outcome;
	lock = binaries__lock(&job->key);
	found = binaries__check(&job->key);
	if (lock < 0 || !is_wanted(job, found, lseek(draft.fd, 0, SEEK_END)))
		return (struct save_outcome){ .error = MIN(lock, 0) };
	outcome.error = binaries__commit(&job->key, &draft);
	outcome.growth = outcome.error ? 0 : draft.digest.size;
	outcome.saved =
		job->key.kind != BINARY_DEBUG && !outcome.error && found && found != -ENOKEY;
	outcome.was_damaged = found == -EBADMSG;
	return outcome;
}

static struct copy_job *unlist(struct copier *copier, struct copy_job *job)
{
	DL_DELETE(copier->jobs, job);
	copier->nr_jobs--;
	return job;
}

bool copy_job__is_jit_list(const struct copy_job *job)
{
	return job->key.kind == BINARY_JIT || job->key.kind == BINARY_JITDUMP;
}

void copier__save(struct copier *copier, const struct copy_job *job)
{
	struct save_outcome outcome;
	struct leases own;
	char what[PATH_MAX];

	/* The file's lease may end before a slow copy does, and leave the draft to be swept. */
	leases__init(&own, job->key.debug_dir);
	leases__take(&own, &job->key.id, 0);
	leases__take(copier->leases, &job->key.id, job->file);
	outcome = save_once(copier, job);
	leases__release(&own);
	snprintf(what, sizeof(what), "%s%s",
		 job->key.kind == BINARY_DEBUG ? "the debug file of " : "", job->path);
	copier->report(copier->context, what, &outcome);
}

struct copy_job *copier__take(struct copier *copier)
{
	struct copy_job *job = copier->jobs;

	while (job && copy_job__is_jit_list(job))
		job = job->next;
	return job ? unlist(copier, job) : NULL;
}

static void save(struct copier *copier, struct copy_job *job, bool last)
{
	bool jit = copy_job__is_jit_list(job);
	bool finished = !jit || job->fd < 0 || io__is_readable(job->fd, 0);
	struct save_outcome outcome;

	if (copier->held) {
		if (jit)
			jit_copy__look(&job->jit);
		return;
	}
	if (!jit) {
		copier__save(copier, job);
	} else if (jit_copy__is_due(&job->jit, &job->key, last || finished)) {
		leases__take(copier->leases, &job->key.id, job->file);
		outcome = jit_copy__update(&job->jit, &job->key, &copier->room, last || finished);
		copier->report(copier->context, "a JIT map", &outcome);
	}
	if (finished || job->jit.superseded)
		copy_job__free(unlist(copier, job));
}

/* Of two jobs for one binary, gives the one with the better source, and frees the other. */
static struct copy_job *merge(struct copy_job *known, struct copy_job *job)
{
	if (job->jit.guessed || (known->grows && !job->grows)) {
		known->file = job->file;
		copy_job__free(job);
		return known;
	}
	job->jit.progress = TAKE(known->jit.progress, (struct jit_progress){ 0 });
	/* Its age was judged when it was first saved, and the wall clock may have stepped since. */
	if (job->jit.progress.counted)
		job->jit.place.since = 0;
	copy_job__free(known);
	return job;
}

void copier__add(struct copier *copier, struct copy_job *job)
{
	struct copy_job *known = copier->jobs;

	while (known &&
	       (known->key.kind != job->key.kind || !build_id__equal(&known->key.id, &job->key.id)))
		known = known->next;
	if (known)
		job = merge(unlist(copier, known), job);
	job->jit.wanted = true;
	if (copier->nr_jobs == MAX_JOBS)
		copy_job__free(unlist(copier, copier->jobs));
	DL_APPEND(copier->jobs, job);
	copier->nr_jobs++;
	save(copier, job, false);
}

void copier__refresh(struct copier *copier, bool last)
{
	struct copy_job *job, *next;

	DL_FOREACH_SAFE(copier->jobs, job, next)
		save(copier, job, last);
}

void copier__release(struct copier *copier)
{
	while (copier->jobs)
		copy_job__free(unlist(copier, copier->jobs));
}

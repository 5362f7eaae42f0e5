// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/query/sources.h"

#include <byteswap.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "code/binaries/layout.h"
#include "perfdata/format.h"
#include "store/session_dir.h"

#define MAX_DEPTH 32
#define HOST_FILE_MAX 256
/* From a bucket's PREFIX/HOSTS-FOLDER/HOST/SESSION up to PREFIX. */
#define DEBUG_DIR_LEVELS 3

struct search {
	const struct query *query;
	struct found_files *found;
	struct interner visited;
};

static int find_debug_dirs(struct found_files *found, const char *folder)
{
	int length = strlen(folder);

	for (int level = 0; level <= DEBUG_DIR_LEVELS && length > 0; level++) {
		char path[PATH_MAX + sizeof("/" DEBUG_DIR_NAME)];

		snprintf(path, sizeof(path), "%.*s/" DEBUG_DIR_NAME, length, folder);
		if (!access(path, F_OK) && strings__add(&found->debug_dirs, path) < 0)
			return -ENOMEM;
		while (--length > 0 && folder[length] != '/')
			;
	}
	return 0;
}

/* path is absolute and has no links, so that a file that is reached twice can be told. */
static int add_file(struct search *search, const char *path, bool asked_for, struct error *err)
{
	struct found_files *found = search->found;
	struct found_file *file = ARRAY_APPEND(found->files, found->count);
	const char *name = strrchr(path, '/') + 1;
	size_t nr_folders = found->folders.count;
	char folder[PATH_MAX];

	if (!file)
		return error__oom(err);
	snprintf(folder, sizeof(folder), "%.*s", (int)(name - 1 - path), path);
	*file = (struct found_file){ .path = strdup(path), .fd = -1, .asked_for = asked_for };
	file->named = names__parse(name, &file->name);
	file->folder = interner__text(&found->folders, folder);
	if (!file->path || !file->folder)
		return error__oom(err);
	return found->folders.count > nr_folders && find_debug_dirs(found, folder) ?
		       error__oom(err) :
		       0;
}

/* A stream can be read only once, and a selection is read at least twice. */
static int add_stream(struct search *search, int fd, const char *name, struct error *err)
{
	struct found_file *file = ARRAY_APPEND(search->found->files, search->found->count);
	const char *temporary = getenv("TMPDIR") ?: "/tmp";
	uint64_t done = 0;
	char block[65536];

	if (!file)
		return error__oom(err);
	*file = (struct found_file){ .path = strdup(name), .folder = "", .asked_for = true };
	file->fd = open(temporary, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (file->fd < 0)
		return error__errno(err, errno, "cannot make a temporary file in %s", temporary);
	if (!file->path)
		return error__oom(err);
	for (;;) {
		int ret = observer__progress(&search->query->observer, "Receiving", done, 0, err);
		ssize_t size = ret ? 0 : read(fd, block, sizeof(block));

		if (!size)
			return ret;
		if (size < 0 && errno != EINTR)
			return error__errno(err, errno, "cannot read %s", name);
		if (size > 0 && (ret = io__write(file->fd, block, size)))
			return error__errno(err, -ret, "cannot copy %s to %s", name, temporary);
		done += MAX(size, 0);
	}
}

static bool has_magic(const char *folder, const char *name)
{
	autoclose int fd =
		open(PATH_IN(folder, name), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	uint64_t magic;

	/* One that looks like a recording is kept, so that the reader can say what is wrong. */
	if (fd < 0 || io__pread(fd, &magic, sizeof(magic), 0))
		return strstr(name, "perf.data");
	return magic == FORMAT_MAGIC || magic == bswap_64(FORMAT_MAGIC) ||
	       !memcmp(&magic, FORMAT_MAGIC_V1, sizeof(magic));
}

/* What `perf record --threads` writes is a folder, but one recording. */
static bool is_one_recording(const char *folder)
{
	return !access(PATH_IN(folder, "data.0"), F_OK) && has_magic(folder, "data");
}

/* Hidden files, and copies that rclone has not finished. */
static bool is_ignored(const char *name)
{
	const char *suffix = strrchr(name, '.');

	return *name == '.' || (suffix && !strcmp(suffix, ".partial"));
}

/* A file that waits to be summed goes by its former path: see chosen_file__open(). */
static int add_history(struct search *search, const char *folder, struct error *err)
{
	autofree struct stored_file *waiting = NULL;
	char path[PATH_MAX + STORE_NAME_MAX];
	size_t count = 0;
	int ret = 0;

	if (strings__add(&search->found->histories, folder) < 0 ||
	    find_debug_dirs(search->found, folder))
		return error__oom(err);
	session_dir__list(AT_FDCWD, folder, FILES_WAITING, &waiting, &count);
	for (size_t i = 0; !ret && i < count; i++) {
		snprintf(path, sizeof(path), "%s/%s", folder, NAME_TEXT(&waiting[i].name));
		ret = add_file(search, path, false, err);
	}
	return ret;
}

static int add_folder(struct search *search, const char *folder, int depth, struct error *err);

/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it. */
static int add_entry(struct search *search, const char *folder, const struct dirent *entry,
		     int depth, struct error *err)
{
	autofree char *path = NULL, *real = NULL;
	int type = entry->d_type;
	struct file_name name;
	struct stat status;

	if (asprintf(&path, "%s/%s", strcmp(folder, "/") ? folder : "", entry->d_name) < 0) {
		path = NULL;
		return error__oom(err);
	}
	if (type == DT_LNK || type == DT_UNKNOWN) {
		real = realpath(path, NULL);
		if (!real || stat(real, &status))
			return 0;
		type = IFTODT(status.st_mode);
	}
	if (type == DT_DIR)
		return add_folder(search, real ?: path, depth + 1, err);
	if (type == DT_REG &&
	    (names__parse(entry->d_name, &name) || has_magic(folder, entry->d_name)))
		return add_file(search, real ?: path, false, err);
	return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it. */
static int add_folder(struct search *search, const char *folder, int depth, struct error *err)
{
	const struct observer *observer = &search->query->observer;
	autoclosedir DIR *dir = NULL;
	size_t nr_visited = search->visited.count;
	bool has_history = false;
	int ret = 0;

	if (!interner__text(&search->visited, folder))
		return error__oom(err);
	if (search->visited.count == nr_visited)
		return 0;
	if (depth > MAX_DEPTH)
		return error__set(err, ELOOP, "%s is more than %d folders deep", folder, MAX_DEPTH);
	if (is_one_recording(folder))
		return add_file(search, folder, !depth, err);

	dir = opendir(folder);
	if (!dir) {
		ret = error__errno(err, errno, "cannot list %s", folder);
		if (depth)
			observer__notice(observer, "%s", err->cause);
		return depth ? 0 : ret;
	}
	for (struct dirent *entry; !ret && (entry = readdir(dir));) {
		ret = observer__progress(observer, "Looking for files", 0, 0, err);
		if (!ret && !is_ignored(entry->d_name))
			ret = add_entry(search, folder, entry, depth, err);
		has_history |= !strcmp(entry->d_name, HISTORY_DIR);
	}
	return ret ?: has_history ? add_history(search, folder, err) : 0;
}

static int add_source(struct search *search, const char *source, struct error *err)
{
	autofree char *real = NULL;
	autoclose int fd = -1;
	struct stat status;

	if (!strcmp(source, "-"))
		return add_stream(search, STDIN_FILENO, "stdin", err);
	if (stat(source, &status))
		return error__errno(err, errno, "cannot open %s", source);
	if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) {
		fd = open(source, O_RDONLY | O_CLOEXEC);
		return fd < 0 ? error__errno(err, errno, "cannot open %s", source) :
				add_stream(search, fd, source, err);
	}
	real = realpath(source, NULL);
	if (!real)
		return error__errno(err, errno, "cannot open %s", source);
	return S_ISDIR(status.st_mode) ? add_folder(search, real, 0, err) :
					 add_file(search, real, true, err);
}

static int compare_places(const struct found_file *a, const struct found_file *b)
{
	if (a->folder != b->folder)
		return strcmp(a->folder, b->folder);
	if (a->named != b->named)
		return b->named - a->named;
	return a->named ? names__compare(&a->name, &b->name) : strcmp(a->path, b->path);
}

/* A copy of a session may hold a file both open and sealed. The sealed one has it all. */
static int compare_files(const void *left, const void *right)
{
	const struct found_file *a = left, *b = right;

	return compare_places(a, b) ?: a->name.open - b->name.open;
}

/* A sealed file never changes, so a host that uploads under another name says so beside it. */
static int find_host(struct found_files *found, struct found_file *file)
{
	const char *slash = strrchr(file->folder, '/');
	autobuf struct buf name = { 0 };
	char path[PATH_MAX];

	if (!slash)
		return 0;
	snprintf(path, sizeof(path), "%.*s/" STORE_HOST_FILE, (int)(slash - file->folder),
		 file->folder);
	if (io__read_plain_file(path, HOST_FILE_MAX, &name) || !name.size)
		return 0;
	name.data[strcspn((char *)name.data, " \t\r\n")] = '\0';
	file->host = interner__text(&found->hosts, (char *)name.data);
	return file->host ? 0 : -ENOMEM;
}

static int find_hosts(struct found_files *found)
{
	for (struct found_file *file = found->files; file < found->files + found->count; file++) {
		if (file > found->files && file->folder == file[-1].folder)
			file->host = file[-1].host;
		else if (find_host(found, file))
			return -ENOMEM;
	}
	return 0;
}

static void release_file(struct found_file *file)
{
	free(file->path);
	close_fd(&file->fd);
}

static int compare_texts(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

int sources__find(const struct query *query, struct found_files *found, struct error *err)
{
	struct search search = { query, .found = found };
	size_t kept = 0;
	int ret = 0;

	for (size_t i = 0; !ret && i < query->sources.count; i++)
		ret = add_source(&search, query->sources.items[i], err);
	interner__release(&search.visited);
	if (found->histories.count)
		qsort(found->histories.items, found->histories.count, sizeof(char *),
		      compare_texts);
	if (ret || !found->count)
		return ret;

	qsort(found->files, found->count, sizeof(*found->files), compare_files);
	for (size_t i = 0; i < found->count; i++) {
		if (kept && !compare_places(&found->files[kept - 1], &found->files[i]))
			release_file(&found->files[i]);
		else
			found->files[kept++] = found->files[i];
	}
	found->count = kept;
	return find_hosts(found) ? error__oom(err) : 0;
}

void found_files__release(struct found_files *found)
{
	while (found->count)
		release_file(&found->files[--found->count]);
	free(TAKE_PTR(found->files));
	strings__release(&found->debug_dirs);
	strings__release(&found->histories);
	interner__release(&found->folders);
	interner__release(&found->hosts);
}

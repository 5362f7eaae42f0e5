// SPDX-License-Identifier: GPL-2.0-only
#include "code/binaries/layout.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "code/binaries/made_id.h"

/* The slashes in .debug/.build-id/ab/cdef */
#define ENTRY_DEPTH 3
#define JIT_FILES ENTRY_JIT_MAP "|" ENTRY_JIT_JOURNAL "|" ENTRY_JITDUMP

/* Where perf's own cache has a link to a directory named after the binary, ours has no link. */
char *layout__entry_path(const struct binary_key *key, const char *file, char path[PATH_MAX])
{
	const char *slash = *file ? "/" : "";
	char hex[BUILD_ID_TEXT] = { 0 };

	build_id__format(&key->id, hex);
	if (key->kind == BINARY_KERNEL)
		snprintf(path, PATH_MAX, "%s/" KERNELS_DIR "/%s%s%s", key->debug_dir, hex, slash,
			 file);
	else
		snprintf(path, PATH_MAX, "%s/" ENTRIES_DIR "/%.2s/%s%s%s", key->debug_dir, hex,
			 hex + 2, slash, file);
	return path;
}

const char *layout__file_of(enum binary_kind kind)
{
	static const char *const names[] = {
		[BINARY_USER] = ENTRY_ELF,	   [BINARY_KERNEL] = ENTRY_KALLSYMS,
		[BINARY_MODULE] = ENTRY_ELF,	   [BINARY_VDSO] = ENTRY_VDSO,
		[BINARY_JIT] = ENTRY_JIT_MAP,	   [BINARY_JITDUMP] = ENTRY_JITDUMP,
		[BINARY_DEBUG] = ENTRY_DEBUG_INFO,
	};

	return names[kind];
}

char *binaries__path(const struct binary_key *key, char path[PATH_MAX])
{
	return layout__entry_path(key, layout__file_of(key->kind), path);
}

static const char *slash_before(const char *path, const char *end)
{
	return end ? memrchr(path, '/', end - path) : NULL;
}

bool layout__sum_path(const char *saved, char path[PATH_MAX])
{
	const char *name = strrchr(saved, '/'), *id = slash_before(saved, name);
	const char *above = slash_before(saved, id), *top = slash_before(saved, above);

	if (above && !strncmp(above, "/" KERNELS_DIR "/", id + 1 - above))
		snprintf(path, PATH_MAX, "%.*s/" BINARY_SUMS_DIR "/%.*s.%s", (int)(above - saved),
			 saved, (int)(name - id - 1), id + 1, name + 1);
	else if (top && !strncmp(top, "/" ENTRIES_DIR "/", above + 1 - top))
		snprintf(path, PATH_MAX, "%.*s/" BINARY_SUMS_DIR "/%.2s%.*s.%s", (int)(top - saved),
			 saved, above + 1, (int)(name - id - 1), id + 1, name + 1);
	else
		return false;
	return true;
}

bool layout__summed_path(const char *debug_dir, const char *sum_name, char saved[PATH_MAX])
{
	int length = (int)strcspn(sum_name, ".");
	const char *name = sum_name + length + 1;

	if (length < 2 || !sum_name[length])
		return false;
	if (!strcmp(name, ENTRY_KALLSYMS))
		snprintf(saved, PATH_MAX, "%s/" KERNELS_DIR "/%.*s/%s", debug_dir, length, sum_name,
			 name);
	else
		snprintf(saved, PATH_MAX, "%s/" ENTRIES_DIR "/%.2s/%.*s/%s", debug_dir, sum_name,
			 length - 2, sum_name + 2, name);
	return true;
}

bool layout__is_jit_list(const char *saved)
{
	return !fnmatch("@(" JIT_FILES ")", basename(saved), FNM_EXTMATCH);
}

bool layout__has_one_writer(const char *saved)
{
	return layout__is_jit_list(saved) ||
	       !fnmatch("*" FUNCTIONS_TAG_HEX "/*([!/])", saved, FNM_EXTMATCH);
}

bool layout__larger_copy(const char *saved, char path[PATH_MAX])
{
	const char *name = basename(saved);
	autoclosedir DIR *entry = NULL;
	const struct dirent *file;
	uint64_t own, largest;
	struct stat status;

	snprintf(path, PATH_MAX, "%.*s", (int)(name - saved), saved);
	entry = opendir(path);
	own = largest = stat(saved, &status) ? 0 : status.st_size;
	while (entry && (file = readdir(entry))) {
		char sized[NAME_MAX + 1];

		if (fstatat(dirfd(entry), file->d_name, &status, 0))
			continue;
		/* One that is still being fetched has not the size that its name gives. */
		snprintf(sized, sizeof(sized), "%s" SIZED_COPY_SUFFIX, name,
			 (uint64_t)status.st_size);
		if (!strcmp(sized, file->d_name))
			largest = MAX(largest, (uint64_t)status.st_size);
	}
	return largest > own &&
	       snprintf(path, PATH_MAX, "%s" SIZED_COPY_SUFFIX, saved, largest) < PATH_MAX;
}

bool layout__is_saved_file(const char *path)
{
	static const char entries[] =
		DEBUG_DIR_NAME "/" ENTRIES_DIR "/*/*/@(" ENTRY_ELF "|" ENTRY_VDSO "|" ENTRY_KALLSYMS
			       "|" ENTRY_DEBUG_INFO "|" JIT_FILES ")";
	static const char kernels[] = DEBUG_DIR_NAME "/\\" KERNELS_DIR "/*/" ENTRY_KALLSYMS;

	return !fnmatch(entries, path, FNM_EXTMATCH | FNM_PATHNAME) ||
	       !fnmatch(kernels, path, FNM_PATHNAME);
}

bool layout__may_hold_saved_files(const char *path)
{
	size_t length = strlen(DEBUG_DIR_NAME), depth = 0;

	for (const char *c = path; *c; c++)
		depth += *c == '/';
	return !strncmp(path, DEBUG_DIR_NAME, length) && (!path[length] || path[length] == '/') &&
	       depth <= ENTRY_DEPTH;
}

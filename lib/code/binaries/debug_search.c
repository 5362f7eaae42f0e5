// SPDX-License-Identifier: GPL-2.0-only
#include "code/binaries/debug_search.h"

#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/cleanup.h"
#include "code/binaries/made_id.h"

/* Anyone can leave a sparse file of any size where one is looked for. */
#define MAX_SUMMED (INT64_C(16) << 30)

bool debug_search__path(size_t place, const struct build_id *id, const char *binary,
			const char *link, char path[PATH_MAX])
{
	static const struct {
		const char *before, *after;
	} links[] = { { "", "" }, { "", "/.debug" }, { SYSTEM_DEBUG_DIRECTORY, "" } };
	const char *slash = strrchr(binary, '/');
	char text[BUILD_ID_TEXT] = "";

	if (!place--)
		return snprintf(path, PATH_MAX, SYSTEM_DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug",
				build_id__format(id, text), text + 2) > 0;
	return slash && *link && !strchr(link, '/') && place < ARRAY_SIZE(links) &&
	       snprintf(path, PATH_MAX, "%s%.*s%s/%s", links[place].before, (int)(slash - binary),
			binary, links[place].after, link) < PATH_MAX;
}

uint32_t debug_search__crc(int fd)
{
	uint8_t block[65536];
	struct stat status;
	uint32_t crc = 0;
	ssize_t size;

	if (fstat(fd, &status) || status.st_size > MAX_SUMMED)
		return 0;
	for (off_t at = 0; at < status.st_size && (size = pread(fd, block, sizeof(block), at)) > 0;
	     at += size)
		crc = crc32(crc, block, size);
	return crc;
}

/* A binary that goes by its content has no build-id that could vouch for a debug file. */
static bool try_path(struct copy_job *job, pid_t root, const char *path, uint32_t crc)
{
	autoclose int fd = mapped_file__open_other(root, path);
	struct elf_debug debug;
	struct build_id id;

	if (fd < 0 || elf_reader__debug(fd, &id, &debug) || !debug.symbols_size ||
	    (made_id__is_content(&job->key.id) ? debug_search__crc(fd) != crc :
						 !build_id__equal(&id, &job->key.id)))
		return false;
	job->fd = TAKE_FD(fd);
	job->symbols_size = debug.symbols_size;
	return true;
}

bool debug_search__find(struct copy_job *job, int binary)
{
	const struct build_id *id = &job->key.id;
	const pid_t roots[] = { 0, job->work.tid };
	struct elf_debug own = { 0 };
	char path[PATH_MAX];

	if (binary >= 0)
		elf_reader__debug(binary, &(struct build_id){ 0 }, &own);
	for (size_t i = 0; !own.symbols_size && i < ARRAY_SIZE(roots); i++)
		for (size_t place = id->size && !made_id__is_content(id) ? 0 : 1;
		     debug_search__path(place, id, job->path, own.link, path); place++)
			if (try_path(job, roots[i], path, own.link_crc))
				return true;
	return false;
}

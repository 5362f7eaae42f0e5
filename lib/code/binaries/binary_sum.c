// SPDX-License-Identifier: GPL-2.0-only
/*
 * A checksum's file has the line "SIZE XXH64 whole" or "SIZE XXH64 partial". A second line is that
 * of the file which this one replaced.
 */
#include "code/binaries/binary_sum.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"
#include "code/binaries/layout.h"

#define SUM_FILE_MAX 256
#define READ_SIZE (64 << 10)
/* A failing disk changes no time stamp. */
#define RECHECK_SECONDS 86400

int digest__begin(struct digest *digest, int fd, uint64_t end)
{
	XXH64_reset(&digest->state, 0);
	digest->size = 0;
	return digest__read(digest, fd, end);
}

int digest__read(struct digest *digest, int fd, uint64_t end)
{
	char block[READ_SIZE];

	while (digest->size < end) {
		size_t size = MIN(end - digest->size, sizeof(block));
		int ret = io__pread(fd, block, size, (off_t)digest->size);

		if (ret)
			return ret;
		XXH64_update(&digest->state, block, size);
		digest->size += size;
	}
	return 0;
}

struct binary_sum digest__sum(const struct digest *digest)
{
	return (struct binary_sum){ digest->size, XXH64_digest(&digest->state), false };
}

static bool parse_line(char *line, struct binary_sum *sum)
{
	sum->size = strtoull(line, &line, 10);
	sum->value = strtoull(line, &line, 16);
	sum->partial = !strcmp(line, " partial");
	return sum->partial || !strcmp(line, " whole");
}

/* Returns how many there are. */
static int read_sums(const char *saved, struct binary_sum sums[2])
{
	autobuf struct buf text = { 0 };
	char path[PATH_MAX], *rest;
	int count = 0, ret;

	if (!layout__sum_path(saved, path))
		return -ENOKEY;
	ret = io__read_plain_file(path, SUM_FILE_MAX, &text);
	if (ret == -ENOENT || ret == -ENOTDIR)
		return -ENOKEY;
	if (ret)
		return ret == -EFBIG || ret == -EINVAL ? -EBADMSG : ret;
	rest = (char *)text.data;
	while (rest && count < 2 && parse_line(strsep(&rest, "\n"), &sums[count]))
		count++;
	return count ?: -EBADMSG;
}

int binary_sum__read(const char *saved, struct binary_sum *sum)
{
	struct binary_sum sums[2];
	int count = read_sums(saved, sums);

	if (count < 0)
		return count;
	*sum = sums[0];
	return 0;
}

int binary_sum__check(const char *saved, int fd, struct binary_sum *sum)
{
	bool grows = layout__is_jit_list(saved);
	struct binary_sum sums[2];
	int count = read_sums(saved, sums);
	struct stat status;

	if (count < 0)
		return count;
	if (fstat(fd, &status))
		return -errno;
	for (int i = 0; i < count; i++) {
		struct digest digest;
		int ret;

		if ((uint64_t)status.st_size != sums[i].size && (i || !grows))
			continue;
		ret = digest__begin(&digest, fd, sums[i].size);
		if (ret && ret != -ENODATA)
			return ret;
		if (!ret && binary_sum__equal(digest__sum(&digest), sums[i])) {
			*sum = sums[i];
			return 0;
		}
	}
	return -EBADMSG;
}

static void add_line(struct buf *text, struct binary_sum sum)
{
	buf__printf(text, "%" PRIu64 " %016" PRIx64 " %s\n", sum.size, sum.value,
		    sum.partial ? "partial" : "whole");
}

int binary_sum__write(const char *saved, struct binary_sum sum, bool replacing)
{
	autobuf struct buf text = { 0 };
	char path[PATH_MAX];
	struct binary_sum old;

	if (!layout__sum_path(saved, path))
		return -EINVAL;
	if (mkdir(dirname(strdupa(path)), 0750) && errno != EEXIST)
		return -errno;
	add_line(&text, sum);
	if (replacing && !binary_sum__read(saved, &old) && !binary_sum__equal(old, sum))
		add_line(&text, old);
	return text.failed ? -ENOMEM : io__replace_file(path, text.data, text.size);
}

/* The note is the checksum's mtime, set to the file's ctime, which no writer can put back. */
void binary_sum__note_sound(const char *saved, const struct stat *status)
{
	char path[PATH_MAX];

	if (layout__sum_path(saved, path))
		utimensat(AT_FDCWD, path, (struct timespec[]){ status->st_ctim, status->st_ctim },
			  0);
}

bool binary_sum__known_sound(const char *saved)
{
	time_t now = (time_t)(clock__now(CLOCK_REALTIME) / SEC);
	struct stat file, sum;
	char path[PATH_MAX];

	return layout__sum_path(saved, path) && !stat(saved, &file) && !stat(path, &sum) &&
	       clock__nanoseconds(sum.st_mtim) == clock__nanoseconds(file.st_ctim) &&
	       labs(now - sum.st_ctim.tv_sec) < RECHECK_SECONDS;
}

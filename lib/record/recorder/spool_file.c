// SPDX-License-Identifier: GPL-2.0-only
#include "record/recorder/spool_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/io.h"
#include "perfdata/repair/recover.h"
#include "perfdata/write/layout.h"

/* Set aside past the end of the file, so that it can be sealed on a full disk. */
#define SEAL_ROOM (64 * 1024)
/* Of the bytes that wait for a sync, this many are kept in memory. */
#define HELD_LIMIT (1024 * 1024)

void spool_file__release(struct spool_file *file)
{
	close_fd(&file->fd);
	buf__release(&file->held);
}

static int write_failed(const struct spool_file *file, int code, struct error *err)
{
	if (!file->store)
		return error__errno(err, code, "cannot write to standard output");
	return error__errno(err, code, "cannot write to %s/%s.open", file->directory, file->name);
}

/* A file system that cannot reserve space goes without. */
static int reserve(struct spool_file *file, size_t more)
{
	uint64_t needed =
		roundup(file->written.size + more + file->data_offset, SEAL_ROOM) + SEAL_ROOM;

	if (needed <= file->reserved)
		return 0;
	if (fallocate(file->fd, FALLOC_FL_KEEP_SIZE, file->reserved, needed - file->reserved) &&
	    (errno == ENOSPC || errno == EDQUOT))
		return -errno;
	file->reserved = needed;
	return 0;
}

/* The preamble is held at any size, since no loss can be booked in a file without it. */
static bool may_hold(const struct spool_file *file, size_t more)
{
	return file->store && file->safe.size == file->written.size &&
	       (!file->written.size || file->held.size + more <= HELD_LIMIT);
}

int spool_file__append(struct spool_file *file, const struct buf *records, struct error *err)
{
	bool hold = may_hold(file, records->size);
	int ret;

	if (!file->store) {
		ret = io__write(STDOUT_FILENO, records->data, records->size);
		return ret ? write_failed(file, -ret, err) : 0;
	}
	if (hold && !buf__reserve(&file->held, records->size)) {
		file->held.failed = false;
		return write_failed(file, ENOMEM, err);
	}
	ret = reserve(file, records->size) ?:
		      io__pwrite(file->fd, records->data, records->size, file->written.size);
	if (ret)
		return write_failed(file, -ret, err);
	checksum__add(&file->written, records->data, records->size);
	if (hold) {
		buf__add(&file->held, records->data, records->size);
		file->safe = file->written;
	}
	return 0;
}

int spool_file__begin(struct spool_file *file, uint64_t wall_ns, const struct buf *preamble,
		      struct error *err)
{
	file->data_offset = preamble->size;
	file->reserved = file->held.size = 0;
	file->listed = false;
	checksum__begin(&file->written);
	file->synced = file->safe = file->written;
	memcpy(&file->start, preamble->data, MIN(preamble->size, sizeof(file->start)));
	if (file->store && file->fd < 0) {
		int fd = store__create(file->store, wall_ns, file->name, err);

		if (fd < 0)
			return fd;
		file->fd = fd;
	}
	return spool_file__append(file, preamble, err);
}

/*
 * A failed sync leaves its pages marked as clean, or gone, so the next would succeed and write
 * nothing. What is not held is taken from the cache, and the checksum says if it was still there.
 */
static int write_again(struct spool_file *file)
{
	struct checksum found = file->safe;
	uint8_t block[64 * 1024];
	int ret = io__pwrite(file->fd, &file->start, sizeof(file->start), 0) ?:
			  io__pwrite(file->fd, file->held.data, file->held.size, file->synced.size);

	while (!ret && found.size < file->written.size) {
		size_t size = MIN(file->written.size - found.size, sizeof(block));

		ret = io__pread(file->fd, block, size, found.size) ?:
			      io__pwrite(file->fd, block, size, found.size);
		if (!ret)
			checksum__add(&found, block, size);
	}
	if (ret && ret != -ENODATA)
		return ret;
	if (ret || checksum__value(&found) != checksum__value(&file->written)) {
		file->written = file->safe;
		file->cut = true;
	}
	return file->cut && ftruncate(file->fd, file->written.size) ? -errno : 0;
}

int spool_file__sync(struct spool_file *file, struct error *err)
{
	int ret;

	if (file->fd < 0 || file->sealed)
		return 0;
	ret = file->needs_rewrite ? write_again(file) : 0;
	if (!ret && fdatasync(file->fd))
		ret = -errno;
	file->needs_rewrite = ret;
	if (ret)
		return write_failed(file, -ret, err);
	file->synced = file->safe = file->written;
	buf__release(&file->held);

	ret = file->listed ? 0 : store__sync(file->store);
	file->listed = !ret;
	if (ret)
		return error__errno(err, -ret, "cannot sync %s", file->directory);
	return 0;
}

int spool_file__repair(struct spool_file *file, struct error *err)
{
	int ret = file->needs_rewrite ? spool_file__sync(file, err) : 0;

	if (!file->cut)
		return ret;
	error__set(
		err, ENODATA,
		"the disk failed to sync %s/%s.open, and the kernel has dropped its last records; "
		"they are booked as lost",
		file->directory, file->name);
	return error__cure(err, "Look for errors of the disk in the kernel's log.");
}

/* Someone has deleted the open file, or its directory. Its samples are still ours to read. */
static int copy_if_deleted(struct spool_file *file, struct error *err)
{
	char name[STORE_NAME_MAX];
	struct file_name former;
	autoclose int fd = -1;
	off_t done = 0;
	struct stat st;
	int ret;

	if (fstat(file->fd, &st) || st.st_nlink || !names__parse(file->name, &former))
		return 0;
	ret = store__create(file->store, former.start * SEC, name, err);
	if (ret < 0)
		return ret;
	fd = ret;
	errno = EIO;
	while (done < st.st_size && sendfile(fd, file->fd, &done, st.st_size - done) > 0)
		;
	if (done < st.st_size || fdatasync(fd)) {
		ret = write_failed(file, errno, err);
		store__discard(file->store, name);
		return ret;
	}
	fd = TAKE(file->fd, fd);
	memcpy(file->name, name, sizeof(name));
	return 0;
}

static int publish(struct spool_file *file, struct error *err)
{
	int ret = copy_if_deleted(file, err) ?: store__publish(file->store, file->name, err);

	file->sealed = ret;
	if (!ret)
		close_fd(&file->fd);
	return ret;
}

int spool_file__seal(struct spool_file *file, const struct header *header, struct error *err)
{
	if (file->fd < 0)
		return 0;
	if (!file->sealed &&
	    layout__seal(file->fd, header, file->data_offset, &file->written, err)) {
		file->needs_rewrite = true;
		return error__prefix(err, "%s/%s", file->directory, file->name);
	}
	file->synced = file->safe = file->written;
	buf__release(&file->held);
	return publish(file, err);
}

void spool_file__discard(struct spool_file *file)
{
	if (file->fd >= 0)
		store__discard(file->store, file->name);
	file->needs_rewrite = false;
	spool_file__release(file);
}

int spool_file__salvage(struct spool_file *file, const struct buf *records, struct error *err)
{
	uint64_t nr_samples;
	int ret;

	if (file->fd < 0 || !file->written.size) {
		spool_file__discard(file);
		return error__set(err, ENODATA, "no file is open");
	}
	if (file->sealed)
		return publish(file, err);

	/* It may have the header of a seal that failed, and the records would go over its tail. */
	if (file->needs_rewrite && spool_file__sync(file, err))
		return -err->code;
	ret = io__pwrite(file->fd, records->data, records->size, file->written.size);
	/* Part of a failed write may lie past the end. */
	if (ftruncate(file->fd, file->written.size + (ret ? 0 : records->size)))
		return write_failed(file, errno, err);
	ret = recover__seal(file->fd, &nr_samples, err);
	return ret ? ret : publish(file, err);
}

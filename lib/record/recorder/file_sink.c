// SPDX-License-Identifier: GPL-2.0-only
#include "record/recorder/file_sink.h"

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

void file_sink__release(struct file_sink *sink)
{
	close_fd(&sink->fd);
	buf__release(&sink->held);
}

static int write_failed(const struct file_sink *sink, int code, struct error *err)
{
	if (!sink->store)
		return error__errno(err, code, "cannot write to standard output");
	return error__errno(err, code, "cannot write to %s/%s.open", sink->directory, sink->name);
}

/* A file system that cannot reserve space goes without. */
static int reserve(struct file_sink *sink, size_t more)
{
	uint64_t needed =
		roundup(sink->written.size + more + sink->data_offset, SEAL_ROOM) + SEAL_ROOM;

	if (needed <= sink->reserved)
		return 0;
	if (fallocate(sink->fd, FALLOC_FL_KEEP_SIZE, sink->reserved, needed - sink->reserved) &&
	    (errno == ENOSPC || errno == EDQUOT))
		return -errno;
	sink->reserved = needed;
	return 0;
}

/* The preamble is held at any size, since no loss can be booked in a file without it. */
static bool may_hold(const struct file_sink *sink, size_t more)
{
	return sink->store && sink->safe.size == sink->written.size &&
	       (!sink->written.size || sink->held.size + more <= HELD_LIMIT);
}

int file_sink__append(struct file_sink *sink, const struct buf *records, struct error *err)
{
	bool hold = may_hold(sink, records->size);
	int ret;

	if (!sink->store) {
		ret = io__write(STDOUT_FILENO, records->data, records->size);
		return ret ? write_failed(sink, -ret, err) : 0;
	}
	if (hold && !buf__reserve(&sink->held, records->size)) {
		sink->held.failed = false;
		return write_failed(sink, ENOMEM, err);
	}
	ret = reserve(sink, records->size) ?:
		      io__pwrite(sink->fd, records->data, records->size, sink->written.size);
	if (ret)
		return write_failed(sink, -ret, err);
	checksum__add(&sink->written, records->data, records->size);
	if (hold) {
		buf__add(&sink->held, records->data, records->size);
		sink->safe = sink->written;
	}
	return 0;
}

int file_sink__begin(struct file_sink *sink, uint64_t wall_ns, const struct buf *preamble,
		     struct error *err)
{
	sink->data_offset = preamble->size;
	sink->reserved = sink->held.size = 0;
	sink->listed = false;
	checksum__begin(&sink->written);
	sink->synced = sink->safe = sink->written;
	memcpy(&sink->start, preamble->data, MIN(preamble->size, sizeof(sink->start)));
	if (sink->store && sink->fd < 0) {
		int fd = store__create(sink->store, wall_ns, sink->name, err);

		if (fd < 0)
			return fd;
		sink->fd = fd;
	}
	return file_sink__append(sink, preamble, err);
}

/*
 * A failed sync leaves its pages marked as clean, or gone, so the next would succeed and write
 * nothing. What is not held is taken from the cache, and the checksum says if it was still there.
 */
static int write_again(struct file_sink *sink)
{
	struct checksum found = sink->safe;
	uint8_t block[64 * 1024];
	int ret = io__pwrite(sink->fd, &sink->start, sizeof(sink->start), 0) ?:
			  io__pwrite(sink->fd, sink->held.data, sink->held.size, sink->synced.size);

	while (!ret && found.size < sink->written.size) {
		size_t size = MIN(sink->written.size - found.size, sizeof(block));

		ret = io__pread(sink->fd, block, size, found.size) ?:
			      io__pwrite(sink->fd, block, size, found.size);
		if (!ret)
			checksum__add(&found, block, size);
	}
	if (ret && ret != -ENODATA)
		return ret;
	if (ret || checksum__value(&found) != checksum__value(&sink->written)) {
		sink->written = sink->safe;
		sink->cut = true;
	}
	return sink->cut && ftruncate(sink->fd, sink->written.size) ? -errno : 0;
}

int file_sink__sync(struct file_sink *sink, struct error *err)
{
	int ret;

	if (sink->fd < 0 || sink->sealed)
		return 0;
	ret = sink->needs_rewrite ? write_again(sink) : 0;
	if (!ret && fdatasync(sink->fd))
		ret = -errno;
	sink->needs_rewrite = ret;
	if (ret)
		return write_failed(sink, -ret, err);
	sink->synced = sink->safe = sink->written;
	buf__release(&sink->held);

	ret = sink->listed ? 0 : store__sync(sink->store);
	sink->listed = !ret;
	if (ret)
		return error__errno(err, -ret, "cannot sync %s", sink->directory);
	return 0;
}

int file_sink__mend(struct file_sink *sink, struct error *err)
{
	int ret = sink->needs_rewrite ? file_sink__sync(sink, err) : 0;

	if (!sink->cut)
		return ret;
	error__set(
		err, ENODATA,
		"the disk failed to sync %s/%s.open, and the kernel has dropped its last records; "
		"they are booked as lost",
		sink->directory, sink->name);
	return error__cure(err, "Look for errors of the disk in the kernel's log.");
}

/* Someone has deleted the open file, or its directory. Its samples are still ours to read. */
static int copy_if_deleted(struct file_sink *sink, struct error *err)
{
	char name[STORE_NAME_MAX];
	struct file_name former;
	autoclose int fd = -1;
	off_t done = 0;
	struct stat st;
	int ret;

	if (fstat(sink->fd, &st) || st.st_nlink || !names__parse(sink->name, &former))
		return 0;
	ret = store__create(sink->store, former.start * SEC, name, err);
	if (ret < 0)
		return ret;
	fd = ret;
	errno = EIO;
	while (done < st.st_size && sendfile(fd, sink->fd, &done, st.st_size - done) > 0)
		;
	if (done < st.st_size || fdatasync(fd)) {
		ret = write_failed(sink, errno, err);
		store__discard(sink->store, name);
		return ret;
	}
	fd = TAKE(sink->fd, fd);
	memcpy(sink->name, name, sizeof(name));
	return 0;
}

static int publish(struct file_sink *sink, struct error *err)
{
	int ret = copy_if_deleted(sink, err) ?: store__publish(sink->store, sink->name, err);

	sink->sealed = ret;
	if (!ret)
		close_fd(&sink->fd);
	return ret;
}

int file_sink__seal(struct file_sink *sink, const struct header *header, struct error *err)
{
	if (sink->fd < 0)
		return 0;
	if (!sink->sealed &&
	    layout__seal(sink->fd, header, sink->data_offset, &sink->written, err)) {
		sink->needs_rewrite = true;
		return error__prefix(err, "%s/%s", sink->directory, sink->name);
	}
	sink->synced = sink->safe = sink->written;
	buf__release(&sink->held);
	return publish(sink, err);
}

void file_sink__discard(struct file_sink *sink)
{
	if (sink->fd >= 0)
		store__discard(sink->store, sink->name);
	sink->needs_rewrite = false;
	file_sink__release(sink);
}

int file_sink__salvage(struct file_sink *sink, const struct buf *records, struct error *err)
{
	uint64_t nr_samples;
	int ret;

	if (sink->fd < 0 || !sink->written.size) {
		file_sink__discard(sink);
		return error__set(err, ENODATA, "no file is open");
	}
	if (sink->sealed)
		return publish(sink, err);

	/* It may have the header of a seal that failed, and the records would go over its tail. */
	if (sink->needs_rewrite && file_sink__sync(sink, err))
		return -err->code;
	ret = io__pwrite(sink->fd, records->data, records->size, sink->written.size);
	/* Part of a failed write may lie past the end. */
	if (ftruncate(sink->fd, sink->written.size + (ret ? 0 : records->size)))
		return write_failed(sink, errno, err);
	ret = recover__seal(sink->fd, &nr_samples, err);
	return ret ? ret : publish(sink, err);
}

// SPDX-License-Identifier: GPL-2.0-only
#include "code/binaries/leases.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "base/io.h"
#include "code/binaries/layout.h"
#include "perfdata/checksum.h"

#define OPEN_FLAGS (O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC)

struct lease {
	UT_hash_handle hh;
	uint64_t file;
	char id[BUILD_ID_TEXT];
};

static struct flock byte_of(const char *id, short type)
{
	return (struct flock){ .l_type = type,
			       .l_start = (off_t)(XXH64(id, strlen(id), 0) >> 2),
			       .l_len = 1 };
}

static int set_lock(int fd, int command, const char *id, short type)
{
	struct flock byte = byte_of(id, type);

	return TEMP_FAILURE_RETRY(fcntl(fd, command, &byte));
}

void leases__init(struct leases *leases, const char *debug_dir)
{
	*leases = (struct leases){ debug_dir, PTHREAD_MUTEX_INITIALIZER, -1, NULL };
}

void leases__release(struct leases *leases)
{
	close_fd(&leases->fd);
	leases__end_before(leases, UINT64_MAX);
}

/* Opens the file, and does so anew if someone has deleted or moved it. */
static void follow_file(struct leases *leases)
{
	struct stat named, ours;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" LEASES_FILE, leases->debug_dir);
	if (leases->fd >= 0 && !stat(path, &named) && !fstat(leases->fd, &ours) &&
	    named.st_dev == ours.st_dev && named.st_ino == ours.st_ino)
		return;
	close_fd(&leases->fd);
	io__make_directory(leases->debug_dir);
	leases->fd = open(path, OPEN_FLAGS, 0640);
	for (const struct lease *each = leases->held; each; each = each->hh.next)
		set_lock(leases->fd, F_OFD_SETLKW, each->id, F_RDLCK);
}

void leases__take(struct leases *leases, const struct build_id *id, uint64_t file)
{
	char hex[BUILD_ID_TEXT];
	struct lease *lease;

	build_id__format(id, hex);
	pthread_mutex_lock(&leases->lock);
	follow_file(leases);
	set_lock(leases->fd, F_OFD_SETLKW, hex, F_RDLCK);
	HASH_FIND_STR(leases->held, hex, lease);
	if (!lease && (lease = calloc(1, sizeof(*lease)))) {
		memcpy(lease->id, hex, strlen(hex));
		HASH_ADD_STR(leases->held, id, lease);
	}
	if (lease)
		lease->file = MAX(lease->file, file);
	pthread_mutex_unlock(&leases->lock);
}

void leases__end_before(struct leases *leases, uint64_t file)
{
	struct lease *lease, *next;

	pthread_mutex_lock(&leases->lock);
	HASH_ITER(hh, leases->held, lease, next) {
		if (lease->file >= file)
			continue;
		if (leases->fd >= 0)
			set_lock(leases->fd, F_OFD_SETLK, lease->id, F_UNLCK);
		HASH_DEL(leases->held, lease);
		free(lease);
	}
	pthread_mutex_unlock(&leases->lock);
}

int leases__open(int debug)
{
	int fd = openat(debug, LEASES_FILE, OPEN_FLAGS, 0640);

	return fd < 0 ? -errno : fd;
}

bool leases__is_taken(int fd, const char *id)
{
	struct flock byte = byte_of(id, F_WRLCK);

	return !fcntl(fd, F_OFD_GETLK, &byte) && byte.l_type != F_UNLCK;
}

bool leases__exclude(int fd, const char *id)
{
	return !set_lock(fd, F_OFD_SETLK, id, F_WRLCK) || errno != EAGAIN;
}

void leases__admit(int fd, const char *id)
{
	set_lock(fd, F_OFD_SETLK, id, F_UNLCK);
}

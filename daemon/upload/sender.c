// SPDX-License-Identifier: GPL-2.0-only
#include "upload/sender.h"

#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "binaries/binary_sum.h"
#include "binaries/layout.h"
#include "upload/object.h"

/* The bucket's lifecycle rule may expire the name's object like any other. */
#define INTRODUCTION_LASTS (43200 * SEC)

static void add_prefix(struct buf *object, const struct upload_config *config)
{
	buf__printf(object, "%s%s", config->prefix, *config->prefix ? "/" : "");
}

int sender__init(struct sender *sender, const struct upload_config *config, struct error *err)
{
	const char *host = config->host;
	struct utsname system;

	if (!*host && !uname(&system))
		host = system.nodename;
	if (!*host) {
		error__set(err, EINVAL, "this host has no name");
		return error__cure(err, "Set 'host' in [upload].");
	}
	/* The kernel takes any bytes as a name. It must come out as one folder, and not a hidden
	 * one. */
	add_prefix(&sender->host_folder, config);
	if (*host == '.')
		buf__printf(&sender->host_folder, "%%%02X", *host++);
	s3__escape(&sender->host_folder, host, "");
	return sender->host_folder.failed ? error__oom(err) : s3__init(&sender->s3, config, err);
}

/* The files hold the kernel's name for the host. This tells a reader to go by the folder's. */
static int introduce_host(struct sender *sender, struct error *err)
{
	const char *host = sender->s3.config->host;
	uint64_t now = clock__now(CLOCK_MONOTONIC);
	char object[PATH_MAX];
	int ret;

	if (!*host || now < sender->introduce_at)
		return 0;
	snprintf(object, sizeof(object), "%s/" STORE_HOST_FILE, (char *)sender->host_folder.data);
	ret = s3__request(&sender->s3, &(struct s3_request){ "PUT", object, .text = host }, err);
	if (!ret)
		sender->introduce_at = now + INTRODUCTION_LASTS;
	return ret;
}

static int send_binary(struct s3 *s3, const char *object, int fd, uint64_t size, struct error *err)
{
	struct s3_request head = { "HEAD", object, .text = "" };
	int ret;

	if (layout__is_jit_list(object))
		return object__put(s3, object, fd, size, err);
	ret = s3__request(s3, &head, err);
	/* A program has its build-id also when it is stripped, so the larger copy is the better. */
	if (!ret && *s3->reply.etag &&
	    (s3->reply.length >= size || strcmp(basename(object), "elf") != 0))
		return SENDER_WAS_THERE;
	if (ret && !s3->reply.status)
		return ret;
	/* Keys that may only write get 403, and a HEAD has no body to say why. The PUT will tell.
	 */
	return object__put(s3, object, fd, size, err);
}

/* All hosts share the bucket's binaries, so a damaged one must not get there. */
static int check_binary(const char *state_dir, const char *name, int fd, uint64_t *size,
			struct error *err)
{
	struct binary_sum sum;
	char path[PATH_MAX];
	int ret;

	snprintf(path, sizeof(path), "%s/%s", state_dir, name);
	ret = binary_sum__check(path, fd, &sum);
	if (!ret)
		*size = sum.size;
	if (!ret || ret == -ENOKEY)
		return 0;
	if (ret != -EBADMSG)
		return error__errno(err, -ret, "cannot check '%s'", path);
	error__set(err, EOBJECT, "'%s' is damaged, and is not sent", path);
	return error__cure(err, "It is saved again when it next gets samples. Or delete it.");
}

int sender__send(struct sender *sender, const struct backlog *backlog,
		 const struct upload_item *item, struct stat *st, struct error *err)
{
	autoclose int fd = openat(backlog->state_fd, item->path,
				  O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	bool binary = item->queue == backlog->binaries;
	autobuf struct buf object = { 0 };
	uint64_t size;

	if (fd < 0 && errno == ENOENT)
		return SENDER_GONE;
	if (fd < 0 || fstat(fd, st))
		return error__errno(err, errno, "cannot read '%s/%s'", backlog->state_dir,
				    item->path);
	if (binary)
		add_prefix(&object, sender->s3.config);
	else
		buf__printf(&object, "%s/", (char *)sender->host_folder.data);
	buf__printf(&object, "%s", item->path);
	if (object.failed)
		return error__oom(err);
	size = st->st_size;
	if (binary)
		return check_binary(backlog->state_dir, item->path, fd, &size, err) ?:
			       send_binary(&sender->s3, (char *)object.data, fd, size, err);
	return introduce_host(sender, err) ?:
		       object__put(&sender->s3, (char *)object.data, fd, size, err);
}

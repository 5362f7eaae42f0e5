// SPDX-License-Identifier: GPL-2.0-only
#include "upload/sender.h"

#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "code/binaries/binary_sum.h"
#include "code/binaries/layout.h"
#include "system/http/post.h"

/* The bucket's lifecycle rule may expire the name's object like any other. */
#define INTRODUCTION_LASTS (43200 * SEC)
#define CONDITIONS_PROBE DEBUG_DIR_NAME "/.conditions"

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
	sender->shared.s3 = &sender->s3;
	add_prefix(&sender->shared.probe, config);
	buf__printf(&sender->shared.probe, CONDITIONS_PROBE);
	add_prefix(&sender->host_folder, config);
	if (*config->hosts_folder)
		buf__printf(&sender->host_folder, "%s/", config->hosts_folder);
	/* The kernel takes any bytes as a name. It must come out as one folder, and not a hidden
	 * one. */
	if (*host == '.')
		buf__printf(&sender->host_folder, "%%%02X", *host++);
	post__escape(&sender->host_folder, host, "");
	if (sender->host_folder.failed || sender->shared.probe.failed)
		return error__oom(err);
	return s3__init(&sender->s3, config, err);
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
	return error__cure(err, "It is saved again when it next gets samples.");
}

int sender__send(struct sender *sender, const struct backlog *backlog,
		 const struct upload_item *item, struct stat *st, struct error *err)
{
	autoclose int fd = openat(backlog->state_fd, item->path,
				  O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	bool binary = item->queue == backlog->binaries;
	autobuf struct buf object = { 0 };
	struct object sent;
	int ret;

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
	sent = (struct object){ (char *)object.data, fd, .size = st->st_size };
	if (!binary)
		return introduce_host(sender, err) ?: shared_file__put(&sender->shared, sent, err);
	ret = check_binary(backlog->state_dir, item->path, fd, &sent.size, err) ?:
		      shared_binary__put(&sender->shared, sent, err);
	return ret == -EEXIST ? SENDER_WAS_THERE : ret;
}

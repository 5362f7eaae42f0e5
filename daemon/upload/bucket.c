// SPDX-License-Identifier: GPL-2.0-only
/* The destination that takes sealed files and saved binaries, and their places in its bucket. */
#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"
#include "code/binaries/binary_sum.h"
#include "upload/destination.h"
#include "upload/s3.h"

/* The bucket's lifecycle rule may expire the name's object like any other. */
#define INTRODUCTION_LASTS (43200 * SEC)

static struct s3 s3;
static struct buf host_folder; /* PREFIX/HOST, or PREFIX/HOSTS-FOLDER/HOST */
static uint64_t introduce_at;  /* when the host's name is next to be put there; monotonic */

static void add_folder(struct buf *name, const char *folder)
{
	buf__printf(name, "%s%s", folder, *folder ? "/" : "");
}

static int open_bucket(struct destination *to, struct error *err)
{
	const struct destination_config *config = to->config;
	const char *host = to->host;

	if (!*host) {
		error__set(err, EINVAL, "this host has no name");
		return error__cure(err, "Set 'host' in [upload].");
	}
	s3 = (struct s3){ config, .http = &to->http };
	to->http.s3_region = config->region;
	to->http.subdomain = config->virtual_host ? config->bucket : NULL;
	add_folder(&host_folder, config->prefix);
	add_folder(&host_folder, config->hosts_folder);
	/* The kernel takes any bytes as a name. It must make one folder, and not a hidden one. */
	if (*host == '.')
		buf__printf(&host_folder, "%%%02X", *host++);
	http__escape(&host_folder, host, "");
	return host_folder.failed || backlog__load(&to->backlog, config->id) ? error__oom(err) : 0;
}

/* The supervisor counts the files, so that their number is true also while no uploader runs. */
static void count_binaries(struct destination *to)
{
	destination__set_count(to, "backlog_binaries", HASH_COUNT(to->backlog.binaries->items));
}

/* The files hold the kernel's name for the host. This tells a reader to go by the folder's. */
static int introduce_host(const char *host, struct error *err)
{
	uint64_t now = clock__now(CLOCK_MONOTONIC);
	struct s3_object object = { PATH_IN((char *)host_folder.data, STORE_HOST_FILE),
				    .body = { host, .size = strlen(host) } };

	if (!*host || now < introduce_at)
		return 0;
	if (s3__request(&s3, "PUT", &object, NULL, err))
		return -err->code;
	introduce_at = now + INTRODUCTION_LASTS;
	return 0;
}

/* All hosts share the bucket's binaries, so a damaged one must not get there. */
static int check_binary(const char *path, struct http_body *body, struct error *err)
{
	struct binary_sum sum;
	int ret = binary_sum__check(path, body->fd, &sum);

	if (!ret)
		body->size = sum.size;
	if (!ret || ret == -ENOKEY)
		return 0;
	if (ret != -EBADMSG)
		return error__errno(err, -ret, "cannot check '%s'", path);
	error__set(err, EOBJECT, "'%s' is damaged, and is not sent", path);
	return error__cure(err, "It is saved again when it next gets samples.");
}

static int send_file(struct destination *to, struct upload_item *item, struct error *err)
{
	struct backlog *backlog = &to->backlog;
	autoclose int fd = openat(backlog->state_fd, item->path,
				  O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	bool binary = item->queue == backlog->binaries;
	autobuf struct buf name = { 0 };
	struct s3_object object;
	struct stat st;
	int ret;

	if (fd < 0 && errno == ENOENT) {
		backlog__finish(backlog, item, NULL);
		return NOTHING_SENT;
	}
	if (fd < 0 || fstat(fd, &st))
		return error__errno(err, errno, "cannot read '%s/%s'", backlog->state_dir,
				    item->path);
	add_folder(&name, binary ? to->config->prefix : (char *)host_folder.data);
	buf__printf(&name, "%s", item->path);
	if (name.failed)
		return error__oom(err);
	object = (struct s3_object){ (char *)name.data, .body = { .size = st.st_size, .fd = fd } };
	if (binary)
		ret = check_binary(PATH_IN(backlog->state_dir, item->path), &object.body, err) ?:
			      s3_shared__put_binary(&s3, object, err);
	else
		ret = introduce_host(to->config->host, err) ?:
							      s3_shared__put_file(&s3, object, err);
	/* -EEXIST is for a binary that another host has sent. */
	if (ret && !(binary && ret == -EEXIST))
		return ret;
	if (!ret) {
		destination__add_count(to, binary ? "uploaded_binaries" : "uploaded_files", 1);
		destination__add_count(to, binary ? "uploaded_binary_bytes" : "uploaded_bytes",
				       st.st_size);
	}
	backlog__finish(backlog, item, &st);
	return 0;
}

const struct destination_type s3_destination = { open_bucket, count_binaries, .send = send_file };

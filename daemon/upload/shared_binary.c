// SPDX-License-Identifier: GPL-2.0-only
#include "upload/shared_binary.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "code/binaries/layout.h"

/* How often a write may lose to other hosts' before it stops asking for that name. */
#define MAX_RACES 3
#define SUFFIX ".perf.data"

static const struct s3_condition if_absent = { "If-None-Match", "*" };

/* What a HEAD says of the bucket's copy. */
enum held {
	HELD_NONE,
	HELD_SMALLER,
	HELD_UNKNOWN
};

static bool is_program(const struct object *binary)
{
	return !strcmp(basename(binary->name), ENTRY_ELF);
}

/* Returns an enum held, -EEXIST, or an error. */
static int look(struct s3 *s3, const struct object *binary, struct error *err)
{
	int ret = s3__request(s3, &(struct s3_request){ "HEAD", binary->name, .text = "" }, err);
	long status = s3->reply.status;

	/* A program has its build-id also when it is stripped, so the larger copy is the better. */
	if (!ret && *s3->reply.etag)
		return is_program(binary) && s3->reply.length < binary->size ? HELD_SMALLER :
									       -EEXIST;
	if (status == 404)
		return HELD_NONE;
	if (ret && (status < 300 || status == 429 || (status >= 500 && status != 501)))
		return ret;
	/* 403 is for keys that may not read, and for a missing object if they may not list. */
	return HELD_UNKNOWN;
}

/* Some stores ignore a condition without a word, which only a write that must fail can show. */
static int try_conditions(struct shared_binaries *shared, struct error *err)
{
	struct s3_request request = { "PUT", (char *)shared->probe.data, .text = "",
				      .condition = if_absent };
	int ret = 0;

	if (shared->conditions != CONDITIONS_UNTRIED)
		return 0;
	for (int i = 0; !ret && i < 2; i++)
		ret = s3__request(shared->s3, &request, err);
	/* That was no store, as the write itself will report. */
	if (!ret && !*shared->s3->reply.etag)
		return 0;
	if (ret == -EEXIST || ret == -EAGAIN)
		shared->conditions = CONDITIONS_KEPT;
	else if (!ret || ret == -ENOTSUP || (ret == -EOBJECT && shared->s3->reply.status == 400))
		shared->conditions = CONDITIONS_LACKING;
	else
		return ret;
	return 0;
}

/* A store may keep one condition and lack the other, or keep none for an object in parts. */
static int put(struct shared_binaries *shared, const struct object *binary, struct error *err)
{
	int ret = object__put(shared->s3, binary, err);

	if (ret != -ENOTSUP)
		return ret;
	shared->conditions = CONDITIONS_LACKING;
	return -EAGAIN;
}

/* No copy of another size has this name, so the write is safe with any keys and any store. */
static int put_apart(struct shared_binaries *shared, struct object binary, struct error *err)
{
	char name[PATH_MAX];
	int ret;

	snprintf(name, sizeof(name), "%s" SIZED_COPY_SUFFIX, binary.name, binary.size);
	binary.name = name;
	if (shared->conditions == CONDITIONS_KEPT)
		binary.condition = if_absent;
	ret = put(shared, &binary, err);
	return ret == -EAGAIN ? -EOBJECT : ret;
}

/* Another host may write between the HEAD and the PUT, so a program first goes where none can. */
static int put_unguarded(struct shared_binaries *shared, const struct object *binary,
			 enum held held, struct error *err)
{
	int ret;

	if (is_program(binary)) {
		ret = put_apart(shared, *binary, err);
		if (ret || held == HELD_UNKNOWN)
			return ret;
		ret = look(shared->s3, binary, err);
		if (ret < 0 || ret == HELD_UNKNOWN)
			return ret < 0 && ret != -EEXIST ? ret : 0;
	}
	return object__put(shared->s3, binary, err);
}

static int put_guarded(struct shared_binaries *shared, struct object binary, enum held held,
		       const char *etag, struct error *err)
{
	binary.condition =
		held == HELD_SMALLER ? (struct s3_condition){ "If-Match", etag } : if_absent;
	return put(shared, &binary, err);
}

/* A state directory that was put back has lists from before they grew. A map may also be rewritten.
 */
static int put_unless_outgrown(struct s3 *s3, const struct object *list, struct error *err)
{
	char tail[4096], range[64];
	size_t size = MIN(list->size, sizeof(tail));
	int held = look(s3, list, err);

	if (held != -EEXIST || s3->reply.length <= list->size)
		return held < 0 && held != -EEXIST ? held : object__put(s3, list, err);
	if (is_program(list) || !size)
		return -EEXIST;
	snprintf(range, sizeof(range), "bytes=%" PRIu64 "-%" PRIu64, list->size - size,
		 list->size - 1);
	if (s3__request(s3,
			&(struct s3_request){ "GET", list->name, .text = "",
					      .condition = { "Range", range } },
			err))
		return -err->code;
	if (!io__pread(list->fd, tail, size, (off_t)(list->size - size)) &&
	    !memcmp(tail, s3->reply.body, size))
		return -EEXIST;
	return object__put(s3, list, err);
}

/* Clones give out the same names, and a file that was open in a copy is sealed with less in it. */
int shared_file__put(struct shared_binaries *shared, struct object file, struct error *err)
{
	const struct reply *reply = &shared->s3->reply;
	char md5[MD5_TEXT], name[PATH_MAX];
	int ret = try_conditions(shared, err), held;

	if (ret == -ESTORE)
		return ret;
	if (shared->conditions == CONDITIONS_KEPT) {
		ret = put_guarded(shared, file, HELD_NONE, NULL, err);
		if (ret == -EAGAIN && shared->conditions == CONDITIONS_KEPT)
			return -EOBJECT;
		if (ret != -EEXIST && ret != -EAGAIN)
			return ret;
	}
	held = look(shared->s3, &file, err);
	if (held != -EEXIST && (held < 0 || ret != -EEXIST))
		return held < 0 ? held : object__put(shared->s3, &file, err);
	ret = s3__md5(&(struct s3_request){ .fd = file.fd, .size = file.size }, md5);
	if (ret)
		return error__errno(err, -ret, "cannot read the file for '%s'", file.name);
	/* The ETag of an object in parts has a dash, and is no MD5. */
	if (held == -EEXIST && reply->length == file.size &&
	    (strstr(reply->etag, md5) || strchr(reply->etag, '-')))
		return 0;
	snprintf(name, sizeof(name), "%.*s-%.16s" SUFFIX, (int)(strlen(file.name) - strlen(SUFFIX)),
		 file.name, md5);
	file.name = name;
	return object__put(shared->s3, &file, err);
}

int shared_binary__put(struct shared_binaries *shared, struct object binary, struct error *err)
{
	char etag[sizeof(shared->s3->reply.etag)];
	int ret = 0;

	if (layout__has_one_writer(binary.name))
		return put_unless_outgrown(shared->s3, &binary, err);
	for (int races = 0; races < MAX_RACES; races++) {
		int held = look(shared->s3, &binary, err);

		if (held < 0)
			return held;
		/* There is a copy that these keys cannot measure. */
		if (held == HELD_UNKNOWN && ret == -EEXIST)
			break;
		memcpy(etag, shared->s3->reply.etag, sizeof(etag));
		ret = try_conditions(shared, err);
		if (ret)
			return ret;
		if (shared->conditions == CONDITIONS_LACKING)
			return put_unguarded(shared, &binary, held, err);
		ret = put_guarded(shared, binary, held, etag, err);
		if (ret != -EAGAIN && (ret != -EEXIST || !is_program(&binary)))
			return ret;
	}
	return is_program(&binary) ? put_apart(shared, binary, err) : -EOBJECT;
}

// SPDX-License-Identifier: GPL-2.0-only
/* Puts a binary or a file where other hosts may put theirs, and never in the place of more. */
#include <string.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "code/binaries/layout.h"
#include "upload/s3.h"

/* How often a write may lose to other hosts' before it stops asking for that name. */
#define MAX_RACES 3
#define SUFFIX ".perf.data"
#define IF_ABSENT "If-None-Match: *"
/* The empty object on which conditions are tried. */
#define PROBE DEBUG_DIR_NAME "/.conditions"

/* What a HEAD says of the bucket's copy. */
enum held {
	HELD_NONE,
	HELD_SMALLER,
	HELD_UNKNOWN
};

static bool is_program(const struct s3_object *binary)
{
	return !strcmp(basename(binary->name), ENTRY_ELF);
}

/* Returns an enum held, -EEXIST, or an error. */
static int look(struct s3 *s3, const struct s3_object *binary, struct error *err)
{
	int ret = s3__request(s3, "HEAD", &(struct s3_object){ .name = binary->name }, NULL, err);
	long status = s3->http->status;

	/* A program has its build-id also when it is stripped, so the larger copy is the better. */
	if (!ret && *s3->http->etag)
		return is_program(binary) && s3->http->length < binary->body.size ? HELD_SMALLER :
										    -EEXIST;
	if (status == 404)
		return HELD_NONE;
	if (ret && (status < 300 || status == 429 || (status >= 500 && status != 501)))
		return ret;
	/* 403 is for keys that may not read, and for a missing object if they may not list. */
	return HELD_UNKNOWN;
}

/* Some stores ignore a condition without a word, which only a write that must fail can show. */
static int try_conditions(struct s3 *s3, struct error *err)
{
	char name[UPLOAD_PREFIX_MAX + sizeof("/" PROBE)];
	struct s3_object probe = { name, .condition = IF_ABSENT };
	const char *prefix = s3->config->prefix;
	int ret = 0;

	if (s3->conditions != CONDITIONS_UNTRIED)
		return 0;
	snprintf(name, sizeof(name), "%s%s" PROBE, prefix, *prefix ? "/" : "");
	for (int i = 0; !ret && i < 2; i++)
		ret = s3__request(s3, "PUT", &probe, NULL, err);
	/* That was no store, as the write itself will report. */
	if (!ret && !*s3->http->etag)
		return 0;
	if (ret == -EEXIST || ret == -EAGAIN)
		s3->conditions = CONDITIONS_KEPT;
	else if (!ret || ret == -ENOTSUP || (ret == -EOBJECT && s3->http->status == 400))
		s3->conditions = CONDITIONS_LACKING;
	else
		return ret;
	return 0;
}

/* A store may keep one condition and lack the other, or keep none for an object in parts. */
static int put(struct s3 *s3, const struct s3_object *binary, struct error *err)
{
	int ret = s3__put(s3, binary, err);

	if (ret != -ENOTSUP)
		return ret;
	s3->conditions = CONDITIONS_LACKING;
	return -EAGAIN;
}

/* No copy of another size has this name, so the write is safe with any keys and any store. */
static int put_apart(struct s3 *s3, struct s3_object binary, struct error *err)
{
	char name[PATH_MAX];
	int ret;

	snprintf(name, sizeof(name), "%s" SIZED_COPY_SUFFIX, binary.name, binary.body.size);
	binary.name = name;
	if (s3->conditions == CONDITIONS_KEPT)
		binary.condition = IF_ABSENT;
	ret = put(s3, &binary, err);
	return ret == -EAGAIN ? -EOBJECT : ret;
}

/* Another host may write between the HEAD and the PUT, so a program first goes where none can. */
static int put_unguarded(struct s3 *s3, const struct s3_object *binary, enum held held,
			 struct error *err)
{
	int ret;

	if (is_program(binary)) {
		ret = put_apart(s3, *binary, err);
		if (ret || held == HELD_UNKNOWN)
			return ret;
		ret = look(s3, binary, err);
		if (ret < 0 || ret == HELD_UNKNOWN)
			return ret < 0 && ret != -EEXIST ? ret : 0;
	}
	return s3__put(s3, binary, err);
}

/* A restored state directory has lists from before they grew. A map may also be rewritten. */
static int put_unless_outgrown(struct s3 *s3, const struct s3_object *list, struct error *err)
{
	char tail[4096], range[64];
	size_t size = MIN(list->body.size, sizeof(tail));
	int held = look(s3, list, err);

	if (held != -EEXIST || s3->http->length <= list->body.size)
		return held < 0 && held != -EEXIST ? held : s3__put(s3, list, err);
	if (is_program(list) || !size)
		return -EEXIST;
	snprintf(range, sizeof(range), "Range: bytes=%" PRIu64 "-%" PRIu64, list->body.size - size,
		 list->body.size - 1);
	if (s3__request(s3, "GET", &(struct s3_object){ list->name, .condition = range }, NULL,
			err))
		return -err->code;
	if (!io__pread(list->body.fd, tail, size, (off_t)(list->body.size - size)) &&
	    !memcmp(tail, s3->http->body, size))
		return -EEXIST;
	return s3__put(s3, list, err);
}

/* Clones give out the same names, and a file that was open in a copy is sealed with less in it. */
int s3_shared__put_file(struct s3 *s3, struct s3_object file, struct error *err)
{
	char md5[MD5_TEXT], name[PATH_MAX];
	int ret = try_conditions(s3, err), held;

	if (ret == -ECOMM)
		return ret;
	if (s3->conditions == CONDITIONS_KEPT) {
		ret = put(s3, &(struct s3_object){ file.name, file.body, IF_ABSENT }, err);
		if (ret == -EAGAIN && s3->conditions == CONDITIONS_KEPT)
			return -EOBJECT;
		if (ret != -EEXIST && ret != -EAGAIN)
			return ret;
	}
	held = look(s3, &file, err);
	if (held != -EEXIST && (held < 0 || ret != -EEXIST))
		return held < 0 ? held : s3__put(s3, &file, err);
	if (s3__md5(&file, md5, err))
		return -err->code;
	/* The ETag of an object in parts has a dash, and is no MD5. */
	if (held == -EEXIST && s3->http->length == file.body.size &&
	    (strstr(s3->http->etag, md5) || strchr(s3->http->etag, '-')))
		return 0;
	snprintf(name, sizeof(name), "%.*s-%.16s" SUFFIX, (int)(strlen(file.name) - strlen(SUFFIX)),
		 file.name, md5);
	file.name = name;
	return s3__put(s3, &file, err);
}

int s3_shared__put_binary(struct s3 *s3, struct s3_object binary, struct error *err)
{
	char if_same[sizeof("If-Match: ") + sizeof(s3->http->etag)];
	struct s3_object guarded = binary;
	int ret = 0;

	if (layout__has_one_writer(binary.name))
		return put_unless_outgrown(s3, &binary, err);
	for (int races = 0; races < MAX_RACES; races++) {
		int held = look(s3, &binary, err);

		if (held < 0)
			return held;
		/* There is a copy that these keys cannot measure. */
		if (held == HELD_UNKNOWN && ret == -EEXIST)
			break;
		snprintf(if_same, sizeof(if_same), "If-Match: %s", s3->http->etag);
		ret = try_conditions(s3, err);
		if (ret)
			return ret;
		if (s3->conditions == CONDITIONS_LACKING)
			return put_unguarded(s3, &binary, held, err);
		guarded.condition = held == HELD_SMALLER ? if_same : IF_ABSENT;
		ret = put(s3, &guarded, err);
		if (ret != -EAGAIN && (ret != -EEXIST || !is_program(&binary)))
			return ret;
	}
	return is_program(&binary) ? put_apart(s3, binary, err) : -EOBJECT;
}

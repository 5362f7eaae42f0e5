// SPDX-License-Identifier: GPL-2.0-only
#include "upload/object.h"

#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "system/http/post.h"

#define MAX_PARTS 10000
#define UPLOAD_ID_MAX 2048

static int lacks(const char *what, struct error *err)
{
	return error__set(err, EOBJECT, "the store's answer has no %s", what);
}

/* Gives the query that names the new upload. */
static int begin_parts(struct s3 *s3, const char *object, struct buf *upload, struct error *err)
{
	struct s3_request request = { "POST", object, "uploads=", .text = "" };
	char id[UPLOAD_ID_MAX];
	int ret = s3__request(s3, &request, err);

	if (ret)
		return ret;
	if (!reply__element(&s3->reply, "UploadId", id, sizeof(id)))
		return lacks("UploadId", err);
	buf__printf(upload, "uploadId=");
	post__escape(upload, id, "");
	return upload->failed ? error__oom(err) : 0;
}

static int put_part(struct s3 *s3, struct s3_request part, unsigned int number, struct buf *list,
		    struct error *err)
{
	const char *etag = s3->reply.etag;
	autobuf struct buf query = { 0 };
	int ret;

	buf__printf(&query, "partNumber=%u&%s", number, part.query);
	part.query = (const char *)query.data;
	ret = query.failed ? error__oom(err) : s3__request(s3, &part, err);
	if (ret)
		return ret;
	if (!*etag || strpbrk(etag, "<&"))
		return lacks("ETag", err);
	buf__printf(list, "<Part><PartNumber>%u</PartNumber><ETag>%s</ETag></Part>", number, etag);
	return 0;
}

static int put_parts(struct s3 *s3, const struct s3_request *whole, struct error *err)
{
	uint64_t part_size = MAX(s3->config->part_size, whole->size / MAX_PARTS + 1);
	struct s3_request part = *whole, end = { "POST", whole->object, whole->query, .text = "" };
	autobuf struct buf list = { 0 };
	int ret = 0;

	/* S3 takes a condition only with the request that makes the object. */
	end.condition = TAKE(part.condition, (struct s3_condition){ 0 });
	buf__printf(&list,
		    "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
	for (unsigned int number = 1; !ret && part.offset < whole->size; number++) {
		part.size = MIN(part_size, whole->size - part.offset);
		ret = put_part(s3, part, number, &list, err);
		part.offset += part.size;
	}
	buf__printf(&list, "</CompleteMultipartUpload>");
	if (ret || list.failed)
		return ret ?: error__oom(err);
	end.text = (const char *)list.data;
	ret = s3__request(s3, &end, err);
	if (!ret && !strstr(s3->reply.body, "<CompleteMultipartUploadResult"))
		return lacks("CompleteMultipartUploadResult", err);
	return ret;
}

int object__put(struct s3 *s3, const struct object *object, struct error *err)
{
	struct s3_request request = { "PUT", object->name, .fd = object->fd, .size = object->size,
				      .condition = object->condition };
	autobuf struct buf upload = { 0 };
	struct error ignored;
	int ret;

	if (object->size <= s3->config->part_size) {
		ret = s3__request(s3, &request, err);
		/* A web server that is no store may well say 200, and keep nothing. */
		if (ret || *s3->reply.etag)
			return ret;
		error__set(err, ESTORE, "%s answers without an ETag", s3->config->authority);
		return error__cure(err, "Check that 'endpoint' is the address of the S3 API.");
	}
	ret = begin_parts(s3, object->name, &upload, err);
	if (ret)
		return ret;
	request.query = (const char *)upload.data;
	ret = put_parts(s3, &request, err);
	/* Parts that are left behind are paid for. */
	if (ret)
		s3__request(
			s3,
			&(struct s3_request){ "DELETE", object->name, request.query, .text = "" },
			&ignored);
	return ret;
}

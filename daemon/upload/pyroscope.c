// SPDX-License-Identifier: GPL-2.0-only
#include "upload/pyroscope.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "analyze/answer/gather.h"
#include "analyze/history/cursor.h"
#include "analyze/history/packing.h"
#include "base/io.h"
#include "export/export.h"
#include "upload/pyroscope_piece.h"
#include "upload/pyroscope_reply.h"

/* For so long the server's word on what is too old stands, and saves sending that. */
#define WINDOW_LASTS (60 * SEC)
#define MILLISECONDS_A_PART 20
#define BOUNDARY_SIZE 40

struct pyroscope {
	bool tried;
	uint64_t window_start;
	uint64_t window_ends_at; /* CLOCK_BOOTTIME */
	/* Of the last part that failed, the first so many pieces have arrived. */
	struct {
		int64_t identity, first, last;
		size_t pieces;
	} unfinished;
};

/* One request. */
struct ingest {
	struct pyroscope *pyroscope;
	struct poster *poster;
	const struct outlet_config *config;
	struct buf target, body;
	char content_type[100];
};

static void ingest__release(struct ingest *ingest)
{
	buf__release(&ingest->target);
	buf__release(&ingest->body);
}

#define autoingest __attribute__((cleanup(ingest__release)))

static void begin_target(struct ingest *ingest, const char *service)
{
	const char *path = ingest->config->url.path;

	buf__printf(&ingest->target, "%s%s/ingest?spyName=perfrecd&name=", *path ? "/" : "", path);
	post__escape(&ingest->target, service, "");
}

static int ingest__send(struct ingest *ingest, struct error *err)
{
	const char *tenant = ingest->config->tenant;
	char tenant_header[sizeof(ingest->config->tenant) + 20];
	const char *headers[] = { ingest->content_type, *tenant ? tenant_header : NULL, NULL };
	struct post post = { (char *)ingest->target.data, headers, ingest->body.data,
			     .size = ingest->body.size };
	uint64_t window_start = 0;
	int ret;

	if (ingest->target.failed || ingest->body.failed)
		return error__oom(err);
	snprintf(tenant_header, sizeof(tenant_header), "X-Scope-OrgID: %s", tenant);
	ret = poster__send(ingest->poster, &post, err) ?:
		      pyroscope_reply__check(ingest->poster, &window_start, err);
	if (window_start) {
		ingest->pyroscope->window_start = window_start;
		ingest->pyroscope->window_ends_at = clock__now(CLOCK_BOOTTIME) + WINDOW_LASTS;
	}
	return ret;
}

/* An empty profile stores nothing, and shows a wrong address or password before a minute is due. */
static int greet(void *state, struct poster *poster, const struct outlet_config *config,
		 uint64_t *place, struct error *err)
{
	struct pyroscope *pyroscope = state;
	autoingest struct ingest ingest = { pyroscope, poster, config,
					    .content_type =
						    "Content-Type: application/octet-stream" };
	int ret;

	*place ^= packing__checksum(config->tenant, strlen(config->tenant));
	if (pyroscope->tried)
		return 0;
	begin_target(&ingest, "perfrecd");
	buf__printf(&ingest.target, "&format=pprof");
	ret = ingest__send(&ingest, err);
	/* A server that minds its being empty may still take the others. */
	pyroscope->tried = !ret || poster->status == 400 || poster->status == 422;
	return pyroscope->tried ? 0 : ret;
}

/* Within a name nothing can be quoted, so a host's commas and braces stay %XX on the server. */
static void write_target(struct ingest *ingest, const char *session, const char *host,
			 struct range range)
{
	autobuf struct buf name = { 0 };

	buf__printf(&name, "%s{host=", session);
	post__escape(&name, host, "");
	buf__printf(&name, "}");
	ingest->target.failed |= name.failed;
	begin_target(ingest, name.failed ? "" : (char *)name.data);
	buf__printf(&ingest->target, "&from=%" PRIu64 "&until=%" PRIu64,
		    (uint64_t)(range.since / SEC), (uint64_t)((range.until + SEC - 1) / SEC));
}

/*
 * The server names a profile type after the period and after words in all the sample types' names.
 * With these two fixed, a member has one type whatever was recorded beside it.
 */
static int encode(const struct profile *piece, struct buf *pprof, struct buf *types,
		  struct error *err)
{
	static const struct profile_member period = { .name = "cpu", .unit = "nanoseconds" };
	autoclose int fd = memfd_create("pprof", MFD_CLOEXEC);
	off_t size;
	int ret;

	for (size_t i = 0; i < piece->nr_members; i++)
		buf__printf(types, "%c\"%s\":{\"display-name\":\"cpu\"}", i ? ',' : '{',
			    piece->members[i].name);
	buf__printf(types, "}");
	if (fd < 0)
		return error__errno(err, errno, "cannot write the profile");
	if (export__pprof_with_period(piece, &period, fd, err))
		return -err->code;
	size = lseek(fd, 0, SEEK_CUR);
	if (size < 0 || types->failed || !buf__reserve(pprof, size))
		return error__oom(err);
	pprof->size = size;
	ret = io__pread(fd, pprof->data, size, 0);
	return ret ? error__errno(err, -ret, "cannot read the profile back") : 0;
}

static void add_file(struct buf *form, const char *boundary, const char *name,
		     const struct buf *content)
{
	buf__printf(form,
		    "--%s\r\nContent-Disposition: form-data; name=\"%s\"; filename=\"%s\"\r\n"
		    "Content-Type: application/octet-stream\r\n\r\n",
		    boundary, name, name);
	buf__add(form, content->data, content->size);
	buf__printf(form, "\r\n");
}

static int write_form(struct ingest *ingest, const struct profile *piece, struct error *err)
{
	autobuf struct buf pprof = { 0 }, types = { 0 };
	char boundary[BOUNDARY_SIZE];
	unsigned int tries = 0;

	if (encode(piece, &pprof, &types, err))
		return -err->code;
	do
		snprintf(boundary, sizeof(boundary), "perfrecd-boundary-%u", tries++);
	while (memmem(pprof.data, pprof.size, boundary, strlen(boundary)));
	snprintf(ingest->content_type, sizeof(ingest->content_type),
		 "Content-Type: multipart/form-data; boundary=%s", boundary);
	add_file(&ingest->body, boundary, "profile", &pprof);
	add_file(&ingest->body, boundary, "sample_type_config", &types);
	buf__printf(&ingest->body, "--%s--\r\n", boundary);
	return 0;
}

/*
 * The server takes two profiles of one series and millisecond for copies. So the pieces of a
 * minute, and what comes late for it, have different times within a second, and the same on every
 * try, from any copy of the history.
 */
static struct range range_of(const struct history_part *part, uint64_t mark, size_t piece)
{
	uint64_t milliseconds =
		((mark ?: (uint64_t)part->first * MILLISECONDS_A_PART) + piece) % 1000;
	uint64_t since = part->extent.since / SEC * SEC + milliseconds * (SEC / 1000);

	return (struct range){ since, MAX(part->extent.until, since + 1) };
}

/* Whether cpu-clock is there to be the CPU time as it is. */
static bool is_plain_clock(const struct profile *profile)
{
	int clock = profile__find_member(profile, "cpu-clock");

	return clock >= 0 && !strcmp(profile->members[clock].name, "cpu-clock");
}

static int load(struct profile *profile, const struct delivery *delivery, struct error *err)
{
	const struct query query = { 0 };
	__attribute__((cleanup(gathering__release))) struct gathering gathering = {
		profile, &query, .flags = PROFILE_STACKS | PROFILE_BY_LABELS
	};

	if (!profile)
		return error__oom(err);
	if (gathering__add(&gathering, delivery->history, delivery->parts, err))
		return -err->code;
	return profile__finish(profile, &query) ||
			       (!is_plain_clock(profile) && profile__weigh_by_time(profile)) ?
		       error__oom(err) :
		       0;
}

static int send_part(void *state, struct poster *poster, const struct outlet_config *config,
		     struct delivery *delivery, struct error *err)
{
	const struct history_part *part = delivery->parts->items;
	CLEANUP(profile__free) struct profile *whole = profile__new(0);
	struct pyroscope *pyroscope = state;
	size_t arrived = 0;
	const char *host = delivery->host;
	uint64_t mark;
	int ret;

	if (history__mark(delivery->history, part, &mark, err))
		return -err->code;
	if (clock__now(CLOCK_BOOTTIME) < pyroscope->window_ends_at &&
	    range_of(part, mark, 0).since < pyroscope->window_start) {
		pyroscope_reply__out_of_window(poster, &delivery->refusal);
		return 0;
	}
	if (pyroscope->unfinished.identity == delivery->identity &&
	    pyroscope->unfinished.first == part->first && pyroscope->unfinished.last == part->last)
		arrived = pyroscope->unfinished.pieces;
	ret = load(whole, delivery, err);
	/* What clones have from their image is the same profile from each, whatever their names. */
	if (!ret && mark && !*config->host && whole->hosts.count == 1)
		host = *whole->hosts.items;
	for (size_t next = 0, number = 0; !ret && next < whole->nr_stacks; number++) {
		CLEANUP(profile__free) struct profile *piece = pyroscope_piece__cut(whole, &next);
		autoingest struct ingest ingest = { pyroscope, poster, .config = config };

		if (!piece)
			return error__oom(err);
		if (number < arrived)
			continue;
		piece->range = range_of(part, mark, number);
		write_target(&ingest, delivery->session, host, piece->range);
		ret = write_form(&ingest, piece, err) ?: ingest__send(&ingest, err);
		if (ret == -EPROFILE) {
			delivery->refusal = *err;
			return 0;
		}
		if (ret && number)
			pyroscope->unfinished = (__typeof__(pyroscope->unfinished)){
				delivery->identity, part->first, part->last, number
			};
	}
	return ret;
}

/* The API has no batches, and one part at a time leaves the least to send again after a crash. */
const struct outlet_type pyroscope_outlet = { 1, sizeof(struct pyroscope), greet,
					      .send = send_part };

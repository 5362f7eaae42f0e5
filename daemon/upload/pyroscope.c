// SPDX-License-Identifier: GPL-2.0-only
/* The destination that takes summaries through Pyroscope's ingest API. */
#include <inttypes.h>
#include <sys/mman.h>

#include "analyze/answer/gather.h"
#include "analyze/history/cursor.h"
#include "analyze/history/packing.h"
#include "base/io.h"
#include "export/export.h"
#include "upload/pyroscope_piece.h"
#include "upload/pyroscope_reply.h"
#include "upload/summaries.h"

/* For so long the server's word on what is too old stands, and saves sending that. */
#define WINDOW_LASTS (60 * SEC)
#define MILLISECONDS_A_PART 20

static struct {
	bool tried;
	uint64_t window_start;
	uint64_t window_ends_at; /* CLOCK_BOOTTIME */
} pyroscope;

/* With no form, it sends an empty profile. */
static int ingest(struct destination *to, const char *service, const char *query,
		  const struct http_form_file *form, struct error *err)
{
	const char *path = to->config->url.path, *tenant = to->config->tenant;
	char tenant_header[sizeof(to->config->tenant) + 20];
	const char *headers[] = { "Content-Type: application/octet-stream",
				  *tenant ? tenant_header : NULL, NULL };
	/* A form has a type of its own. */
	struct http_call call = { .headers = form ? headers + 1 : headers, .form = form };
	autobuf struct buf target = { 0 };
	uint64_t window_start = 0;
	int ret;

	snprintf(tenant_header, sizeof(tenant_header), "X-Scope-OrgID: %s", tenant);
	buf__printf(&target, "%s%s/ingest?spyName=perfrecd&name=", *path ? "/" : "", path);
	http__escape(&target, service, "");
	buf__printf(&target, "&%s", query);
	if (target.failed)
		return error__oom(err);
	call.target = (char *)target.data;
	ret = http_client__send(&to->http, &call, err) ?:
		      pyroscope_reply__check(&to->http, &window_start, err);
	if (window_start) {
		pyroscope.window_start = window_start;
		pyroscope.window_ends_at = clock__now(CLOCK_BOOTTIME) + WINDOW_LASTS;
	}
	return ret;
}

/* An empty profile stores nothing, and shows a wrong address or password before a minute is due. */
static int greet(struct destination *to, struct error *err)
{
	const struct destination_config *config = to->config;
	uint64_t place = packing__checksum(config->url_text, strlen(config->url_text)) ^
			 packing__checksum(config->tenant, strlen(config->tenant));

	/* A server that minds its being empty may still take the others. */
	if (!pyroscope.tried && ingest(to, "perfrecd", "format=pprof", NULL, err) &&
	    to->http.status != 400 && to->http.status != 422)
		return -err->code;
	pyroscope.tried = true;
	return summaries__set_place(to, place, err);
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

static int send_piece(struct destination *to, const char *session, const char *host,
		      const struct profile *piece, struct error *err)
{
	autobuf struct buf name = { 0 }, pprof = { 0 }, types = { 0 };
	const struct http_form_file form[] = { { "profile", &pprof },
					       { "sample_type_config", &types },
					       { 0 } };
	char query[64];

	/* A name has no quoting, so a host's commas and braces stay %XX on the server. */
	buf__printf(&name, "%s{host=", session);
	http__escape(&name, host, "");
	buf__printf(&name, "}");
	if (name.failed)
		return error__oom(err);
	snprintf(query, sizeof(query), "from=%" PRIu64 "&until=%" PRIu64, piece->range.since / SEC,
		 (piece->range.until + SEC - 1) / SEC);
	return encode(piece, &pprof, &types, err) ?:
						    ingest(to, (char *)name.data, query, form, err);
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
	if (gathering__read(&gathering, delivery->history, delivery->parts, false, err))
		return -err->code;
	return profile__finish(profile, &query) ||
			       (!is_plain_clock(profile) && profile__weigh_by_time(profile)) ?
		       error__oom(err) :
		       0;
}

static int deliver(struct destination *to, struct delivery *delivery, struct error *err)
{
	const struct history_part *part = delivery->parts->items;
	CLEANUP(profile__free) struct profile *whole = profile__new(0);
	struct unfinished_part *unfinished = delivery->unfinished;
	size_t arrived = 0;
	const char *host = delivery->host;
	uint64_t mark;
	int ret;

	if (history__mark(delivery->history, part, &mark, err))
		return -err->code;
	if (clock__now(CLOCK_BOOTTIME) < pyroscope.window_ends_at &&
	    range_of(part, mark, 0).since < pyroscope.window_start) {
		pyroscope_reply__out_of_window(&to->http, &delivery->refusal);
		return 0;
	}
	if (unfinished->identity == delivery->identity && unfinished->first == part->first &&
	    unfinished->last == part->last)
		arrived = unfinished->pieces;
	ret = load(whole, delivery, err);
	/* What clones have from their image is the same profile from each, whatever their names. */
	if (!ret && mark && !*to->config->host && whole->hosts.count == 1)
		host = *whole->hosts.items;
	for (size_t next = 0, number = 0; !ret && next < whole->nr_stacks; number++) {
		CLEANUP(profile__free) struct profile *piece = pyroscope_piece__cut(whole, &next);

		if (!piece)
			return error__oom(err);
		if (number < arrived)
			continue;
		piece->range = range_of(part, mark, number);
		ret = send_piece(to, delivery->session, host, piece, err);
		if (ret == -EPROFILE) {
			delivery->refusal = *err;
			return 0;
		}
		if (ret && number)
			*unfinished = (struct unfinished_part){ delivery->identity, part->first,
								part->last, number };
	}
	return ret;
}

/* The API has no batches, and one part at a time leaves the least to send again after a crash. */
const struct destination_type pyroscope_destination = { summaries__open, summaries__count,
							greet,		 summaries__send,
							deliver,	 .batch = 1 };

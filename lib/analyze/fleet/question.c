// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/fleet/question.h"

#include <inttypes.h>

#include "analyze/fleet/sql.h"
#include "analyze/history/dictionary.h"
#include "analyze/history/summary.h"
#include "analyze/profile/columns.h"
#include "analyze/query/events.h"
#include "base/clock.h"
#include "base/compare.h"

/* These bound the client's memory, and the server's. */
#define MAX_ROWS 1000000
#define MAX_ROWS_WITH_STACKS 300000
#define MAX_HOSTS 1000000
#define MAX_KEPT 4000

#define DAY (86400 * SEC)
/* A minute arrives up to ten minutes late. */
#define GONE_AFTER (900 * SEC)
#define OF_THE_PART "kind IN ('counts', 'starts', 'ends')"
/* Of a function. See stored_function__add_binary(). */
#define IS_UNNAMED "position(binary, '\\0') > 0"
#define ITS_BUILD "splitByChar(':', splitByChar('\\0', binary)[2])[1]"

static void add_overlap(struct buf *sql, struct range range)
{
	buf__printf(sql, "until > %" PRIu64 " AND since < %" PRIu64, range.since, range.until);
}

/* For the primary key, which has the minute in which a part begins. */
static void add_starts(struct buf *sql, struct range range, uint64_t resolution)
{
	buf__printf(sql, "start >= toDateTime(%" PRIu64 ") AND start <= toDateTime(%" PRIu64 ")",
		    MIN((range.since - range.since % resolution) / SEC, UINT32_MAX),
		    MIN(range.until / SEC, UINT32_MAX));
}

static void add_parts(struct buf *sql, const struct fleet_question *question, struct range range,
		      const char *join)
{
	buf__printf(sql, " FROM `%s`.parts%s WHERE date >= toDate(%" PRIu64 ") AND ",
		    question->link->url.path, join, question->meta.first_day);
	add_starts(sql, range, DAY);
	buf__printf(sql, " AND ");
	add_overlap(sql, range);
	sql__filter(sql, question->filter, DIM_HOST);
}

static void add_in_one_slot(struct buf *sql, uint64_t step)
{
	buf__printf(sql, "intDiv(since, %" PRIu64 ") = intDiv(toUInt64(until - 1), %" PRIu64 ")",
		    step ?: UINT64_MAX, step ?: UINT64_MAX);
}

static void add_sums_in_range(struct buf *sql, const struct fleet_question *question)
{
	buf__printf(sql, " AND date >= toDate(%" PRIu64 ") AND ", question->first_day);
	for (size_t i = 0; i < 3; i++) {
		uint64_t seconds = (const uint64_t[]){ 60, 3600, 86400 }[i];

		buf__printf(sql, "%s(seconds = %" PRIu64 " AND ", i ? " OR " : "(", seconds);
		add_starts(sql, question->range, seconds * SEC);
		buf__printf(sql, ")");
	}
	buf__printf(sql, ")");
}

/* A replica fetches each table apart. All the sums of a part came in one insert. */
static void add_has_sums(struct buf *sql, const struct fleet_question *question)
{
	buf__printf(sql, "id GLOBAL IN (SELECT part FROM `%s`.sums WHERE kind = 'counts'",
		    question->link->url.path);
	add_sums_in_range(sql, question);
	sql__filter(sql, question->filter, DIM_HOST);
	buf__printf(sql, ")");
}

/* Copies of a history share some minutes of an hour. Only one may stand for the fullest of each. */
static void add_beaten_hours(struct buf *sql, const struct fleet_question *question)
{
	buf__printf(sql, "SELECT whole FROM (SELECT max(id) AS best, max(samples) AS most, "
			 "groupArrayIf(id, NOT alone) AS hours, "
			 "groupArrayIf(samples, NOT alone) AS counts");
	add_parts(sql, question, question->range, "");
	buf__printf(sql,
		    " GROUP BY origin, first_serial) ARRAY JOIN hours AS whole, counts AS held "
		    "WHERE whole < best OR held < most");
}

/* For each minute of each recording, one copy of the coarsest part that fits or has no finer. */
static void add_plan(struct buf *sql, const struct fleet_question *question)
{
	buf__printf(sql, "SELECT max(id)");
	add_parts(sql, question, question->range,
		  " ARRAY JOIN range(toUInt32(last_serial - first_serial + 1)) AS later");
	buf__printf(sql, " AND ");
	add_has_sums(sql, question);
	buf__printf(sql, " AND (alone OR (since >= %" PRIu64 " AND until <= %" PRIu64 " AND ",
		    question->range.since, question->range.until);
	add_in_one_slot(sql, question->step);
	buf__printf(sql, " AND id GLOBAL NOT IN (");
	add_beaten_hours(sql, question);
	buf__printf(sql, "))) GROUP BY origin, first_serial + later");
}

static int take_host(void *context, uint64_t count, struct fleet_row *row, struct error *err)
{
	struct fleet_question *question = context;
	const char *host = fleet_row__text(row, NULL);
	uint64_t numbers[8];

	(void)count;
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		numbers[i] = fleet_row__number(row);
	if (question->heard.count + question->silent.count == MAX_HOSTS)
		return error__set(err, E2BIG, "the fleet has more than %d hosts", MAX_HOSTS);
	if (strings__append(numbers[0] ? &question->heard : &question->silent, host) < 0)
		return error__oom(err);
	if (!numbers[0])
		return 0;
	question->recorded =
		range__hull(question->recorded, (struct range){ numbers[1], numbers[2] });
	question->width = MIN(MAX(question->width, numbers[3]), MAX_SUMS_WIDTH - 1);
	question->first_day = MIN(question->first_day, numbers[4]);
	question->least_step = MAX(question->least_step, MIN(numbers[5], DAY / SEC) * SEC);
	question->nr_bare += numbers[6];
	question->has_levels |= numbers[7] > 0;
	return 0;
}

static int survey_hosts(struct fleet_question *question, struct error *err)
{
	struct range near = question->range;
	autobuf struct buf sql = { 0 };

	near.since -= MIN(near.since, FLEET_MISSED_WITHIN);
	near.until += MIN(UINT64_MAX - near.until, FLEET_MISSED_WITHIN);
	buf__printf(&sql, "SELECT count(), hex(host), countIf((alone AND ");
	add_overlap(&sql, question->range);
	buf__printf(&sql, ") AS inside), minIf(since, inside), maxIf(until, inside), "
			  "maxIf(width, inside), minIf(toUInt32(date), inside), "
			  "maxIf(seconds, inside AND NOT (");
	add_in_one_slot(&sql, question->step);
	buf__printf(&sql, ")), countIf(inside AND NOT (");
	add_has_sums(&sql, question);
	buf__printf(&sql, ")), countIf(has(members, '" HELD_EVENT "'))");
	add_parts(&sql, question, near, "");
	buf__printf(&sql, " GROUP BY host" FLEET_TOTALS " ORDER BY host");
	question->first_day = UINT16_MAX;
	return fleet__select(question->link, &sql,
			     &(struct fleet_reply){ take_host, .context = question }, err);
}

static int take_member(void *context, uint64_t count, struct fleet_row *row, struct error *err)
{
	struct fleet_question *question = context;
	const char *name = fleet_row__text(row, NULL);
	uint64_t nr_led = fleet_row__number(row);

	(void)count;
	if (nr_led > question->nr_led) {
		question->nr_led = nr_led;
		question->leading = question->all_members.count;
	}
	return strings__append(&question->all_members, name) < 0 ? error__oom(err) : 0;
}

/* What the name of an event means is too much for SQL. */
int fleet_question__survey_members(struct fleet_question *question, struct error *err)
{
	const struct strings *wanted = &question->filter->events, *all = &question->all_members;
	autobuf struct buf sql = { 0 };

	buf__printf(&sql, "SELECT count(), hex(member), countIf(member = members[1])");
	add_parts(&sql, question, question->range, " ARRAY JOIN members AS member");
	buf__printf(&sql, " GROUP BY member" FLEET_TOTALS " ORDER BY member");
	if (fleet__select(question->link, &sql,
			  &(struct fleet_reply){ take_member, .context = question }, err))
		return -err->code;
	for (size_t w = 0; w < wanted->count; w++)
		for (size_t i = 0; i < all->count; i++)
			if (event__is_named(all->items[i], wanted->items[w]) &&
			    strings__add(&question->members, all->items[i]) < 0)
				return error__oom(err);
	return 0;
}

/* A part's rows come before it, and its dictionary's entries maybe a day before those. */
static uint64_t with_slack(uint64_t day)
{
	return MAX(day, FLEET_SLACK_DAYS + 1) - FLEET_SLACK_DAYS;
}

int fleet_question__survey(struct fleet_question *question, struct error *err)
{
	int ret = fleet__read_meta(question->link, &question->meta, err);

	question->first_day = with_slack(question->meta.first_day);
	ret = ret ?: survey_hosts(question, err);
	question->first_day = with_slack(question->first_day);
	return ret;
}

static void add_unnamed(struct buf *sql, const struct fleet_question *question, const char *builds)
{
	buf__printf(sql, " FROM `%s`.functions WHERE date >= toDate(%" PRIu64 ") AND " IS_UNNAMED,
		    question->link->url.path, question->first_day);
	if (builds)
		buf__printf(sql, " AND " ITS_BUILD " IN (%s)", builds);
}

int fleet_question__list_builds(const struct fleet_question *question, struct fleet_reply *reply,
				struct error *err)
{
	autobuf struct buf sql = { 0 };

	buf__printf(&sql, "SELECT count(), hex(max(binary))");
	add_unnamed(&sql, question, NULL);
	buf__printf(&sql, " GROUP BY splitByChar('\\0', binary)[1], " ITS_BUILD FLEET_TOTALS);
	return fleet__select(question->link, &sql, reply, err);
}

int fleet_question__list_unnamed(const struct fleet_question *question, const char *builds,
				 struct fleet_reply *reply, struct error *err)
{
	autobuf struct buf sql = { 0 };

	buf__printf(&sql, "SELECT count(), id, hex(any(binary))");
	add_unnamed(&sql, question, builds);
	buf__printf(&sql, " GROUP BY id" FLEET_TOTALS);
	return fleet__select(question->link, &sql, reply, err);
}

static void add_kinds(struct buf *sql, const struct fleet_question *question, unsigned int kinds)
{
	const struct strings *members = &question->members;

	for (int kind = SUMS_TOTAL, count = 0; kind < SUMS_KIND_END; kind++)
		if (kinds & 1 << kind)
			buf__printf(sql, "%s'%s'", count++ ? ", " : "kind IN (",
				    sums_kind_names[kind]);
	buf__printf(sql, ")");
	/* The choice of parts has seen to the host. */
	for (int id = DIM_HOST + 1; id < NR_STORED_DIMENSIONS; id++)
		sql__filter(sql, question->filter, id);
	for (size_t i = 0; i < members->count; i++) {
		buf__printf(sql, "%shas(members, ", i ? " OR " : " AND (");
		sql__text(sql, members->items[i], strlen(members->items[i]));
		buf__printf(sql, ")%s", i + 1 == members->count ? ")" : "");
	}
}

/*
 * A level is that of each session's last part in a slot. A session that had long been silent by the
 * end of the slot has gone, and its memory with it.
 */
static void add_last_parts(struct buf *sql, const struct fleet_question *question)
{
	uint64_t step = question->step ?: INT64_MAX;

	buf__printf(sql, "SELECT argMax(id, (until, last_serial))");
	add_parts(sql, question, question->range, "");
	buf__printf(sql, " AND id GLOBAL IN (");
	add_plan(sql, question);
	buf__printf(sql,
		    ") GROUP BY host, session, intDiv(since, %1$" PRIu64
		    ") HAVING max(until) + %2$" PRIu64 " >= least((intDiv(max(since), %1$" PRIu64
		    ") + 1) * %1$" PRIu64 ", %3$" PRIu64 ")",
		    step, (uint64_t)GONE_AFTER, question->recorded.until);
}

/* Before ARRAY JOIN, so that a filter looks at each row once. */
static void add_choice(struct buf *sql, const struct fleet_question *question)
{
	add_sums_in_range(sql, question);
	buf__printf(sql, " AND part GLOBAL IN (");
	add_plan(sql, question);
	buf__printf(sql, ")");
	if (!question->has_levels)
		return;
	buf__printf(sql,
		    " AND (" OF_THE_PART " OR members[1] != '" HELD_EVENT "' OR part GLOBAL IN (");
	add_last_parts(sql, question);
	buf__printf(sql, "))");
}

static void add_slot(struct buf *sql, const struct fleet_question *question)
{
	buf__printf(sql, "intDiv(toUInt32(start), %" PRIu64 ")", question->step / SEC);
}

static void add_name(struct buf *list, const char *name)
{
	buf__printf(list, "%s", list->size ? ", " : "");
	sql__text(list, name, strlen(name));
}

/*
 * As an array w, the weights that the answer goes by. CPU time is a clock's, or else that of the
 * cycles, which rows of format 2 have only as samples.
 */
static void add_ranked(struct buf *sql, const struct fleet_question *question)
{
	const struct strings *all = &question->all_members;
	const char *wanted =
		filter__weight(question->filter, all->count ? all->items[question->leading] : "");
	autobuf struct buf names = { 0 }, cycles = { 0 };
	char time[EVENT_TEXT_MAX + sizeof(TIME_OF)];

	add_name(&names, "");
	for (size_t i = 0; i < all->count; i++) {
		bool timed = !strcasecmp(wanted, CPU_TIME_EVENT) && event__is_cycles(all->items[i]);

		snprintf(time, sizeof(time), TIME_OF, all->items[i]);
		if (timed)
			add_name(&cycles, all->items[i]);
		if (event__is_named(all->items[i], wanted))
			add_name(&names, timed ? time : all->items[i]);
	}
	sql->failed |= names.failed || cycles.failed;
	if (sql->failed)
		return;
	buf__printf(sql,
		    "arrayResize(arrayConcat(weights[arrayFirstIndex(name -> has([%s], name), "
		    "members)]",
		    (char *)names.data);
	if (cycles.size)
		buf__printf(sql,
			    ", arrayMap(count -> count * %" PRIu64
			    " * has([%s], members[1]), samples)",
			    (uint64_t)ASSUMED_SAMPLE_TIME, (char *)cycles.data);
	buf__printf(sql, "), length(items)) AS w");
}

struct ranked {
	uint64_t id, total, peak;
};

static int take_ranked(void *context, uint64_t total, struct fleet_row *row, struct error *err)
{
	struct buf *all = context;
	struct ranked ranked = { .total = total };

	ranked.id = fleet_row__number(row);
	ranked.peak = fleet_row__number(row);
	buf__add(all, &ranked, sizeof(ranked));
	return all->failed ? error__oom(err) : 0;
}

static int by_rank(const void *left, const void *right, void *by_peak)
{
	const struct ranked *a = left, *b = right;

	return *(int *)by_peak ? COMPARE(b->peak, a->peak) : COMPARE(b->total, a->total);
}

/* Half of the places go to the heaviest of all, and the rest to the heaviest in any one slot. */
int fleet_question__rank(struct fleet_question *question, unsigned int kinds, size_t most,
			 struct error *err)
{
	autobuf struct buf sql = { 0 }, all = { 0 };
	struct ranked *ranked;
	size_t count, half;

	buf__printf(&sql,
		    "SELECT sum(in_slot), item, max(in_slot) FROM (SELECT any(one) AS item, "
		    "sum(w) AS in_slot FROM `%s`.sums ARRAY JOIN items AS one, ",
		    question->link->url.path);
	add_ranked(&sql, question);
	buf__printf(&sql, " PREWHERE ");
	add_kinds(&sql, question, kinds);
	add_choice(&sql, question);
	buf__printf(&sql, " GROUP BY one + intHash64(");
	add_slot(&sql, question);
	buf__printf(&sql, ")) GROUP BY item" FLEET_TOTALS);
	if (fleet__select(question->link, &sql,
			  &(struct fleet_reply){ take_ranked, .context = &all }, err))
		return -err->code;
	ranked = (struct ranked *)all.data;
	count = all.size / sizeof(*ranked);
	if (count <= most || most > MAX_KEPT)
		return 0;
	half = (most + 1) / 2;
	qsort_r(ranked, count, sizeof(*ranked), by_rank, &(int){ false });
	qsort_r(ranked + half, count - half, sizeof(*ranked), by_rank, &(int){ true });
	for (size_t i = 0; i < most; i++)
		buf__printf(&question->kept, "%s%" PRIu64, i ? "," : "", ranked[i].id);
	return question->kept.failed ? error__oom(err) : 0;
}

struct summing {
	const struct fleet_question *question;
	unsigned int keys;
	struct fleet_sums *sums;
	size_t most, nr_stacks;
};

static int too_many(struct error *err)
{
	error__set(err, E2BIG, "the answer has too many rows");
	return error__cure(err, "Narrow it with --host, --label or --comm, sum by fewer things, or "
				"give a longer step.");
}

static int take_sum(void *context, uint64_t samples, struct fleet_row *row, struct error *err)
{
	struct summing *summing = context;
	const struct fleet_question *question = summing->question;
	struct fleet_sums *sums = summing->sums;
	struct fleet_sum *sum;

	buf__add_zeros(&sums->data, sums->stride);
	if (sums->data.failed)
		return error__oom(err);
	sum = fleet_sums__at(sums, sums->count++);
	sum->values[0] = samples;
	summing->nr_stacks += !!fleet_row__number(row);
	sum->layout = fleet_row__number(row);
	sum->item = fleet_row__number(row);
	sum->slot = question->step ? fleet_row__number(row) * question->step : 0;
	for (size_t i = 0; i < NR_STORED_DIMENSIONS; i++)
		sum->keys[i] = summing->keys & 1 << i ? fleet_row__number(row) : 0;
	for (size_t i = 1; i <= question->width; i++)
		sum->values[i] = fleet_row__number(row);
	/* Stacks come last, and must have a fair share of the room. */
	return sums->count - summing->nr_stacks > summing->most ? too_many(err) : 0;
}

/* A name is kept in every binary or in none, or it would come and go with a program's versions. */
static void add_kept(struct buf *sql, const struct fleet_question *question)
{
	const char *database = question->link->url.path;

	buf__printf(sql,
		    "any(if(" OF_THE_PART " OR one IN (%1$s) OR one GLOBAL IN (SELECT id FROM "
		    "`%2$s`.functions WHERE date >= toDate(%3$" PRIu64
		    ") AND name GLOBAL IN (SELECT name "
		    "FROM `%2$s`.functions WHERE id IN (%1$s) AND name != '" UNKNOWN_NAME "'))",
		    (char *)question->kept.data, database, question->first_day);
	if (question->whole_builds.size) {
		buf__printf(sql, " OR one GLOBAL IN (SELECT id");
		add_unnamed(sql, question, (char *)question->whole_builds.data);
		buf__printf(sql, ")");
	}
	buf__printf(sql, ", one, toUInt64(0)) AS item)");
}

/* Stacks that cannot pass stay in the server. Nor can what they leave of their leaves pass. */
static void add_functions(struct buf *sql, const struct fleet_question *question)
{
	const char *database = question->link->url.path;

	if (filter__has(question->filter, DIM_FUNCTION, FOLDED_NAME))
		return;
	buf__printf(sql,
		    " WHERE kind != 'stacks' OR one GLOBAL IN (SELECT id FROM `%s`.stacks "
		    "ARRAY JOIN frames AS frame WHERE date >= toDate(%" PRIu64
		    ") AND frame GLOBAL IN "
		    "(SELECT id FROM `%s`.functions WHERE date >= toDate(%" PRIu64 ") AND (1",
		    database, question->first_day, database, question->first_day);
	sql__filter(sql, question->filter, DIM_FUNCTION);
	if (question->any_may_pass)
		buf__printf(sql, " OR " IS_UNNAMED);
	else if (question->passing.size)
		buf__printf(sql, " OR id IN (%s)", (char *)question->passing.data);
	buf__printf(sql, ")))");
}

/* Ids are hashes, so their sum tells groups apart, and one number is the quickest to group by. */
static void write_sums(struct buf *sql, const struct summing *summing, unsigned int kinds)
{
	const struct fleet_question *question = summing->question;
	bool stacks = kinds & 1 << SUMS_STACKS;
	autobuf struct buf group = { 0 };

	buf__printf(sql, "SELECT sum(n) AS total, %s AS is_stack, any(layout), ",
		    stacks ? "any(kind) = 'stacks'" : "0");
	if (question->kept.size)
		add_kept(sql, question);
	else
		buf__printf(sql, "any(one)");
	buf__printf(&group, "layout + %s", question->kept.size ? "item" : "one");
	if (question->step) {
		buf__printf(sql, ", any(");
		add_slot(sql, question);
		buf__printf(sql, " AS slot)");
		buf__printf(&group, " + intHash64(slot)");
	}
	for (size_t i = 0; i < NR_STORED_DIMENSIONS; i++) {
		if (!(summing->keys & 1 << i))
			continue;
		buf__printf(sql, ", any(%s_id)", dimensions[i].column);
		buf__printf(&group, " + %s_id", dimensions[i].column);
	}
	for (size_t i = 1; i <= question->width; i++)
		buf__printf(sql, ", sum(w%zu)", i);
	buf__printf(sql, " FROM `%s`.sums ARRAY JOIN items AS one, samples AS n",
		    question->link->url.path);
	for (size_t i = 1; i <= question->width; i++)
		buf__printf(sql, ", arrayResize(weights[%zu], length(items)) AS w%zu", i, i);
	if (stacks) {
		buf__printf(sql, ", ");
		add_ranked(sql, question);
	}
	buf__printf(sql, " PREWHERE (" OF_THE_PART " OR (");
	add_kinds(sql, question, kinds);
	buf__printf(sql, "))");
	add_choice(sql, question);
	if (stacks)
		add_functions(sql, question);
	sql->failed |= group.failed;
	buf__printf(sql, " GROUP BY %s" FLEET_TOTALS, group.failed ? "" : (char *)group.data);
	if (stacks)
		buf__printf(sql, " ORDER BY is_stack, sum(w) DESC, total DESC LIMIT %d",
			    MAX_ROWS_WITH_STACKS);
}

int fleet_question__sum(const struct fleet_question *question, unsigned int kinds,
			unsigned int keys, struct fleet_sums *sums, struct error *err)
{
	bool stacks = kinds & 1 << SUMS_STACKS;
	struct summing summing = { question, keys, sums,
				   .most = stacks ? MAX_ROWS_WITH_STACKS / 2 : MAX_ROWS };
	struct fleet_reply reply = { take_sum, &summing, .may_be_cut = stacks };
	autobuf struct buf sql = { 0 };
	int ret;

	*sums = (struct fleet_sums){ .stride = sizeof(struct fleet_sum) +
					       (1 + question->width) * sizeof(uint64_t) };
	write_sums(&sql, &summing, kinds);
	ret = fleet__select(question->link, &sql, &reply, err);
	sums->cut = reply.total - reply.sum;
	if (!ret && sums->cut && reply.rows != MAX_ROWS_WITH_STACKS)
		return error__set(err, ECOMM, "the reply of %s lacks some of its rows",
				  AUTHORITY(&question->link->url));
	return ret == -E2BIG ? too_many(err) : ret;
}

void fleet_question__release(struct fleet_question *question)
{
	strings__release(&question->heard);
	strings__release(&question->silent);
	strings__release(&question->members);
	strings__release(&question->all_members);
	buf__release(&question->kept);
	buf__release(&question->whole_builds);
	buf__release(&question->passing);
}

// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/fleet/batch.h"

#include <inttypes.h>
#include <sys/random.h>

#include "analyze/fleet/sql.h"
#include "analyze/history/cursor.h"
#include "analyze/history/dictionary.h"
#include "analyze/history/key.h"
#include "analyze/history/packing.h"
#include "base/compare.h"

/* A server merges thousands of rows at a time, however long they are. */
#define ITEMS_A_ROW 256
/* Files follow one another exactly, but each reads the wall clock anew. */
#define LEAST_GAP (10 * MSEC)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "RowBinary is little-endian");

struct fleet_item {
	uint64_t id;
	const uint64_t *values;
};

/* A question counts one part for each origin and serial. */
struct claim {
	uint64_t origin, first, last;
	uint64_t samples;
};

struct part_writer {
	struct fleet_batch *batch;
	struct batched_part *part;
	struct error *err;
	struct buf key; /* the columns from host to members */
	struct buf members;
	uint64_t key_ids[NR_STORED_DIMENSIONS];
	struct buf items, scratch;
	uint32_t frames[MAX_PATH_LENGTH + 1];
	uint64_t frame_ids[MAX_PATH_LENGTH + 1];
};

/* An hour goes in the slot of its first minute. */
static uint64_t start_of(const struct history_part *part)
{
	return part->extent.since / SEC / 60 * 60;
}

static void add_string(struct buf *out, const char *text)
{
	buf__add_varint(out, strlen(text));
	buf__add(out, text, strlen(text));
}

static void add_buf(struct buf *out, const struct buf *more)
{
	buf__add(out, more->data, more->size);
	out->failed |= more->failed;
}

/* scratch has the row's other columns, which are what is hashed. */
static uint64_t enter(struct part_writer *writer, enum fleet_table table)
{
	struct fleet_batch *batch = writer->batch;
	uint64_t entry[] = { packing__checksum(writer->scratch.data, writer->scratch.size), table };
	size_t known = batch->sent->count;

	batch->rows[table].failed |=
		writer->scratch.failed || !interner__add(batch->sent, entry, sizeof(entry), NULL);
	if (batch->sent->count > known) {
		buf__add_u64(&batch->rows[table], *entry);
		add_buf(&batch->rows[table], &writer->scratch);
	}
	writer->scratch.size = 0;
	return *entry;
}

/* The text is one field, and then any more. */
static uint64_t enter_text(struct part_writer *writer, int field, const char *text,
			   const void *more, size_t size)
{
	buf__add_varint(&writer->scratch, strlen(text) + 2 + size);
	key__add(&writer->scratch, field, text);
	buf__add(&writer->scratch, more, size);
	return enter(writer, FLEET_TEXTS);
}

static int find_function(struct part_writer *writer, uint32_t local, uint64_t *id)
{
	struct stored_function function = { .name = FOLDED_NAME, .binary = FOLDED_NAME };
	uint64_t *known = sums__row(&writer->batch->functions, local);
	autobuf struct buf binary = { 0 };

	if (!known)
		return error__oom(writer->err);
	if (!*known) {
		if (local != FOLDED_FUNCTION &&
		    dictionary__function(&writer->batch->history->dictionary, local, &function,
					 writer->err))
			return -writer->err->code;
		buf__add(&writer->scratch, &function.kind, 1);
		add_string(&writer->scratch, function.name);
		stored_function__add_binary(&function, &binary);
		buf__add_varint(&writer->scratch, binary.size);
		add_buf(&writer->scratch, &binary);
		*known = enter(writer, FLEET_FUNCTIONS);
	}
	*id = *known;
	return 0;
}

static int find_stack(struct part_writer *writer, uint32_t path, uint64_t *id)
{
	uint64_t *known = sums__row(&writer->batch->paths, path);
	autobuf struct buf steps = { 0 };
	size_t depth;

	if (!known)
		return error__oom(writer->err);
	if (!*known) {
		if (dictionary__path(&writer->batch->history->dictionary, path, &steps, &depth,
				     writer->err))
			return -writer->err->code;
		depth = path__to_stack((const uint32_t *)steps.data, depth, writer->frames);
		for (size_t i = 0; i < depth; i++)
			if (find_function(writer, writer->frames[i], &writer->frame_ids[i]))
				return -writer->err->code;
		buf__add_varint(&writer->scratch, depth);
		buf__add(&writer->scratch, writer->frame_ids, depth * sizeof(uint64_t));
		*known = enter(writer, FLEET_STACKS);
	}
	*id = *known;
	return 0;
}

static void add_item(struct part_writer *writer, uint64_t id, const uint64_t *values)
{
	buf__add(&writer->items, &(struct fleet_item){ id, values }, sizeof(struct fleet_item));
}

static int by_value(const void *left, const void *right, void *column)
{
	const struct fleet_item *a = left, *b = right;
	uint64_t one = a->values[*(size_t *)column], other = b->values[*(size_t *)column];

	return COMPARE(one, other) ?: COMPARE(a->id, b->id);
}

static void add_column(struct buf *out, const struct fleet_item *items, size_t count, int column)
{
	buf__add_varint(out, count);
	for (size_t i = 0; i < count; i++)
		buf__add_u64(out, column < 0 ? items[i].id : items[i].values[column]);
}

/* In the order of the leader's weight they compress an eighth better than in that of their ids. */
static void write_items(struct part_writer *writer, enum sums_kind kind, size_t width)
{
	struct fleet_item *items = (struct fleet_item *)writer->items.data;
	size_t left = TAKE(writer->items.size, 0) / sizeof(*items), count;
	struct buf *out = &writer->batch->rows[FLEET_SUMS];
	struct batched_part *part = writer->part;
	uint64_t layout = enter_text(writer, FIELD_KIND, sums_kind_names[kind],
				     writer->members.data, writer->members.size);

	out->failed |= writer->items.failed || writer->members.failed;
	if (left)
		qsort_r(items, left, sizeof(*items), by_value, &(size_t){ width > 1 });
	for (; (count = MIN(left, ITEMS_A_ROW)); left -= count, items += count, part->nr_rows++) {
		buf__add(out, &(uint8_t){ kind }, 1);
		buf__add_u32(out, resolution__length(part->part.resolution) / SEC);
		buf__add_u32(out, start_of(&part->part));
		buf__add_u64(out, part->summary);
		add_buf(out, &writer->key);
		buf__add_u64(out, layout);
		buf__add(out, writer->key_ids, sizeof(writer->key_ids));
		add_column(out, items, count, -1);
		add_column(out, items, count, 0);
		buf__add_varint(out, width - 1);
		for (size_t column = 1; column < width; column++)
			add_column(out, items, count, (int)column);
	}
}

static void note_member(struct batched_part *part, const char *name)
{
	autobuf struct buf string = { 0 };

	add_string(&string, name);
	if (!string.failed && part->members.size &&
	    memmem(part->members.data, part->members.size, string.data, string.size))
		return;
	add_buf(&part->members, &string);
	part->nr_members++;
}

/* With no text it is for the rows that belong to no key. Gives the width of its rows. */
static size_t set_key(struct part_writer *writer, const char *text, size_t size)
{
	size_t nr_members = 0;

	writer->key.size = writer->members.size = 0;
	for (size_t i = 0; i < NR_STORED_DIMENSIONS; i++) {
		char field = dimensions[i].field;
		const char *value =
			field == FIELD_HOST ? writer->batch->host : key__field(text, size, field);

		add_string(&writer->key, value);
		writer->key_ids[i] = size ? enter_text(writer, field, value, NULL, 0) : 0;
	}
	FOR_EACH_FIELD(field, text, size)
	{
		nr_members += *field == FIELD_MEMBER;
		if (*field == FIELD_EVENT && !member__is_hidden(field + 1))
			note_member(writer->part, field + 1);
	}
	buf__add_varint(&writer->key, nr_members);
	FOR_EACH_FIELD(field, text, size)
	{
		if (*field == FIELD_MEMBER || *field == FIELD_EVENT)
			key__add(&writer->members, *field, field + 1);
		if (*field != FIELD_MEMBER)
			continue;
		add_string(&writer->key, field + 1);
		if (!member__is_hidden(field + 1))
			note_member(writer->part, field + 1);
	}
	writer->part->width = MAX(writer->part->width, nr_members);
	return 1 + nr_members;
}

static int write_block(struct part_writer *writer, const struct summary_block *block,
		       uint64_t *others)
{
	struct history *history = writer->batch->history;
	uint64_t total[MAX_SUMS_WIDTH] = { 0 }, id = 0;
	size_t size, width = block->tables->width;
	const char *text;

	if (dictionary__get(&history->dictionary, ENTRY_TEXT, block->key, &text, &size,
			    writer->err))
		return -writer->err->code;
	if (set_key(writer, text, size) != width)
		return database__explain(&history->database, -EBADMSG, writer->err);
	*others += key__is_folded(text, size);
	sums__total(&block->tables[TABLE_OWN], total);
	add_item(writer, 0, total);
	write_items(writer, SUMS_TOTAL, width);
	for (int table = 0; table < NR_SUMMARY_TABLES; table++) {
		const struct sums *sums = &block->tables[table];

		for (size_t row = 0; row < sums->count; row++) {
			if ((table == TABLE_STACKS ? find_stack :
						     find_function)(writer, sums->ids[row], &id))
				return -writer->err->code;
			add_item(writer, id, sums__at(sums, row));
		}
		write_items(writer, SUMS_OWN + table, width);
	}
	return 0;
}

static void write_spans(struct part_writer *writer, const struct summary *summary)
{
	static const uint64_t one = 1;
	const struct range *spans = summary->spans;

	for (size_t i = 0; i < summary->nr_spans; i++)
		if (!i || spans[i].since > spans[i - 1].until + LEAST_GAP)
			add_item(writer, spans[i].since, &one);
	write_items(writer, SUMS_STARTS, 1);
	for (size_t i = 0; i < summary->nr_spans; i++)
		if (i + 1 == summary->nr_spans || spans[i + 1].since > spans[i].until + LEAST_GAP)
			add_item(writer, spans[i].until, &one);
	write_items(writer, SUMS_ENDS, 1);
}

static int write_counts(struct part_writer *writer, const struct summary *summary, uint64_t others)
{
	static const uint64_t one = 1;
	char seconds[24];

	for (size_t row = 0, size; row < summary->counts.count; row++) {
		const uint64_t *count = sums__at(&summary->counts, row);
		const char *name;

		if (dictionary__get(&writer->batch->history->dictionary, ENTRY_TEXT,
				    summary->counts.ids[row], &name, &size, writer->err))
			return -writer->err->code;
		if (*name == FIELD_HOST || *name == FIELD_MARK)
			continue;
		if (*name == FIELD_QUALITY && !strcmp(name + 1, quality_names[QUALITY_LOST]))
			writer->part->lost = *count;
		buf__add_varint(&writer->scratch, size);
		buf__add(&writer->scratch, name, size);
		add_item(writer, enter(writer, FLEET_TEXTS), count);
	}
	snprintf(seconds, sizeof(seconds), "%" PRIu64,
		 resolution__length(writer->part->part.resolution) / SEC);
	add_item(writer, enter_text(writer, FIELD_PARTS, seconds, NULL, 0), &one);
	if (summary->folded)
		add_item(writer, enter_text(writer, FIELD_FOLDED, "", NULL, 0), &summary->folded);
	if (others)
		add_item(writer, enter_text(writer, FIELD_OTHER, "", NULL, 0), &others);
	write_items(writer, SUMS_COUNTS, 1);
	return 0;
}

static int write_part(struct part_writer *writer)
{
	autosummary struct summary summary = EMPTY_SUMMARY;
	uint64_t others = 0;
	int ret = history__load(writer->batch->history, &writer->part->part, ALL_SUMMARY_TABLES,
				&summary, writer->err);

	for (size_t i = 0; !ret && i < summary.nr_blocks; i++)
		ret = write_block(writer, &summary.blocks[i], &others);
	if (ret)
		return ret;
	set_key(writer, "", 0);
	write_spans(writer, &summary);
	return write_counts(writer, &summary, others);
}

/* Format 2 went by the history's serials, which its copies give to other minutes. */
static uint64_t origin_in_format_2(const struct fleet_batch *batch)
{
	char text[URL_TEXT + 128];
	int size = snprintf(text, sizeof(text), "%" PRId64 "/%s/%s", batch->identity,
			    batch->session, batch->host);

	return packing__checksum(text, MIN((size_t)size, sizeof(text) - 1));
}

static int add_claim(struct fleet_batch *batch, const struct history_part *part, struct buf *claims,
		     struct error *err)
{
	struct claim claim = { .first = start_of(part) / 60, .last = start_of(part) / 60 };
	autosummary struct summary summary = EMPTY_SUMMARY;
	uint64_t total[MAX_SUMS_WIDTH] = { 0 };

	if (history__mark(batch->history, part, &claim.origin, err) ||
	    history__load(batch->history, part, 1 << TABLE_OWN, &summary, err))
		return -err->code;
	if (!claim.origin)
		claim = (struct claim){ origin_in_format_2(batch), part->first, part->last, 0 };
	for (size_t i = 0; i < summary.nr_blocks; i++)
		sums__total(&summary.blocks[i].tables[TABLE_OWN], total);
	claim.samples = *total;
	buf__add(claims, &claim, sizeof(claim));
	return claims->failed ? error__oom(err) : 0;
}

/* Of the parts that claim a minute the coarsest has the greatest id, and then the longest copy. */
static uint64_t rank_of(const struct history_part *part)
{
	uint64_t length =
		range__length(&part->extent) / (resolution__length(part->resolution) / 16383);

	return (part->resolution + UINT64_C(1)) << 62 | length << 48;
}

int fleet_batch__add(struct fleet_batch *batch, const struct history_part *part, bool alone,
		     struct error *err)
{
	autofree struct part_writer *writer = calloc(1, sizeof(*writer));
	autoparts struct history_parts minutes = { 0 };
	uint64_t summary;
	int ret;

	if (getrandom(&summary, sizeof(summary), 0) < 0)
		return error__errno(err, errno, "cannot get a random number");
	if (!writer || !(writer->part = ARRAY_APPEND(batch->parts, batch->nr_parts)))
		return error__oom(err);
	*writer->part =
		(struct batched_part){ *part, alone, .summary = rank_of(part) | summary >> 16 };
	batch->functions.width = batch->paths.width = 1;
	writer->batch = batch;
	writer->err = err;
	ret = alone ? add_claim(batch, part, &writer->part->claims, err) :
		      history__children(batch->history, part, &minutes, err);
	for (size_t i = 0; !ret && i < minutes.count; i++)
		ret = add_claim(batch, &minutes.items[i], &writer->part->claims, err);
	ret = ret ?: write_part(writer);
	buf__release(&writer->key);
	buf__release(&writer->members);
	buf__release(&writer->items);
	buf__release(&writer->scratch);
	return ret;
}

static int take_mark(void *context, uint64_t count, struct fleet_row *row, struct error *err)
{
	(void)count;
	(void)err;
	*(uint64_t *)context -= fleet_row__number(row);
	return 0;
}

int fleet_batch__was_sent(struct fleet_batch *batch, const struct history_part *part,
			  uint64_t floor, struct error *err)
{
	uint64_t mark;
	struct fleet_reply reply = { take_mark, .context = &mark };
	bool below_floor = part->extent.until <= floor;
	autobuf struct buf sql = { 0 };

	if (part->resolution == RESOLUTION_MINUTE && !below_floor)
		return 0;
	if (history__mark(batch->history, part, &mark, err))
		return -err->code;
	if (!mark && !below_floor)
		return 0;
	buf__printf(&sql,
		    "SELECT count(), any(origin * (first_serial * 60 = toUInt32(start))) FROM "
		    "`%s`.parts "
		    "WHERE alone AND start BETWEEN toDateTime(%" PRIu64 ") AND toDateTime(%" PRIu64
		    ") "
		    "AND until > %" PRIu64 " AND since < %" PRIu64 " AND host = ",
		    batch->link.url.path, start_of(part) / 86400 * 86400, part->extent.until / SEC,
		    part->extent.since, part->extent.until);
	sql__text(&sql, batch->host, strlen(batch->host));
	buf__printf(&sql, " AND session = ");
	sql__text(&sql, batch->session, strlen(batch->session));
	buf__printf(&sql, " GROUP BY origin, first_serial" FLEET_TOTALS);
	if (fleet__select(&batch->link, &sql, &reply, err))
		return -(err->code = ECOMM);
	return reply.rows && (below_floor || !mark);
}

static int take_copy(void *context, uint64_t nr_rows, struct fleet_row *row, struct error *err)
{
	struct fleet_batch *batch = context;
	uint64_t summary = fleet_row__number(row), id = fleet_row__number(row);

	(void)err;
	for (struct batched_part *part = batch->parts; part < batch->parts + batch->nr_parts;
	     part++) {
		part->listed |= !summary && part->id == id;
		if (part->summary == summary && part->nr_rows == nr_rows)
			part->id = id;
	}
	return 0;
}

static void write_heads(struct fleet_batch *batch, const struct batched_part *part)
{
	const struct claim *claims = (const struct claim *)part->claims.data;
	struct buf *out = &batch->rows[FLEET_PARTS];

	for (size_t i = 0; i < part->claims.size / sizeof(*claims); i++) {
		buf__add_u64(out, part->id);
		buf__add_u32(out, resolution__length(part->part.resolution) / SEC);
		buf__add_u32(out, start_of(&part->part));
		add_string(out, batch->host);
		add_string(out, batch->session);
		buf__add_u64(out, claims[i].origin);
		buf__add_u64(out, claims[i].first);
		buf__add_u64(out, claims[i].last);
		buf__add_u64(out, part->part.extent.since);
		buf__add_u64(out, part->part.extent.until);
		buf__add(out, &(uint8_t){ part->alone }, 1);
		buf__add_varint(out, part->nr_members);
		add_buf(out, &part->members);
		buf__add_u32(out, part->width);
		buf__add_u64(out, claims[i].samples);
		buf__add_u64(out, i ? 0 : part->lost);
	}
}

int fleet_batch__confirm(struct fleet_batch *batch, enum fleet_table table, struct error *err)
{
	bool sums = table == FLEET_SUMS;
	autobuf struct buf sql = { 0 };
	unsigned int tries = 0;
	size_t shown = 0;

	buf__printf(&sql,
		    "SELECT count(), %s FROM `%s`.%s WHERE date >= yesterday() AND %s"
		    "seconds IN (60, 3600, 86400) AND host = ",
		    sums ? "summary, part" : "0, id", batch->link.url.path,
		    fleet_tables[table].name,
		    sums ? "kind IN ('counts', 'starts', 'ends', 'total', 'own', 'callers', "
			   "'stacks') AND " :
			   "");
	sql__text(&sql, batch->host, strlen(batch->host));
	for (size_t i = 0; i < batch->nr_parts; i++)
		buf__printf(&sql, "%sstart = toDateTime(%" PRIu64 ")", i ? " OR " : " AND (",
			    start_of(&batch->parts[i].part));
	buf__printf(&sql, ") GROUP BY %s" FLEET_TOTALS, sums ? "summary, part" : "id");
	do {
		if (fleet__select(&batch->link, &sql,
				  &(struct fleet_reply){ take_copy, .context = batch }, err))
			return -err->code;
		while (shown < batch->nr_parts &&
		       (sums ? batch->parts[shown].id : batch->parts[shown].listed))
			shown++;
	} while (shown < batch->nr_parts && fleet__await_replica(&batch->link, &tries));
	if (shown < batch->nr_parts) {
		error__set(err, ECOMM, "%s has taken a batch, but does not show it",
			   AUTHORITY(&batch->link.url));
		return error__cure(err,
				   "A replica may lag. The batch goes again, and counts once.");
	}
	for (size_t i = 0; sums && i < batch->nr_parts; i++)
		write_heads(batch, &batch->parts[i]);
	return 0;
}

void fleet_batch__release(struct fleet_batch *batch)
{
	for (size_t i = 0; i < ARRAY_SIZE(batch->rows); i++)
		buf__release(&batch->rows[i]);
	for (size_t i = 0; i < batch->nr_parts; i++) {
		buf__release(&batch->parts[i].members);
		buf__release(&batch->parts[i].claims);
	}
	free(batch->parts);
	sums__release(&batch->functions);
	sums__release(&batch->paths);
}

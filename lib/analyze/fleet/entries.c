// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/fleet/entries.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/compare.h"

/* A server takes 256 KiB of SQL. */
#define IDS_A_QUERY 10000

struct numbered_id {
	uint64_t id;
	size_t number;
};

struct fetching {
	const struct numbered_id *next, *end;
	entry_reader *read;
	void *context;
};

int wanted_entries__add(struct wanted_entries *wanted, uint64_t id)
{
	size_t number;

	if (!interner__add(&wanted->numbers, &id, sizeof(id), &number) || number > INT_MAX)
		return -ENOMEM;
	if (number == wanted->count && !ARRAY_APPEND(wanted->ids, wanted->count))
		return -ENOMEM;
	wanted->ids[number] = id;
	return (int)number;
}

void wanted_entries__release(struct wanted_entries *wanted)
{
	interner__release(&wanted->numbers);
	free(wanted->ids);
}

/* After an entry that is missing it takes no more. */
static int take_entry(void *context, uint64_t count, struct fleet_row *row, struct error *err)
{
	struct fetching *fetching = context;

	(void)count;
	if (fetching->next < fetching->end && fleet_row__number(row) == fetching->next->id)
		return fetching->read(fetching->context, fetching->next++->number, row, err);
	row->at += strlen(row->at);
	return 0;
}

/* In the order of their ids, so that all the queries together read the table once. */
int fleet__fetch_entries(const struct fleet_question *question, enum fleet_table table,
			 const struct wanted_entries *wanted, size_t first, entry_reader *read,
			 void *context, struct error *err)
{
	static const char *const columns[] = {
		[FLEET_TEXTS] = "hex(any(text))",
		[FLEET_FUNCTIONS] = "any(kind), hex(any(name)), hex(any(binary))",
		[FLEET_STACKS] = "any(frames)",
	};
	size_t count = wanted->count - first;
	autofree struct numbered_id *ids = calloc(count + 1, sizeof(*ids));
	struct fetching fetching = { ids, ids, read, context };
	unsigned int tries = 0;
	int ret = 0;

	if (!ids)
		return error__oom(err);
	for (size_t i = 0; i < count; i++)
		ids[i] = (struct numbered_id){ wanted->ids[first + i], first + i };
	qsort(ids, count, sizeof(*ids), compare_u64);
	while (!ret && fetching.next < ids + count) {
		autobuf struct buf sql = { 0 };

		fetching.end = fetching.next + MIN(IDS_A_QUERY, ids + count - fetching.next);
		buf__printf(&sql,
			    "SELECT count(), id, %s FROM `%s`.%s WHERE date >= toDate(%" PRIu64 ")",
			    columns[table], question->link->url.path, fleet_tables[table].name,
			    question->first_day);
		for (const struct numbered_id *at = fetching.next; at < fetching.end; at++)
			buf__printf(&sql, "%s%" PRIu64, at == fetching.next ? " AND id IN (" : ",",
				    at->id);
		buf__printf(&sql, ") GROUP BY id" FLEET_TOTALS " ORDER BY id");
		ret = fleet__select(question->link, &sql,
				    &(struct fleet_reply){ take_entry, .context = &fetching }, err);
		if (ret || fetching.next == fetching.end ||
		    fleet__await_replica(question->link, &tries))
			continue;
		error__set(err, ECOMM, "%s does not show a name or a stack that its sums refer to",
			   AUTHORITY(&question->link->url));
		return error__cure(
			err, "A replica may lag: ask again, or ask another server. Hosts also "
			     "send anew each day the names that they use.");
	}
	return ret;
}

// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/history/tally.h"

#include "base/hash.h"
#include "code/symbols/unnamed.h"

enum {
	BOTH,
	NAME_ALONE,
	BINARY_ALONE,
	MISSING_BUILD,
	NR_WAYS_TO_SUM
};

/* What a row of a report may stand for: a name, a binary, or a name in a binary. */
struct tallied_name {
	UT_hash_handle hh;
	uint64_t last_stack; /* that it was seen in, counted from 1 */
	uint32_t repeats;    /* in that stack, of functions that differ */
	uint32_t excess;     /* the id under which repeats are stored, once there are any */
	char text[];	     /* as in the dictionary */
};

struct tallied_function {
	uint32_t id;
	struct tallied_name *names[NR_WAYS_TO_SUM]; /* NULL where it shares no row */
};

/* place is "" for none. */
static struct tallied_name *find_name(struct stack_tally *tally, char kind, const char *function,
				      const char *binary, const char *place)
{
	size_t size = strlen(function) + strlen(binary) + strlen(place) + 4;
	struct tallied_name *name = calloc(1, sizeof(*name) + size), *known;

	if (!name)
		return NULL;
	*name->text = kind;
	stpcpy(stpcpy(stpcpy(name->text + 1, function) + 1, binary) + 1, place);
	HASH_FIND(hh, tally->names, name->text, size, known);
	if (known) {
		free(name);
		return known;
	}
	HASH_ADD_KEYPTR(hh, tally->names, name->text, size, name);
	return name;
}

int stack_tally__learn(struct stack_tally *tally, const struct stored_function *function,
		       struct error *err)
{
	struct tallied_function *new = ARRAY_APPEND(tally->functions, tally->nr_functions);
	const char *name = function->name, *binary = function->binary;
	char build[PLACE_TEXT];
	struct code_place place;

	if (!new ||
	    !(new->names[BOTH] = find_name(tally, ' ', name, binary, function->place ?: "")) ||
	    !(new->names[BINARY_ALONE] = find_name(tally, EXCESS_OF_BINARY, "", binary, "")))
		return error__oom(err);
	if (!function->place) {
		if (!(new->names[NAME_ALONE] = find_name(tally, EXCESS_OF_NAME, name, "", "")))
			return error__oom(err);
	} else if (code_place__parse(function->place, &place) && place.in_file) {
		place.address = place.map_offset = 0;
		new->names[MISSING_BUILD] = find_name(tally, EXCESS_OF_MISSING, name, binary,
						      code_place__format(&place, build));
		if (!new->names[MISSING_BUILD])
			return error__oom(err);
	}
	return dictionary__add_function(tally->dictionary, function, &new->id, err);
}

static int add_excess(struct stack_tally *tally, struct tallied_name *name, struct sums *callers,
		      const uint64_t *values, struct error *err)
{
	const char *binary = strchr(name->text + 1, '\0') + 1, *place = strchr(binary, '\0') + 1;
	struct stored_function excess = { *name->text, name->text + 1, binary,
					  *place ? place : NULL };
	uint64_t repeats = TAKE(name->repeats, 0), *row;

	if (!name->excess &&
	    dictionary__add_function(tally->dictionary, &excess, &name->excess, err))
		return -err->code;
	row = sums__row(callers, name->excess);
	for (size_t i = 0; row && i < callers->width; i++)
		row[i] += repeats * values[i];
	return row ? 0 : error__oom(err);
}

int stack_tally__add(struct stack_tally *tally, struct summary_block *block,
		     struct loose_stacks *loose, const uint32_t *frames, size_t depth,
		     const uint64_t *values, struct error *err)
{
	uint32_t *ids = buf__reserve(&tally->ids, depth * sizeof(*ids));
	uint64_t stack = ++tally->nr_stacks;

	if (!ids)
		return error__oom(err);
	for (size_t i = 0; i < depth; i++) {
		struct tallied_function *function = &tally->functions[frames[i]];

		ids[i] = function->id;
		if (TAKE(function->names[BOTH]->last_stack, stack) == stack)
			continue;
		if (sums__add(&block->tables[i ? TABLE_CALLERS : TABLE_OWN], ids[i], values))
			return error__oom(err);
		for (int way = NAME_ALONE; way < NR_WAYS_TO_SUM; way++)
			if (function->names[way])
				function->names[way]->repeats +=
					TAKE(function->names[way]->last_stack, stack) == stack;
	}
	for (size_t i = 0; i < depth; i++) {
		for (int way = NAME_ALONE; way < NR_WAYS_TO_SUM; way++) {
			struct tallied_name *name = tally->functions[frames[i]].names[way];

			if (name && name->repeats &&
			    add_excess(tally, name, &block->tables[TABLE_CALLERS], values, err))
				return -err->code;
		}
	}
	return loose_stacks__add(loose, block->key, ids, depth, values, block->tables->width) ?
		       error__oom(err) :
		       0;
}

void stack_tally__release(struct stack_tally *tally)
{
	HASH_FREE_ALL(tally->names);
	free(TAKE_PTR(tally->functions));
	tally->nr_functions = 0;
	buf__release(&tally->ids);
}

int summary__count(struct summary *summary, struct dictionary *dictionary, const struct buf *fields,
		   uint64_t count, struct error *err)
{
	uint32_t id = 0;

	if (!count)
		return 0;
	if (dictionary__add_buf(dictionary, ENTRY_TEXT, fields, &id, err))
		return -err->code;
	return sums__add(&summary->counts, id, &count) ? error__oom(err) : 0;
}

int summary__count_field(struct summary *summary, struct dictionary *dictionary,
			 enum key_field field, const char *text, uint64_t count, struct error *err)
{
	autobuf struct buf name = { 0 };

	key__add(&name, field, text);
	return summary__count(summary, dictionary, &name, count, err);
}

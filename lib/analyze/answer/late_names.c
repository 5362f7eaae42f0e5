// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/answer/late_names.h"

#include "analyze/profile/symbol_notices.h"
#include "code/symbols/locate.h"

static int take_name(struct late_names *late, const struct location *found,
		     struct stored_function *function)
{
	size_t size = strlen(found->function) + 1;

	late->texts.size = 0;
	buf__add(&late->texts, found->function, size);
	buf__printf(&late->texts, "%s", found->place ?: "");
	if (late->texts.failed || strings__add(&late->paths, function->binary) < 0)
		return -ENOMEM;
	function->name = (char *)late->texts.data;
	function->place = found->place ? function->name + size : NULL;
	return 0;
}

int late_names__update(struct late_names *late, struct symbols *symbols,
		       struct stored_function *function)
{
	const char *stored = function->place;
	struct code_place place;
	struct located found;
	int ret = 0;

	if (!function->place)
		return strcmp(function->name, UNKNOWN_NAME) ? FATE_AS_STORED : FATE_NO_PLACE;
	if (!code_place__parse(function->place, &place))
		return FATE_SUMMED;
	found.gap = NAME_NO_BINARY;
	if (symbols)
		ret = symbols__locate_again(symbols, function->binary, &place, &found);
	if (place.in_file)
		function->place = NULL;
	if (ret >= 0 && function->kind == EXCESS_OF_MISSING) {
		function->name = found.gap == NAME_NO_BINARY ? function->name : NULL;
		return FATE_AS_STORED;
	}
	if (ret >= 0 && place.in_file && !place.address && !place.map_offset &&
	    found.gap != NAME_NO_BINARY) {
		*found.locations =
			(struct location){ .function = OTHER_NAME,
					   .place = code_place__build(stored, found.place) };
		return take_name(late, found.locations, function) ?: FATE_SUMMED;
	}
	if (ret <= 0)
		return ret ?: FATE_UNNAMED;
	if (take_name(late, found.locations, function))
		return -ENOMEM;
	if (!place.in_file)
		return FATE_FOUND_SYMBOL;
	return found.gap == NAME_KNOWN ? FATE_FOUND_BOTH : FATE_FOUND_BINARY;
}

static void move(uint64_t *gaps, enum name_gap from, enum name_gap to, double samples)
{
	uint64_t moved = samples < (double)gaps[from] ? (uint64_t)(samples + 0.5) : gaps[from];

	gaps[from] -= moved;
	gaps[to] += moved;
}

/* The counts are of all samples, so under a filter those that were read stand for the rest. */
void late_names__correct(const struct late_names *late, const struct filter *filter,
			 struct quality *quality)
{
	uint64_t *gaps = quality->counts + QUALITY_NAMES, read = 0;
	const uint64_t *samples = late->samples;
	double scale = 1;

	for (int fate = FATE_SUMMED; fate < NR_NAME_FATES; fate++)
		read += samples[fate];
	if (filter__dimensions(filter) || filter->events.count)
		scale = share_of(gaps[NAME_STRIPPED] + gaps[NAME_NO_BINARY], read);
	move(gaps, NAME_STRIPPED, NAME_KNOWN, scale * (double)samples[FATE_FOUND_SYMBOL]);
	move(gaps, NAME_NO_BINARY, NAME_KNOWN, scale * (double)samples[FATE_FOUND_BOTH]);
	move(gaps, NAME_NO_BINARY, NAME_STRIPPED, scale * (double)samples[FATE_FOUND_BINARY]);
}

int late_names__tell(const struct late_names *late, const struct strings *stored,
		     const struct query *query, struct error *err)
{
	for (size_t i = 0; i < stored->count; i++)
		if (!symbol_notice__may_be_of(stored->items[i], &late->paths))
			observer__notice(&query->observer, "%s", stored->items[i]);
	if (!query->symbols)
		return 0;
	if (symbols__check_read(query->symbols, err))
		return -err->code;
	symbols__tell_fetch_error(query->symbols, &query->observer);
	return symbols__tell_problems(query->symbols, 0, &late->paths, &query->observer) ?
		       error__oom(err) :
		       0;
}

void late_names__release(struct late_names *late)
{
	strings__release(&late->paths);
	buf__release(&late->texts);
}

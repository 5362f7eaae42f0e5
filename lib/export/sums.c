// SPDX-License-Identifier: GPL-2.0-only
#include "export/sums.h"

#include <inttypes.h>

#include "analyze/history/history.h"
#include "analyze/profile/levels.h"
#include "analyze/profile/matching.h"
#include "analyze/profile/metrics.h"
#include "analyze/profile/ratios.h"
#include "base/clock.h"
#include "base/labels.h"
#include "base/numbers.h"
#include "base/units.h"
#include "code/symbols/unnamed.h"
#include "export/flame.h"

/* One of the profile's stacks, by where the page has it. Equal ones are summed. */
struct sums_cell {
	uint32_t stack, slot, tags;
	size_t source;
	bool is_outdone; /* it is a level, and a later slot of the profile's is in the same of the
			    page's */
};

/* Slot i begins at start + i * step. The range cuts the first and the last. */
struct sums_slots {
	struct range range;
	uint64_t start, step;
	size_t count; /* at least 1 */
};

struct sums_writer {
	const struct profile *profile;
	struct flame flame;
	struct numbers *known_tags;
	json_t *tags;
	struct sums_cell *cells; /* one for each row of the flame */
};

static void sums_writer__release(struct sums_writer *writer)
{
	flame__release(&writer->flame);
	numbers__clear(&writer->known_tags);
	json_decref(writer->tags);
	free(writer->cells);
}

json_t *sums__text(const char *text)
{
	autofree char *printable = export__printable(text);

	return printable ? json_string(printable) : NULL;
}

/* Without a '<', nothing in a script element can end it or open a comment. */
static int add_escaped(const char *text, size_t size, void *out)
{
	for (const char *stop; (stop = memchr(text, '<', size)); text = stop + 1) {
		buf__add(out, text, stop - text);
		buf__printf(out, "\\u%04x", *stop);
		size -= stop + 1 - text;
	}
	buf__add(out, text, size);
	return 0;
}

void sums__write_members(json_t *object, struct buf *out)
{
	out->failed |=
		!object || json_dump_callback(object, add_escaped, out, JSON_COMPACT | JSON_EMBED);
	json_decref(object);
}

static json_t *texts_json(const struct strings *texts)
{
	json_t *array = json_array();

	for (size_t i = 0; i < texts->count; i++)
		json_array_append_new(array, sums__text(texts->items[i]));
	return array;
}

static json_t *origin_json(const struct profile *profile)
{
	size_t files = profile->nr_files_read;
	autobuf struct buf text = { 0 };

	if (profile->nr_summaries)
		buf__printf(&text, "summaries by the %s%s", resolution__name(profile->resolution),
			    files ? " and " : "");
	if (files || !profile->nr_summaries)
		buf__printf(&text, "%zu %s", files, files == 1 ? "file" : "files");
	return text.failed ? NULL : json_string((char *)text.data);
}

static json_t *member_json(const struct profile *profile, size_t index)
{
	const struct profile_member *member = &profile->members[index];
	double each = member->read ? 0 : share_of(member->total, member->samples);
	int alike = 0;

	while (!profile__counted_alike(profile, alike, index))
		alike++;
	return json_pack("{so sb sb sb sb si sf}", "name", sums__text(member->name), "nanoseconds",
			 !strcmp(member->unit, "nanoseconds"), "bytes", member__is_bytes(member),
			 "level", member__is_level(member), "estimate", member->read, "alike",
			 alike, "enough", FEWEST_SAMPLES_OF_A_RATIO * each);
}

/* NULL if the page cannot work it out from its members. */
static json_t *metric_json(const struct profile *profile, const struct profile_metric *metric)
{
	autojson json_t *events = json_array(), *each = json_array(), *steps = json_array();

	for (const struct metric_term *term = metric->terms;
	     term < metric->terms + metric->formula.nr_names; term++) {
		if (term->is_duration || term->member < 0 || metric->note.level != METRIC_BY_CODE)
			return NULL;
		json_array_append_new(events, sums__text(profile->members[term->member].name));
		json_array_append_new(each, json_real(term->each));
	}
	for (const struct formula_step *step = metric->formula.steps;
	     step <= metric->formula.steps + metric->result; step++)
		json_array_append_new(steps, json_pack("[s# o? i i]", &(char){ (char)step->op }, 1,
						       step->op == STEP_NUMBER ?
							       json_real(step->number) :
							       json_integer(*step->operands),
						       step->operands[1], step->operands[2]));
	return json_pack("{so so ss* sf sO sO sO}", "title", sums__text(metric->title), "cpu",
			 sums__text(metric->note.cpu), "bound", metric->bound, "scale",
			 metric->scale, "events", events, "each", each, "steps", steps);
}

static json_t *metrics_json(const struct profile *profile, json_t *notes)
{
	json_t *metrics = json_array();

	for (size_t i = 0; i < profile->nr_metrics; i++) {
		autobuf struct buf note = { 0 };

		if (json_array_append_new(metrics, metric_json(profile, &profile->metrics[i])))
			json_array_append_new(
				notes, sums__text(metric__explain(&profile->metrics[i], &note)));
	}
	return metrics;
}

static json_t *description_json(const struct profile *profile, const struct strings *notices)
{
	autojson json_t *fallbacks = texts_json(&profile->fallbacks);
	uint64_t nameless = profile->quality.counts[QUALITY_LOST_SIDEBAND];
	json_t *members = json_array(), *notes = texts_json(notices);
	autobuf struct buf estimates = { 0 }, memory = { 0 };

	json_array_extend(notes, fallbacks);
	if (profile->silent_hosts.count) {
		autobuf struct buf names = { 0 }, note = { 0 };

		buf__printf(&note, "These hosts were silent: %s",
			    strings__join(&profile->silent_hosts, &names));
		json_array_append_new(notes, note.failed ? NULL : sums__text((char *)note.data));
	}
	if (nameless)
		json_array_append_new(notes, json_sprintf("%" PRIu64 " records that name processes "
							  "were lost, so some names may be missing",
							  nameless));
	for (size_t i = 0; i < profile->nr_members; i++)
		json_array_append_new(members, member_json(profile, i));
	if (profile__estimates(profile, &estimates))
		json_array_append_new(notes, sums__text((char *)estimates.data));
	if (profile__explain_memory(profile, &memory))
		json_array_append_new(notes, sums__text((char *)memory.data));
	return json_pack("{so so so so so}", "members", members, "metrics",
			 metrics_json(profile, notes), "notes", notes, "hosts",
			 texts_json(&profile->hosts), "origin", origin_json(profile));
}

static json_t *family_json(const char *binary)
{
	autobuf struct buf name = { 0 };

	matching__without_versions(binary, &name);
	return name.failed ? NULL : sums__text((char *)name.data);
}

/* As [family, build], those that have unnamed functions. */
static json_t *builds_json(const struct profile *profile)
{
	__attribute__((cleanup(interner__release))) struct interner known = { 0 };
	autojson json_t *builds = json_array();

	for (const struct location *frame = profile->frames;
	     frame < profile->frames + profile->nr_frames; frame++) {
		size_t count = known.count;
		char build[PLACE_TEXT];

		if (frame->place && !interner__text(&known, code_place__build(frame->place, build)))
			return NULL;
		if (known.count > count &&
		    json_array_append_new(builds,
					  json_pack("[oo]", family_json(basename(frame->binary)),
						    sums__text(build))))
			return NULL;
	}
	return TAKE_PTR(builds);
}

static json_t *frames_json(const struct flame *flame)
{
	__attribute__((cleanup(numbers__clear))) struct numbers *known = NULL;
	autojson json_t *names = json_array(), *kinds = json_array();
	autojson json_t *binaries = json_array(), *binary_of = json_array();
	autojson json_t *families = json_array();

	for (size_t i = 0; i < flame->nr_frames; i++) {
		const struct flame_frame *frame = &flame->frames[i];
		uint64_t *binary = numbers__get(&known, frame->binary, strlen(frame->binary));

		if (!binary ||
		    (!*binary && (json_array_append_new(binaries, sums__text(frame->binary)) ||
				  json_array_append_new(families, family_json(frame->binary)))))
			return NULL;
		*binary = *binary ?: json_array_size(binaries);
		if (json_array_append_new(names, json_string(frame->name)) ||
		    json_array_append_new(kinds, json_integer(frame->kind)) ||
		    json_array_append_new(binary_of, json_integer(*binary - 1)))
			return NULL;
	}
	return json_pack("{sO sO sO sO sO}", "names", names, "kinds", kinds, "binaries", binaries,
			 "families", families, "binaryOf", binary_of);
}

static void add_tag(json_t *tags, json_t *key, const char *value)
{
	if (*value)
		json_array_append_new(tags, json_pack("[Oo]", key, sums__text(value)));
	json_decref(key);
}

static json_t *tags_json(const struct profile_key *key, const struct location *leaf)
{
	autobuf struct buf line = { 0 };
	json_t *tags = json_array();
	struct label label;

	for (int id = 0; id < NR_KEY_DIMENSIONS; id++)
		if (id != DIM_LABELS)
			add_tag(tags, json_string(dimensions[id].name), key->values[id]);
	for (const char *set = key->values[DIM_LABELS]; labels__next(&set, &label);)
		add_tag(tags, json_sprintf("label:%s", label.key), label.value);
	if (leaf->line)
		buf__printf(&line, "%s:%u", leaf->file, leaf->line);
	add_tag(tags, json_string("line"), line.size && !line.failed ? (char *)line.data : "");
	return tags;
}

static int find_tags(struct sums_writer *writer, const struct profile_stack *stack)
{
	const struct location *leaf = &writer->profile->frames[stack->frames[0]];
	const struct profile_key *key = stack->key;
	uintptr_t parts[NR_KEY_DIMENSIONS + 2] = { (uintptr_t)leaf->file, leaf->line };
	uint64_t *known;

	memcpy(parts + 2, key->values, sizeof(key->values));
	known = numbers__get(&writer->known_tags, parts, sizeof(parts));
	if (!known || (!*known && json_array_append_new(writer->tags, tags_json(key, leaf))))
		return -ENOMEM;
	*known = *known ?: json_array_size(writer->tags);
	return (int)*known - 1;
}

/* The large arrays bypass Jansson, which would allocate each number. */
static int write_stacks(struct sums_writer *writer, struct buf *out)
{
	const struct flame *flame = &writer->flame;
	const struct flame_row *last = NULL;
	uint32_t stack = 0;

	buf__printf(out, "\"stacks\":[");
	for (size_t i = 0; i < flame->nr_rows; i++) {
		const struct flame_row *row = &flame->rows[i];
		uint32_t shared = last ? flame_row__shared(last, row) : 0;
		int tags = find_tags(writer, &writer->profile->stacks[row->stack]);

		if (tags < 0)
			return tags;
		if (shared < row->depth) {
			stack += !!last;
			buf__printf(out, "%s%u,%u", last ? "," : "", shared, row->depth - shared);
			for (uint32_t at = shared; at < row->depth; at++)
				buf__printf(out, ",%u", row->frames[at]);
		}
		writer->cells[i] = (struct sums_cell){ stack, 0, tags, row->stack, false };
		last = row;
	}
	buf__printf(out, "],\n");
	return 0;
}

static const struct {
	const char *name;
	int ideal;
	bool when_flawed; /* it is left out while it is ideal */
} shares[] = {
	{ "Lost", 0, false },	      { "Throttled", 0, false }, { "Multiplexed", 0, false },
	{ "Whole stacks", 1, false }, { "Named", 1, false },	 { "Folded", 0, true },
};

/* One of those shares, and in samples what it is a share of. */
static struct quality_part share_in(const struct quality *quality, size_t share)
{
	const uint64_t *counts = quality->counts;
	const struct quality_part parts[ARRAY_SIZE(shares)] = {
		{ quality__taken(quality), .share = quality__lost_share(quality) },
		{ counts[QUALITY_RECORDED_TIME], .share = quality__throttled_share(quality) },
		{ counts[QUALITY_ENABLED_TIME], .share = quality__multiplexed_share(quality) },
		quality__stacks(quality),
		quality__names(quality),
		{ counts[QUALITY_SAMPLES], .share = quality__folded_share(quality) },
	};

	return parts[share];
}

/* The profile's own slots, or runs of them if they are more than most. */
static struct sums_slots fit_slots(const struct profile *profile, struct range range, size_t most)
{
	struct sums_slots slots = { range, range.since, MAX(range__length(&range), 1), 1 };
	uint64_t end = range.since + slots.step;

	for (uint64_t step = profile->step; step && most > 1; step *= 2) {
		slots = (struct sums_slots){ range, range.since / step * step, step,
					     (end - 1) / step - range.since / step + 1 };
		if (slots.count <= most)
			break;
	}
	return slots;
}

static size_t slot_of(const struct sums_slots *slots, uint64_t time)
{
	return MIN((MAX(time, slots->start) - slots->start) / slots->step, slots->count - 1);
}

static json_t *milliseconds(uint64_t ns)
{
	uint64_t whole = ns / MSEC;

	/* In two parts, as a double cannot hold the nanoseconds since 1970. */
	return json_real((double)whole + (double)(ns % MSEC) / MSEC);
}

static void add_share(json_t *list, const char *name, json_t *part, json_t *whole, int ideal,
		      json_t *cause)
{
	json_array_append_new(list, json_pack("{ss so so si so*}", "name", name, "part", part,
					      "whole", whole, "ideal", ideal, "cause", cause));
}

static json_t *shares_json(const struct profile *profile, const struct quality *by_slot,
			   size_t count)
{
	json_t *list = json_array();

	for (size_t s = 0; s < ARRAY_SIZE(shares); s++) {
		struct quality_part all = share_in(&profile->quality, s);
		json_t *part, *whole;

		if (shares[s].when_flawed && all.share == shares[s].ideal)
			continue;
		part = json_array();
		whole = json_array();
		for (size_t i = 0; i < count; i++) {
			struct quality_part slot = share_in(&by_slot[i], s);

			json_array_append_new(part, json_real(slot.share * slot.samples));
			json_array_append_new(whole, json_real(slot.samples));
		}
		add_share(list, shares[s].name, part, whole, shares[s].ideal,
			  all.why ? json_sprintf("Of the rest, mostly: %s. %s", all.why->cause,
						 all.why->cure ?: "") :
				    NULL);
	}
	return list;
}

static uint64_t overlap(struct range a, struct range b)
{
	return MAX(MIN(a.until, b.until), MAX(a.since, b.since)) - MAX(a.since, b.since);
}

/* The members of SumsData that go by time. NULL without memory. */
static json_t *slots_json(const struct sums_slots *slots, const struct profile *profile)
{
	autofree struct quality *by_slot = calloc(slots->count, sizeof(*by_slot));
	autojson json_t *samples = json_array(), *lost = json_array(), *recorded = json_array();
	autojson json_t *missed = json_array(), *lengths = json_array();
	time_t start = slots->start / SEC;
	struct tm local;
	json_t *quality;

	if (!by_slot || !localtime_r(&start, &local))
		return NULL;
	if (!profile->step)
		by_slot[0] = profile->quality;
	for (size_t i = 0; i < profile->nr_slots; i++)
		quality__add(&by_slot[slot_of(slots, profile->slots[i].start)],
			     &profile->slots[i].quality);

	for (size_t i = 0; i < slots->count; i++) {
		uint64_t since = slots->start + i * slots->step, covered = 0;
		struct range slot = { since, since + slots->step };

		for (size_t c = 0; c < profile->nr_covered; c++)
			covered += overlap(slot, profile->covered[c]);
		json_array_append_new(samples,
				      json_real(by_slot[i].counts[QUALITY_SAMPLES] +
						by_slot[i].counts[QUALITY_MEMBER_SAMPLES]));
		json_array_append_new(lost, json_real(by_slot[i].counts[QUALITY_LOST]));
		json_array_append_new(recorded, milliseconds(covered));
		json_array_append_new(lengths, json_real(overlap(slot, slots->range)));
		json_array_append_new(
			missed, json_real(MAX(overlap(slot, slots->range), covered) - covered));
	}
	quality = shares_json(profile, by_slot, slots->count);
	if (profile->gap_share > 0)
		add_share(quality, "Not recorded", json_incref(missed), json_incref(lengths), 0,
			  NULL);
	return json_pack(
		"{so so so so so s{sO sO sO} so}", "since", milliseconds(slots->range.since),
		"until", milliseconds(slots->range.until), "start", milliseconds(slots->start),
		"step", milliseconds(slots->step), "utcOffset",
		profile->has_clock ? json_integer(local.tm_gmtoff) : json_null(), "slots",
		"samples", samples, "lost", lost, "recorded", recorded, "quality", quality);
}

static int compare_cells(const void *left, const void *right)
{
	const struct sums_cell *a = left, *b = right;

	return (int)(a->stack - b->stack) ?: (int)(a->tags - b->tags) ?: (int)(a->slot - b->slot);
}

/* The columns that follow these are the members'. */
enum {
	COLUMN_STACK,
	COLUMN_SLOT,
	COLUMN_TAGS,
	COLUMN_SAMPLES,
	NR_FIXED_COLUMNS
};

static void write_column(const struct sums_writer *writer, size_t column, struct buf *out)
{
	const struct profile *profile = writer->profile;
	const char *before = "";
	uint64_t sum = 0;

	buf__printf(out, "[");
	for (size_t i = 0; i < writer->flame.nr_rows; i++) {
		const struct sums_cell *cell = &writer->cells[i];
		const struct profile_stack *source = &profile->stacks[cell->source];
		const uint32_t place[] = { cell->stack, cell->slot, cell->tags };

		if (column < COLUMN_SAMPLES)
			sum = place[column];
		else if (column == COLUMN_SAMPLES)
			sum += profile__in_whole(profile, source->key) ? source->samples : 0;
		else if (!cell->is_outdone)
			sum += profile->members[column - NR_FIXED_COLUMNS].weights[cell->source];
		if (i + 1 == writer->flame.nr_rows || compare_cells(cell, cell + 1))
			buf__printf(out, "%s%" PRIu64, TAKE(before, ","), TAKE(sum, 0));
	}
	buf__printf(out, "]");
}

static void write_cells(struct sums_writer *writer, const struct sums_slots *slots, struct buf *out)
{
	static const char *const names[NR_FIXED_COLUMNS] = { "stack", "slot", "tags", "samples" };
	const struct profile *profile = writer->profile;
	autofree uint64_t *last = calloc(slots->count, sizeof(*last));

	out->failed |= !last;
	for (size_t i = 0;
	     last && i < profile->nr_slots && profile->slots[i].start <= profile->level_slot; i++)
		last[slot_of(slots, profile->slots[i].start)] = profile->slots[i].start;
	for (struct sums_cell *cell = writer->cells;
	     last && cell < writer->cells + writer->flame.nr_rows; cell++) {
		const struct profile_key *key = profile->stacks[cell->source].key;

		cell->slot = slot_of(slots, key->slot);
		cell->is_outdone = key->census && key->slot < last[cell->slot];
	}
	qsort(writer->cells, writer->flame.nr_rows, sizeof(*writer->cells), compare_cells);

	buf__printf(out, ",\n\"cells\":{");
	for (size_t i = 0; i < NR_FIXED_COLUMNS; i++) {
		buf__printf(out, "\"%s\":", names[i]);
		write_column(writer, i, out);
		buf__printf(out, ",\n");
	}
	buf__printf(out, "\"values\":[");
	for (size_t i = 0; i < profile->nr_members; i++) {
		buf__printf(out, "%s", i ? ",\n" : "");
		write_column(writer, NR_FIXED_COLUMNS + i, out);
	}
	buf__printf(out, "]}}");
}

int sums__write(const struct profile *profile, const struct sums_options *options, struct buf *out,
		struct error *err)
{
	__attribute__((cleanup(sums_writer__release))) struct sums_writer writer = {
		.profile = profile,
		.tags = json_array(),
		.cells = calloc(profile->nr_stacks + 1, sizeof(*writer.cells)),
	};
	size_t begin = out->size, timeless;
	json_t *head;

	buf__printf(out, "{");
	if (!writer.cells || flame__build(&writer.flame, profile, false) ||
	    write_stacks(&writer, out))
		return error__oom(err);
	head = description_json(profile, options->notices);
	out->failed |= json_object_update_new(head, frames_json(&writer.flame)) ||
		       json_object_set_new(head, "builds", builds_json(profile)) ||
		       json_object_set(head, "tags", writer.tags);
	sums__write_members(head, out);
	buf__printf(out, ",\n");

	timeless = out->size;
	for (size_t most = options->max_slots; most;) {
		struct sums_slots slots = fit_slots(profile, options->range, most);

		out->size = timeless;
		sums__write_members(slots_json(&slots, profile), out);
		write_cells(&writer, &slots, out);
		if (out->failed)
			return error__oom(err);
		if (out->size - begin <= options->max_size)
			return 0;
		most = slots.count / 2;
	}
	error__set(err, E2BIG, "these samples come to more than the %s that a page takes",
		   SIZE_TEXT(options->max_size));
	return error__cure(err, "Narrow them by time, process or label.");
}

// SPDX-License-Identifier: GPL-2.0-only
/* The flame graph page: page.html, with its style, its script and the profile as JSON. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/json.h"
#include "base/numbers.h"
#include "base/units.h"
#include "export/export.h"
#include "export/flame.h"

#define MAX_HOSTS_NAMED 8

#define EMBED(name, path)                                                 \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n" \
		".byte 0\n.popsection");                                  \
	extern const char name[] __attribute__((visibility("hidden")))

EMBED(page_html, PAGE_DIR "/page.html");
EMBED(page_script, PAGE_DIR "/page.js");
EMBED(page_style, "lib/page/page.css");

/* The weights of one member on one side. */
struct column {
	size_t side;
	const struct profile_member *member;
};

struct page {
	const struct profile *sides[2];
	size_t nr_sides;
	struct column *columns; /* the first side's members, then the same of the second */
	size_t nr_columns;
	struct flame flame;
	struct buf out;
};

static void page__release(struct page *page)
{
	free(page->columns);
	flame__release(&page->flame);
	buf__release(&page->out);
}

static json_t *printable_json(const char *text)
{
	autofree char *printable = export__printable(text);

	return printable ? json_string(printable) : NULL;
}

static printf_like(4, 5) void add_fact(json_t *facts, const char *name, bool warning,
				       const char *fmt, ...)
{
	char text[1024];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	json_array_append_new(facts, json_pack("{ss so sb}", "name", name, "text",
					       printable_json(text), "warning", warning));
}

static void add_hosts(json_t *facts, const struct strings *hosts)
{
	autobuf struct buf text = { 0 };

	for (size_t i = 0; i < MIN(hosts->count, MAX_HOSTS_NAMED); i++)
		buf__printf(&text, "%s%s", text.size ? ", " : "", hosts->items[i]);
	if (hosts->count > MAX_HOSTS_NAMED)
		buf__printf(&text, " and %zu more", hosts->count - MAX_HOSTS_NAMED);
	if (text.size)
		add_fact(facts, hosts->count > 1 ? "Hosts" : "Host", false, "%s", text.data);
}

static void add_share(json_t *facts, const char *name, double share)
{
	if (share > 0 && share < 0.0001)
		add_fact(facts, name, true, "under 0.01%%");
	else
		add_fact(facts, name, share > 0, "%.2f%%", 100 * share);
}

static json_t *facts_json(const struct profile *profile, const char *range_name)
{
	const struct quality *quality = &profile->quality;
	uint64_t length = profile->range.until - profile->range.since;
	json_t *facts = json_array();

	add_fact(facts, range_name, false, "%s (%s)",
		 profile->has_clock ? RANGE_TEXT(&profile->range) : "no wall clock",
		 SPAN_TEXT(length - length % MSEC));
	add_hosts(facts, &profile->hosts);
	add_fact(facts, "Samples", false, "%" PRIu64 " in %zu %s", profile->samples,
		 profile->nr_files, profile->nr_files == 1 ? "file" : "files");
	add_share(facts, "Lost", quality__lost_share(quality));
	add_share(facts, "Throttled", quality__throttled_share(quality));
	add_share(facts, "Multiplexed", quality__multiplexed_share(quality));
	if (profile->gap_share > 0)
		add_share(facts, "Not recorded", profile->gap_share);
	return facts;
}

static void add_notes(json_t *notes, const struct profile *profile, const char *prefix)
{
	for (size_t i = 0; i < profile->fallbacks.count; i++) {
		autofree char *text = export__printable(profile->fallbacks.items[i]);

		json_array_append_new(notes, json_sprintf("%s%s", prefix, text ?: ""));
	}
	if (profile->quality.counts[QUALITY_LOST_SIDEBAND])
		json_array_append_new(notes,
				      json_sprintf("%s%" PRIu64 " records that name processes "
						   "were lost, so some names may be missing",
						   prefix,
						   profile->quality.counts[QUALITY_LOST_SIDEBAND]));
}

static json_t *counts_json(const void *first, size_t stride, size_t count)
{
	json_t *counts = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(counts,
				      json_real(load_u64((const char *)first + i * stride)));
	return counts;
}

/* Each run of slots that no file stands for, in seconds from the start. */
static json_t *gaps_json(const struct timeline *timeline)
{
	double step = (double)timeline->width / SEC;
	json_t *gaps = json_array();

	for (size_t from = 0, to; from < timeline->nr_slots; from = to + 1) {
		for (to = from; to < timeline->nr_slots && !timeline->slots[to].covered;)
			to++;
		if (to > from)
			json_array_append_new(gaps, json_pack("[ff]", from * step, to * step));
	}
	return gaps;
}

static json_t *timeline_json(const struct profile *profile)
{
	const struct timeline *timeline = &profile->timeline;
	const struct timeline_slot *slots = timeline->slots;
	size_t count = timeline->nr_slots;
	time_t start = timeline->start / SEC;
	json_t *load;
	struct tm local;

	if (!count || !timeline->width || !localtime_r(&start, &local))
		return json_null();
	load = json_array();
	for (size_t i = 0; i < profile->nr_members; i++)
		json_array_append_new(
			load, counts_json(profile->members[i].timeline, sizeof(uint64_t), count));
	return json_pack("{sf sf so so so so so}", "start", (double)timeline->start / SEC, "step",
			 (double)timeline->width / SEC, "utcOffset",
			 profile->has_clock ? json_integer(local.tm_gmtoff) : json_null(), "load",
			 load, "samples", counts_json(&slots->samples, sizeof(*slots), count),
			 "lost", counts_json(&slots->lost, sizeof(*slots), count), "gaps",
			 gaps_json(timeline));
}

static json_t *description_json(const struct page *page, const char *title)
{
	json_t *facts = json_array(), *notes = json_array(), *members = json_array();
	bool diff = page->nr_sides > 1;

	for (size_t side = 0; side < page->nr_sides; side++) {
		const char *name = !diff ? "Range" : side ? "After" : "Before";

		json_array_append_new(facts, facts_json(page->sides[side], name));
		add_notes(notes, page->sides[side], !diff ? "" : side ? "After: " : "Before: ");
	}
	for (size_t i = 0; i < page->nr_columns && !page->columns[i].side; i++) {
		const struct profile_member *member = page->columns[i].member;

		json_array_append_new(
			members, json_pack("{so sb}", "name", printable_json(member->name),
					   "nanoseconds", !strcmp(member->unit, "nanoseconds")));
	}
	return json_pack("{so sb so so so so}", "title", printable_json(title), "diff", diff,
			 "facts", facts, "notes", notes, "members", members, "timeline",
			 diff ? json_null() : timeline_json(page->sides[0]));
}

static json_t *labels_json(const struct flame *flame)
{
	__attribute__((cleanup(numbers__clear))) struct numbers *known = NULL;
	autojson json_t *names = json_array(), *kinds = json_array();
	autojson json_t *binaries = json_array(), *binary_of = json_array();

	for (size_t i = 0; i < flame->nr_labels; i++) {
		const struct flame_label *label = &flame->labels[i];
		uint64_t *binary = numbers__get(&known, label->binary, strlen(label->binary));

		if (!binary ||
		    (!*binary && json_array_append_new(binaries, printable_json(label->binary))))
			return NULL;
		*binary = *binary ?: json_array_size(binaries);
		if (json_array_append_new(names, json_string(label->name)) ||
		    json_array_append_new(kinds, json_integer(label->kind)) ||
		    json_array_append_new(binary_of, json_integer(*binary - 1)))
			return NULL;
	}
	return json_pack("{sO sO sO sO}", "names", names, "kinds", kinds, "binaries", binaries,
			 "binaryOf", binary_of);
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

/* Adds an object's members, without its braces, and frees it. */
static void add_members(struct buf *out, json_t *object)
{
	out->failed |=
		!object || json_dump_callback(object, add_escaped, out, JSON_COMPACT | JSON_EMBED);
	buf__printf(out, ",\n");
	json_decref(object);
}

/* The two large arrays bypass Jansson, which would allocate each number. See the Tree class. */
static void add_stacks(struct buf *out, const struct flame *flame)
{
	const struct flame_row *last = NULL, *row = flame->rows;

	for (; row && row < flame->rows + flame->nr_rows; row = flame__run_end(flame, row)) {
		uint32_t shared = last ? flame_row__shared(last, row) : 0;

		buf__printf(out, "%s%u,%u", last ? "," : "", shared, row->depth - shared);
		for (uint32_t i = shared; i < row->depth; i++)
			buf__printf(out, ",%u", row->labels[i]);
		last = row;
	}
}

static void add_column(struct buf *out, const struct flame *flame, const struct column *column)
{
	for (const struct flame_row *row = flame->rows;
	     row && row < flame->rows + flame->nr_rows;) {
		const char *comma = row > flame->rows ? "," : "";
		uint64_t weight = 0;

		for (const struct flame_row *end = flame__run_end(flame, row); row < end; row++)
			if (row->side == column->side)
				weight += column->member->weights[row->stack];
		buf__printf(out, "%s%" PRIu64, comma, weight);
	}
}

static void add_profile(struct page *page, const char *title)
{
	struct buf *out = &page->out;

	buf__printf(out, "{");
	add_members(out, description_json(page, title));
	add_members(out, labels_json(&page->flame));
	buf__printf(out, "\"stacks\":[");
	add_stacks(out, &page->flame);
	buf__printf(out, "],\n\"columns\":[");
	for (size_t i = 0; i < page->nr_columns; i++) {
		buf__printf(out, "%s[", i ? ",\n" : "");
		add_column(out, &page->flame, &page->columns[i]);
		buf__printf(out, "]");
	}
	buf__printf(out, "]}");
}

/* Copies the template up to a mark, and gives what follows the mark. */
static const char *add_up_to(struct buf *out, const char *template, const char *mark)
{
	const char *found = strstr(template, mark);

	buf__add(out, template, found - template);
	return found + strlen(mark);
}

static const struct profile_member *member_named(const struct profile *profile, const char *name)
{
	for (size_t i = 0; i < profile->nr_members; i++)
		if (!strcmp(profile->members[i].name, name))
			return &profile->members[i];
	return NULL;
}

static int choose_columns(struct page *page, struct error *err)
{
	const struct profile *first = page->sides[0], *last = page->sides[page->nr_sides - 1];

	for (size_t side = 0; side < page->nr_sides; side++) {
		for (size_t i = 0; i < first->nr_members; i++) {
			const char *name = first->members[i].name;
			struct column *column;

			if (!member_named(last, name))
				continue;
			column = ARRAY_APPEND(page->columns, page->nr_columns);
			if (!column)
				return error__oom(err);
			*column = (struct column){ side, member_named(page->sides[side], name) };
		}
	}
	return page->nr_columns ? 0 : error__set(err, EINVAL, "the two sides share no event");
}

static int write_page(struct page *page, const char *title, int fd, struct error *err)
{
	struct buf *out = &page->out;
	int ret = choose_columns(page, err);
	const char *rest;

	if (ret)
		return ret;
	if (flame__build(&page->flame, page->sides, page->nr_sides, false))
		return error__oom(err);
	rest = add_up_to(out, page_html, "@STYLE@");
	buf__printf(out, "%s", page_style);
	rest = add_up_to(out, rest, "@PROFILE@");
	add_profile(page, title);
	rest = add_up_to(out, rest, "@SCRIPT@");
	buf__printf(out, "%s%s", page_script, rest);

	ret = out->failed ? -ENOMEM : io__write(fd, out->data, out->size);
	return ret ? error__errno(err, -ret, "cannot write the page") : 0;
}

int export__html(const struct profile *profile, const char *title, int fd, struct error *err)
{
	__attribute__((cleanup(page__release))) struct page page = { .sides = { profile },
								     .nr_sides = 1 };

	return write_page(&page, title, fd, err);
}

int export__html_diff(const struct profile *before, const struct profile *after, const char *title,
		      int fd, struct error *err)
{
	__attribute__((cleanup(page__release))) struct page page = { .sides = { before, after },
								     .nr_sides = 2 };

	return write_page(&page, title, fd, err);
}

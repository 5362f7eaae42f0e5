// SPDX-License-Identifier: GPL-2.0-only
/* pprof's format: one gzipped protocol buffer, whose top-level fields may come in any order. */
#include <fcntl.h>
#include <zlib.h>

#include "analyze/profile/levels.h"
#include "base/labels.h"
#include "export/export.h"
#include "export/flame.h"

#define FLUSH_SIZE (256 << 10)

/* The numbers of the fields that we write, message by message. */
/* clang-format off */
enum {
	TOP_SAMPLE_TYPE = 1, TOP_SAMPLE = 2, TOP_MAPPING = 3, TOP_LOCATION = 4, TOP_FUNCTION = 5,
	TOP_STRING = 6, TOP_TIME = 9, TOP_DURATION = 10, TOP_PERIOD_TYPE = 11, TOP_COMMENT = 13,
	TOP_DEFAULT_TYPE = 14,
	TYPE_NAME = 1, TYPE_UNIT = 2,
	STACK_LOCATIONS = 1, STACK_VALUES = 2, STACK_TAG = 3,
	TAG_KEY = 1, TAG_TEXT = 2,
	MAPPING_ID = 1, MAPPING_FILE = 5, MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_FILES = 8,
	MAPPING_HAS_LINES = 9, MAPPING_HAS_INLINED = 10,
	LOCATION_ID = 1, LOCATION_MAPPING = 2, LOCATION_LINE = 4,
	LINE_FUNCTION = 1, LINE_NUMBER = 2,
	FUNCTION_ID = 1, FUNCTION_NAME = 2, FUNCTION_FILE = 4,
};
/* clang-format on */

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_BYTES = 2
};

struct pprof {
	gzFile file;
	struct buf top, message, part; /* each is nested in the one before */
	struct interner strings, mappings, functions, locations;
	uint64_t *function_of, *location_of; /* for each frame; the second where it stands alone */
	struct buf stack;
};

static void pprof__release(struct pprof *pprof)
{
	if (pprof->file)
		gzclose(pprof->file);
	buf__release(&pprof->top);
	buf__release(&pprof->message);
	buf__release(&pprof->part);
	interner__release(&pprof->strings);
	interner__release(&pprof->mappings);
	interner__release(&pprof->functions);
	interner__release(&pprof->locations);
	free(pprof->function_of);
	free(pprof->location_of);
	buf__release(&pprof->stack);
}

static void add_number(struct buf *out, unsigned int field, uint64_t value)
{
	buf__add_varint(out, field << 3 | WIRE_VARINT);
	buf__add_varint(out, value);
}

static void add_bytes(struct buf *out, unsigned int field, const void *data, size_t size)
{
	buf__add_varint(out, field << 3 | WIRE_BYTES);
	buf__add_varint(out, size);
	buf__add(out, data, size);
}

/* Empties the inner buffer. */
static void add_nested(struct buf *out, unsigned int field, struct buf *inner)
{
	add_bytes(out, field, inner->data, TAKE(inner->size, 0));
	out->failed |= inner->failed;
}

/* Gives a key its id, which counts from 1, and says whether it has yet to be written. */
static bool is_new(struct pprof *pprof, struct interner *ids, const void *key, size_t size,
		   uint64_t *id)
{
	size_t count = ids->count, number = 0;

	pprof->top.failed |= !interner__add(ids, key, size, &number);
	*id = number + 1;
	return ids->count > count;
}

/* The index of a text in the string table, whose entry 0 is the empty one. */
static uint64_t intern(struct pprof *pprof, const char *text)
{
	autofree char *printable = NULL;
	uint64_t index = 0;

	if (text && (!*text || !is_new(pprof, &pprof->strings, text, strlen(text), &index)))
		return index;
	printable = text ? export__printable(text) : NULL;
	if (printable)
		add_bytes(&pprof->top, TOP_STRING, printable, strlen(printable));
	pprof->top.failed |= !printable;
	return index;
}

/* As Go's heap profiles have them. */
static const char *type_of(const struct profile_member *member)
{
	return member__is_level(member)		      ? "inuse_space" :
	       !strcmp(member->name, ALLOCATED_EVENT) ? "alloc_space" :
							member->name;
}

static void add_type(struct pprof *pprof, unsigned int field, const struct profile_member *member)
{
	add_number(&pprof->message, TYPE_NAME, intern(pprof, type_of(member)));
	add_number(&pprof->message, TYPE_UNIT, intern(pprof, member->unit));
	add_nested(&pprof->top, field, &pprof->message);
}

static void add_description(struct pprof *pprof, const struct profile *profile,
			    const struct profile_member *period)
{
	const struct quality *quality = &profile->quality;
	autobuf struct buf estimates = { 0 }, memory = { 0 };
	char shares[128];

	for (size_t i = 0; i < profile->nr_members; i++)
		add_type(pprof, TOP_SAMPLE_TYPE, &profile->members[i]);
	add_type(pprof, TOP_PERIOD_TYPE, period);
	add_number(&pprof->top, TOP_DEFAULT_TYPE, intern(pprof, type_of(profile->members)));
	if (profile->has_clock)
		add_number(&pprof->top, TOP_TIME, profile->range.since);
	add_number(&pprof->top, TOP_DURATION, profile->range.until - profile->range.since);

	snprintf(shares, sizeof(shares), "%.2f%% lost, %.2f%% throttled, %.2f%% multiplexed",
		 100 * quality__lost_share(quality), 100 * quality__throttled_share(quality),
		 100 * quality__multiplexed_share(quality));
	add_number(&pprof->top, TOP_COMMENT, intern(pprof, shares));
	for (size_t i = 0; i < profile->fallbacks.count; i++)
		add_number(&pprof->top, TOP_COMMENT, intern(pprof, profile->fallbacks.items[i]));
	if (profile__estimates(profile, &estimates))
		add_number(&pprof->top, TOP_COMMENT, intern(pprof, (char *)estimates.data));
	if (profile__explain_memory(profile, &memory))
		add_number(&pprof->top, TOP_COMMENT, intern(pprof, (char *)memory.data));
}

static uint64_t find_mapping(struct pprof *pprof, const char *binary)
{
	uint64_t id;

	if (!is_new(pprof, &pprof->mappings, binary, strlen(binary), &id))
		return id;
	add_number(&pprof->message, MAPPING_ID, id);
	add_number(&pprof->message, MAPPING_FILE, intern(pprof, binary));
	/* Or pprof would look for names in whatever file has that path now. */
	add_number(&pprof->message, MAPPING_HAS_FUNCTIONS, true);
	add_number(&pprof->message, MAPPING_HAS_FILES, true);
	add_number(&pprof->message, MAPPING_HAS_LINES, true);
	add_number(&pprof->message, MAPPING_HAS_INLINED, true);
	add_nested(&pprof->top, TOP_MAPPING, &pprof->message);
	return id;
}

static uint64_t find_function(struct pprof *pprof, const struct location *frame)
{
	autofree char *name = export__frame_name(frame);
	const uint64_t texts[] = { intern(pprof, name), intern(pprof, frame->file) };
	uint64_t id;

	if (!is_new(pprof, &pprof->functions, texts, sizeof(texts), &id))
		return id;
	add_number(&pprof->message, FUNCTION_ID, id);
	add_number(&pprof->message, FUNCTION_NAME, texts[0]);
	add_number(&pprof->message, FUNCTION_FILE, texts[1]);
	add_nested(&pprof->top, TOP_FUNCTION, &pprof->message);
	return id;
}

/* A location is a frame together with those that were inlined into it. */
static uint64_t find_location(struct pprof *pprof, const struct profile *profile,
			      const uint32_t *frames, size_t count)
{
	uint64_t id = count == 1 ? pprof->location_of[*frames] : 0, mapping;

	if (id || !is_new(pprof, &pprof->locations, frames, count * sizeof(*frames), &id))
		return id;
	if (count == 1)
		pprof->location_of[*frames] = id;
	mapping = find_mapping(pprof, profile->frames[*frames].binary);
	add_number(&pprof->message, LOCATION_ID, id);
	add_number(&pprof->message, LOCATION_MAPPING, mapping);
	for (size_t i = 0; i < count; i++) {
		add_number(&pprof->part, LINE_FUNCTION, pprof->function_of[frames[i]]);
		add_number(&pprof->part, LINE_NUMBER, profile->frames[frames[i]].line);
		add_nested(&pprof->message, LOCATION_LINE, &pprof->part);
	}
	add_nested(&pprof->top, TOP_LOCATION, &pprof->message);
	return id;
}

static void add_tag(struct pprof *pprof, const char *key, const char *text)
{
	if (!*text)
		return;
	add_number(&pprof->part, TAG_KEY, intern(pprof, key));
	add_number(&pprof->part, TAG_TEXT, intern(pprof, text));
	add_nested(&pprof->message, STACK_TAG, &pprof->part);
}

static void add_stack(struct pprof *pprof, const struct profile *profile, size_t index)
{
	const struct profile_stack *stack = &profile->stacks[index];
	const char *labels = stack->key->values[DIM_LABELS];
	struct label label;

	for (uint32_t first = 0, end = 1; first < stack->depth; end++) {
		if (end < stack->depth && profile->frames[stack->frames[end - 1]].inlined)
			continue;
		buf__add_varint(&pprof->stack,
				find_location(pprof, profile, stack->frames + first, end - first));
		first = end;
	}
	add_nested(&pprof->message, STACK_LOCATIONS, &pprof->stack);
	for (size_t i = 0; i < profile->nr_members; i++)
		buf__add_varint(&pprof->part, profile->members[i].weights[index]);
	add_nested(&pprof->message, STACK_VALUES, &pprof->part);
	for (int id = 0; id < NR_KEY_DIMENSIONS; id++)
		if (id != DIM_LABELS && !*labels__get(labels, dimensions[id].name, &label))
			add_tag(pprof, dimensions[id].name, stack->key->values[id]);
	while (labels__next(&labels, &label))
		add_tag(pprof, label.key, label.value);
	add_nested(&pprof->top, TOP_SAMPLE, &pprof->message);
}

static int write_failed(struct error *err)
{
	return error__errno(err, errno ?: EIO, "cannot write the profile");
}

static int flush(struct pprof *pprof, struct error *err)
{
	size_t size = TAKE(pprof->top.size, 0);

	if (pprof->top.failed)
		return error__oom(err);
	return gzfwrite(pprof->top.data, 1, size, pprof->file) == size ? 0 : write_failed(err);
}

int export__pprof_with_period(const struct profile *profile, const struct profile_member *period,
			      int fd, struct error *err)
{
	__attribute__((cleanup(pprof__release))) struct pprof pprof = { 0 };
	int own = fcntl(fd, F_DUPFD_CLOEXEC, 0), ret = 0;

	pprof.file = gzdopen(own, "wb");
	if (!pprof.file) {
		close_fd(&own);
		return write_failed(err);
	}
	pprof.function_of = calloc(profile->nr_frames + 1, sizeof(*pprof.function_of));
	pprof.location_of = calloc(profile->nr_frames + 1, sizeof(*pprof.location_of));
	if (!pprof.function_of || !pprof.location_of)
		return error__oom(err);
	add_bytes(&pprof.top, TOP_STRING, "", 0);
	add_description(&pprof, profile, period);
	for (size_t i = 0; i < profile->nr_frames; i++)
		pprof.function_of[i] = find_function(&pprof, &profile->frames[i]);
	for (size_t i = 0; !ret && i < profile->nr_stacks; i++) {
		add_stack(&pprof, profile, i);
		if (pprof.top.size >= FLUSH_SIZE)
			ret = flush(&pprof, err);
	}
	ret = ret ?: flush(&pprof, err);
	return ret ?: gzclose(TAKE_PTR(pprof.file)) == Z_OK ? 0 : write_failed(err);
}

int export__pprof(const struct profile *profile, int fd, struct error *err)
{
	return export__pprof_with_period(profile, profile->members, fd, err);
}

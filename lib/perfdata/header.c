// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/header.h"

#include "perfdata/cursor.h"

/* perf works out where CPU_TOPOLOGY ends on the assumption that strings are padded so. */
#define STRING_ALIGN 64

struct id_slot {
	uint64_t id;
	uint32_t event; /* its index plus one; 0 in a free slot */
};

struct header *header__new(void)
{
	return calloc(1, sizeof(struct header));
}

void header__free(struct header *header)
{
	if (!header)
		return;
	for (size_t i = 0; i < header->nr_events; i++) {
		buf__release(&header->events[i].attr_tail);
		free(header->events[i].name);
		free(header->events[i].ids);
	}
	for (unsigned int feature = 0; feature < FEATURE_BITS; feature++)
		header__drop_feature(header, feature);
	free(header->events);
	free(header->slots);
	free(header);
}

static int clone_event(struct header *copy, const struct header_event *event)
{
	struct header_event *added;

	if (header__add_event(copy, &event->attr, event->name, event->ids, event->nr_ids))
		return -ENOMEM;
	added = &copy->events[copy->nr_events - 1];
	added->stored_size = event->stored_size;
	added->name_made_up = event->name_made_up;
	if (event->attr_tail.size)
		buf__add(&added->attr_tail, event->attr_tail.data, event->attr_tail.size);
	return added->attr_tail.failed ? -ENOMEM : 0;
}

struct header *header__clone(const struct header *header)
{
	CLEANUP(header__free) struct header *copy = header__new();
	int ret = copy ? 0 : -ENOMEM;

	for (size_t i = 0; !ret && i < header->nr_events; i++)
		ret = clone_event(copy, &header->events[i]);
	for (size_t i = 0; !ret && i < header->nr_groups; i++) {
		const struct header_group *group = &header->groups[i];

		ret = header__add_group(copy, group->name, group->leader, group->nr_members);
	}
	for (size_t i = 0; !ret && i < header->nr_build_ids; i++) {
		const struct header_build_id *entry = &header->build_ids[i];

		ret = header__add_build_id(copy, entry->cpumode, &entry->id, entry->path);
		if (!ret)
			copy->build_ids[i].pid = entry->pid;
	}
	for (unsigned int i = 0; !ret && i < FEATURE_BITS; i++)
		if (header->features[i].size)
			ret = header__set_feature(copy, i, header->features[i].data,
						  header->features[i].size);
	if (ret)
		return NULL;
	memcpy(copy->present, header->present, sizeof(copy->present));
	memcpy(copy->unusable, header->unusable, sizeof(copy->unusable));
	return TAKE_PTR(copy);
}

static struct id_slot *find_slot(struct id_slot *slots, size_t nr_slots, uint64_t id)
{
	size_t at = id * UINT64_C(0x9e3779b97f4a7c15) >> (64 - __builtin_ctzl(nr_slots));

	while (slots[at].event && slots[at].id != id)
		at = (at + 1) & (nr_slots - 1);
	return &slots[at];
}

static int grow_slots(struct header *header)
{
	size_t nr_slots = MAX(2 * header->nr_slots, 16);
	struct id_slot *slots = calloc(nr_slots, sizeof(*slots));

	if (!slots)
		return -ENOMEM;
	for (size_t i = 0; i < header->nr_slots; i++)
		if (header->slots[i].event)
			*find_slot(slots, nr_slots, header->slots[i].id) = header->slots[i];
	free(header->slots);
	header->slots = slots;
	header->nr_slots = nr_slots;
	return 0;
}

int header__find_event(const struct header *header, uint64_t id)
{
	return header->slots ? (int)find_slot(header->slots, header->nr_slots, id)->event - 1 : -1;
}

int header__add_id(struct header *header, size_t event, uint64_t id)
{
	struct header_event *owner = &header->events[event];
	uint64_t *added;

	if (2 * header->nr_ids >= header->nr_slots && grow_slots(header))
		return -ENOMEM;
	added = ARRAY_APPEND(owner->ids, owner->nr_ids);
	if (!added)
		return -ENOMEM;
	*added = id;
	*find_slot(header->slots, header->nr_slots, id) = (struct id_slot){ id, event + 1 };
	header->nr_ids++;
	return 0;
}

int header__name_event(struct header *header, size_t event, const char *name)
{
	char *copy = strdup(name);

	if (!copy)
		return -ENOMEM;
	free(header->events[event].name);
	header->events[event].name = copy;
	header->events[event].name_made_up = false;
	return 0;
}

int header__add_sized_event(struct header *header, const void *attr, size_t attr_size,
			    const char *name, const uint64_t *ids, size_t nr_ids)
{
	struct header_event *event = ARRAY_APPEND(header->events, header->nr_events);
	size_t known = MIN(attr_size, sizeof(event->attr));

	if (!event)
		return -ENOMEM;
	memcpy(&event->attr, attr, known);
	event->stored_size = attr_size;
	if (attr_size > known)
		buf__add(&event->attr_tail, (const char *)attr + known, attr_size - known);
	if (event->attr_tail.failed ||
	    (name && header__name_event(header, header->nr_events - 1, name)))
		return -ENOMEM;
	for (size_t i = 0; i < nr_ids; i++)
		if (header__add_id(header, header->nr_events - 1, ids[i]))
			return -ENOMEM;
	return 0;
}

int header__add_event(struct header *header, const struct perf_event_attr *attr, const char *name,
		      const uint64_t *ids, size_t nr_ids)
{
	return header__add_sized_event(header, attr, sizeof(*attr), name, ids, nr_ids);
}

int header__add_group(struct header *header, const char *name, size_t leader, size_t nr_members)
{
	autofree char *copy = strdup(name && *name ? name : ANONYMOUS_GROUP);
	struct header_group *group = copy ? ARRAY_APPEND(header->groups, header->nr_groups) : NULL;

	if (!group)
		return -ENOMEM;
	*group = (struct header_group){ TAKE_PTR(copy), leader, nr_members };
	return 0;
}

int header__add_build_id(struct header *header, uint16_t cpumode, const struct build_id *id,
			 const char *path)
{
	autofree char *copy = strdup(path);
	struct header_build_id *entry =
		copy ? ARRAY_APPEND(header->build_ids, header->nr_build_ids) : NULL;

	if (!entry)
		return -ENOMEM;
	*entry = (struct header_build_id){ cpumode, -1, *id, TAKE_PTR(copy) };
	return 0;
}

void header__drop_feature(struct header *header, unsigned int feature)
{
	if (feature == FEATURE_GROUP_DESC) {
		while (header->nr_groups)
			free(header->groups[--header->nr_groups].name);
		free(TAKE_PTR(header->groups));
	} else if (feature == FEATURE_BUILD_ID) {
		while (header->nr_build_ids)
			free(header->build_ids[--header->nr_build_ids].path);
		free(TAKE_PTR(header->build_ids));
	}
	buf__release(&header->features[feature]);
	feature_bits__set(header->present, feature, false);
	feature_bits__set(header->unusable, feature, false);
}

int header__take_feature(struct header *header, unsigned int feature, struct buf *bytes)
{
	if (bytes->failed) {
		buf__release(bytes);
		return -ENOMEM;
	}
	header__drop_feature(header, feature);
	header->features[feature] = TAKE(*bytes, (struct buf){ 0 });
	feature_bits__set(header->present, feature, true);
	return 0;
}

int header__set_feature(struct header *header, unsigned int feature, const void *data, size_t size)
{
	struct buf bytes = { 0 };

	buf__add(&bytes, data, size);
	return header__take_feature(header, feature, &bytes);
}

void header__write_string(struct buf *out, const char *text)
{
	size_t length = strlen(text), padded = roundup(length + 1, STRING_ALIGN);

	buf__add_u32(out, padded);
	buf__add(out, text, length);
	buf__add_zeros(out, padded - length);
}

int header__set_text(struct header *header, unsigned int feature, const char *text)
{
	struct buf bytes = { 0 };

	header__write_string(&bytes, text);
	return header__take_feature(header, feature, &bytes);
}

int header__set_cmdline(struct header *header, const char *const *words, size_t nr_words)
{
	struct buf bytes = { 0 };

	buf__add_u32(&bytes, nr_words);
	for (size_t i = 0; i < nr_words; i++)
		header__write_string(&bytes, words[i]);
	return header__take_feature(header, FEATURE_CMDLINE, &bytes);
}

int header__set_clock(struct header *header, int clockid, uint64_t wall_ns, uint64_t clock_ns)
{
	/* Despite its name, CLOCKID holds the clock's resolution in nanoseconds. */
	const uint64_t resolution = 1;
	const struct {
		uint32_t version, clockid;
		uint64_t wall_ns, clock_ns;
	} data = { 1, clockid, wall_ns, clock_ns };

	return header__set_feature(header, FEATURE_CLOCKID, &resolution, sizeof(resolution)) ?:
		       header__set_feature(header, FEATURE_CLOCK_DATA, &data, sizeof(data));
}

int header__set_sample_time(struct header *header, uint64_t first, uint64_t last)
{
	const uint64_t times[] = { first, last };

	return header__set_feature(header, FEATURE_SAMPLE_TIME, times, sizeof(times));
}

int header__set_compression(struct header *header, int level, uint64_t raw_size,
			    uint64_t packed_size)
{
	const struct {
		uint32_t version, zstd, level, ratio, chunk_size;
	} data = { 0, 1, level, packed_size ? (raw_size + packed_size / 2) / packed_size : 0,
		   PACKER_MAX_INPUT };

	return header__set_feature(header, FEATURE_COMPRESSED, &data, sizeof(data));
}

const struct buf *header__feature(const struct header *header, unsigned int feature)
{
	if (!header__has(header, feature) || feature_bits__has(header->unusable, feature))
		return NULL;
	return &header->features[feature];
}

static struct cursor feature_cursor(const struct header *header, unsigned int feature)
{
	const struct buf *bytes = header__feature(header, feature);

	return bytes ? (struct cursor){ .at = bytes->data, .left = bytes->size } :
		       (struct cursor){ 0 };
}

const char *header__text(const struct header *header, unsigned int feature)
{
	struct cursor in = feature_cursor(header, feature);
	const char *text = cursor__string(&in);

	return in.overrun ? NULL : text;
}

const char *header__next_word(const struct header *header, const char *word)
{
	struct cursor in = feature_cursor(header, FEATURE_CMDLINE);
	uint32_t size;

	if (word)
		cursor__take(&in, (const uint8_t *)word - in.at + load_u32(word - sizeof(size)));
	else
		cursor__u32(&in);
	/* A length of 0 is the padding that follows the last word in a pipe. */
	size = cursor__u32(&in);
	word = cursor__text(&in, size);
	return in.overrun || !size ? NULL : word;
}

const char *header__pmu_name(const struct header *header, uint32_t type)
{
	struct cursor in = feature_cursor(header, FEATURE_PMU_MAPPINGS);

	for (uint32_t left = cursor__u32(&in); left && !in.overrun; left--) {
		uint32_t its_type = cursor__u32(&in);
		const char *name = cursor__string(&in);

		if (its_type == type && *name)
			return name;
	}
	return NULL;
}

bool header__clock(const struct header *header, int *clockid, uint64_t *wall_ns, uint64_t *clock_ns)
{
	struct cursor in = feature_cursor(header, FEATURE_CLOCK_DATA);
	uint32_t version = cursor__u32(&in);

	*clockid = cursor__u32(&in);
	*wall_ns = cursor__u64(&in);
	*clock_ns = cursor__u64(&in);
	return !in.overrun && version == 1;
}

bool header__sample_time(const struct header *header, uint64_t *first, uint64_t *last)
{
	struct cursor in = feature_cursor(header, FEATURE_SAMPLE_TIME);

	*first = cursor__u64(&in);
	*last = cursor__u64(&in);
	/* perf writes zeros when it has not looked at the samples. */
	return !in.overrun && *last;
}

bool header__compression(const struct header *header, int *level)
{
	struct cursor in = feature_cursor(header, FEATURE_COMPRESSED);

	cursor__u64(&in);
	*level = cursor__u32(&in);
	return !in.overrun;
}

bool header__nr_cpus(const struct header *header, uint32_t *available, uint32_t *online)
{
	struct cursor in = feature_cursor(header, FEATURE_NRCPUS);

	*available = cursor__u32(&in);
	*online = cursor__u32(&in);
	return !in.overrun;
}

// SPDX-License-Identifier: GPL-2.0-only
#include "perfdata/feature.h"

#include <limits.h>

#include "perfdata/cursor.h"
#include "perfdata/swap.h"

struct feature {
	const char *name;
	/*
	 * The fields of a feature that is kept as bytes, by which it is checked and swapped:
	 * 4 and 8 are numbers, s is a string, [..] repeats by a 32-bit count and {..} by a 64-bit
	 * one, c is a 32-bit number for each CPU, b is a bitmap, * is bytes in no byte order, and
	 * ? marks where an older writer may stop. NULL if the fields are not known.
	 */
	const char *shape;
	/* For a feature that the header holds parsed. */
	bool (*write)(const struct header *header, struct buf *out);
	int (*read)(struct header *header, struct cursor *in);
};

static size_t used_size(const void *data, size_t size)
{
	while (size && !((const uint8_t *)data)[size - 1])
		size--;
	return size;
}

size_t header__attr_size(const struct header *header)
{
	size_t size = PERF_ATTR_SIZE_VER0;

	for (size_t i = 0; i < header->nr_events; i++) {
		const struct header_event *event = &header->events[i];
		size_t tail = used_size(event->attr_tail.data, event->attr_tail.size);
		size_t used = tail ? sizeof(event->attr) + tail :
				     used_size(&event->attr, sizeof(event->attr));

		size = MAX(size, ALIGN8(used));
	}
	/* No version of the ABI ends between these two. */
	return size > PERF_ATTR_SIZE_VER2 ? MAX(size, PERF_ATTR_SIZE_VER3) : size;
}

void header_event__write_attr(const struct header_event *event, size_t size, struct buf *out)
{
	struct perf_event_attr attr = event->attr;
	size_t known = MIN(size, sizeof(attr)), tail = MIN(size - known, event->attr_tail.size);

	attr.size = size;
	buf__add(out, &attr, known);
	buf__add(out, event->attr_tail.data, tail);
	buf__add_zeros(out, size - known - tail);
}

void feature__write_events(const struct header *header, size_t max_ids, struct buf *out)
{
	size_t attr_size = header__attr_size(header);

	buf__add_u32(out, header->nr_events);
	buf__add_u32(out, attr_size);
	for (size_t i = 0; i < header->nr_events; i++) {
		const struct header_event *event = &header->events[i];
		size_t nr_ids = MIN(event->nr_ids, max_ids);

		header_event__write_attr(event, attr_size, out);
		buf__add_u32(out, nr_ids);
		header__write_string(out, event->name ?: "");
		buf__add(out, event->ids, nr_ids * sizeof(uint64_t));
	}
}

static bool write_events(const struct header *header, struct buf *out)
{
	bool named = false;

	/* Where the file gave no name, perf makes up better ones than we could store. */
	for (size_t i = 0; i < header->nr_events; i++)
		named |= header->events[i].name && !header->events[i].name_made_up;
	if (named)
		feature__write_events(header, SIZE_MAX, out);
	return named;
}

/* Where the attrs themselves are lost, this feature's copies serve. */
static int revive_event(struct header *header, const void *attr, size_t size, struct cursor ids)
{
	uint8_t copy[MAX_ATTR_SIZE];

	if (size < PERF_ATTR_SIZE_VER0 || size > sizeof(copy) || header->nr_events == MAX_EVENTS ||
	    header->nr_ids + ids.left / sizeof(uint64_t) > MAX_IDS)
		return -EBADMSG;
	memcpy(copy, attr, size);
	if (ids.swap)
		attr__swap(copy, size);
	if (header__add_sized_event(header, copy, size, NULL, NULL, 0))
		return -ENOMEM;
	while (ids.left)
		if (header__add_id(header, header->nr_events - 1, cursor__u64(&ids)))
			return -ENOMEM;
	return 0;
}

static int read_events(struct header *header, struct cursor *in)
{
	uint32_t count = cursor__u32(in), attr_size = cursor__u32(in);
	bool revive = !header->nr_events;

	for (uint32_t i = 0; i < count; i++) {
		const void *attr = cursor__take(in, attr_size);
		uint32_t nr_ids = cursor__u32(in);
		const char *name = cursor__string(in);
		struct cursor ids = { .at = cursor__array(in, nr_ids, sizeof(uint64_t)),
				      .left = nr_ids * sizeof(uint64_t),
				      .swap = in->swap };
		int event, ret = in->overrun ? -EBADMSG : 0;

		if (!ret && revive)
			ret = revive_event(header, attr, attr_size, ids);
		if (ret)
			return ret;
		event = nr_ids ? header__find_event(header, cursor__u64(&ids)) : -1;
		if (event < 0 && (revive || count == header->nr_events))
			event = i;
		if (event >= 0 && *name && header__name_event(header, event, name))
			return -ENOMEM;
	}
	return 0;
}

static bool write_groups(const struct header *header, struct buf *out)
{
	if (!header->nr_groups)
		return false;
	buf__add_u32(out, header->nr_groups);
	for (size_t i = 0; i < header->nr_groups; i++) {
		header__write_string(out, header->groups[i].name);
		buf__add_u32(out, header->groups[i].leader);
		buf__add_u32(out, header->groups[i].nr_members);
	}
	return true;
}

static int read_groups(struct header *header, struct cursor *in)
{
	uint64_t first_free = 0;

	for (uint32_t left = cursor__u32(in); left; left--) {
		const char *name = cursor__string(in);
		uint64_t leader = cursor__u32(in), nr_members = cursor__u32(in);

		if (in->overrun || leader < first_free || !nr_members ||
		    leader + nr_members > header->nr_events)
			return -EBADMSG;
		if (header__add_group(header, name, leader, nr_members))
			return -ENOMEM;
		first_free = leader + nr_members;
	}
	return 0;
}

/* An entry is a whole BUILD_ID record, so the same bytes serve in a pipe. */
struct build_id_entry {
	struct perf_event_header header;
	int32_t pid;
	uint8_t id[BUILD_ID_MAX];
	uint8_t id_size;
	uint8_t reserved[3];
};

static bool write_build_ids(const struct header *header, struct buf *out)
{
	for (size_t i = 0; i < header->nr_build_ids; i++) {
		const struct header_build_id *from = &header->build_ids[i];
		/* perf reads the padded path into PATH_MAX bytes. */
		size_t length = strnlen(from->path, PATH_MAX - 8);
		struct build_id_entry entry = {
			.header = { RECORD_BUILD_ID, from->cpumode | BUILD_ID_HAS_SIZE,
				    ALIGN8(sizeof(entry) + length + 1) },
			.pid = from->pid,
			.id_size = from->id.size,
		};

		memcpy(entry.id, from->id.bytes, sizeof(entry.id));
		buf__add(out, &entry, sizeof(entry));
		buf__add(out, from->path, length);
		buf__add_zeros(out, entry.header.size - sizeof(entry) - length);
	}
	return true;
}

static int read_build_id(struct header *header, struct cursor *in)
{
	const size_t id_field = sizeof(struct build_id_entry) - offsetof(struct build_id_entry, id);
	struct cursor body = { .swap = in->swap };
	struct build_id id = { .size = BUILD_ID_MAX };
	const uint8_t *bytes;
	const char *path;
	uint16_t misc;
	int32_t pid = -1;

	cursor__u32(in);
	misc = cursor__u16(in);
	body.left = cursor__u16(in) - sizeof(struct perf_event_header);
	body.at = cursor__take(in, body.left);
	if (!body.at || body.left <= id_field)
		return -EBADMSG;

	/* Before Linux 2.6.35 there was no pid, so a path begins where the id's size is now. */
	if (body.at[id_field] != '/' && body.at[id_field] != '[')
		pid = cursor__u32(&body);
	bytes = cursor__take(&body, id_field);
	path = cursor__text(&body, body.left);
	if (!bytes || body.overrun)
		return -EBADMSG;

	if (misc & BUILD_ID_HAS_SIZE)
		id.size = MIN(bytes[BUILD_ID_MAX], BUILD_ID_MAX);
	memcpy(id.bytes, bytes, id.size);
	if (header__add_build_id(header, misc & PERF_RECORD_MISC_CPUMODE_MASK, &id, path))
		return -ENOMEM;
	header->build_ids[header->nr_build_ids - 1].pid = pid;
	return 0;
}

static int read_build_ids(struct header *header, struct cursor *in)
{
	int ret = 0;

	while (!ret && in->left)
		ret = read_build_id(header, in);
	return ret;
}

int feature__read_build_ids(struct header *header, const void *data, size_t size, bool swap)
{
	return read_build_ids(header, &(struct cursor){ .at = data, .left = size, .swap = swap });
}

#define FEATURE(id, ...) [FEATURE_##id] = { .name = #id, __VA_ARGS__ }

static const struct feature features[FEATURE_BITS] = {
	FEATURE(TRACING_DATA, .shape = "*"),
	FEATURE(BUILD_ID, .write = write_build_ids, .read = read_build_ids),
	FEATURE(HOSTNAME, .shape = "s"),
	FEATURE(OSRELEASE, .shape = "s"),
	FEATURE(VERSION, .shape = "s"),
	FEATURE(ARCH, .shape = "s"),
	FEATURE(NRCPUS, .shape = "44"),
	FEATURE(CPUDESC, .shape = "s"),
	FEATURE(CPUID, .shape = "s"),
	FEATURE(TOTAL_MEM, .shape = "8"),
	FEATURE(CMDLINE, .shape = "[s]"),
	FEATURE(EVENT_DESC, .write = write_events, .read = read_events),
	FEATURE(CPU_TOPOLOGY, .shape = "[s][s]?cc?[s]c"),
	FEATURE(NUMA_TOPOLOGY, .shape = "[488s]"),
	FEATURE(BRANCH_STACK, .shape = ""),
	FEATURE(PMU_MAPPINGS, .shape = "[4s]"),
	FEATURE(GROUP_DESC, .write = write_groups, .read = read_groups),
	FEATURE(AUXTRACE),
	FEATURE(STAT, .shape = ""),
	FEATURE(CACHE, .shape = "4[4444sss]"),
	FEATURE(SAMPLE_TIME, .shape = "88"),
	FEATURE(MEM_TOPOLOGY, .shape = "88{88b}"),
	FEATURE(CLOCKID, .shape = "8"),
	FEATURE(DIR_FORMAT, .shape = "8"),
	FEATURE(BPF_PROG_INFO),
	FEATURE(BPF_BTF),
	FEATURE(COMPRESSED, .shape = "44444"),
	FEATURE(CPU_PMU_CAPS, .shape = "[ss]"),
	FEATURE(CLOCK_DATA, .shape = "4488"),
	FEATURE(HYBRID_TOPOLOGY, .shape = "[ss]"),
	FEATURE(PMU_CAPS, .shape = "[[ss]s]"),
	FEATURE(CPU_DOMAIN_INFO),
	FEATURE(E_MACHINE),
	FEATURE(CLN_SIZE),
	FEATURE(MEMORY_RANGES),
};

const char *feature__name(uint64_t feature)
{
	return feature < FEATURE_BITS ? features[feature].name : NULL;
}

bool feature__may_be_empty(uint64_t feature)
{
	return feature < FEATURE_BITS && features[feature].shape && !*features[feature].shape;
}

bool feature__write(const struct header *header, unsigned int feature, struct buf *out)
{
	const struct buf *bytes = header__feature(header, feature);

	if (features[feature].write)
		return features[feature].write(header, out);
	/* Some writers leave a section empty where they found no value; perf then fails on it. */
	if (!bytes || (!bytes->size && !feature__may_be_empty(feature)))
		return false;
	buf__add(out, bytes->data, bytes->size);
	return true;
}

/* Takes a number, and leaves it in this host's byte order. */
static uint64_t swap_number(struct cursor *in, size_t size)
{
	void *at = (void *)in->at;
	uint64_t value = size == 4 ? cursor__u32(in) : cursor__u64(in);

	if (in->overrun)
		return 0;
	if (size == 4)
		store_u32(at, value);
	else
		store_u64(at, value);
	return value;
}

static void swap_numbers(struct cursor *in, size_t size, uint64_t count)
{
	for (; count && !in->overrun; count--)
		swap_number(in, size);
}

static const char *after_bracket(const char *shape)
{
	for (int depth = 1; depth; shape++)
		depth += (*shape == '[' || *shape == '{') - (*shape == ']' || *shape == '}');
	return shape;
}

/* Walks the fields of shape up to its end or its closing bracket. */
static void swap_fields(const char *shape, struct cursor *in, uint32_t nr_cpus)
{
	while (*shape && !in->overrun) {
		char field = *shape++;

		switch (field) {
		case '4':
		case '8':
			swap_number(in, field - '0');
			break;
		case 's':
			cursor__text(in, swap_number(in, 4));
			break;
		case 'c':
			swap_numbers(in, 4, nr_cpus);
			break;
		case 'b':
			swap_numbers(in, 8, howmany(swap_number(in, 8), 64));
			break;
		case '[':
		case '{':
			for (uint64_t n = swap_number(in, field == '[' ? 4 : 8); n && !in->overrun;
			     n--)
				swap_fields(shape, in, nr_cpus);
			shape = after_bracket(shape);
			break;
		case '?':
			/* A pipe may pad the section to a multiple of 8. */
			if (in->left < 8 || !nr_cpus)
				return;
			break;
		default:
			return;
		}
	}
}

/* hiperf stores its command line as one string, with no count before it. */
static void mend_cmdline(struct buf *bytes)
{
	autobuf struct buf lone = *bytes;

	*bytes = (struct buf){ 0 };
	buf__add_u32(bytes, 1);
	buf__add(bytes, lone.data, lone.size);
}

int feature__read(struct header *header, unsigned int feature, struct buf *bytes, bool swap)
{
	const struct feature *row = &features[feature];
	struct cursor in = { .at = bytes->data, .left = bytes->size, .swap = swap };
	uint32_t nr_cpus, online;
	bool usable = true;
	int ret = 0;

	if (feature == FEATURE_CMDLINE && in.left > 4 && load_u32(in.at) == in.left - 4) {
		mend_cmdline(bytes);
		in = (struct cursor){ .at = bytes->data, .left = bytes->size };
	}
	header__drop_feature(header, feature);
	header__nr_cpus(header, &nr_cpus, &online);
	if (in.left && row->read)
		ret = row->read(header, &in);
	else if (in.left && row->shape)
		swap_fields(row->shape, &in, nr_cpus);
	else if (in.left)
		usable = !swap;
	if (!ret && in.overrun)
		ret = -EBADMSG;

	if (!ret && !row->read)
		ret = header__take_feature(header, feature, bytes);
	buf__release(bytes);
	feature_bits__set(header->present, feature, true);
	feature_bits__set(header->unusable, feature, ret || !usable);
	return ret;
}

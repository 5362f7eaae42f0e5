// SPDX-License-Identifier: GPL-2.0-only
/* Turns a header and its records into the JSON that inspect prints, as it is or as text. */
#include <inttypes.h>

#include "ctl/inspect/inspect.h"
#include "perfdata/feature.h"

#define SET(object, key, value) json_object_set_new(object, key, value)

static json_t *json_hex(uint64_t value)
{
	return json_sprintf("0x%" PRIx64, value);
}

static json_t *json_words(const unaligned_u64 *words, size_t count)
{
	json_t *list = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(list, json_hex(words[i]));
	return list;
}

static json_t *describe_events(const struct header *header)
{
	json_t *list = json_array();

	for (size_t i = 0; i < header->nr_events; i++) {
		const struct header_event *event = &header->events[i];
		const struct perf_event_attr *attr = &event->attr;

		json_array_append_new(list,
				      json_pack("{so sI so si so so so sb sI}", "name",
						json__text(event->name ?: ""), "type",
						(json_int_t)attr->type, "config",
						json_hex(attr->config), "size", event->stored_size,
						attr->freq ? "frequency" : "period",
						json_count(attr->sample_period), "sample_type",
						json_count(attr->sample_type), "read_format",
						json_count(attr->read_format), "inherit",
						attr->inherit, "ids", (json_int_t)event->nr_ids));
	}
	return list;
}

static json_t *describe_groups(const struct header *header)
{
	json_t *list = json_array();

	for (size_t i = 0; i < header->nr_groups; i++) {
		const struct header_group *group = &header->groups[i];
		const struct header_event *leader = &header->events[group->leader];
		json_t *members = json_array();

		for (size_t member = 1; member < group->nr_members; member++)
			json_array_append_new(members, json__text(leader[member].name ?: ""));
		json_array_append_new(list, json_pack("{so so so}", "name", json__text(group->name),
						      "leader", json__text(leader->name ?: ""),
						      "members", members));
	}
	return list;
}

static json_t *describe_build_ids(const struct header *header)
{
	json_t *list = json_array();
	char text[BUILD_ID_TEXT];

	for (size_t i = 0; i < header->nr_build_ids; i++)
		json_array_append_new(list,
				      json_pack("{ss so}", "build_id",
						build_id__format(&header->build_ids[i].id, text),
						"path", json__text(header->build_ids[i].path)));
	return list;
}

static void describe_features(json_t *summary, const struct reader *reader)
{
	const struct header *header = reader__header(reader);
	json_t *numbers = json_array(), *names = json_array();

	for (unsigned int feature = 0; feature < FEATURE_BITS; feature++) {
		if (!header__has(header, feature) ||
		    (feature == FEATURE_TRACING_DATA && reader__status(reader)->tracing_in_records))
			continue;
		json_array_append_new(numbers, json_integer(feature));
		json_array_append_new(names, json_string(feature__name(feature) ?: "UNKNOWN"));
	}
	SET(summary, "features", numbers);
	SET(summary, "feature_names", names);
}

static void describe_origin(json_t *summary, const struct header *header)
{
	static const char *const keys[] = {
		[FEATURE_HOSTNAME] = "hostname", [FEATURE_OSRELEASE] = "os_release",
		[FEATURE_VERSION] = "version",	 [FEATURE_ARCH] = "arch",
		[FEATURE_CPUDESC] = "cpu",	 [FEATURE_CPUID] = "cpuid",
	};
	json_t *cmdline = json_array();
	uint32_t available, online;
	uint64_t first, second;
	int clockid;

	for (unsigned int feature = 0; feature < ARRAY_SIZE(keys); feature++)
		if (keys[feature] && header__text(header, feature))
			SET(summary, keys[feature], json__text(header__text(header, feature)));
	if (header__nr_cpus(header, &available, &online))
		SET(summary, "cpus", json_integer(online));
	for (const char *word = NULL; (word = header__next_word(header, word));)
		json_array_append_new(cmdline, json__text(word));
	SET(summary, "cmdline", cmdline);
	if (header__clock(header, &clockid, &first, &second))
		SET(summary, "clock",
		    json_pack("{si so so}", "id", clockid, "wall_time", json_count(first), "time",
			      json_count(second)));
	if (header__sample_time(header, &first, &second)) {
		SET(summary, "first_time", json_count(first));
		SET(summary, "last_time", json_count(second));
	}
}

json_t *inspect__header(const struct reader *reader)
{
	static const char *const modes[] = {
		[READER_FILE] = "file", [READER_PIPE] = "pipe", [READER_DIR] = "dir"
	};
	const struct reader_status *status = reader__status(reader);
	const struct header *header = reader__header(reader);
	bool big_endian = status->swapped != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	json_t *summary =
		json_pack("{ss sb sb ss so so}", "mode", modes[status->mode], "compressed",
			  status->compressed, "truncated", status->truncated, "byte_order",
			  big_endian ? "big" : "little", "attrs", describe_events(header), "groups",
			  describe_groups(header));

	SET(summary, "checksum",
	    json_string(status->mismatch    ? "wrong" :
			status->checksummed ? "right" :
					      "none"));
	describe_features(summary, reader);
	SET(summary, "unknown_features", json_count(status->unknown_features));
	describe_origin(summary, header);
	SET(summary, "build_ids", describe_build_ids(header));
	return summary;
}

static json_t *describe_values(const struct header *header, const struct sample *sample)
{
	json_t *list = json_array();

	for (size_t i = 0; i < sample->nr_values; i++) {
		struct sample_value value = sample__value(sample, i);
		int event = header__find_event(header, value.id);
		json_t *entry = json_object();

		if (event >= 0)
			SET(entry, "event", json__text(header->events[event].name ?: ""));
		SET(entry, "value", json_count(value.value));
		if (sample->read_format & PERF_FORMAT_LOST)
			SET(entry, "lost", json_count(value.lost));
		json_array_append_new(list, entry);
	}
	return list;
}

static void describe_sample(json_t *out, const struct header *header, const struct sample *sample)
{
#define FIELD(bits, key, value) (void)(sample->fields & (bits) && SET(out, key, value))
	FIELD(PERF_SAMPLE_TID, "pid", json_integer(sample->pid));
	FIELD(PERF_SAMPLE_TID, "tid", json_integer(sample->tid));
	FIELD(PERF_SAMPLE_CPU, "cpu", json_integer(sample->cpu));
	FIELD(PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER, "id", json_count(sample->id));
	FIELD(PERF_SAMPLE_STREAM_ID, "stream_id", json_count(sample->stream_id));
	FIELD(PERF_SAMPLE_IP, "ip", json_hex(sample->ip));
	FIELD(PERF_SAMPLE_ADDR, "addr", json_hex(sample->addr));
	FIELD(PERF_SAMPLE_PERIOD, "period", json_count(sample->period));
	FIELD(PERF_SAMPLE_READ, "values", describe_values(header, sample));
	FIELD(PERF_SAMPLE_CALLCHAIN, "callchain", json_words(sample->frames, sample->nr_frames));
	FIELD(PERF_SAMPLE_RAW, "raw_size", json_count(sample->raw.size));
	FIELD(PERF_SAMPLE_BRANCH_STACK, "branches",
	      json_words(sample->branches, 3 * sample->nr_branches));
	FIELD(PERF_SAMPLE_REGS_USER, "user_regs",
	      json_words(sample->user_regs.values, sample->user_regs.count));
	FIELD(PERF_SAMPLE_STACK_USER, "stack_size", json_count(sample->stack.size));
	FIELD(PERF_SAMPLE_WEIGHT_TYPE, "weight", json_hex(sample->weight));
	FIELD(PERF_SAMPLE_DATA_SRC, "data_source", json_hex(sample->data_source));
	FIELD(PERF_SAMPLE_TRANSACTION, "transaction", json_hex(sample->transaction));
	FIELD(PERF_SAMPLE_REGS_INTR, "intr_regs",
	      json_words(sample->intr_regs.values, sample->intr_regs.count));
	FIELD(PERF_SAMPLE_PHYS_ADDR, "phys_addr", json_hex(sample->phys_addr));
	FIELD(PERF_SAMPLE_CGROUP, "cgroup", json_count(sample->cgroup));
	FIELD(PERF_SAMPLE_DATA_PAGE_SIZE, "data_page_size", json_count(sample->data_page_size));
	FIELD(PERF_SAMPLE_CODE_PAGE_SIZE, "code_page_size", json_count(sample->code_page_size));
	FIELD(PERF_SAMPLE_AUX, "aux_size", json_count(sample->aux.size));
#undef FIELD
	if (sample->read_format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		SET(out, "time_enabled", json_count(sample->time_enabled));
	if (sample->read_format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		SET(out, "time_running", json_count(sample->time_running));
}

/* A record's own pid and tid replace those of its trailer, which are the writing task's. */
static void describe_fields(json_t *out, uint32_t type, const struct record_fields *fields)
{
	char text[BUILD_ID_TEXT];

	if (fields->pid || fields->tid) {
		SET(out, "pid", json_integer(fields->pid));
		SET(out, "tid", json_integer(fields->tid));
	}
	if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT) {
		SET(out, "ppid", json_integer(fields->ppid));
		SET(out, "ptid", json_integer(fields->ptid));
	}
	if (fields->id)
		SET(out, type == PERF_RECORD_CGROUP ? "cgroup" : "id", json_count(fields->id));
	if (type == PERF_RECORD_LOST || type == PERF_RECORD_LOST_SAMPLES)
		SET(out, "lost", json_count(fields->lost));
	if (fields->length) {
		SET(out, "start", json_hex(fields->start));
		SET(out, "length", json_hex(fields->length));
		SET(out, "file_offset", json_hex(fields->file_offset));
	}
	if (fields->build_id.size)
		SET(out, "build_id", json_string(build_id__format(&fields->build_id, text)));
	if (*fields->name)
		SET(out, "name", json__text(fields->name));
}

json_t *inspect__record(const struct header *header, const struct record *record)
{
	json_t *out =
		json_pack("{so ss sI si si}", "offset", json_count(record->offset), "type",
			  record__name(record->type) ?: "UNKNOWN", "type_id",
			  (json_int_t)record->type, "size", record->size, "misc", record->misc);
	struct record_fields fields;
	struct sample sample;
	struct error err;

	if (record->event >= 0)
		SET(out, "event", json__text(header->events[record->event].name ?: ""));
	if (record->time)
		SET(out, "time", json_count(record->time));
	if (record->payload_size)
		SET(out, "payload_size", json_count(record->payload_size));
	if (record->type == RECORD_FEATURE) {
		uint64_t feature = load_u64(record->data + RECORD_HEAD);

		SET(out, "feature", json_count(feature));
		if (record->size > RECORD_HEAD + sizeof(feature))
			SET(out, "name", json_string(feature__name(feature) ?: "UNKNOWN"));
	}
	if (sample__decode(header, record, &sample, &err) ||
	    record__decode(record, &fields, &err)) {
		SET(out, "error", json__text(err.cause));
		return out;
	}
	describe_sample(out, header, &sample);
	describe_fields(out, record->type, &fields);
	return out;
}

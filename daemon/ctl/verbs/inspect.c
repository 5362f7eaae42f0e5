// SPDX-License-Identifier: GPL-2.0-only
/* inspect: what a perf.data holds. */
#include "ctl/inspect/inspect.h"

/* Past this many unknown types, the rest are counted together. */
#define MAX_UNKNOWN_TYPES 64

struct type_count {
	uint32_t type;
	uint64_t count;
};

struct counts {
	uint64_t known[RECORD_TYPES_KNOWN];
	struct type_count unknown[MAX_UNKNOWN_TYPES];
	size_t nr_unknown_types;
	uint64_t nr_unknown, nr_compressed, nr_damaged;
	uint64_t lost_records, lost_samples;
	struct error damage;
	struct sample_totals samples;
	uint64_t lost_by_event[MAX_EVENTS];
};

static void add_up(uint64_t *sum, uint64_t more)
{
	if (__builtin_add_overflow(*sum, more, sum))
		*sum = UINT64_MAX;
}

static void count_type(struct counts *counts, uint32_t type)
{
	size_t i = 0;

	if (record__is_compressed(type)) {
		counts->nr_compressed++;
		return;
	}
	if (record__name(type)) {
		counts->known[type]++;
		return;
	}
	counts->nr_unknown++;
	while (i < counts->nr_unknown_types && counts->unknown[i].type != type)
		i++;
	if (i == MAX_UNKNOWN_TYPES)
		return;
	counts->nr_unknown_types = MAX(counts->nr_unknown_types, i + 1);
	counts->unknown[i].type = type;
	counts->unknown[i].count++;
}

static void count_record(struct counts *counts, const struct header *header,
			 const struct record *record)
{
	struct record_fields fields;
	struct sample sample;
	struct error err;
	int ret = 0;

	if (record->type == PERF_RECORD_SAMPLE) {
		sample_totals__add(&counts->samples, record->event, record->time);
		ret = sample__decode(header, record, &sample, &err);
	} else {
		count_type(counts, record->type);
	}
	if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES)
		ret = record__decode(record, &fields, &err);
	if (!ret && record->type == PERF_RECORD_LOST)
		add_up(&counts->lost_records, fields.lost);
	if (!ret && record->type == PERF_RECORD_LOST_SAMPLES) {
		add_up(&counts->lost_samples, fields.lost);
		if (record->event >= 0)
			add_up(&counts->lost_by_event[record->event], fields.lost);
	}
	if (ret && !counts->nr_damaged++)
		counts->damage = err;
}

static void add_type(json_t *summary, const char *name, uint32_t type, uint64_t count)
{
	json_object_set_new(json_object_get(summary, "records"), name, json_count(count));
	json_object_set_new(json_object_get(summary, "record_types"), name, json_integer(type));
}

static void add_counts(json_t *summary, const struct counts *counts)
{
	json_t *attr;
	size_t i;

	json_object_update_new(summary,
			       json_pack("{s{} s{} so so so so so}", "records", "record_types",
					 "compressed_records", json_count(counts->nr_compressed),
					 "unknown_records", json_count(counts->nr_unknown),
					 "damaged_records", json_count(counts->nr_damaged),
					 "lost_records", json_count(counts->lost_records),
					 "lost_samples", json_count(counts->lost_samples)));
	for (uint32_t type = 0; type < RECORD_TYPES_KNOWN; type++)
		if (counts->known[type])
			add_type(summary, record__name(type), type, counts->known[type]);
	for (i = 0; i < counts->nr_unknown_types; i++) {
		char name[32];

		snprintf(name, sizeof(name), "UNKNOWN_%u", counts->unknown[i].type);
		add_type(summary, name, counts->unknown[i].type, counts->unknown[i].count);
	}
	json_array_foreach(json_object_get(summary, "attrs"), i, attr) {
		json_object_set_new(attr, "samples", json_count(counts->samples.by_event[i]));
		json_object_set_new(attr, "lost_samples", json_count(counts->lost_by_event[i]));
	}
	if (counts->samples.last_time) {
		json_object_set_new(summary, "first_time", json_count(counts->samples.first_time));
		json_object_set_new(summary, "last_time", json_count(counts->samples.last_time));
	}
}

static void dump_record(const struct ctl *ctl, const struct header *header,
			const struct record *record, bool first)
{
	autojson json_t *fields = inspect__record(header, record);

	if (ctl->json) {
		fputs(first ? "\n" : ",\n", stdout);
		json_dumpf(fields, stdout, JSON_ENSURE_ASCII);
	} else {
		inspect__print_record(fields);
	}
}

static int count_records(const struct ctl *ctl, struct reader *reader, bool dump,
			 struct counts *counts, struct error *err)
{
	const struct header *header = reader__header(reader);
	struct record record;
	int ret;

	for (bool first = true; (ret = reader__next(reader, &record, err)) > 0; first = false) {
		count_record(counts, header, &record);
		if (dump)
			dump_record(ctl, header, &record, first);
		else if (record.type == PERF_RECORD_SAMPLE)
			reader__skim(reader, &record, &counts->samples);
		if (dump && ferror(stdout))
			return error__errno(err, errno, "cannot write the dump");
	}
	counts->known[PERF_RECORD_SAMPLE] = counts->samples.count;
	if (counts->nr_damaged)
		ctl__notice("warning: %llu records cannot be decoded; the first: %s",
			    (unsigned long long)counts->nr_damaged, counts->damage.cause);
	if (ret == -EBADMSG)
		error__cure(err, "'perfrecd-ctl repair' keeps the records before the damage.");
	return ret;
}

static int report(const struct ctl *ctl, struct reader *reader, bool header_only, bool dump,
		  struct error *err)
{
	autofree struct counts *counts = calloc(1, sizeof(*counts));
	autojson json_t *summary = NULL;
	int ret;

	if (!counts)
		return error__oom(err);
	/* A dump is printed as it is read, since it may be larger than memory. */
	if (dump && ctl->json)
		fputs("{\"dump\": [", stdout);
	ret = header_only ? 0 : count_records(ctl, reader, dump, counts, err);
	print_warnings(reader);
	if (ret && !dump)
		return ret;

	summary = inspect__header(reader);
	if (!summary)
		return error__oom(err);
	if (!header_only)
		add_counts(summary, counts);
	if (dump && ctl->json) {
		fputs("\n],", stdout);
		json_dumpf(summary, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_EMBED);
		puts("}");
	} else if (ctl->json) {
		ctl__print_json(summary);
	} else {
		fputs(dump ? "\n" : "", stdout);
		inspect__print_summary(summary);
	}
	if (ret)
		ctl__print_error(err);
	return !!ret;
}

struct settings {
	bool header_only, dump, time_order;
};

#define FLAG(member) option__set_flag, offsetof(struct settings, member), true

static const struct option_row options[] = {
	{ "--header-only", FLAG(header_only),
	  "read no records; in a pipe, stop where the features end" },
	{ "-D, --dump", FLAG(dump), "print every record with its fields" },
	{ "--time-order", FLAG(time_order), "dump in time order instead of file order" },
	{ 0 },
};

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	CLEANUP(reader__free) struct reader *reader = NULL;
	struct settings given = { 0 };
	int ret = ctl__parse(ctl, &given, argc, argv, err);
	unsigned int flags = READER_EVERY_RECORD | (given.header_only ? READER_HEADER_ONLY : 0) |
			     (given.time_order ? READER_TIME_ORDER : 0);

	if (ret != 1)
		return ret < 0 ? ret : error__usage(err, "inspect takes one PATH, or - for stdin");
	if (given.dump && given.header_only)
		return error__usage(err, "--dump prints the records, which --header-only skips");

	ret = reader__open(argv[0], flags, &reader, err);
	return ret ?: report(ctl, reader, given.header_only, given.dump, err);
}

VERB(inspect, .section = VERB_FILES, .arguments = "[OPTIONS] PATH",
     .summary = "Show the header, events, record counts and loss of any perf.data",
     .notes = "PATH is a file, a directory from perf record --threads, or - for stdin.\n",
     .options = options, .run = run);

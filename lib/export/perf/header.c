// SPDX-License-Identifier: GPL-2.0-only
/* Joins the events and features of the export's sources into one header. */
#include "analyze/query/sample_labels.h"
#include "base/labels.h"
#include "export/perf/merge.h"
#include "perfdata/metric.h"
#include "perfdata/tracing.h"
#include "perfdata/turns.h"

#define ID_FIELDS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)
#define REGISTER_FIELDS (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR)
#define FALLBACK_WORD "# fallback "

/* Whether samples of the two count the same thing, and can be written in one layout. */
static bool is_same_event(const struct merged_event *merged, const struct header_event *event)
{
	const struct perf_event_attr *a = &merged->attr, *b = &event->attr;

	return !strcmp(merged->name, event->name ?: "") && a->type == b->type &&
	       a->config == b->config && a->config1 == b->config1 && a->config2 == b->config2 &&
	       !((a->sample_type ^ b->sample_type) &
		 ~(uint64_t)(ID_FIELDS | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CPU)) &&
	       attr__follows_tasks(a) == attr__follows_tasks(b) &&
	       !((a->read_format ^ b->read_format) &
		 ~(uint64_t)(PERF_FORMAT_ID | PERF_FORMAT_LOST)) &&
	       a->branch_sample_type == b->branch_sample_type &&
	       a->sample_regs_user == b->sample_regs_user &&
	       a->sample_regs_intr == b->sample_regs_intr;
}

/* The leader of an equal group that this file has not used yet; nr_events if there is none. */
static size_t find_group(const struct merge *merge, const struct header_event *events, size_t count)
{
	size_t at = 0;

	for (; at < merge->nr_events; at += merge->events[at].group_size) {
		const struct merged_event *group = &merge->events[at];
		size_t equal = 0;

		if (group->group_size != count || group->last_file == merge->file.number)
			continue;
		while (equal < count && is_same_event(&group[equal], &events[equal]))
			equal++;
		if (equal == count)
			break;
	}
	return at;
}

static int refuse(const struct merge *merge, const char *why, struct error *err)
{
	error__set(err, EINVAL, "%s cannot share a perf.data with %s: %s",
		   merge->file.replayed->chosen->path, merge->first->path, why);
	return error__cure(err, "Export them one at a time, or together as folded, pprof or html.");
}

static int add_group(struct merge *merge, const struct header_event *events, size_t count,
		     const struct header_group *group)
{
	size_t leader = merge->nr_events;

	for (size_t i = 0; i < count; i++) {
		struct merged_event *added = ARRAY_APPEND(merge->events, merge->nr_events);

		if (!added)
			return -ENOMEM;
		*added = (struct merged_event){ events[i].attr, strdup(events[i].name ?: ""),
						.leader = leader, .group_size = count };
		if (!added->name || (group && !i && !(added->group_name = strdup(group->name))))
			return -ENOMEM;
	}
	return 0;
}

static const struct header_group *group_led_by(const struct header *header, size_t event)
{
	for (size_t i = 0; i < header->nr_groups; i++) {
		const struct header_group *group = &header->groups[i];

		if (group->leader == event && group->nr_members &&
		    group->nr_members <= header->nr_events - event)
			return group;
	}
	return NULL;
}

static int adopt(struct merge *merge, size_t index, const struct perf_event_attr *attr,
		 struct error *err)
{
	struct merged_event *merged = &merge->events[index];
	size_t *slot = ARRAY_APPEND(merge->file.events, merge->file.nr_events);

	if (!slot)
		return error__oom(err);
	*slot = index;
	merged->last_file = merge->file.number;
	if (attr->sample_type & PERF_SAMPLE_PERIOD || attr->freq != merged->attr.freq ||
	    attr->sample_period != merged->attr.sample_period)
		merged->attr.sample_type |= PERF_SAMPLE_PERIOD;
	/* No CPU is made up for the samples that have none. */
	if (!(attr->sample_type & PERF_SAMPLE_CPU))
		merged->attr.sample_type &= ~(uint64_t)PERF_SAMPLE_CPU;
	/* A member that earlier files only read may sample in this one. */
	if (!merged->attr.sample_period) {
		merged->attr.sample_period = attr->sample_period;
		merged->attr.freq = attr->freq;
	}
	if (merge->file.number > 1 &&
	    (attr->sample_type ^ merge->events[0].attr.sample_type) & PERF_SAMPLE_TIME)
		return refuse(merge, "only one of them has times in its samples", err);
	return 0;
}

int merge__take_events(struct merge *merge, struct error *err)
{
	const struct header *header = merge->file.replayed->header;
	int ret = 0;

	while (!ret && merge->file.nr_events < header->nr_events) {
		const struct header_event *events = &header->events[merge->file.nr_events];
		const struct header_group *group = group_led_by(header, merge->file.nr_events);
		size_t count = group ? group->nr_members : 1;
		size_t leader = find_group(merge, events, count);

		if (leader + count > MAX_EVENTS)
			return refuse(merge, "there would be too many events", err);
		if (leader == merge->nr_events && add_group(merge, events, count, group))
			return error__oom(err);
		for (size_t i = 0; !ret && i < count; i++)
			ret = adopt(merge, leader + i, &events[i].attr, err);
	}
	return ret;
}

struct tracepoint_name {
	uint64_t id;
	char name[256];
};

static int name_tracepoint(void *context, uint64_t id, const char *system, const char *name)
{
	struct tracepoint_name *wanted = context;

	if (id == wanted->id)
		snprintf(wanted->name, sizeof(wanted->name), "%s:%s", system, name);
	return id == wanted->id;
}

/* Whether every tracepoint of the file in hand has the same name in this tracing data. */
static bool describes_tracepoints(const struct buf *data, const struct header *header,
				  const struct buf *own)
{
	for (size_t i = 0; i < header->nr_events; i++) {
		struct tracepoint_name here = { .id = header->events[i].attr.config }, there = here;

		if (header->events[i].attr.type != PERF_TYPE_TRACEPOINT)
			continue;
		tracing_data__for_each(own, name_tracepoint, &here);
		tracing_data__for_each(data, name_tracepoint, &there);
		if (strcmp(here.name, there.name) != 0)
			return false;
	}
	return true;
}

static int take_tracing_data(struct merge *merge, const struct header *header, struct error *err)
{
	const struct buf *own = header__feature(header, FEATURE_TRACING_DATA);
	const struct buf *kept = header__feature(merge->header, FEATURE_TRACING_DATA);

	if (!own || !own->size)
		return 0;
	if (!kept)
		return header__set_feature(merge->header, FEATURE_TRACING_DATA, own->data,
					   own->size) ?
			       error__oom(err) :
			       0;
	return describes_tracepoints(kept, header, own) ?
		       0 :
		       refuse(merge, "their tracepoints differ, or are numbered differently", err);
}

static int check_registers(struct merge *merge, const struct header *header, struct error *err)
{
	const char *arch = header__text(header, FEATURE_ARCH);
	const char *kept = header__text(merge->header, FEATURE_ARCH);

	for (size_t i = 0; arch && kept && i < header->nr_events; i++)
		if (header->events[i].attr.sample_type & REGISTER_FIELDS && strcmp(arch, kept) != 0)
			return refuse(merge, "it holds the registers of another architecture", err);
	return 0;
}

static int keep_common_labels(struct merge *merge, const struct header *header)
{
	uint64_t before = TAKE(merge->records_labelled, merge->nr_records);
	autobuf struct buf theirs = { 0 }, common = { 0 };
	struct label label, kept;

	if (before == merge->nr_records)
		return 0;
	header__labels(header, &theirs);
	for (const char *set = labels__text(&theirs); labels__next(&set, &label);)
		if (!before || !strcmp(labels__get(labels__text(&merge->labels), label.key, &kept),
				       label.value))
			labels__set(&common, label.key, label.value);
	common = TAKE(merge->labels, common);
	return theirs.failed || merge->labels.failed ? -ENOMEM : 0;
}

static int take_words(struct merge *merge, const struct header *header)
{
	for (const char *word = NULL; (word = header__next_word(header, word));)
		if (!strncmp(word, FALLBACK_WORD, strlen(FALLBACK_WORD)) &&
		    strings__add(&merge->words, word) < 0)
			return -ENOMEM;
	return 0;
}

/* A metric holds for the output if every file defines it, and no filter splits it too finely. */
static int keep_common_metrics(struct merge *merge, const struct header *header)
{
	bool filtered = filter__dimensions(&merge->selection->query->filter);
	struct strings earlier = TAKE(merge->metrics, (struct strings){ 0 });
	struct metric_note note;
	int ret = 0;

	for (const char *word = NULL; ret >= 0 && (word = header__next_word(header, word));)
		if (!strncmp(word, METRIC_NOTE, strlen(METRIC_NOTE)) &&
		    metric_note__read(&note, word + strlen(METRIC_NOTE)) &&
		    (note.level == METRIC_BY_CODE || !filtered) &&
		    merge->metrics.count < MAX_METRICS &&
		    (merge->file.number == 1 || strings__find(&earlier, word) >= 0))
			ret = strings__add(&merge->metrics, word);
	strings__release(&earlier);
	return MIN(ret, 0);
}

static int copy_feature(struct header *to, const struct header *from, unsigned int feature)
{
	const struct buf *bytes = header__feature(from, feature);

	header__drop_feature(to, feature);
	return bytes ? header__set_feature(to, feature, bytes->data, bytes->size) : 0;
}

/* These come from the first file. Those not listed here or below are made anew, or left out. */
static const unsigned int host_features[] = {
	FEATURE_HOSTNAME,     FEATURE_OSRELEASE, FEATURE_VERSION,      FEATURE_ARCH,
	FEATURE_CPUDESC,      FEATURE_CPUID,	 FEATURE_PMU_MAPPINGS, FEATURE_TOTAL_MEM,
	FEATURE_CPU_PMU_CAPS, FEATURE_PMU_CAPS,
};
/* perf indexes these by a sample's CPU, so they come from the file with the most. */
static const unsigned int cpu_features[] = { FEATURE_NRCPUS, FEATURE_CPU_TOPOLOGY,
					     FEATURE_NUMA_TOPOLOGY, FEATURE_CACHE,
					     FEATURE_HYBRID_TOPOLOGY };
/* These come from the first file too, but hold only if every file has them. */
static const unsigned int common_features[] = { FEATURE_BRANCH_STACK, FEATURE_CLOCKID,
						FEATURE_CLOCK_DATA };

static int copy_features(struct header *to, const struct header *from, bool first)
{
	uint32_t cpus = 0, most = 0, online;
	int ret = 0;

	header__nr_cpus(from, &cpus, &online);
	header__nr_cpus(to, &most, &online);
	for (size_t i = 0; !ret && first && i < ARRAY_SIZE(host_features); i++)
		ret = copy_feature(to, from, host_features[i]);
	for (size_t i = 0; !ret && cpus > most && i < ARRAY_SIZE(cpu_features); i++)
		ret = copy_feature(to, from, cpu_features[i]);
	for (size_t i = 0; !ret && i < ARRAY_SIZE(common_features); i++)
		if (first || !header__has(from, common_features[i]))
			ret = copy_feature(to, from, common_features[i]);
	return ret;
}

int merge__take_features(struct merge *merge, struct error *err)
{
	const struct header *header = merge->file.replayed->header;

	if (copy_features(merge->header, header, merge->file.number == 1) ||
	    take_words(merge, header) || keep_common_labels(merge, header) ||
	    keep_common_metrics(merge, header))
		return error__oom(err);
	return check_registers(merge, header, err) ?: take_tracing_data(merge, header, err);
}

/* Each event has one id, at the one place where perf finds it whatever the other fields are. */
static void adapt_attr(struct perf_event_attr *attr, bool alone)
{
	bool needs_id = !alone || attr->sample_type & (ID_FIELDS | PERF_SAMPLE_READ);

	attr->sample_type &= ~(uint64_t)ID_FIELDS;
	attr->sample_type |= needs_id ? PERF_SAMPLE_IDENTIFIER : 0;
	attr->sample_id_all = 1;
	attr->read_format = (attr->read_format & ~(uint64_t)PERF_FORMAT_LOST) | PERF_FORMAT_ID;
	/* The values become sums for each id; with inherit, newer readers split them by thread. */
	if (attr->sample_type & PERF_SAMPLE_READ)
		attr->inherit = 0;
}

/* Each step becomes a sample of its member, with the step as its period. */
static void split_groups(struct merge *merge)
{
	for (size_t i = merge->nr_events; i--;) {
		struct perf_event_attr *attr = &merge->events[i].attr;
		const struct perf_event_attr *leader = &merge->events[merge->events[i].leader].attr;

		if (!(leader->sample_type & PERF_SAMPLE_READ))
			continue;
		attr->sample_type =
			(leader->sample_type & ~(uint64_t)PERF_SAMPLE_READ) | PERF_SAMPLE_PERIOD;
		attr->branch_sample_type = leader->branch_sample_type;
		attr->sample_regs_user = leader->sample_regs_user;
		attr->sample_stack_user = leader->sample_stack_user;
		attr->sample_regs_intr = leader->sample_regs_intr;
	}
}

static size_t number_events(struct merge *merge)
{
	bool all = !merge->selection->query->filter.events.count;
	size_t count = 0;

	for (size_t i = 0; i < merge->nr_events; i++)
		merge->events[merge->events[i].leader].selected |= merge->events[i].selected;
	for (size_t i = 0; i < merge->nr_events; i++)
		merge->events[i].id = all || merge->events[i].selected ? ++count : 0;
	return count;
}

static int add_events(struct merge *merge)
{
	struct header *header = merge->header;
	size_t count = number_events(merge);
	int ret = 0;

	for (size_t i = 0; !ret && i < merge->nr_events; i++) {
		struct merged_event *event = &merge->events[i];

		if (!event->id)
			continue;
		adapt_attr(&event->attr, count == 1);
		ret = header__add_event(header, &event->attr, event->name, &event->id, 1);
		if (!ret && event->group_name)
			ret = header__add_group(header, event->group_name, header->nr_events - 1,
						1);
		else if (!ret && event->leader != i)
			header->groups[header->nr_groups - 1].nr_members++;
	}
	return ret;
}

static int set_cmdline(struct merge *merge)
{
	struct label label;

	for (const char *set = labels__text(&merge->labels); labels__next(&set, &label);) {
		char word[sizeof(LABEL_NOTE) + sizeof(label)];

		snprintf(word, sizeof(word), LABEL_NOTE "%s=%s", label.key, label.value);
		if (strings__add(&merge->words, word) < 0)
			return -ENOMEM;
	}
	for (const struct merged_event *event = merge->events;
	     event < merge->events + merge->nr_events; event++) {
		char word[TURNS_NOTE_MAX];

		if (event->id && event->scaled > event->counted &&
		    strings__add(
			    &merge->words,
			    turns__write_note(word, event->id - 1,
					      (double)event->counted / (double)event->scaled)) < 0)
			return -ENOMEM;
	}
	if (strings__add_all(&merge->words, &merge->metrics))
		return -ENOMEM;
	return header__set_cmdline(merge->header, (const char **)merge->words.items,
				   merge->words.count);
}

/* A file of several hosts must not pass for one of them. */
static int set_hosts(struct merge *merge)
{
	char text[32];

	if (merge->selection->hosts.count < 2)
		return 0;
	snprintf(text, sizeof(text), "%zu hosts", merge->selection->hosts.count);
	return header__set_text(merge->header, FEATURE_HOSTNAME, text);
}

int merge__finish_header(struct merge *merge, struct error *err)
{
	const struct range *range = &merge->sample_times;

	if (merge->form.split_groups)
		split_groups(merge);
	if (add_events(merge) || set_cmdline(merge) || set_hosts(merge) ||
	    header__set_sample_time(merge->header, range->since, range->until) ||
	    tracing_data__stand_in(merge->header) < 0)
		return error__oom(err);
	return 0;
}

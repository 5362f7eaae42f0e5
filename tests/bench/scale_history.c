// SPDX-License-Identifier: GPL-2.0-only
/*
 * scale_history RECORDING FOLDER DAYS END: makes the history of a busy host of 64 CPUs from a
 * recording with {cpu-clock,...}:S. It has DAYS by the hour up to the Unix time END, a midnight,
 * and the last seven of them by the minute too.
 *
 * Sixty minutes are drawn from the recording's stacks, each with a mix of its seconds of its own,
 * and are summed as the summarizer does it. So are their hour, and a day of 24 of those. All the
 * others are copies. It prints the samples of one hour.
 */
#include <inttypes.h>
#include <math.h>

#include "history/growth.h"
#include "history/packing.h"
#include "profile/build.h"
#include "spec/options.h"
#include "summarizer/minutes.h"

#define SAMPLES_A_MINUTE (64 * 99 * 60)
#define PERIOD (SEC / 99)
/* How far one sample's step of the clock is from the period: a timer's jitter, generously. */
#define JITTER (20.0 * USEC)
#define MINUTE (60 * SEC)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define MAX_SECONDS 4096

static struct error err;
static struct history *history;

static void check(int ret)
{
	if (!ret)
		return;
	fprintf(stderr, "scale_history: %s\n", err.cause);
	exit(EXIT_FAILURE);
}

static void *need(void *memory)
{
	check(memory ? 0 : error__oom(&err));
	return memory;
}

static double gaussian(void)
{
	return sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48());
}

static uint64_t poisson(double mean)
{
	double left = drand48(), chance = exp(-mean);
	uint64_t count = 0;

	if (mean > 50)
		return (uint64_t)MAX(0, mean + sqrt(mean) * gaussian() + 0.5);
	while ((left -= chance) > 0 && count < 200)
		chance *= mean / (double)++count;
	return count;
}

/* minute borrows all from the recording but its stacks and weights. */
static void draw(const struct profile *recording, struct profile *minute)
{
	double mix[MAX_SECONDS], total = 0;

	for (size_t i = 0; i < MAX_SECONDS; i++)
		mix[i] = -log(1 - drand48());
	for (size_t i = 0; i < recording->nr_stacks; i++)
		total += mix[recording->stacks[i].key->slot / SEC % MAX_SECONDS] *
			 (double)recording->stacks[i].samples;
	minute->nr_stacks = minute->samples = 0;
	for (size_t i = 0; i < recording->nr_stacks; i++) {
		struct profile_stack stack = recording->stacks[i];
		double share = mix[stack.key->slot / SEC % MAX_SECONDS] / total;
		uint64_t samples = poisson(share * (double)stack.samples * SAMPLES_A_MINUTE);

		if (!samples)
			continue;
		minute->members[0].weights[minute->nr_stacks] =
			samples * PERIOD + (int64_t)(sqrt((double)samples) * JITTER * gaussian());
		/* Each sample stands for a longer time, and so for more of the other events. */
		for (size_t m = 1; m < minute->nr_members; m++)
			minute->members[m].weights[minute->nr_stacks] =
				poisson((double)recording->members[m].weights[i] /
					(double)MAX(recording->members[0].weights[i], 1) *
					(double)(samples * PERIOD));
		minute->samples += stack.samples = samples;
		minute->stacks[minute->nr_stacks++] = stack;
	}
}

static uint64_t add_minutes(const struct profile *recording, uint64_t start)
{
	struct profile *minute =
		need(memcpy(need(malloc(sizeof(*minute))), recording, sizeof(*minute)));
	struct profile_slot slot;
	struct range span;
	uint64_t samples = 0;

	minute->stacks = need(calloc(minute->nr_stacks, sizeof(*minute->stacks)));
	minute->members = need(calloc(minute->nr_members, sizeof(*minute->members)));
	for (size_t m = 0; m < minute->nr_members; m++) {
		minute->members[m] = recording->members[m];
		minute->members[m].weights = need(calloc(minute->nr_stacks, sizeof(uint64_t)));
	}
	minute->slots = &slot;
	minute->covered = &span;
	minute->nr_slots = minute->nr_covered = 1;
	for (slot.start = start; slot.start < start + HOUR; slot.start += MINUTE) {
		draw(recording, minute);
		span = (struct range){ slot.start, slot.start + MINUTE };
		slot.quality = (struct quality){ .counts[QUALITY_RECORDED_TIME] = MINUTE };
		samples += slot.quality.counts[QUALITY_SAMPLES] = minute->samples;
		check(history__add_profile(history, minute, &(struct strings){ 0 }, &err));
	}
	for (size_t m = 0; m < minute->nr_members; m++)
		free(minute->members[m].weights);
	free(minute->members);
	free(minute->stacks);
	free(minute);
	return samples;
}

/* The copy's serials are those of its minutes, counted from the first of all. */
static void copy(const struct history_part *model, uint64_t start, uint64_t first,
		 bool has_children)
{
	struct range span = { start, start + grain__length(model->grain) };
	autosummary struct summary summary = EMPTY_SUMMARY;
	struct database *database = &history->database;
	autobuf struct buf head = { 0 };
	autoreset sqlite3_stmt *insert = database__query(
		database, "INSERT INTO parts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		NUMBERS(model->grain, start, start, span.until, 1000 + (start - first) / MINUTE,
			999 + (span.until - first) / MINUTE, model->grain != GRAIN_DAY,
			has_children, model->thinned, model->bytes),
		&err);

	check(history__load(history, model, 0, &summary, &err));
	summary.nr_spans = 0;
	check(database__explain(
		database, summary__cover(&summary, span) ?: summary__pack_head(&summary, &head),
		&err));
	sqlite3_bind_blob64(insert, 11, head.data, head.size, SQLITE_STATIC);
	check(database__step(database, insert, &err));
	check(database__run(database,
			    "INSERT INTO sums SELECT id + 3 * (?1 - ?2), data FROM sums"
			    " WHERE id BETWEEN 3 * ?2 AND 3 * ?2 + 2",
			    NUMBERS(sqlite3_last_insert_rowid(database->sqlite), model->id), &err));
}

/* Ageing does the same to each old part in turn, when a week and a year would not fit otherwise. */
static void thin_to_fit(struct history_parts *minutes, struct history_part *hour,
			struct history_part *day, uint64_t days)
{
	for (unsigned int level = 1; level <= 2; level++) {
		uint64_t bytes = days * (24 * hour->bytes + day->bytes);

		for (size_t i = 0; i < minutes->count; i++)
			bytes += minutes->items[i].bytes * 7 * 24;
		if (bytes + bytes / 16 < DEFAULT_KEEP_HISTORY)
			return;
		for (size_t i = 0; i < minutes->count + 2; i++) {
			struct history_part *part = i > 1 ? &minutes->items[i - 2] : i ? hour : day;
			struct history_part old = *part;

			part->thinned = level;
			check(history__store_sum(history, &old, 1, part, &err));
		}
	}
}

int main(int argc, char **argv)
{
	struct query query = { .range = RANGE_ALL, .step = SEC };
	struct history_part hour = { .grain = GRAIN_HOUR }, day = { .grain = GRAIN_DAY }, hours[24];
	autoparts struct history_parts minutes = { 0 };
	struct selection *selection;
	struct profile *recording;
	uint64_t end, first;

	if (argc != 5)
		check(error__usage(&err, "usage: scale_history RECORDING FOLDER DAYS END"));
	end = strtoull(argv[4], NULL, 10) * SEC;
	hour.start = day.start = first = end - strtoull(argv[3], NULL, 10) * DAY;
	check(strings__add(&query.sources, argv[1]) ? error__oom(&err) : 0);
	check(selection__new(&query, &selection, &err));
	check(profile__build(selection, SUMMARY_PROFILE_FLAGS, &recording, &err));
	check(history__open(argv[2], true, &history, &err));

	printf("%" PRIu64 "\n", add_minutes(recording, first));
	check(history__settle(history, 0, &err) ?: history__roots(history, &minutes, &err));
	check(history__store_sum(history, minutes.items, minutes.count, &hour, &err));
	for (size_t i = 0; i < ARRAY_SIZE(hours); i++)
		hours[i] = hour;
	check(history__store_sum(history, hours, ARRAY_SIZE(hours), &day, &err));
	thin_to_fit(&minutes, &hour, &day, (end - first) / DAY);

	for (uint64_t at = first; at < end; at += MINUTE) {
		bool recent = at + 7 * DAY >= end;

		if (recent)
			copy(&minutes.items[at / MINUTE % minutes.count], at, first, false);
		if (!(at % HOUR))
			copy(&hour, at, first, recent);
		if (!(at % DAY))
			copy(&day, at, first, true);
		if (!(at % (recent ? DAY : 16 * DAY)))
			check(history__commit(history, &err));
	}
	for (size_t i = 0; i < minutes.count; i++)
		check(history__delete(history, &minutes.items[i], &err));
	check(history__delete(history, &hour, &err) ?: history__delete(history, &day, &err));
	check(database__set(&history->database, SETTING_SERIAL,
			    (int64_t)(999 + (end - first) / MINUTE), &err));
	check(history__commit(history, &err));
	history__close(history);
	profile__free(recording);
	selection__free(selection);
	query__release(&query);
	return 0;
}

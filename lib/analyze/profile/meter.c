// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/profile/meter.h"

#include "base/clock.h"

/* The next tick ends a throttle, though the record of that waits until the task runs again. */
#define LONGEST_TICK (10 * MSEC)
/* In a LOST_SAMPLES record: a BPF filter dropped them on purpose. */
#define MISC_FILTERED (1 << 15)
/* For a sample that has no times, of an event whose share of the PMU its file tells. */
#define NOMINAL_SAMPLE_TIME (10 * MSEC)
#define FALLBACK_PREFIX "# fallback "

/* Counts a span's length, in each slot the part that falls in it. */
static int count_time(struct profile *profile, enum quality_count what, struct range span)
{
	while (range__length(&span)) {
		uint64_t part = range__length(&span);

		if (profile->step)
			part = MIN(part, profile->step - span.since % profile->step);
		if (profile__count(profile, span.since, what, part))
			return -ENOMEM;
		span.since += part;
	}
	return 0;
}

static int end_throttle(struct quality_meter *meter, uint64_t time)
{
	struct range throttle = TAKE(meter->file.throttle, (struct range){ 0 });

	throttle.until = MIN(throttle.until, time);
	meter->file.throttle_depth = 0;
	return count_time(meter->profile, QUALITY_THROTTLED_TIME, throttle);
}

static int begin_throttle(struct quality_meter *meter, uint64_t time)
{
	struct profile *profile = meter->profile;

	if (time > meter->file.throttle.until && end_throttle(meter, time))
		return -ENOMEM;
	if (!meter->file.throttle_depth++)
		meter->file.throttle.since = time;
	meter->file.throttle.until = time + LONGEST_TICK;
	return profile__count(profile, time, QUALITY_THROTTLES, 1);
}

/* Both kinds of record may count the same drops, so the larger sum is taken. */
static int book_losses(struct quality_meter *meter, uint64_t time)
{
	uint64_t lost = MAX(meter->file.lost, meter->file.lost_samples);

	return profile__count(meter->profile, time, QUALITY_LOST,
			      lost - TAKE(meter->file.lost_booked, lost));
}

static int take_loss(struct quality_meter *meter, const struct replay_record *record, uint64_t lost)
{
	const struct chosen_file *chosen = record->file->chosen;
	bool in_ring = record->record->type == PERF_RECORD_LOST;
	struct profile *profile = meter->profile;

	/* Time in which samples were lost was being recorded, so it is no gap. */
	if (record->spread)
		meter->file.sampled =
			range__hull(meter->file.sampled, spread__extent(record->spread));
	if (in_ring && chosen->ours)
		return profile__count(profile, record->wall ?: chosen->span.since,
				      QUALITY_LOST_SIDEBAND, lost);
	if (!record->wall) {
		*(in_ring ? &meter->file.lost : &meter->file.lost_untimed) += lost;
		return 0;
	}
	*(in_ring ? &meter->file.lost : &meter->file.lost_samples) += lost;
	return book_losses(meter, record->slot);
}

static int take_sample(struct quality_meter *meter, const struct replay_record *record)
{
	uint32_t type = record->file->header->events[record->record->event].attr.type;
	uint64_t enabled = record->enabled, running = record->running;
	struct profile *profile = meter->profile;

	if (record->in_range && record->wall)
		meter->file.sampled = range__hull(meter->file.sampled,
						  (struct range){ record->wall, record->wall + 1 });
	if (profile__count(profile, record->slot,
			   replay_record__is_members(record) ? QUALITY_MEMBER_SAMPLES :
							       QUALITY_SAMPLES,
			   record->in_range))
		return -ENOMEM;
	if (!record->sample->time_enabled && record->nr_steps && record->steps->scale > 1) {
		running = NOMINAL_SAMPLE_TIME;
		enabled = (uint64_t)(NOMINAL_SAMPLE_TIME * record->steps->scale);
	}
	/* In perf's files a software event is "not running" while its task is on another CPU. */
	if (!enabled || (!record->file->chosen->ours &&
			 (type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_TRACEPOINT)))
		return 0;
	return profile__count(profile, record->slot, QUALITY_ENABLED_TIME, enabled) ?:
		       profile__count(profile, record->slot, QUALITY_RUNNING_TIME, running);
}

int quality_meter__take(struct quality_meter *meter, const struct replay_record *record,
			struct error *err)
{
	const struct record *raw = record->record;
	struct record_fields fields;
	int ret = 0;

	if (!record->in_range && !(record->sample && record->spread))
		return 0;
	if (record->sample) {
		ret = take_sample(meter, record);
	} else if (raw->type == PERF_RECORD_THROTTLE) {
		ret = begin_throttle(meter, record->wall);
	} else if (raw->type == PERF_RECORD_UNTHROTTLE) {
		if (meter->file.throttle_depth && !--meter->file.throttle_depth)
			ret = end_throttle(meter, record->wall);
	} else if (raw->type == PERF_RECORD_LOST ||
		   (raw->type == PERF_RECORD_LOST_SAMPLES && !(raw->misc & MISC_FILTERED))) {
		if (record__decode(raw, &fields, err))
			return -err->code;
		ret = take_loss(meter, record, fields.lost);
	}
	return ret ? error__oom(err) : 0;
}

static int note_fallbacks(struct profile *profile, const struct header *header)
{
	for (const char *word = NULL; (word = header__next_word(header, word));)
		if (!strncmp(word, FALLBACK_PREFIX, strlen(FALLBACK_PREFIX)) &&
		    profile__add_fallback(profile, word + strlen(FALLBACK_PREFIX)))
			return -ENOMEM;
	return 0;
}

int quality_meter__end_file(struct quality_meter *meter, const struct replay_file *file,
			    struct error *err)
{
	struct range span =
		range__overlap(range__hull(file->chosen->span, meter->file.sampled), *file->asked);
	struct profile *profile = meter->profile;

	/* perf ends a file by counting the same drops again, with no time. */
	if (range__is_all(file->asked))
		meter->file.lost_samples += meter->file.lost_untimed;
	if (note_fallbacks(profile, file->header) || profile__cover(profile, span) ||
	    count_time(profile, QUALITY_RECORDED_TIME, span) || end_throttle(meter, span.until) ||
	    book_losses(meter, span.until - !!span.until))
		return error__oom(err);
	memset(&meter->file, 0, sizeof(meter->file));
	return 0;
}

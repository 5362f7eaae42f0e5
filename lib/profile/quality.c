// SPDX-License-Identifier: GPL-2.0-only
#include "profile/quality.h"

#include "base/clock.h"
#include "profile/timeline.h"

/* The next tick ends a throttle, though the record of that waits until the task runs again. */
#define LONGEST_TICK (10 * MSEC)
/* In a LOST_SAMPLES record: a BPF filter dropped them on purpose. */
#define MISC_FILTERED (1 << 15)
#define FALLBACK_PREFIX "# fallback "

static void end_throttle(struct quality_meter *meter, uint64_t time)
{
	struct range *throttle = &meter->file.throttle;

	throttle->until = MIN(throttle->until, time);
	meter->throttled_time += range__length(throttle);
	*throttle = (struct range){ 0 };
	meter->file.throttle_depth = 0;
}

static void begin_throttle(struct quality_meter *meter, uint64_t time)
{
	struct profile *profile = meter->profile;

	if (time > meter->file.throttle.until)
		end_throttle(meter, time);
	if (!meter->file.throttle_depth++)
		meter->file.throttle.since = time;
	meter->file.throttle.until = time + LONGEST_TICK;
	profile->quality.throttles++;
	if (time)
		profile->timeline.slots[timeline__slot(profile, time)].throttled++;
}

static void take_loss(struct quality_meter *meter, const struct replay_record *record,
		      uint64_t lost)
{
	struct profile *profile = meter->profile;
	bool in_ring = record->record->type == PERF_RECORD_LOST;

	/* Time in which samples were lost was being recorded, so it is no gap. */
	if (record->spread)
		meter->file.sampled =
			range__hull(meter->file.sampled, spread__extent(record->spread));
	if (in_ring && record->file->chosen->ours) {
		profile->quality.lost_sideband += lost;
	} else if (!record->wall) {
		*(in_ring ? &meter->file.lost : &meter->file.lost_untimed) += lost;
	} else {
		*(in_ring ? &meter->file.lost : &meter->file.lost_samples) += lost;
		if (record->spread)
			timeline__spread(profile, TIMELINE_LOST, lost, record->spread,
					 record->file->asked);
		else
			profile->timeline.slots[timeline__slot(profile, record->wall)].lost += lost;
	}
}

static void take_sample(struct quality_meter *meter, const struct replay_record *record)
{
	uint32_t type = record->file->header->events[record->record->event].attr.type;

	meter->profile->quality.samples++;
	if (record->wall)
		meter->file.sampled = range__hull(meter->file.sampled,
						  (struct range){ record->wall, record->wall + 1 });
	/* In perf's files a software event is "not running" while its task is on another CPU. */
	if (record->file->chosen->ours ||
	    (type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT)) {
		meter->enabled_time += record->enabled;
		meter->running_time += record->running;
	}
}

int quality_meter__take(struct quality_meter *meter, const struct replay_record *record,
			struct error *err)
{
	const struct record *raw = record->record;
	struct record_fields fields;

	if (!record->in_range)
		return 0;
	if (record->sample) {
		take_sample(meter, record);
	} else if (raw->type == PERF_RECORD_THROTTLE) {
		begin_throttle(meter, record->wall);
	} else if (raw->type == PERF_RECORD_UNTHROTTLE) {
		if (meter->file.throttle_depth && !--meter->file.throttle_depth)
			end_throttle(meter, record->wall);
	} else if (raw->type == PERF_RECORD_LOST ||
		   (raw->type == PERF_RECORD_LOST_SAMPLES && !(raw->misc & MISC_FILTERED))) {
		if (record__decode(raw, &fields, err))
			return -err->code;
		take_loss(meter, record, fields.lost);
	}
	return 0;
}

static int note_fallbacks(struct profile *profile, const struct header *header)
{
	for (const char *word = NULL; (word = header__next_word(header, word));)
		if (!strncmp(word, FALLBACK_PREFIX, strlen(FALLBACK_PREFIX)) &&
		    strings__add(&profile->fallbacks, word + strlen(FALLBACK_PREFIX)) < 0)
			return -ENOMEM;
	return 0;
}

int quality_meter__end_file(struct quality_meter *meter, const struct replay_file *file,
			    const struct range *asked, struct error *err)
{
	struct range *span = ARRAY_APPEND(meter->spans, meter->nr_spans);
	struct profile *profile = meter->profile;
	uint64_t lost_samples = meter->file.lost_samples;

	if (!span || note_fallbacks(profile, file->header))
		return error__oom(err);
	*span = range__overlap(range__hull(file->chosen->span, meter->file.sampled), *asked);
	meter->recorded_time += range__length(span);
	end_throttle(meter, span->until);

	/* perf ends a file by counting the same drops again, with no time. */
	if (range__is_all(asked))
		lost_samples += meter->file.lost_untimed;
	profile->quality.lost += MAX(meter->file.lost, lost_samples);
	memset(&meter->file, 0, sizeof(meter->file));
	return 0;
}

static int compare_spans(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return (a->since > b->since) - (a->since < b->since);
}

static double share(uint64_t part, uint64_t whole)
{
	return whole ? MIN((double)part / (double)whole, 1) : 0;
}

void quality_meter__finish(struct quality_meter *meter, const struct selection *selection)
{
	struct profile *profile = meter->profile;
	struct profile_quality *quality = &profile->quality;
	uint64_t covered = 0, length;
	struct range asked;

	if (meter->nr_spans)
		qsort(meter->spans, meter->nr_spans, sizeof(*meter->spans), compare_spans);
	for (size_t i = 0; i < meter->nr_spans; i++) {
		struct range fresh = { MAX(meter->spans[i].since, profile->range.until),
				       meter->spans[i].until };

		timeline__cover(profile, fresh);
		covered += range__length(&fresh);
		profile->range = range__hull(profile->range, meter->spans[i]);
	}
	asked = selection__asked(selection, profile->range);
	length = range__length(&asked);

	quality->lost_share = share(quality->lost, quality->lost + quality->samples);
	quality->throttled_share = share(meter->throttled_time, meter->recorded_time);
	quality->multiplexed_share =
		share(meter->enabled_time - MIN(meter->running_time, meter->enabled_time),
		      meter->enabled_time);
	quality->gap_share = profile->has_clock ? share(length - covered, length) : 0;
}

void quality_meter__release(struct quality_meter *meter)
{
	free(TAKE_PTR(meter->spans));
}

// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/query/replay.h"

#include "analyze/query/losses.h"
#include "analyze/query/sample_labels.h"
#include "analyze/query/steps.h"
#include "base/labels.h"

#define RECORDS_BETWEEN_REPORTS 1024

struct replay {
	const struct selection *selection;
	const struct query *query;
	const struct observer *observer;
	const struct replay_ops *ops;
	void *context;
	struct interner texts;
	uint64_t bytes_done;
	unsigned int filtered; /* a bit for each dimension */
	struct {
		const char *value; /* the last that met the filter */
		bool passes;
	} judged[NR_KEY_DIMENSIONS];
	struct step cut_steps[MAX_STEPS];

	/* Of the file in hand. */
	struct replay_file file;
	struct machine machine;
	struct labeller labeller;
	struct stepper stepper;
	uint64_t seen_until;
	uint8_t loss[RECORD_MAX_SIZE]; /* a record whose count has been cut to the range */

	/* The last record played, which tells a snapshot where its predecessor really ended. */
	size_t last_number;
	uint64_t last_time;

	struct replay_outcome outcome;
	const char *last_comm;
};

const char *replay__labels(const struct replay_record *record)
{
	const struct label_source source = { record->file->header, record->values[DIM_CGROUP],
					     record->cgroup_labels,
					     record->thread->leader->program };

	return labeller__labels(record->file->labeller, &source);
}

static int judge_labels(struct replay *replay, struct replay_record *out)
{
	const struct filter *filter = &replay->query->filter;
	const char *set = replay__labels(out);
	char pair[sizeof(struct label)];
	struct label label;

	if (!set)
		return -ENOMEM;
	if (TAKE(replay->judged[DIM_LABELS].value, set) != set) {
		replay->judged[DIM_LABELS].passes =
			filter__has_but(filter, DIM_LABELS, set, WAIT_LABEL "=");
		while (!replay->outcome.nr_selected &&
		       replay->outcome.labels.count < MAX_NAMES_OFFERED &&
		       labels__next(&set, &label)) {
			snprintf(pair, sizeof(pair), "%s=%s", label.key, label.value);
			if (strings__add(&replay->outcome.labels, pair) < 0)
				return -ENOMEM;
		}
	}
	replay->outcome.labels_judged = true;
	out->selected = replay->judged[DIM_LABELS].passes;
	return 0;
}

static int judge(struct replay *replay, struct replay_record *out)
{
	const char *comm = out->values[DIM_COMM];

	replay->outcome.nr_samples++;
	if (!replay->outcome.nr_selected && out->wall)
		replay->outcome.sampled = range__hull(replay->outcome.sampled,
						      (struct range){ out->wall, out->wall + 1 });
	if (!out->in_range && !out->spread && !out->note)
		return 0;
	replay->outcome.nr_in_range += out->in_range || out->note;
	replay->outcome.nr_with_cgroup += !!out->values[DIM_CGROUP];

	for (size_t i = 0; i < out->nr_steps; i++)
		out->selected |= out->steps[i].selected;
	for (int id = 0; replay->filtered >> id && id < NR_KEY_DIMENSIONS; id++) {
		const char *value = out->values[id];

		if (id == DIM_LABELS || !(replay->filtered & 1 << id))
			continue;
		if (TAKE(replay->judged[id].value, value) != value)
			replay->judged[id].passes = filter__has(&replay->query->filter, id, value);
		out->selected &= replay->judged[id].passes;
	}
	if (out->selected && replay->filtered & 1 << DIM_LABELS && judge_labels(replay, out))
		return -ENOMEM;
	replay->outcome.nr_selected += out->selected;

	if (replay->outcome.nr_selected || replay->outcome.comms.count == MAX_NAMES_OFFERED ||
	    TAKE(replay->last_comm, comm) == comm)
		return 0;
	return MIN(strings__add(&replay->outcome.comms, comm), 0);
}

static const struct spread *find_spread(const struct replay *replay, const struct record *record,
					int32_t tid)
{
	return record->time > replay->seen_until ?
		       spreads__find(&replay->file.chosen->spreads, record->time,
				     MAX(record->event, 0), tid) :
		       NULL;
}

static size_t offset_of_lost(const struct record *record)
{
	return RECORD_HEAD + (record->type == PERF_RECORD_LOST ? sizeof(uint64_t) : 0);
}

static void spread_loss(struct replay *replay, struct replay_record *out)
{
	size_t at = offset_of_lost(out->record);
	uint64_t lost;

	if (out->record->size < at + sizeof(lost))
		return;
	memcpy(&lost, out->record->data + at, sizeof(lost));
	out->spread = find_spread(replay, out->record, SPREAD_OF_LOSS);
	if (out->spread) {
		lost = spread__part(out->spread, lost, &replay->query->range);
		out->in_range = lost;
	}
	replay->outcome.nr_lost += out->in_range ? lost : 0;
}

/* Cuts the counts of a record that has a spread to out.part. */
static int deliver_part(struct replay *replay, struct replay_record out, struct error *err)
{
	struct record record = *out.record;
	size_t at = offset_of_lost(&record);
	uint64_t lost;

	if (out.sample) {
		for (size_t i = 0; i < out.nr_steps; i++) {
			replay->cut_steps[i] = out.steps[i];
			replay->cut_steps[i].value =
				spread__part(out.spread, out.steps[i].value, &out.part);
		}
		out.steps = replay->cut_steps;
		out.enabled = spread__part(out.spread, out.enabled, &out.part);
		out.running = spread__part(out.spread, out.running, &out.part);
		out.in_range &= out.wall >= out.part.since && out.wall < out.part.until;
		if (!out.in_range && !spread__touches(out.spread, &out.part))
			return 0;
	} else {
		memcpy(&lost, record.data + at, sizeof(lost));
		lost = spread__part(out.spread, lost, &out.part);
		out.in_range = lost;
		record.data = memcpy(replay->loss, record.data, record.size);
		memcpy(replay->loss + at, &lost, sizeof(lost));
		out.record = &record;
	}
	return replay->ops->record(replay->context, &out, err);
}

static int deliver(struct replay *replay, struct replay_record *out, struct error *err)
{
	uint64_t step = replay->query->step;
	struct range extent;
	int ret = 0;

	out->part = replay->query->range;
	if (!out->spread) {
		out->slot = step ? out->wall - out->wall % step : 0;
		return replay->ops->record(replay->context, out, err);
	}
	if (!step)
		return deliver_part(replay, *out, err);
	extent = range__overlap(spread__extent(out->spread), out->part);
	for (out->slot = extent.since - extent.since % step;
	     !ret && range__length(&extent) && out->slot < extent.until; out->slot += step) {
		out->part = range__overlap((struct range){ out->slot, out->slot + step },
					   replay->query->range);
		ret = deliver_part(replay, *out, err);
	}
	return ret;
}

/* The time of the last record that has a part in the range, though it may lie beyond it. */
static uint64_t last_spread(const struct chosen_file *chosen, const struct range *range)
{
	for (size_t i = chosen->spreads.count; i-- > 0;)
		if (spread__touches(&chosen->spreads.items[i], range))
			return chosen->spreads.items[i].time;
	return 0;
}

static int take_sample(struct replay *replay, struct replay_record *out, struct sample *sample,
		       struct error *err)
{
	int ret = sample__decode(replay->file.header, out->record, sample, err);

	if (ret)
		return ret;
	out->sample = sample;
	out->thread = machine__task(&replay->machine, sample->pid, sample->tid);
	if (!out->thread || stepper__take(&replay->stepper, &replay->query->filter, out))
		return error__oom(err);
	if (sample->raw.size == sizeof(*out->note) && out->wall < replay->query->range.until &&
	    !strcmp(replay->file.header->events[out->record->event].name, HELD_EVENT))
		out->note = (const struct held_note *)sample->raw.data;
	else if (replay->file.chosen->spreads.count)
		out->spread = find_spread(replay, out->record, sample->tid);
	if (out->spread && !spread__touches(out->spread, &replay->query->range))
		out->spread = NULL;
	out->values[DIM_HOST] = replay->file.chosen->host;
	out->values[DIM_PID] = sample->pid == -1 ? "-1" : out->thread->leader->id;
	out->values[DIM_TID] = out->thread->id;
	out->values[DIM_COMM] =
		out->unsampled && sample->tid < 0 ? UNSAMPLED_NAME : out->thread->comm;
	if (sample->fields & PERF_SAMPLE_CGROUP) {
		const struct known_cgroup *cgroup =
			machine__cgroup(&replay->machine, sample->cgroup);

		if (!cgroup)
			return error__oom(err);
		out->values[DIM_CGROUP] = cgroup->path;
		out->cgroup_labels = cgroup->labels;
	}
	return judge(replay, out) ? error__oom(err) : 0;
}

static int play_records(struct replay *replay, struct reader *reader, struct error *err)
{
	const struct chosen_file *chosen = replay->file.chosen;
	const struct range *range = &replay->query->range;
	uint64_t needed_until = last_spread(chosen, range);
	struct record record;
	struct sample sample;
	int ret;

	for (uint64_t count = 0; (ret = reader__next(reader, &record, err)) > 0; count++) {
		struct replay_record out = { .file = &replay->file, .record = &record };

		out.wall = record.time ? record.time + chosen->wall_offset : 0;
		if (record.time > chosen->part_until ||
		    (chosen->sorted && out.wall >= range->until && record.time > needed_until))
			return 0;
		out.in_range =
			!record.time || (out.wall >= range->since && out.wall < range->until &&
					 record.time > replay->seen_until);
		replay->last_time = record.time ?: replay->last_time;

		if (losses__is_loss(chosen, &record))
			spread_loss(replay, &out);
		if (record.type != PERF_RECORD_SAMPLE)
			ret = machine__apply(&replay->machine, &record, err);
		else if (record.event >= 0)
			ret = take_sample(replay, &out, &sample, err);
		else
			continue;
		if (ret)
			break;
		if (out.wall >= range->until && record.time <= needed_until) {
			out.wall = range->until - 1;
			record.time = out.wall - chosen->wall_offset;
		}

		ret = deliver(replay, &out, err);
		if (!ret && count % RECORDS_BETWEEN_REPORTS == 0)
			ret = observer__progress(replay->observer, REPLAY_DOING,
						 replay->bytes_done +
							 MIN(record.offset, chosen->size),
						 replay->selection->size, err);
		if (ret)
			return ret;
	}
	if (!ret || ret == -ENOMEM)
		return ret;
	observer__notice(replay->observer, "%s; the rest of the file is left out", err->cause);
	replay->outcome.damaged = true;
	return 0;
}

static int play_file(struct replay *replay, const struct chosen_file *chosen, struct error *err)
{
	CLEANUP(reader__free) struct reader *reader = NULL;
	const struct replay_ops *ops = replay->ops;
	const struct reader_status *status;
	int ret = chosen_file__open(chosen, chosen->sorted ? 0 : READER_TIME_ORDER, &reader, err);

	if (ret == -ENOMEM)
		return ret;
	if (ret) {
		observer__notice(replay->observer, "left out: %s", err->cause);
		replay->outcome.damaged = true;
		return 0;
	}
	replay->file = (struct replay_file){ chosen, reader__header(reader), &replay->query->range,
					     &replay->machine, &replay->labeller };
	replay->seen_until = chosen->seen_until;
	if (chosen->seen_until && chosen->follows_on && chosen->number == replay->last_number + 1)
		replay->seen_until = MAX(chosen->seen_until, replay->last_time);
	replay->last_number = chosen->number;
	replay->last_time = 0;

	ret = ops->begin(replay->context, &replay->file, err);
	ret = ret ?: play_records(replay, reader, err);
	ret = ret ?: ops->end(replay->context, &replay->file, err);
	stepper__release(&replay->stepper);
	machine__release(&replay->machine);
	labeller__release(&replay->labeller);

	/* A file that is being written may well end in half a record. */
	status = reader__status(reader);
	if (!ret && status->fault.code && !(chosen->sorted && status->mode == READER_PIPE))
		observer__notice(replay->observer, "%s", status->fault.cause);
	return ret;
}

int replay__play(const struct selection *selection, const struct replay_span *span,
		 const struct replay_ops *ops, void *context, struct replay_outcome *outcome,
		 struct error *err)
{
	autofree struct replay *replay = calloc(1, sizeof(*replay));
	int ret = 0;

	if (!replay)
		return error__oom(err);
	replay->selection = selection;
	replay->query = selection->query;
	replay->filtered = filter__dimensions(&selection->query->filter);
	replay->observer = &span->observer;
	replay->ops = ops;
	replay->context = context;
	replay->machine.texts = replay->labeller.texts = &replay->texts;

	for (size_t i = span->first; !ret && i < span->end; i++) {
		ret = play_file(replay, &selection->files[i], err);
		replay->bytes_done += selection->files[i].size;
	}
	*outcome = replay->outcome;
	interner__release(&replay->texts);
	return ret;
}

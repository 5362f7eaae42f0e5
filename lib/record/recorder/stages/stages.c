// SPDX-License-Identifier: GPL-2.0-only
#include "record/recorder/stages/stages.h"

#include <poll.h>

extern const struct stage_type unwind_stage, runtime_stage, wait_stage;

static const struct stage_type *const table[] = {
	&unwind_stage,
	&runtime_stage,
	&wait_stage,
};

_Static_assert(ARRAY_SIZE(table) <= MAX_STAGES, "MAX_STAGES is too small");

/* Gives each open stage that has the operation, as "stage". */
#define FOR_EACH_WITH(operation, stages)                      \
	for (const struct open_stage *stage = (stages)->list; \
	     stage < (stages)->list + (stages)->nr; stage++)  \
		if (stage->type->operation)

int stages__open(struct stages *stages, const struct stage_config *config, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		void *state = NULL;
		int ret = table[i]->open(&state, config, err);

		if (ret)
			return ret;
		if (state)
			stages->list[stages->nr++] = (struct open_stage){ table[i], state };
	}
	return 0;
}

void stages__close(struct stages *stages)
{
	while (stages->nr) {
		const struct open_stage *stage = &stages->list[--stages->nr];

		stage->type->close(stage->state);
	}
}

int stages__program(const struct stages *stages)
{
	FOR_EACH_WITH(program, stages)
		return stage->type->program(stage->state);
	return -1;
}

void stages__start(const struct stages *stages, const struct capture *capture)
{
	FOR_EACH_WITH(start, stages)
		stage->type->start(stage->state, capture);
}

void stages__add_pollfds(const struct stages *stages, struct buf *pollfds)
{
	FOR_EACH_WITH(fd, stages)
		buf__add(pollfds, &(struct pollfd){ stage->type->fd(stage->state), POLLIN, 0 },
			 sizeof(struct pollfd));
}

void stages__begin_pass(const struct stages *stages, const struct pass *pass)
{
	FOR_EACH_WITH(begin_pass, stages)
		stage->type->begin_pass(stage->state, pass);
}

void stages__peek(const struct stages *stages, const struct ring_record *record)
{
	FOR_EACH_WITH(peek, stages)
		stage->type->peek(stage->state, record);
}

int stages__divert(const struct stages *stages, const struct ring_record *record,
		   struct made_records *made)
{
	FOR_EACH_WITH(divert, stages)
		return stage->type->divert(stage->state, record, made);
	return 0;
}

int stages__end_pass(const struct stages *stages, const struct pass *pass,
		     struct made_records *made)
{
	FOR_EACH_WITH(end_pass, stages)
		return stage->type->end_pass(stage->state, pass, made);
	return 0;
}

int stages__sample(const struct stages *stages, struct staged_sample *sample)
{
	int ret = 0;

	for (size_t i = stages->nr; i-- > 0;)
		if (stages->list[i].type->prepare)
			stages->list[i].type->prepare(stages->list[i].state, sample);
	FOR_EACH_WITH(sample, stages)
		ret = ret ?: stage->type->sample(stage->state, sample);
	return ret;
}

void stages__written(const struct stages *stages, const struct staged_sample *sample)
{
	FOR_EACH_WITH(written, stages)
		stage->type->written(stage->state, sample);
}

void stages__flush(const struct stages *stages)
{
	FOR_EACH_WITH(flush, stages)
		stage->type->flush(stage->state);
}

void stages__add_status(const struct stages *stages, json_t *status)
{
	FOR_EACH_WITH(status, stages)
		json_object_set_new(status, stage->type->status_key,
				    stage->type->status(stage->state));
}

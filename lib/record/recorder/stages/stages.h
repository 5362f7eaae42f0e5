/* SPDX-License-Identifier: GPL-2.0-only */
/* The stages that a session has open. Each call goes to them in the order of the table. */
#pragma once

#include "record/recorder/stages/stage.h"

#define MAX_STAGES 4

struct open_stage {
	const struct stage_type *type;
	void *state;
};

/* It starts zeroed. */
struct stages {
	struct open_stage list[MAX_STAGES];
	size_t nr;
};

int stages__open(struct stages *stages, const struct stage_config *config, struct error *err);
void stages__close(struct stages *stages);

int stages__program(const struct stages *stages);
void stages__start(const struct stages *stages, const struct capture *capture);
/* Appends a struct pollfd for each that awaits something. */
void stages__add_pollfds(const struct stages *stages, struct buf *pollfds);
void stages__begin_pass(const struct stages *stages, const struct pass *pass);
void stages__peek(const struct stages *stages, const struct ring_record *record);
int stages__divert(const struct stages *stages, const struct ring_record *record,
		   struct made_records *made);
int stages__end_pass(const struct stages *stages, const struct pass *pass,
		     struct made_records *made);
/* Stops at the first stage that does not return 0. */
int stages__sample(const struct stages *stages, struct staged_sample *sample);
void stages__written(const struct stages *stages, const struct staged_sample *sample);
void stages__flush(const struct stages *stages);
void stages__add_status(const struct stages *stages, json_t *status);

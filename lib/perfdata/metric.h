/* SPDX-License-Identifier: GPL-2.0-only */
/* How a file defines a metric: by a word of its command line. */
#pragma once

#include "perfdata/formula.h"

#define METRIC_NOTE "# metric "
/* The one name in a formula that is no event. */
#define DURATION_NAME "duration_time"
/* In one answer. */
#define MAX_METRICS 1024

/* How finely a metric can be split and still be true. */
enum metric_level {
	METRIC_BY_CODE,	  /* each of its events takes its own samples */
	METRIC_BY_THREAD, /* some are only read, but each thread has its own counters */
	METRIC_AS_WHOLE,
	NR_METRIC_LEVELS
};

extern const char *const metric_level_names[NR_METRIC_LEVELS];

struct metric_note {
	char name[96];
	char cpu[48];  /* whose formula it is: a model, or one kind of a hybrid CPU's cores */
	char unit[48]; /* may be empty */
	enum metric_level level;
	const char *formula; /* borrowed */
};

/* These two deal with what follows METRIC_NOTE. */
void metric_note__write(const struct metric_note *note, struct buf *out);
bool metric_note__read(struct metric_note *note, const char *text);

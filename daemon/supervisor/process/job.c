// SPDX-License-Identifier: GPL-2.0-only
/* Work that may wait for the disk, done in a child. */
#include "supervisor/process/job.h"

#include <stdlib.h>

#include "base/channel.h"
#include "supervisor/process/child.h"

struct job {
	job_work *work;
	job_done *done;
	void *context;
	json_t *outcome;
};

static int run(void *context, int channel)
{
	struct job *job = context;
	autojson json_t *outcome = json_pack("{s{}}", "result");
	struct error err;

	if (!outcome)
		return -ENOMEM;
	if (job->work(job->context, json_object_get(outcome, "result"), &err))
		json_object_set_new(outcome, "error", json__from_error(&err));
	return channel__send(channel, outcome);
}

static void keep_outcome(void *context, json_t *message)
{
	struct job *job = context;

	json_decref(job->outcome);
	job->outcome = json_incref(message);
}

static void finish(void *context, const struct error *why)
{
	struct job *job = context;
	struct error err;

	if (json_object_get(job->outcome, "error")) {
		json__to_error(json_object_get(job->outcome, "error"), &err);
		why = &err;
	}
	job->done(job->context, json_object_get(job->outcome, "result"), why);
	json_decref(job->outcome);
	free(job);
}

pid_t job__run(job_work *work, job_done *done, enum role role, void *context)
{
	static const struct child_ops ops = { "perfrecd-job", run, keep_outcome, finish };
	struct job *job = malloc(sizeof(*job));
	struct child *child;
	struct error err;

	if (!job) {
		error__oom(&err);
		done(context, NULL, &err);
		return 0;
	}
	*job = (struct job){ work, done, context, NULL };
	if (!child__spawn(&child, &ops, role, job, &err))
		return child__pid(child);
	finish(job, &err);
	return 0;
}

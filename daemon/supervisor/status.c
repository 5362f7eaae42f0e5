// SPDX-License-Identifier: GPL-2.0-only
#include "supervisor/status.h"

#include <string.h>

#include "base/clock.h"
#include "supervisor/session.h"
#include "supervisor/summaries.h"

static void set_count(json_t *object, const char *key, uint64_t value)
{
	json_object_set_new(object, key, json_integer((json_int_t)MIN(value, INT64_MAX)));
}

static void add_count(json_t *sum, const json_t *earlier, const char *key)
{
	if (json_object_get(earlier, key))
		set_count(sum, key, json__count(sum, key) + json__count(earlier, key));
}

static void add_by_event(json_t *sum, const json_t *earlier, const char *key)
{
	json_t *counts = json_object_get(earlier, key), *count;
	const char *event;

	json_object_foreach(counts, event, count)
		add_count(json_object_get(sum, key), counts, event);
}

static void add_group(json_t *sum, const json_t *earlier)
{
	static const char *const keys[] = { "samples",	 "lost",	 "surplus",
					    "throttled", "time_enabled", "time_running" };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		add_count(sum, earlier, keys[i]);
	add_by_event(sum, earlier, "counts");
	add_by_event(sum, earlier, "member_samples");
	if (json__count(sum, "time_enabled"))
		json_object_set_new(sum, "counted_share",
				    json_real((double)json__count(sum, "time_running") /
					      (double)json__count(sum, "time_enabled")));
}

json_t *status__add(const json_t *earlier, const json_t *later)
{
	json_t *sum = json_deep_copy(later ? later : earlier), *group;
	size_t i;

	if (!earlier || !later)
		return sum;
	add_count(sum, earlier, "lost_sideband");
	add_count(sum, earlier, "not_recorded_ns");
	json_array_foreach(json_object_get(sum, "groups"), i, group) {
		const json_t *before = json_array_get(json_object_get(earlier, "groups"), i);

		/* After a reboot, other hardware may have given the group another leader. */
		if (!strcmp(json__string(before, "leader"), json__string(group, "leader")))
			add_group(group, before);
	}
	return sum;
}

static const char *state_of(const struct session *session)
{
	if (session->wish == WISH_STOP)
		return session->worker ? "stopping" : "stopped";
	if (!session->worker)
		return session->error.code ? "failed" : "stopped";
	if (session->state != SESSION_RUNNING && session->state != SESSION_ENDING)
		return "starting";
	/* A worker whose target has exited says so before it has sealed its last file. */
	if (!strcmp(json__string(session->latest, "state"), "stopped"))
		return "stopping";
	return json__string(session->latest, "state");
}

static void set_text(json_t *status, const char *key, const char *text)
{
	if (*text)
		json_object_set_new(status, key, json__text(text));
}

static void add_own_facts(json_t *status, const struct session *session)
{
	set_text(status, "name", session->name);
	set_text(status, "state", state_of(session));
	set_text(status, "directory", session->directory);
	set_text(status, "origin", session->origin == ORIGIN_CLIENT ? "client" : "config");
	set_text(status, "reason", session->reason);
	json_object_set(status, "options", session->words);
	if (session->command)
		json_object_set(status, "command", session->command);
	if (json_object_get(session->identity, "command"))
		set_count(status, "command_pid",
			  json__count(json_object_get(session->identity, "command"), "pid"));
	set_count(status, "started", session->started_at / SEC);
	if (session->ends_at)
		set_count(status, "ends", session->ends_at / SEC);
	set_count(status, "restarts", session->restarts);
	if (session->error.code) {
		set_text(status, "error", session->error.cause);
		set_text(status, "cure", session->error.cure);
	}
	if (session->options)
		json_object_set_new(status, "warning",
				    config__warning(&session->options->ignored_limits));
	if (session->worker)
		set_count(status, "worker_pid", session->worker->pid);
}

json_t *status__of(struct session *session, bool recount)
{
	autojson json_t *counts = status__add(session->carried, session->latest);
	json_t *status = json_pack("{ss ss si si s[] s[] si}", "name", "", "state", "", "files", 0,
				   "bytes", 0, "groups", "fallbacks", "lost_sideband", 0);

	json_object_update(status, counts);
	if (!session->latest) {
		json_object_del(status, "open_file");
		json_object_del(status, "disk");
		json_object_del(status, "seal_overdue");
	}
	if (recount || !counts) {
		const struct file_counts *files = session__count_files(session);

		set_count(status, "files", files->files);
		set_count(status, "bytes", files->bytes);
		set_count(status, "last_sealed", files->last_sealed / SEC);
	}
	add_own_facts(status, session);
	json_object_set_new(status, "history", summaries__status(session));
	return status;
}

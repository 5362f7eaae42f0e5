// SPDX-License-Identifier: GPL-2.0-only
/* The daemon's status in Prometheus's text format. */
#include "metrics/page.h"

#include <string.h>

#include "base/cleanup.h"
#include "config/companion_config.h"

enum {
	MAX_LABELS = 5
};

struct page {
	struct buf *out;
	time_t now;
	const struct metric *metric;
	bool announced;
	struct metric_label {
		const char *name, *value;
	} labels[MAX_LABELS];
	size_t nr_labels;
};

/* Writes the current metric's lines for one object of the status. */
typedef void writer(struct page *page, const json_t *object);

/* Where in the status a metric's objects are. */
struct scope {
	writer *walk;	    /* finds them, and labels them */
	const char *member; /* if set, they are one step further down */
};

struct metric {
	const char *name; /* a counter's ends in _total */
	const struct scope *scope;
	writer *write;
	const char *key;
	const char *help;
};

static void add_escaped(struct buf *out, const char *text)
{
	for (; *text; text++) {
		if (strchr("\\\"\n", *text))
			buf__add(out, "\\", 1);
		buf__add(out, *text == '\n' ? "n" : text, 1);
	}
}

static void begin_line(struct page *page)
{
	const struct metric *metric = page->metric;
	const char *suffix = strrchr(metric->name, '_');

	if (!TAKE(page->announced, true))
		buf__printf(page->out, "# HELP perfrecd_%s %s\n# TYPE perfrecd_%s %s\n",
			    metric->name, metric->help, metric->name,
			    suffix && !strcmp(suffix, "_total") ? "counter" : "gauge");
	buf__printf(page->out, "perfrecd_%s", metric->name);
	for (size_t i = 0; i < page->nr_labels; i++) {
		buf__printf(page->out, "%c%s=\"", i ? ',' : '{', page->labels[i].name);
		add_escaped(page->out, page->labels[i].value);
		buf__printf(page->out, "\"%s", i + 1 < page->nr_labels ? "" : "}");
	}
}

static void put(struct page *page, json_int_t value)
{
	begin_line(page);
	buf__printf(page->out, " %" JSON_INTEGER_FORMAT "\n", value);
}

static void push_label(struct page *page, const char *name, const char *value)
{
	page->labels[page->nr_labels++] = (struct metric_label){ name, value };
}

static void put_labelled(struct page *page, const char *name, const char *text, json_int_t value)
{
	push_label(page, name, text);
	put(page, value);
	page->nr_labels--;
}

static const json_t *value_in(const struct page *page, const json_t *object)
{
	return json_object_get(object, page->metric->key);
}

/* What the status does not know has no line, since a zero would be a claim. */
static void number(struct page *page, const json_t *object)
{
	const json_t *value = value_in(page, object);

	if (json_is_integer(value)) {
		put(page, json_integer_value(value));
	} else if (json_is_real(value)) {
		begin_line(page);
		buf__printf(page->out, " %.15g\n", json_real_value(value));
	}
}

/* 1 for true, or for a text such as an error's. */
static void flag(struct page *page, const json_t *object)
{
	const json_t *value = value_in(page, object);

	put(page, json_is_true(value) || json_string_length(value));
}

static void text_as_label(struct page *page, const json_t *object)
{
	put_labelled(page, page->metric->key, json__string(object, page->metric->key), 1);
}

static void age(struct page *page, const json_t *object)
{
	json_int_t then = json_integer_value(value_in(page, object));

	if (then > 0)
		put(page, MAX(page->now - then, 0));
}

static void states(struct page *page, const json_t *session)
{
	static const char *const names[] = { "starting", "recording", "paused",
					     "failed",	 "stopping",  "stopped" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		put_labelled(page, "state", names[i],
			     !strcmp(json__string(session, "state"), names[i]));
}

static void counts(struct page *page, const json_t *group)
{
	const char *event;
	json_t *count;

	json_object_foreach((json_t *)value_in(page, group), event, count)
		put_labelled(page, "event", event, json_integer_value(count));
}

static void by_cause(struct page *page, const json_t *stacks)
{
	const char *cause;
	json_t *count;

	json_object_foreach((json_t *)value_in(page, stacks), cause, count)
		put_labelled(page, "cause", cause, json_integer_value(count));
}

static void cause_and_cure(struct page *page, const json_t *stacks)
{
	if (!value_in(page, stacks))
		return;
	push_label(page, "cause", json__string(stacks, page->metric->key));
	put_labelled(page, "cure", json__string(stacks, "cure"), 1);
	page->nr_labels--;
}

/* One feature may be wanting for several events, and a series may have only one line. */
static void fallbacks(struct page *page, const json_t *session)
{
	autojson json_t *tally = json_object();
	const char *feature;
	json_t *each;
	size_t i;

	json_array_foreach(value_in(page, session), i, each) {
		feature = json__string(each, "feature");
		json_object_set_new(tally, feature,
				    json_integer((json_int_t)json__count(tally, feature) + 1));
	}
	json_object_foreach(tally, feature, each)
		put_labelled(page, "feature", feature, json_integer_value(each));
}

static void answered(struct page *page, const json_t *status)
{
	put(page, status != NULL);
}

static void write_object(struct page *page, const json_t *object)
{
	const char *member = page->metric->scope->member;

	object = member ? json_object_get(object, member) : object;
	if (object)
		page->metric->write(page, object);
}

static void each_push(struct page *page, const json_t *status)
{
	for (size_t i = DESTINATION_S3 + 1; i < NR_DESTINATIONS; i++) {
		push_label(page, "to", companion_sections[i].name);
		write_object(page, json_object_get(status, companion_sections[i].name));
		page->nr_labels--;
	}
}

static void each_session(struct page *page, const json_t *status)
{
	const json_t *session;
	size_t i;

	json_array_foreach(json_object_get(status, "sessions"), i, session) {
		push_label(page, "session", json__string(session, "name"));
		write_object(page, session);
		page->nr_labels--;
	}
}

/* Two groups may have the same leader, so each also has its place in the session. */
static void each_group(struct page *page, const json_t *status)
{
	const json_t *session, *group;
	char place[24];
	size_t i, k;

	json_array_foreach(json_object_get(status, "sessions"), i, session) {
		json_array_foreach(json_object_get(session, "groups"), k, group) {
			snprintf(place, sizeof(place), "%zu", k);
			push_label(page, "session", json__string(session, "name"));
			push_label(page, "group", place);
			push_label(page, "leader", json__string(group, "leader"));
			write_object(page, group);
			page->nr_labels = 0;
		}
	}
}

static void push_service(struct page *page, const char *unit, const json_t *labels)
{
	static const char *const of_pods[] = { "namespace", "workload" };

	push_label(page, "unit", labels ? json__string(labels, "unit") : unit);
	for (size_t i = 0; i < ARRAY_SIZE(of_pods); i++)
		if (json_object_get(labels, of_pods[i]))
			push_label(page, of_pods[i], json__string(labels, of_pods[i]));
}

static void each_service(struct page *page, const json_t *status)
{
	const json_t *session;
	const char *unit;
	json_t *service;
	size_t i;

	json_array_foreach(json_object_get(status, "sessions"), i, session) {
		json_object_foreach(json_object_get(session, "services"), unit, service) {
			push_label(page, "session", json__string(session, "name"));
			push_service(page, unit, json_object_get(service, "labels"));
			write_object(page, service);
			page->nr_labels = 0;
		}
	}
}

static const struct scope in_any_case = { answered, NULL };
static const struct scope in_daemon = { write_object, NULL };
static const struct scope in_resource_usage = { write_object, "footprint" };
static const struct scope in_upload = { write_object, "upload" };
static const struct scope in_pushes = { each_push, NULL };
static const struct scope in_groups = { each_group, NULL };
static const struct scope in_services = { each_service, NULL };
static const struct scope in_sessions = { each_session, NULL };
static const struct scope in_binaries = { each_session, "binaries" };
static const struct scope in_history = { each_session, "history" };
static const struct scope in_stacks = { each_session, "stacks" };

static const struct metric metrics[] = {
	{ "up", &in_any_case, NULL, NULL, "Whether the daemon answered this scrape." },
	{ "build_info", &in_daemon, text_as_label, "version", "The daemon's version." },
	{ "stored_limit_bytes", &in_daemon, number, "total_size",
	  "The config's total-size, or 0 for no limit." },
	{ "processes", &in_resource_usage, number, "processes", "Processes that perfrecd runs." },
	{ "cpu_seconds_total", &in_resource_usage, number, "cpu_seconds",
	  "User and system time of all of perfrecd's processes." },
	{ "resident_memory_bytes", &in_resource_usage, number, "resident_bytes",
	  "Sum of the resident sizes of perfrecd's processes." },

	{ "samples_total", &in_groups, number, "samples", "Samples that the leader has taken." },
	{ "lost_samples_total", &in_groups, number, "lost",
	  "Samples of the leader and its members that were lost." },
	{ "throttles_total", &in_groups, number, "throttled",
	  "Times that the kernel throttled an event of the group." },
	{ "events_total", &in_groups, counts, "counts",
	  "The count of each event of a group, the leader included." },
	{ "counted_ratio", &in_groups, number, "counted_share",
	  "Share of its enabled time for which the group was on the PMU." },

	{ "service_cpu_seconds_total", &in_services, number, "cpu_seconds",
	  "The CPU time of the unit's samples." },
	{ "service_events_total", &in_services, counts, "counts",
	  "The count of each event in the unit's samples." },

	{ "session_state", &in_sessions, states, NULL, "1 for the state that the session is in." },
	{ "session_flight_recorder", &in_sessions, flag, "overwrite",
	  "Whether the session writes only snapshots." },
	{ "session_unresponsive", &in_sessions, flag, "stale",
	  "Whether the worker did not answer, so that its figures are old." },
	{ "session_disk_trouble", &in_sessions, flag, "disk",
	  "Whether the disk is failing, too slow or short of space." },
	{ "session_fallbacks", &in_sessions, fallbacks, "fallbacks",
	  "Fallbacks in force for want of the feature." },
	{ "session_restarts_total", &in_sessions, number, "restarts",
	  "Times that a failed worker was replaced." },
	{ "session_lost_sideband_total", &in_sessions, number, "lost_sideband",
	  "Lost records of forks, names and mappings." },
	{ "session_stored_files", &in_sessions, number, "files", "Sealed files on disk." },
	{ "session_stored_bytes", &in_sessions, number, "bytes",
	  "Size of the sealed files on disk." },
	{ "session_last_sealed_age_seconds", &in_sessions, age, "last_sealed",
	  "Time since the newest file was sealed." },
	{ "session_seal_overdue_seconds", &in_sessions, number, "seal_overdue",
	  "Time for which a rotation has been due with no file sealed." },
	{ "session_whole_stack_ratio", &in_stacks, number, "whole_stack_share",
	  "Share of the unwound stacks that reach their entry point." },
	{ "session_whole_stacks_total", &in_stacks, number, "whole",
	  "Unwound stacks that reach their entry point." },
	{ "session_cut_stacks_total", &in_stacks, by_cause, "cut",
	  "Unwound stacks that were cut." },
	{ "session_cut_stacks_info", &in_stacks, cause_and_cure, "main_cause",
	  "The cause that has cut the most stacks, with its cure." },
	{ "session_saved_binaries_total", &in_binaries, number, "saved",
	  "Binaries that the worker has saved." },
	{ "session_unsaved_binaries_total", &in_binaries, number, "failed",
	  "Binaries that the worker could not save." },
	{ "session_history_bytes", &in_history, number, "bytes", "The size of its summaries." },
	{ "session_history_limit_bytes", &in_history, number, "limit_bytes",
	  "The size within which its summaries are kept, or 0 for no limit." },
	{ "session_history_age_seconds", &in_history, age, "since",
	  "How far back its summaries go." },
	{ "session_history_backlog_files", &in_history, number, "backlog_files",
	  "Sealed files that are not summed yet." },
	{ "session_history_missed_files_total", &in_history, number, "missed_files",
	  "Files that were deleted before they were summed." },
	{ "session_history_failing", &in_history, flag, "error",
	  "Whether the last run of the summarizer failed." },
	{ "session_history_falls_short", &in_history, flag, "shortfall",
	  "Whether its size limit holds fewer minutes, hours or days than the aim." },

	{ "upload_state", &in_upload, text_as_label, "state", "The state that upload is in." },
	{ "upload_failing", &in_upload, flag, "error", "Whether upload reports an error." },
	{ "upload_backlog_files", &in_upload, number, "backlog_files",
	  "Files yet to be uploaded." },
	{ "upload_backlog_bytes", &in_upload, number, "backlog_bytes",
	  "Size of the files yet to be uploaded." },
	{ "upload_sent_files_total", &in_upload, number, "uploaded_files", "Files uploaded." },
	{ "upload_sent_bytes_total", &in_upload, number, "uploaded_bytes", "Bytes uploaded." },
	{ "upload_backlog_binaries", &in_upload, number, "backlog_binaries",
	  "Saved binaries yet to be uploaded." },
	{ "upload_sent_binaries_total", &in_upload, number, "uploaded_binaries",
	  "Saved binaries uploaded." },
	{ "upload_deleted_unsent_files_total", &in_upload, number, "deleted_unsent",
	  "Files that retention deleted before they were uploaded." },

	{ "push_state", &in_pushes, text_as_label, "state",
	  "The state that the sending of summaries is in." },
	{ "push_failing", &in_pushes, flag, "error",
	  "Whether the sending of summaries reports an error." },
	{ "push_backlog_summaries", &in_pushes, number, "backlog_minutes",
	  "Minutes of summaries yet to be sent." },
	{ "push_sent_summaries_total", &in_pushes, number, "sent_minutes",
	  "Minutes of summaries that the server has taken." },
	{ "push_sent_bytes_total", &in_pushes, number, "sent_bytes", "Bytes sent to the server." },
	{ "push_dropped_summaries_total", &in_pushes, number, "dropped_minutes",
	  "Minutes of summaries that will never reach the server." },
};

void page__write(struct buf *out, const json_t *status, time_t now)
{
	for (size_t i = 0; i < ARRAY_SIZE(metrics); i++) {
		struct page page = { .out = out, .now = now, .metric = &metrics[i] };

		metrics[i].scope->walk(&page, status);
	}
}

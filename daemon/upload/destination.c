// SPDX-License-Identifier: GPL-2.0-only
#include "upload/destination.h"

#include <poll.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/memory.h"
#include "common/log.h"
#include "config/login_file.h"
#include "supervisor/upload_status.h"
#include "system/host/describe.h"

static const struct error *present_error(const struct destination *to)
{
	static const struct error none;
	const struct error *errors[] = { &to->outage, to->backlog.nr_refused ? &to->refusal : &none,
					 &to->watch.trouble, &to->unsaved };

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++)
		if (errors[i]->code)
			return errors[i];
	return &none;
}

void destination__set_count(struct destination *to, const char *key, uint64_t value)
{
	json_object_set_new(to->report, key, json_integer((json_int_t)(value & INT64_MAX)));
}

void destination__add_count(struct destination *to, const char *key, uint64_t more)
{
	destination__set_count(to, key, json__count(to->report, key) + more);
}

int destination__write_report(struct destination *to)
{
	const struct error *error = present_error(to);
	autofree char *text = NULL;
	int ret;

	json_object_set_new(to->report, "error", json__text(error->cause));
	json_object_set_new(to->report, "cure", json__text(error->cure));
	if (json_equal(to->report, to->written))
		return 0;
	text = json_dumps(to->report, JSON_COMPACT);
	ret = text ? io__replace_file(to->report_path, text, strlen(text)) : -ENOMEM;
	if (!ret)
		json_decref(TAKE(to->written, json_deep_copy(to->report)));
	return ret;
}

int destination__not_noted(const struct destination *to, int ret, struct error *err)
{
	if (!ret)
		return 0;
	return error__errno(err, -ret, "cannot note in '%s/" UPLOAD_DIR "' what is sent",
			    to->backlog.state_dir);
}

/* Brings the disk and the log up to date. An error is logged once, however long it lasts. */
static void publish(struct destination *to)
{
	int reported = destination__write_report(to), ret = backlog__save(&to->backlog) ?: reported;
	struct error shown;

	to->unsaved = (struct error){ 0 };
	destination__not_noted(to, ret, &to->unsaved);
	destination__write_report(to);
	shown = *present_error(to);
	if (!strcmp(shown.cause, TAKE(to->logged, shown).cause))
		return;
	if (error__prefix(&shown, "%s", to->name))
		log__error(NULL, &shown);
	else
		log__print(LOG_INFO, NULL, "%s: the error has passed", to->name);
}

/* With no item, it only greets. The keys are read each time, so that new ones need no restart. */
static void attempt(struct destination *to, struct upload_item *item)
{
	struct error err = { 0 };
	int ret = login__load(&to->http.login, to->config->keys_file, to->name,
			      to->http.s3_region ? to->config->profile : NULL, &err);

	if (!ret && to->type->greet)
		ret = to->type->greet(to, &err);
	/* If it was a greeting that failed, this one replaces its error. */
	if (!TAKE(to->greeted, !ret))
		to->outage = (struct error){ 0 };
	if (!ret && item)
		ret = to->type->send(to, item, &err);
	if (ret == NOTHING_SENT)
		return;
	to->outage = (struct error){ 0 };
	if (!ret) {
		schedule__succeeded(&to->schedule);
	} else if (!to->greeted) {
		to->outage = err;
		schedule__failed(&to->schedule, NULL, clock__now(CLOCK_MONOTONIC));
	} else {
		*(ret == -ECOMM ? &to->outage : &to->refusal) = err;
		backlog__set_refused(&to->backlog, item, ret != -ECOMM);
		schedule__failed(&to->schedule, item, clock__now(CLOCK_MONOTONIC));
	}
}

/* Returns when it should be called again. */
static uint64_t mend(struct destination *to, uint64_t now)
{
	if (to->mend_at && now >= to->mend_at) {
		to->mend_at = 0;
		watch__scan(&to->watch);
		return now;
	}
	if (!to->mend_at && (to->watch.trouble.code || to->unsaved.code))
		to->mend_at = now + to->config->max_backoff;
	return to->mend_at ?: UINT64_MAX;
}

/* Makes one try if one is due. Returns when the next will be. */
static uint64_t step(struct destination *to, uint64_t now)
{
	struct upload_item *item;
	uint64_t wake;

	if (!to->greeted && now < to->schedule.pause_ends)
		return to->schedule.pause_ends;
	item = schedule__next(&to->schedule, &to->backlog, now, &wake);
	if (!item && to->greeted)
		return wake;
	attempt(to, item);
	return now;
}

/* What comes within the interval goes together at its end. A retry does not wait for that. */
static void rest(const struct destination *to, uint64_t now, uint64_t wake)
{
	struct pollfd events = { .fd = to->watch.fd, .events = POLLIN };
	uint64_t pause =
		MIN(to->config->interval, to->schedule.pause_is_for_all ? wake - now : UINT64_MAX);
	struct timespec span = clock__timespec(pause);

	memory__give_back();
	nanosleep(&span, NULL);
	span = clock__timespec(wake - MIN(wake, now + pause));
	ppoll(&events, 1, wake == UINT64_MAX ? NULL : &span, NULL);
}

void *destination__run(void *context)
{
	struct destination *to = context;

	watch__scan(&to->watch);
	for (;;) {
		uint64_t wake, mend_at, now;

		watch__drain(&to->watch);
		to->type->count(to);
		publish(to);
		now = clock__now(CLOCK_MONOTONIC);
		mend_at = mend(to, now);
		wake = step(to, now);
		if (MIN(wake, mend_at) > now)
			rest(to, now, MIN(wake, mend_at));
	}
}

int destination__open(struct destination *to, enum section_kind kind, struct error *err)
{
	const struct destination_config *config = to->config;
	struct utsname system = { 0 };

	uname(&system);
	snprintf(to->host, sizeof(to->host), "%s",
		 *config->host ? config->host : host__name(system.nodename));
	to->name = companion_sections[kind].name;
	to->http.server = &config->url;
	to->http.ca_file = config->ca_file;
	to->schedule.max_backoff = config->max_backoff;

	/* The totals go on from the last run's. */
	upload_status__report_path(to->report_path, to->backlog.state_dir, kind);
	to->report = json_load_file(to->report_path, 0, NULL);
	if (!json_is_object(to->report))
		json_decref(TAKE(to->report, json_object()));
	if (json_object_set_new(to->report, "url", json_string(config->url_text)))
		return error__oom(err);
	return watch__init(&to->watch, &to->backlog, err) ?: to->type->open(to, err);
}

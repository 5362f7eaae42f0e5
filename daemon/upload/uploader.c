// SPDX-License-Identifier: GPL-2.0-only
#include "upload/uploader.h"

#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/io.h"
#include "common/log.h"
#include "supervisor/upload_status.h"
#include "upload/schedule.h"
#include "upload/sender.h"
#include "upload/watch.h"

struct uploader {
	const struct upload_config *config;
	struct backlog backlog;
	struct watch watch;
	struct schedule schedule;
	struct sender sender;

	/* A code of 0 is no error. */
	struct error no_keys, outage, refusal, unsaved;
	struct error logged;
	uint64_t mend_at; /* when to scan and save again after trouble with either; or 0 */

	char report_path[PATH_MAX];
	json_t *report, *written;
};

static const struct error *present_error(const struct uploader *up)
{
	static const struct error none;
	const struct error *errors[] = { &up->no_keys, &up->outage,
					 up->backlog.nr_refused ? &up->refusal : &none,
					 &up->watch.trouble, &up->unsaved };

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++)
		if (errors[i]->code)
			return errors[i];
	return &none;
}

static void set_count(struct uploader *up, const char *key, uint64_t value)
{
	json_object_set_new(up->report, key, json_integer((json_int_t)value));
}

static void add_count(struct uploader *up, const char *key, uint64_t more)
{
	set_count(up, key, json__count(up->report, key) + more);
}

static int write_report(struct uploader *up)
{
	const struct error *error = present_error(up);
	autofree char *text = NULL;
	int ret;

	json_object_set_new(up->report, "error", json__text(error->cause));
	json_object_set_new(up->report, "cure", json__text(error->cure));
	set_count(up, "backlog_binaries", HASH_COUNT(up->backlog.binaries->items));
	if (json_equal(up->report, up->written))
		return 0;
	text = json_dumps(up->report, JSON_COMPACT);
	ret = text ? io__replace_file(up->report_path, text, strlen(text)) : -ENOMEM;
	if (!ret)
		json_decref(TAKE(up->written, json_deep_copy(up->report)));
	return ret;
}

/* Brings the disk and the log up to date. An error is logged once, however long it lasts. */
static void publish(struct uploader *up)
{
	int reported = write_report(up), ret = backlog__save(&up->backlog) ?: reported;
	const struct error *error;
	struct error shown;

	up->unsaved = (struct error){ 0 };
	if (ret)
		error__errno(&up->unsaved, -ret, "cannot note in '%s/" UPLOAD_DIR "' what is sent",
			     up->backlog.state_dir);
	write_report(up);
	error = present_error(up);
	if (!strcmp(error->cause, up->logged.cause))
		return;
	shown = *error;
	error__prefix(&shown, "upload");
	if (error->code)
		log__error(NULL, &shown);
	else
		log__print(LOG_INFO, NULL, "upload: the error has passed");
	up->logged = *error;
}

/* They are read for each object, so that new ones need no restart. */
static bool load_keys(struct uploader *up)
{
	up->no_keys = (struct error){ 0 };
	if (!keys__load(&up->sender.s3.keys, up->config, &up->no_keys))
		return true;
	schedule__failed(&up->schedule, NULL, clock__now(CLOCK_MONOTONIC));
	return false;
}

static void attempt(struct uploader *up, struct upload_item *item)
{
	bool binary = item->queue == up->backlog.binaries;
	struct error err = { 0 };
	struct stat st;
	int ret = sender__send(&up->sender, &up->backlog, item, &st, &err);

	if (ret == SENDER_GONE) {
		backlog__finish(&up->backlog, item, NULL);
		return;
	}
	if (ret >= 0 || ret == -EOBJECT)
		up->outage = (struct error){ 0 };
	if (ret < 0) {
		*(ret == -ESTORE ? &up->outage : &up->refusal) = err;
		backlog__set_refused(&up->backlog, item, ret != -ESTORE);
		schedule__failed(&up->schedule, item, clock__now(CLOCK_MONOTONIC));
		return;
	}
	if (ret == SENDER_SENT) {
		add_count(up, binary ? "uploaded_binaries" : "uploaded_files", 1);
		add_count(up, binary ? "uploaded_binary_bytes" : "uploaded_bytes", st.st_size);
	}
	schedule__succeeded(&up->schedule);
	/* If the ledger cannot take it, the next start sends it again. */
	backlog__finish(&up->backlog, item, &st);
}

/* Returns when it should be called again. */
static uint64_t mend(struct uploader *up, uint64_t now)
{
	if (up->mend_at && now >= up->mend_at) {
		up->mend_at = 0;
		watch__scan(&up->watch);
		return now;
	}
	if (!up->mend_at && (up->watch.trouble.code || up->unsaved.code))
		up->mend_at = now + up->config->max_backoff;
	return up->mend_at ?: UINT64_MAX;
}

/* Makes one try if one is due. Returns when the next will be. */
static uint64_t step(struct uploader *up, uint64_t now)
{
	struct upload_item *item;
	uint64_t wake;

	if (up->no_keys.code && now < up->schedule.pause_ends)
		return up->schedule.pause_ends;
	item = schedule__next(&up->schedule, &up->backlog, now, &wake);
	if (!item && !up->no_keys.code)
		return wake;
	if (load_keys(up) && item)
		attempt(up, item);
	return now;
}

static _Noreturn void serve(struct uploader *up)
{
	load_keys(up);
	watch__scan(&up->watch);
	for (;;) {
		struct pollfd events = { .fd = up->watch.fd, .events = POLLIN };
		uint64_t wake, mend_at, now;
		struct timespec timeout;

		watch__drain(&up->watch);
		publish(up);
		now = clock__now(CLOCK_MONOTONIC);
		mend_at = mend(up, now);
		wake = step(up, now);
		wake = MIN(wake, mend_at);
		timeout = clock__timespec(wake > now ? wake - now : 0);
		ppoll(&events, 1, wake == UINT64_MAX ? NULL : &timeout, NULL);
	}
}

int uploader__run(const struct upload_config *config, const char *state_dir, int state_fd,
		  struct error *err)
{
	static struct uploader up;
	uint64_t destination = config_upload__destination(config);

	if (sender__init(&up.sender, config, err) || watch__init(&up.watch, &up.backlog, err))
		return -err->code;
	up.config = config;
	up.schedule.max_backoff = config->max_backoff;

	/* The totals go on from the last run's. */
	snprintf(up.report_path, sizeof(up.report_path), "%s/" UPLOAD_REPORT, state_dir);
	up.report = json_load_file(up.report_path, 0, NULL);
	if (!json_is_object(up.report))
		json_decref(TAKE(up.report, json_object()));
	if (!up.report || backlog__init(&up.backlog, state_dir, state_fd, destination))
		return error__oom(err);
	set_count(&up, "destination", destination);
	serve(&up);
}

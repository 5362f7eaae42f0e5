// SPDX-License-Identifier: GPL-2.0-only
#include "supervisor/housekeeping.h"

#include <inttypes.h>
#include <utlist.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/units.h"
#include "code/binaries/room.h"
#include "common/log.h"
#include "store/sweep.h"

/* Requests that come close together share a pass. */
#define GATHERING (50 * MSEC)
/* Not all growth is announced, so while files are being sealed all is measured this often. */
#define REMEASURE (600 * SEC)
/* Files age only up to the last pass of a boot. */
#define LONGEST_SLEEP (3600 * SEC)

static struct {
	struct timer timer;
	bool requested, running, again;
	bool was_over;	   /* total-size, after the last pass */
	uint64_t last_run; /* monotonic */
	/* What the last pass found, and what was sealed since it began: never below the truth. */
	uint64_t bytes_found, bytes_sealed;
} house;

/* A worker expires files only when it seals one. */
static bool is_dormant(const struct session *session)
{
	const struct options *options = session->options;

	return !session->worker || session->wish != WISH_RECORD || options->overwrite ||
	       !options->rotate_time || options->rotate_time > options->keep_age;
}

static int sweep(void *context, json_t **out, struct error *err)
{
	const struct supervisor *sup = context;
	struct sweep_plan plan = { sup->state_dir, sup->debug_dir, sup->config->total_size, NULL,
				   0 };
	autofree struct sweep_session *sessions = NULL;
	const struct session *session;
	struct sweep_result result;
	int ret;

	DL_FOREACH(sup->sessions, session) {
		struct sweep_session *each = ARRAY_APPEND(sessions, plan.nr_sessions);
		const struct options *options = session->options;

		if (!each)
			return error__oom(err);
		each->name = session->name;
		each->live = session->worker;
		each->dormant = is_dormant(session);
		if (options)
			each->retention =
				(struct retention){ options->keep_size, options->keep_age,
						    options->keep_files, 0, options->history };
	}
	plan.sessions = sessions;
	ret = sweep__run(&plan, &result, err);
	*out = json_pack("{sI sI sI sI sI}", "bytes", (json_int_t)result.bytes, "recovered",
			 (json_int_t)result.recovered, "left_open", (json_int_t)result.left_open,
			 "evicted", (json_int_t)result.evicted, "next_expiry",
			 (json_int_t)MIN(result.next_expiry, INT64_MAX));
	return ret;
}

static void report(const struct supervisor *sup, const json_t *result)
{
	uint64_t total = sup->config->total_size;
	bool over = total && house.bytes_found > total;

	if (!TAKE(house.was_over, over) && over)
		log__print(LOG_WARNING, NULL,
			   "%s are stored, which is over total-size (%s): the running sessions' "
			   "open and newest files, with their binaries, cannot be deleted. Raise "
			   "total-size, or lower --rotate-size",
			   SIZE_TEXT(house.bytes_found), SIZE_TEXT(total));
	if (json__count(result, "recovered"))
		log__print(LOG_NOTICE, NULL,
			   "files that were left open and are now sealed: %" PRIu64,
			   json__count(result, "recovered"));
	if (json__count(result, "left_open"))
		log__print(LOG_WARNING, NULL,
			   "files that were left open and cannot be sealed: %" PRIu64
			   "; see 'perfrecd-ctl repair --help'",
			   json__count(result, "left_open"));
	if (json__count(result, "evicted"))
		log__print(LOG_INFO, NULL,
			   "old files deleted to keep within total-size (%s): %" PRIu64,
			   SIZE_TEXT(total), json__count(result, "evicted"));
}

static bool may_exceed_total(const struct supervisor *sup)
{
	uint64_t total = sup->config->total_size;

	return total && house.bytes_found + house.bytes_sealed > total;
}

static void begin(void *context);

static void finish(void *context, json_t *result, const struct error *err)
{
	uint64_t expiry = json__count(result, "next_expiry");
	struct supervisor *sup = context;

	house.running = false;
	house.bytes_found = json__count(result, "bytes");
	report(sup, result);
	if (err)
		log__error(NULL, err);

	if (TAKE(house.again, false) || (house.bytes_sealed && may_exceed_total(sup)))
		housekeeping__request(sup);
	else if (expiry)
		timer__set(&house.timer, MIN(expiry + GATHERING, LONGEST_SLEEP), begin, sup);
}

static void begin(void *context)
{
	struct supervisor *sup = context;

	house.requested = false;
	if (sup->exiting)
		return;
	house.running = true;
	house.bytes_sealed = 0;
	house.last_run = clock__now(CLOCK_MONOTONIC);
	child__run_job(sweep, finish, ROLE_HOUSEKEEPER, sup);
}

void housekeeping__request(struct supervisor *sup)
{
	room__set_total_size(sup->state_dir, sup->config->total_size);
	if (house.running)
		house.again = true;
	else if (!TAKE(house.requested, true))
		timer__set(&house.timer, GATHERING, begin, sup);
}

void housekeeping__note_change(const struct session *session)
{
	if (session->options && session->options->keep_age && is_dormant(session))
		housekeeping__request(session->sup);
}

void housekeeping__note_saved(struct supervisor *sup, uint64_t bytes)
{
	house.bytes_sealed += bytes;
	if (may_exceed_total(sup))
		housekeeping__request(sup);
}

void housekeeping__note_sealed(struct session *session, uint64_t bytes)
{
	housekeeping__note_saved(session->sup, bytes);
	if (!TAKE(session->swept, true) || clock__now(CLOCK_MONOTONIC) - house.last_run > REMEASURE)
		housekeeping__request(session->sup);
	housekeeping__note_change(session);
}

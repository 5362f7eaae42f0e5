// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/question/progress.h"

#include <signal.h>

#include "base/clock.h"
#include "base/units.h"
#include "ctl/common/ctl.h"

/* Quick work shows nothing. */
#define FIRST_DELAY (300 * MSEC)
#define REDRAW_INTERVAL (100 * MSEC)

static volatile sig_atomic_t interrupted;
static uint64_t next_redraw;
static bool shown;

static void on_signal(int number)
{
	(void)number;
	interrupted = 1;
}

void ctl__catch_interrupts(void)
{
	/* No SA_RESTART, so that a read that waits for a pipe ends too. */
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESETHAND };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

int ctl__interrupted(struct error *err)
{
	return interrupted ? error__set(err, EINTR, "interrupted") : 0;
}

void ctl__end_progress(void)
{
	if (TAKE(shown, false))
		fputs("\r\033[K", stderr);
}

static int show_progress(void *context, const char *doing, uint64_t done, uint64_t total,
			 struct error *err)
{
	uint64_t now = clock__now(CLOCK_MONOTONIC);

	(void)context;
	if (!doing) {
		ctl__end_progress();
		return 0;
	}
	if (!next_redraw)
		next_redraw = isatty(STDERR_FILENO) ? now + FIRST_DELAY : UINT64_MAX;
	if (interrupted) {
		ctl__end_progress();
	} else if (now >= next_redraw) {
		next_redraw = now + REDRAW_INTERVAL;
		shown = true;
		if (total)
			fprintf(stderr, "\r%s: %.0f%%\033[K", doing,
				100.0 * (double)MIN(done, total) / (double)total);
		else
			fprintf(stderr, "\r%s... %s\033[K", doing, done ? SIZE_TEXT(done) : "");
	}
	return ctl__interrupted(err);
}

static void show_notice(void *context, const char *text)
{
	(void)context;
	ctl__end_progress();
	ctl__notice("%s", text);
}

struct observer ctl__observer(void)
{
	return (struct observer){ show_progress, show_notice, NULL };
}

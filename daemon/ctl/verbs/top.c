// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl top: the report of the last few seconds, again and again. */
#include <sys/ioctl.h>

#include "analyze/answer/fleet.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "code/symbols/symbols.h"
#include "ctl/question/progress.h"
#include "ctl/question/terminal.h"

/* Symbols are read again after this long, since a JIT's map keeps growing. */
#define SYMBOLS_LIFE (30 * SEC)
/* Of a screen, what the overview, its estimates, the titles and the total take besides the
 * fallbacks. */
#define FRAME_LINES 10
/* Home, clear, and cut long lines short; then wrap them again. */
#define BEGIN_SCREEN "\033[H\033[J\033[?7l"
#define END_SCREEN "\033[?7h"

static int set_count(struct option_parser *p)
{
	return units__parse_number(p->value, 1, UINT32_MAX, p->field, p->err);
}

#define AT(member) offsetof(struct question, member)

static const struct option_row top_options[] = {
	{ "-w, --window TIME", option__set_span, AT(window), 0,
	  "how far back each view looks (10s)" },
	{ "--w TIME", option__set_span, AT(window), 0, NULL },
	{ "-d, --delay TIME", option__set_span, AT(delay), 0, "between views (2s)" },
	{ "-c, --count N", set_count, AT(count), 0,
	  "stop after this many views, and not at Ctrl-C" },
	{ 0 },
};

static int validate(struct question *question, struct error *err)
{
	if (!question->window || !question->delay)
		return error__usage(err, "--window and --delay cannot be 0");
	if (question->query.range.until != UINT64_MAX)
		return error__usage(err, "top always ends now: use report for --until");
	return 0;
}

/* One object a line, so that a script can follow it. */
static int show_json(const struct question *question, const struct profile *profile,
		     struct error *err)
{
	autojson json_t *json = NULL;
	int ret = report__reply(question, profile, &json, err);

	if (!ret) {
		json_dumpf(json, stdout, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
		putchar('\n');
	}
	return ret;
}

static int show_text(const struct question *asked, const struct profile *profile,
		     const struct error *why, struct error *err)
{
	struct question question = *asked;
	bool terminal = isatty(STDOUT_FILENO);
	size_t taken = FRAME_LINES + profile->fallbacks.count;
	struct winsize size;
	int ret = 0;

	if (terminal && !question.limit && !ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row)
		question.limit = MAX(size.ws_row, taken + 1) - taken;
	fputs(terminal ? BEGIN_SCREEN : "", stdout);
	if (profile->samples)
		ret = report__reply(&question, profile, NULL, err);
	else
		printf("Waiting: %s\n%s\n", PRINTABLE(why->cause),
		       PRINTABLE(strndupa(why->cure, strcspn(why->cure, "\n"))));
	fputs(terminal ? END_SCREEN : "\n", stdout);
	return ret;
}

static int show(const struct question *question, bool json, struct error *err)
{
	static const struct profile nothing;
	unsigned int flags = breakdown__profile_flags(&question->by);
	CLEANUP(profile__free) struct profile *profile = NULL;
	struct error why = { 0 };
	int ret = question__profile(&question->query, flags, &profile, &why);

	if (ret && ret != -ENODATA) {
		*err = why;
		return ret;
	}
	ret = json ? show_json(question, profile ?: &nothing, err) :
		     show_text(question, profile ?: &nothing, &why, err);
	/* The function whose callers are wanted may not have run just now. */
	if (ret == -ENODATA)
		ret = json ? show_json(question, &nothing, err) :
			     show_text(question, &nothing, err, &why);
	return !ret && fflush(stdout) ? error__errno(err, errno, "cannot write the view") : ret;
}

static int watch(struct question *question, bool json, struct error *err)
{
	struct query *query = &question->query;
	CLEANUP(symbols__free) struct symbols *symbols = NULL;
	struct timespec delay = clock__timespec(question->delay);
	uint64_t symbols_end = 0, since = query->range.since;

	for (uint64_t shown = 1;; shown++) {
		uint64_t now = clock__now(CLOCK_REALTIME);
		int ret;

		if (now >= symbols_end) {
			symbols__free(symbols);
			query->symbols = symbols = symbols__new();
			symbols_end = now + SYMBOLS_LIFE;
		}
		query->range.since = since ?: now - MIN(now, question->window);
		ret = ctl__interrupted(err) ?: show(question, json, err);
		if (ret || shown == question->count)
			return ret == -EINTR ? 0 : ret;
		nanosleep(&delay, NULL);
	}
}

static const struct question_type type = {
	.options = { top_options, table_options, calls_options, filter_options },
	.validate = validate,
};

static int run_top(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	autoquestion struct question question = question__new(&type);
	int ret;

	question.window = 10 * SEC;
	question.delay = 2 * SEC;
	ret = question__parse(&question, argc, argv, err);
	ret = ret ?: ctl__prepare_question(ctl, &question, err);
	if (!ret && query__fleet(&question.query))
		return error__usage(
			err, "a fleet's minutes arrive too late for top: use report --since -15m");
	return ret ?: watch(&question, ctl->json, err);
}

VERB(top, .section = VERB_ANSWERS, .arguments = "NAME [options]",
     .summary = "Watch the hottest functions of a running session", .question = &type,
     .run = run_top);

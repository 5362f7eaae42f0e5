// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl top: the report of the last few seconds, again and again. */
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "ctl/verbs/report.h"
#include "sandbox/sandbox.h"
#include "symbols/debuginfod.h"
#include "symbols/symbols.h"

/* Symbols are read again after this long, since a JIT's map keeps growing. */
#define SYMBOLS_LIFE (30 * SEC)
/* Of a screen, what the summary, the titles and the total take besides the fallbacks. */
#define FRAME_LINES 9
/* Home, clear, and cut long lines short; then wrap them again. */
#define BEGIN_SCREEN "\033[H\033[J\033[?7l"
#define END_SCREEN "\033[?7h"

struct top {
	struct table_options options;
	uint64_t window, delay, count;
	bool json, terminal;
};

static const char top_help[] =
	"  -w, --window TIME   how far back each view looks (10s)\n"
	"  -d, --delay TIME    between views (2s)\n"
	"  -c, --count N       stop after this many views, and not at Ctrl-C\n" TABLE_HELP;

static int parse(struct top *top, struct query *query, int argc, char **argv, struct error *err)
{
	static const struct option options[] = {
		{ "window", required_argument, NULL, 'w' },
		{ "delay", required_argument, NULL, 'd' },
		{ "count", required_argument, NULL, 'c' },
		TABLE_OPTIONS,
		{ NULL, 0, NULL, 0 },
	};
	int ret = 0, option;

	while (!ret && (option = getopt_long(argc, argv, ":w:d:c:" TABLE_SHORT_OPTIONS, options,
					     NULL)) != -1) {
		if (option == 'w' || option == 'd')
			ret = units__parse_span(optarg, option == 'w' ? &top->window : &top->delay,
						err);
		else if (option == 'c')
			ret = units__parse_number(optarg, 1, UINT32_MAX, &top->count, err);
		else
			ret = table__option(&top->options, query, option, argv, err);
	}
	if (!ret && (!top->window || !top->delay))
		return error__usage(err, "--window and --delay cannot be 0");
	if (!ret && query->range.until != UINT64_MAX)
		return error__usage(err, "top always ends now: use report for --until");
	return ret;
}

/* One object a line, so that a script can follow it. */
static int show_json(const struct top *top, const struct profile *profile, struct error *err)
{
	autojson json_t *json = NULL;
	int ret = report__json(profile, &top->options, &json, err);

	if (!ret) {
		json_dumpf(json, stdout, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
		putchar('\n');
	}
	return ret;
}

static int show_text(const struct top *top, const struct profile *profile, const struct error *why,
		     struct error *err)
{
	struct table_options options = top->options;
	size_t taken = FRAME_LINES + profile->fallbacks.count;
	struct winsize size;
	int ret = 0;

	if (top->terminal && !options.limit && !ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) &&
	    size.ws_row)
		options.limit = MAX(size.ws_row, taken + 1) - taken;
	fputs(top->terminal ? BEGIN_SCREEN : "", stdout);
	if (profile->samples)
		ret = report__print(stdout, profile, &options, err);
	else
		printf("Waiting: %s\n%s\n", PRINTABLE(why->cause),
		       PRINTABLE(strndupa(why->cure, strcspn(why->cure, "\n"))));
	fputs(top->terminal ? END_SCREEN : "\n", stdout);
	return ret;
}

static int show(const struct top *top, const struct query *query, struct error *err)
{
	static const struct profile nothing;
	unsigned int flags = breakdown__profile_flags(&top->options.breakdown);
	CLEANUP(profile__free) struct profile *profile = NULL;
	struct error why = { 0 };
	int ret = ctl__build_profile(query, flags, &profile, &why);

	if (ret && ret != -ENODATA) {
		*err = why;
		return ret;
	}
	ret = top->json ? show_json(top, profile ?: &nothing, err) :
			  show_text(top, profile ?: &nothing, &why, err);
	return !ret && fflush(stdout) ? error__errno(err, errno, "cannot write the view") : ret;
}

static int watch(const struct top *top, struct query *query, struct error *err)
{
	CLEANUP(symbols__free) struct symbols *symbols = NULL;
	struct timespec delay = clock__timespec(top->delay);
	uint64_t symbols_end = 0, since = query->range.since;

	for (uint64_t shown = 1;; shown++) {
		uint64_t now = clock__now(CLOCK_REALTIME);
		int ret;

		if (now >= symbols_end) {
			symbols__free(symbols);
			query->symbols = symbols = symbols__new();
			symbols_end = now + SYMBOLS_LIFE;
		}
		query->range.since = since ?: now - MIN(now, top->window);
		ret = ctl__interrupted(err) ?: show(top, query, err);
		if (ret || shown == top->count)
			return ret == -EINTR ? 0 : ret;
		nanosleep(&delay, NULL);
	}
}

static int run_top(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	struct top top = {
		table__defaults(), 10 * SEC, 2 * SEC, 0, ctl->json, isatty(STDOUT_FILENO)
	};
	autoquery struct query query = ctl__new_query();
	int ret = parse(&top, &query, argc, argv, err);

	ret = ret ?: ctl__query_sources(ctl, &query, argc - optind, argv + optind, err);
	ret = ret ?: sandbox__enter(&(struct broker){ .answer = debuginfod__answer }, err);
	return ret ?: watch(&top, &query, err);
}

VERB(top, .section = VERB_ANSWERS, .arguments = "NAME [options]",
     .summary = "Watch the hottest functions of a running session", .help = top_help,
     .more_help = selection_help, .run = run_top);

// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/query/when.h"

#include <ctype.h>
#include <string.h>
#include <sys/single_threaded.h>

#include "base/buf.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/units.h"

#define MAX_TEXT 128
#define DAY 86400
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define EXAMPLES                                                                           \
	"Write it as 14:02, '2026-03-01 14:02:30', 2026-03-01T14:02:30+01:00, yesterday, " \
	"'10m ago' or -1h."

/* The parts of a calendar time, each -1 until it is met. */
struct parts {
	int year, month, day, weekday;
	int hour, minute, second;
	uint32_t nanosecond;
	bool has_shift, has_offset, last;
	int shift;  /* days from today */
	int offset; /* seconds east of UTC */
	char zone[64];
};

struct range range__overlap(struct range a, struct range b)
{
	struct range both = { MAX(a.since, b.since), MIN(a.until, b.until) };

	both.until = MAX(both.since, both.until);
	return both;
}

struct range range__hull(struct range a, struct range b)
{
	if (!range__length(&a) || !range__length(&b))
		return range__length(&a) ? a : b;
	return (struct range){ MIN(a.since, b.since), MAX(a.until, b.until) };
}

int spans__cover(struct range **spans, size_t *nr_spans, struct range span)
{
	size_t first = *nr_spans, end, count = *nr_spans;

	if (!range__length(&span))
		return 0;
	while (first && (*spans)[first - 1].until >= span.since)
		first--;
	for (end = first; end < count && (*spans)[end].since <= span.until; end++)
		span = range__hull(span, (*spans)[end]);
	if (end == first && !ARRAY_APPEND(*spans, *nr_spans))
		return -ENOMEM;
	memmove(*spans + first + 1, *spans + end, (count - end) * sizeof(span));
	(*spans)[first] = span;
	*nr_spans = first + 1 + count - end;
	return 0;
}

/* Takes count digits, which are known to be there. */
static int take_digits(const char **s, size_t count)
{
	int value = 0;

	while (count--)
		value = value * 10 + *(*s)++ - '0';
	return value;
}

/* Takes a run of one or two digits; -1 for any other. */
static int take_small(const char **s)
{
	size_t count = strspn(*s, DIGITS);

	return count == 1 || count == 2 ? take_digits(s, count) : -1;
}

static uint32_t take_fraction(const char **s)
{
	uint32_t value = 0, scale = SEC;

	if ((**s != '.' && **s != ',') || !isdigit((unsigned char)(*s)[1]))
		return 0;
	for (++*s; isdigit((unsigned char)**s); ++*s)
		value += (scale /= 10) * (**s - '0');
	return value;
}

static bool take_clock(const char **s, struct parts *p)
{
	if (p->hour >= 0)
		return false;
	p->hour = take_small(s);
	++*s;
	p->minute = strspn(*s, DIGITS) == 2 ? take_small(s) : -1;
	if (**s == ':') {
		++*s;
		p->second = take_small(s);
		p->nanosecond = take_fraction(s);
	}
	return p->hour >= 0 && p->minute >= 0 && p->second >= 0;
}

/* 2026-03-01, 2026/3/1, or journalctl's 26-03-01. */
static bool take_date(const char **s, size_t count, struct parts *p)
{
	char separator = (*s)[count];

	if (p->day >= 0 || p->month >= 0 || p->year >= 0)
		return false;
	p->year = take_digits(s, count) + (count == 2 ? 2000 : 0);
	++*s;
	p->month = take_small(s);
	if (**s != separator)
		return false;
	++*s;
	p->day = take_small(s);
	return p->month >= 0 && p->day >= 0;
}

static bool take_number(const char **s, struct parts *p)
{
	size_t count = strspn(*s, DIGITS);
	const char *after = *s + count, *word = after + strspn(after, " ");
	bool joined = *after && strchr("-/.", *after) && isdigit((unsigned char)after[1]);

	if (*after == ':')
		return take_clock(s, p);
	if (joined && (count == 4 || (count == 2 && *after == '-')) && p->day < 0)
		return take_date(s, count, p);
	if (count == 8 && p->day < 0) {
		p->year = take_digits(s, 4);
		p->month = take_digits(s, 2);
		p->day = take_digits(s, 2);
	} else if ((count == 4 || count == 6) && p->year >= 0 && p->day >= 0 && p->hour < 0) {
		p->hour = take_digits(s, 2);
		p->minute = take_digits(s, 2);
		p->second = take_digits(s, count - 4);
		p->nanosecond = take_fraction(s);
	} else if (count <= 2 && p->hour < 0 &&
		   (!strncasecmp(word, "am", 2) || !strncasecmp(word, "pm", 2))) {
		p->hour = take_digits(s, count);
	} else if (count == 4 && p->year < 0) {
		p->year = take_digits(s, count);
	} else if (count <= 2 && p->day < 0) {
		p->day = take_digits(s, count);
	} else {
		return false;
	}
	return true;
}

/* +01:00, -0800 or +2, perhaps after "UTC". */
static bool take_offset(const char **s, struct parts *p)
{
	int sign = *(*s)++ == '-' ? -1 : 1, hours, minutes = 0;

	if (strspn(*s, DIGITS) == 4) {
		hours = take_digits(s, 2);
		minutes = take_digits(s, 2);
	} else {
		hours = take_small(s);
		if (**s == ':') {
			++*s;
			minutes = take_small(s);
		}
	}
	if (p->offset || hours < 0 || hours > 23 || minutes < 0 || minutes > 59)
		return false;
	p->offset = sign * (hours * 3600 + minutes * 60);
	p->has_offset = true;
	return true;
}

/* The name that begins with word, which must have three letters or more; or -1. */
static int find_name(const char *word, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count && strlen(word) >= 3; i++)
		if (!strncasecmp(word, names[i], strlen(word)))
			return i;
	return -1;
}

static bool take_word(const char **s, struct parts *p)
{
	static const char *const months[] = { "january",   "february", "march",	   "april",
					      "may",	   "june",     "july",	   "august",
					      "september", "october",  "november", "december" };
	static const char *const weekdays[] = { "sunday",   "monday", "tuesday", "wednesday",
						"thursday", "friday", "saturday" };
	static const char *const days[] = { "yesterday", "today", "tomorrow" };
	size_t length = strspn(*s, LETTERS);
	char word[sizeof(p->zone)];
	int found;

	if ((*s)[length] == '/')
		length = strspn(*s, LETTERS DIGITS "/_+-");
	if (!length || length >= sizeof(word))
		return false;
	snprintf(word, sizeof(word), "%.*s", (int)length, *s);
	*s += length;

	if (!strcasecmp(word, "t") || !strcasecmp(word, "at"))
		return **s;
	if (!strcasecmp(word, "am") || !strcasecmp(word, "pm")) {
		if (p->hour < 1 || p->hour > 12)
			return false;
		p->hour = p->hour % 12 + (strcasecmp(word, "pm") ? 0 : 12);
	} else if (!strcasecmp(word, "z") || !strcasecmp(word, "utc") || !strcasecmp(word, "gmt")) {
		p->has_offset = true;
	} else if ((found = find_name(word, months, ARRAY_SIZE(months))) >= 0 && p->month < 0) {
		p->month = found + 1;
	} else if ((found = find_name(word, weekdays, ARRAY_SIZE(weekdays))) >= 0) {
		p->weekday = found;
	} else if ((found = find_name(word, days, ARRAY_SIZE(days))) >= 0 && !p->has_shift) {
		p->has_shift = true;
		p->shift = found - 1;
	} else if (!strcasecmp(word, "last")) {
		p->last = true;
	} else if (!p->zone[0]) {
		memcpy(p->zone, word, length + 1);
	} else {
		return false;
	}
	return true;
}

static bool take_parts(const char *s, struct parts *p)
{
	bool ok = true;

	while (ok && *(s += strspn(s, " ,_"))) {
		if (isdigit((unsigned char)*s))
			ok = take_number(&s, p);
		else if (*s == '+' || *s == '-')
			ok = p->hour >= 0 && take_offset(&s, p);
		else
			ok = take_word(&s, p);
	}
	if (p->day >= 0 || p->month >= 0 || p->year >= 0)
		return ok && p->day >= 0 && p->month >= 0 && !p->has_shift && !p->last;
	if (p->last)
		return ok && p->weekday >= 0 && !p->has_shift;
	return ok && (p->has_shift || p->hour >= 0 || p->weekday >= 0);
}

/* The calendar time as if it were in UTC. Parts that were left out come from today. */
static int naive_time(const struct parts *p, time_t now, time_t *naive, struct error *err)
{
	struct tm today, tm;
	time_t there = now + p->offset;

	if (p->has_offset)
		gmtime_r(&there, &today);
	else
		localtime_r(&now, &today);
	tm = (struct tm){ .tm_year = p->year >= 0 ? p->year - 1900 : today.tm_year,
			  .tm_mon = p->month >= 0 ? p->month - 1 : today.tm_mon,
			  .tm_mday = p->day >= 0 ? p->day : today.tm_mday + p->shift };
	/* A day of the week alone is the latest such day; after "last", the latest before today. */
	if (p->weekday >= 0 && p->day < 0 && !p->has_shift)
		tm.tm_mday -= (today.tm_wday - p->weekday + 7) % 7 ?: 7 * p->last;
	*naive = timegm(&tm);
	if (p->day >= 0 && (tm.tm_mday != p->day || tm.tm_mon != p->month - 1))
		return error__usage(err, "there is no such date");
	if (p->weekday >= 0 && p->weekday != tm.tm_wday)
		return error__usage(err, "the date falls on another day of the week");
	if (p->minute > 59 || p->second > 60 || p->hour > 24 ||
	    (p->hour == 24 && (p->minute || p->second)))
		return error__usage(err, "there is no such time of day");
	*naive += MAX(p->hour, 0) * 3600 + p->minute * 60 + p->second;
	return 0;
}

/* Where clocks change, a local time can stand for two moments or for none. */
static int from_local(time_t naive, const char *abbreviation, bool whole_day, time_t *seconds,
		      struct error *err)
{
	time_t found[2], tried[2];
	size_t count = 0;

	for (int i = 0; i < 2; i++) {
		time_t near = naive + (i ? DAY : -DAY);
		struct tm tm;

		tried[i] = naive - localtime_r(&near, &tm)->tm_gmtoff;
		localtime_r(&tried[i], &tm);
		if (tried[i] + tm.tm_gmtoff == naive && (!count || found[0] != tried[i]) &&
		    (!*abbreviation || !strcasecmp(abbreviation, tm.tm_zone)))
			found[count++] = tried[i];
	}
	*seconds = count ? found[0] : tried[0];
	if (count == 1 || (whole_day && !*abbreviation))
		return 0;
	if (count) {
		error__usage(err, "it is ambiguous, since the clocks went back and it came twice");
		return error__cure(err, "Write '%s' or '%s'.", WHEN(found[0] * SEC),
				   WHEN(found[1] * SEC));
	}
	if (*abbreviation) {
		error__usage(err, "'%s' is not the local time zone on that date", abbreviation);
		return error__cure(err, "Give the zone as UTC, +01:00 or Europe/Paris.");
	}
	error__usage(err, "the clocks went forward, and skipped it");
	return error__cure(err, "Give a time before or after the change, or add a zone.");
}

static int resolve(const struct parts *p, time_t now, time_t *seconds, struct error *err)
{
	time_t naive;
	int ret = naive_time(p, now, &naive, err);

	*seconds = naive - p->offset;
	if (ret || p->has_offset)
		return ret;
	return from_local(naive, strchr(p->zone, '/') ? "" : p->zone, p->hour < 0, seconds, err);
}

/* The C library converts only by TZ, and takes a name that it does not know for UTC. */
static int resolve_in_zone(const struct parts *p, time_t now, time_t *seconds, struct error *err)
{
	const char *current = getenv("TZ");
	autofree char *saved = current ? strdup(current) : NULL;
	char path[PATH_MAX];
	int ret;

	/* The other threads would take it for their zone too. */
	if (!__libc_single_threaded)
		return error__usage(err, "a server takes a zone as an offset, such as +09:00");
	snprintf(path, sizeof(path), "%s/%s/", getenv("TZDIR") ?: "/usr/share/zoneinfo", p->zone);
	if (!access(path, F_OK) || errno != ENOTDIR)
		return error__usage(err, "there is no time zone '%s'", p->zone);
	if ((current && !saved) || setenv("TZ", p->zone, 1))
		return error__oom(err);
	tzset();
	ret = resolve(p, now, seconds, err);
	if (saved)
		setenv("TZ", saved, 1);
	else
		unsetenv("TZ");
	tzset();
	return ret;
}

static int not_understood(const char *text, struct error *err)
{
	struct error ignored;
	const char *s = text;
	uint64_t span;

	if (take_small(&s) >= 0 && *s && strchr("/.-", *s++) && take_small(&s) >= 0 && *s &&
	    strchr("/.-", *s)) {
		error__usage(err, "it is ambiguous: the day or the month could come first");
		return error__cure(err, "Write the date as YYYY-MM-DD.");
	}
	if (text[strspn(text, DIGITS ".")] && !units__parse_span(text, &span, &ignored)) {
		error__usage(err, "it is a length of time, not a moment");
		return error__cure(err, "Write '%s ago'.", text);
	}
	error__usage(err, "it is in no form that is known");
	return error__cure(err, EXAMPLES);
}

static int from_seconds(int64_t seconds, uint32_t nanosecond, uint64_t *moment, struct error *err)
{
	if (seconds >= (int64_t)(INT64_MAX / SEC))
		return error__usage(err, "it is too far in the future");
	*moment = seconds < 0 ? 0 : seconds * SEC + nanosecond;
	return 0;
}

static int parse_calendar(const char *text, uint64_t now, uint64_t *moment, struct error *err)
{
	struct parts p = { .year = -1, .month = -1, .day = -1, .weekday = -1, .hour = -1 };
	time_t seconds = 0;
	int ret;

	if (!take_parts(text, &p))
		return not_understood(text, err);
	tzset();
	ret = (strchr(p.zone, '/') ? resolve_in_zone : resolve)(&p, now / SEC, &seconds, err);
	return ret ?: from_seconds(seconds, p.nanosecond, moment, err);
}

static int parse_unix(const char *text, uint64_t *moment, struct error *err)
{
	const char *rest = text + strspn(text, DIGITS);
	uint32_t nanosecond = take_fraction(&rest);

	if (*rest || !isdigit((unsigned char)*text))
		return not_understood(text, err);
	return from_seconds(strtoll(text, NULL, 10), nanosecond, moment, err);
}

static int parse_relative(const char *text, bool back, uint64_t now, uint64_t *moment,
			  struct error *err)
{
	/* The mean lengths, as journalctl has them. */
	static const struct {
		const char *name;
		uint64_t seconds;
	} long_units[] = { { "months", 2629800 }, { "years", 31557600 } };
	const char *rest = text + strspn(text, " ");
	int count = take_small(&rest);
	uint64_t span = 0;

	rest += strspn(rest, " ");
	for (size_t i = 0; i < ARRAY_SIZE(long_units) && count > 0; i++)
		if (find_name(rest, &long_units[i].name, 1) == 0)
			span = count * long_units[i].seconds * SEC;
	if (!span && units__parse_span(text, &span, err))
		return -err->code;
	*moment = back ? now - MIN(span, now) : now + span;
	return 0;
}

static bool cut_suffix(char *text, const char *suffix)
{
	size_t length = strlen(text), size = strlen(suffix);

	if (length <= size || strcasecmp(text + length - size, suffix) != 0)
		return false;
	for (length -= size; length && text[length - 1] == ' ';)
		length--;
	text[length] = '\0';
	return true;
}

static int parse_trimmed(char *text, uint64_t now, uint64_t *moment, struct error *err)
{
	if (!strcasecmp(text, "now")) {
		*moment = now;
		return 0;
	}
	if (!strncasecmp(text, "now", 3))
		text += 3 + strspn(text + 3, " ");
	if (*text == '-' || *text == '+')
		return parse_relative(text + 1, *text == '-', now, moment, err);
	if (cut_suffix(text, "ago"))
		return parse_relative(text, true, now, moment, err);
	if (cut_suffix(text, " left"))
		return parse_relative(text, false, now, moment, err);
	if (*text == '@' || strspn(text, DIGITS) == 10)
		return parse_unix(text + (*text == '@'), moment, err);
	return parse_calendar(text, now, moment, err);
}

int when__parse(const char *text, uint64_t now, uint64_t *moment, struct error *err)
{
	static const char padding[] = " \t\r\n'\"";
	const char *start = text + strspn(text, padding);
	size_t length = strlen(start);
	char copy[MAX_TEXT] = "";

	while (length && strchr(padding, start[length - 1]))
		length--;
	if (length >= sizeof(copy))
		return error__usage(err, "a time cannot be longer than %d characters",
				    MAX_TEXT - 1);
	for (size_t i = 0; i < length; i++)
		copy[i] = isspace((unsigned char)start[i]) ? ' ' : start[i];
	if (parse_trimmed(copy, now, moment, err))
		return error__prefix(err, "cannot use '%s' as a time", text);
	return 0;
}

char *when__format(char out[WHEN_TEXT], uint64_t moment)
{
	time_t seconds = moment / SEC;
	unsigned int milliseconds = moment % SEC / MSEC;
	struct tm tm;
	size_t length = strftime(out, WHEN_TEXT, "%F %T", localtime_r(&seconds, &tm));

	if (milliseconds)
		length += snprintf(out + length, WHEN_TEXT - length, ".%03u", milliseconds);
	strftime(out + length, WHEN_TEXT - length, tm.tm_gmtoff ? " %z" : " UTC", &tm);
	return out;
}

char *when__format_utc(char out[WHEN_TEXT], uint64_t moment)
{
	time_t seconds = moment / SEC;
	struct tm tm;
	size_t length = strftime(out, WHEN_TEXT, "%FT%T", gmtime_r(&seconds, &tm));

	snprintf(out + length, WHEN_TEXT - length, ".%09uZ", (unsigned int)(moment % SEC));
	return out;
}

char *when__format_range(char out[WHEN_TEXT], const struct range *range)
{
	if (range->until == UINT64_MAX)
		snprintf(out, WHEN_TEXT, "since %.40s", WHEN(range->since));
	else if (!range->since)
		snprintf(out, WHEN_TEXT, "until %.40s", WHEN(range->until));
	else
		snprintf(out, WHEN_TEXT, "%.40s to %.40s", WHEN(range->since), WHEN(range->until));
	return out;
}

// SPDX-License-Identifier: GPL-2.0-only
/* The supervisor's log. */
#include "common/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "base/text.h"

static bool to_journal;

void log__open(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	char ours[64];
	struct stat st;

	if (!stream || fstat(STDERR_FILENO, &st))
		return;
	snprintf(ours, sizeof(ours), "%llu:%llu", (unsigned long long)st.st_dev,
		 (unsigned long long)st.st_ino);
	to_journal = !strcmp(stream, ours);
}

static void emit(int priority, const char *session, int code, const char *text, const char *cure)
{
	char line[4096];
	int used = snprintf(line, sizeof(line), "%s%s%s", session ? session : "",
			    session ? ": " : "", PRINTABLE(text));

	if (*cure) {
		char copy[sizeof(((struct error *)NULL)->cure)], *rest = copy;

		snprintf(copy, sizeof(copy), "%s", cure);
		while (rest && (size_t)used < sizeof(line))
			used += snprintf(line + used, sizeof(line) - used, "\n  %s",
					 PRINTABLE(strsep(&rest, "\n")));
	}
	/* A NULL format ends the list of fields. */
	if (!to_journal || sd_journal_send("MESSAGE=%s", line, "PRIORITY=%d", priority,
					   "SYSLOG_IDENTIFIER=perfrecd", "ERRNO=%d", code,
					   session ? "PERFRECD_SESSION=%s" : NULL, session, NULL))
		fprintf(stderr, "perfrecd: %s\n", line);
}

void log__print(int priority, const char *session, const char *fmt, ...)
{
	char text[2048];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	emit(priority, session, 0, text, "");
}

void log__error(const char *session, const struct error *err)
{
	emit(LOG_ERR, session, err->code, err->cause, err->cure);
}

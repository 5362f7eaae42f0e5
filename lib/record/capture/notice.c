// SPDX-License-Identifier: GPL-2.0-only
/* Tells the user of changes and fallbacks. */
#include <stdarg.h>

#include "record/capture/internal.h"

void capture__notice(const struct capture *capture, const char *fmt, ...)
{
	char text[PATH_MAX + 256];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	capture->config.notice(capture->config.context, text);
}

int capture__fall_back(struct capture *capture, struct error *err, const char *feature,
		       const char *fmt, ...)
{
	struct plan *plan = capture->config.plan;
	char effect[sizeof(plan->fallbacks->effect)];
	bool started = capture->next_host_check;
	size_t known = plan->nr_fallbacks;
	va_list args;

	va_start(args, fmt);
	vsnprintf(effect, sizeof(effect), fmt, args);
	va_end(args);

	if (capture->config.options->strict && !started) {
		error__set(err, EOPNOTSUPP, "--strict refuses a fallback: %s: %s", feature, effect);
		return error__cure(err, "Remove the cause, or leave out --strict.");
	}
	if (plan__add_fallback(plan, feature, effect))
		return err ? error__oom(err) : -ENOMEM;
	if (started && plan->nr_fallbacks > known)
		capture__notice(capture, "fallback %s: %s", feature, effect);
	return 0;
}

int capture__extend_fallback(struct capture *capture, const char *feature, const char *fmt, ...)
{
	char clause[2048];
	va_list args;
	int ret;

	va_start(args, fmt);
	vsnprintf(clause, sizeof(clause), fmt, args);
	va_end(args);
	ret = plan__extend_fallback(capture->config.plan, feature, "%s", clause);
	capture__notice(capture, "fallback %s: %s", feature, clause);
	return ret;
}

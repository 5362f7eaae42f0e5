// SPDX-License-Identifier: GPL-2.0-only
/* The table of formats. */
#include "export/export.h"

#include "analyze/query/waits.h"

static const struct export_format formats[] = {
	{ "perf", { ".data", ".perf" }, .binary = true },
	{ "pipe", { ".pipe" }, .binary = true, .form.pipe = true },
	/* samply 0.13 reads the values of a group as those of one event. */
	{ "samply", .binary = true, .form.split_groups = true },
	{ "folded",
	  { ".folded", ".collapsed", ".txt" },
	  .flags = PROFILE_STACKS,
	  .write = export__folded },
	{ "pprof",
	  { ".pb.gz", ".pprof", ".pprof.gz", ".prof" },
	  .binary = true,
	  .flags = PROFILE_STACKS | PROFILE_BY_HOST | PROFILE_BY_LABELS | PROFILE_ANY_DETAIL |
		   PROFILE_OWN_PATHS,
	  .write = export__pprof },
	{ "html", { ".html", ".htm" }, .page = true },
};

static bool has_ending(const char *path, const struct export_format *format)
{
	for (size_t i = 0; i < ARRAY_SIZE(format->endings); i++) {
		const char *ending = format->endings[i];

		if (ending && strlen(path) >= strlen(ending) &&
		    !strcasecmp(path + strlen(path) - strlen(ending), ending))
			return true;
	}
	return false;
}

int export__find_format(const char *name, const char *path, const struct export_format **format,
			struct error *err)
{
	autobuf struct buf names = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (name ? !strcasecmp(name, formats[i].name) : has_ending(path, &formats[i])) {
			*format = &formats[i];
			return 0;
		}
		if (i)
			buf__printf(&names, i + 1 < ARRAY_SIZE(formats) ? ", " : " or ");
		buf__printf(&names, "%s", formats[i].name);
	}
	if (name)
		error__usage(err, "unknown format '%s'", name);
	else if (strcmp(path, "-") != 0)
		error__usage(err, "the name '%s' does not tell the format", path);
	else
		error__usage(err, "export needs a format, or -o with a name that tells it");
	return error__cure(err, "Give --format %s.", names.failed ? "" : (char *)names.data);
}

int export__check_filter(const struct export_format *format, const struct filter *filter,
			 struct error *err)
{
	if (!export__is_perf_data(format))
		return 0;
	if (filter->lists[DIM_FUNCTION].count || filter__count_waits(filter))
		error__usage(err, "%s cannot narrow a perf.data, whose samples are copied unnamed",
			     filter->lists[DIM_FUNCTION].count ? "--function" : "a kind of wait");
	else if (filter->events.count && filter__has_event(filter, WALL_EVENT))
		error__usage(err, "a perf.data cannot hold '" WALL_EVENT
				  "', which is the sum of two events");
	else
		return 0;
	return error__cure(err, "Export as pprof, folded or html.");
}

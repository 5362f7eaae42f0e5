// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/question/overview.h"

#include <inttypes.h>

#include "analyze/history/history.h"
#include "analyze/profile/levels.h"
#include "analyze/profile/metrics.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

/* Something, however little, is never shown as nothing. */
static void print_share(FILE *out, const char *before, double share, const char *after)
{
	fprintf(out, "%s%s%.*f%% %s", before, share > 0 && share < 0.001 ? "<" : "", share > 0,
		share > 0 ? MAX(100 * share, 0.1) : 0, after);
}

/* Nor is a little less than all shown as all. */
static void print_part(FILE *out, const struct quality_part *part, const char *what)
{
	if (part->samples && !part->why)
		fprintf(out, ", 100%% %s", what);
	else if (part->samples)
		print_share(out, ", ", MIN(part->share, 0.999), what);
}

static void print_cause(FILE *out, const struct quality_part *part, const char *what)
{
	if (part->cause_share < 0.001)
		return;
	print_share(out, "          ", part->cause_share, what);
	fprintf(out, ": %s\n            Cure: %s\n", part->why->cause, part->why->cure);
}

static void print_sources(FILE *out, const struct profile *profile)
{
	if (!profile->nr_summaries)
		return;
	fprintf(out, ", read from %zu summar%s by the %s", profile->nr_summaries,
		profile->nr_summaries == 1 ? "y" : "ies", resolution__name(profile->resolution));
	if (profile->nr_files_read)
		fprintf(out, " and %zu raw file%s", profile->nr_files_read,
			profile->nr_files_read == 1 ? "" : "s");
}

static void print_silent_hosts(FILE *out, const struct profile *profile)
{
	const struct strings *silent = &profile->silent_hosts;
	autobuf struct buf names = { 0 };

	if (silent->count)
		fprintf(out, "          %zu of %zu hosts %s silent: %s\n", silent->count,
			silent->count + profile->hosts.count, silent->count == 1 ? "was" : "were",
			PRINTABLE(strings__join(silent, &names)));
}

static json_t *sources_json(const struct profile *profile)
{
	return json_pack("{sI sI ss?}", "files", (json_int_t)profile->nr_files_read, "summaries",
			 (json_int_t)profile->nr_summaries, "grain",
			 profile->nr_summaries ? resolution__name(profile->resolution) : NULL);
}

static void print_matches(FILE *out, const struct profile *profile)
{
	const size_t most = 8;

	for (size_t i = 0; i < MIN(profile->nr_matches, most); i++)
		fprintf(out, "%-10s%s counts as %s\n",
			i ? "" : "Matched:", PRINTABLE(profile->matches[i].path),
			PRINTABLE(profile->matches[i].counted_as));
	if (profile->nr_matches > most)
		fprintf(out, "%10sand %zu more, which --json lists\n", "",
			profile->nr_matches - most);
}

static void print_memory(FILE *out, const struct profile *profile)
{
	const size_t most = 8, count = profile->kills.count;
	autobuf struct buf text = { 0 };

	if (profile__explain_memory(profile, &text))
		fprintf(out, "Memory:   %s\n", (char *)text.data);
	for (size_t i = 0; i < MIN(count, most); i++) {
		struct kill kill = kill__read(profile->kills.items[i]);

		fprintf(out, "%-10s%s (pid %d) at %s, for want of memory\n",
			i ? "" : "Killed:", PRINTABLE(kill.comm), kill.pid, WHEN(kill.time));
	}
	if (count > most)
		fprintf(out, "%10sand %zu more, which --json lists\n", "", count - most);
}

void overview__print(FILE *out, const struct profile *profile)
{
	const struct quality *quality = &profile->quality;
	struct quality_part names = quality__names(quality), stacks = quality__stacks(quality);
	uint64_t length = range__length(&profile->range);
	autobuf struct buf hosts = { 0 }, estimates = { 0 };

	if (profile->has_clock && length)
		fprintf(out, "Range:    %s (%s)\n", RANGE_TEXT(&profile->range), SPAN_TEXT(length));
	else
		fprintf(out, "Range:    %s, at an unknown time of day\n", SPAN_TEXT(length));
	fprintf(out, "Samples:  %" PRIu64, profile->samples);
	if (!profile->of_fleet)
		fprintf(out, " in %zu file%s", profile->nr_files,
			profile->nr_files == 1 ? "" : "s");
	fprintf(out, "%s%s", profile->hosts.count ? " from " : "",
		PRINTABLE(strings__join(&profile->hosts, &hosts)));
	print_sources(out, profile);
	fputc('\n', out);

	print_share(out, "Quality:  ", quality__lost_share(quality), "lost");
	if (quality->counts[QUALITY_LOST])
		fprintf(out, " (%" PRIu64 " samples)", quality->counts[QUALITY_LOST]);
	print_share(out, ", ", quality__throttled_share(quality), "throttled");
	print_share(out, ", ", quality__multiplexed_share(quality), "multiplexed");
	if (profile->gap_share > 0)
		print_share(out, ", ", profile->gap_share, "not recorded");
	print_part(out, &names, "named");
	print_part(out, &stacks, "whole stacks");
	if (quality->counts[QUALITY_FOLDED])
		print_share(out, ", ", quality__folded_share(quality), "in folded stacks");
	fputc('\n', out);
	print_cause(out, &names, "have no name");
	print_cause(out, &stacks, "are truncated");
	print_silent_hosts(out, profile);
	if (quality->counts[QUALITY_LOST_SIDEBAND])
		fprintf(out,
			"          %" PRIu64 " records of tasks and maps were lost: "
			"some names may be missing\n",
			quality->counts[QUALITY_LOST_SIDEBAND]);
	print_matches(out, profile);
	print_memory(out, profile);
	for (size_t i = 0; i < profile->fallbacks.count; i++)
		fprintf(out, "Fallback: %s\n", PRINTABLE(profile->fallbacks.items[i]));
	if (profile__estimates(profile, &estimates))
		fprintf(out, "Estimate: %s\n", PRINTABLE((char *)estimates.data));
	for (size_t i = 0; i < profile->nr_metrics; i++) {
		autobuf struct buf text = { 0 };

		if (profile->metrics[i].note.level != METRIC_BY_CODE)
			fprintf(out, "Metric:   %s\n",
				PRINTABLE(metric__explain(&profile->metrics[i], &text)));
	}
}

static json_t *fallback_json(const char *text)
{
	const char *colon = strstr(text, ": ") ?: strchr(text, '\0');
	autofree char *feature = strndup(text, colon - text);

	return json_pack("{s:o, s:o}", "feature", json__text(feature ?: ""), "effect",
			 json__text(*colon ? colon + 2 : ""));
}

static json_t *moment_json(const struct profile *profile, uint64_t moment)
{
	return profile->has_clock && moment ? json_string(WHEN_UTC(moment)) : json_null();
}

static json_t *share_json(const struct quality_part *part)
{
	return part->samples ? json_real(part->share) : json_null();
}

static json_t *cause_json(const struct quality_part *part)
{
	if (!part->why)
		return json_null();
	return json_pack("{s:s, s:f, s:s, s:s}", "key", part->why->key, "share", part->cause_share,
			 "cause", part->why->cause, "cure", part->why->cure);
}

static json_t *left_out_json(const struct profile *profile)
{
	if (profile->left_out_event && !profile->left_out)
		return json_null();
	return json_integer((json_int_t)profile->left_out);
}

static json_t *definitions_json(const struct profile *profile)
{
	json_t *list = profile->nr_metrics ? json_array() : NULL;

	for (const struct profile_metric *metric = profile->metrics;
	     metric < profile->metrics + profile->nr_metrics; metric++)
		json_array_append_new(list, json_pack("{s:o, s:o, s:o, s:s, s:o, s:o?}", "name",
						      json__text(metric->ratio.name), "unit",
						      json__text(metric->note.unit), "cpu",
						      json__text(metric->note.cpu), "level",
						      metric_level_names[metric->note.level],
						      "formula", json__text(metric->note.formula),
						      "value", json_real(metric->whole)));
	return list;
}

static json_t *kills_json(const struct profile *profile)
{
	json_t *list = json_array();

	for (size_t i = 0; i < profile->kills.count; i++) {
		struct kill kill = kill__read(profile->kills.items[i]);

		json_array_append_new(list, json_pack("{s:o, s:i, s:o}", "time",
						      moment_json(profile, kill.time), "pid",
						      kill.pid, "comm", json__text(kill.comm)));
	}
	return list;
}

json_t *overview__json(const struct profile *profile)
{
	const struct quality *quality = &profile->quality;
	struct quality_part names = quality__names(quality), stacks = quality__stacks(quality);
	json_t *members = json_array(), *fallbacks = json_array(), *matches = json_array();
	const struct strings *silent = &profile->silent_hosts;

	for (size_t i = 0; i < profile->nr_matches; i++)
		json_array_append_new(matches,
				      json_pack("{s:o, s:o}", "binary",
						json__text(profile->matches[i].path), "counted_as",
						json__text(profile->matches[i].counted_as)));
	for (size_t i = 0; i < profile->fallbacks.count; i++)
		json_array_append_new(fallbacks, fallback_json(profile->fallbacks.items[i]));
	for (const struct profile_member *member = profile->members;
	     member < profile->members + profile->nr_members; member++)
		json_array_append_new(members,
				      json_pack("{s:o, s:s, s:I, s:I, s:s}", "name",
						json__text(member->name), "unit", member->unit,
						"total", (json_int_t)member->total, "samples",
						(json_int_t)member->samples, "attribution",
						member->read ? "read" : "sampled"));

	/* clang-format off */
	return json_pack("{s:o, s:o, s:f, s:I, s:o, s:o*, s:I, s:o, s:I, s:I, s:I, s:f, s:f, s:f, "
			 "s:f, s:o, s:o, s:o, s:o, s:f, s:o, s:o, s:o, s:o, s:o*, s:o*, s:o}",
			 "since", moment_json(profile, profile->range.since),
			 "until", moment_json(profile, profile->range.until),
			 "seconds", (double)range__length(&profile->range) / SEC,
			 "files", (json_int_t)profile->nr_files,
			 "hosts", json__texts(profile->hosts.items, profile->hosts.count),
			 "silent_hosts", profile->of_fleet ? json__texts(silent->items, silent->count) : NULL,
			 "samples", (json_int_t)profile->samples,
			 "left_out", left_out_json(profile),
			 "lost", (json_int_t)quality->counts[QUALITY_LOST],
			 "lost_sideband", (json_int_t)quality->counts[QUALITY_LOST_SIDEBAND],
			 "throttled", (json_int_t)quality->counts[QUALITY_THROTTLES],
			 "lost_share", quality__lost_share(quality),
			 "throttled_share", quality__throttled_share(quality),
			 "multiplexed_share", quality__multiplexed_share(quality),
			 "gap_share", profile->gap_share,
			 "named_share", share_json(&names),
			 "unnamed", cause_json(&names),
			 "whole_stack_share", share_json(&stacks),
			 "truncated_stacks", cause_json(&stacks),
			 "folded_share", quality__folded_share(quality),
			 "read_from", sources_json(profile),
			 "fallbacks", fallbacks,
			 "matched", matches,
			 "members", members,
			 "metrics", definitions_json(profile),
			 "explained_share", json_real(profile__explained_share(profile)),
			 "kills", kills_json(profile));
	/* clang-format on */
}

void overview__introduce(bool csv, const struct query *query, const struct profile *profile)
{
	autofree char *text = NULL;
	FILE *lines;
	size_t size;

	if (!csv) {
		overview__print(stdout, profile);
		putchar('\n');
		return;
	}
	lines = open_memstream(&text, &size);
	if (!lines)
		return;
	overview__print(lines, profile);
	fclose(lines);
	for (char *rest = text; rest && *rest;)
		observer__notice(&query->observer, "%s", strsep(&rest, "\n"));
}

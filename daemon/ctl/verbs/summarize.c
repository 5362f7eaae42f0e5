// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl summarize: brings the summaries of folders up to date, with no daemon. */
#include <inttypes.h>
#include <sys/stat.h>

#include "analyze/query/sources.h"
#include "analyze/summarizer/summarizer.h"
#include "base/text.h"
#include "base/units.h"
#include "ctl/question/progress.h"
#include "ctl/question/terminal.h"

static void print_result(const struct summarizer_result *result, const char *folder)
{
	const struct history_progress *progress = &result->progress;
	struct range reach = { progress->since, progress->until };

	printf("%s: %" PRIu64 " new file%s with %" PRIu64 " samples; the summaries take %s",
	       PRINTABLE(folder), result->files, result->files == 1 ? "" : "s", result->samples,
	       SIZE_TEXT(progress->bytes));
	printf("%s%s\n", reach.until ? ", from " : "", reach.until ? RANGE_TEXT(&reach) : "");
	if (*progress->shortfall)
		printf("  %s\n", PRINTABLE(progress->shortfall));
}

/* Those that hold a session's files, or summaries. */
static int find_folders(struct query *query, struct strings *folders, struct error *err)
{
	struct found_files found = { 0 };
	autobuf struct buf names = { 0 };
	struct stat status;
	int ret = 0;

	for (size_t i = 0; i < query->sources.count; i++)
		if (stat(query->sources.items[i], &status) || !S_ISDIR(status.st_mode))
			return error__usage(err, "%s is not a folder", query->sources.items[i]);
	ret = sources__find(query, &found, err);
	for (size_t i = 0; !ret && i < found.count; i++)
		if (found.files[i].named && strings__add(folders, found.files[i].folder) < 0)
			ret = error__oom(err);
	for (size_t i = 0; !ret && i < found.histories.count; i++)
		if (strings__add(folders, found.histories.items[i]) < 0)
			ret = error__oom(err);
	found_files__release(&found);
	if (ret || folders->count)
		return ret;
	error__set(err, ENODATA, "there are no files of a session in %s",
		   strings__join(&query->sources, &names));
	return error__cure(err,
			   "Only what perfrecd recorded is summarized, under the names that it "
			   "gave. Any other perf.data is read as it is.");
}

/* One folder that fails does not keep the others from being summed. */
static int summarize_all(const struct ctl *ctl, const struct strings *folders,
			 const struct summarizer_options *options, struct error *err)
{
	autojson json_t *all = json_array(), *json = NULL;
	json_int_t files = 0, samples = 0;
	int ret = 0;

	for (size_t i = 0; i < folders->count && ret != -EINTR; i++) {
		struct summarizer_result result;
		struct error failure;
		bool failed = summarizer__run(folders->items[i], options, &result, &failure) ?:
				      ctl__interrupted(&failure);

		if (failed) {
			if (ret)
				ctl__print_error(err);
			*err = failure;
			ret = -err->code;
			continue;
		}
		files += (json_int_t)result.files;
		samples += (json_int_t)result.samples;
		json_array_append_new(all, summarizer_result__json(&result, folders->items[i]));
		if (!ctl->json)
			print_result(&result, folders->items[i]);
	}
	json = json_pack("{sI sI sO}", "files", files, "samples", samples, "folders", all);
	if (!ret && ctl->json)
		ctl__print_json(json);
	return ret;
}

struct settings {
	struct query query;
	struct summarizer_options options;
};

static int set_keep(struct option_parser *p)
{
	struct summarizer_options *options = p->field;

	options->keep_size_given = true;
	return option__blame(p, units__parse_size(p->value, &options->keep_size, p->err) ?:
					units__check_limit(p->value, false, p->err));
}

static const struct option_row rows[] = {
	{ "--keep-history SIZE", set_keep, offsetof(struct settings, options), 0,
	  "age the summaries to stay within this; 0 is no limit\n(as it was last given, or else "
	  "1G)" },
	{ "--buildid-dir DIR", question__add_debug_dir, offsetof(struct settings, query), 0,
	  "look for saved binaries here too" },
	{ 0 },
};

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	struct settings given = {
		{ .range = RANGE_ALL, .observer = ctl__observer() },
		{ .check = true,
		  .debug_dirs = &given.query.debug_dirs,
		  .observer = ctl__observer() },
	};
	int ret = ctl__parse(ctl, &given, argc, argv, err);
	struct strings folders = { 0 };

	if (!ret)
		ret = error__usage(err, "name a folder or a session to summarize");
	ret = ret < 0 ? ret : ctl__query_sources(ctl, &given.query, ret, argv, err);
	ret = ret ?: find_folders(&given.query, &folders, err);
	ctl__end_progress();
	ret = ret ?: summarize_all(ctl, &folders, &given.options, err);
	strings__release(&folders);
	query__release(&given.query);
	return ret;
}

VERB(summarize, .section = VERB_FILES, .arguments = "FOLDER... [options]",
     .summary = "Make or bring up to date a folder's summaries, with no daemon",
     .notes = "FOLDER is a session's, or holds some, as a copy of a bucket does.\n",
     .options = rows, .run = run);

// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl summarize: brings the summaries of folders up to date, with no daemon. */
#include <getopt.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "analyze/query/sources.h"
#include "analyze/summarizer/summarizer.h"
#include "base/text.h"
#include "base/units.h"
#include "ctl/question/progress.h"
#include "ctl/question/terminal.h"

enum {
	OPTION_KEEP_HISTORY = 1,
	OPTION_BUILDID_DIR,
};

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

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	static const struct option long_options[] = {
		{ "keep-history", required_argument, NULL, OPTION_KEEP_HISTORY },
		{ "buildid-dir", required_argument, NULL, OPTION_BUILDID_DIR },
		{ 0 }
	};
	autoquery struct query query = ctl__new_query();
	struct summarizer_options options = { .check = true,
					      .debug_dirs = &query.debug_dirs,
					      .observer = query.observer };
	struct strings folders = { 0 };
	int ret = 0, option;

	while (!ret && (option = getopt_long(argc, argv, ":", long_options, NULL)) != -1) {
		options.keep_size_given |= option == OPTION_KEEP_HISTORY;
		if (option == OPTION_BUILDID_DIR)
			ret = question__add_debug_dir(&query, optarg, err);
		else if (option != OPTION_KEEP_HISTORY)
			ret = ctl__bad_option(option, argv, err);
		else if (units__parse_size(optarg, &options.keep_size, err) ||
			 units__check_limit(optarg, false, err))
			ret = error__prefix(err, "--keep-history");
	}
	if (!ret && optind == argc)
		return error__usage(err, "name a folder or a session to summarize");
	ret = ret ?: ctl__query_sources(ctl, &query, argc - optind, argv + optind, err);
	ret = ret ?: find_folders(&query, &folders, err);
	ctl__end_progress();
	ret = ret ?: summarize_all(ctl, &folders, &options, err);
	strings__release(&folders);
	return ret;
}

VERB(summarize, .section = VERB_FILES, .arguments = "FOLDER... [options]",
     .summary = "Make or bring up to date a folder's summaries, with no daemon",
     .help = "FOLDER is a session's, or holds some, as a copy of a bucket does.\n"
	     "  --keep-history SIZE age the summaries to stay within this; 0 is no limit\n"
	     "                      (as it was last given, or else 1G)\n"
	     "  --buildid-dir DIR   look for saved binaries here too\n",
     .run = run);

// SPDX-License-Identifier: GPL-2.0-only
/* export: writes a range of recordings in a format that another program reads. */
#include "export/export.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "answer/answer.h"
#include "base/text.h"
#include "ctl/question/outfile.h"
#include "ctl/question/progress.h"
#include "ctl/question/summary.h"
#include "ctl/question/terminal.h"
#include "query/waits.h"

struct export_options {
	const char *output;
	const char *title;
	const struct export_format *format;
};

static int choose_format(const struct question *question, struct export_options *request,
			 struct error *err)
{
	const struct filter *filter = &question->query.filter;

	request->output = question->output;
	request->title = question->title;
	if (!*request->output)
		return error__usage(err, "-o needs a file name, or - for stdout");
	if (export__find_format(question->format, request->output, &request->format, err))
		return -err->code;
	if (request->format->write)
		return 0;
	if (filter->functions.count || filter__asks_for_waits(filter))
		error__usage(err, "%s cannot narrow a perf.data, whose samples are copied unnamed",
			     filter->functions.count ? "--function" : "a kind of wait");
	else if (filter->events.count && filter__has_event(filter, WALL_EVENT))
		error__usage(err, "a perf.data cannot hold '" WALL_EVENT
				  "', which is the sum of two events");
	else
		return 0;
	return error__cure(err, "Export as pprof, folded or html.");
}

static int check_stdout(const struct ctl *ctl, const struct export_options *request,
			struct error *err)
{
	if (strcmp(request->output, "-") != 0)
		return 0;
	if (ctl->json)
		return error__usage(err,
				    "--json and the export cannot share stdout: give -o a file");
	if (request->format->binary && isatty(STDOUT_FILENO))
		return error__usage(err, "the %s format is binary: give -o a file, or use a pipe",
				    request->format->name);
	return 0;
}

/* The last part of the first source's path, so that a shared page tells no more than that. */
static char *default_title(char *out, size_t size, const char **sources, int count)
{
	const char *end = sources[0] + strlen(sources[0]), *start;

	while (end > sources[0] + 1 && end[-1] == '/')
		end--;
	for (start = end - (end > sources[0]); start > sources[0] && start[-1] != '/';)
		start--;
	snprintf(out, size, count > 1 ? "%.*s and %d more" : "%.*s", (int)(end - start), start,
		 count - 1);
	return out;
}

static void report(const struct ctl *ctl, const struct export_options *request,
		   const struct profile *profile, const struct export_summary *summary)
{
	autojson json_t *result = NULL;

	if (!ctl->json) {
		if (profile)
			ctl__print_summary(stderr, profile);
		if (strcmp(request->output, "-") != 0 &&
		    strcmp(request->output, "/dev/stdout") != 0)
			printf("%s: %" PRIu64 " samples from %zu %s\n", PRINTABLE(request->output),
			       summary->samples, summary->nr_files,
			       summary->nr_files == 1 ? "file" : "files");
		return;
	}
	result = profile ? ctl__summary_json(profile) : json_object();
	json_object_update_new(
		result, json_pack("{so ss sI sI}", "output", json__text(request->output), "format",
				  request->format->name, "samples", (json_int_t)summary->samples,
				  "files", (json_int_t)summary->nr_files));
	ctl__print_json(result);
}

static int export(const struct ctl *ctl, const struct export_options *request,
		  const struct query *query, struct outfile *out, struct error *err)
{
	CLEANUP(selection__free) struct selection *selection = NULL;
	CLEANUP(profile__free) struct profile *profile = NULL;
	struct export_summary summary = { 0 };
	int ret;

	if (!request->format->write) {
		ret = answer__selection(query, "single samples", &selection, err);
		/* File layout begins with what is known last, so a stream gets pipe layout. */
		ret = ret   ?:
			      export__perf(selection,
					   (struct perf_form){ request->format->form.pipe ||
								       out->in_place,
							       request->format->form.split_groups },
					   out->fd, &summary, err);
	} else {
		ret = question__profile(query, request->format->flags, &profile, err);
		if (ret)
			return ret;
		summary = (struct export_summary){ profile->samples, profile->nr_files };
		ret = request->format->write(profile, request->title, out->fd, err);
	}
	ctl__end_progress();
	ret = ctl__interrupted(err) ?: ret;
	ret = ret ?: outfile__commit(out, err);
	if (!ret)
		report(ctl, request, profile, &summary);
	return ret;
}

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	static const struct question_type type = {
		.options = OPTIONS_FILTER | OPTIONS_OUTPUT | OPTIONS_EXPORT,
	};
	autoquestion struct question question = question__new(&type);
	autooutfile struct outfile out = OUTFILE_INIT;
	struct export_options request = { 0 };
	char title[256];
	int ret;

	question.output = "-";
	question.outfile = &out;
	ret = ctl__read_question(&question, argc, argv, err);
	ret = ret ?: choose_format(&question, &request, err);
	ret = ret ?: check_stdout(ctl, &request, err);
	if (ret)
		return ret;
	/* It may hold stacks and registers, so like a recording it is not for everyone. */
	out.withheld = request.format->write ? 0 : S_IRWXO;
	ret = ctl__prepare_question(ctl, &question, err);
	if (ret)
		return ret;
	outfile__spare_sources(&out, &question.query);
	if (!request.title)
		request.title = default_title(title, sizeof(title), question.sources,
					      (int)question.nr_sources);
	return export(ctl, &request, &question.query, &out, err);
}

VERB(export, .section = VERB_ANSWERS, .arguments = "SOURCE... [--format FORMAT] -o OUT",
     .summary = "Write a flame graph page, folded stacks, a pprof profile or one perf.data",
     .help = "  -f, --format FORMAT  perf, pipe, samply, folded, pprof or html; by default OUT's "
	     "ending "
	     "tells:\n"
	     "                       .data, .pipe, .folded, .pb.gz or .html\n"
	     "  -o, --output OUT     the file to write; - is stdout, the default\n"
	     "  --title TEXT         the heading of the page\n",
     .more_help = selection_help, .run = run);

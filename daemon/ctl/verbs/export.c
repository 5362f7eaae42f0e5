// SPDX-License-Identifier: GPL-2.0-only
/* export: writes a range of recordings in a format that another program reads. */
#include "export/export.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "analyze/answer/answer.h"
#include "base/text.h"
#include "ctl/question/outfile.h"
#include "ctl/question/overview.h"
#include "ctl/question/page.h"
#include "ctl/question/progress.h"
#include "ctl/question/terminal.h"

static int choose_format(const struct ctl *ctl, const struct question *question,
			 const struct export_format **format, struct error *err)
{
	bool to_stdout = !strcmp(question->output, "-");

	if (!*question->output)
		return error__usage(err, "-o needs a file name, or - for stdout");
	if (export__find_format(question->format, question->output, format, err) ||
	    export__check_filter(*format, &question->query.filter, err))
		return -err->code;
	if (to_stdout && ctl->json)
		return error__usage(err,
				    "--json and the export cannot share stdout: give -o a file");
	if (to_stdout && (*format)->binary && isatty(STDOUT_FILENO))
		return error__usage(err, "the %s format is binary: give -o a file, or use a pipe",
				    (*format)->name);
	return 0;
}

static void report(const struct ctl *ctl, const struct question *question,
		   const struct export_format *format, const struct profile *profile,
		   const struct export_summary *summary)
{
	autojson json_t *result = NULL;

	if (!ctl->json) {
		bool fleet = profile && profile->of_fleet;
		size_t count = fleet ? profile->hosts.count : summary->nr_files;

		if (profile)
			overview__print(stderr, profile);
		if (strcmp(question->output, "-") != 0 &&
		    strcmp(question->output, "/dev/stdout") != 0)
			printf("%s: %" PRIu64 " samples from %zu %s%s\n",
			       PRINTABLE(question->output), summary->samples, count,
			       fleet ? "host" : "file", count == 1 ? "" : "s");
		return;
	}
	result = profile ? overview__json(profile) : json_object();
	json_object_update_new(
		result, json_pack("{so ss sI sI}", "output", json__text(question->output), "format",
				  format->name, "samples", (json_int_t)summary->samples, "files",
				  (json_int_t)summary->nr_files));
	ctl__print_json(result);
}

static int export(const struct ctl *ctl, const struct question *question,
		  const struct export_format *format, struct error *err)
{
	CLEANUP(selection__free) struct selection *selection = NULL;
	struct outfile *out = question->outfile;
	autopageprofile struct page_profile loaded = { 0 };
	const struct query *query = &question->query;
	struct export_summary summary = { 0 };
	int ret;

	if (export__is_perf_data(format)) {
		/* File layout begins with what is known last, so a stream gets pipe layout. */
		struct perf_form form = { format->form.pipe || out->in_place,
					  format->form.split_groups };

		ret = answer__selection(query, "single samples", &selection, err);
		ret = ret ?: export__perf(selection, form, out->fd, &summary, err);
	} else {
		ret = page_profile__load(&loaded, query, format->page ? PAGE_FLAGS : format->flags,
					 format->page, err);
		if (ret)
			return ret;
		summary = (struct export_summary){ loaded.profile->samples,
						   loaded.profile->nr_files };
		ret = format->page ? page__export(question, &loaded, 1, out->fd, err) :
				     format->write(loaded.profile, out->fd, err);
	}
	ctl__end_progress();
	ret = ctl__interrupted(err) ?: ret;
	ret = ret ?: outfile__commit(out, err);
	if (!ret)
		report(ctl, question, format, loaded.profile, &summary);
	return ret;
}

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	autoquestion struct question question = question__new(ctl->verb->question);
	autooutfile struct outfile out = { .fd = -1 };
	const struct export_format *format = NULL;
	int ret;

	question.output = "-";
	question.outfile = &out;
	ret = question__parse(&question, argc, argv, err);
	ret = ret ?: choose_format(ctl, &question, &format, err);
	if (ret)
		return ret;
	/* It may hold stacks and registers, so like a recording it is not for everyone. */
	out.withheld = export__is_perf_data(format) ? S_IRWXO : 0;
	ret = ctl__prepare_question(ctl, &question, err);
	if (ret)
		return ret;
	outfile__spare_sources(&out, &question.query);
	return export(ctl, &question, format, err);
}

static const struct question_type type = { .options = { export_options, filter_options } };

VERB(export, .section = VERB_ANSWERS, .arguments = "SOURCE... [--format FORMAT] -o OUT",
     .summary = "Write a flame graph page, folded stacks, a pprof profile or one perf.data",
     .question = &type, .run = run);

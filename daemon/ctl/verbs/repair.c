// SPDX-License-Identifier: GPL-2.0-only
/* repair: makes a valid perf.data from a torn one, which it leaves as it is. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/units.h"
#include "ctl/inspect/inspect.h"
#include "perfdata/repair/salvage.h"

#define MAX_LEVEL 22

/* The output is written under this name, and renamed once it is whole. */
static char unfinished[PATH_MAX];

static void give_up(int number)
{
	unlink(unfinished);
	signal(number, SIG_DFL);
	raise(number);
}

static bool same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Whether the output is the input itself, or one of the files of an input directory. */
static bool is_input(const char *input, const struct stat *output)
{
	autoclosedir DIR *dir = strcmp(input, "-") ? opendir(input) : NULL;
	struct stat status;

	for (struct dirent *entry; dir && (entry = readdir(dir));)
		if (!strncmp(entry->d_name, "data", 4) &&
		    !fstatat(dirfd(dir), entry->d_name, &status, 0) && same_file(&status, output))
			return true;
	return !(strcmp(input, "-") ? stat(input, &status) : fstat(STDIN_FILENO, &status)) &&
	       same_file(&status, output);
}

static int check_output(const char *input, const char *output, struct error *err)
{
	bool to_stdout = !strcmp(output, "-");
	struct stat status;

	if (to_stdout && isatty(STDOUT_FILENO))
		return error__usage(err, "perf.data is binary: send -o - to a pipe or a file");
	if (to_stdout ? fstat(STDOUT_FILENO, &status) : stat(output, &status))
		return 0;
	if (S_ISREG(status.st_mode) && is_input(input, &status))
		error__set(err, EINVAL, "%s is the input, which repair never changes", output);
	else if (!to_stdout && !S_ISREG(status.st_mode))
		error__set(err, EINVAL, "%s is not a regular file", output);
	else
		return 0;
	return error__cure(err, "Give -o the name of a new file, or - to write a pipe to stdout.");
}

static int repair_to_file(struct reader *reader, const char *output, int level,
			  struct salvage *result, struct error *err)
{
	autoclose int fd = -1;
	int ret;

	snprintf(unfinished, sizeof(unfinished), "%s.XXXXXX", output);
	fd = mkostemp(unfinished, O_CLOEXEC);
	if (fd < 0)
		return error__errno(err, errno, "cannot create %s", output);
	signal(SIGINT, give_up);
	signal(SIGTERM, give_up);
	signal(SIGXFSZ, SIG_IGN);
	ret = salvage__copy(reader, fd, (struct writer_options){ .level = level }, result, err);
	if (ret)
		error__prefix(err, "cannot make %s", output);
	else if (rename(unfinished, output))
		ret = error__errno(err, errno, "cannot create %s", output);
	if (ret)
		unlink(unfinished);
	return ret;
}

static void report(const struct ctl *ctl, const struct reader *reader, const char *output,
		   const struct salvage *result)
{
	bool damaged =
		reader__status(reader)->fault.code || result->stopped.code || result->nr_dropped;
	autojson json_t *summary = NULL;

	print_warnings(reader);
	if (result->stopped.code)
		ctl__notice("warning: the rest is lost: %s", result->stopped.cause);
	if (result->nr_dropped)
		ctl__notice("warning: %" PRIu64 " records were left out; the first: %s",
			    result->nr_dropped, result->first_dropped.cause);
	if (result->nr_private)
		ctl__notice("warning: %" PRIu64 " records of types that perf refuses were left out",
			    result->nr_private);
	if (result->tracing_made_up)
		ctl__notice("warning: the tracepoints' formats are lost, so perf shows their "
			    "samples without fields");
	if (!strcmp(output, "-"))
		return;
	if (!ctl->json) {
		printf("%s: %" PRIu64 " samples in %" PRIu64 " records%s\n", PRINTABLE(output),
		       result->nr_samples, result->nr_records,
		       damaged ? "" : "; the input was whole");
		return;
	}
	summary = json_pack("{so sb so so so}", "output", json__text(output), "damaged", damaged,
			    "samples", json_count(result->nr_samples), "records",
			    json_count(result->nr_records), "dropped_records",
			    json_count(result->nr_dropped + result->nr_private));
	ctl__print_json(summary);
}

struct settings {
	const char *output;
	uint64_t level;
};

static int set_level(struct option_parser *p)
{
	if (units__parse_number(p->value ?: "1", 0, MAX_LEVEL, p->field, p->err))
		return error__prefix(p->err, "-z");
	return 0;
}

static const struct option_row options[] = {
	{ "-o, --output OUT", option__set_text, offsetof(struct settings, output), 0,
	  "the file to write; - writes a pipe to stdout" },
	{ "-z[LEVEL]", set_level, offsetof(struct settings, level), 0, "compress it with zstd" },
	{ "--compression-level[=LEVEL]", set_level, offsetof(struct settings, level), 0, NULL },
	{ 0 },
};

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	CLEANUP(reader__free) struct reader *reader = NULL;
	struct settings given = { .output = "" };
	struct salvage result = { 0 };
	int ret = ctl__parse(ctl, &given, argc, argv, err);

	if (ret != 1)
		return ret < 0 ? ret : error__usage(err, "repair takes one PATH, or - for stdin");
	if (!*given.output)
		return error__usage(err, "repair never changes its input, so it needs -o OUT");
	if (check_output(argv[0], given.output, err) ||
	    reader__open(argv[0], READER_SPOOL, &reader, err))
		return -err->code;
	if (strcmp(given.output, "-") != 0)
		ret = repair_to_file(reader, given.output, given.level, &result, err);
	else
		ret = salvage__copy(reader, STDOUT_FILENO,
				    (struct writer_options){ true, given.level }, &result, err);
	if (!ret)
		report(ctl, reader, given.output, &result);
	return ret;
}

VERB(repair, .section = VERB_FILES, .arguments = "PATH -o OUT",
     .summary = "Make a valid perf.data from a torn one, such as a killed perf record's",
     .options = options, .run = run);

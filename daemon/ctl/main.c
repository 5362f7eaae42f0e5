// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl: takes the common options, then hands over to a verb. */
#include <string.h>

#include "base/memory.h"
#include "ctl/common/ctl.h"
#include "ctl/question/question.h"

enum {
	EXIT_USAGE = 2
};

extern const struct verb *__start_verbs[] __attribute__((weak));
extern const struct verb *__stop_verbs[] __attribute__((weak));

#define for_each_verb(verb) \
	for (const struct verb **verb = __start_verbs; verb != __stop_verbs; verb++)

#define AT(member) offsetof(struct ctl, member)

static const struct option_row fleet_options[] = {
	{ "--keys-file FILE", option__set_text, AT(keys_file), 0,
	  "a fleet's user and password (also PERFRECD_KEYS_FILE)" },
	{ "--ca-file FILE", option__set_text, AT(ca_file), 0,
	  "who may sign a fleet's certificate (also PERFRECD_CA_FILE)" },
	{ 0 },
};

static const struct option_row common_options[] = {
	{ "--socket PATH", option__set_text, AT(socket), 0,
	  "the daemon to talk to (also PERFRECD_SOCKET)" },
	{ "--json", option__set_flag, AT(json), true, "print the result as JSON" },
	{ "-h, --help", option__set_flag, AT(help), true, "show help" },
	{ 0 },
};

static const struct option_row *const without_fleet[] = { common_options, NULL };
static const struct option_row *const with_fleet[] = { fleet_options, common_options, NULL };

static int compare_verbs(const void *a, const void *b)
{
	return strcmp((*(const struct verb *const *)a)->name,
		      (*(const struct verb *const *)b)->name);
}

static void print_verbs(FILE *out)
{
	static const char *const titles[NR_VERB_SECTIONS] = { "Record", "Ask what was hot",
							      "Check any perf.data",
							      "Look at this host" };

	qsort(__start_verbs, __stop_verbs - __start_verbs, sizeof(struct verb *), compare_verbs);
	fputs("Usage: perfrecd-ctl VERB [options]\n", out);
	for (enum verb_section section = 0; section < NR_VERB_SECTIONS; section++) {
		fprintf(out, "\n%s:\n", titles[section]);
		for_each_verb(verb)
			if ((*verb)->section == section)
				fprintf(out, "  %-12s%s\n", (*verb)->name, (*verb)->summary);
	}
	fputs("\nEvery verb takes:\n", out);
	option__print_help(out, without_fleet);
}

static void print_help(const struct verb *verb)
{
	const struct option_row *const own[] = { verb->options, NULL };

	printf("Usage: perfrecd-ctl %s %s\n%s\n\nOptions:\n%s", verb->name, verb->arguments,
	       verb->summary, verb->notes ?: "");
	option__print_help(stdout, verb->question ? verb->question->options : own);
	option__print_help(stdout,
			   verb->question || verb->reaches_fleets ? with_fleet : without_fleet);
}

static const struct verb *find_verb(const char *name)
{
	for_each_verb(verb)
		if (!strcasecmp((*verb)->name, name))
			return *verb;
	return NULL;
}

/* Any other word may be a command's, or an abbreviation of one of the verb's options. */
static bool is_common_option(struct option_parser *parser, const char *word)
{
	const struct option_row *row =
		strncmp(word, "--", 2) ? NULL : option__find(parser, word + 2);

	return row ? row->set == option__set_text || !strchr(word, '=') : !strcmp(word, "-h");
}

/* Removes the common options from argv, and returns how many words are left. */
static int take_common_options(struct ctl *ctl, int argc, char **argv, struct error *err)
{
	struct option_parser parser = { with_fleet, ctl, .err = err };
	int kept = 0, i = 0;

	for (int taken; i < argc && strcmp(argv[i], "--") != 0; i += taken) {
		taken = 1;
		if (is_common_option(&parser, argv[i]))
			taken = option__read(&parser, argv[i], argv[i + 1]);
		else
			argv[kept++] = argv[i];
		if (taken < 0)
			return taken;
	}
	while (i < argc)
		argv[kept++] = argv[i++];
	argv[kept] = NULL;
	return kept;
}

static int run(struct ctl *ctl, int argc, char **argv, struct error *err)
{
	int ret;

	argc = take_common_options(ctl, argc, argv, err);
	if (argc < 0)
		return argc;
	if (argc && !strcmp(argv[0], "--version")) {
		puts("perfrecd-ctl " PERFRECD_VERSION);
		return 0;
	}
	if (argc && !strcmp(argv[0], "help")) {
		ctl->help = true;
		argc--;
		argv++;
	}
	if (!argc) {
		print_verbs(ctl->help ? stdout : stderr);
		return ctl->help ? 0 : EXIT_USAGE;
	}

	ctl->verb = find_verb(argv[0]);
	if (!ctl->verb) {
		error__usage(err, "unknown verb '%s'", argv[0]);
		return error__cure(err, "'perfrecd-ctl --help' lists the verbs.");
	}
	if (ctl->help) {
		print_help(ctl->verb);
		return 0;
	}
	ret = ctl->verb->run(ctl, argc - 1, argv + 1, err);
	if (ret < 0 && err->usage && !err->cure[0])
		error__cure(err, "See 'perfrecd-ctl %s --help'.", ctl->verb->name);
	return ret;
}

int main(int argc, char **argv)
{
	const char *socket = getenv("PERFRECD_SOCKET");
	struct ctl ctl = { .socket = socket && *socket ? socket : NULL,
			   .keys_file = getenv("PERFRECD_KEYS_FILE"),
			   .ca_file = getenv("PERFRECD_CA_FILE") };
	struct error err = { 0 };
	int ret;

	json__insist_on_memory();
	ret = memory__check_limit(&err) ?: run(&ctl, argc - 1, argv + 1, &err);
	if (ret >= 0 && (fflush(stdout) || ferror(stdout)))
		ret = error__errno(&err, errno, "cannot write the result");
	if (ret >= 0)
		return ret;
	ctl__print_error(&err);
	return err.usage ? EXIT_USAGE : EXIT_FAILURE;
}

// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl: takes the common options, then hands over to a verb. */
#include <string.h>

#include "base/cleanup.h"
#include "ctl/common/ctl.h"

enum {
	EXIT_USAGE = 2
};

extern const struct verb *const __start_verbs[] __attribute__((weak));
extern const struct verb *const __stop_verbs[] __attribute__((weak));

#define for_each_verb(verb) \
	for (const struct verb *const *verb = __start_verbs; verb != __stop_verbs; verb++)

static const char common_help[] = "  --socket PATH   the daemon to talk to (also PERFRECD_SOCKET)\n"
				  "  --json          print the result as JSON\n"
				  "  -h, --help      show help\n";

static void print_overview(FILE *out)
{
	static const char *const titles[NR_VERB_SECTIONS] = { "Record", "Ask what was hot",
							      "Check any perf.data",
							      "Look at this host" };

	fputs("Usage: perfrecd-ctl VERB [options]\n", out);
	for (enum verb_section section = 0; section < NR_VERB_SECTIONS; section++) {
		fprintf(out, "\n%s:\n", titles[section]);
		for_each_verb(verb)
			if ((*verb)->section == section)
				fprintf(out, "  %-12s%s\n", (*verb)->name, (*verb)->summary);
	}
	fprintf(out, "\nEvery verb takes:\n%s", common_help);
}

static void print_help(const struct verb *verb)
{
	printf("Usage: perfrecd-ctl %s %s\n%s\n\nOptions:\n%s%s%s", verb->name, verb->arguments,
	       verb->summary, verb->help ? verb->help : "", verb->more_help ? verb->more_help : "",
	       common_help);
}

static const struct verb *find_verb(const char *name)
{
	for_each_verb(verb)
		if (!strcasecmp((*verb)->name, name))
			return *verb;
	return NULL;
}

static bool is_option(const char *word, const char *name)
{
	return strcspn(word, "=") == strlen(name) && !strncmp(word, name, strlen(name));
}

static const char **find_value(struct ctl *ctl, const char *word)
{
	if (is_option(word, "--socket"))
		return &ctl->socket;
	if (is_option(word, "--keys-file"))
		return &ctl->keys_file;
	return is_option(word, "--ca-file") ? &ctl->ca_file : NULL;
}

/* Removes the common options from argv, and returns how many words are left. */
static int take_common_options(struct ctl *ctl, bool *help, int argc, char **argv,
			       struct error *err)
{
	const char **value;
	int kept = 0, i;

	for (i = 0; i < argc && strcmp(argv[i], "--") != 0; i++) {
		if (!strcmp(argv[i], "--json"))
			ctl->json = true;
		else if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h"))
			*help = true;
		else if (!(value = find_value(ctl, argv[i])))
			argv[kept++] = argv[i];
		else if (strchr(argv[i], '='))
			*value = strchr(argv[i], '=') + 1;
		else if (++i < argc)
			*value = argv[i];
		else
			return error__usage(err, "option '%s' needs a value", argv[i - 1]);
	}
	while (i < argc)
		argv[kept++] = argv[i++];
	argv[kept] = NULL;
	return kept;
}

static int run(struct ctl *ctl, int argc, char **argv, struct error *err)
{
	const struct verb *verb;
	bool help = false;
	int ret;

	argc = take_common_options(ctl, &help, argc, argv, err);
	if (argc < 0)
		return argc;
	if (argc && !strcmp(argv[0], "--version")) {
		puts("perfrecd-ctl " PERFRECD_VERSION);
		return 0;
	}
	if (argc && !strcmp(argv[0], "help")) {
		help = true;
		argc--;
		argv++;
	}
	if (!argc) {
		print_overview(help ? stdout : stderr);
		return help ? 0 : EXIT_USAGE;
	}

	verb = find_verb(argv[0]);
	if (!verb) {
		error__usage(err, "unknown verb '%s'", argv[0]);
		return error__cure(err, "'perfrecd-ctl --help' lists the verbs.");
	}
	if (help) {
		print_help(verb);
		return 0;
	}
	ret = verb->run(ctl, argc, argv, err);
	if (ret < 0 && err->usage && !err->cure[0])
		error__cure(err, "See 'perfrecd-ctl %s --help'.", verb->name);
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
	ret = run(&ctl, argc - 1, argv + 1, &err);
	if (ret >= 0 && (fflush(stdout) || ferror(stdout)))
		ret = error__errno(&err, errno, "cannot write the result");
	if (ret >= 0)
		return ret;
	ctl__print_error(&err);
	return err.usage ? EXIT_USAGE : EXIT_FAILURE;
}

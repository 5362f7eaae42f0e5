/* SPDX-License-Identifier: GPL-2.0-only */
/* What the verbs of perfrecd-ctl share: their table, the common options and how they print. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* The options that every verb takes, wherever they stand before "--". */
struct ctl {
	bool json;
	const char *socket;		 /* NULL for the default */
	const char *keys_file, *ca_file; /* for a fleet; or NULL */
};

enum verb_section {
	VERB_RECORDING,
	VERB_ANSWERS,
	VERB_FILES,
	VERB_HOST,
	NR_VERB_SECTIONS
};

struct verb {
	const char *name;
	enum verb_section section;
	const char *arguments;
	const char *summary;
	const char *help;      /* the verb's options, or NULL */
	const char *more_help; /* options that it shares with other verbs, or NULL */
	/*
	 * argv[0] is the verb, and the common options are gone. Returns a negative errno with
	 * err set, or the exit status.
	 */
	int (*run)(const struct ctl *ctl, int argc, char **argv, struct error *err);
};

/* Adds a verb to the table, which the linker gathers. */
#define NAMED_VERB(id, text, ...)                                                                 \
	static const struct verb verb_##id = { .name = text, __VA_ARGS__ };                       \
	static const struct verb *const verb_entry_##id __attribute__((used, section("verbs"))) = \
		&verb_##id
#define VERB(id, ...) NAMED_VERB(id, #id, __VA_ARGS__)

#define FLEET_HELP                                                                      \
	"  --keys-file FILE    a fleet's user and password (also PERFRECD_KEYS_FILE)\n" \
	"  --ca-file FILE      who may sign a fleet's certificate (also PERFRECD_CA_FILE)\n"

/* One line on stderr, made printable. */
void ctl__notice(const char *fmt, ...) printf_like(1, 2);
void ctl__print_error(const struct error *err);
void ctl__print_json(const json_t *value);

/* The usage error for a '?' or ':' from getopt_long(), whose options must begin with ':'. */
int ctl__bad_option(int result, char **argv, struct error *err);

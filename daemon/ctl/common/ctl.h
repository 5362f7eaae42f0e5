/* SPDX-License-Identifier: GPL-2.0-only */
/* What the verbs of perfrecd-ctl share: their table, the common options and how they print. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "base/option.h"

/* The verb, and the options that every verb takes, wherever they stand before "--". */
struct ctl {
	const struct verb *verb;
	bool help;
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
	const char *notes;		      /* lines of help before its options, or NULL */
	const struct option_row *options;     /* or NULL */
	const struct question_type *question; /* if it asks one, whose options it then has */
	bool reaches_fleets;		      /* though it asks no question */
	/*
	 * The verb and the common options are gone from argv. Returns a negative errno with
	 * err set, or the exit status.
	 */
	int (*run)(const struct ctl *ctl, int argc, char **argv, struct error *err);
	void (*print)(const json_t *reply); /* for a run() that several verbs share */
};

/* Adds a verb to the table, which the linker gathers. */
#define NAMED_VERB(id, text, ...)                                                           \
	static const struct verb verb_##id = { .name = text, __VA_ARGS__ };                 \
	static const struct verb *verb_entry_##id __attribute__((used, section("verbs"))) = \
		&verb_##id
#define VERB(id, ...) NAMED_VERB(id, #id, __VA_ARGS__)

/* One line on stderr, made printable. */
void ctl__notice(const char *fmt, ...) printf_like(1, 2);
void ctl__print_error(const struct error *err);
void ctl__print_json(const json_t *value);

/* Reads the verb's options into target. Gives how many operands are left in argv, or an error. */
int ctl__parse(const struct ctl *ctl, void *target, int argc, char **argv, struct error *err);
/* The same where the one operand is a session's name. Unless it is required, it may be NULL. */
int ctl__parse_name(const struct ctl *ctl, void *target, int argc, char **argv, bool required,
		    const char **name, struct error *err);

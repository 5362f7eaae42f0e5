/* SPDX-License-Identifier: GPL-2.0-only */
/* The parser of every command line. Tables of rows give it the grammar, the help and the errors. */
#pragma once

#include <getopt.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

#define MAX_OPTIONS 128
#define OPTION_NAME_SIZE 32

struct option_parser;

/* A table of these ends with { 0 }, and a list of tables with NULL. */
struct option_row {
	/*
	 * As help shows it: "-g", "--tree", "-F, --freq HZ", "-z[LEVEL]" or "--name[=VALUE]". With
	 * NULL the row is a line of help and no more.
	 */
	const char *synopsis;
	int (*set)(struct option_parser *parser); /* NULL if the option changes nothing */
	size_t offset;				  /* of its field in the target */
	uint64_t constant;			  /* for set() */
	const char *help;			  /* NULL keeps it out of the help */
};

/* The caller fills in the first part, and zeroes the rest. */
struct option_parser {
	const struct option_row *const *tables;
	void *target;
	struct error *err;
	bool whole_names; /* refuse abbreviations */
	bool blames;	  /* begin each error of set() with the option */

	/* The option that was read last. Its row is NULL if it is unknown. */
	const struct option_row *row;
	const char *name;    /* such as "--freq"; or "" */
	char spelling[128];  /* that, or "-F" if that was typed */
	const char *value;   /* or NULL */
	void *field;	     /* in the target */
	const char *next;    /* the word after it, or NULL */
	bool took_next_word; /* set() may take that as an optional value */

	/* The tables, as getopt_long() wants them. */
	size_t nr_rows;
	const struct option_row *rows[MAX_OPTIONS];
	char names[MAX_OPTIONS][OPTION_NAME_SIZE];
	struct option longs[MAX_OPTIONS + 1];
	char letters[3 * MAX_OPTIONS];
};

/*
 * Reads options and operands in any order, and only operands after "--". Gives how many operands
 * it has stored, or an error. They may overwrite the words; with NULL, none is allowed.
 */
int option__parse(struct option_parser *parser, int count, char *const *words, char **operands);

/* For a command line of another shape, these do it a word at a time. */
bool option__is_option(const char *word);
/* Reads "--freq=99" or "-agF99". next may be NULL. Gives how many words it took, or an error. */
int option__read(struct option_parser *parser, const char *word, const char *next);
/* The row with just this long name, which has no dashes and ends at any '='; or NULL. */
const struct option_row *option__find(struct option_parser *parser, const char *name);

void option__print_help(FILE *out, const struct option_row *const *tables);

/* For rows. A flag becomes the constant; a text points into the words. */
int option__set_flag(struct option_parser *parser);
int option__set_text(struct option_parser *parser);
/* The constant is the least, but for 0. */
int option__set_span(struct option_parser *parser);
/* Passes on a result; if it is an error, with the option's name before it. */
int option__blame(const struct option_parser *parser, int ret);

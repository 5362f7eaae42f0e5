/* SPDX-License-Identifier: GPL-2.0-only */
/* Splits a line into words with a shell's quoting, and none of its expansions. */
#pragma once

#include <stddef.h>

#include "base/cleanup.h"
#include "base/error.h"

/* The array ends with NULL. An open quote is a usage error. */
int words__split(const char *line, char ***words, size_t *nr_words, struct error *err);
void words__free(char **words);
DEFINE_CLEANUP(char **, words__free)

/* Adds a copy of a word's first bytes to such an array, which may be NULL. 0 or -ENOMEM. */
int words__add(char ***words, size_t *nr_words, const char *word, size_t length);

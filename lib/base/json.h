/* SPDX-License-Identifier: GPL-2.0-only */
/* What Jansson lacks for our messages: safe strings, counters and errors. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/error.h"

#define autojson __attribute__((cleanup(json_decrefp)))

/*
 * For a program's main(). Short of memory, Jansson leaves out what it cannot build, and a message
 * would go out with numbers missing. After this it uses memory__insist().
 */
void json__insist_on_memory(void);

/* A JSON string from any bytes: text that is not UTF-8 goes through text__printable(). */
json_t *json__text(const char *text);
/* An array of such strings. */
json_t *json__texts(char *const *texts, size_t count);

/* A member that holds a count; 0 if it is absent or negative. */
uint64_t json__count(const json_t *object, const char *key);
/* A member that holds a string; "" if it is absent. */
const char *json__string(const json_t *object, const char *key);

/* {"errno": N, "usage": BOOL, "cause": TEXT, "cure": TEXT}, and back. */
json_t *json__from_error(const struct error *err);
int json__to_error(const json_t *object, struct error *err);

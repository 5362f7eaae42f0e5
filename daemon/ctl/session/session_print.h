/* SPDX-License-Identifier: GPL-2.0-only */
/* A session's status, as a person reads it. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* One notice on stderr for each fallback. */
void session_print__fallbacks(const json_t *status);
/* One line: samples, losses, throttles and files. */
void session_print__totals(FILE *out, const json_t *status);
/* All that is known of one session. */
void session_print__details(const json_t *status);
/* One row for each of an array of sessions. */
void session_print__table(const json_t *sessions);

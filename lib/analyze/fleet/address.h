/* SPDX-License-Identifier: GPL-2.0-only */
/* clickhouse://HOST:PORT/DATABASE, which names a fleet. */
#pragma once

#include "base/url.h"

#define FLEET_SCHEME "clickhouse"

/* Whether a source is meant as one, well formed or not. */
bool fleet__is_address(const char *text);
/* Fills in the usual port and database. url->path is the database. Gives usage errors. */
int fleet__parse_address(const char *text, struct url *url, struct error *err);
/* Whether a name can stand in SQL between backquotes, and in a URL, as it is. */
bool fleet__is_plain_name(const char *name);

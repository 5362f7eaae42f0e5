/* SPDX-License-Identifier: GPL-2.0-only */
/* The summary and table of one profile, which top shows again and again. */
#pragma once

#include "ctl/question/table.h"

int report__print(FILE *out, const struct profile *profile, const struct table_options *options,
		  struct error *err);
/* The caller releases *json. */
int report__json(const struct profile *profile, const struct table_options *options, json_t **json,
		 struct error *err);

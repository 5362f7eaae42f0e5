/* SPDX-License-Identifier: GPL-2.0-only */
/* Kinds of value that several of the uploader's sections have. */
#pragma once

#include <limits.h>

#include "base/clock.h"
#include "base/url.h"

#define DEFAULT_MAX_BACKOFF (300 * SEC)

/* The first length bytes of value, as the name of a host, a bucket or the like. */
int conf_value__name(char out[URL_HOST_MAX + 1], const char *value, size_t length,
		     struct error *err);
int conf_value__path(char out[PATH_MAX], const char *value, struct error *err);
/* A time between two tries. */
int conf_value__wait(uint64_t *out, const char *value, struct error *err);

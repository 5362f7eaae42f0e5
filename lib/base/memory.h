/* SPDX-License-Identifier: GPL-2.0-only */
/* What malloc() does not do by itself. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* The limit of the container that we run in. Where one process passes it, all are killed. */
#define MEMORY_LIMIT_VARIABLE "PERFRECD_MEMORY_LIMIT"

/*
 * For the libraries that cannot report a lack, Jansson and uthash: malloc() that waits a second for
 * memory, and then ends the program with a message.
 */
void *memory__insist(size_t size);
/* Returns freed pages to the system. free() keeps all that lie below one in use. */
void memory__give_back(void);

/* Refuses a limit that is no size. A program calls it as it starts. */
int memory__check_limit(struct error *err);
/* The limit, or UINT64_MAX. */
uint64_t memory__limit(void);
/* Makes this process's allocations fail past so many bytes. */
void memory__keep_under(uint64_t bytes);

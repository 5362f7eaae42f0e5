/* SPDX-License-Identifier: GPL-2.0-only */
/* What malloc() does not do by itself. */
#pragma once

#include <stddef.h>

/*
 * For the libraries that cannot report a lack, Jansson and uthash: malloc() that waits a second for
 * memory, and then ends the program with a message.
 */
void *memory__insist(size_t size);
/* Returns freed pages to the system. free() keeps all that lie below one in use. */
void memory__give_back(void);

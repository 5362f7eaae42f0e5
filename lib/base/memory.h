/* SPDX-License-Identifier: GPL-2.0-only */
/* Memory for the libraries that cannot report its lack: Jansson and uthash. */
#pragma once

#include <stddef.h>

/* malloc() that waits a second for memory, and then ends the program with a message. */
void *memory__insist(size_t size);

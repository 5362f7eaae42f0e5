// SPDX-License-Identifier: GPL-2.0-only
#include "base/memory.h"

#include <malloc.h>

#include "base/cleanup.h"

#define TRIES 100
#define PAUSE_US 10000

void *memory__insist(size_t size)
{
	for (int tries = 0; tries < TRIES; tries++) {
		void *memory = malloc(size);

		if (memory)
			return memory;
		usleep(PAUSE_US);
	}
	fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
	_exit(EXIT_FAILURE);
}

void memory__give_back(void)
{
	malloc_trim(0);
}

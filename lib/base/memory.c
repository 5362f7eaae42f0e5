// SPDX-License-Identifier: GPL-2.0-only
#include "base/memory.h"

#include <malloc.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/units.h"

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

static int read_limit(uint64_t *bytes, struct error *err)
{
	const char *text = getenv(MEMORY_LIMIT_VARIABLE);

	*bytes = 0;
	return text && *text ? units__parse_size(text, bytes, err) : 0;
}

int memory__check_limit(struct error *err)
{
	return read_limit(&(uint64_t){ 0 }, err) ? error__prefix(err, MEMORY_LIMIT_VARIABLE) : 0;
}

uint64_t memory__limit(void)
{
	struct error err;
	uint64_t bytes;

	return read_limit(&bytes, &err) || !bytes ? UINT64_MAX : bytes;
}

void memory__keep_under(uint64_t bytes)
{
	/* A sanitizer has already mapped terabytes. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
	(void)bytes;
#else
	setrlimit(RLIMIT_DATA, &(struct rlimit){ bytes, bytes });
#endif
}

/* SPDX-License-Identifier: GPL-2.0-only */
/* Where the code of each kernel module lies. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct module_text {
	char name[64];
	uint64_t size; /* as /proc/modules has it: since Linux 6.4, with data that lie elsewhere */
	uint64_t start;
	uint64_t end;
};

/* In the order of their addresses. None overlaps another. */
struct modules {
	struct module_text *items;
	size_t nr;
};

#define automodules __attribute__((cleanup(modules__release)))
void modules__release(struct modules *modules);

/* Lists those whose address shows. Quick, but an end can be too high. 0 or -ENOMEM. */
int modules__list(const char *root, struct modules *modules);
/* Brings a list up to date, with true ends. That reads kallsyms, so only if it has changed. */
int modules__refresh(const char *root, struct modules *modules);

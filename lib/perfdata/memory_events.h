/* SPDX-License-Identifier: GPL-2.0-only */
/* How a file holds what --memory has found. docs/formats.md has the rules. */
#pragma once

#include <stdint.h>

#define ALLOCATED_EVENT "memory-allocated"
#define HELD_EVENT "memory-held"

/* Files hold these numbers. */
enum held_kind {
	HELD_BY_STACK, /* the sample's stack has this much from now on */
	HELD_IN_ALL,   /* every stack has been stated */
	HELD_KILL,     /* the kernel has killed the sample's process for want of memory */
};

/* The raw data of a sample of memory-held. */
struct held_note {
	uint32_t kind;
	uint64_t bytes;
	union {
		uint64_t pages;	 /* that were sampled, and stand for the bytes */
		uint64_t figure; /* the kernel's, for the target when it had those bytes; or 0 */
	};
	uint64_t stack; /* its number in this file, from 1 */
} __attribute__((packed));

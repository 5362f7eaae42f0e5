/* SPDX-License-Identifier: GPL-2.0-only */
/* The grammar of perf's event lists. It knows no event by name: planning looks them up. */
#pragma once

#include <stddef.h>

#include "base/error.h"

#define SPEC_MAX_LENGTH 65536
#define SPEC_MAX_NAME 200
#define SPEC_MAX_TERMS 32

/* In the order of MODIFIER_LETTERS. */
enum modifier {
	MODIFIER_USER = 1 << 0,
	MODIFIER_KERNEL = 1 << 1,
	MODIFIER_HYPERVISOR = 1 << 2,
	MODIFIER_GUEST = 1 << 3,
	MODIFIER_HOST = 1 << 4,
	MODIFIER_NOT_IDLE = 1 << 5,
	MODIFIER_MOST_PRECISE = 1 << 6,
	MODIFIER_READ = 1 << 7,
	MODIFIER_PINNED = 1 << 8,
	MODIFIER_WEAK = 1 << 9,
	MODIFIER_EXCLUSIVE = 1 << 10,
};
#define MODIFIER_LETTERS "ukhGHIPSDWe"
#define MODIFIER_HELP "The modifiers are u k h G H I p P S D W and e."

struct modifiers {
	unsigned int flags;
	unsigned int precise; /* how many times p is given */
	char text[16];
};

/* Each `at` is an offset into the text, for errors. */
struct spec_term {
	char *name;
	char *value; /* NULL if there is no '=' */
	size_t at;
};

struct spec_event {
	/* "cycles", "cpu", "sched:sched_*" or "mem:0x1000/8:w", with no spaces */
	char *name;
	bool has_terms; /* slashes follow the name, even if nothing is between them */
	struct spec_term *terms;
	size_t nr_terms;
	struct modifiers modifiers;
	size_t at;
};

struct spec_group {
	struct spec_event *events;
	size_t nr_events;
	bool braces; /* without them there is one event */
	struct modifiers modifiers;
};

struct spec {
	const char *text; /* borrowed */
	struct spec_group *groups;
	size_t nr_groups;
};

#define autospec __attribute__((cleanup(spec__release)))

/* The spec must be released even if this fails. */
int spec__parse(struct spec *spec, const char *text, struct error *err);
/* Reads "a=1,b", as sysfs defines an event, into the terms of the spec's only event. */
int spec__parse_terms(struct spec *spec, const char *text, struct error *err);
void spec__release(struct spec *spec);

/* Puts the text and a mark under one place of it before the cure of an error that is set. */
int spec__point(const struct spec *spec, size_t at, struct error *err);

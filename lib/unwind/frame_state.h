/* SPDX-License-Identifier: GPL-2.0-only */
/* What is known in one frame of a saved stack, and the DWARF expressions that read it. */
#pragma once

#include <elfutils/libdw.h>

#include "perfdata/sample.h"

#define FRAME_REGISTERS 32

struct frame_state {
	uint64_t registers[FRAME_REGISTERS]; /* by their DWARF numbers */
	uint32_t known;			     /* a bit for each */
	uint64_t pc;
	bool interrupted; /* pc is an instruction that was about to run, not a return address */

	uint64_t stack_start;
	struct sample_bytes stack;
};

static inline bool frame_state__get(const struct frame_state *frame, uint64_t number,
				    uint64_t *value)
{
	if (number >= FRAME_REGISTERS || !(frame->known >> number & 1))
		return false;
	*value = frame->registers[number];
	return true;
}

static inline void frame_state__set(struct frame_state *frame, unsigned int number, uint64_t value)
{
	frame->registers[number] = value;
	frame->known |= UINT32_C(1) << number;
}

/* Reads a word of the saved stack. */
bool frame_state__read(const struct frame_state *frame, uint64_t address, uint64_t *value);

/* The frame address, from the expression that dwarf_frame_cfa() gives. */
bool frame_state__cfa(const struct frame_state *frame, const Dwarf_Op *ops, size_t nr_ops,
		      uint64_t *cfa);

/* A register of the caller, from the location that dwarf_frame_register() gives. */
bool frame_state__fetch(const struct frame_state *frame, const Dwarf_Op *ops, size_t nr_ops,
			uint64_t cfa, uint64_t *value);

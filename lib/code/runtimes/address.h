/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * How a file holds a runtime's frames: as made-up addresses, where no machine has memory.
 *
 * They lie in maps named "[RUNTIME-xxxxxxxx]", each with a build-id and a saved ELF of symbols
 * alone. A function is one symbol, after the STT_FILE symbol of its source file, so stock perf sums
 * it as one. The offset in the symbol gives the line and the kind of code.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Files hold these numbers. */
enum runtime_code {
	RUNTIME_INTERPRETED,
	RUNTIME_COMPILED,
	RUNTIME_INLINED, /* compiled into the next frame */
	NR_RUNTIME_CODES
};

#define RUNTIME_ADDRESS_START UINT64_C(0x0100000000000000)
#define RUNTIME_ADDRESS_END UINT64_C(0x0101000000000000)
/* A later line is stored as 0, which is unknown. */
#define RUNTIME_LINE_MAX 65535
#define RUNTIME_LINE_SIZE 8
#define RUNTIME_FUNCTION_SIZE ((uint64_t)(RUNTIME_LINE_MAX + 1) * RUNTIME_LINE_SIZE)

static inline bool runtime_address__is(uint64_t address)
{
	return address >= RUNTIME_ADDRESS_START && address < RUNTIME_ADDRESS_END;
}

/* It is odd, so that it means the same to a reader that looks one byte before a return address. */
static inline uint64_t runtime_address__make(uint64_t function, uint32_t line,
					     enum runtime_code kind)
{
	return function + (line > RUNTIME_LINE_MAX ? 0 : line) * RUNTIME_LINE_SIZE + kind * 2 + 1;
}

static inline uint32_t runtime_address__line(uint64_t address)
{
	return address % RUNTIME_FUNCTION_SIZE / RUNTIME_LINE_SIZE;
}

static inline enum runtime_code runtime_address__kind(uint64_t address)
{
	return (enum runtime_code)(address % RUNTIME_LINE_SIZE / 2);
}

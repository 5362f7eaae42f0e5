/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Another process's memory, through /proc/PID/mem opened for reading. That file stays with the
 * address space, so after an exit or an exec every read fails, and none is of another program.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct memory {
	int fd;
};

/* False unless all of it was read. Small reads come from a cache, until memory__refresh(). */
bool memory__read(struct memory *memory, uint64_t address, void *data, size_t size);
/* Fills the cache with a range in one system call, unless it is a long one. */
void memory__read_ahead(struct memory *memory, uint64_t start, uint64_t end);
/* 0 if it cannot be read. */
uint64_t memory__word(struct memory *memory, uint64_t address);
/* False also if it does not end within size bytes. */
bool memory__string(struct memory *memory, uint64_t address, char *text, size_t size);

/* Empties the cache, which all processes share. Each inquiry begins with it. */
void memory__refresh(void);

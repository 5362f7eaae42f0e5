/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps text from outside (process, symbol and file names) from acting as anything but text. */
#pragma once

#include <stddef.h>

/*
 * Copies text, writing control characters and bytes that are not UTF-8 as \xNN. The result is
 * valid UTF-8 and safe on a terminal. It is cut at a whole character if out is too small.
 */
char *text__printable(char *out, size_t size, const char *text);

/* The same, into a buffer that lasts until the end of the calling block. */
#define PRINTABLE(text) text__printable((char[2048]){ 0 }, 2048, text)
/* Writes up to four bytes of UTF-8, with "?" for a NUL. Returns their end. */
char *text__add_character(char *out, unsigned int character);

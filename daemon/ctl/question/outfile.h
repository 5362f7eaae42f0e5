/* SPDX-License-Identifier: GPL-2.0-only */
/* The file of an -o option, which appears whole or not at all. */
#pragma once

#include "analyze/query/selection.h"
#include "system/sandbox/sandbox.h"

struct outfile {
	int fd;		 /* -1 until it is opened */
	bool in_place;	 /* stdout, a FIFO or a device: written as a stream */
	mode_t mode;	 /* that it gets with its name */
	mode_t withheld; /* bits that it never gets; set them before it is opened */
	const char *given;
	char *path;
	char *temporary;
};

#define autooutfile __attribute__((cleanup(outfile__discard)))

/* "-" is stdout. The path must outlive the outfile. */
int outfile__open(struct outfile *out, const char *path, struct error *err);
/* For sandbox__enter(), after which only the broker can name or remove the file. */
struct broker outfile__broker(struct outfile *out);
/* Has the query refuse an output that is one of its files. */
void outfile__spare_sources(const struct outfile *out, struct query *query);
/* Has the broker give the file its name. */
int outfile__commit(struct outfile *out, struct error *err);
/* Removes it, unless it was committed. */
void outfile__discard(struct outfile *out);

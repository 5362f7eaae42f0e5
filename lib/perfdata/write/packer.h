/* SPDX-License-Identifier: GPL-2.0-only */
/* Compresses records into COMPRESSED records. */
#pragma once

#include "base/buf.h"
#include "base/cleanup.h"
#include "perfdata/format.h"

struct packer;

struct packer *packer__new(int level);
void packer__free(struct packer *packer);
DEFINE_CLEANUP(struct packer *, packer__free)

/*
 * Appends whole records to out, compressed and flushed, so that they can be read back from what
 * has been appended so far. With last, the zstd frame ends, and the next call begins a new one.
 */
int packer__pack(struct packer *packer, const void *records, size_t size, bool last,
		 struct buf *out, struct error *err);

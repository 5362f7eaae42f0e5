/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The sandbox of the uploader, when the supervisor runs it. It is then the daemon's own user, so
 * neither a file's mode nor the check of a peer would hold it back.
 */
#pragma once

#include "base/error.h"

/* Takes away Unix sockets, signals to others, tracing, and changes to files' modes and owners. */
int confine__to_network(struct error *err);
/* Lets it write only under one directory. It fails where the kernel lacks Landlock. */
int confine__writes(const char *directory, struct error *err);

/* SPDX-License-Identifier: GPL-2.0-only */
/* The features of a header that describe the machine. */
#pragma once

#include "perfdata/header.h"

/* PERFRECD_HOSTNAME, by which a container stands for its host, or else the name given. */
const char *host__name(const char *own);

/* Those of the system, its CPUs and its PMUs, from /proc and /sys under root ("" for this host). */
int host__describe(struct header *header, const char *root, struct error *err);

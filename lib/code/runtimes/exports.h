/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells a runtime by what its binary exports. Only a process with no capability may call this. */
#pragma once

/* A bit for each row of the table. */
unsigned int runtimes__in_binary(int fd);

/* SPDX-License-Identifier: GPL-2.0-only */
/* perf's ids of CPU models: "GenuineIntel-6-8F-8" on x86, and "0x00000000410fd4f0" on arm64. */
#pragma once

#include <stdbool.h>

#define CPU_ID_MAX 64

/*
 * Spells a typed id as perf does. It may lack its stepping, or be as in a file's header:
 * "GenuineIntel,6,143,8". Returns false if it is no id.
 */
bool cpu_id__parse(const char *text, char id[CPU_ID_MAX]);
/* The id of one of the CPUs under root, or "unknown". PERF_CPUID overrides it, as in perf. */
void cpu_id__of_host(const char *root, int cpu, char id[CPU_ID_MAX]);
/*
 * On x86 the pattern is a regular expression, with or without the stepping. On arm64 it is that or
 * a MIDR, which also stands for the later revisions of its core. Patterns must be trusted.
 */
bool cpu_id__matches(const char *pattern, const char *id);

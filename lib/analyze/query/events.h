/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells which recorded event a name means. */
#pragma once

#include "perfdata/header.h"

#define EVENT_TEXT_MAX 512
/* A clock's time, or that of the cycles where there is no clock. No file has it. */
#define CPU_TIME_EVENT "cpu-time"
/* CPU time and offcpu-time together. No file has it either. */
#define WALL_EVENT "wall"

/* An event's name, with "#2" and so on after one that an earlier event of the file has too. */
char *event__unique_name(char out[EVENT_TEXT_MAX], const struct header *header, size_t event);

/* Of "pmu/event,terms/modifiers#number" or "event:modifiers#number". Any may be empty. */
struct event_parts {
	char pmu[64], event[192], terms[192], modifiers[32], number[24];
};

void event__split(const char *recorded, struct event_parts *parts);
/* The name for all core PMUs, with no number and no period: "cycles:u" for "cpu_atom/cycles/u". */
char *event_parts__stem(const struct event_parts *parts, char out[EVENT_TEXT_MAX]);
/* The same in one spelling, and with only the modifiers that change what is counted. */
char *event_parts__meaning(const struct event_parts *parts, char out[EVENT_TEXT_MAX]);

/* Whether it is named as the PMU of one kind of core is, on Intel or Arm. */
bool pmu_name__is_core(const char *name);

/*
 * "cycles" means "cycles:u", "cpu-cycles" and "cpu_core/cycles/" too. "cycles:u" means itself and
 * "cpu_core/cycles/u", and "cpu_core/cycles/" that PMU's with any modifiers. CPU_TIME_EVENT means
 * all that it is made from.
 */
bool event__is_named(const char *recorded, const char *name);

bool event__is_cycles(const char *recorded);

/* perf's carrier of side-band records, which counts nothing. */
bool event__is_dummy(const struct perf_event_attr *attr);

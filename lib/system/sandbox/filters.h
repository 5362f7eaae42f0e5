/* SPDX-License-Identifier: GPL-2.0-only */
/* The seccomp filters. Each sets no_new_privs too, and gives 0 or a negative errno. */
#pragma once

#include <stdbool.h>

/* Allows only harmless calls. With trap_paths, those on paths raise SIGSYS. */
int filters__load_for_parser(bool trap_paths);
/* Refuses the calls by which a process reaches others of its user. */
int filters__load_for_uploader(void);

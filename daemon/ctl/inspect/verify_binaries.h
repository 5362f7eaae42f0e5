/* SPDX-License-Identifier: GPL-2.0-only */
/* The part of verify that checks what is saved for a folder's recordings. */
#pragma once

#include "base/json.h"

/*
 * Checks all in FOLDER/.debug, or else what the folder's files need of FOLDER/../.debug. Appends
 * each damaged file to faults, and prints its error. Returns false if there was one.
 */
bool verify_binaries(const char *folder, json_t *faults);

/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/error.h"

#define SESSION_NAME_MAX 64

/* A session's name must be safe as a directory name, a metric label and an object key. */
int session_name__check(const char *name, struct error *err);

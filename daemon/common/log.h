/* SPDX-License-Identifier: GPL-2.0-only */
/* The supervisor's log: the journal, with fields, under systemd, and otherwise stderr. */
#pragma once

#include <syslog.h>

#include "base/error.h"

void log__open(void);
/* session may be NULL. */
void log__print(int priority, const char *session, const char *fmt, ...) printf_like(3, 4);
void log__error(const char *session, const struct error *err);

/* SPDX-License-Identifier: GPL-2.0-only */
/* A keys-file for ClickHouse or Pyroscope. No error repeats anything that it holds. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "system/http/login.h"

#define LOGIN_FILE_MAX 65536

int login__parse(struct login *login, const char *path, const char *text, size_t size,
		 struct error *err);
/* From path or, if that is empty, from the systemd credential NAME-keys. Both may be absent. */
int login__load(struct login *login, const char *path, const char *name, struct error *err);

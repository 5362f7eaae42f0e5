/* SPDX-License-Identifier: GPL-2.0-only */
/* A keys-file, in any form that people keep one in. No error repeats anything that it holds. */
#pragma once

#include "system/http/client.h"

#define LOGIN_FILE_MAX 65536

/* A user, a password or a token, for ClickHouse or Pyroscope. */
int login__parse(struct login *login, const char *path, const char *text, size_t size,
		 struct error *err);
/* The keys of S3. profile may be empty. */
int login__parse_aws(struct login *keys, const char *path, const char *text, size_t size,
		     const char *profile, struct error *err);
/*
 * From path or, if that is empty, from the systemd credential NAME-keys. With an aws_profile they
 * are the keys of S3, and must be there. With NULL they may be absent.
 */
int login__load(struct login *login, const char *path, const char *name, const char *aws_profile,
		struct error *err);

/* SPDX-License-Identifier: GPL-2.0-only */
/* Who we are to a server. */
#pragma once

/* All may be empty. Keep it off the stack, which a recording with --call-graph dwarf copies. */
struct login {
	char user[256], password[2048];
	char token[4096]; /* sent as a bearer token, in place of the other two */
};

/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells from Pyroscope's reply whether a profile has arrived, or another try could help. */
#pragma once

#include "system/http/client.h"

/* The error code for a profile that the server will never take. */
#define EPROFILE EBADMSG

/*
 * Gives 0, -EPROFILE or -ECOMM for the client's last reply. If that says from when on the server
 * takes profiles, window_start is set to that time.
 */
int pyroscope_reply__check(const struct http_client *client, uint64_t *window_start,
			   struct error *err);
/* The error for a profile from outside that window. Gives -EPROFILE. */
int pyroscope_reply__out_of_window(const struct http_client *client, struct error *err);

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The link of a confined process, which has no network and no keys. For each statement its broker
 * starts perfrecd-relay, and hands over a channel. The relay reads the statement up to a NUL, and
 * writes the reply in packets; then an empty one, and one with a struct error.
 */
#pragma once

#include "analyze/fleet/link.h"
#include "analyze/query/query.h"
#include "system/sandbox/packet.h"

/* For sandbox__ask(), followed by the address as url__format() writes it. */
#define RELAY_REQUEST "relay "
#define RELAY_STATEMENT_MAX (4 << 20)
#define RELAY_PIECE_MAX 65536

/* Sends a statement or a part of a reply, in as many packets as it takes. */
bool relay__send(int fd, const void *data, size_t size);

/* The observer must outlive the link, and can interrupt a statement. */
int fleet_link__by_relay(struct fleet_link *link, const char *address,
			 const struct observer *observer, struct error *err);

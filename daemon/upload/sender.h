/* SPDX-License-Identifier: GPL-2.0-only */
/* Sends one item of the backlog to its place in the bucket. */
#pragma once

#include "upload/backlog.h"
#include "upload/shared_binary.h"

struct sender {
	struct s3 s3;
	struct shared_binaries shared;
	struct buf host_folder; /* PREFIX/HOST, or PREFIX/HOSTS-FOLDER/HOST */
	uint64_t introduce_at;	/* when the host's name is next to be put there; monotonic */
};

enum sender_result {
	SENDER_SENT,
	SENDER_WAS_THERE, /* a binary that another host has sent */
	SENDER_GONE
};

int sender__init(struct sender *sender, const struct upload_config *config, struct error *err);
/* Returns a sender_result, or a negative errno as s3__request() does. *st is the file as sent. */
int sender__send(struct sender *sender, const struct backlog *backlog,
		 const struct upload_item *item, struct stat *st, struct error *err);

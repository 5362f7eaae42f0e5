/* SPDX-License-Identifier: GPL-2.0-only */
/* JSON messages between the supervisor and a worker: one a packet, on a SOCK_SEQPACKET pair. */
#pragma once

#include <jansson.h>

/* Returns 0 or a negative errno. */
int channel__send(int fd, const json_t *message);
/* Never blocks. Returns 0, -EAGAIN if nothing waits, or -EPIPE once the other end has closed. */
int channel__receive(int fd, json_t **message);

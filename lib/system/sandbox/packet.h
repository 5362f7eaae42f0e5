/* SPDX-License-Identifier: GPL-2.0-only */
/* The channel between a process and a child of other rights: packets, with descriptors beside. */
#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#define PACKET_FDS 2

/* It may be empty. */
struct packet {
	struct iovec parts[2];
	size_t nr_fds;
	int fds[PACKET_FDS];
};

#define PACKET(data, size) (&(struct packet){ .parts = { { (void *)(data), size } } })

/* As fork(), but gives a negative errno. Each side gets its own end of a channel. */
pid_t packet__fork(int *channel);

/* Gives 0 or a negative errno. */
int packet__send(int channel, const struct packet *packet);
/*
 * Fills the parts and gives the size; -EPIPE once the other side has gone, or another negative
 * errno. It takes up to nr_fds descriptors, and has -1 for those that did not come.
 */
ssize_t packet__receive(int channel, struct packet *packet);

/* SPDX-License-Identifier: GPL-2.0-only */
/* Confines a process that is about to parse what other users wrote. See docs/security.md. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* A child that keeps the caller's rights. Its hooks see memory as it was at sandbox__enter(). */
struct broker {
	/*
	 * Does one fixed job for sandbox__ask(), and must not trust the request. It may set *fd to
	 * a descriptor to hand over. Gives 0 or a negative errno. May be NULL.
	 */
	int (*answer)(void *context, const char *request, int *fd);
	/* Cleans up once the confined process has ended, however it did. May be NULL. */
	void (*finish)(void *context);
	void *context;
	/* Files in one folder whose paths begin so may be made and written too. May be NULL. */
	const char *writable;
};

/*
 * For good, this process then holds no capability, and can only compute, start threads and use the
 * descriptors that it has, a listening socket included. It must have one thread, and should first
 * close what the parser must not have.
 *
 * Without a broker no path can be opened. With one, open(), stat(), access(), readlink() and all
 * that is built on them work with the former rights, but only to read files, folders and FIFOs;
 * and O_TMPFILE works in TMPDIR, /tmp and /var/tmp.
 */
int sandbox__enter(const struct broker *broker, struct error *err);

/* Only drops the capabilities, which no exec gives back. Gives 0 or a negative errno. */
int sandbox__drop_capabilities(void);

/* What the broker's answer() gives. fd may be NULL. */
int sandbox__ask(const char *request, int *fd);

/*
 * For a broker's answer(), to start a job that needs the network. As fork(), but gives a negative
 * errno. The child has no capability, and as its stdin the other end of the channel in *fd.
 */
pid_t sandbox__fork_job(int *fd);

/*
 * These two confine the uploader when the supervisor runs it. It is then the daemon's own user, so
 * neither a file's mode nor the check of a peer would hold it back.
 */

/* Takes away Unix sockets, signals to others, tracing, and changes to files' modes and owners. */
int sandbox__keep_to_network(struct error *err);
/* Lets it write only under one directory. It fails where the kernel lacks Landlock. */
int sandbox__keep_writes_to(const char *directory, struct error *err);

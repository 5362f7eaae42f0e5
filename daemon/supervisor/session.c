// SPDX-License-Identifier: GPL-2.0-only
/* The supervisor's list of sessions. */
#include "supervisor/session.h"

#include <string.h>
#include <sys/statvfs.h>
#include <utlist.h>

struct session *session__new(struct supervisor *sup, const char *name)
{
	struct session *session = calloc(1, sizeof(*session));

	if (!session || asprintf(&session->directory, "%s/%s", sup->state_dir, name) < 0) {
		free(session);
		return NULL;
	}
	session->sup = sup;
	session->wish = WISH_STOP;
	snprintf(session->name, sizeof(session->name), "%s", name);
	DL_APPEND(sup->sessions, session);
	return session;
}

void session__free(struct session *session)
{
	/* One that is shadowed is in no list. */
	if (session->prev)
		DL_DELETE(session->sup->sessions, session);
	if (session->shadowed)
		DL_APPEND(session->sup->sessions, session->shadowed);
	timer__cancel(&session->timer);
	options__free(session->options);
	json_decref(session->words);
	json_decref(session->command);
	json_decref(session->identity);
	json_decref(session->carried);
	json_decref(session->latest);
	free(session->directory);
	free(session);
}

struct session *session__find(const struct supervisor *sup, const char *name)
{
	struct session *session;

	DL_FOREACH(sup->sessions, session)
		if (!strcmp(session->name, name))
			return session;
	return NULL;
}

uint64_t session__free_floor(const struct session *session)
{
	const struct config *config = session->sup->config;
	struct statvfs fs;

	if (config->floor_bytes || statvfs(session->sup->state_dir, &fs))
		return config->floor_bytes;
	return (uint64_t)((double)fs.f_blocks * (double)fs.f_frsize * config->floor_percent / 100);
}

const struct file_counts *session__count_files(struct session *session)
{
	const struct companion_config *companions = &session->sup->config->companions;

	session_dir__count(session->directory, companions->destinations[DESTINATION_S3].id,
			   &session->files);
	return &session->files;
}

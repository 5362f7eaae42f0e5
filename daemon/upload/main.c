// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-upload. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "common/program.h"
#include "control/message.h"
#include "supervisor/upload_status.h"
#include "upload/destination.h"

enum {
	LOCK_TRIES = 200,
	LOCK_PAUSE_US = 10000
};

static const struct destination_type *const types[NR_DESTINATIONS] = {
	[DESTINATION_S3] = &s3_destination,
	[DESTINATION_CLICKHOUSE] = &clickhouse_destination,
	[DESTINATION_PYROSCOPE] = &pyroscope_destination,
};

static int claim(const char *state_dir, int state_fd, struct error *err)
{
	struct flock lock = { .l_type = F_WRLCK };
	int fd = -1;

	if ((mkdirat(state_fd, UPLOAD_DIR, 0750) && errno != EEXIST) ||
	    (mkdirat(state_fd, SENT_DIR, 0750) && errno != EEXIST) ||
	    (fd = openat(state_fd, UPLOAD_LOCK, O_WRONLY | O_CREAT | O_CLOEXEC, 0640)) < 0) {
		error__errno(err, errno, "cannot write in '%s/" UPLOAD_DIR "'", state_dir);
		return error__cure(err,
				   "It must belong to the user who runs perfrecd-upload. Under "
				   "systemd, the unit must also name it in ReadWritePaths=.");
	}
	/* One that was just killed may hold the lock a moment longer. Ours lasts until we exit. */
	for (int tries = 0; fcntl(fd, F_OFD_SETLK, &lock); tries++) {
		if (errno != EAGAIN || tries == LOCK_TRIES) {
			close_fd(&fd);
			return errno == EAGAIN ?
				       error__set(err, EBUSY,
						  "another perfrecd-upload is using '%s'",
						  state_dir) :
				       error__errno(err, errno, "cannot lock '%s'", state_dir);
		}
		usleep(LOCK_PAUSE_US);
	}
	return 0;
}

/* Each destination has a thread, so that no outage holds up another. The last has this one. */
static int run(const struct program_options *options, struct error *err)
{
	static struct destination destinations[NR_DESTINATIONS];
	static char base[PATH_MAX] = CONTROL_DEFAULT_STATE_DIR;
	static struct companion_config config;
	const char *state_dir = options->state_dir ?: base;
	struct destination *last = NULL;
	pthread_t thread;
	int state_fd;

	if (companion_config__read(&config, COMPANION_UPLOAD, options->config, base, err))
		return -err->code;
	if (!companion_config__wants(&config, COMPANION_UPLOAD))
		return 0;
	/* A core dump would hold the keys. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	umask(0027);
	srandom(clock__now(CLOCK_REALTIME));
	json_object_seed(0);
	state_fd = open(state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (state_fd < 0)
		return error__errno(err, errno, "cannot open the state directory '%s'", state_dir);
	if (claim(state_dir, state_fd, err))
		return -err->code;

	for (enum section_kind kind = 0; kind < NR_DESTINATIONS; kind++) {
		struct destination *to = &destinations[kind];

		if (!config.sections[kind].line)
			continue;
		*to = (struct destination){ types[kind], &config.destinations[kind],
					    .backlog = { state_dir, .state_fd = state_fd } };
		if (destination__open(to, kind, err))
			return -err->code;
		if (last && (errno = pthread_create(&thread, NULL, destination__run, last)))
			return error__errno(err, errno, "cannot start a thread");
		last = to;
	}
	destination__run(last);
	return 0;
}

int main(int argc, char **argv)
{
	static const struct program program = {
		"perfrecd-upload",
		"Sends perfrecd's files to an S3 store, and summaries to ClickHouse or Pyroscope.",
		COMPANION_NOTES("[upload], [clickhouse] or [pyroscope]"), .run = run
	};

	return program__main(&program, argc, argv);
}

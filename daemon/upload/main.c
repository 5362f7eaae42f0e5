// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-upload. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "common/companion_main.h"
#include "control/message.h"
#include "supervisor/upload_status.h"
#include "upload/clickhouse.h"
#include "upload/pyroscope.h"
#include "upload/uploader.h"

enum {
	LOCK_TRIES = 200,
	LOCK_PAUSE_US = 10000
};

static const struct outlet_type *const outlet_types[NR_OUTLETS] = {
	[OUTLET_CLICKHOUSE] = &clickhouse_outlet,
	[OUTLET_PYROSCOPE] = &pyroscope_outlet,
};

/* The outlets' threads use these until the process ends. */
static struct outlet_config outlets[NR_OUTLETS];
static char base[PATH_MAX] = CONTROL_DEFAULT_STATE_DIR;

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
	/* One that was just killed may hold the lock for a moment longer. Ours lasts until we exit.
	 */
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

static int take_base(void *context, const struct conf_entry *entry, struct error *err)
{
	(void)err;
	if (entry->key && !strcasecmp(entry->section, "daemon") && !strcmp(entry->key, "base"))
		snprintf(context, PATH_MAX, "%s", entry->value);
	return 0;
}

/* Gives how many there are. A host has one name everywhere, unless it is told otherwise. */
static int read_outlets(const char *path, const char *host, struct error *err)
{
	int count = 0;

	for (enum outlet_kind kind = 0; kind < NR_OUTLETS; kind++) {
		__attribute__((cleanup(conf_section__release))) struct conf_section section = { 0 };

		if (conf_section__read(&section, outlet_names[kind], path, err) ||
		    config_outlet__parse(&outlets[kind], kind, &section, path, err))
			return -err->code;
		if (!*outlets[kind].host)
			snprintf(outlets[kind].host, sizeof(outlets[kind].host), "%s", host);
		count += outlets[kind].on;
	}
	return count;
}

static int run(const struct companion_start *start, struct error *err)
{
	const char *state_dir = start->state_dir ?: base;
	struct upload_config config;
	autoclose int state_fd = -1;
	int ret = config_upload__parse(&config, &start->section, start->config, err) ?:
			  read_outlets(start->config, config.host, err);

	if (ret < 0 || (!ret && !config.on))
		return ret;
	if (conf_file__read(start->config, take_base, base, err))
		return -err->code;
	/* A core dump would hold the keys. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	umask(0027);
	srandom(clock__now(CLOCK_REALTIME));
	json_object_seed(0);
	if (curl_global_init(CURL_GLOBAL_DEFAULT))
		return error__set(err, ENOMEM, "cannot set up libcurl");
	state_fd = open(state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (state_fd < 0)
		return error__errno(err, errno, "cannot open the state directory '%s'", state_dir);

	ret = claim(state_dir, state_fd, err);
	for (size_t i = 0; !ret && i < NR_OUTLETS; i++)
		if (outlets[i].on)
			ret = outlet__start(outlet_types[i], &outlets[i], state_dir, err);
	while (!ret && !config.on)
		pause();
	return ret ?: uploader__run(&config, state_dir, state_fd, err);
}

int main(int argc, char **argv)
{
	static const struct companion_program program = {
		"upload",
		"Sends perfrecd's files to an S3 store, and summaries to ClickHouse or Pyroscope.",
		run, ", [clickhouse] or [pyroscope]"
	};

	return companion_main__run(&program, argc, argv);
}

// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-upload. */
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "common/sidecar_main.h"
#include "control/message.h"
#include "upload/uploader.h"

static int take_base(void *context, const struct conf_entry *entry, struct error *err)
{
	(void)err;
	if (entry->key && !strcasecmp(entry->section, "daemon") && !strcmp(entry->key, "base"))
		snprintf(context, PATH_MAX, "%s", entry->value);
	return 0;
}

static int run(const struct sidecar_start *start, struct error *err)
{
	char base[PATH_MAX] = CONTROL_DEFAULT_STATE_DIR;
	struct upload_config config;

	if (config_upload__parse(&config, &start->section, start->config, err) ||
	    conf_file__read(start->config, take_base, base, err))
		return -err->code;
	/* A core dump would hold the keys. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	umask(0027);
	return uploader__run(&config, start->state_dir ?: base, err);
}

int main(int argc, char **argv)
{
	static const struct sidecar_program program = {
		"upload", "Sends perfrecd's sealed files and saved binaries to an S3 store.", run
	};

	return sidecar_main__run(&program, argc, argv);
}

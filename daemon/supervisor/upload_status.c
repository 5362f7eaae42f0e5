// SPDX-License-Identifier: GPL-2.0-only
/* The backlog is counted here, so that it is true also while no uploader runs. */
#include "supervisor/upload_status.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/io.h"
#include "common/log.h"
#include "config/config_upload.h"
#include "store/session_dir.h"

static struct upload_config config;
/* By name, the bytes of each directory's last struct file_counts. */
static json_t *counts;

void upload_status__configure(const struct supervisor *sup)
{
	struct error already_checked;
	int ret;

	config_upload__parse(&config, &sup->config->companions[COMPANION_UPLOAD], sup->config_path,
			     &already_checked);
	ret = upload_state__set_destination(sup->state_dir, config_upload__destination(&config));
	if (ret)
		log__print(LOG_WARNING, NULL,
			   "retention cannot be told which files are uploaded: %s", strerror(-ret));
}

static void count_backlog(const struct supervisor *sup, uint64_t *files, uint64_t *bytes)
{
	autoclosedir DIR *dir = opendir(sup->state_dir);
	json_t *fresh = json_object();
	const struct dirent *entry;
	struct error ignored;

	while (dir && (entry = readdir(dir))) {
		const char *known = json_string_value(json_object_get(counts, entry->d_name));
		struct file_counts count = { 0 };

		if (session_name__check(entry->d_name, &ignored))
			continue;
		if (known)
			memcpy(&count, known, sizeof(count));
		session_dir__count(PATH_IN(sup->state_dir, entry->d_name),
				   config_upload__destination(&config), &count);
		*files += count.unsent;
		*bytes += count.unsent_bytes;
		json_object_set_new(fresh, entry->d_name,
				    json_stringn_nocheck((char *)&count, sizeof(count)));
	}
	json_decref(TAKE(counts, fresh));
}

static bool uploader_runs(const struct supervisor *sup)
{
	autoclose int fd =
		openat(sup->state_fd, UPLOAD_LOCK, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct flock lock = { .l_type = F_RDLCK };

	return fd >= 0 && !fcntl(fd, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}

json_t *upload_status__read_report(const char *path)
{
	autobuf struct buf text = { 0 };

	if (io__read_plain_file(path, UPLOAD_REPORT_MAX, &text))
		return NULL;
	return json_loadb((const char *)text.data, text.size, 0, NULL);
}

json_t *upload_status__state(const struct supervisor *sup, const json_t *report, bool current,
			     uint64_t backlog)
{
	static const char form[] = "{ss ss? ss?}";
	const char *error = json__string(report, "error");

	if (!uploader_runs(sup))
		return json_pack(
			form, "state", "stopped", "error", "perfrecd-upload is not running", "cure",
			"Its log says why. Under systemd: systemctl restart perfrecd-upload");
	if (!current)
		return json_pack(form, "state", "stopped", "error",
				 "perfrecd-upload has not taken up this config", "cure",
				 "Reload the daemon. Under systemd: systemctl reload perfrecd");
	if (*error)
		return json_pack(form, "state", "retrying", "error", error, "cure",
				 json__string(report, "cure"));
	return json_pack(form, "state", backlog ? "uploading" : "idle", "error", NULL, "cure",
			 NULL);
}

void upload_status__add(json_t *daemon, const struct supervisor *sup)
{
	static const char *const reported[] = { "uploaded_files", "uploaded_bytes",
						"backlog_binaries", "uploaded_binaries",
						"uploaded_binary_bytes" };
	uint64_t files = 0, bytes = 0, deleted;
	autojson json_t *report = NULL;
	char path[PATH_MAX];
	json_t *status;

	if (!config.on)
		return;
	/* The uploader writes its report before the sent list, so no file is in neither. */
	count_backlog(sup, &files, &bytes);
	snprintf(path, sizeof(path), "%s/" UPLOAD_REPORT, sup->state_dir);
	report = upload_status__read_report(path);
	deleted = upload_state__read(sup->state_dir).deleted_unsent;
	status = upload_status__state(sup, report,
				      json__count(report, "destination") ==
					      config_upload__destination(&config),
				      files + json__count(report, "backlog_binaries"));
	json_object_update_new(
		status,
		json_pack("{so sI sI sI}", "url",
			  json_sprintf("%s://%s/%s/%s", config.plain_http ? "http" : "https",
				       config.authority, config.bucket, config.prefix),
			  "backlog_files", (json_int_t)files, "backlog_bytes", (json_int_t)bytes,
			  "deleted_unsent", (json_int_t)deleted));
	for (size_t i = 0; i < ARRAY_SIZE(reported); i++)
		json_object_set_new(status, reported[i],
				    json_integer((json_int_t)json__count(report, reported[i])));
	json_object_set_new(daemon, "upload", status);
}

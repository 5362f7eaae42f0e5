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
#include "store/upload_state.h"

/* A change within this time of the last may leave a file's time stamp as it was. */
#define MTIME_STEP (20 * MSEC)

static struct upload_config config;
/* Each directory's last count, and the time stamps for which it holds. */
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
	json_decref(TAKE_PTR(counts));
}

static uint64_t modified(const char *state_dir, const char *folder, const char *name)
{
	char path[PATH_MAX];
	struct stat st;

	snprintf(path, sizeof(path), "%s/%s/%s", state_dir, folder, name);
	return stat(path, &st) ? 0 : st.st_mtim.tv_sec * SEC + st.st_mtim.tv_nsec;
}

static json_t *count_session(const struct supervisor *sup, const char *name)
{
	uint64_t stable = clock__now(CLOCK_REALTIME) - MTIME_STEP, nr_unsent = 0, bytes = 0;
	uint64_t directory = modified(sup->state_dir, ".", name);
	uint64_t ledger = modified(sup->state_dir, SENT_DIR, name);
	json_t *known = json_object_get(counts, name);
	autofree struct stored_file *files = NULL;
	autosent struct sent sent = { 0 };
	size_t count = 0;

	if (directory && json__count(known, "directory") == directory &&
	    json__count(known, "ledger") == ledger)
		return json_incref(known);
	sent__load(&sent, sup->state_dir, name, config_upload__destination(&config));
	names__list(sup->state_fd, name, &files, &count);
	for (size_t i = 0; i < count; i++) {
		if (files[i].name.open || sent__has(&sent, &files[i]))
			continue;
		nr_unsent++;
		bytes += files[i].size;
	}
	return json_pack("{sI sI sI sI}", "files", (json_int_t)nr_unsent, "bytes",
			 (json_int_t)bytes, "directory",
			 (json_int_t)(MAX(directory, ledger) < stable ? directory : 0), "ledger",
			 (json_int_t)ledger);
}

static void count_backlog(const struct supervisor *sup, uint64_t *files, uint64_t *bytes)
{
	autoclosedir DIR *dir = opendir(sup->state_dir);
	json_t *fresh = json_object();
	const struct dirent *entry;
	struct error ignored;

	while (dir && (entry = readdir(dir))) {
		json_t *count;

		if (session_name__check(entry->d_name, &ignored))
			continue;
		count = count_session(sup, entry->d_name);
		*files += json__count(count, "files");
		*bytes += json__count(count, "bytes");
		json_object_set_new(fresh, entry->d_name, count);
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
	/* The uploader writes its report before the ledger, so no file is in neither. */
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

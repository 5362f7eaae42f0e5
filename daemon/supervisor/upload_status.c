// SPDX-License-Identifier: GPL-2.0-only
/* The backlog is counted here, so that it is true also while no uploader runs. */
#include "supervisor/upload_status.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/io.h"
#include "common/log.h"
#include "supervisor/session.h"

#define REPORT_MAX (1 << 20)

/* The last count of a directory that no session has, so that it is not listed each time. */
struct leftover {
	char name[SESSION_NAME_MAX + 1];
	struct file_counts counts;
	UT_hash_handle hh;
};

static struct leftover *leftovers;

static uint64_t bucket_id(const struct supervisor *sup)
{
	return sup->config->companions.destinations[DESTINATION_S3].id;
}

void upload_status__configure(const struct supervisor *sup)
{
	int ret = upload_state__set_destination(sup->state_dir, bucket_id(sup));

	if (ret)
		log__print(LOG_WARNING, NULL,
			   "retention cannot be told which files are uploaded: %s", strerror(-ret));
}

static struct file_counts *keep_leftover(const char *name, struct leftover *earlier)
{
	struct leftover *kept = memory__insist(sizeof(*kept)), *known;

	HASH_FIND_STR(earlier, name, known);
	*kept = known ? *known : (struct leftover){ 0 };
	snprintf(kept->name, sizeof(kept->name), "%.*s", SESSION_NAME_MAX, name);
	HASH_ADD_STR(leftovers, name, kept);
	return &kept->counts;
}

static json_t *count_files(const struct supervisor *sup)
{
	autoclosedir DIR *dir = opendir(sup->state_dir);
	struct leftover *earlier = TAKE_PTR(leftovers);
	uint64_t files = 0, bytes = 0;
	const struct dirent *entry;
	struct error ignored;

	while (dir && (entry = readdir(dir))) {
		struct session *session = session__find(sup, entry->d_name);
		struct file_counts *counts;

		if (names__check_session(entry->d_name, &ignored))
			continue;
		counts = session ? &session->files : keep_leftover(entry->d_name, earlier);
		session_dir__count(PATH_IN(sup->state_dir, entry->d_name), bucket_id(sup), counts);
		files += counts->unsent;
		bytes += counts->unsent_bytes;
	}
	HASH_FREE_ALL(earlier);
	return json_pack("{sI sI sI}", "backlog_files", (json_int_t)files, "backlog_bytes",
			 (json_int_t)bytes, "deleted_unsent",
			 (json_int_t)upload_state__read(sup->state_dir).deleted_unsent);
}

static bool uploader_runs(const struct supervisor *sup)
{
	autoclose int fd =
		openat(sup->state_fd, UPLOAD_LOCK, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct flock lock = { .l_type = F_RDLCK };

	return fd >= 0 && !fcntl(fd, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}

void upload_status__report_path(char path[PATH_MAX], const char *state_dir, enum section_kind kind)
{
	snprintf(path, PATH_MAX, "%s/" UPLOAD_DIR "/%s.json", state_dir,
		 kind == DESTINATION_S3 ? "status" : companion_sections[kind].name);
}

static json_t *read_report(const struct supervisor *sup, enum section_kind kind)
{
	autobuf struct buf text = { 0 };
	char path[PATH_MAX];

	upload_status__report_path(path, sup->state_dir, kind);
	if (io__read_plain_file(path, REPORT_MAX, &text))
		return NULL;
	return json_loadb((const char *)text.data, text.size, 0, NULL);
}

static json_t *state_of(const struct supervisor *sup, const json_t *report, const char *url,
			bool backlog)
{
	static const char form[] = "{ss ss? ss?}";
	const char *error = json__string(report, "error");

	if (!uploader_runs(sup))
		return json_pack(
			form, "state", "stopped", "error", "perfrecd-upload is not running", "cure",
			"Its log says why. Under systemd: systemctl restart perfrecd-upload");
	if (strcmp(json__string(report, "url"), url) != 0)
		return json_pack(form, "state", "stopped", "error",
				 "perfrecd-upload has not taken up this config", "cure",
				 "Reload the daemon. Under systemd: systemctl reload perfrecd");
	if (*error)
		return json_pack(form, "state", "retrying", "error", error, "cure",
				 json__string(report, "cure"));
	return json_pack(form, "state", backlog ? "uploading" : "idle", "error", NULL, "cure",
			 NULL);
}

static json_t *describe(const struct supervisor *sup, enum section_kind kind)
{
	static const char *const of_files[] = { "uploaded_files",	 "uploaded_bytes",
						"backlog_binaries",	 "uploaded_binaries",
						"uploaded_binary_bytes", NULL };
	static const char *const of_summaries[] = { "backlog_minutes", "sent_minutes", "sent_bytes",
						    "dropped_minutes", NULL };
	const char *url = sup->config->companions.destinations[kind].url_text;
	bool takes_files = kind == DESTINATION_S3;
	/* The uploader writes its report before a sent list, so no file is in neither. */
	autojson json_t *files = takes_files ? count_files(sup) : NULL;
	autojson json_t *report = read_report(sup, kind);
	const char *dropped = json__string(report, "dropped_because");
	json_t *status = state_of(sup, report, url,
				  json__count(files, "backlog_files") ||
					  json__count(report, "backlog_binaries") ||
					  json__count(report, "backlog_minutes"));

	json_object_set_new(status, "url", json_string(url));
	json_object_update(status, files);
	for (const char *const *key = takes_files ? of_files : of_summaries; *key; key++)
		json_object_set_new(status, *key,
				    json_integer((json_int_t)json__count(report, *key)));
	if (!takes_files)
		json_object_set_new(status, "dropped_because",
				    *dropped ? json__text(dropped) : json_null());
	return status;
}

void upload_status__add(json_t *daemon, const struct supervisor *sup)
{
	for (enum section_kind kind = 0; kind < NR_DESTINATIONS; kind++)
		if (sup->config->companions.sections[kind].line)
			json_object_set_new(daemon, companion_sections[kind].name,
					    describe(sup, kind));
}

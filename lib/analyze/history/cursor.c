// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/history/cursor.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "analyze/history/key.h"
#include "analyze/history/packing.h"
#include "base/io.h"
#include "store/sent.h"

#define CURSOR_DIR UPLOAD_DIR "/history"

struct cursor_file {
	struct history_cursor cursor;
	uint64_t checksum;
};

/* Gives the length of the state directory's part. */
static int make_path(char path[PATH_MAX], const char *folder, const char *name)
{
	const char *session = strrchr(folder, '/');
	int length = session ? (int)(++session - folder) : 0;

	snprintf(path, PATH_MAX, "%.*s" CURSOR_DIR "/%s/%s", length, folder, session ?: folder,
		 name);
	return length;
}

bool history_cursor__load(struct history_cursor *cursor, const char *folder, const char *name)
{
	autobuf struct buf data = { 0 };
	struct cursor_file file;
	char path[PATH_MAX];

	*cursor = (struct history_cursor){ 0 };
	make_path(path, folder, name);
	if (io__read_plain_file(path, sizeof(file), &data) || data.size != sizeof(file))
		return false;
	memcpy(&file, data.data, sizeof(file));
	if (file.checksum != packing__checksum(&file.cursor, sizeof(*cursor)) ||
	    file.cursor.sent < 0 || file.cursor.sent == INT64_MAX)
		return false;
	*cursor = file.cursor;
	return true;
}

int history_cursor__save(const struct history_cursor *cursor, const char *folder, const char *name)
{
	struct cursor_file file = { *cursor, packing__checksum(cursor, sizeof(*cursor)) };
	char path[PATH_MAX];
	int length = MIN(make_path(path, folder, name), (int)strlen(path));

	for (char *slash = path + length; (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		if (mkdir(path, 0777) && errno != EEXIST)
			return -errno;
	}
	return io__replace_file(path, &file, sizeof(file));
}

int history_cursor__delete(const char *folder, const char *name)
{
	char path[PATH_MAX];

	make_path(path, folder, name);
	if (unlink(path) && errno != ENOENT)
		return -errno;
	make_path(path, folder, "");
	rmdir(path);
	return 0;
}

int history_cursors__load(const char *folder, struct history_cursor **cursors, size_t *count)
{
	autoclosedir DIR *dir = NULL;
	char path[PATH_MAX];

	make_path(path, folder, "");
	dir = opendir(path);
	for (struct dirent *entry; dir && (entry = readdir(dir));) {
		struct history_cursor cursor, *slot;

		if (*entry->d_name == '.' || !history_cursor__load(&cursor, folder, entry->d_name))
			continue;
		slot = ARRAY_APPEND(*cursors, *count);
		if (!slot)
			return -ENOMEM;
		*slot = cursor;
	}
	return 0;
}

int history__mark(struct history *history, const struct history_part *part, uint64_t *mark,
		  struct error *err)
{
	autosummary struct summary head = EMPTY_SUMMARY;
	int ret = history__load(history, part, 0, &head, err);
	const char *name;

	*mark = 0;
	for (size_t row = 0, size; !ret && row < head.counts.count; row++) {
		ret = dictionary__get(&history->dictionary, ENTRY_TEXT, head.counts.ids[row], &name,
				      &size, err);
		if (!ret && *name == FIELD_MARK)
			*mark = *sums__at(&head.counts, row);
	}
	return ret;
}

/* A history that was put back gives the serials that it lacks to later minutes. */
int history_cursor__check(struct history_cursor *cursor, struct history *history, struct error *err)
{
	autoparts struct history_parts last = { 0 };
	int64_t identity, serial;
	bool same;

	if (database__get(&history->database, SETTING_IDENTITY, &identity, err) ||
	    database__get(&history->database, SETTING_SERIAL, &serial, err))
		return -err->code;
	same = cursor->identity == identity && cursor->sent <= serial;
	for (int resolution = 0; same && cursor->sent && resolution < NR_RESOLUTIONS;
	     resolution++) {
		history_parts__release(&last);
		if (history__parts_from(history, resolution, cursor->sent, 1, &last, err))
			return -err->code;
		if (last.count && last.items->first <= cursor->sent) {
			same = last.items->extent.since < (uint64_t)cursor->until;
			break;
		}
	}
	if (!same)
		*cursor = (struct history_cursor){ identity, 0, 0, cursor->until, cursor->until };
	return 0;
}

/* The finest of the parts that begin first after a serial. Gives 1 if there is one. */
static int next_part(struct history *history, int64_t after, struct history_part *next,
		     struct error *err)
{
	bool found = false;

	for (int resolution = 0; resolution < NR_RESOLUTIONS; resolution++) {
		autoparts struct history_parts parts = { 0 };

		if (history__parts_from(history, resolution, after + 1, 2, &parts, err))
			return -err->code;
		for (size_t i = 0; i < parts.count; i++) {
			if (parts.items[i].first <= after ||
			    (found && parts.items[i].first >= next->first))
				continue;
			*next = parts.items[i];
			found = true;
		}
	}
	return found;
}

int history__unsent(struct history *history, struct history_cursor *cursor, size_t limit,
		    uint64_t floor, struct history_parts *parts, uint64_t *skipped,
		    struct error *err)
{
	int64_t at, again = cursor->sending > cursor->sent ? cursor->sending : 0;
	struct history_part part = { 0 }, *slot;
	int ret = 0;

	for (at = cursor->sent; (again ? at < again : parts->count < limit) &&
				(ret = next_part(history, at, &part, err)) > 0;
	     at = part.last) {
		*skipped += part.first - 1 - at;
		if (part.extent.until <= floor)
			continue;
		slot = ARRAY_APPEND(parts->items, parts->count);
		if (!slot)
			return error__oom(err);
		*slot = part;
	}
	cursor->sending = at;
	return MIN(ret, 0);
}

void history_cursor__advance(struct history_cursor *cursor, const struct history_parts *parts)
{
	cursor->sent = MAX(cursor->sent, cursor->sending);
	if (parts->count)
		cursor->until = (int64_t)parts->items[parts->count - 1].extent.until;
}

int history__backlog(struct history *history, const struct history_cursor *cursor, uint64_t *count,
		     struct error *err)
{
	int64_t serial;

	if (database__get(&history->database, SETTING_SERIAL, &serial, err))
		return -err->code;
	*count = serial - MIN(cursor->sent, serial);
	return 0;
}

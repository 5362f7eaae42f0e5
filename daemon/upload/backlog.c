// SPDX-License-Identifier: GPL-2.0-only
#include "upload/backlog.h"

#include <fcntl.h>
#include <string.h>
#include <utlist.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"
#include "code/binaries/layout.h"

#define SENT_BINARIES UPLOAD_DIR "/binaries.json"
#define DELETIONS_BETWEEN_PRUNES 1024
/* A JIT map is sent whole each time, so one that has grown waits: bytes a second, on average. */
#define JIT_MAP_RATE (64 << 10)

static uint64_t stamp(const struct stat *st)
{
	return (clock__nanoseconds(st->st_mtim) + st->st_size) & INT64_MAX;
}

static struct upload_queue *find_queue(const struct backlog *backlog, const char *name,
				       size_t length)
{
	struct upload_queue *queue = backlog->queues;

	while (queue && (strncmp(queue->name, name, length) != 0 || queue->name[length]))
		queue = queue->next;
	return queue;
}

static struct upload_queue *add_queue(struct backlog *backlog, const char *name)
{
	struct upload_queue *queue = calloc(1, sizeof(*queue) + strlen(name) + 1);

	if (!queue)
		return NULL;
	memcpy(queue->name, name, strlen(name) + 1);
	DL_APPEND(backlog->queues, queue);
	return queue;
}

static struct upload_item *find_item(const struct upload_queue *queue, const char *path)
{
	struct upload_item *item;

	HASH_FIND_STR(queue->items, path, item);
	return item;
}

static int add_item(struct upload_queue *queue, const char *path, struct file_name name,
		    uint64_t not_before)
{
	struct upload_item *item;

	if (find_item(queue, path))
		return 0;
	item = calloc(1, sizeof(*item) + strlen(path) + 1);
	if (!item)
		return -ENOMEM;
	memcpy(item->path, path, strlen(path) + 1);
	item->queue = queue;
	item->name = name;
	item->not_before = not_before;
	HASH_ADD_STR(queue->items, path, item);
	return 0;
}

void backlog__set_refused(struct backlog *backlog, struct upload_item *item, bool refused)
{
	backlog->nr_refused += refused;
	backlog->nr_refused -= TAKE(item->refused, refused);
}

static void drop_item(struct backlog *backlog, struct upload_item *item)
{
	if (!item)
		return;
	backlog__set_refused(backlog, item, false);
	HASH_DEL(item->queue->items, item);
	free(item);
}

static void load_sent_binaries(struct backlog *backlog)
{
	autojson json_t *list = json_load_file(PATH_IN(backlog->state_dir, SENT_BINARIES), 0, NULL);
	const char *path;
	json_t *value;

	if (json__count(list, "destination") != backlog->destination)
		return;
	json_object_foreach(json_object_get(list, "sent"), path, value)
		if (!faccessat(backlog->state_fd, path, F_OK, 0))
			json_object_set(backlog->sent_binaries, path, value);
}

static int save_sent_binaries(const struct backlog *backlog)
{
	autojson json_t *list =
		json_pack("{sI sO}", "destination", (json_int_t)backlog->destination, "sent",
			  backlog->sent_binaries);
	autofree char *text = json_dumps(list, JSON_COMPACT);
	const char *file = PATH_IN(backlog->state_dir, SENT_BINARIES);

	return text ? io__replace_file(file, text, strlen(text)) : -ENOMEM;
}

static void delete_orphaned_lists(const struct backlog *backlog)
{
	autoclosedir DIR *dir = io__open_directory(backlog->state_fd, SENT_DIR, 0);
	const struct dirent *entry;

	while (dir && (entry = readdir(dir)))
		if (faccessat(backlog->state_fd, entry->d_name, F_OK, 0) && errno == ENOENT)
			unlinkat(dirfd(dir), entry->d_name, 0);
}

int backlog__load(struct backlog *backlog, uint64_t destination)
{
	backlog->destination = destination;
	backlog->sent_binaries = json_object();
	backlog->binaries = add_queue(backlog, DEBUG_DIR_NAME);
	if (!backlog->binaries || !backlog->sent_binaries)
		return -ENOMEM;
	load_sent_binaries(backlog);
	delete_orphaned_lists(backlog);
	return 0;
}

static int take_in_file(struct upload_queue *queue, const struct stored_file *file)
{
	if (sent__has(&queue->sent, file))
		return 0;
	return add_item(queue, PATH_IN(queue->name, NAME_TEXT(&file->name)), file->name, 0);
}

int backlog__scan_session(struct backlog *backlog, const char *name)
{
	struct upload_queue *queue = find_queue(backlog, name, strlen(name));
	autofree struct stored_file *files = NULL;
	size_t count = 0;
	int ret = session_dir__list(backlog->state_fd, name, FILES_SEALED, &files, &count);

	if (ret)
		return ret == -ENOENT ? 0 : ret;
	if (!queue) {
		queue = add_queue(backlog, name);
		if (!queue)
			return -ENOMEM;
		sent__load(&queue->sent, backlog->state_dir, name, backlog->destination);
	}
	queue->deletions = 0;
	queue->unsaved |= sent__prune(&queue->sent, files, count);
	for (size_t i = 0; !ret && i < count; i++)
		ret = take_in_file(queue, &files[i]);
	return ret;
}

static int notice_binary(struct backlog *backlog, const char *path, const struct stat *st)
{
	uint64_t sent = json__count(backlog->sent_binaries, path), wait = 0;

	if (!st) {
		json_object_del(backlog->sent_binaries, path);
		return 0;
	}
	if (sent == stamp(st))
		return 0;
	if (sent && layout__is_jit_list(path))
		wait = st->st_size / JIT_MAP_RATE * SEC;
	return add_item(backlog->binaries, path, (struct file_name){ 0 },
			clock__now(CLOCK_MONOTONIC) + wait);
}

/* A session's one item stands for all that is in the folder of its history. */
static int notice_history(struct backlog *backlog, const char *path)
{
	size_t length = strcspn(path, "/");
	struct upload_queue *queue = find_queue(backlog, path, length);
	char session[NAME_MAX + 1];

	if (strncmp(path + length, "/" HISTORY_DIR, strlen("/" HISTORY_DIR)) != 0)
		return 0;
	snprintf(session, sizeof(session), "%.*s", (int)length, path);
	queue = queue ?: add_queue(backlog, session);
	if (!queue || add_item(queue, session, (struct file_name){ 0 }, 0))
		return -ENOMEM;
	queue->items->changed = true;
	return 0;
}

bool backlog__may_hold(const struct backlog *backlog, const char *path)
{
	return backlog->of_histories ? !strcmp(strchrnul(path, '/'), "/" HISTORY_DIR) :
				       layout__may_hold_saved_files(path);
}

int backlog__notice(struct backlog *backlog, const char *path)
{
	struct upload_queue *queue = find_queue(backlog, path, strcspn(path, "/"));
	struct file_name name = { 0 };
	struct stat st;
	bool there;

	if (backlog->of_histories)
		return notice_history(backlog, path);
	if (!queue ||
	    (queue == backlog->binaries ? !layout__is_saved_file(path) :
					  !names__parse(basename(path), &name) || name.open))
		return 0;
	there = !fstatat(backlog->state_fd, path, &st, AT_SYMLINK_NOFOLLOW) && S_ISREG(st.st_mode);
	if (!there)
		drop_item(backlog, find_item(queue, path));
	if (queue == backlog->binaries)
		return notice_binary(backlog, path, there ? &st : NULL);
	if (there)
		return take_in_file(queue, &(struct stored_file){ name, st.st_size,
								  clock__nanoseconds(st.st_mtim) });
	if (++queue->deletions < DELETIONS_BETWEEN_PRUNES && !sent__ends_a_run(&queue->sent, &name))
		return 0;
	return backlog__scan_session(backlog, queue->name);
}

void backlog__drop_session(struct backlog *backlog, const char *name)
{
	struct upload_queue *queue = find_queue(backlog, name, strlen(name));
	struct upload_item *item, *next;

	if (!queue)
		return;
	HASH_ITER(hh, queue->items, item, next)
		drop_item(backlog, item);
	sent__release(&queue->sent);
	if (!backlog->of_histories)
		sent__save(&queue->sent, backlog->state_dir, name, backlog->destination);
	DL_DELETE(backlog->queues, queue);
	free(queue);
}

static void note_file(const struct upload_item *item, const struct stat *st)
{
	struct stored_file file = { item->name, st->st_size, clock__nanoseconds(st->st_mtim) };
	const struct file_name *before = NULL, *after = NULL;

	for (const struct upload_item *other = item->queue->items; other; other = other->hh.next) {
		int order = names__compare(&other->name, &file.name);

		if (order < 0 && (!before || names__compare(&other->name, before) > 0))
			before = &other->name;
		if (order > 0 && (!after || names__compare(&other->name, after) < 0))
			after = &other->name;
	}
	sent__add(&item->queue->sent, &file, before, after);
}

/* If a sent list cannot take the item, the next start sends it again. */
void backlog__finish(struct backlog *backlog, struct upload_item *item, const struct stat *sent)
{
	if (sent && item->queue == backlog->binaries)
		json_object_set_new(backlog->sent_binaries, item->path,
				    json_integer((json_int_t)stamp(sent)));
	else if (sent)
		note_file(item, sent);
	item->queue->unsaved |= sent != NULL;
	drop_item(backlog, item);
}

int backlog__save(struct backlog *backlog)
{
	struct upload_queue *queue;
	int last = 0;

	DL_FOREACH(backlog->queues, queue) {
		int ret;

		if (!queue->unsaved)
			continue;
		ret = queue == backlog->binaries ? save_sent_binaries(backlog) :
						   sent__save(&queue->sent, backlog->state_dir,
							      queue->name, backlog->destination);
		queue->unsaved = ret;
		last = ret ?: last;
	}
	return last;
}

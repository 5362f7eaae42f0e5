// SPDX-License-Identifier: GPL-2.0-only
/* Keeps sessions across restarts. */
#include "supervisor/state_file.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/mman.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"
#include "common/log.h"
#include "control/message.h"
#include "supervisor/status.h"

#define STATE_VERSION 1
#define STATE_FILE_MAX (4 << 20)
#define STATE_SUFFIX ".json"
#define SAVE_DELAY (500 * MSEC)
#define RETRY_DELAY (2 * SEC)
#define SYNC_DELAY (20 * MSEC)
#define COUNTS_SYNC_DELAY (600 * SEC)

enum part {
	STATE,
	COUNTS,
	NR_PARTS
};

static const char *const origins[] = { "client", "config", "retired" };
static const char *const wishes[] = { "record", "pause", "stop" };

static char *file_name(char out[NAME_MAX], const struct session *session, enum part part,
		       const char *end)
{
	snprintf(out, NAME_MAX, "%s%s%s", session->name, part == STATE ? STATE_SUFFIX : ".counts",
		 end);
	return out;
}
#define FILE_NAME(session, part) file_name((char[NAME_MAX]){ 0 }, session, part, "")
#define NEXT_NAME(session, part) file_name((char[NAME_MAX]){ 0 }, session, part, ".next")

/* Until a start has worked, the name's files are those of the session that it shadows. */
static struct session *stored_under(struct session *session)
{
	return session->provisional && session->shadowed ? session->shadowed : session;
}

static bool is_there(const struct session *session, enum part part)
{
	return !faccessat(session->sup->sessions_fd, FILE_NAME(session, part), F_OK, 0);
}

static int write_file(int dir, const char *name, const json_t *content)
{
	static const char draft[] = ".draft";
	autofree char *text = content ? json_dumps(content, JSON_INDENT(1)) : NULL;
	autoclose int fd = -1;
	int ret;

	if (!text)
		return -ENOMEM;
	fd = openat(dir, draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0640);
	ret = fd < 0 ? -errno : io__write(fd, text, strlen(text));
	if (!ret && renameat(dir, draft, dir, name))
		ret = -errno;
	return ret;
}

static json_t *encode_state(const struct session *session)
{
	return json_pack("{si ss ss sO sO* sO* sI sI ss}", "version", STATE_VERSION, "origin",
			 origins[session->origin], "wish", wishes[session->wish], "options",
			 session->words, "command", session->command, "identity", session->identity,
			 "started_ns", (json_int_t)session->started_at, "ends_ns",
			 (json_int_t)session->ends_at, "reason", session->reason);
}

static json_t *encode_counts(const struct session *session)
{
	return json_pack("{si sI sI so* so*}", "version", STATE_VERSION, "started_ns",
			 (json_int_t)session->started_at, "restarts", (json_int_t)session->restarts,
			 "status", status__add(session->carried, session->latest), "error",
			 session->error.code ? json__from_error(&session->error) : NULL);
}

/* By path, as a job inherits no descriptors. */
static int sync_files(void *context, json_t **result, struct error *err)
{
	const struct supervisor *sup = context;
	autoclose int state = open(sup->state_dir, O_RDONLY | O_CLOEXEC);
	autoclose int dir = openat(state, SESSIONS_DIR, O_RDONLY | O_CLOEXEC);
	struct session *each;
	int code = 0;

	(void)result;
	DL_FOREACH(sup->sessions, each) {
		for (enum part part = 0; part < NR_PARTS; part++) {
			autoclose int fd = -1;

			if (!stored_under(each)->syncing[part])
				continue;
			fd = openat(dir, NEXT_NAME(each, part), O_RDONLY | O_CLOEXEC);
			if (fd < 0 ? errno != ENOENT : fsync(fd))
				code = errno;
		}
	}
	if (fsync(dir) || fsync(state))
		code = errno;
	return code ? error__errno(err, code, "cannot sync %s/" SESSIONS_DIR, sup->state_dir) : 0;
}

static void begin_sync(struct supervisor *sup)
{
	struct session *each;

	sup->syncing = true;
	DL_FOREACH(sup->sessions, each)
		for (enum part part = 0; part < NR_PARTS; part++)
			stored_under(each)->syncing[part] =
				TAKE(stored_under(each)->unsynced[part], false);
}

static void save_pending(void *context);
static void sync_in_background(void *context);

static bool give_name(const struct session *session, enum part part)
{
	int dir = session->sup->sessions_fd;

	/* Of two names for one file, a rename leaves both. */
	return !renameat(dir, NEXT_NAME(session, part), dir, FILE_NAME(session, part)) &&
	       (!unlinkat(dir, NEXT_NAME(session, part), 0) || errno == ENOENT);
}

/* Gives its name to each that has not changed meanwhile. After a failure it is written again. */
static void end_sync(void *context, json_t *result, const struct error *err)
{
	struct supervisor *sup = context;
	struct session *each;

	(void)result;
	if (err)
		log__error(NULL, err);
	DL_FOREACH(sup->sessions, each) {
		struct session *session = stored_under(each);

		for (enum part part = 0; part < NR_PARTS; part++) {
			if (!TAKE(session->syncing[part], false) || session->unsynced[part] ||
			    (!err && give_name(session, part)))
				continue;
			session->unsaved[part] = true;
			timer__set(&sup->save_timer, RETRY_DELAY, save_pending, sup);
		}
	}
	sup->syncing = false;
	if (TAKE(sup->sync_again, false))
		timer__set(&sup->sync_timer, 0, sync_in_background, sup);
}

static void sync_in_background(void *context)
{
	struct supervisor *sup = context;

	sup->sync_again = sup->syncing;
	if (sup->syncing || sup->exiting)
		return;
	begin_sync(sup);
	child__run_job(sync_files, end_sync, ROLE_HOUSEKEEPER, sup);
}

static void sync_soon(struct supervisor *sup, bool urgent)
{
	struct timer *timer = urgent ? &sup->sync_timer : &sup->counts_timer;

	if (!timer__is_set(timer) && !sup->exiting)
		timer__set(timer, urgent ? SYNC_DELAY : COUNTS_SYNC_DELAY, sync_in_background, sup);
}

static int write_part(struct session *session, enum part part)
{
	autojson json_t *content = part == STATE ? encode_state(session) : encode_counts(session);
	int dir = session->sup->sessions_fd,
	    ret = write_file(dir, NEXT_NAME(session, part), content);

	session->unsaved[part] = ret;
	if (ret)
		return ret;
	session->unsynced[part] = true;
	sync_soon(session->sup, part == STATE || !is_there(session, part));
	/* The first takes the place of nothing, and has its name at once. */
	(void)!linkat(dir, NEXT_NAME(session, part), dir, FILE_NAME(session, part), 0);
	return 0;
}

/* True if nothing is left to write. */
static bool write_pending(struct supervisor *sup)
{
	struct session *session;
	bool done = true;

	DL_FOREACH(sup->sessions, session)
		for (enum part part = 0; part < NR_PARTS; part++)
			done &= !session->unsaved[part] || !write_part(session, part);
	return done;
}

static void save_pending(void *context)
{
	struct supervisor *sup = context;

	if (!write_pending(sup))
		timer__set(&sup->save_timer, RETRY_DELAY, save_pending, sup);
}

static void save_soon(struct supervisor *sup)
{
	if (!timer__is_set(&sup->save_timer))
		timer__set(&sup->save_timer, SAVE_DELAY, save_pending, sup);
}

void state_file__save(struct session *session)
{
	int ret;

	if (session->provisional)
		return;
	ret = write_part(session, STATE);
	if (!ret)
		return;
	log__print(LOG_WARNING, session->name, "cannot save its state, and will keep trying: %s",
		   strerror(-ret));
	save_soon(session->sup);
}

void state_file__save_counts_soon(struct session *session)
{
	session->unsaved[COUNTS] = true;
	save_soon(session->sup);
}

void state_file__save_all(struct supervisor *sup, bool only_missing)
{
	struct session *each;

	DL_FOREACH(sup->sessions, each) {
		struct session *session = stored_under(each);

		if (session->provisional || (only_missing && is_there(session, STATE)))
			continue;
		state_file__save(session);
		state_file__save_counts_soon(session);
	}
}

void state_file__remove(struct session *session)
{
	for (enum part part = 0; part < NR_PARTS; part++) {
		unlinkat(session->sup->sessions_fd, FILE_NAME(session, part), 0);
		unlinkat(session->sup->sessions_fd, NEXT_NAME(session, part), 0);
	}
	sync_soon(session->sup, true);
}

void state_file__flush(struct supervisor *sup)
{
	struct error err;

	sup->exiting = true;
	if (!write_pending(sup))
		log__print(LOG_ERR, NULL, "cannot save the state of every session");
	begin_sync(sup);
	end_sync(sup, NULL, sync_files(sup, NULL, &err) ? &err : NULL);
}

int state_file__pack(const struct supervisor *sup)
{
	autoclose int fd = memfd_create("sessions", MFD_CLOEXEC);
	autojson json_t *files = json_object();
	struct session *each;

	DL_FOREACH(sup->sessions, each) {
		const struct session *session = stored_under(each);

		if (!session->provisional &&
		    (json_object_set_new(files, NEXT_NAME(session, STATE), encode_state(session)) ||
		     json_object_set_new(files, NEXT_NAME(session, COUNTS),
					 encode_counts(session))))
			return -ENOMEM;
	}
	if (fd < 0 || json_dumpfd(files, fd, JSON_COMPACT))
		return -EIO;
	return TAKE_FD(fd);
}

void state_file__unpack(struct supervisor *sup, int fd)
{
	autojson json_t *files = lseek(fd, 0, SEEK_SET) ? NULL : json_loadfd(fd, 0, NULL);
	const char *name;
	json_t *content;

	json_object_foreach(files, name, content) {
		int ret = write_file(sup->sessions_fd, name, content);

		if (ret)
			log__print(LOG_ERR, NULL, "cannot restore %s/" SESSIONS_DIR "/%s: %s",
				   sup->state_dir, name, strerror(-ret));
	}
}

static int index_of(const char *word, const char *const *words, int count)
{
	while (count-- && strcmp(word, words[count]) != 0)
		;
	return count;
}

static void decode_counts(struct session *session, json_t *counts)
{
	/* They may be those of an earlier session of this name. */
	if (json__count(counts, "version") != STATE_VERSION ||
	    json__count(counts, "started_ns") != session->started_at)
		return;
	session->restarts = json__count(counts, "restarts");
	if (json_is_object(json_object_get(counts, "status")))
		session->carried = json_incref(json_object_get(counts, "status"));
	if (json_object_get(counts, "error"))
		json__to_error(json_object_get(counts, "error"), &session->error);
}

int state_file__decode(struct session *session, json_t *state, json_t *counts, struct error *err)
{
	int origin = index_of(json__string(state, "origin"), origins, ARRAY_SIZE(origins));
	int wish = index_of(json__string(state, "wish"), wishes, ARRAY_SIZE(wishes));
	json_t *words = json_object_get(state, "options");
	json_t *command = json_object_get(state, "command");

	if (json__count(state, "version") > STATE_VERSION)
		return error__set(err, EPROTO, "it was written by a later release");
	if (!json__count(state, "version") || origin < 0 || wish < 0 || !control__is_words(words) ||
	    (command && !control__is_words(command)) ||
	    !json_is_object(json_object_get(state, "identity")))
		return error__set(err, EBADMSG, "it is damaged");

	session->origin = origin;
	session->wish = wish;
	session->words = json_incref(words);
	session->command = json_incref(command);
	session->identity = json_incref(json_object_get(state, "identity"));
	session->started_at = json__count(state, "started_ns");
	session->ends_at = json__count(state, "ends_ns");
	text__printable(session->reason, sizeof(session->reason), json__string(state, "reason"));
	decode_counts(session, counts);
	if (config__parse_options(&session->options, words, command, err)) {
		session->error = *err;
		session->wish = WISH_STOP;
	}
	return 0;
}

static json_t *read_file(const struct session *session, const char *name)
{
	autobuf struct buf text = { 0 };

	if (io__read_file(session->sup->sessions_fd, name, STATE_FILE_MAX, &text))
		return NULL;
	return json_loadb((const char *)text.data, text.size, 0, NULL);
}

static json_t *read_part(struct session *session, enum part part)
{
	json_t *next = read_file(session, NEXT_NAME(session, part));

	session->unsynced[part] = next;
	if (next)
		sync_soon(session->sup, true);
	return next ?: read_file(session, FILE_NAME(session, part));
}

static void load(struct supervisor *sup, const char *name)
{
	autojson json_t *state = NULL, *counts = NULL;
	struct session *session;
	struct error err;

	if (names__check_session(name, &err) || session__find(sup, name))
		return;
	session = session__new(sup, name);
	if (!session)
		return;
	state = read_part(session, STATE);
	counts = read_part(session, COUNTS);
	if (!state_file__decode(session, state, counts, &err))
		return;
	error__prefix(&err, "skipping %s/" SESSIONS_DIR "/%s" STATE_SUFFIX, sup->state_dir, name);
	error__cure(&err, "Its recordings are untouched. Start the session again to replace it.");
	log__error(name, &err);
	session__free(session);
}

void state_file__load_all(struct supervisor *sup)
{
	autofree struct dirent **entries = NULL;
	int count = scandirat(sup->sessions_fd, ".", &entries, NULL, alphasort);

	if (count < 0)
		log__print(LOG_ERR, NULL, "cannot list the stored sessions: %s", strerror(errno));
	for (int i = 0; i < count; i++) {
		char *name = entries[i]->d_name;

		if (!fnmatch("*" STATE_SUFFIX ".next", name, 0))
			*strrchr(name, '.') = '\0';
		if (!fnmatch("*" STATE_SUFFIX, name, 0)) {
			*strrchr(name, '.') = '\0';
			load(sup, name);
		}
		free(entries[i]);
	}
}

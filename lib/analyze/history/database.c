// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/history/database.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#define APPLICATION_ID 0x70726364 /* "prcd" */
#define PAGE_COUNT_AT 28
#define LOG_PADDING 64
#define BUSY_MS 30000
#define TEXT_OF(number) #number
#define NUMBER_TEXT(number) TEXT_OF(number)
#define SET_PAGE_SIZE "PRAGMA page_size = " NUMBER_TEXT(PAGE_BYTES) ";"

#define DICTIONARY_TABLE(name)                                                  \
	"CREATE TABLE " name                                                    \
	" (id INTEGER PRIMARY KEY, hash INTEGER NOT NULL, data BLOB NOT NULL);" \
	"CREATE INDEX " name "_by_hash ON " name " (hash);"

/* docs/formats.md describes it. */
/* clang-format off */
static const char schema[] =
	"BEGIN IMMEDIATE;"
	"CREATE TABLE settings (id INTEGER PRIMARY KEY, value INTEGER NOT NULL);"
	"INSERT INTO settings VALUES (1, random());"
	"CREATE TABLE files (start INTEGER, sequence INTEGER, last_start INTEGER NOT NULL,"
	" last_sequence INTEGER NOT NULL, since INTEGER NOT NULL, until INTEGER NOT NULL,"
	" PRIMARY KEY (start, sequence)) WITHOUT ROWID;"
	"CREATE INDEX runs ON files (last_start) WHERE last_sequence > sequence;"
	DICTIONARY_TABLE("texts")
	DICTIONARY_TABLE("functions")
	DICTIONARY_TABLE("paths")
	"CREATE TABLE parts (id INTEGER PRIMARY KEY, grain INTEGER NOT NULL, start INTEGER NOT NULL,"
	" since INTEGER NOT NULL, until INTEGER NOT NULL, first INTEGER NOT NULL,"
	" last INTEGER NOT NULL, has_parent INTEGER NOT NULL, has_children INTEGER NOT NULL,"
	" thinned INTEGER NOT NULL, bytes INTEGER NOT NULL, head BLOB NOT NULL);"
	"CREATE INDEX parts_by_serial ON parts (grain, first);"
	"CREATE INDEX roots ON parts (first) WHERE NOT has_parent;"
	"CREATE TABLE sums (id INTEGER PRIMARY KEY, data BLOB NOT NULL);"
	"PRAGMA application_id = " NUMBER_TEXT(APPLICATION_ID) ";"
	"PRAGMA user_version = " NUMBER_TEXT(HISTORY_SCHEMA_VERSION) ";"
	"COMMIT;";
/* clang-format on */

int database__damaged(const struct database *database, const char *what, struct error *err)
{
	return error__set(err, EBADMSG, "%s is damaged: %s", database->path, what);
}

int database__explain(const struct database *database, int ret, struct error *err)
{
	if (ret == -EBADMSG)
		return database__damaged(database, "a summary cannot be read", err);
	if (ret == -EFBIG)
		return error__set(err, EFBIG, "a summary is too large for %s", database->path);
	return ret ? error__oom(err) : 0;
}

static int fail(const struct database *database, struct error *err)
{
	const char *why = sqlite3_errmsg(database->sqlite);
	int code = sqlite3_system_errno(database->sqlite);

	if (database->pages.failed && !database->pages.lenient)
		return database__damaged(database, "a page does not match its checksum", err);
	switch (sqlite3_errcode(database->sqlite) & 0xff) {
	case SQLITE_NOMEM:
		return error__oom(err);
	case SQLITE_ERROR: /* our statements are sound, so it is the schema that is not */
	case SQLITE_CORRUPT:
	case SQLITE_NOTADB:
	case SQLITE_CONSTRAINT:
	case SQLITE_MISMATCH:
	case SQLITE_TOOBIG:
		return database__damaged(database, why, err);
	case SQLITE_FULL:
		return error__errno(err, ENOSPC, "cannot write %s", database->path);
	case SQLITE_BUSY:
		return error__set(err, EBUSY, "another program has locked %s", database->path);
	default:
		return code ? error__errno(err, code, "cannot use %s: %s", database->path, why) :
			      error__set(err, EIO, "cannot use %s: %s", database->path, why);
	}
}

int database__execute(struct database *database, const char *sql, struct error *err)
{
	return sqlite3_exec(database->sqlite, sql, NULL, NULL, NULL) ? fail(database, err) : 0;
}

static void disconnect(struct database *database)
{
	for (sqlite3_stmt *query;
	     database->sqlite && (query = sqlite3_next_stmt(database->sqlite, NULL));)
		sqlite3_finalize(query);
	numbers__clear(&database->prepared);
	sqlite3_close(TAKE_PTR(database->sqlite));
}

static int connect_to(struct database *database, const char *options, int flags, struct error *err)
{
	autobuf struct buf uri = { 0 };

	disconnect(database);
	buf__printf(&uri, "file:");
	for (const char *at = database->path; *at; at++)
		buf__printf(&uri, "%%%02x", (unsigned char)*at);
	buf__printf(&uri, "?%s", options);
	if (uri.failed)
		return error__oom(err);
	if (sqlite3_open_v2((char *)uri.data, &database->sqlite,
			    flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL))
		return fail(database, err);
	pages__guard(&database->pages, database->sqlite);
	/* With this, SQLite reads a file that is cut short, or whose schema is spoilt in part. */
	sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_WRITABLE_SCHEMA,
			  database->pages.lenient, NULL);
	sqlite3_busy_timeout(database->sqlite, BUSY_MS);
	/* A copy may come from anywhere, and is no place for code. */
	sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
	sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	/* One that we refuse stays as it is, byte for byte. */
	sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	/* Those who may only read cannot make the log and its index, so both stay. */
	sqlite3_file_control(database->sqlite, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){ 1 });
	return 0;
}

static bool has_file(const struct database *database, const char *suffix)
{
	char path[PATH_MAX + 8];

	snprintf(path, sizeof(path), "%s%s", database->path, suffix);
	return !access(path, F_OK);
}

/* Gives -ENOENT for one that is still empty. */
static int check_version(struct database *database, struct error *err)
{
	int64_t version, application, tables;

	if (database__number(database, "PRAGMA user_version", NO_NUMBERS, &version, err) ||
	    database__number(database, "PRAGMA application_id", NO_NUMBERS, &application, err))
		return -err->code;
	if (version > TIGHT_SCHEMA_VERSION)
		return error__set(err, EPROTONOSUPPORT,
				  "%s is from a newer perfrecd: its schema is version %" PRId64
				  ", and this one knows %d",
				  database->path, version, TIGHT_SCHEMA_VERSION);
	if (database__number(database, "SELECT count(*) FROM sqlite_master", NO_NUMBERS, &tables,
			     err))
		return -err->code;
	if (!version && !application && !tables)
		return error__set(err, ENOENT, "%s is empty", database->path);
	return version >= HISTORY_SCHEMA_VERSION && application == APPLICATION_ID ?
		       0 :
		       database__damaged(database, "it is not a database of summaries", err);
}

int database__allow_tight(struct database *database, struct error *err)
{
	return database__execute(database,
				 "PRAGMA user_version = " NUMBER_TEXT(TIGHT_SCHEMA_VERSION), err);
}

static int open_to_read(struct database *database, struct error *err)
{
	bool has_log = has_file(database, "-wal"), has_index = has_file(database, "-shm");
	/* A copy without the index has no writer, and SQLite can keep one in memory instead. */
	const char *how_to_read_log = has_index ? "readonly_shm=1" : "vfs=unix-none";
	int ret;

	/* In the sandbox R_OK would open and close it, which drops the locks of other threads. */
	if (access(database->path, F_OK))
		return error__errno(err, errno, "cannot open %s", database->path);
	ret = connect_to(database, has_log ? how_to_read_log : "immutable=1", SQLITE_OPEN_READONLY,
			 err);
	if (!ret && has_log && !has_index)
		ret = database__execute(database, "PRAGMA locking_mode = EXCLUSIVE", err);
	return ret ?: check_version(database, err);
}

/*
 * A crash can leave a log that has its header and no more, which a reader who may not write never
 * gets past in SQLite 3.40: it gives up after ten seconds. Any bytes after the header prevent that.
 */
static int pad_log(struct database *database, struct error *err)
{
	sqlite3_file *log = NULL;
	sqlite3_int64 size;

	if (database__execute(database, "SELECT count(*) FROM sqlite_master", err))
		return -err->code;
	sqlite3_file_control(database->sqlite, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log);
	if (log && log->pMethods && !log->pMethods->xFileSize(log, &size) && size < LOG_PADDING)
		log->pMethods->xTruncate(log, LOG_PADDING);
	return 0;
}

static int create(struct database *database, struct error *err)
{
	/* The switch to WAL would need a journal file, which the sandbox cannot delete. */
	static const char layout[] =
		SET_PAGE_SIZE "PRAGMA journal_mode = MEMORY; PRAGMA auto_vacuum = INCREMENTAL";
	int ret = 0;

	sqlite3_file_control(database->sqlite, "main", SQLITE_FCNTL_RESERVE_BYTES,
			     &(int){ CHECK_BYTES });
	if (!database->pages.plain || !has_file(database, "-shm"))
		ret = database__execute(database, layout, err);
	ret = ret ?: database__execute(database, "PRAGMA journal_mode = WAL", err);
	return ret ?: pad_log(database, err) ?: database__execute(database, schema, err);
}

static int open_to_write(struct database *database, const char *options, struct error *err)
{
	int ret = connect_to(database, options, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, err);

	ret = ret ?: check_version(database, err);
	if (ret == -ENOENT && database->prepared)
		ret = create(database, err);
	else if (!ret)
		ret = pad_log(database, err);
	if (!ret)
		ret = database__execute(database,
					"PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 0;"
					"PRAGMA temp_store = MEMORY; PRAGMA secure_delete = FAST",
					err);
	if (!ret)
		sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
	return ret;
}

static int make_blank(struct pages *pages, struct error *err)
{
	struct database blank = { .path = strdup("") };
	int ret = blank.path ? open_to_write(&blank, "mode=memory", err) : error__oom(err);

	pages->blank = ret ? NULL : sqlite3_serialize(blank.sqlite, "main", &pages->blank_size, 0);
	database__close(&blank);
	if (!pages->blank)
		return ret ?: error__oom(err);
	/* With no count of pages in the header, SQLite goes by the file's size. */
	memset(pages->blank + PAGE_COUNT_AT, 0, sizeof(uint32_t));
	return 0;
}

/* Its own schema comes first: another program may have moved the tables, as VACUUM does. */
static int open_to_salvage(struct database *database, struct error *err)
{
	static const char every_column[] =
		"SELECT p.id, grain, start, since, until, first, last, has_parent, has_children,"
		" thinned, bytes, head, s.id, s.data, t.id, t.hash, t.data, f.id, f.hash, f.data,"
		" a.id, a.hash, a.data FROM parts p, sums s, texts t, functions f, paths a LIMIT 0";
	int ret;

	database->pages.lenient = true;
	ret = open_to_read(database, err) ?: database__run(database, every_column, NO_NUMBERS, err);
	if (ret != -EBADMSG && ret != -ENOENT)
		return ret;
	return make_blank(&database->pages, err) ?: open_to_read(database, err);
}

int database__open(struct database *database, const char *path, enum database_use use,
		   struct error *err)
{
	int ret;

	*database = (struct database){ .path = strdup(path) };
	if (!database->path)
		return error__oom(err);
	if (use == DATABASE_WRITE || use == DATABASE_IN_MEMORY)
		ret = open_to_write(database, use == DATABASE_WRITE ? "" : "mode=memory", err);
	else
		ret = (use == DATABASE_SALVAGE ? open_to_salvage : open_to_read)(database, err);
	if (ret)
		return ret;
	if (sqlite3_db_readonly(database->sqlite, "main"))
		return database__execute(database, "BEGIN; SELECT count(*) FROM sqlite_master",
					 err);
	return database__execute(database, "BEGIN IMMEDIATE", err);
}

void database__close(struct database *database)
{
	disconnect(database);
	sqlite3_free(database->pages.blank);
	free(database->path);
	*database = (struct database){ 0 };
}

sqlite3_stmt *database__query(struct database *database, const char *sql, const int64_t *numbers,
			      size_t count, struct error *err)
{
	uint64_t *known = numbers__get(&database->prepared, &sql, sizeof(sql));
	sqlite3_stmt *query = known ? (sqlite3_stmt *)(uintptr_t)*known : NULL;

	if (!known) {
		error__oom(err);
		return NULL;
	}
	if (!query && sqlite3_prepare_v2(database->sqlite, sql, -1, &query, NULL)) {
		fail(database, err);
		return NULL;
	}
	*known = (uintptr_t)query;
	for (size_t i = 0; i < count; i++)
		sqlite3_bind_int64(query, (int)i + 1, numbers[i]);
	return query;
}

int database__step(struct database *database, sqlite3_stmt *query, struct error *err)
{
	int ret;

	if (!query)
		return -err->code;
	ret = sqlite3_step(query);
	return ret == SQLITE_ROW ? 1 : ret == SQLITE_DONE ? 0 : fail(database, err);
}

int database__rows(struct database *database, const char *sql, const int64_t *numbers, size_t count,
		   struct buf *values, struct error *err)
{
	autoreset sqlite3_stmt *query = database__query(database, sql, numbers, count, err);
	int ret;

	while ((ret = database__step(database, query, err)) > 0)
		for (int i = 0; i < sqlite3_column_count(query); i++)
			buf__add_u64(values, sqlite3_column_int64(query, i));
	return values->failed ? error__oom(err) : ret;
}

int database__run(struct database *database, const char *sql, const int64_t *numbers, size_t count,
		  struct error *err)
{
	autobuf struct buf unused = { 0 };

	return database__rows(database, sql, numbers, count, &unused, err);
}

int database__number(struct database *database, const char *sql, const int64_t *numbers,
		     size_t count, int64_t *value, struct error *err)
{
	autoreset sqlite3_stmt *query = database__query(database, sql, numbers, count, err);
	int ret = database__step(database, query, err);

	*value = ret > 0 ? sqlite3_column_int64(query, 0) : 0;
	return MIN(ret, 0);
}

int database__with_blob(struct database *database, const char *sql, const int64_t *numbers,
			size_t count, const void *data, size_t size, int64_t *id, struct error *err)
{
	autoreset sqlite3_stmt *query = database__query(database, sql, numbers, count, err);
	int ret;

	if (query)
		sqlite3_bind_blob64(query, (int)count + 1, data, size, SQLITE_STATIC);
	ret = database__step(database, query, err);
	*id = ret > 0 ? sqlite3_column_int64(query, 0) :
			sqlite3_last_insert_rowid(database->sqlite);
	return ret;
}

int database__get(struct database *database, enum history_setting setting, int64_t *value,
		  struct error *err)
{
	return database__number(database, "SELECT value FROM settings WHERE id = ?",
				NUMBERS(setting), value, err);
}

int database__set(struct database *database, enum history_setting setting, int64_t value,
		  struct error *err)
{
	return database__run(database,
			     "INSERT INTO settings VALUES (?1, ?2) "
			     "ON CONFLICT (id) DO UPDATE SET value = ?2 WHERE value != ?2",
			     NUMBERS(setting, value), err);
}

int database__size(struct database *database, uint64_t *size, struct error *err)
{
	return database__number(database,
				"SELECT (page_count - freelist_count) * page_size"
				" FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
				NO_NUMBERS, (int64_t *)size, err);
}

int database__check(struct database *database, bool all, struct error *err)
{
	autoreset sqlite3_stmt *query = database__query(
		database, all ? "PRAGMA integrity_check(1)" : "PRAGMA integrity_check(parts)",
		NO_NUMBERS, err);
	int ret = database__step(database, query, err);
	const char *verdict = ret > 0 ? (const char *)sqlite3_column_text(query, 0) : NULL;

	if (!verdict || !strcmp(verdict, "ok"))
		return MIN(ret, 0);
	return database__damaged(database, "its pages do not agree", err);
}

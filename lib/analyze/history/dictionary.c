// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/history/dictionary.h"

#include "analyze/history/packing.h"
#include "base/hash.h"

/* The leaf and its caller. */
#define NEAR_FRAMES 2

struct cached_entry {
	UT_hash_handle by_id, by_data;
	uint32_t id;
	size_t size;
	char data[];
};

#define STATEMENTS(table)                                                   \
	{                                                                   \
		"SELECT id FROM " table " WHERE hash = ? AND data = ?",     \
			"INSERT INTO " table " (hash, data) VALUES (?, ?)", \
			"SELECT hash, data FROM " table " WHERE id = ?"     \
	}

static const struct {
	const char *find, *insert, *get;
} statements[NR_ENTRY_KINDS] = { STATEMENTS("texts"), STATEMENTS("functions"),
				 STATEMENTS("paths") };

/* Short, since it is stored twice. The data decides. */
static int32_t hash_of(const void *data, size_t size)
{
	return (int32_t)packing__checksum(data, size);
}

static struct cached_entry *cache(struct dictionary *dictionary, enum entry_kind kind, uint32_t id,
				  const void *data, size_t size, unsigned int hash)
{
	struct cached_entry *entry = malloc(sizeof(*entry) + size + 1);

	if (!entry)
		return NULL;
	entry->id = id;
	entry->size = size;
	*(char *)mempcpy(entry->data, data, size) = '\0';
	HASH_ADD_BYHASHVALUE(by_id, dictionary->by_id[kind], id, sizeof(id), id, entry);
	HASH_ADD_KEYPTR_BYHASHVALUE(by_data, dictionary->by_data[kind], entry->data, size, hash,
				    entry);
	dictionary->cached_bytes += sizeof(*entry) + size;
	return entry;
}

int dictionary__add(struct dictionary *dictionary, enum entry_kind kind, const void *data,
		    size_t size, uint32_t *id, struct error *err)
{
	struct database *database = dictionary->database;
	int32_t hash = hash_of(data, size);
	struct cached_entry *entry;
	int64_t row;
	int ret;

	HASH_FIND_BYHASHVALUE(by_data, dictionary->by_data[kind], data, size, (unsigned int)hash,
			      entry);
	if (!entry) {
		ret = database__with_blob(database, statements[kind].find, NUMBERS(hash), data, size, &row, err) ?:
			      database__with_blob(database, statements[kind].insert, NUMBERS(hash),
						  data, size, &row, err);
		if (ret < 0)
			return ret;
		if (row < 1 || row > UINT32_MAX)
			return database__damaged(database, "its dictionary has run out of ids",
						 err);
		entry = cache(dictionary, kind, row, data, size, hash);
		if (!entry)
			return error__oom(err);
	}
	*id = entry->id;
	return 0;
}

int dictionary__add_buf(struct dictionary *dictionary, enum entry_kind kind, const struct buf *data,
			uint32_t *id, struct error *err)
{
	return data->failed ? error__oom(err) :
			      dictionary__add(dictionary, kind, data->data, data->size, id, err);
}

static struct cached_entry *load(struct dictionary *dictionary, enum entry_kind kind, uint32_t id,
				 struct error *err)
{
	struct database *database = dictionary->database;
	autoreset sqlite3_stmt *query =
		database__query(database, statements[kind].get, NUMBERS(id), err);
	int ret = database__step(database, query, err);
	const void *data = ret > 0 ? sqlite3_column_blob(query, 1) : NULL;
	size_t size = data ? sqlite3_column_bytes(query, 1) : 0;
	struct cached_entry *entry = NULL;

	if (ret < 0)
		return NULL;
	if (!data || hash_of(data, size) != sqlite3_column_int64(query, 0))
		database__damaged(database, "a name or a stack is missing or changed", err);
	else if (!(entry = cache(dictionary, kind, id, data, size, sqlite3_column_int(query, 0))))
		error__oom(err);
	return entry;
}

int dictionary__get(struct dictionary *dictionary, enum entry_kind kind, uint32_t id,
		    const char **data, size_t *size, struct error *err)
{
	struct cached_entry *entry;

	HASH_FIND_BYHASHVALUE(by_id, dictionary->by_id[kind], &id, sizeof(id), id, entry);
	entry = entry ?: load(dictionary, kind, id, err);
	*data = entry ? entry->data : "";
	*size = entry ? entry->size : 0;
	return entry ? 0 : -err->code;
}

void dictionary__forget(struct dictionary *dictionary)
{
	for (size_t kind = 0; kind < NR_ENTRY_KINDS; kind++) {
		struct cached_entry *entry = dictionary->by_id[kind];

		HASH_CLEAR(by_data, dictionary->by_data[kind]);
		HASH_CLEAR(by_id, dictionary->by_id[kind]);
		while (entry)
			free(TAKE(entry, entry->by_id.next));
	}
	dictionary->cached_bytes = 0;
}

void stored_function__add_binary(const struct stored_function *function, struct buf *out)
{
	buf__add(out, function->binary, strlen(function->binary) + !!function->place);
	if (function->place)
		buf__add(out, function->place, strlen(function->place));
}

void stored_function__set_binary(struct stored_function *function, const char *text, size_t size)
{
	function->binary = text;
	function->place = strlen(text) < size ? text + strlen(text) + 1 : NULL;
}

int dictionary__add_function(struct dictionary *dictionary, const struct stored_function *function,
			     uint32_t *id, struct error *err)
{
	autobuf struct buf data = { 0 };

	buf__add(&data, &function->kind, 1);
	buf__add(&data, function->name, strlen(function->name) + 1);
	stored_function__add_binary(function, &data);
	return dictionary__add_buf(dictionary, ENTRY_FUNCTION, &data, id, err);
}

bool stored_function__decode(struct stored_function *function, const char *data, size_t size)
{
	const char *end = size ? memchr(data + 1, '\0', size - 1) : NULL;

	if (!end)
		return false;
	*function = (struct stored_function){ data[0], .name = data + 1 };
	stored_function__set_binary(function, end + 1, data + size - (end + 1));
	return true;
}

int dictionary__function(struct dictionary *dictionary, uint32_t id,
			 struct stored_function *function, struct error *err)
{
	const char *data;
	size_t size;

	*function = (struct stored_function){ .name = "", .binary = "" };
	if (dictionary__get(dictionary, ENTRY_FUNCTION, id, &data, &size, err))
		return -err->code;
	if (!stored_function__decode(function, data, size))
		return database__damaged(dictionary->database, "a function has no binary", err);
	return 0;
}

void path__from_stack(const uint32_t *frames, size_t depth, uint32_t *steps)
{
	for (size_t i = 0; i < depth; i++)
		steps[i] = frames[i < NEAR_FRAMES ? i : depth - 1 - (i - NEAR_FRAMES)];
	steps[depth] = PATH_END;
}

size_t path__to_stack(const uint32_t *steps, size_t length, uint32_t *frames)
{
	bool whole = path__is_whole(steps, length);
	size_t known = length - whole, depth;

	for (depth = 0; depth < MIN(known, NEAR_FRAMES); depth++)
		frames[depth] = steps[depth];
	if (!whole)
		frames[depth++] = FOLDED_FUNCTION;
	for (size_t i = known; i > NEAR_FRAMES; i--)
		frames[depth++] = steps[i - 1];
	return depth;
}

int path__decode(const void *data, size_t size, struct buf *out, size_t *length)
{
	uint32_t *steps = buf__reserve(out, (size + 1) * sizeof(*steps)), step = 0;
	unsigned int shift = 0;
	size_t count = 0;

	if (!steps)
		return -ENOMEM;
	for (const uint8_t *at = data; size--; at++) {
		if (shift > 28 || (count && steps[count - 1] == PATH_END))
			return -EBADMSG;
		step |= (uint32_t)(*at & 0x7f) << shift;
		shift = *at & 0x80 ? shift + 7 : 0;
		if (!shift)
			steps[count++] = TAKE(step, 0);
	}
	if (shift || count < 2 || count > MAX_PATH_LENGTH)
		return -EBADMSG;
	out->size += count * sizeof(*steps);
	*length = count;
	return 0;
}

int dictionary__add_path(struct dictionary *dictionary, const uint32_t *steps, size_t length,
			 uint32_t *id, struct error *err)
{
	autobuf struct buf data = { 0 };

	for (size_t i = 0; i < length; i++)
		buf__add_varint(&data, steps[i]);
	return dictionary__add_buf(dictionary, ENTRY_PATH, &data, id, err);
}

int dictionary__path(struct dictionary *dictionary, uint32_t id, struct buf *out, size_t *length,
		     struct error *err)
{
	const char *data;
	size_t size;

	*length = 0;
	return dictionary__get(dictionary, ENTRY_PATH, id, &data, &size, err) ?:
		       database__explain(dictionary->database,
					 path__decode(data, size, out, length), err);
}

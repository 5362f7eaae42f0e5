// SPDX-License-Identifier: GPL-2.0-only
#include "record/recorder/stages/unwind_tables.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/io.h"
#include "code/binaries/copier.h"
#include "record/recorder/stages/table_process.h"

/* Two, so that a binary which takes long holds up no other. */
#define NR_FETCHERS 2
#define MAX_FETCHING 256
#define CLOSE_PATIENCE (2 * SEC)
#define SWEEP_INTERVAL SEC
/* Above this many bytes, a table that has not been used for so long is dropped. */
#define IDLE_BYTES ((uint64_t)4 << 20)
#define IDLE_TIME (60 * SEC)
/* The same above this many binaries, most of which will then have run just once. */
#define CROWD 512
#define CROWDED_IDLE_TIME (10 * SEC)
#define MAX_BYTES ((uint64_t)256 << 20)
/* A file that could not be opened may be reached through another process. */
#define RETRY_INTERVAL (5 * SEC)
#define MAX_NOTICES 32

/* A build-id; or else the dso, for as long as anything maps it. */
struct table_key {
	struct dso *dso;
	struct build_id id;
	uint8_t unused[3];
};

struct table_slot {
	UT_hash_handle hh;
	struct table_key key;
	enum unwind_code code;
	struct unwind_table *table;
	uint64_t asked_at, used_at;
	bool worth_retrying, noticed;
};

/* The drain thread fills in the first part, and a fetcher the second. */
struct table_request {
	struct work work;
	struct unwind_tables *tables;
	struct table_slot *slot;
	struct mapping mapping;
	struct binary_key binary;

	struct table_request *next_done;
	struct unwind_table *table;
	bool cached;
	struct error err;
	char path[];
};

struct unwind_tables {
	const struct stage_context *context;
	struct room room;
	struct work_queue fetchers[NR_FETCHERS];
	_Atomic(struct table_request *) done;
	int news; /* an eventfd */

	struct table_slot *slots;
	size_t nr_fetching, nr_notices;
	uint64_t now, next_sweep;
	struct table_counts counts;
};

static bool is_vdso(const char *path)
{
	return !strcmp(path, "[vdso]");
}

/* Learns the build-id if the mapping has none, and otherwise insists on it. */
static int check_build_id(void *context, int fd)
{
	struct table_request *request = context;
	struct build_id *wanted = &request->binary.id, found;
	int ret = saver__build_id(request->tables->context->saver, fd, &found);

	if (!ret && !wanted->size)
		*wanted = found;
	return ret ?: memcmp(wanted, &found, sizeof(found)) ? -ESTALE : 0;
}

static bool has_entry(const struct table_request *request)
{
	return request->binary.debug_dir && request->binary.id.size;
}

static int open_binary(struct table_request *request)
{
	char path[PATH_MAX];
	int fd, saved;

	if (is_vdso(request->path))
		return vdso__open();
	fd = mapped_file__open(request->work.tid, &request->mapping, check_build_id, request);
	if (fd >= 0 || !has_entry(request))
		return fd;
	saved = open(binaries__path(&request->binary, path), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return saved < 0 ? fd : saved;
}

/*
 * On the disk a table lies beside its saved binary, so sessions share it, total-size counts it, and
 * it goes when the binary does. Its checksum follows it, and stands in for a sync.
 */
static bool read_cached(struct table_request *request)
{
	autobuf struct buf file = { 0 };
	char path[PATH_MAX];
	uint64_t sum;
	size_t size;

	if (!has_entry(request) ||
	    io__read_plain_file(layout__entry_path(&request->binary, ENTRY_UNWIND, path),
				UNWIND_TABLE_MAX_SIZE + sizeof(sum), &file) ||
	    file.size < sizeof(sum))
		return false;
	size = file.size - sizeof(sum);
	memcpy(&sum, file.data + size, sizeof(sum));
	if (sum == XXH64(file.data, size, 0))
		unwind_table__adopt(TAKE_PTR(file.data), size, &request->table);
	request->cached = request->table;
	return request->cached;
}

/* If this fails, as without room, the next session makes the table again. */
static void write_cached(const struct binary_key *key, const struct unwind_table *table,
			 struct room *room)
{
	autodraft struct binary_draft draft = { .fd = -1 };
	uint64_t sum = XXH64(table->block, table->size, 0);
	char path[PATH_MAX];
	struct leases own;
	int ret;

	if (room__claim(room, table->size, table->size))
		return;
	/* No sample may have reached the saver yet, and a draft with no lease would be swept. */
	leases__init(&own, key->debug_dir);
	leases__take(&own, &key->id, 0);
	ret = io__make_directory(layout__entry_path(key, "", path));
	ret = ret ?: binaries__begin(key, &draft);
	ret = ret ?: io__write(draft.fd, table->block, table->size);
	ret = ret ?: io__write(draft.fd, &sum, sizeof(sum));
	if (!ret && !rename(draft.temporary, layout__entry_path(key, ENTRY_UNWIND, path)))
		close_fd(&draft.fd);
	leases__release(&own);
}

static void find_or_make(struct table_request *request)
{
	bool had_id = request->binary.id.size;
	autoclose int fd = -1;

	if (read_cached(request))
		return;
	fd = open_binary(request);
	if (fd == -ESTALE)
		error__set(&request->err, ESTALE, "it has been replaced");
	else if (fd == -ENOENT)
		error__set(&request->err, ENOENT, "it was gone before it could be opened");
	else if (fd < 0)
		error__errno(&request->err, -fd, "cannot open it");
	if (fd < 0 || (!had_id && read_cached(request)) ||
	    table_process__make(fd, &request->table, &request->err))
		return;
	/* A flight recorder writes nothing. */
	if (has_entry(request) && !request->tables->context->options->overwrite)
		write_cached(&request->binary, request->table, &request->tables->room);
}

static void fetch(struct work *work)
{
	struct table_request *request = (struct table_request *)work;
	struct unwind_tables *tables = request->tables;

	find_or_make(request);
	request->next_done = tables->done;
	while (!atomic_compare_exchange_weak(&tables->done, &request->next_done, request))
		;
	eventfd_write(tables->news, 1);
}

static void ask(struct unwind_tables *tables, struct table_slot *slot, const struct thread *thread,
		const struct map *map)
{
	const struct dso *dso = map->dso;
	struct work_queue *fetcher = tables->fetchers;
	struct table_request *request = NULL;

	slot->asked_at = tables->now;
	if (tables->nr_fetching < MAX_FETCHING)
		request = malloc(sizeof(*request) + strlen(dso->path) + 1);
	slot->code = request ? CODE_PENDING : CODE_UNREADABLE;
	slot->worth_retrying = !request;
	if (!request)
		return;
	for (struct work_queue *f = fetcher + 1; f < tables->fetchers + NR_FETCHERS; f++)
		if (f->pending < fetcher->pending)
			fetcher = f;
	*request = (struct table_request){
		.work = { .run = fetch, .tid = thread->tid, .path = request->path },
		.tables = tables,
		.slot = slot,
		.mapping = { map->start, map->end, .identity = dso->identity, .path = request->path,
			     .parents = thread->process->parents },
		.binary = { tables->context->debug_dir, BINARY_USER, slot->key.id },
	};
	memcpy(request->path, dso->path, strlen(dso->path) + 1);
	tables->nr_fetching++;
	work_queue__add(fetcher, &request->work);
}

enum unwind_code unwind_tables__find(struct unwind_tables *tables, const struct thread *thread,
				     const struct map *map, const struct unwind_table **table,
				     uint64_t *asked_at)
{
	struct dso *dso = map->dso;
	bool has_id = dso->build_id.size && !build_id__equal(&dso->build_id, &unchecked_id);
	struct table_key key;
	struct table_slot *slot;

	if (dso->generated || (dso->path[0] == '/' ? dso->path[1] == '/' : !is_vdso(dso->path)))
		return CODE_GENERATED;
	memset(&key, 0, sizeof(key));
	if (has_id)
		key.id = dso->build_id;
	else
		key.dso = dso;
	/* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it has no padding */
	HASH_FIND(hh, tables->slots, &key, sizeof(key), slot);
	if (!slot) {
		slot = calloc(1, sizeof(*slot));
		if (!slot)
			return CODE_UNREADABLE;
		slot->key = key;
		HASH_ADD(hh, tables->slots, key, sizeof(key), slot);
		if (key.dso)
			dso__get(dso);
		ask(tables, slot, thread, map);
	} else if (slot->worth_retrying && tables->now > slot->asked_at + RETRY_INTERVAL) {
		ask(tables, slot, thread, map);
	}
	slot->used_at = tables->now;
	*table = slot->table;
	*asked_at = slot->asked_at;
	return slot->code;
}

static void drop(struct unwind_tables *tables, struct table_slot *slot)
{
	HASH_DEL(tables->slots, slot);
	tables->counts.bytes -= slot->table ? slot->table->size : 0;
	unwind_table__free(slot->table);
	if (slot->key.dso)
		dso__put(slot->key.dso);
	free(slot);
}

static void notice(struct unwind_tables *tables, const struct table_request *request,
		   const char *problem)
{
	if (TAKE(request->slot->noticed, true) || tables->nr_notices++ >= MAX_NOTICES)
		return;
	capture__notice(tables->context->capture, "stacks are cut in %.200s: %.200s%s",
			request->path, problem,
			tables->nr_notices == MAX_NOTICES ?
				"; further such binaries are only counted" :
				"");
}

static void take_in(struct unwind_tables *tables, struct table_request *request)
{
	struct table_slot *slot = request->slot;
	int error = request->err.code;

	tables->nr_fetching--;
	if (request->table && tables->counts.bytes + request->table->size > MAX_BYTES) {
		unwind_table__free(TAKE_PTR(request->table));
		error = -error__set(&request->err, ENOMEM,
				    "the session has %ju MiB of unwind tables in use",
				    (uintmax_t)MAX_BYTES >> 20);
	}
	slot->table = request->table;
	if (slot->table) {
		slot->code = CODE_TABLE;
		tables->counts.bytes += slot->table->size;
		++*(request->cached ? &tables->counts.cached : &tables->counts.made);
		if (slot->table->header.nr_broken)
			notice(tables, request, "some of its unwind rules are broken");
	} else if (error == ENOEXEC || unwind__is_shared_memory(request->path)) {
		slot->code = CODE_GENERATED;
	} else {
		slot->code = CODE_UNREADABLE;
		slot->worth_retrying = error != EBADMSG && error != EFBIG && error != ECHILD;
		tables->counts.failed += !slot->noticed;
		notice(tables, request, request->err.cause);
	}
	free(request);
}

static void sweep(struct unwind_tables *tables)
{
	struct table_slot *slot, *next;

	HASH_ITER(hh, tables->slots, slot, next) {
		uint64_t idle = tables->now - slot->used_at;
		bool is_idle =
			(slot->table && tables->counts.bytes > IDLE_BYTES && idle > IDLE_TIME) ||
			(HASH_COUNT(tables->slots) > CROWD && idle > CROWDED_IDLE_TIME);

		if (slot->code != CODE_PENDING &&
		    ((slot->key.dso && slot->key.dso->references == 1) || is_idle))
			drop(tables, slot);
	}
}

void unwind_tables__update(struct unwind_tables *tables, uint64_t now)
{
	struct table_request *request, *next;
	eventfd_t count;

	tables->now = now;
	if (tables->nr_fetching) {
		eventfd_read(tables->news, &count);
		for (request = atomic_exchange(&tables->done, NULL); request; request = next) {
			next = request->next_done;
			take_in(tables, request);
		}
	}
	if (now >= tables->next_sweep) {
		tables->next_sweep = now + SWEEP_INTERVAL;
		sweep(tables);
	}
}

int unwind_tables__fd(const struct unwind_tables *tables)
{
	return tables->nr_fetching ? tables->news : -1;
}

const struct table_counts *unwind_tables__counts(const struct unwind_tables *tables)
{
	return &tables->counts;
}

int unwind_tables__open(struct unwind_tables **opened, const struct stage_context *context,
			struct error *err)
{
	struct unwind_tables *tables = calloc(1, sizeof(*tables));
	int ret;

	if (!tables)
		return error__oom(err);
	tables->context = context;
	tables->room =
		(struct room){ .debug_dir = context->debug_dir, .free_floor = context->free_floor };
	tables->news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	ret = tables->news < 0 ? -errno : helper__start(&table_process);
	for (struct work_queue *f = tables->fetchers; f < tables->fetchers + NR_FETCHERS; f++)
		ret = ret ?: work_queue__start(f, mapped_file__mount);
	if (ret) {
		unwind_tables__close(tables);
		return error__errno(err, -ret, "cannot start the making of unwind tables");
	}
	*opened = tables;
	return 0;
}

void unwind_tables__close(struct unwind_tables *tables)
{
	if (!tables)
		return;
	/* A thread that hangs still uses all of it, and the process is about to end. */
	for (struct work_queue *f = tables->fetchers; f < tables->fetchers + NR_FETCHERS; f++)
		if (!work_queue__wait(f, CLOSE_PATIENCE))
			return;
	for (struct work_queue *f = tables->fetchers; f < tables->fetchers + NR_FETCHERS; f++)
		work_queue__stop(f);
	tables->nr_notices = MAX_NOTICES;
	unwind_tables__update(tables, tables->now);
	while (tables->slots)
		drop(tables, tables->slots);
	helper__stop(&table_process);
	close_fd(&tables->news);
	free(tables);
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * Deletes from .debug what no recording needs. The headers of the sealed files are the truth, but
 * there can be thousands. So each entry's witness, the newest file found to need it, is noted,
 * and headers are read only for an entry that has lost its witness.
 */
#include <fcntl.h>
#include <sys/file.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "code/binaries/layout.h"
#include "store/needs.h"

struct search {
	const struct inventory *inventory;
	size_t nr_undecided;
	const char *path; /* of the recording that is being read */
};

/* The notes are an id and a path in turn, each ended by a NUL. */
static void load_witnesses(const struct inventory *inventory, struct buf *notes)
{
	const char *id = NULL;

	io__read_file(inventory->debug, WITNESSES_FILE, 64 << 20, notes);
	for_each_text(text, notes) {
		struct inventory_entry *entry = id ? inventory__find(inventory, id) : NULL;

		if (entry && !faccessat(inventory->recordings, text, F_OK, 0))
			entry->witness = text;
		id = id ? NULL : text;
	}
}

/* They are only a cache, so they need neither a sync nor a check. */
static void save_witnesses(const struct inventory *inventory)
{
	autoclose int fd = openat(inventory->debug, WITNESSES_FILE,
				  O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0640);
	autobuf struct buf notes = { 0 };

	for_each_entry(entry, inventory)
	{
		if (entry->witness) {
			buf__add(&notes, entry->id, strlen(entry->id) + 1);
			buf__add(&notes, entry->witness, strlen(entry->witness) + 1);
		}
	}
	io__write(fd, notes.data, notes.size);
}

static bool is_undecided(const struct inventory_entry *entry)
{
	return !entry->witness && !entry->in_use;
}

static void note_witness(void *context, struct inventory_entry *entry)
{
	struct search *search = context;

	search->nr_undecided -= is_undecided(entry);
	entry->witness = entry->witness ?: search->path;
}

static int newest_first(const void *a, const void *b)
{
	return strcmp(strrchr(*(char *const *)b, '/'), strrchr(*(char *const *)a, '/'));
}

static int consult(struct search *search, const struct buf *paths)
{
	autofree char **sorted = NULL;
	size_t count = 0;
	int ret = 0;

	for_each_text(path, paths) {
		if (!ARRAY_APPEND(sorted, count))
			return -ENOMEM;
		sorted[count - 1] = path;
	}
	if (sorted)
		qsort(sorted, count, sizeof(*sorted), newest_first);
	for (size_t i = 0; !ret && i < count && search->nr_undecided; i++) {
		search->path = sorted[i];
		ret = needs__visit(search->inventory, sorted[i], note_witness, search);
	}
	return ret;
}

static int collect(const char *debug_dir, uint64_t grace)
{
	autobuf struct buf notes = { 0 }, sealed = { 0 }, open = { 0 };
	autoinventory struct inventory inventory = { 0 };
	struct search search = { .inventory = &inventory };
	int ret = inventory__take(&inventory, debug_dir, grace);

	if (ret || !inventory.nr_entries)
		return ret;
	if (TEMP_FAILURE_RETRY(flock(inventory.debug, LOCK_EX)))
		return -errno;
	load_witnesses(&inventory, &notes);
	for_each_entry(entry, &inventory) search.nr_undecided += is_undecided(entry);
	if (!search.nr_undecided)
		return 0;
	/* Open files cost the most, and matter only if their writer has died with its leases. */
	ret = needs__list_recordings(&inventory, &sealed, &open);
	ret = ret ?: consult(&search, &sealed);
	ret = ret ?: consult(&search, &open);
	for_each_entry(entry, &inventory) if (!ret && is_undecided(entry))
		inventory__remove(&inventory, entry);
	save_witnesses(&inventory);
	return ret;
}

int binaries__collect(const char *debug_dir, uint64_t grace)
{
	int ret = -ENOENT;

	/* An open file that has gone was sealed under a name that the listing may lack. */
	for (int tries = 0; ret == -ENOENT && tries < 3; tries++)
		ret = collect(debug_dir, grace);
	return ret;
}

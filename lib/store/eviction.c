// SPDX-License-Identifier: GPL-2.0-only
/*
 * Takes files in order until enough would be free. The last may free far more than was missing,
 * so it then goes back, and spares each file for which there is room after all.
 */
#include "store/eviction.h"

#include "base/cleanup.h"
#include "base/compare.h"
#include "base/io.h"
#include "store/needs.h"
#include "store/unnamed_builds.h"

/* What would be left if the chosen files went. */
struct trial {
	struct inventory inventory;
	uint64_t bytes;
};

/* Uploaded first, then the oldest. */
static int victim_order(const void *a, const void *b)
{
	const struct eviction_candidate *x = a, *y = b;

	if (x->unsent != y->unsent)
		return x->unsent - y->unsent;
	return COMPARE(x->sealed, y->sealed) ?: names__compare(&x->file.name, &y->file.name);
}

static void add_user(void *context, struct inventory_entry *entry)
{
	struct trial *trial = context;

	if (!entry->users++)
		trial->bytes += entry->size;
}

static void drop_user(void *context, struct inventory_entry *entry)
{
	struct trial *trial = context;

	if (entry->users && !--entry->users)
		trial->bytes -= MIN(entry->size, trial->bytes);
}

static int count_users(struct trial *trial)
{
	autobuf struct buf paths = { 0 };
	int ret;

	if (!trial->inventory.nr_entries)
		return 0;
	unnamed_builds__spare(&trial->inventory);
	for_each_entry(entry, &trial->inventory) {
		entry->size = inventory__measure(&trial->inventory, entry);
		entry->users = entry->in_use;
		trial->bytes -= entry->in_use ? 0 : MIN(entry->size, trial->bytes);
	}
	ret = needs__list_recordings(&trial->inventory, &paths);
	/* A file that cannot be read just now makes the choice less exact, and no more. */
	for_each_text(path, &paths)
		needs__visit(&trial->inventory, path, add_user, trial);
	return ret;
}

static void set_chosen(struct trial *trial, struct eviction_candidate *each, bool chosen)
{
	const char *path = PATH_IN(each->session->name, NAME_TEXT(&each->file.name));

	each->chosen = chosen;
	if (chosen)
		trial->bytes -= MIN(each->file.size, trial->bytes);
	else
		trial->bytes += each->file.size;
	if (trial->inventory.nr_entries)
		needs__visit(&trial->inventory, path, chosen ? drop_user : add_user, trial);
}

static int choose(const struct sweep_plan *plan, struct trial *trial,
		  struct eviction_candidate *candidates, size_t count)
{
	autofree bool *cut = calloc(plan->nr_sessions, sizeof(*cut));
	uint64_t total = plan->total_size;
	/* A little room, so that the very next file does not call for another pass. */
	uint64_t goal = total - total / 100;
	bool last_frees_binary = false;
	size_t taken = 0;

	if (!cut)
		return -ENOMEM;
	if (trial->bytes <= total)
		return 0;
	while (taken < count && trial->bytes > goal) {
		struct eviction_candidate *each = &candidates[taken++];
		uint64_t before = trial->bytes;

		set_chosen(trial, each, true);
		last_frees_binary = trial->bytes <= goal && before - trial->bytes > each->file.size;
	}
	/* If no deletion can meet the total, history is not given up, but held to it by itself. */
	if (trial->bytes > goal)
		goal = trial->bytes > total ? trial->bytes + goal : total;

	/* A session's history gets a hole only for a file that took a binary with it. */
	while (taken--) {
		struct eviction_candidate *each = &candidates[taken];

		if (cut[each->session - plan->sessions])
			continue;
		set_chosen(trial, each, false);
		if (trial->bytes <= goal)
			continue;
		set_chosen(trial, each, true);
		cut[each->session - plan->sessions] = !last_frees_binary;
	}
	return 0;
}

int eviction__choose(const struct sweep_plan *plan, uint64_t bytes,
		     struct eviction_candidate *candidates, size_t count)
{
	struct trial trial = { .bytes = bytes };
	int ret = inventory__take(&trial.inventory, plan->debug_dir);

	qsort(candidates, count, sizeof(*candidates), victim_order);
	/* A .debug that cannot be read frees nothing, and must not lift the limit. */
	if (ret || count_users(&trial)) {
		trial.inventory.nr_entries = 0;
		trial.bytes = bytes;
	}
	ret = choose(plan, &trial, candidates, count);
	inventory__release(&trial.inventory);
	return ret;
}

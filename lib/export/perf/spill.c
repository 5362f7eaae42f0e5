// SPDX-License-Identifier: GPL-2.0-only
/* Holds the export's entries in a nameless file, and merges its runs by time. */
#include <fcntl.h>

#include "base/io.h"
#include "export/perf/merge.h"

#define WRITE_SIZE (1 << 20)
#define READ_SIZE (64 << 10)
#define ENTRIES_BETWEEN_REPORTS 4096

/* /tmp is often held in memory. */
static int spill_error(int code, struct error *err)
{
	error__errno(err, code, "cannot keep the records in a temporary file in %s",
		     io__temporary_folder());
	return error__cure(err, "Set TMPDIR to a folder with room for the whole export.");
}

int spill__open(struct spill *spill, struct error *err)
{
	spill->fd = io__open_temporary();
	return spill->fd < 0 ? spill_error(-spill->fd, err) : 0;
}

static void chain__release(struct run_chain *chain)
{
	buf__release(&chain->window);
	numbers__clear(&chain->pids);
}

void spill__release(struct spill *spill)
{
	for (size_t i = 0; i < spill->nr_runs; i++)
		free(spill->runs[i].pids);
	for (size_t i = 0; i < spill->nr_chains; i++)
		chain__release(&spill->chains[i]);
	free(spill->runs);
	free(spill->chains);
	numbers__clear(&spill->chain_of_series);
	buf__release(&spill->unwritten);
	close_fd(&spill->fd);
}

static int flush(struct spill *spill, struct error *err)
{
	int ret = io__write(spill->fd, spill->unwritten.data, TAKE(spill->unwritten.size, 0));

	return ret ? spill_error(-ret, err) : 0;
}

struct merge_entry *spill__add(struct spill *spill, const struct merge_entry *entry,
			       struct error *err)
{
	size_t size = merge_entry__size(entry);
	struct merge_entry *added;

	if (spill->unwritten.size >= WRITE_SIZE && flush(spill, err))
		return NULL;
	added = buf__reserve(&spill->unwritten, size);
	if (!added) {
		error__oom(err);
		return NULL;
	}
	store_u64((uint8_t *)added + size - sizeof(uint64_t), 0);
	*added = *entry;
	spill->unwritten.size += size;
	spill->size += size;
	return added;
}

int spill__change(struct spill *spill, uint64_t offset, const void *data, size_t size,
		  struct error *err)
{
	uint64_t written = spill->size - spill->unwritten.size;
	int ret = offset < written ? io__pwrite(spill->fd, data, size, (off_t)offset) : 0;

	if (offset >= written)
		memcpy(spill->unwritten.data + (offset - written), data, size);
	return ret ? spill_error(-ret, err) : 0;
}

int spill__add_run(struct spill *spill, struct run *run, size_t series)
{
	uint64_t *known = numbers__get(&spill->chain_of_series, &series, sizeof(series));
	struct run *added = known ? ARRAY_APPEND(spill->runs, spill->nr_runs) : NULL;
	struct run_chain *chain;

	if (!added)
		return -ENOMEM;
	*added = TAKE(*run, (struct run){ 0 });
	chain = *known ? &spill->chains[*known - 1] : NULL;
	if (chain && spill->runs[chain->last_run].last <= added->first) {
		chain->last_run = spill->runs[chain->last_run].next = spill->nr_runs - 1;
		return 0;
	}
	chain = ARRAY_APPEND(spill->chains, spill->nr_chains);
	if (!chain)
		return -ENOMEM;
	chain->run = chain->last_run = spill->nr_runs - 1;
	chain->time = added->first;
	*known = spill->nr_chains;
	return 0;
}

/* Reads on in the chain's run until its window holds this many bytes. */
static int fill(struct spill *spill, struct run_chain *chain, size_t needed)
{
	struct run *run = &spill->runs[chain->run];
	struct buf *window = &chain->window;
	size_t held = window->size - chain->taken, more;
	void *room;

	if (held >= needed)
		return 0;
	if (held)
		memmove(window->data, window->data + chain->taken, held);
	window->size = held;
	chain->taken = 0;
	more = MIN(MAX(needed, READ_SIZE) - held, run->end - run->offset);
	room = buf__reserve(window, more);
	if (!room)
		return -ENOMEM;
	window->size += more;
	run->offset += more;
	return io__pread(spill->fd, room, more, run->offset - more);
}

static struct merge_entry *chain__entry(const struct run_chain *chain)
{
	return (struct merge_entry *)(chain->window.data + chain->taken);
}

static int compare_pids(const void *a, const void *b)
{
	return (*(const int32_t *)a > *(const int32_t *)b) -
	       (*(const int32_t *)a < *(const int32_t *)b);
}

static bool is_wanted(const struct run *run, const struct merge_entry *entry)
{
	if (entry->time > run->last)
		return false;
	return entry->owner < 0 || (run->nr_pids && bsearch(&entry->owner, run->pids, run->nr_pids,
							    sizeof(*run->pids), compare_pids));
}

/* Brings the chain to its next wanted entry, or to its end. */
static int advance_to_wanted(struct spill *spill, struct run_chain *chain)
{
	for (;;) {
		const struct run *run = &spill->runs[chain->run];
		struct merge_entry *entry;
		int ret;

		if (run->offset == run->end && chain->taken == chain->window.size) {
			chain->run = run->next;
			chain->done = !run->next;
			if (!chain->done)
				continue;
			chain__release(chain);
			return 0;
		}
		ret = fill(spill, chain, sizeof(*entry));
		ret = ret ?: fill(spill, chain, merge_entry__size(chain__entry(chain)));
		if (ret)
			return ret;
		entry = chain__entry(chain);
		if (is_wanted(run, entry)) {
			chain->time = entry->time = MAX(entry->time, run->first);
			return 0;
		}
		chain->taken += merge_entry__size(entry);
	}
}

static bool is_earlier(const struct run_chain *a, const struct run_chain *b)
{
	return a->time != b->time ? a->time < b->time : a < b;
}

static void sift_down(struct run_chain **heap, size_t count, size_t at)
{
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && is_earlier(heap[child + 1], heap[child]);
		if (!is_earlier(heap[child], heap[at]))
			return;
		heap[child] = TAKE(heap[at], heap[child]);
	}
}

int spill__play(struct spill *spill, const struct observer *observer, entry_visitor *visit,
		void *context, struct error *err)
{
	autofree struct run_chain **heap = calloc(spill->nr_chains + 1, sizeof(*heap));
	size_t count = spill->nr_chains;
	int ret = heap ? flush(spill, err) : error__oom(err);
	uint64_t done = 0;

	if (!heap)
		return ret;
	for (size_t i = 0; i < spill->nr_runs; i++)
		if (spill->runs[i].nr_pids)
			qsort(spill->runs[i].pids, spill->runs[i].nr_pids, sizeof(int32_t),
			      compare_pids);
	for (size_t i = count; i-- > 0;) {
		heap[i] = &spill->chains[i];
		sift_down(heap, count, i);
	}
	for (uint64_t turn = 0; !ret && count; turn++) {
		struct run_chain *chain = heap[0];

		/* A chain reads nothing before its first turn, so only those that overlap cost
		 * memory. */
		if (chain->window.size) {
			size_t size = merge_entry__size(chain__entry(chain));

			ret = visit(context, chain, chain__entry(chain), err);
			chain->taken += size;
			done += size;
		}
		if (!ret && (ret = advance_to_wanted(spill, chain)))
			return spill_error(-ret, err);
		if (chain->done)
			heap[0] = heap[--count];
		sift_down(heap, count, 0);
		if (!ret && turn % ENTRIES_BETWEEN_REPORTS == 0)
			ret = observer__progress(observer, "Writing", done, spill->size, err);
	}
	return ret;
}

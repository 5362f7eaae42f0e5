// SPDX-License-Identifier: GPL-2.0-only
/* Holds the export's entries in a nameless file, and merges its runs by time. */
#include <fcntl.h>

#include "base/io.h"
#include "export/perf/merge.h"

#define WRITE_SIZE (1 << 20)
#define READ_SIZE (64 << 10)
#define ENTRIES_BETWEEN_REPORTS 4096

/* /tmp is often held in memory. */
static const char *backlog_folder(void)
{
	const char *folder = getenv("TMPDIR");

	return folder && *folder ? folder : "/var/tmp";
}

static int backlog_error(int code, struct error *err)
{
	error__errno(err, code, "cannot keep the records in a temporary file in %s",
		     backlog_folder());
	return error__cure(err, "Set TMPDIR to a folder with room for the whole export.");
}

int backlog__open(struct backlog *backlog, struct error *err)
{
	backlog->fd = open(backlog_folder(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	return backlog->fd < 0 ? backlog_error(errno, err) : 0;
}

static void lane__release(struct lane *lane)
{
	buf__release(&lane->window);
	numbers__clear(&lane->pids);
}

void backlog__release(struct backlog *backlog)
{
	for (size_t i = 0; i < backlog->nr_runs; i++)
		free(backlog->runs[i].pids);
	for (size_t i = 0; i < backlog->nr_lanes; i++)
		lane__release(&backlog->lanes[i]);
	free(backlog->runs);
	free(backlog->lanes);
	numbers__clear(&backlog->lane_of_series);
	buf__release(&backlog->unwritten);
	close_fd(&backlog->fd);
}

static int flush(struct backlog *backlog, struct error *err)
{
	int ret = io__write(backlog->fd, backlog->unwritten.data, TAKE(backlog->unwritten.size, 0));

	return ret ? backlog_error(-ret, err) : 0;
}

struct entry *backlog__add(struct backlog *backlog, const struct entry *entry, struct error *err)
{
	size_t size = entry__size(entry);
	struct entry *added;

	if (backlog->unwritten.size >= WRITE_SIZE && flush(backlog, err))
		return NULL;
	added = buf__reserve(&backlog->unwritten, size);
	if (!added) {
		error__oom(err);
		return NULL;
	}
	store_u64((uint8_t *)added + size - sizeof(uint64_t), 0);
	*added = *entry;
	backlog->unwritten.size += size;
	backlog->size += size;
	return added;
}

int backlog__add_run(struct backlog *backlog, struct run *run, size_t series)
{
	uint64_t *known = numbers__get(&backlog->lane_of_series, &series, sizeof(series));
	struct run *added = known ? ARRAY_APPEND(backlog->runs, backlog->nr_runs) : NULL;
	struct lane *lane;

	if (!added)
		return -ENOMEM;
	*added = TAKE(*run, (struct run){ 0 });
	lane = *known ? &backlog->lanes[*known - 1] : NULL;
	if (lane && backlog->runs[lane->last_run].last <= added->first) {
		lane->last_run = backlog->runs[lane->last_run].next = backlog->nr_runs - 1;
		return 0;
	}
	lane = ARRAY_APPEND(backlog->lanes, backlog->nr_lanes);
	if (!lane)
		return -ENOMEM;
	lane->run = lane->last_run = backlog->nr_runs - 1;
	lane->time = added->first;
	*known = backlog->nr_lanes;
	return 0;
}

/* Reads on in the lane's run until its window holds this many bytes. */
static int fill(struct backlog *backlog, struct lane *lane, size_t needed)
{
	struct run *run = &backlog->runs[lane->run];
	struct buf *window = &lane->window;
	size_t held = window->size - lane->taken, more;
	void *room;

	if (held >= needed)
		return 0;
	if (held)
		memmove(window->data, window->data + lane->taken, held);
	window->size = held;
	lane->taken = 0;
	more = MIN(MAX(needed, READ_SIZE) - held, run->end - run->offset);
	room = buf__reserve(window, more);
	if (!room)
		return -ENOMEM;
	window->size += more;
	run->offset += more;
	return io__pread(backlog->fd, room, more, run->offset - more);
}

static struct entry *lane__entry(const struct lane *lane)
{
	return (struct entry *)(lane->window.data + lane->taken);
}

static int compare_pids(const void *a, const void *b)
{
	return (*(const int32_t *)a > *(const int32_t *)b) -
	       (*(const int32_t *)a < *(const int32_t *)b);
}

static bool is_wanted(const struct run *run, const struct entry *entry)
{
	if (entry->time > run->last)
		return false;
	return entry->owner < 0 || (run->nr_pids && bsearch(&entry->owner, run->pids, run->nr_pids,
							    sizeof(*run->pids), compare_pids));
}

/* Brings the lane to its next wanted entry, or to its end. */
static int settle(struct backlog *backlog, struct lane *lane)
{
	for (;;) {
		const struct run *run = &backlog->runs[lane->run];
		struct entry *entry;
		int ret;

		if (run->offset == run->end && lane->taken == lane->window.size) {
			lane->run = run->next;
			lane->done = !run->next;
			if (!lane->done)
				continue;
			lane__release(lane);
			return 0;
		}
		ret = fill(backlog, lane, sizeof(*entry));
		ret = ret ?: fill(backlog, lane, entry__size(lane__entry(lane)));
		if (ret)
			return ret;
		entry = lane__entry(lane);
		if (is_wanted(run, entry)) {
			lane->time = entry->time = MAX(entry->time, run->first);
			return 0;
		}
		lane->taken += entry__size(entry);
	}
}

static bool is_earlier(const struct lane *a, const struct lane *b)
{
	return a->time != b->time ? a->time < b->time : a < b;
}

static void sift_down(struct lane **heap, size_t count, size_t at)
{
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && is_earlier(heap[child + 1], heap[child]);
		if (!is_earlier(heap[child], heap[at]))
			return;
		heap[child] = TAKE(heap[at], heap[child]);
	}
}

int backlog__play(struct backlog *backlog, const struct observer *observer, entry_visitor *visit,
		  void *context, struct error *err)
{
	autofree struct lane **heap = calloc(backlog->nr_lanes + 1, sizeof(*heap));
	size_t count = backlog->nr_lanes;
	int ret = heap ? flush(backlog, err) : error__oom(err);
	uint64_t done = 0;

	if (!heap)
		return ret;
	for (size_t i = 0; i < backlog->nr_runs; i++)
		if (backlog->runs[i].nr_pids)
			qsort(backlog->runs[i].pids, backlog->runs[i].nr_pids, sizeof(int32_t),
			      compare_pids);
	for (size_t i = count; i-- > 0;) {
		heap[i] = &backlog->lanes[i];
		sift_down(heap, count, i);
	}
	for (uint64_t turn = 0; !ret && count; turn++) {
		struct lane *lane = heap[0];

		/* A lane reads nothing before its first turn, so only those that overlap cost
		 * memory. */
		if (lane->window.size) {
			size_t size = entry__size(lane__entry(lane));

			ret = visit(context, lane, lane__entry(lane), err);
			lane->taken += size;
			done += size;
		}
		if (!ret && (ret = settle(backlog, lane)))
			return backlog_error(-ret, err);
		if (lane->done)
			heap[0] = heap[--count];
		sift_down(heap, count, 0);
		if (!ret && turn % ENTRIES_BETWEEN_REPORTS == 0)
			ret = observer__progress(observer, "Writing", done, backlog->size, err);
	}
	return ret;
}

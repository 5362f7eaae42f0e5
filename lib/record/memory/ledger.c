// SPDX-License-Identifier: GPL-2.0-only
#include "record/memory/ledger.h"

#include <math.h>
#include <utlist.h>

#include "perfdata/cursor.h"
#include "perfdata/memory_events.h"

/* Changes are gathered for this long. */
#define ROUND (250 * MSEC)
/* What a target held at its end is kept this long, by when its session has ended too. */
#define LEAVING_TIME (1500 * MSEC)
#define LARGEST_ORDER 20
#define LEAST_HUGE_ORDER 9

/* The fields of one of the tracepoints. */
struct hit {
	size_t which;
	uint64_t subject; /* a page's frame, or a pid */
	unsigned int order;
	pid_t task; /* that hit it, as the host numbers it */
};

struct ledger *ledger__new(struct stream *stream, const struct options *options, pid_t command)
{
	struct ledger *ledger = calloc(1, sizeof(*ledger));

	if (!ledger)
		return NULL;
	*ledger = (struct ledger){ stream,
				   options,
				   command,
				   .held = stream->events,
				   .grain = (uint64_t)getpagesize() << stream->plan->memory.shift,
				   .has_host_pids = proc__is_in_host_namespace("pid") };
	while (!ledger->held->planned->memory)
		ledger->held++;
	ledger->allocated = ledger->held + 1;
	return ledger;
}

void ledger__free(struct ledger *ledger)
{
	if (!ledger)
		return;
	holdings__release(&ledger->holdings);
	buf__release(&ledger->record);
	free(ledger);
}

static void add_raw(struct buf *out, const struct held_note *note)
{
	buf__add_u32(out, sizeof(*note));
	buf__add(out, note, sizeof(*note));
}

/* A sample of memory-held has a note. One with no chain at all has no address either. */
static int write_sample(struct ledger *ledger, pid_t pid, const struct holding *holding,
			uint64_t period, const struct held_note *note)
{
	struct stream_event *event = note ? ledger->held : ledger->allocated;
	bool has_stack = holding->owner;
	struct buf *rest = &ledger->record;
	struct sample_head head = { { PERF_RECORD_SAMPLE, has_stack ? PERF_RECORD_MISC_USER : 0,
				      0 },
				    .ip = has_stack && *holding->chain > 1 ? holding->chain[2] : 0,
				    .pid = pid,
				    .tid = (pid_t)holding->tid };

	rest->size = 0;
	if (has_stack)
		buf__add(rest, holding->chain, (1 + *holding->chain) * sizeof(*holding->chain));
	else
		buf__add_u64(rest, 0);
	if (note)
		add_raw(rest, note);
	if (event->stored.sample_type & PERF_SAMPLE_CGROUP)
		buf__add_u64(rest, holding->cgroup);
	head.header.size = sizeof(head) + rest->size;
	if (rest->failed)
		return -ENOMEM;
	return stream__write_sample(
		ledger->stream,
		&(struct stream_sample){ event, NULL, &head, event->stored.sample_type,
					 .cpu = &(uint64_t){ 0 }, .rest = (uint64_t *)rest->data,
					 .end = (uint64_t *)(rest->data + rest->size),
					 .period = period });
}

static int write_holding(struct ledger *ledger, struct holding *holding, enum ledger_part part)
{
	struct held_note note = {
		HELD_BY_STACK, holding->held * ledger->grain, { holding->held }, holding->number
	};
	pid_t pid = holding->owner->process.pid;

	ledger->allocated->stats.count += holding->allocated * ledger->grain;
	for (; holding->allocated; holding->allocated--)
		if (write_sample(ledger, pid, holding, ledger->grain, NULL))
			return -ENOMEM;
	if (TAKE(holding->written, holding->held) == holding->held &&
	    (part == LEDGER_CHANGES || !holding->held))
		return 0;
	return write_sample(ledger, pid, holding, part == LEDGER_CLOSING ? note.bytes : 0, &note);
}

static int write_owner(struct ledger *ledger, struct owner *owner, enum ledger_part part)
{
	struct holding *holding, *next;
	char comm[COMM_SIZE] = "";
	int ret = stream__announce_copy(ledger->stream, &owner->process);
	int64_t tid = -1;

	DL_FOREACH_SAFE(owner->holdings, holding, next) {
		if (!ret && (part != LEDGER_CHANGES || holding->allocated ||
			     holding->held != holding->written)) {
			if (TAKE(tid, holding->tid) != holding->tid ||
			    strcmp(comm, holding->comm) != 0)
				stream__announce_thread_of_copy(ledger->stream, &owner->process,
								(pid_t)tid, holding->comm);
			memcpy(comm, holding->comm, COMM_SIZE);
			ret = write_holding(ledger, holding, part);
		}
		if (!holding->held)
			holdings__remove(&ledger->holdings, holding);
	}
	return ret;
}

static void note_change(struct ledger *ledger, struct owner *owner)
{
	ledger->due = ledger->due ?: ledger->stream->time + ROUND;
	if (owner)
		owner->has_changed = true;
}

static void subtract(struct ledger *ledger, struct holding *holding, uint32_t pages)
{
	holding->held -= pages;
	ledger->nr_held -= pages;
	note_change(ledger, holding->owner);
}

/* Takes a share of its moved pages as freed, and gives how many. The rounding is fair over time. */
static uint32_t take_moved(struct ledger *ledger, struct holding *holding, double share)
{
	double pages = holding->moved * share + ledger->fraction;
	uint32_t whole = MIN((uint32_t)pages, holding->moved);

	ledger->fraction = pages - whole;
	holding->moved -= whole;
	ledger->nr_moved -= whole;
	return whole;
}

static void follow_losses(struct ledger *ledger)
{
	uint64_t lost = event_stats__lost(&ledger->held->stats);

	if (TAKE(ledger->losses_seen, lost) == lost)
		return;
	ledger->is_in_doubt = true;
	memset(ledger->movers, 0, sizeof(ledger->movers));
}

/* A page whose free was lost would look like a leak for ever, and it may be any. */
void ledger__give_up_doubt(struct ledger *ledger)
{
	if (!TAKE(ledger->is_in_doubt, false))
		return;
	holdings__forget_pages(&ledger->holdings);
	for (struct holding *each = ledger->holdings.by_stack; each; each = each->hh.next) {
		take_moved(ledger, each, 1);
		subtract(ledger, each, each->held - each->leaving);
	}
	ledger->explained = ledger->nr_held * ledger->grain;
	ledger->has_forgotten = true;
}

int ledger__write(struct ledger *ledger, enum ledger_part part)
{
	struct owner *owner, *next;
	int ret = 0;

	if (!ledger)
		return 0;
	follow_losses(ledger);
	if (part != LEDGER_CHANGES)
		ledger__give_up_doubt(ledger);
	DL_FOREACH_SAFE(ledger->holdings.owners, owner, next)
		if (!ret && (TAKE(owner->has_changed, false) || part != LEDGER_CHANGES))
			ret = write_owner(ledger, owner, part);
	ledger->due = 0;
	ledger->held->stats.count = ledger->nr_held * ledger->grain;
	return ret   ?:
		       write_sample(
			       ledger, -1, &(struct holding){ .tid = -1 }, 0,
			       &(struct held_note){
				       HELD_IN_ALL, ledger->explained, { ledger->figure }, 0 });
}

static bool read_hit(const struct ledger *ledger, const struct stream_sample *sample,
		     struct hit *hit)
{
	const struct memory_tracepoint *all = ledger->stream->plan->memory.tracepoints,
				       *known = all;
	struct cursor rest = { .at = (const uint8_t *)sample->rest,
			       .left = (sample->end - sample->rest) * sizeof(*sample->rest) };
	struct cursor raw;

	cursor__array(&rest, cursor__u64(&rest), sizeof(uint64_t));
	raw = cursor__part(&rest, cursor__u32(&rest));
	if (raw.left < 2 * sizeof(uint32_t))
		return false;
	while (known < all + NR_MEMORY_TRACEPOINTS - 1 && known->id != load_u16(raw.at))
		known++;
	*hit = (struct hit){ known - all, .task = (pid_t)load_u32(raw.at + sizeof(uint32_t)) };
	if (known->id != load_u16(raw.at) || known->order + sizeof(uint32_t) > raw.left ||
	    known->subject + (known->order ? sizeof(uint64_t) : sizeof(uint32_t)) > raw.left)
		return false;
	hit->subject = (known->order ? load_u64(raw.at + known->subject) :
				       load_u32(raw.at + known->subject));
	/* It is a byte in one of them. Both architectures put the low byte first. */
	hit->order = known->order ? raw.at[known->order] : 0;
	return hit->order <= LARGEST_ORDER;
}

/* The numbers of the sampled pages in a block, of which the filter has seen to it that there is
 * one. */
#define FOR_EACH_PAGE(page, hit, shift)                 \
	for (uint64_t page = (hit)->subject >> (shift); \
	     page <= ((hit)->subject + (1U << (hit)->order) - 1) >> (shift); page++)

static struct mover *get_mover(struct ledger *ledger, const struct hit *hit)
{
	struct mover *mover = &ledger->movers[(uint32_t)hit->task % NR_MOVERS];

	if (mover->task != hit->task)
		*mover = (struct mover){ .task = hit->task };
	return mover;
}

static struct mover *find_mover(struct ledger *ledger, const struct hit *hit)
{
	struct mover *mover = &ledger->movers[(uint32_t)hit->task % NR_MOVERS];

	return mover->task == hit->task && (mover->is_migrating || mover->is_collapsing) ? mover :
											   NULL;
}

/* A collapse takes its huge page before it begins. */
static void note_huge_page(struct ledger *ledger, const struct hit *hit)
{
	unsigned int shift = ledger->stream->plan->memory.shift;

	if (hit->order >= LEAST_HUGE_ORDER)
		*get_mover(ledger, hit) = (struct mover){
			hit->task, .order = hit->order, .heir = hit->subject >> shift,
			.heirs_end = ((hit->subject + (1U << hit->order) - 1) >> shift) + 1
		};
}

/* Gives a sampled page to a holding, or to none. */
static int give(struct ledger *ledger, uint64_t page, struct holding *holding)
{
	struct holding **place = holdings__page(&ledger->holdings, page, holding);

	if (!place)
		return holding ? -ENOMEM : 0;
	if (*place)
		subtract(ledger, *place, 1);
	*place = holding;
	if (holding) {
		holding->held++;
		ledger->nr_held++;
	}
	return 0;
}

int ledger__allocate(struct ledger *ledger, const struct stream_sample *sample)
{
	struct holding *holding;
	struct hit hit;

	if (stream__write_maps(ledger->stream))
		return -ENOMEM;
	/* What a migration takes is only a new place for an old page. */
	if (!read_hit(ledger, sample, &hit) || hit.which != PAGE_ALLOCATED ||
	    find_mover(ledger, &hit))
		return 0;
	note_huge_page(ledger, &hit);
	holding = holdings__get(&ledger->holdings, &ledger->stream->tasks, sample);
	if (!holding)
		return -ENOMEM;
	FOR_EACH_PAGE(page, &hit, ledger->stream->plan->memory.shift)
	{
		if (give(ledger, page, holding))
			return -ENOMEM;
		holding->allocated++;
	}
	note_change(ledger, holding->owner);
	return 0;
}

static bool is_named_target(const struct ledger *ledger, pid_t pid)
{
	const struct options *options = ledger->options;

	if (options->target == TARGET_COMMAND)
		return pid == ledger->command;
	for (size_t i = 0; i < options->nr_tasks; i++)
		if (options->tasks[i] == pid)
			return true;
	return false;
}

/*
 * By the kernel's version, a task gives up its pages before its EXIT record or after it. Or another
 * does that afterwards, which was reading about it in /proc, as we do.
 */
static bool is_ending(struct ledger *ledger, const struct owner *owner,
		      const struct stream_sample *sample)
{
	struct tasks *tasks = &ledger->stream->tasks;
	bool is_own = sample->head->pid == owner->process.pid;
	const struct thread *thread;

	if (!is_named_target(ledger, owner->process.pid))
		return false;
	thread = is_own ? tasks__find(tasks, sample->head->tid) : NULL;
	thread = thread ?: tasks__find(tasks, owner->process.pid);
	return (is_own && !*sample->rest) || !thread || thread->exit_time;
}

/*
 * The huge page's sampled pages go in turn to the holdings of the small ones. Those may be fewer,
 * so each has all that are left until the next comes.
 */
static int bequeath(struct ledger *ledger, struct mover *mover, struct holding *holding)
{
	for (uint64_t page = mover->heir; page < mover->heirs_end; page++) {
		struct holding **place = holdings__page(&ledger->holdings, page, false);

		if (!mover->has_bequeathed && place && *place)
			(*place)->allocated -= !!(*place)->allocated;
		if (give(ledger, page, holding))
			return -ENOMEM;
	}
	mover->heir++;
	mover->has_bequeathed = true;
	return 0;
}

static void free_page(struct ledger *ledger, struct holding *holding,
		      const struct stream_sample *sample)
{
	/* A stack's moved pages go at the pace of those that we can follow. */
	uint32_t followed = holding->held - holding->leaving - holding->moved;
	uint32_t pages = 1 + take_moved(ledger, holding, 1.0 / followed);

	if (holding->owner->is_victim || is_ending(ledger, holding->owner, sample)) {
		holding->owner->leaves_at = clock__now(CLOCK_MONOTONIC) + LEAVING_TIME;
		holding->leaving += pages;
		ledger->nr_leaving += pages;
	} else {
		subtract(ledger, holding, pages);
	}
}

static int take_back(struct ledger *ledger, const struct hit *hit,
		     const struct stream_sample *sample)
{
	struct mover *mover = hit->which == PAGE_FREED ? find_mover(ledger, hit) : NULL;
	bool has_heirs = mover && mover->is_collapsing && mover->order;

	/* A collapse that fails frees its huge page. */
	if (has_heirs && hit->order >= mover->order) {
		has_heirs = false;
		mover = NULL;
	}
	FOR_EACH_PAGE(page, hit, ledger->stream->plan->memory.shift)
	{
		struct holding **place = holdings__page(&ledger->holdings, page, false);
		struct holding *holding = place ? TAKE_PTR(*place) : NULL;

		if (has_heirs && bequeath(ledger, mover, holding))
			return -ENOMEM;
		if (!holding)
			continue;
		if (has_heirs || hit->which == PAGE_CACHED) {
			holding->allocated -= !has_heirs && holding->allocated;
			subtract(ledger, holding, 1);
		} else if (mover) {
			/* Its new place is not likely to be sampled. */
			holding->moved++;
			ledger->nr_moved++;
		} else {
			free_page(ledger, holding, sample);
		}
	}
	return 0;
}

void ledger__release_ended(struct ledger *ledger, uint64_t now)
{
	struct owner *owner =
		ledger->nr_leaving && !ledger->keeps_victims ? ledger->holdings.owners : NULL;

	follow_losses(ledger);
	for (; owner; owner = owner->next) {
		if (!owner->leaves_at || now < owner->leaves_at)
			continue;
		owner->leaves_at = 0;
		for (struct holding *each = owner->holdings; each; each = each->next) {
			ledger->nr_leaving -= each->leaving;
			subtract(ledger, each, TAKE(each->leaving, 0));
		}
	}
}

/* Moved pages go with their process, and as far as the level is surely over the kernel's figure. */
static void check_moved(struct ledger *ledger, uint64_t figure)
{
	double pages = (double)figure / (double)ledger->grain;
	double excess = (double)ledger->nr_held - pages;
	double share = excess > 4 * sqrt(pages) ? excess / (double)ledger->nr_moved : 0;

	for (struct holding *each = ledger->holdings.by_stack; each; each = each->hh.next) {
		const struct process *process;
		uint32_t freed;

		if (!each->moved)
			continue;
		HASH_FIND_INT(ledger->stream->tasks.processes, &each->owner->process.pid, process);
		freed = take_moved(ledger, each, process ? MIN(share, 1) : 1);
		if (freed)
			subtract(ledger, each, freed);
	}
}

/*
 * Most frees are of other tasks' pages. Had ours been lost, the level would have gained on the
 * figure, unless allocations were lost too. Either comparison may have been made during the loss.
 */
static void check_doubt(struct ledger *ledger, uint64_t figure)
{
	struct comparison now = { (int64_t)(figure - ledger->nr_held * ledger->grain),
				  event_stats__lost(&ledger->allocated->stats) };
	struct comparison *before = ledger->compared;
	int64_t noise = (int64_t)((4 + (uint64_t)sqrt((double)ledger->nr_held)) * ledger->grain);

	if (now.unexplained + noise < MAX(before[0].unexplained, before[1].unexplained) ||
	    now.lost != before[1].lost)
		ledger__give_up_doubt(ledger);
	ledger->is_in_doubt = false;
	now.unexplained = (int64_t)(figure - ledger->nr_held * ledger->grain);
	before[1] = before[0];
	before[0] = now;
}

void ledger__compare(struct ledger *ledger, uint64_t figure)
{
	uint64_t held;

	if (ledger->nr_moved)
		check_moved(ledger, figure);
	check_doubt(ledger, figure);
	held = ledger->nr_held * ledger->grain;
	if (TAKE(ledger->explained, held) != held ||
	    figure / ledger->grain != ledger->figure / ledger->grain)
		note_change(ledger, NULL);
	ledger->figure = figure;
}

/* The tracepoint numbers the victim as the host does, but it is often the task that has hit it. */
static int take_kill(struct ledger *ledger, const struct hit *hit, const struct sample_head *head,
		     uint64_t time)
{
	pid_t tid = (pid_t)hit->subject == hit->task ? head->tid :
		    ledger->has_host_pids	     ? (pid_t)hit->subject :
						       0;
	const struct thread *thread = tid > 0 ? tasks__find(&ledger->stream->tasks, tid) : NULL;
	bool is_ours = !ledger->knows_outsiders, keeps = ledger->options->trigger_oom;
	struct process victim;

	/* Each of a victim's threads that asks for memory is marked too. */
	if (!thread || thread->process->was_killed)
		return 0;
	victim = (struct process){ .pid = thread->process->pid, .parent = thread->process->parent };
	memcpy(victim.comm, thread->process->comm, COMM_SIZE);
	for (struct owner *owner = ledger->holdings.owners; owner; owner = owner->next) {
		is_ours |= owner->process.pid == victim.pid;
		owner->is_victim |= owner->process.pid == victim.pid &&
				    (keeps || is_named_target(ledger, victim.pid));
	}
	if (!is_ours)
		return 0;
	thread->process->was_killed = true;
	ledger->kills++;
	ledger->keeps_victims = keeps;
	ledger->victim = victim.pid;
	memcpy(ledger->victim_comm, victim.comm, COMM_SIZE);
	/* A range that ends at the kill, to the millisecond, is to have the last changes. */
	stream__advance(ledger->stream, time - MIN(time, MSEC));
	if (ledger__write(ledger, LEDGER_CHANGES))
		return -ENOMEM;
	stream__advance(ledger->stream, MAX(time, ledger->stream->time + 1));
	return stream__announce_copy(ledger->stream, &victim) ?:
		       write_sample(ledger, victim.pid, &(struct holding){ .tid = victim.pid }, 0,
				    &(struct held_note){ .kind = HELD_KILL });
}

int ledger__take(struct ledger *ledger, const struct ring_record *record)
{
	struct stream_sample sample;
	struct hit hit;
	int ret;

	if (record->header->type != PERF_RECORD_SAMPLE) {
		ret = stream__take(ledger->stream, record, &sample);
		follow_losses(ledger);
		return ret;
	}
	if (!stream_sample__parse_head(&sample, ledger->held, record->header) ||
	    !read_hit(ledger, &sample, &hit))
		return 0;
	if (hit.which == PROCESS_KILLED)
		return take_kill(ledger, &hit, sample.head, record->time);
	stream__advance(ledger->stream, record->time);
	if (hit.which == PAGE_FREED || hit.which == PAGE_CACHED)
		return take_back(ledger, &hit, &sample);
	/* Before the first page, the end of a move may come where no event is open yet. */
	if (!ledger->holdings.last_number)
		return 0;
	if (hit.which == PAGE_ALLOCATED)
		note_huge_page(ledger, &hit);
	else if (hit.which == COLLAPSE_BEGUN)
		get_mover(ledger, &hit)->is_collapsing = true;
	else
		*get_mover(ledger, &hit) =
			(struct mover){ hit.task, .is_migrating = hit.which == MIGRATION_BEGUN };
	return 0;
}

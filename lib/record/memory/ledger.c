// SPDX-License-Identifier: GPL-2.0-only
#include "record/memory/ledger.h"

#include <utlist.h>

#include "perfdata/cursor.h"
#include "perfdata/memory_events.h"

/* Changes are gathered for this long. */
#define ROUND (250 * MSEC)
/* What a target held at its end is kept this long, by when its session has ended too. */
#define LEAVING_TIME (1500 * MSEC)
#define LARGEST_ORDER 20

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
				   stream->events,
				   .grain = (uint64_t)getpagesize() << stream->plan->memory.shift,
				   .has_host_pids = proc__is_in_host_namespace("pid") };
	while (!ledger->allocated->planned->memory)
		ledger->allocated++;
	ledger->held = ledger->allocated + 1;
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

/* A page whose free was lost would look like a leak for ever, and it may be any. */
static void follow_losses(struct ledger *ledger)
{
	uint64_t lost = event_stats__lost(&ledger->held->stats);

	if (TAKE(ledger->losses_seen, lost) == lost)
		return;
	holdings__forget_pages(&ledger->holdings);
	for (struct holding *each = ledger->holdings.by_stack; each; each = each->hh.next)
		subtract(ledger, each, each->held - each->leaving);
	ledger->explained = ledger->nr_held * ledger->grain;
}

int ledger__write(struct ledger *ledger, enum ledger_part part)
{
	struct owner *owner, *next;
	int ret = 0;

	if (!ledger)
		return 0;
	follow_losses(ledger);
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
	while (known < all + PROCESS_KILLED && known->id != load_u16(raw.at))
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

int ledger__allocate(struct ledger *ledger, const struct stream_sample *sample)
{
	struct holding *holding, **place;
	struct hit hit;

	if (stream__write_maps(ledger->stream))
		return -ENOMEM;
	if (!read_hit(ledger, sample, &hit) || hit.which != PAGE_ALLOCATED)
		return 0;
	holding = holdings__get(&ledger->holdings, &ledger->stream->tasks, sample);
	if (!holding)
		return -ENOMEM;
	FOR_EACH_PAGE(page, &hit, ledger->stream->plan->memory.shift)
	{
		place = holdings__page(&ledger->holdings, page, true);
		if (!place)
			return -ENOMEM;
		if (*place)
			subtract(ledger, *place, 1);
		*place = holding;
		holding->held++;
		holding->allocated++;
		ledger->nr_held++;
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

/* By the kernel's version, a task gives up its pages before its EXIT record or after it. */
static bool is_ending(struct ledger *ledger, const struct owner *owner,
		      const struct stream_sample *sample)
{
	struct tasks *tasks = &ledger->stream->tasks;
	const struct thread *thread;

	if (sample->head->pid != owner->process.pid || !is_named_target(ledger, owner->process.pid))
		return false;
	thread = tasks__find(tasks, sample->head->tid) ?: tasks__find(tasks, sample->head->pid);
	return !*sample->rest || !thread || thread->exit_time;
}

static void take_back(struct ledger *ledger, const struct hit *hit,
		      const struct stream_sample *sample)
{
	FOR_EACH_PAGE(page, hit, ledger->stream->plan->memory.shift)
	{
		struct holding **place = holdings__page(&ledger->holdings, page, false);
		struct holding *holding = place ? TAKE_PTR(*place) : NULL;

		if (!holding)
			continue;
		if (hit->which == PAGE_CACHED) {
			holding->allocated -= !!holding->allocated;
		} else if (holding->owner->is_victim || is_ending(ledger, holding->owner, sample)) {
			holding->owner->leaves_at = clock__now(CLOCK_MONOTONIC) + LEAVING_TIME;
			holding->leaving++;
			ledger->nr_leaving++;
			continue;
		}
		subtract(ledger, holding, 1);
	}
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

void ledger__compare(struct ledger *ledger, uint64_t figure)
{
	uint64_t held = ledger->nr_held * ledger->grain;

	if (TAKE(ledger->explained, held) != held ||
	    figure / ledger->grain != ledger->figure / ledger->grain)
		note_change(ledger, NULL);
	ledger->figure = figure;
}

/* The tracepoint numbers the victim as the host does, but it is often the task that has hit it. */
static int take_kill(struct ledger *ledger, const struct hit *hit, const struct sample_head *head)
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
	return ledger__write(ledger, LEDGER_CHANGES)		      ?:
		       stream__announce_copy(ledger->stream, &victim) ?:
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
	stream__advance(ledger->stream, record->time);
	if (!stream_sample__parse_head(&sample, ledger->held, record->header) ||
	    !read_hit(ledger, &sample, &hit))
		return 0;
	if (hit.which == PROCESS_KILLED)
		return take_kill(ledger, &hit, sample.head);
	take_back(ledger, &hit, &sample);
	return 0;
}

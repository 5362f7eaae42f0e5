// SPDX-License-Identifier: GPL-2.0-only
#include "waits/waits.h"

#include <utlist.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "waits/wait_records.h"

#define MAX_SITES 32
#define DORMANT_AFTER (5 * SEC)
/* A site's sum waits this long for a stack to be read, and an unused site this long for a wait. */
#define STACK_PATIENCE SEC
#define SITE_LIFE (10 * SEC)
/* The switch record follows its sample at once, unless the host has stalled a guest. */
#define SAMPLE_TO_SWITCH SEC

/* Preemption comes anywhere, so it is one site; and so are the waits that had no sample. */
enum {
	SITE_RUNNABLE = 1,
	SITE_UNPLACED = 2,
};

struct wait_site {
	struct wait_site *next;
	uint64_t key;
	struct wait_stack *stack; /* the latest that was read; or else that of the first sample */
	uint64_t sum;		  /* of the waits that are yet to be written */
	uint64_t summing_since;
	uint64_t recent; /* the waits of the last seconds, as a weight */
	uint64_t used_at;
};

static bool has_own_key(const struct wait_site *site)
{
	return site->key > SITE_UNPLACED;
}

static void write_sample(struct waits *waits, const struct waiter *waiter,
			 const struct wait_stack *stack, uint64_t time, uint64_t period)
{
	if (period)
		wait_sample__add(&waits->out, waits->attr, waiter->pid, stack, time, period);
}

static void write_site(struct waits *waits, const struct waiter *waiter, struct wait_site *site,
		       uint64_t time)
{
	write_sample(waits, waiter, site->stack, time, TAKE(site->sum, 0));
}

static void remove_site(struct waits *waits, struct waiter *waiter, struct wait_site *site,
			uint64_t time)
{
	write_site(waits, waiter, site, time);
	LL_DELETE(waiter->sites, site);
	waiter->nr_sites--;
	wait_stack__free(site->stack);
	free(site);
}

static uint64_t site_key(const struct waiter *waiter)
{
	const struct wait_place *place = &waiter->at.place;
	uint64_t key = ~place->sp;

	if (waiter->state == WAITER_RUNNABLE || waiter->state == WAITER_NEW)
		return SITE_RUNNABLE;
	if (!waiter->placed)
		return SITE_UNPLACED;
	for (size_t i = 0; i <= place->nr_kernel; i++) {
		key = (key << 23 | key >> 41) * UINT64_C(0x9e3779b97f4a7c15);
		key += i < place->nr_kernel ? place->kernel[i] : place->pc;
	}
	return MAX(key, SITE_UNPLACED + 1);
}

static struct wait_stack *unread_stack(const struct waiter *waiter, uint64_t key)
{
	struct wait_place nowhere = { .cgroup = waiter->at.place.cgroup,
				      .cpu = waiter->at.place.cpu };

	return wait_stack__new(waiter->tid, key == SITE_RUNNABLE,
			       waiter->placed ? &waiter->at.place : &nowhere, CUT_SHORT_WAIT);
}

static struct wait_site *add_site(struct waits *waits, struct waiter *waiter, uint64_t key,
				  uint64_t time)
{
	autofree struct wait_site *site = calloc(1, sizeof(*site));

	if (!site || !(site->stack = unread_stack(waiter, key)))
		return NULL;
	if (waiter->nr_sites == MAX_SITES) {
		struct wait_site *oldest = waiter->sites;

		while (oldest->next)
			oldest = oldest->next;
		remove_site(waits, waiter, oldest, time);
	}
	site->key = key;
	waiter->nr_sites++;
	return TAKE_PTR(site);
}

/* The site of the wait that is under way. NULL without memory. */
static struct wait_site *get_site(struct waits *waits, struct waiter *waiter, uint64_t time)
{
	uint64_t key = site_key(waiter);
	struct wait_site *site;

	LL_SEARCH_SCALAR(waiter->sites, site, key, key);
	if (site)
		LL_DELETE(waiter->sites, site);
	else
		site = add_site(waits, waiter, key, time);
	if (site)
		LL_PREPEND(waiter->sites, site);
	waits->out.failed |= !site;
	return site;
}

static void add_to_sum(struct wait_site *site, uint64_t span, uint64_t time)
{
	if (!site->sum)
		site->summing_since = time;
	site->sum += span;
	site->used_at = time;
}

static bool is_nowhere(const struct wait_stack *stack)
{
	return !stack->at.place.pc && !stack->at.place.nr_kernel;
}

/* Moves the wait so far to its site, which it returns. */
static struct wait_site *count_at_site(struct waits *waits, struct waiter *waiter, uint64_t time)
{
	uint64_t span = time - MIN(waiter->counted, time);
	struct wait_site *site = get_site(waits, waiter, time);
	struct wait_stack *better;

	if (!site)
		return NULL;
	waiter->counted += span;
	add_to_sum(site, span, time);
	site->recent += span;
	if (waiter->placed && is_nowhere(site->stack) && (better = unread_stack(waiter, site->key)))
		wait_stack__free(TAKE(site->stack, better));
	return site;
}

static void write_slice(struct waits *waits, struct waiter *waiter, uint64_t time)
{
	if (waiter->state == WAITER_BLOCKED && time > waiter->since + DORMANT_AFTER)
		waiter->stack->state = OFF_CPU_DORMANT;
	if (time > waiter->counted)
		write_sample(waits, waiter, waiter->stack, time,
			     time - TAKE(waiter->counted, time));
}

/* While switches go unsampled, their time is shared out like that of those which were sampled. */
static void share_out_unplaced(struct waiter *waiter, uint64_t time)
{
	struct wait_site *unplaced, *site;
	uint64_t total = 0;

	LL_SEARCH_SCALAR(waiter->sites, unplaced, key, SITE_UNPLACED);
	if (!unplaced)
		return;
	LL_FOREACH(waiter->sites, site)
		total += has_own_key(site) ? site->recent : 0;
	LL_FOREACH(waiter->sites, site) {
		uint64_t share;

		if (!has_own_key(site) || !site->recent)
			continue;
		share = (uint64_t)((double)unplaced->sum * ((double)site->recent / (double)total));
		share = MIN(share, unplaced->sum);
		total -= site->recent;
		unplaced->sum -= share;
		if (share)
			add_to_sum(site, share, time);
	}
}

static void mark_read(struct waits *waits, struct waiter *waiter)
{
	if (!waiter->prev_unread)
		return;
	DL_DELETE2(waits->unread, waiter, prev_unread, next_unread);
	waiter->prev_unread = waiter->next_unread = NULL;
}

static void mark_unread(struct waits *waits, struct waiter *waiter)
{
	if (!waiter->prev_unread)
		DL_APPEND2(waits->unread, waiter, prev_unread, next_unread);
}

static bool is_waiting(const struct waiter *waiter)
{
	return waiter->state == WAITER_BLOCKED || waiter->state == WAITER_RUNNABLE;
}

void waits__set_state(struct waits *waits, struct waiter *waiter, enum waiter_state state,
		      uint64_t time)
{
	uint64_t sampled_at = TAKE(waiter->sampled_at, 0);

	mark_read(waits, waiter);
	wait_stack__free(TAKE_PTR(waiter->stack));
	waiter->state = state;
	waiter->seemed_gone = false;
	waiter->since = waiter->counted = time;
	waiter->placed = is_waiting(waiter) && sampled_at && time < sampled_at + SAMPLE_TO_SWITCH;
	if (is_waiting(waiter) || state == WAITER_UNKNOWN)
		mark_unread(waits, waiter);
}

void waits__place(struct waits *waits, struct waiter *waiter, const struct wait_place *place,
		  uint64_t time)
{
	/* It is running, whatever we believed. */
	if (waiter->state != WAITER_RUNNING)
		waits__set_state(waits, waiter, WAITER_RUNNING, time);
	waits->out.failed |= !!kept_place__set(&waiter->at, place);
	waiter->sampled_at = time;
}

static bool has_stack(const struct waiter *waiter, uint64_t time)
{
	return waiter->stack && waiter->stack->read_at <= time;
}

void waits__switch_in(struct waits *waits, struct waiter *waiter, uint64_t time)
{
	struct wait_site *site;

	if (waiter->state == WAITER_RUNNING || waiter->state == WAITER_EXITED)
		return;
	if (has_stack(waiter, time) && time >= waiter->since + LONG_WAIT) {
		write_slice(waits, waiter, time);
	} else if ((site = count_at_site(waits, waiter, time)) && has_stack(waiter, time)) {
		wait_stack__free(site->stack);
		site->stack = TAKE_PTR(waiter->stack);
		write_site(waits, waiter, site, time);
	}
	waits__set_state(waits, waiter, WAITER_RUNNING, time);
}

bool waiter__wants_reading(const struct waiter *waiter, uint64_t time)
{
	/* /proc has no registers for a thread that is runnable. */
	if (waiter->placed || waiter->state == WAITER_RUNNABLE)
		return waiter->placed;
	if (waiter->state == WAITER_UNKNOWN || time >= waiter->since + LONG_WAIT)
		return true;
	for (const struct wait_site *site = waiter->sites; site; site = site->next)
		if (has_own_key(site))
			return false;
	return true;
}

static bool is_at(const struct wait_place *place, uint64_t pc, uint64_t sp)
{
	return place->pc == pc && place->sp == sp;
}

uint64_t waiter__frame_pointer_at(const struct waiter *waiter, uint64_t pc, uint64_t sp)
{
	if (is_at(&waiter->at.place, pc, sp))
		return waiter->at.place.fp;
	for (const struct wait_site *site = waiter->sites; site; site = site->next)
		if (is_at(&site->stack->at.place, pc, sp))
			return site->stack->at.place.fp;
	return 0;
}

void waits__set_stack(struct waits *waits, struct waiter *waiter, struct wait_stack *stack)
{
	mark_read(waits, waiter);
	wait_stack__free(TAKE(waiter->stack, stack));
	if (waiter->state != WAITER_UNKNOWN)
		return;
	waiter->state = WAITER_BLOCKED;
	stack->state = OFF_CPU_DORMANT;
}

static void write_open_wait(struct waits *waits, struct waiter *waiter, uint64_t time, bool all)
{
	if (has_stack(waiter, time)) {
		/* A copy that is still to be unwound may gain a runtime's frames. */
		if (!all && (waiter->stack->copy || time < waiter->since + LONG_WAIT))
			return;
		write_slice(waits, waiter, time);
		if (waiter->stack->provisional)
			mark_unread(waits, waiter);
	} else if (all || time >= waiter->counted + STACK_PATIENCE) {
		count_at_site(waits, waiter, time);
	}
}

static void write_sites(struct waits *waits, struct waiter *waiter, uint64_t time, bool all)
{
	struct wait_site *site, *next;

	share_out_unplaced(waiter, time);
	LL_FOREACH_SAFE(waiter->sites, site, next) {
		if (all || site->stack->read_at || time >= site->summing_since + STACK_PATIENCE)
			write_site(waits, waiter, site, time);
		site->recent -= site->recent / 8;
		if (time > site->used_at + SITE_LIFE)
			remove_site(waits, waiter, site, time);
	}
}

void waits__write(struct waits *waits, uint64_t time, bool all)
{
	for (struct waiter *waiter = waits->waiters; waiter; waiter = waiter->hh.next) {
		if (is_waiting(waiter))
			write_open_wait(waits, waiter, time, all);
		write_sites(waits, waiter, time, all);
	}
}

void waits__clear_sites(struct waits *waits, struct waiter *waiter, uint64_t time)
{
	share_out_unplaced(waiter, time);
	while (waiter->sites)
		remove_site(waits, waiter, waiter->sites, time);
	waiter->at.place.pc = waiter->at.place.sp = 0;
}

struct waiter *waits__find(const struct waits *waits, pid_t tid)
{
	struct waiter *waiter;

	HASH_FIND_INT(waits->waiters, &tid, waiter);
	return waiter;
}

struct waiter *waits__get(struct waits *waits, pid_t pid, pid_t tid)
{
	struct waiter *waiter = waits__find(waits, tid);

	if (!waiter) {
		waiter = calloc(1, sizeof(*waiter));
		waits->out.failed |= !waiter;
		if (!waiter)
			return NULL;
		waiter->tid = tid;
		HASH_ADD_INT(waits->waiters, tid, waiter);
	}
	waiter->pid = pid;
	return waiter;
}

void waits__remove(struct waits *waits, struct waiter *waiter, uint64_t time)
{
	waits__clear_sites(waits, waiter, time);
	waits__set_state(waits, waiter, WAITER_EXITED, time);
	kept_place__release(&waiter->at);
	HASH_DEL(waits->waiters, waiter);
	free(waiter);
}

void waits__release(struct waits *waits)
{
	struct waiter *waiter, *next;

	HASH_ITER(hh, waits->waiters, waiter, next)
		waits__remove(waits, waiter, 0);
	buf__release(&waits->out);
}

// SPDX-License-Identifier: GPL-2.0-only
#include "record/waits/waits.h"

#include <utlist.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "record/waits/wait_records.h"

#define MAX_SITES 32
#define DORMANT_AFTER (5 * SEC)
/* A site's sum waits this long for a stack to be read, and an unused site this long for a wait. */
#define STACK_TIMEOUT SEC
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

static void write_sample(struct waits *waits, const struct timed_thread *timed,
			 const struct wait_stack *stack, uint64_t time, uint64_t period)
{
	if (period)
		wait_sample__add(&waits->out, waits->attr, timed->pid, stack, time, period);
}

static void write_site(struct waits *waits, const struct timed_thread *timed,
		       struct wait_site *site, uint64_t time)
{
	write_sample(waits, timed, site->stack, time, TAKE(site->sum, 0));
}

static void remove_site(struct waits *waits, struct timed_thread *timed, struct wait_site *site,
			uint64_t time)
{
	write_site(waits, timed, site, time);
	LL_DELETE(timed->sites, site);
	timed->nr_sites--;
	wait_stack__free(site->stack);
	free(site);
}

static uint64_t site_key(const struct timed_thread *timed)
{
	const struct wait_place *place = &timed->at.place;
	uint64_t key = ~place->sp;

	if (timed->state == THREAD_RUNNABLE || timed->state == THREAD_NEW)
		return SITE_RUNNABLE;
	if (!timed->placed)
		return SITE_UNPLACED;
	for (size_t i = 0; i <= place->nr_kernel; i++) {
		key = (key << 23 | key >> 41) * UINT64_C(0x9e3779b97f4a7c15);
		key += i < place->nr_kernel ? place->kernel[i] : place->pc;
	}
	return MAX(key, SITE_UNPLACED + 1);
}

static struct wait_stack *unread_stack(const struct timed_thread *timed, uint64_t key)
{
	struct wait_place nowhere = { .cgroup = timed->at.place.cgroup,
				      .cpu = timed->at.place.cpu };

	return wait_stack__new(timed->tid, key == SITE_RUNNABLE,
			       timed->placed ? &timed->at.place : &nowhere, CUT_SHORT_WAIT);
}

static struct wait_site *add_site(struct waits *waits, struct timed_thread *timed, uint64_t key,
				  uint64_t time)
{
	autofree struct wait_site *site = calloc(1, sizeof(*site));

	if (!site || !(site->stack = unread_stack(timed, key)))
		return NULL;
	if (timed->nr_sites == MAX_SITES) {
		struct wait_site *oldest = timed->sites;

		while (oldest->next)
			oldest = oldest->next;
		remove_site(waits, timed, oldest, time);
	}
	site->key = key;
	timed->nr_sites++;
	return TAKE_PTR(site);
}

/* The site of the wait that is under way. NULL without memory. */
static struct wait_site *get_site(struct waits *waits, struct timed_thread *timed, uint64_t time)
{
	uint64_t key = site_key(timed);
	struct wait_site *site;

	LL_SEARCH_SCALAR(timed->sites, site, key, key);
	if (site)
		LL_DELETE(timed->sites, site);
	else
		site = add_site(waits, timed, key, time);
	if (site)
		LL_PREPEND(timed->sites, site);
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
static struct wait_site *count_at_site(struct waits *waits, struct timed_thread *timed,
				       uint64_t time)
{
	uint64_t span = time - MIN(timed->counted, time);
	struct wait_site *site = get_site(waits, timed, time);
	struct wait_stack *better;

	if (!site)
		return NULL;
	timed->counted += span;
	add_to_sum(site, span, time);
	site->recent += span;
	if (timed->placed && is_nowhere(site->stack) && (better = unread_stack(timed, site->key)))
		wait_stack__free(TAKE(site->stack, better));
	return site;
}

static void write_slice(struct waits *waits, struct timed_thread *timed, uint64_t time)
{
	if (timed->state == THREAD_BLOCKED && time > timed->since + DORMANT_AFTER)
		timed->stack->state = OFF_CPU_DORMANT;
	if (time > timed->counted)
		write_sample(waits, timed, timed->stack, time, time - TAKE(timed->counted, time));
}

/* While switches go unsampled, their time is shared out like that of those which were sampled. */
static void share_out_unplaced(struct timed_thread *timed, uint64_t time)
{
	struct wait_site *unplaced, *site;
	uint64_t total = 0;

	LL_SEARCH_SCALAR(timed->sites, unplaced, key, SITE_UNPLACED);
	if (!unplaced)
		return;
	LL_FOREACH(timed->sites, site)
		total += has_own_key(site) ? site->recent : 0;
	LL_FOREACH(timed->sites, site) {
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

static void mark_read(struct waits *waits, struct timed_thread *timed)
{
	if (!timed->prev_unread)
		return;
	DL_DELETE2(waits->unread, timed, prev_unread, next_unread);
	timed->prev_unread = timed->next_unread = NULL;
}

static void mark_unread(struct waits *waits, struct timed_thread *timed)
{
	if (!timed->prev_unread)
		DL_APPEND2(waits->unread, timed, prev_unread, next_unread);
}

static bool is_waiting(const struct timed_thread *timed)
{
	return timed->state == THREAD_BLOCKED || timed->state == THREAD_RUNNABLE;
}

void waits__set_state(struct waits *waits, struct timed_thread *timed, enum switch_state state,
		      uint64_t time)
{
	uint64_t sampled_at = TAKE(timed->sampled_at, 0);

	mark_read(waits, timed);
	wait_stack__free(TAKE_PTR(timed->stack));
	timed->state = state;
	timed->seemed_gone = false;
	timed->since = timed->counted = time;
	timed->placed = is_waiting(timed) && sampled_at && time < sampled_at + SAMPLE_TO_SWITCH;
	if (is_waiting(timed) || state == THREAD_UNKNOWN)
		mark_unread(waits, timed);
}

void waits__place(struct waits *waits, struct timed_thread *timed, const struct wait_place *place,
		  uint64_t time)
{
	/* It is running, whatever we believed. */
	if (timed->state != THREAD_RUNNING)
		waits__set_state(waits, timed, THREAD_RUNNING, time);
	waits->out.failed |= !!kept_place__set(&timed->at, place);
	timed->sampled_at = time;
}

static bool has_stack(const struct timed_thread *timed, uint64_t time)
{
	return timed->stack && timed->stack->read_at <= time;
}

void waits__switch_in(struct waits *waits, struct timed_thread *timed, uint64_t time)
{
	struct wait_site *site;

	if (timed->state == THREAD_RUNNING || timed->state == THREAD_EXITED)
		return;
	if (has_stack(timed, time) && time >= timed->since + LONG_WAIT) {
		write_slice(waits, timed, time);
	} else if ((site = count_at_site(waits, timed, time)) && has_stack(timed, time)) {
		wait_stack__free(site->stack);
		site->stack = TAKE_PTR(timed->stack);
		write_site(waits, timed, site, time);
	}
	waits__set_state(waits, timed, THREAD_RUNNING, time);
}

bool timed_thread__wants_reading(const struct timed_thread *timed, uint64_t time)
{
	/* /proc has no registers for a thread that is runnable. */
	if (timed->placed || timed->state == THREAD_RUNNABLE)
		return timed->placed;
	if (timed->state == THREAD_UNKNOWN || time >= timed->since + LONG_WAIT)
		return true;
	for (const struct wait_site *site = timed->sites; site; site = site->next)
		if (has_own_key(site))
			return false;
	return true;
}

static bool is_at(const struct wait_place *place, uint64_t pc, uint64_t sp)
{
	return place->pc == pc && place->sp == sp;
}

uint64_t timed_thread__frame_pointer_at(const struct timed_thread *timed, uint64_t pc, uint64_t sp)
{
	if (is_at(&timed->at.place, pc, sp))
		return timed->at.place.fp;
	for (const struct wait_site *site = timed->sites; site; site = site->next)
		if (is_at(&site->stack->at.place, pc, sp))
			return site->stack->at.place.fp;
	return 0;
}

void waits__set_stack(struct waits *waits, struct timed_thread *timed, struct wait_stack *stack)
{
	mark_read(waits, timed);
	wait_stack__free(TAKE(timed->stack, stack));
	if (timed->state != THREAD_UNKNOWN)
		return;
	timed->state = THREAD_BLOCKED;
	stack->state = OFF_CPU_DORMANT;
}

void waits__forget_chains(struct waits *waits)
{
	for (struct timed_thread *timed = waits->threads; timed; timed = timed->hh.next) {
		if (timed->stack && timed->stack->chain) {
			wait_stack__free(TAKE_PTR(timed->stack));
			mark_unread(waits, timed);
		}
		for (struct wait_site *site = timed->sites; site; site = site->next) {
			free(TAKE_PTR(site->stack->chain));
			site->stack->cut = CUT_SHORT_WAIT;
		}
	}
}

static void write_open_wait(struct waits *waits, struct timed_thread *timed, uint64_t time,
			    bool all)
{
	if (has_stack(timed, time)) {
		/* A copy that is still to be unwound may gain a runtime's frames. */
		if (!all && (timed->stack->copy || time < timed->since + LONG_WAIT))
			return;
		write_slice(waits, timed, time);
		if (timed->stack->provisional)
			mark_unread(waits, timed);
	} else if (all || time >= timed->counted + STACK_TIMEOUT) {
		count_at_site(waits, timed, time);
	}
}

static void write_sites(struct waits *waits, struct timed_thread *timed, uint64_t time, bool all)
{
	struct wait_site *site, *next;

	share_out_unplaced(timed, time);
	LL_FOREACH_SAFE(timed->sites, site, next) {
		if (all || site->stack->read_at || time >= site->summing_since + STACK_TIMEOUT)
			write_site(waits, timed, site, time);
		site->recent -= site->recent / 8;
		if (time > site->used_at + SITE_LIFE)
			remove_site(waits, timed, site, time);
	}
}

void waits__write(struct waits *waits, uint64_t time, bool all)
{
	for (struct timed_thread *timed = waits->threads; timed; timed = timed->hh.next) {
		if (is_waiting(timed))
			write_open_wait(waits, timed, time, all);
		write_sites(waits, timed, time, all);
	}
}

void waits__clear_sites(struct waits *waits, struct timed_thread *timed, uint64_t time)
{
	share_out_unplaced(timed, time);
	while (timed->sites)
		remove_site(waits, timed, timed->sites, time);
	timed->at.place.pc = timed->at.place.sp = 0;
}

struct timed_thread *waits__find(const struct waits *waits, pid_t tid)
{
	struct timed_thread *timed;

	HASH_FIND_INT(waits->threads, &tid, timed);
	return timed;
}

struct timed_thread *waits__get(struct waits *waits, pid_t pid, pid_t tid)
{
	struct timed_thread *timed = waits__find(waits, tid);

	if (!timed) {
		timed = calloc(1, sizeof(*timed));
		waits->out.failed |= !timed;
		if (!timed)
			return NULL;
		timed->tid = tid;
		HASH_ADD_INT(waits->threads, tid, timed);
	}
	timed->pid = pid;
	return timed;
}

void waits__remove(struct waits *waits, struct timed_thread *timed, uint64_t time)
{
	waits__clear_sites(waits, timed, time);
	waits__set_state(waits, timed, THREAD_EXITED, time);
	free(timed->at.words);
	HASH_DEL(waits->threads, timed);
	free(timed);
}

void waits__release(struct waits *waits)
{
	struct timed_thread *timed, *next;

	HASH_ITER(hh, waits->threads, timed, next)
		waits__remove(waits, timed, 0);
	buf__release(&waits->out);
}

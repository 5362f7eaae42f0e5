/* SPDX-License-Identifier: GPL-2.0-only */
/* Python's part of the BPF program. */
#pragma once

#include "code/runtimes/bpf/maps.h"
#include "code/runtimes/python/walk.h"
#include "code/runtimes/table.h"

/* A thread that lies further than this down its interpreter's list is remembered. */
#define NEAR_THREADS 16
#define FAR_THREAD_SLOTS 4096
/* pthread_self() is the thread pointer on x86-64, and less than this below it on arm64. */
#define MAX_PTHREAD_SIZE 4096

MAP(python_threads, BPF_MAP_TYPE_ARRAY, __u32, __u64, FAR_THREAD_SLOTS);
/* The kernel never enters a program twice on one CPU, even from an NMI. */
MAP(python_walks, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct python_walk, 1);

struct python_search {
	struct python_walk *walk;
};

walk_inline bool python__has_our_id(struct python_walk *walk)
{
	return walk->thread_pointer - walk->thread_id < MAX_PTHREAD_SIZE;
}

static long python__search_on(__u32 index, struct python_search *search)
{
	return !python__search(search->walk);
}

static long python__take_frame(__u32 index, struct python_search *search)
{
	return !python__next_frame(search->walk);
}

/* A thread state that was freed may look as it did, but its neighbour points at it no more. */
walk_inline bool python__try_remembered(struct python_walk *walk, __u64 thread)
{
	return python__load_thread(walk, thread) &&
	       walk__word(python__field(walk, walk->layout.thread_previous) +
			  walk->layout.thread_next) == thread &&
	       python__try_thread(walk);
}

walk_inline void python__find_thread(struct python_search *search)
{
	__u32 slot = (__u32)bpf_get_current_pid_tgid() % FAR_THREAD_SLOTS;
	__u64 *remembered = bpf_map_lookup_elem(&python_threads, &slot);
	struct python_walk *walk = search->walk;

	if (!remembered)
		return;
	/* 3.9 needs the whole list, and a thread may have gone on into another interpreter. */
	if (*remembered && walk->layout.minor > 9 &&
	    !walk__word(walk->interpreter + walk->layout.interpreter_next) &&
	    python__try_remembered(walk, *remembered))
		return;
	bpf_loop(PYTHON_MAX_SEARCH, python__search_on, search, 0);
	if (walk->frame && walk->nr_searched > NEAR_THREADS)
		*remembered = walk->thread;
}

walk_inline struct sampled_stack *python__sample(const struct sampled_image *image,
						 const struct sampled_thread *thread)
{
	struct python_search search = { bpf_map_lookup_elem(&python_walks, &(__u32){ 0 }) };

	if (!search.walk)
		return NULL;
	search.walk->note.head.runtime = python_row;
	search.walk->thread_pointer = thread->thread_pointer;
	python__begin(search.walk, image, thread->sp);
	python__find_thread(&search);
	bpf_loop(PYTHON_MAX_STEPS, python__take_frame, &search, 0);
	walk__end(&search.walk->stack, search.walk->frame);
	return &search.walk->stack;
}

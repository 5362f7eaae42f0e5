// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs on each sample, and sends the recorder the frames of a thread whose image it has entered. It
 * only reads. Of the two programs one is loaded: sampler.h says which. They serve x86-64 and arm64.
 */
#include <linux/bpf.h>
#include <linux/perf_event.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "code/runtimes/python/walk.h"

#define KEEP_SAMPLE 1
#define MAX_PID_LEVELS 33
/* A thread that lies further than this down its interpreter's list is remembered. */
#define NEAR_THREADS 16
#define FAR_THREAD_SLOTS 4096
/* pthread_self() is the thread pointer on x86-64, and less than this below it on arm64. */
#define MAX_PTHREAD_SIZE 4096
/* By their words in the kernel's pt_regs, which begins with the user's view of them. */
#define IS_X86_64 bpf_core_field_exists(struct thread_struct, fsbase)
#define PC (IS_X86_64 ? 16 : 32)
#define SP (IS_X86_64 ? 19 : 31)

char program_license[] SEC("license") = "GPL";

/* The kernel's types, as far as they are needed. libbpf finds the fields by their names. */
#define relocated __attribute__((preserve_access_index))

struct mm_struct {
	unsigned long start_code, end_code, start_stack;
} relocated;

struct thread_struct {
	unsigned long fsbase;
	struct {
		unsigned long tp_value;
	} relocated uw;
} relocated;

struct ns_common {
	unsigned int inum;
} relocated;

struct pid_namespace {
	struct ns_common ns;
} relocated;

struct upid {
	int nr;
	struct pid_namespace *ns;
} relocated;

struct pid {
	unsigned int level;
	struct upid numbers[1];
} relocated;

struct task_struct {
	struct mm_struct *mm;
	struct pid *thread_pid;
	struct thread_struct thread;
} relocated;

struct hrtimer {
	__s64 _softexpires;
} relocated;

struct hw_perf_event {
	struct hrtimer hrtimer;
	__u64 last_period;
} relocated;

struct perf_event {
	struct {
	} count;
	struct perf_event_attr attr;
	struct hw_perf_event hw;
	struct perf_event *parent;
	struct task_struct *owner;
	__u64 id;
} relocated;

struct bpf_perf_event_data_kern {
	__u64 *regs;
	struct perf_event *event;
} relocated;

/* One copy of an event, at its last sample. */
struct last_sample {
	__u64 count, period;
	__u32 tid;
	__u32 missed; /* and not yet told */
};

#define MAP(name, kind, key_type, value_type, entries)  \
	struct {                                        \
		__uint(type, kind);                     \
		__uint(key_size, sizeof(key_type));     \
		__uint(value_size, sizeof(value_type)); \
		__uint(max_entries, entries);           \
	} name SEC(".maps")

MAP(images, BPF_MAP_TYPE_HASH, struct image_key, struct image_entry, SAMPLED_MAX_IMAGES);
MAP(told, BPF_MAP_TYPE_LRU_HASH, __u64, __u8, 8192);
MAP(far_threads, BPF_MAP_TYPE_ARRAY, __u32, __u64, FAR_THREAD_SLOTS);
MAP(lost, BPF_MAP_TYPE_ARRAY, __u32, __u64, 1);
MAP(recorder, BPF_MAP_TYPE_ARRAY, __u32, struct sampled_recorder, 1);
MAP(counters, BPF_MAP_TYPE_LRU_HASH, __u64, struct last_sample, 8192);
/* The kernel never enters a program twice on one CPU, even from an NMI. */
MAP(walks, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct python_walk, 1);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");

struct search {
	struct python_walk *walk;
};

walk_inline bool walk_has_our_id(struct python_walk *walk)
{
	return walk->thread_pointer - walk->thread_id < MAX_PTHREAD_SIZE;
}

walk_inline bool walk_read(struct python_walk *walk, __u64 address, void *data, __u32 size)
{
	return !bpf_probe_read_user(data, size, (const void *)address);
}

walk_inline bool walk_is_told(struct python_walk *walk)
{
	return bpf_map_lookup_elem(&told, &walk->note.head.key);
}

walk_inline void walk_tell(struct python_walk *walk, __u32 size)
{
	__u8 yes = 1;

	if (!bpf_ringbuf_output(&records, &walk->note, size, BPF_RB_NO_WAKEUP))
		bpf_map_update_elem(&told, &walk->note.head.key, &yes, BPF_ANY);
}

static long search_on(__u32 index, struct search *search)
{
	return !python_walk__search(search->walk);
}

static long take_frame(__u32 index, struct search *search)
{
	return !python_walk__next_frame(search->walk);
}

/* A thread state that was freed may look as it did, but its neighbour points at it no more. */
walk_inline bool try_remembered(struct python_walk *walk, __u64 thread)
{
	return python_walk__load_thread(walk, thread) &&
	       walk__word(walk, walk__field(walk, walk->layout.thread_previous) +
					walk->layout.thread_next) == thread &&
	       python_walk__try_thread(walk);
}

walk_inline void find_thread(struct search *search)
{
	__u32 slot = (__u32)bpf_get_current_pid_tgid() % FAR_THREAD_SLOTS;
	__u64 *remembered = bpf_map_lookup_elem(&far_threads, &slot);
	struct python_walk *walk = search->walk;

	if (!remembered)
		return;
	/* 3.9 needs the whole list, and a thread may have gone on into another interpreter. */
	if (*remembered && walk->layout.minor > 9 &&
	    !walk__word(walk, walk->interpreter + walk->layout.interpreter_next) &&
	    try_remembered(walk, *remembered))
		return;
	bpf_loop(PYTHON_MAX_SEARCH, search_on, search, 0);
	if (walk->frame && walk->nr_searched > NEAR_THREADS)
		*remembered = walk->thread;
}

/* The tid as the samples have it, which is in the recorder's pid namespace. */
walk_inline __u32 tid_in(struct task_struct *task, __u32 pid_namespace)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u32 deepest = BPF_CORE_READ(pid, level);
	char *number = (char *)pid + bpf_core_field_offset(struct pid, numbers);

	for (__u32 level = 0; level < MAX_PID_LEVELS && level <= deepest; level++) {
		struct upid *upid = (struct upid *)number;

		if (BPF_CORE_READ(upid, ns, ns.inum) == pid_namespace)
			return BPF_CORE_READ(upid, nr);
		number += bpf_core_type_size(struct upid);
	}
	return 0;
}

walk_inline __u64 kernel_word(const void *address)
{
	__u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), address);
	return word;
}

walk_inline void send_frames(const __u64 *registers, __u32 pid_namespace)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	struct image_key key;
	const struct image_entry *entry;
	struct sampled_stack *stack;
	struct search search;
	__u32 zero = 0;
	__u64 *count;

	if (!mm)
		return;
	key.start_code = BPF_CORE_READ(mm, start_code);
	key.end_code = BPF_CORE_READ(mm, end_code);
	key.start_stack = BPF_CORE_READ(mm, start_stack);
	entry = bpf_map_lookup_elem(&images, &key);
	search.walk = bpf_map_lookup_elem(&walks, &zero);
	if (!entry || !search.walk)
		return;

	stack = &search.walk->stack;
	stack->began = bpf_ktime_get_ns();
	stack->type = SAMPLED_STACK;
	stack->runtime = search.walk->note.head.runtime = entry->runtime;
	stack->ip = kernel_word(registers + PC);
	search.walk->thread_pointer = IS_X86_64 ? BPF_CORE_READ(task, thread.fsbase) :
						  BPF_CORE_READ(task, thread.uw.tp_value);
	python_walk__begin(search.walk, &entry->image,
			   kernel_word((const __u64 *)bpf_task_pt_regs(task) + SP));
	find_thread(&search);
	bpf_loop(PYTHON_MAX_STEPS, take_frame, &search, 0);
	if (!stack->depth)
		return;

	stack->cut = search.walk->frame != 0;
	stack->tid = tid_in(task, pid_namespace);
	stack->ended = bpf_ktime_get_ns();
	if (bpf_ringbuf_output(&records, stack,
			       offsetof(struct sampled_stack, frames) +
				       walk__limit(stack->depth, SAMPLED_MAX_FRAMES) *
					       sizeof(struct sampled_frame),
			       BPF_RB_NO_WAKEUP) &&
	    (count = bpf_map_lookup_elem(&lost, &zero)))
		__sync_fetch_and_add(count, 1);
}

/* An inherited copy has neither the owner nor the id of the event that was opened. */
walk_inline struct perf_event *original(struct perf_event *event)
{
	return BPF_CORE_READ(event, parent) ?: event;
}

/* Each whole period beyond one that the event has counted since its last sample is one dropped. */
walk_inline void count_missed(struct perf_event *event)
{
	struct last_sample now = { kernel_word(&event->count),
				   BPF_CORE_READ(event, hw.last_period) };
	__u64 id = BPF_CORE_READ(event, id), late = 0, periods;
	struct last_sample *last = bpf_map_lookup_elem(&counters, &id);
	struct perf_event *opened = original(event);
	struct sampled_missed missed;
	struct perf_event_attr attr;

	bpf_probe_read_kernel(&attr, PERF_ATTR_SIZE_VER0, &event->attr);
	if (attr.exclude_kernel || !now.period)
		return;
	/* A clock's timer that fires late skips periods, with or without a program. */
	if (attr.type == PERF_TYPE_SOFTWARE && attr.config <= PERF_COUNT_SW_TASK_CLOCK)
		late = bpf_ktime_get_ns() - BPF_CORE_READ(event, hw.hrtimer._softexpires);
	/* With inherit_stat, a count moves from copy to copy with its thread. */
	now.tid = attr.inherit_stat ? bpf_get_current_pid_tgid() : 0;
	now.count -= late;
	if (last && last->tid == now.tid && now.count > last->count) {
		/* No rounding: a clock counts on during switches, while its timer stands still. */
		periods =
			(now.count - last->count + (now.period == last->period) * now.period / 8) /
			(now.period > last->period ? now.period : last->period);
		now.missed = last->missed + (periods ? periods - 1 : 0);
	}
	now.count += late - late % now.period;

	missed = (struct sampled_missed){ SAMPLED_MISSED, now.missed, BPF_CORE_READ(opened, id) };
	if (now.missed && !bpf_ringbuf_output(&records, &missed, sizeof(missed), BPF_RB_NO_WAKEUP))
		now.missed = 0;
	if (last)
		*last = now;
	else
		bpf_map_update_elem(&counters, &id, &now, BPF_ANY);
}

int on_output(const __u64 *arguments);
int on_event(struct bpf_perf_event_data_kern *context);

/* Every sample of the host comes here, just before it is written. */
SEC("fentry/perf_event_output_forward")
int on_output(const __u64 *arguments)
{
	const struct sampled_recorder *ours = bpf_map_lookup_elem(&recorder, &(__u32){ 0 });
	struct perf_event *event = original((struct perf_event *)arguments[0]);
	struct perf_event_attr attr;

	if (!ours || tid_in(BPF_CORE_READ(event, owner), ours->pid_namespace) != ours->tid)
		return 0;
	bpf_probe_read_kernel(&attr, PERF_ATTR_SIZE_VER0, &event->attr);
	if (attr.sample_type & PERF_SAMPLE_STACK_USER && !attr.exclude_callchain_user)
		send_frames((const __u64 *)arguments[2], ours->pid_namespace);
	return 0;
}

SEC("perf_event")
int on_event(struct bpf_perf_event_data_kern *context)
{
	const struct sampled_recorder *ours = bpf_map_lookup_elem(&recorder, &(__u32){ 0 });

	count_missed(BPF_CORE_READ(context, event));
	if (ours)
		send_frames(BPF_CORE_READ(context, regs), ours->pid_namespace);
	return KEEP_SAMPLE;
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs on each sample, and sends the recorder the frames of a thread whose image it has entered. It
 * only reads. sampler.h says which of the programs are loaded. They serve x86-64 and arm64.
 * runtimes.mk puts each runtime's sample.bpf.h before this file.
 */
#include <linux/perf_event.h>

#include "code/runtimes/bpf/maps.h"
#include "code/runtimes/table.h"

#include <bpf/bpf_core_read.h>

#define KEEP_SAMPLE 1
#define MANY_UNREAD 4
#define WAKE_INTERVAL 100000000
#define MAX_PID_LEVELS 33
/* By their words in the kernel's pt_regs, which begins with the user's view of them. */
#define IS_X86_64 bpf_core_field_exists(struct thread_struct, fsbase)
#define PC (IS_X86_64 ? 16 : 32)
#define SP (IS_X86_64 ? 19 : 31)
#define FP (IS_X86_64 ? 4 : 29)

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

struct trace_event_raw_mm_page_alloc {
	unsigned long pfn;
	unsigned int order;
} relocated;

/* One copy of an event, at its last sample. */
struct last_sample {
	__u64 count, period;
	__u32 tid;
	__u32 missed; /* and not yet sent */
};

/* The samples in the ring whose functions the recorder has yet to see. CPUs may race on this. */
struct unread {
	__u64 taken; /* the recorder's place in the ring */
	__u64 woke_at;
	__u32 nr_samples, has_function;
};

struct unread_search {
	const struct sampled_stack *stack;
	struct unread *unread;
	__u64 written;
};

MAP(unread_samples, BPF_MAP_TYPE_ARRAY, __u32, struct unread, 1);
/* By key, where in the ring it was first sent. */
MAP(first_places, BPF_MAP_TYPE_LRU_HASH, __u64, __u64, 8192);
MAP(images, BPF_MAP_TYPE_HASH, struct image_key, struct image_entry, SAMPLED_MAX_IMAGES);
MAP(lost, BPF_MAP_TYPE_ARRAY, __u32, __u64, 1);
MAP(recorder, BPF_MAP_TYPE_ARRAY, __u32, struct sampled_recorder, 1);
MAP(counters, BPF_MAP_TYPE_LRU_HASH, __u64, struct last_sample, 8192);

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

/* The verifier must see that each runtime's size goes with its own buffer. */
#define CALL(name, most, unit)                                                      \
	case name##_row:                                                            \
		stack = name##__sample(&entry->image, &thread);                     \
		*size = stack ? walk__limit(stack->depth, most) * sizeof(unit) : 0; \
		return stack;
#define CALL_SAMPLED(name) CALL(name, SAMPLED_MAX_FRAMES, struct sampled_frame)
#define CALL_STEPPED(name) CALL(name, PARKED_MAX_WORDS, __u64)

/* The runtime fills in the frames, and all that tells where they belong. NULL if it cannot. */
walk_inline struct sampled_stack *walk_frames(const struct image_entry *entry,
					      struct task_struct *task, __u64 *size)
{
	struct sampled_stack *stack;
	const __u64 *user = (const __u64 *)bpf_task_pt_regs(task);
	struct sampled_thread thread = { kernel_word(user + PC),
					 kernel_word(user + SP),
					 kernel_word(user + FP),
					 IS_X86_64 ? task->thread.fsbase : task->thread.uw.tp_value,
					 user,
					 IS_X86_64 };

	switch (entry->runtime) {
		RUNTIMES(CALL_SAMPLED, CALL_STEPPED)
	default:
		return NULL;
	}
}

static long find_unread(__u32 index, struct unread_search *search)
{
	const struct sampled_frame *frame = &search->stack->frames[index % SAMPLED_MAX_FRAMES];
	__u64 *place = bpf_map_lookup_elem(&first_places, &frame->key);

	if (!place)
		bpf_map_update_elem(&first_places, &frame->key, &search->written, BPF_ANY);
	search->unread->has_function |= !place || *place >= search->unread->taken;
	return 0;
}

/*
 * A function with no note can be read only while its process lives. So the recorder is woken once
 * several samples depend on that, and not for a long tail of functions that come one by one.
 */
walk_inline bool should_wake(const struct sampled_stack *stack)
{
	struct unread_search search = { stack, bpf_map_lookup_elem(&unread_samples, &(__u32){ 0 }),
					bpf_ringbuf_query(&records, BPF_RB_PROD_POS) };
	__u64 taken = bpf_ringbuf_query(&records, BPF_RB_CONS_POS);
	struct unread *unread = search.unread;

	if (!unread)
		return false;
	if (unread->taken != taken)
		*unread = (struct unread){ .taken = taken, .woke_at = unread->woke_at };
	unread->has_function = false;
	bpf_loop(stack->depth, find_unread, &search, 0);
	unread->nr_samples += unread->has_function;
	if (unread->nr_samples < MANY_UNREAD || stack->began - unread->woke_at < WAKE_INTERVAL)
		return false;
	unread->woke_at = stack->began;
	return true;
}

walk_inline void send_frames(const __u64 *registers, __u32 pid_namespace)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct mm_struct *mm = task->mm;
	struct image_key key;
	const struct image_entry *entry;
	struct sampled_stack *stack;
	__u64 *count, began, size;

	if (!mm)
		return;
	key.start_code = mm->start_code;
	key.end_code = mm->end_code;
	key.start_stack = mm->start_stack;
	entry = bpf_map_lookup_elem(&images, &key);
	if (!entry)
		return;
	began = bpf_ktime_get_ns();
	stack = walk_frames(entry, task, &size);
	if (!stack || !stack->depth)
		return;

	stack->type = SAMPLED_STACK;
	stack->runtime = entry->runtime;
	stack->ip = kernel_word(registers + PC);
	stack->began = began;
	stack->tid = tid_in(task, pid_namespace);
	stack->ended = bpf_ktime_get_ns();
	if (bpf_ringbuf_output(&records, stack, offsetof(struct sampled_stack, frames) + size,
			       entry->runtime == node_row && should_wake(stack) ?
				       BPF_RB_FORCE_WAKEUP :
				       BPF_RB_NO_WAKEUP) &&
	    (count = bpf_map_lookup_elem(&lost, &(__u32){ 0 })))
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
int on_page(struct trace_event_raw_mm_page_alloc *hit);

/* Every sample of the host comes here, just before it is written. */
SEC("fentry/perf_event_output_forward")
int on_output(const __u64 *arguments)
{
	struct sampled_recorder *ours = bpf_map_lookup_elem(&recorder, &(__u32){ 0 });
	struct perf_event *event = original((struct perf_event *)arguments[0]);
	struct task_struct *owner = BPF_CORE_READ(event, owner);
	struct perf_event_attr attr;

	if (!ours || !owner)
		return 0;
	if (!ours->task && tid_in(owner, ours->pid_namespace) == ours->tid)
		ours->task = (__u64)owner;
	if (ours->task != (__u64)owner)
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

/* This comes before any event's filter, so it repeats that of lib/record/plan/memory_events.c. */
SEC("tracepoint")
int on_page(struct trace_event_raw_mm_page_alloc *hit)
{
	const struct sampled_recorder *ours = bpf_map_lookup_elem(&recorder, &(__u32){ 0 });
	__u64 shift = ours ? ours->page_shift : 0;

	/* While a program runs, the first word of a hit points to its registers. */
	if (shift && !(((hit->pfn ^ hit->pfn >> shift) & ((1ULL << shift) - 1)) >> hit->order))
		send_frames((const __u64 *)kernel_word(hit), ours->pid_namespace);
	return KEEP_SAMPLE;
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs on each sample, and sends the recorder the frames of a thread whose image it has entered. It
 * only reads, and keeps every sample. One object serves x86-64 and arm64.
 */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "runtimes/python/walk.h"

#define KEEP_SAMPLE 1
#define MAX_PID_LEVELS 33
/* A thread that lies further than this down its interpreter's list is remembered. */
#define NEAR_THREADS 16
#define FAR_THREAD_SLOTS 4096
/* pthread_self() is the thread pointer on x86-64, and less than this below it on arm64. */
#define MAX_PTHREAD_SIZE 4096
/* Where the context, which begins with the user's view of the registers, has the pc. */
#define X86_64_PC 16
#define ARM64_PC 32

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
/* The kernel never runs two of these programs on one CPU at once. */
MAP(walks, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct python_walk, 1);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");

struct search {
	struct python_walk *walk;
	__u64 thread_pointer;
};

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

walk_inline bool enter_if_ours(const struct search *search)
{
	return search->thread_pointer - search->walk->thread_id < MAX_PTHREAD_SIZE &&
	       python_walk__enter_thread(search->walk);
}

static long try_thread(__u32 index, struct search *search)
{
	return !python_walk__next_thread(search->walk) || enter_if_ours(search);
}

static long take_frame(__u32 index, struct search *search)
{
	return !python_walk__next_frame(search->walk);
}

/* A thread state that was freed may look as it did, but its neighbour points at it no more. */
walk_inline bool enter_remembered(const struct search *search, __u64 thread)
{
	struct python_walk *walk = search->walk;

	return python_walk__load_thread(walk, thread) &&
	       walk__word(walk, walk__field(walk, walk->layout.thread_previous) +
					walk->layout.thread_next) == thread &&
	       enter_if_ours(search);
}

walk_inline void find_thread(struct search *search)
{
	__u32 slot = (__u32)bpf_get_current_pid_tgid() % FAR_THREAD_SLOTS;
	__u64 *remembered = bpf_map_lookup_elem(&far_threads, &slot);

	if (!remembered || enter_remembered(search, *remembered))
		return;
	if (bpf_loop(PYTHON_MAX_THREADS, try_thread, search, 0) > NEAR_THREADS &&
	    search->walk->frame)
		*remembered = search->walk->thread;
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

int sample_frames(const volatile __u64 *registers);

SEC("perf_event")
int sample_frames(const volatile __u64 *registers)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	struct image_key key;
	const struct image_entry *entry;
	struct sampled_stack *stack;
	struct search search;
	__u32 zero = 0;
	__u64 *count;

	if (!mm)
		return KEEP_SAMPLE;
	key.start_code = BPF_CORE_READ(mm, start_code);
	key.end_code = BPF_CORE_READ(mm, end_code);
	key.start_stack = BPF_CORE_READ(mm, start_stack);
	entry = bpf_map_lookup_elem(&images, &key);
	search.walk = bpf_map_lookup_elem(&walks, &zero);
	if (!entry || !search.walk)
		return KEEP_SAMPLE;

	stack = &search.walk->stack;
	stack->began = bpf_ktime_get_ns();
	stack->type = SAMPLED_STACK;
	stack->runtime = search.walk->note.head.runtime = entry->runtime;
	if (bpf_core_field_exists(task->thread.fsbase)) {
		stack->ip = registers[X86_64_PC];
		search.thread_pointer = BPF_CORE_READ(task, thread.fsbase);
	} else {
		stack->ip = registers[ARM64_PC];
		search.thread_pointer = BPF_CORE_READ(task, thread.uw.tp_value);
	}
	python_walk__begin(search.walk, &entry->image);
	find_thread(&search);
	bpf_loop(PYTHON_MAX_STEPS, take_frame, &search, 0);
	if (!stack->depth)
		return KEEP_SAMPLE;

	stack->cut = search.walk->frame != 0;
	stack->tid = tid_in(task, entry->pid_namespace);
	stack->ended = bpf_ktime_get_ns();
	if (bpf_ringbuf_output(&records, stack,
			       offsetof(struct sampled_stack, frames) +
				       walk__limit(stack->depth, SAMPLED_MAX_FRAMES) *
					       sizeof(struct sampled_frame),
			       BPF_RB_NO_WAKEUP) &&
	    (count = bpf_map_lookup_elem(&lost, &zero)))
		__sync_fetch_and_add(count, 1);
	return KEEP_SAMPLE;
}

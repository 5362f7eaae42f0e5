/* SPDX-License-Identifier: GPL-2.0-only */
/* What the BPF program shares with the runtimes' parts of it. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "code/runtimes/walk.h"

#define MAP(name, kind, key_type, value_type, entries)  \
	struct {                                        \
		__uint(type, kind);                     \
		__uint(key_size, sizeof(key_type));     \
		__uint(value_size, sizeof(value_type)); \
		__uint(max_entries, entries);           \
	} name SEC(".maps")

/* The keys whose notes have been sent. */
MAP(sent_notes, BPF_MAP_TYPE_LRU_HASH, __u64, __u8, 8192);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");

/* A sampled thread, as it was in user mode. */
struct sampled_thread {
	__u64 pc, sp, fp, thread_pointer;
	const __u64 *registers; /* the words of pt_regs, in the kernel's memory */
	bool is_x86_64;
};

walk_inline __u64 kernel_word(const void *address)
{
	__u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), address);
	return word;
}

walk_inline bool walk__read(__u64 address, void *data, __u32 size)
{
	return !bpf_probe_read_user(data, size, (const void *)address);
}

walk_inline bool walk__is_note_sent(__u64 key)
{
	return bpf_map_lookup_elem(&sent_notes, &key);
}

walk_inline void walk__send_note(struct sampled_note *note, __u32 size)
{
	__u8 yes = 1;

	note->type = SAMPLED_NOTE;
	if (!bpf_ringbuf_output(&records, note, size, BPF_RB_NO_WAKEUP))
		bpf_map_update_elem(&sent_notes, &note->key, &yes, BPF_ANY);
}

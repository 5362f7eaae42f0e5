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

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A row for each runtime's folder, which defines NAME_runtime. It also has sample.bpf.h,
 * with NAME__sample() for the BPF program. Both that and the recorder compile this.
 */
#pragma once

#define RUNTIMES(SAMPLED, STEPPED) \
	SAMPLED(python)            \
	SAMPLED(node)              \
	SAMPLED(php)               \
	SAMPLED(ruby)              \
	STEPPED(hotspot)           \
	STEPPED(go)

#define RUNTIME_ROW(name) name##_row,
enum {
	RUNTIMES(RUNTIME_ROW, RUNTIME_ROW) NR_RUNTIMES
};

#define ALL_RUNTIMES ((1U << NR_RUNTIMES) - 1)

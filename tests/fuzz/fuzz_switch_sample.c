// SPDX-License-Identifier: GPL-2.0-only
/* The input is a sample of a context switch. The sample that is made from it must parse. */
#include "record/recorder/stages/stack_sample.h"
#include "record/waits/wait_records.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct perf_event_attr attr = {
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			       PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |
			       PERF_SAMPLE_RAW | STACK_COPY_FIELDS |
			       (size & 1 ? PERF_SAMPLE_CPU | PERF_SAMPLE_CGROUP : 0),
		.sample_regs_user = unwind_arch__perf_registers(unwind_arch__native()),
	};
	struct perf_event_header header = { PERF_RECORD_SAMPLE, 0, MIN(size, UINT16_MAX) & ~7 };
	autofree struct perf_event_header *record = malloc(MAX(header.size, sizeof(header)));
	autobuf struct buf made = { 0 };
	struct stack_sample parsed;
	struct wait_stack *stack;
	struct wait_place place;

	memcpy(record, data, header.size);
	*record = header;
	if (!switch_sample__parse(&place, &attr, record))
		return 0;
	stack = wait_stack__new(1, false, &place, CUT_SHORT_WAIT);
	wait_sample__add(&made, &attr, 1, stack, 1, size);
	if (!stack_sample__parse(&parsed, &attr, (const void *)made.data) ||
	    wait_sample__period(&attr, parsed.record) != size)
		abort();
	wait_stack__free(stack);
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only
/* Reads the code that has no rules, for what it shows of itself. */
#include <string.h>

#include "base/cleanup.h"
#include "code/unwind/sources.h"

/* So much code is looked at together, in 17 times as much memory. */
#define WINDOW_SIZE ((uint32_t)2 << 20)
/* Shorter gaps mostly align the next function, and are worth reading only in a small file. */
#define SHORT_GAP 16
#define SMALL_FILE ((uint64_t)4 << 20)
/* Code past this is left to frame pointers. */
#define MAX_INFERRED ((uint64_t)16 << 20)

struct code_window {
	struct buf gaps, code;
	uint64_t bytes_seen;
	void (*visit)(struct table_maker *maker, const uint8_t *code, const struct code_gap *gaps,
		      size_t nr_gaps);
};

static int close_window(struct table_maker *maker, struct code_window *window, struct error *err)
{
	const struct code_gap *gaps = (const void *)window->gaps.data;
	size_t count = TAKE(window->gaps.size, 0) / sizeof(*gaps);
	uint32_t size = count ? gaps[count - 1].end - gaps->start : 0;

	if (window->gaps.failed)
		return error__oom(err);
	if (!count || !table_builder__work(&maker->builder, size / 16))
		return 0;
	if (elf_file__read(maker->elf, gaps->start, size, &window->code, err))
		return -err->code;
	window->visit(maker, window->code.data, gaps, count);
	return 0;
}

static int visit_segment(struct table_maker *maker, struct code_window *window, uint32_t start,
			 uint32_t limit, struct error *err)
{
	struct code_gap gap = { start, limit };

	for (; window->bytes_seen < MAX_INFERRED && table_builder__work(&maker->builder, 1) &&
	       table_builder__first_gap(&maker->builder, &gap.start, &gap.end);
	     gap = (struct code_gap){ gap.end, limit }) {
		if (gap.end - gap.start < SHORT_GAP && maker->elf->size > SMALL_FILE)
			continue;
		gap.end = MIN(gap.end, gap.start + WINDOW_SIZE);
		if (window->gaps.size &&
		    gap.end - ((const struct code_gap *)window->gaps.data)->start > WINDOW_SIZE &&
		    close_window(maker, window, err))
			return -err->code;
		buf__add(&window->gaps, &gap, sizeof(gap));
		window->bytes_seen += gap.end - gap.start;
	}
	return close_window(maker, window, err);
}

static int visit_gaps(struct table_maker *maker, struct code_window window, struct error *err)
{
	const GElf_Shdr *text = elf_file__section(maker->elf, ".text");
	uint32_t start;
	int ret = 0;

	for (size_t i = 0; !ret && i < maker->elf->nr_segments; i++) {
		const GElf_Phdr *segment = &maker->elf->segments[i];
		uint64_t address = segment->p_vaddr, size = segment->p_filesz;

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		/* Some linkers put all that is read-only in this segment. */
		if (text && text->sh_addr - address < size && !segment->p_offset) {
			address = text->sh_addr;
			size = text->sh_size;
		}
		if (elf_file__code_offset(maker->elf, address, size, &start))
			ret = visit_segment(maker, &window, start, start + size, err);
	}
	buf__release(&window.gaps);
	buf__release(&window.code);
	return ret;
}

static void find_trampolines(struct table_maker *maker, const uint8_t *code,
			     const struct code_gap *gaps, size_t nr_gaps)
{
	for (size_t i = 0; i < nr_gaps * ARRAY_SIZE(maker->arch->sigreturn); i++) {
		const struct code_pattern *pattern = &maker->arch->sigreturn[i / nr_gaps];
		const struct code_gap *gap = &gaps[i % nr_gaps];
		const uint8_t *at = code + (gap->start - gaps->start);
		const uint8_t *end = at + (gap->end - gap->start);

		for (; (at = memmem(at, end - at, pattern->bytes, pattern->size)); at++) {
			uint32_t place = gaps->start + (at - code);

			/* A return address is looked up one byte earlier. */
			table_builder__add_span(
				&maker->builder,
				place - MIN(place - gap->start, maker->arch->instruction_alignment),
				place + pattern->size, RULE_SIGNAL);
		}
	}
}

/* musl and arm64's vDSO have no rules for the code that a signal handler returns to. */
int add_signal_rules(struct table_maker *maker, struct error *err)
{
	return visit_gaps(maker, (struct code_window){ .visit = find_trampolines }, err);
}

int add_inferred_rules(struct table_maker *maker, struct error *err)
{
	/* Go changes stacks in ways that only its frame pointers follow. */
	if (elf_file__section(maker->elf, ".go.buildinfo"))
		return 0;
	return visit_gaps(maker, (struct code_window){ .visit = code_flow__add_rules }, err);
}

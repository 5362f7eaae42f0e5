// SPDX-License-Identifier: GPL-2.0-only
#include "record/spec/values.h"

#include <ctype.h>
#include <linux/perf_event.h>
#include <string.h>

#include "base/units.h"

/* A record's size is 16 bits, and a dump is whole words. */
#define MAX_STACK_SIZE 65528

char *values__trim(char *text)
{
	size_t length;

	while (isspace((unsigned char)*text))
		text++;
	for (length = strlen(text); length && isspace((unsigned char)text[length - 1]); length--)
		text[length - 1] = '\0';
	return text;
}

int values__stack_size(const char *text, uint32_t *stack_size, struct error *err)
{
	uint64_t bytes;

	if (units__parse_number(text, 0, UINT64_MAX, &bytes, err) &&
	    units__parse_size(text, &bytes, err))
		return -EINVAL;
	if (!bytes || bytes > MAX_STACK_SIZE)
		return error__usage(err, "a stack dump holds 8 to %d bytes, not '%s'",
				    MAX_STACK_SIZE, text);
	*stack_size = ALIGN8(bytes);
	return 0;
}

int values__call_graph(const char *text, enum call_graph *mode, uint32_t *stack_size,
		       uint16_t *max_stack, struct error *err)
{
	autofree char *copy = strdup(text);
	char *size = copy, *name;
	uint64_t frames;

	if (!copy)
		return error__oom(err);
	name = values__trim(strsep(&size, ","));
	if (!strcasecmp(name, "dwarf") || !strcasecmp(name, "auto")) {
		*mode = strcasecmp(name, "auto") ? CALL_GRAPH_DWARF : CALL_GRAPH_AUTO;
		return size ? values__stack_size(size, stack_size, err) : 0;
	}
	if (!strcasecmp(name, "fp")) {
		*mode = CALL_GRAPH_FP;
		if (size && units__parse_number(size, 1, UINT16_MAX, &frames, err))
			return -EINVAL;
		*max_stack = size ? frames : 0;
	} else if (!size && !strcasecmp(name, "lbr")) {
		*mode = CALL_GRAPH_LBR;
	} else if (!size && (!strcasecmp(name, "no") || !strcasecmp(name, "none"))) {
		*mode = CALL_GRAPH_NONE;
	} else {
		error__usage(err, "'%s' is not a kind of call graph", text);
		return error__cure(err, "Write auto[,BYTES], fp[,FRAMES], dwarf[,BYTES] or lbr.");
	}
	return 0;
}

int values__branch_filter(const char *text, uint64_t *mask, struct error *err)
{
	/* In the order of their bits. */
	static const char *const names[] = {
		"u",	    "k",	 "hv",	      "any",	  "any_call", "any_ret", "ind_call",
		"abort_tx", "in_tx",	 "no_tx",     "cond",	  "stack",    "ind_jmp", "call",
		"no_flags", "no_cycles", "save_type", "hw_index", "priv",
	};
	autofree char *copy = strdup(text);

	if (!copy)
		return error__oom(err);
	for (char *rest = copy; rest;) {
		const char *name = values__trim(strsep(&rest, ","));
		size_t bit = 0;

		while (bit < ARRAY_SIZE(names) && strcasecmp(names[bit], name) != 0)
			bit++;
		if (bit == ARRAY_SIZE(names)) {
			error__usage(err, "'%s' is not a kind of branch", name);
			return error__cure(err, "Choose from any, any_call, any_ret, ind_call, "
						"ind_jmp, call and cond, and add u or k.");
		}
		*mask |= UINT64_C(1) << bit;
	}
	if (!(*mask & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
		*mask |= PERF_SAMPLE_BRANCH_ANY;
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only
#include "record/spec/values.h"

#include <ctype.h>
#include <linux/perf_event.h>
#include <string.h>

#include "base/units.h"

/* A record's size is 16 bits, and a dump is whole words. */
#define MAX_STACK_SIZE 65528
#define MAX_RING_SIZE (UINT64_C(4) << 30)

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

int values__ring_size(const char *text, uint64_t *bytes, struct error *err)
{
	uint64_t page = sysconf(_SC_PAGESIZE), wanted;

	if (strchr(text, ','))
		return error__usage(err, "'%s' sizes an AUX area, which is not supported", text);
	if (!units__parse_number(text, 0, UINT64_MAX, &wanted, err))
		wanted = MIN(wanted, MAX_RING_SIZE) * page;
	else if (units__parse_size(text, &wanted, err))
		return -EINVAL;
	if (!wanted || wanted > MAX_RING_SIZE)
		return error__usage(err, "'%s' is not between one page and %s", text,
				    SIZE_TEXT(MAX_RING_SIZE));
	for (*bytes = page; *bytes < wanted;)
		*bytes *= 2;
	return 0;
}

static bool read_trigger(char *text, struct trigger_option *trigger, struct error *err)
{
	static const char *const resources[] = { "cpu", "memory", "io" };
	const char *resource = values__trim(strsep(&text, ":")), *kind = "some";
	uint64_t percent;
	size_t length;

	if (!text)
		return false;
	if (strchr(text, ':'))
		kind = values__trim(strsep(&text, ":"));
	text = values__trim(text);
	length = strlen(text);
	if (length && text[length - 1] == '%')
		text[length - 1] = '\0';
	if (units__parse_number(text, 1, 100, &percent, err))
		return false;

	*trigger = (struct trigger_option){ .full = !strcasecmp(kind, "full"), .percent = percent };
	for (size_t i = 0; i < ARRAY_SIZE(resources); i++)
		if (!strcasecmp(resource, resources[i]))
			snprintf(trigger->resource, sizeof(trigger->resource), "%s", resources[i]);
	return trigger->resource[0] && (trigger->full || !strcasecmp(kind, "some"));
}

int values__trigger(const char *text, struct trigger_option *trigger, struct error *err)
{
	autofree char *copy = strdup(text);

	if (!copy)
		return error__oom(err);
	if (read_trigger(copy, trigger, err))
		return 0;
	error__usage(err, "'%s' is not a trigger", text);
	return error__cure(err, "Write cpu|memory|io[:some|full]:PERCENT, with a whole PERCENT "
				"from 1 to 100, such as memory:full:20.");
}

int values__switch_output(const char *text, uint64_t *bytes, uint64_t *ns, struct error *err)
{
	autofree char *copy = strdup(text);

	if (!copy)
		return error__oom(err);
	for (char *rest = copy; rest;) {
		const char *part = values__trim(strsep(&rest, ","));
		unsigned char unit = *part ? part[strlen(part) - 1] : 0;

		if (!strcasecmp(part, "signal"))
			continue;
		/* As in perf, 1M is a size and 1m is a time. */
		if (isalpha(unit) && unit != 'M' && !units__parse_span(part, ns, err))
			continue;
		if (isalpha(unit) && !units__parse_size(part, bytes, err))
			continue;
		error__usage(err, "'%s' is not a size, a time or 'signal'", part);
		return error__cure(err, "Give a unit: 100M is a size, and 30s or 5m is a time.");
	}
	return 0;
}

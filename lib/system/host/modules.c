// SPDX-License-Identifier: GPL-2.0-only
#include "system/host/modules.h"

#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/compare.h"
#include "base/io.h"

/* kallsyms gives no lengths, so this much is allowed for a module's last function. */
#define LAST_FUNCTION_ROOM 8192

void modules__release(struct modules *modules)
{
	free(modules->items);
	*modules = (struct modules){ 0 };
}

static int by_start(const void *a, const void *b)
{
	const struct module_text *first = a, *second = b;

	return COMPARE(first->start, second->start);
}

int modules__list(const char *root, struct modules *modules)
{
	autofclose FILE *file = io__open_text("%s/proc/modules", root);
	autofree char *line = NULL;
	size_t room = 0;

	while (file && getline(&line, &room, file) > 0) {
		struct module_text module = { 0 };

		if (sscanf(line, "%63s %" SCNu64 " %*s %*s %*s %" SCNx64, module.name, &module.size,
			   &module.start) != 3 ||
		    !module.start)
			continue;
		if (!ARRAY_APPEND(modules->items, modules->nr))
			return -ENOMEM;
		module.end = module.start + MIN(module.size, UINT64_MAX - module.start);
		modules->items[modules->nr - 1] = module;
	}
	if (modules->nr)
		qsort(modules->items, modules->nr, sizeof(*modules->items), by_start);
	for (size_t i = 1; i < modules->nr; i++)
		modules->items[i - 1].end = MIN(modules->items[i - 1].end, modules->items[i].start);
	return 0;
}

static int by_range(const void *key, const void *item)
{
	const struct module_text *module = item;
	uint64_t address = *(const uint64_t *)key;

	return (address >= module->end) - (address < module->start);
}

static bool is_owner(const struct module_text *module, const char *owner)
{
	size_t length = strlen(module->name);

	return !strncmp(owner, module->name, length) && owner[length] == ']';
}

/* After a module's code may come another's data, a BPF program, or room for the next module. */
static int trim_to_symbols(const char *root, struct modules *modules)
{
	autofree uint64_t *last = calloc(modules->nr, sizeof(*last));
	autofclose FILE *kallsyms = io__open_text("%s/proc/kallsyms", root);
	autofree char *line = NULL;
	size_t room = 0;

	if (!last)
		return -ENOMEM;
	while (kallsyms && getline(&line, &room, kallsyms) > 0) {
		const char *owner = strstr(line, "\t[");
		struct module_text *module;
		uint64_t address;
		char *type;

		if (!owner)
			continue;
		address = strtoull(line, &type, 16);
		module = bsearch(&address, modules->items, modules->nr, sizeof(*module), by_range);
		if (!module || *type != ' ' || !strchr("tTwW", type[1]))
			continue;
		if (is_owner(module, owner + 2))
			last[module - modules->items] = MAX(last[module - modules->items], address);
		else if (address > module->start)
			module->end = address;
	}
	for (size_t i = 0; i < modules->nr; i++) {
		struct module_text *module = &modules->items[i];

		if (last[i] && last[i] < module->end)
			module->end = last[i] + MIN(module->end - last[i], LAST_FUNCTION_ROOM);
	}
	return 0;
}

static bool are_same(const struct modules *a, const struct modules *b)
{
	for (size_t i = 0; a->nr == b->nr && i < a->nr; i++)
		if (memcmp(&a->items[i], &b->items[i], offsetof(struct module_text, end)) != 0)
			return false;
	return a->nr == b->nr;
}

int modules__refresh(const char *root, struct modules *modules)
{
	automodules struct modules now = { 0 };
	int ret = modules__list(root, &now);

	if (ret || are_same(&now, modules))
		return ret;
	ret = now.nr ? trim_to_symbols(root, &now) : 0;
	if (!ret)
		now = TAKE(*modules, now);
	return ret;
}

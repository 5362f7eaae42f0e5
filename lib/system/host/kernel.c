// SPDX-License-Identifier: GPL-2.0-only
#include "system/host/kernel.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "system/host/notes.h"

/* _etext is tens of milliseconds into kallsyms, so the text is given more room than any needs. */
#define KERNEL_TEXT_ROOM (UINT64_C(256) << 20)

static int visit_text(const char *root, mapping_fn *visit, void *context)
{
	autofclose FILE *kallsyms = io__open_text("%s/proc/kallsyms", root);
	struct mapping text = { .prot = PROT_READ | PROT_EXEC, .flags = MAP_PRIVATE };
	char line[1024], name[16], path[PATH_MAX];

	while (kallsyms && fgets(line, sizeof(line), kallsyms)) {
		if (sscanf(line, "%" SCNx64 " %*c %15s", &text.start, name) != 2 ||
		    (strcmp(name, "_text") != 0 && strcmp(name, "_stext") != 0))
			continue;
		if (!text.start)
			break;
		snprintf(path, sizeof(path), "%s/sys/kernel/notes", root);
		notes__read_build_id(path, &text.identity.build_id);
		snprintf(path, sizeof(path), KERNEL_NAME "%s", name);
		text.path = path;
		text.offset = text.start;
		text.end = text.start + MIN(KERNEL_TEXT_ROOM, UINT64_MAX - text.start);
		return visit(context, &text);
	}
	return 0;
}

int kernel__visit(const char *root, const struct modules *modules, mapping_fn *visit, void *context)
{
	int ret = visit_text(root, visit, context);

	for (size_t i = 0; !ret && i < modules->nr; i++) {
		const struct module_text *text = &modules->items[i];
		char path[PATH_MAX];
		struct mapping module = { .start = text->start,
					  .end = text->end,
					  .prot = PROT_READ | PROT_EXEC,
					  .flags = MAP_PRIVATE,
					  .path = path };

		snprintf(path, sizeof(path), "%s/sys/module/%s/notes/.note.gnu.build-id", root,
			 text->name);
		notes__read_build_id(path, &module.identity.build_id);
		snprintf(path, sizeof(path), "[%s]", text->name);
		ret = module.start < module.end ? visit(context, &module) : 0;
	}
	return ret;
}

int kernel__mappings(const char *root, mapping_fn *visit, void *context)
{
	automodules struct modules modules = { 0 };

	return modules__list(root, &modules) ?: kernel__visit(root, &modules, visit, context);
}

static int found(void *context, const struct mapping *mapping)
{
	(void)context;
	(void)mapping;
	return 1;
}

const char *kernel__why_hidden(const char *root)
{
	autofclose FILE *kallsyms = io__open_text("%s/proc/kallsyms", root);
	char level[16];

	if (visit_text(root, found, NULL))
		return NULL;
	if (!kallsyms || fgetc(kallsyms) == EOF)
		return "/proc/kallsyms cannot be read: a container may mask it, as do "
		       "ProtectKernelTunables= and ProtectKernelLogs= in a unit";
	if (!io__read_line(level, sizeof(level), "%s/proc/sys/kernel/kptr_restrict", root) &&
	    strtol(level, NULL, 10) > 1)
		return "kernel.kptr_restrict is 2, which hides its addresses even from root: set "
		       "it to 1";
	return "kernel.kptr_restrict or kernel.perf_event_paranoid hides its addresses without "
	       "CAP_SYSLOG: run it through the service, or with sudo";
}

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

/* Gives the address and the name of the text's first symbol, or 0 if that is hidden. */
static uint64_t find_text(FILE *kallsyms, char name[16])
{
	uint64_t address;
	char line[1024];

	while (kallsyms && fgets(line, sizeof(line), kallsyms))
		if (sscanf(line, "%" SCNx64 " %*c %15s", &address, name) == 2 &&
		    (!strcmp(name, "_text") || !strcmp(name, "_stext")))
			return address;
	return 0;
}

int kernel__visit(const char *root, const struct modules *modules, mapping_fn *visit, void *context)
{
	autofclose FILE *kallsyms = io__open_text("%s/proc/kallsyms", root);
	char name[16], path[PATH_MAX];
	const struct mapping code = { .prot = PROT_READ | PROT_EXEC,
				      .flags = MAP_PRIVATE,
				      .path = path };
	struct mapping text = code;
	int ret = 0;

	text.start = text.offset = find_text(kallsyms, name);
	if (text.start) {
		text.end = text.start + MIN(KERNEL_TEXT_ROOM, UINT64_MAX - text.start);
		notes__read_build_id(PATH_IN(root, "sys/kernel/notes"), &text.identity.build_id);
		snprintf(path, sizeof(path), KERNEL_NAME "%s", name);
		ret = visit(context, &text);
	}
	for (size_t i = 0; !ret && i < modules->nr; i++) {
		const struct module_text *module = &modules->items[i];

		text = code;
		text.start = module->start;
		text.end = module->end;
		snprintf(path, sizeof(path), "%s/sys/module/%s/notes/.note.gnu.build-id", root,
			 module->name);
		notes__read_build_id(path, &text.identity.build_id);
		snprintf(path, sizeof(path), "[%s]", module->name);
		ret = text.start < text.end ? visit(context, &text) : 0;
	}
	return ret;
}

int kernel__mappings(const char *root, mapping_fn *visit, void *context)
{
	automodules struct modules modules = { 0 };

	return modules__list(root, &modules) ?: kernel__visit(root, &modules, visit, context);
}

const char *kernel__why_hidden(const char *root)
{
	autofclose FILE *kallsyms = io__open_text("%s/proc/kallsyms", root);
	char name[16], level[16];

	if (find_text(kallsyms, name))
		return NULL;
	if (!kallsyms || !ftell(kallsyms))
		return "/proc/kallsyms cannot be read: a container may mask it, as do "
		       "ProtectKernelTunables= and ProtectKernelLogs= in a unit";
	if (!io__read_line(level, sizeof(level), "%s/proc/sys/kernel/kptr_restrict", root) &&
	    strtol(level, NULL, 10) > 1)
		return "kernel.kptr_restrict is 2, which hides its addresses even from root: set "
		       "it to 1";
	return "kernel.kptr_restrict or kernel.perf_event_paranoid hides its addresses without "
	       "CAP_SYSLOG: run it through the service, or with sudo";
}

// SPDX-License-Identifier: GPL-2.0-only
/* /proc/modules, the modules' lines of /proc/kallsyms after a NUL, and a cgroup.procs. */
#include <fcntl.h>
#include <string.h>

#include "../unit/fake_root.h"
#include "base/cleanup.h"
#include "base/io.h"
#include "system/host/modules.h"
#include "system/host/unit.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void put(const char *directory, const char *name, const void *data, size_t size)
{
	autoclose int dir = io__make_directory(directory) ?: open(directory, O_PATH | O_CLOEXEC);
	autoclose int fd = openat(dir, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd < 0 || io__write(fd, data, size))
		abort();
}

static void read_modules(const uint8_t *data, size_t size)
{
	size_t first = strnlen((const char *)data, size), second = MIN(first + 1, size);
	automodules struct modules modules = { 0 };
	char proc[PATH_MAX];

	snprintf(proc, sizeof(proc), "%s/proc", fake_root__path());
	put(proc, "modules", data, first);
	put(proc, "kallsyms", data + second, size - second);
	if (modules__refresh(fake_root__path(), &modules))
		abort();
	for (size_t i = 0; i < modules.nr; i++) {
		const struct module_text *module = &modules.items[i];

		if (!module->start || module->end < module->start ||
		    (i && module[-1].end > module->start))
			abort();
	}
}

static void read_processes(const uint8_t *data, size_t size)
{
	struct unit_place place = { 0 };
	struct pid_list list = { 0 };

	snprintf(place.directory, PATH_MAX, "%s/fuzzed.service", fake_root__path());
	put(place.directory, "cgroup.procs", data, size);
	if (cgroup__processes(place.directory, &list))
		abort();
	for (size_t i = 0; i < list.nr; i++)
		if (list.pids[i] <= 0)
			abort();
	pid_list__release(&list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	read_modules(data, size);
	read_processes(data, size);
	return 0;
}

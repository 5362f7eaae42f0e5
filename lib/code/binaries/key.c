// SPDX-License-Identifier: GPL-2.0-only
#include "code/binaries/key.h"

#include <string.h>

#include "base/cleanup.h"
#include "code/binaries/made_id.h"
#include "system/host/kernel.h"

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

enum binary_kind binary_kind__of(const char *path, bool in_kernel)
{
	static const char *const anonymous[] = {
		"//anon", "[anon", "/anon_hugepage", "/dev/zero", "/SYSV", "[heap]", "[stack",
	};

	if (in_kernel)
		return starts_with(path, KERNEL_NAME) || strstr(path, "vmlinux") ? BINARY_KERNEL :
										   BINARY_MODULE;
	if (starts_with(path, "[vdso"))
		return BINARY_VDSO;
	for (size_t i = 0; i < ARRAY_SIZE(anonymous); i++) {
		if (starts_with(path, anonymous[i]))
			return BINARY_JIT;
	}
	return BINARY_USER;
}

bool binary_path__is_memfd(const char *path)
{
	return starts_with(path, "/memfd:");
}

bool binary_path__may_be_program(const char *path)
{
	const char *name = strrchr(path, '/');

	if (*path != '/' || binary_kind__of(path, false) != BINARY_USER ||
	    binary_path__is_memfd(path))
		return false;
	for (const char *at = name; (at = strstr(at + 1, ".so"));)
		if (strchr(". ", at[3]))
			return false;
	return true;
}

/* Runtimes that keep no page both writable and executable put their code in a memfd. */
bool binary__is_generated(const char *path, const struct build_id *id)
{
	return id->size ? made_id__is_jit(id) : binary_path__is_memfd(path);
}

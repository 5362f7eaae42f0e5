// SPDX-License-Identifier: GPL-2.0-only
#include "code/unwind/arch.h"

#include "base/cleanup.h"
#include "code/unwind/unwind.h"

static const struct unwind_arch *const architectures[] = { &unwind_x86_64, &unwind_arm64 };

const struct unwind_arch *unwind_arch__named(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(architectures); i++)
		if (!strcmp(name, architectures[i]->names[0]) ||
		    !strcmp(name, architectures[i]->names[1]))
			return architectures[i];
	return NULL;
}

const struct unwind_arch *unwind_arch__of_machine(uint16_t machine)
{
	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++)
		if (architectures[i]->machine == machine)
			return architectures[i];
	return NULL;
}

const struct unwind_arch *unwind_arch__native(void)
{
#if defined(__x86_64__)
	return &unwind_x86_64;
#elif defined(__aarch64__)
	return &unwind_arm64;
#else
	return NULL;
#endif
}

uint64_t unwind_arch__perf_registers(const struct unwind_arch *arch)
{
	uint64_t mask = UINT64_C(1) << arch->perf_pc;

	for (unsigned int i = 0; i < arch->nr_registers; i++)
		mask |= UINT64_C(1) << arch->perf_numbers[i];
	return mask;
}

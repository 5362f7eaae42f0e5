// SPDX-License-Identifier: GPL-2.0-only
#include "libdw_stack.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>

#include "base/cleanup.h"
#include "code/unwind/unwind.h"

/* perf's numbers for the registers in DWARF's order, and then for the program counter. */
#ifdef __x86_64__
static const uint8_t perf_numbers[] = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8 };
#define SP 7
#else
static const uint8_t perf_numbers[] = { 0,  1,	2,  3,	4,  5,	6,  7,	8,  9,	10,
					11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
					22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32 };
#define SP 31
#endif

static struct {
	Dwfl *dwfl;
	pid_t pid;
	size_t nr_maps;
	Dwarf_Word registers[ARRAY_SIZE(perf_numbers)];
	struct stack_copy copy;
	uint64_t *addresses;
	size_t count, room;
} walk;

static pid_t next_thread(Dwfl *dwfl, void *context, void **thread_context)
{
	(void)dwfl;
	return TAKE(*thread_context, context) ? 0 : 1;
}

static bool read_memory(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *value, void *context)
{
	(void)dwfl;
	(void)context;
	return stack_copy__read(&walk.copy, address, value);
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
	(void)context;
	dwfl_thread_state_register_pc(thread, walk.registers[ARRAY_SIZE(perf_numbers) - 1]);
	return dwfl_thread_state_registers(thread, 0, MIN(ARRAY_SIZE(perf_numbers), 32),
					   walk.registers);
}

static int take_frame(Dwfl_Frame *frame, void *context)
{
	Dwarf_Addr pc;
	bool exact;

	(void)context;
	if (walk.count == walk.room || !dwfl_frame_pc(frame, &pc, &exact))
		return DWARF_CB_ABORT;
	walk.addresses[walk.count++] = pc - !exact;
	return DWARF_CB_OK;
}

/* Debian's binaries lie in memory as they do in their files, so the offset gives the base. */
static void begin_process(const struct maps *maps)
{
	static const Dwfl_Callbacks no_search = { .find_debuginfo = dwfl_build_id_find_debuginfo };
	static const Dwfl_Thread_Callbacks copy = { next_thread, .memory_read = read_memory,
						    .set_initial_registers = set_registers };

	dwfl_end(walk.dwfl);
	walk.dwfl = dwfl_begin(&no_search);
	for (const struct map *map = maps__next(maps, 0); map; map = maps__next(maps, map->end))
		dwfl_report_elf(walk.dwfl, map->dso->path, map->dso->path, -1,
				map->start - map->offset, false);
	dwfl_report_end(walk.dwfl, NULL, NULL);
	dwfl_attach_state(walk.dwfl, NULL, 1, &copy, &walk);
}

size_t libdw_stack__unwind(const struct sample *sample, const struct maps *maps,
			   uint64_t *addresses, size_t room)
{
	const struct sample_regs *regs = &sample->user_regs;

	if (walk.pid != sample->pid || walk.nr_maps != maps->nr)
		begin_process(maps);
	walk.pid = sample->pid;
	walk.nr_maps = maps->nr;
	for (size_t i = 0; i < ARRAY_SIZE(perf_numbers); i++)
		walk.registers[i] = regs->values[__builtin_popcountll(
			regs->mask & ((UINT64_C(1) << perf_numbers[i]) - 1))];
	walk.copy =
		(struct stack_copy){ walk.registers[SP], sample->stack.data, sample->stack.size };
	walk.addresses = addresses;
	walk.room = room;
	walk.count = 0;
	dwfl_getthread_frames(walk.dwfl, 1, take_frame, NULL);
	return walk.count;
}

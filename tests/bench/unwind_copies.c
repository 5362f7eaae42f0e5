// SPDX-License-Identifier: GPL-2.0-only
/*
 * unwind_copies FILE [libdw]: unwinds the stack copies of a recording of this host. For each it
 * prints the thread, the time, the verdict, the nanoseconds that it took, and its frames' offsets
 * in their files; then a bar, and libdw's frames if they are asked for.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "code/symbols/saved_stack.h"
#include "code/unwind/maker.h"
#include "code/unwind/table.h"
#include "libdw_stack.h"
#include "perfdata/read/reader.h"
#include "record/stream/tasks.h"

static struct tasks tasks;
static bool by_libdw;
static uint64_t time_making_tables;

static int make_table(const char *path, struct buf *block)
{
	autoelf struct elf_file *elf = NULL;
	int ret = strcmp(path, "[vdso]") != 0 ? elf_file__open(path, &elf) :
						elf_file__open_vdso(&elf);
	struct error err;

	return ret ?: unwind_table__make_from(elf, NULL, block, &err);
}

static const struct unwind_table *table_of(struct dso *dso)
{
	static struct made_table {
		UT_hash_handle hh;
		struct dso *dso;
		struct unwind_table *table;
	} * all;
	struct made_table *made;

	HASH_FIND_PTR(all, &dso, made);
	if (!made && (made = calloc(1, sizeof(*made)))) {
		uint64_t began = clock__now(CLOCK_MONOTONIC);
		struct buf block = { 0 };

		if (!make_table(dso->path, &block))
			unwind_table__adopt(block.data, block.size, &made->table);
		made->dso = dso__get(dso);
		HASH_ADD_PTR(all, dso, made);
		time_making_tables += clock__now(CLOCK_MONOTONIC) - began;
	}
	return made ? made->table : NULL;
}

static enum unwind_code find_code(void *maps, uint64_t address, struct unwind_mapping *mapping)
{
	const struct map *map = maps__find(maps, address);

	if (!map)
		return CODE_UNMAPPED;
	*mapping = (struct unwind_mapping){ map->start, map->end, map->offset, table_of(map->dso) };
	return mapping->table ? CODE_TABLE : CODE_GENERATED;
}

static void print_offset(const struct maps *maps, uint64_t address)
{
	const struct map *map = maps__find(maps, address);

	printf(" %" PRIx64, map ? address - map->start + map->offset : address);
}

static void print_stack(const struct header *header, const struct record *record,
			const struct sample *sample, struct maps *maps)
{
	static struct unwound_stack stack;
	uint64_t began = clock__now(CLOCK_MONOTONIC), addresses[UNWIND_MAX_FRAMES];
	size_t count;

	saved_stack__unwind(header__text(header, FEATURE_ARCH), &header->events[record->event].attr,
			    sample, &(struct unwind_process){ .find = find_code, .context = maps },
			    &stack);
	began += TAKE(time_making_tables, 0);
	printf("%d %" PRIu64 " %s %" PRIu64, sample->tid, sample->time,
	       stack_cut__text(stack.cut)->key, clock__now(CLOCK_MONOTONIC) - began);
	for (size_t i = 0; i < stack.depth; i++)
		print_offset(maps, unwind_frame__address(&stack.frames[i]));
	printf(" |");
	count = by_libdw ? libdw_stack__unwind(sample, maps, addresses, ARRAY_SIZE(addresses)) : 0;
	for (size_t i = 0; i < count; i++)
		print_offset(maps, addresses[i]);
	putchar('\n');
}

static void apply(const struct record *record, const struct record_fields *fields)
{
	struct thread *thread;

	if (fields->pid <= 0)
		return;
	if (record->type == PERF_RECORD_FORK)
		tasks__fork(&tasks, fields->pid, fields->tid, fields->ppid, fields->ptid,
			    fields->time);
	thread = tasks__get(&tasks, fields->pid, fields->tid);
	if (thread && record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC)
		tasks__exec(&tasks, thread);
	if (thread && record->type == PERF_RECORD_MMAP2 && fields->prot & PROT_EXEC)
		maps__insert(&thread->process->maps, &tasks.dsos,
			     &(struct mapping){ fields->start, fields->start + fields->length,
						fields->file_offset, .path = fields->name });
}

int main(int argc, char **argv)
{
	struct record_fields fields;
	struct reader *reader;
	struct record record;
	struct sample sample;
	struct error err;
	int ret = reader__open(argc > 1 ? argv[1] : "-", READER_TIME_ORDER, &reader, &err);

	by_libdw = argc > 2;
	while (ret >= 0 && (ret = reader__next(reader, &record, &err)) > 0) {
		struct thread *thread;

		if (record.type != PERF_RECORD_SAMPLE) {
			if (!record__decode(&record, &fields, &err))
				apply(&record, &fields);
		} else if (!sample__decode(reader__header(reader), &record, &sample, &err) &&
			   sample.stack.size &&
			   (thread = tasks__get(&tasks, sample.pid, sample.tid))) {
			print_stack(reader__header(reader), &record, &sample,
				    &thread->process->maps);
		}
	}
	if (ret)
		fprintf(stderr, "%s\n", err.cause);
	return !!ret;
}

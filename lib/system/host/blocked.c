// SPDX-License-Identifier: GPL-2.0-only
#include "system/host/blocked.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>

#include "base/cleanup.h"
#include "base/compare.h"
#include "base/io.h"
#include "perfdata/checksum.h"
#include "system/host/task_stat.h"

#define STACK_TEXT_MAX ((size_t)64 * 1024)

struct kernel_function {
	uint64_t name_hash;
	uint64_t address;
};

/* The line ends in the stack pointer and the program counter, unless it is "running". */
static int read_registers(pid_t tid, struct blocked_thread *thread)
{
	char text[256], *last;

	if (io__read_line(text, sizeof(text), "/proc/%d/syscall", tid))
		return 0;
	last = strrchr(text, ' ');
	if (!last)
		return -EAGAIN;
	thread->pc = strtoull(last, NULL, 16);
	*last = '\0';
	thread->sp = strtoull(strrchr(text, ' ') ?: "", NULL, 16);
	return 0;
}

int blocked__read(pid_t tid, struct blocked_thread *thread)
{
	struct task_stat task;

	if (task_stat__of_thread(tid, &task) || task.zombie)
		return -ESRCH;
	if (task.runnable)
		return -EAGAIN;
	*thread = (struct blocked_thread){ .cpu = task.cpu };
	return read_registers(tid, thread);
}

static uint64_t hash_name(const char *name)
{
	return XXH64(name, strcspn(name, "+ \t\n"), 0);
}

void kernel_functions__load(struct kernel_functions *functions)
{
	autofclose FILE *file = NULL;
	char line[1024], *rest;

	if (TAKE(functions->loaded, true))
		return;
	file = fopen("/proc/kallsyms", "re");
	while (file && fgets(line, sizeof(line), file)) {
		struct kernel_function function = { .address = strtoull(line, &rest, 16) };

		if (!function.address || strlen(rest) < 4 || !strchr("tTwW", rest[1]) ||
		    !strncmp(rest + 3, "__pfx_", 6))
			continue;
		function.name_hash = hash_name(rest + 3);
		buf__add(&functions->entries, &function, sizeof(function));
	}
	if (functions->entries.size)
		qsort(functions->entries.data,
		      functions->entries.size / sizeof(struct kernel_function),
		      sizeof(struct kernel_function), compare_u64);
}

void kernel_functions__release(struct kernel_functions *functions)
{
	buf__release(&functions->entries);
	functions->loaded = false;
}

/* For "name+0x1f/0x80". Where functions share a name, only the start of one is sure to have it. */
static uint64_t find_address(const struct kernel_functions *functions, const char *frame)
{
	const struct kernel_function *all = (const void *)functions->entries.data, *found;
	struct kernel_function key = { hash_name(frame), 0 };
	size_t count = functions->entries.size / sizeof(key);
	const char *offset = frame + strcspn(frame, "+\n");

	found = count ? bsearch(&key, all, count, sizeof(key), compare_u64) : NULL;
	if (!found)
		return 0;
	if (*offset != '+' || (found > all && found[-1].name_hash == key.name_hash) ||
	    (found + 1 < all + count && found[1].name_hash == key.name_hash))
		return found->address + 1;
	return found->address + strtoull(offset + 1, NULL, 16);
}

size_t blocked__kernel_stack(pid_t tid, struct kernel_functions *functions, uint64_t *frames,
			     size_t room)
{
	autobuf struct buf text = { 0 };
	char path[64], name[256];
	size_t count = 0;

	kernel_functions__load(functions);
	snprintf(path, sizeof(path), "/proc/%d/stack", tid);
	if (io__read_file(AT_FDCWD, path, STACK_TEXT_MAX, &text) || !text.size)
		return room && !io__read_line(name, sizeof(name), "/proc/%d/wchan", tid) &&
		       (frames[0] = find_address(functions, name));
	for (const char *at = (char *)text.data; count < room && (at = strstr(at, ">] "));) {
		at += 3;
		frames[count] = find_address(functions, at);
		count += !!frames[count];
	}
	return count;
}

ssize_t blocked__copy_stack(pid_t tid, uint64_t sp, void *copy, size_t size)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in the other process. */
	struct iovec ours = { copy, size }, theirs = { (void *)(uintptr_t)sp, size };
	ssize_t copied = process_vm_readv(tid, &ours, 1, &theirs, 1, 0);

	return copied < 0 ? -errno : copied;
}

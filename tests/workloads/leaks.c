// SPDX-License-Identifier: GPL-2.0-only
/*
 * Holds known amounts of memory. Each word of the command line, and then each line of stdin, is a
 * step, and is echoed when it is done. N is in MiB.
 *
 *   thirds=N  keeps_all(), keeps_quarter() and keeps_none() each touch N
 *   huge      later mappings ask for huge pages
 *   leak=N    leaks() touches N more        free     all of that is given back
 *   thread=N  a thread that then ends touches N in in_thread()
 *   library=PATH  its touch() takes 64 and the library is unloaded
 *   copy      a child writes to all that leaks() has, in copies(), and stays
 *   orphan    a child takes this process's place, and with it the pages
 *   cache=PATH  reads_file() reads it      pipes=N  fills_pipes() has the kernel hold N
 *   churn=N   touches and frees N in all   swap     what leaks() has is paged out
 *   collapse  what leaks() has becomes huge pages     ripen    khugepaged may do that
 *   malloc=N  mallocs() has malloc() and memset() touch N
 *   forever   leaks() until it is killed   exit
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define PAGE 4096
#define HUGE_PAGE (2 * MIB)
#define COLLAPSE_ADVICE 25 /* MADV_COLLAPSE, which older C libraries lack */
#define NAMED __attribute__((noinline, used))

static int advice = MADV_NOHUGEPAGE;
static char *heap;
static size_t leaked;

static char *reserve(size_t size)
{
	char *start = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (start == MAP_FAILED)
		exit(1);
	start += -(uintptr_t)start % HUGE_PAGE;
	madvise(start, size, advice);
	return start;
}

/* It rests now and then, so that a recorder keeps up on a loaded machine. */
static inline __attribute__((always_inline)) char *fill(char *start, size_t size)
{
	for (size_t at = 0; at < size; at += PAGE) {
		((volatile char *)start)[at] = 1;
		if (at % (8 * MIB) == 8 * MIB - PAGE)
			usleep(5000);
	}
	return start;
}

/* In a library, this is all that is used. */
NAMED void touch(void);
NAMED void touch(void)
{
	fill(reserve(64 * MIB), 64 * MIB);
}

static NAMED void keeps_all(size_t size)
{
	fill(reserve(size), size);
}

/* Every fourth page stays, which splits huge pages and would fool sampling by a fixed stride. */
static NAMED void keeps_quarter(size_t size)
{
	char *start = fill(reserve(size), size);

	/* A huge page that is only partly unmapped stays whole until memory is short. */
	for (size_t at = 0; advice == MADV_HUGEPAGE && at < size; at += HUGE_PAGE)
		madvise(start + at, PAGE, MADV_COLD);
	madvise(start, size, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < size; at += 4 * PAGE)
		madvise(start + at + PAGE, 3 * PAGE, MADV_DONTNEED);
}

static NAMED void keeps_none(size_t size)
{
	munmap(fill(reserve(size), size), size);
}

static NAMED void leaks(size_t size)
{
	heap = heap ?: reserve(4096 * MIB);
	fill(heap + leaked, size);
	leaked += size;
}

static NAMED void *in_thread(void *size)
{
	return fill(reserve(*(size_t *)size), *(size_t *)size);
}

static NAMED void mallocs(size_t size)
{
	static void *volatile block;
	static volatile size_t block_size = 2 * PAGE;

	for (size_t at = 0; at < size && (block = malloc(block_size)); at += block_size) {
		memset(block, 1, block_size);
		if (at % (8 * MIB) == 0)
			usleep(5000);
	}
}

static NAMED void copies(void)
{
	fill(heap, leaked);
}

static NAMED void reads_file(const char *path)
{
	static char block[1 << 16];
	int fd = open(path, O_RDONLY);

	while (read(fd, block, sizeof(block)) > 0)
		;
	close(fd);
}

static NAMED void fills_pipes(size_t size)
{
	static const char block[MIB];
	int ends[2];

	for (; size && !pipe(ends); size -= MIB)
		if (fcntl(ends[1], F_SETPIPE_SZ, MIB) < 0 || write(ends[1], block, MIB) < 0)
			exit(1);
}

static NAMED void churns(size_t size)
{
	for (char *start = reserve(16 * MIB); size >= 16 * MIB; size -= 16 * MIB) {
		for (size_t at = 0; at < 16 * MIB; at += PAGE)
			((volatile char *)start)[at] = 1;
		madvise(start, 16 * MIB, MADV_DONTNEED);
	}
}

static void use_library(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	if (!library)
		exit(1);
	((void (*)(void))dlsym(library, "touch"))();
	usleep(300000);
	dlclose(library);
}

static void copy_in_child(void)
{
	int ends[2];
	char done;

	if (pipe(ends))
		exit(1);
	if (!fork()) {
		prctl(PR_SET_PDEATHSIG, 9);
		copies();
		close(ends[1]);
		pause();
	}
	close(ends[1]);
	if (read(ends[0], &done, 1))
		exit(1);
}

static void step(char *word)
{
	const char *name = strsep(&word, "=");
	size_t size = word ? strtoul(word, NULL, 10) * MIB : 0;
	pthread_t thread;

	if (!strcmp(name, "thirds")) {
		keeps_all(size);
		keeps_quarter(size);
		keeps_none(size);
	} else if (!strcmp(name, "huge")) {
		advice = MADV_HUGEPAGE;
	} else if (!strcmp(name, "leak")) {
		leaks(size);
	} else if (!strcmp(name, "malloc")) {
		mallocs(size);
	} else if (!strcmp(name, "free")) {
		madvise(heap, leaked, MADV_DONTNEED);
		leaked = 0;
	} else if (!strcmp(name, "ripen") || !strcmp(name, "collapse")) {
		madvise(heap, leaked, MADV_HUGEPAGE);
		if (!strcmp(name, "collapse"))
			madvise(heap, leaked, COLLAPSE_ADVICE);
	} else if (!strcmp(name, "swap")) {
		madvise(heap, leaked, MADV_PAGEOUT);
	} else if (!strcmp(name, "thread") && !pthread_create(&thread, NULL, in_thread, &size)) {
		pthread_join(thread, NULL);
	} else if (!strcmp(name, "library") && word) {
		use_library(word);
	} else if (!strcmp(name, "copy")) {
		copy_in_child();
	} else if (!strcmp(name, "orphan")) {
		if (fork())
			_exit(0);
	} else if (!strcmp(name, "cache") && word) {
		reads_file(word);
	} else if (!strcmp(name, "pipes")) {
		fills_pipes(size);
	} else if (!strcmp(name, "churn")) {
		churns(size);
	} else if (!strcmp(name, "forever")) {
		for (;;)
			leaks(8 * MIB);
	} else {
		exit(strcmp(name, "exit") != 0);
	}
	puts(name);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	char line[4096];

	for (int i = 1; i < argc; i++)
		step(argv[i]);
	while (fgets(line, sizeof(line), stdin)) {
		line[strcspn(line, "\n")] = '\0';
		step(line);
	}
	return 0;
}

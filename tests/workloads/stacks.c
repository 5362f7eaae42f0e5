// SPDX-License-Identifier: GPL-2.0-only
/*
 * stacks SECONDS WAY [ARGUMENT...]: spends CPU time below main > outer > by_WAY, built without
 * frame pointers. As a library, with -DPLUGIN=NAME, it has NAME() below plugin().
 */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, used))
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

#ifdef PLUGIN
FRAME static void PLUGIN(void)
{
	volatile char room[8 * sizeof(__func__)];

	for (int i = 0; i < 3000000; i++)
		room[0] = room[0] + 1;
}

void plugin(void)
{
	PLUGIN();
	KEEP(0);
}
#else
static char **arguments;
static double seconds;

FRAME static void spin(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		;
}

FRAME static int compare(const void *a, const void *b)
{
	spin();
	return *(const int *)a - *(const int *)b;
}

FRAME static void by_callback(void)
{
	qsort((int[]){ 2, 1 }, 2, sizeof(int), compare);
	KEEP(0);
}

/* Its time goes to the PLT, the C library and the vDSO. An argument says how many rounds. */
FRAME static void by_library(void)
{
	static char text[64];
	struct timespec now;

	for (int left = arguments[0] ? atoi(arguments[0]) : 10000; left > 0; left--) {
		clock_gettime(CLOCK_MONOTONIC, &now);
		snprintf(text, sizeof(text), "%ld", (long)now.tv_nsec);
		for (int j = 0; j < 50; j++) {
			KEEP(text);
			KEEP(strchr(text, '7'));
		}
	}
}

FRAME static void on_signal(int number)
{
	spin();
	KEEP(number);
}

FRAME static void by_signal(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
	KEEP(0);
}

FRAME static void by_other_stack(void)
{
	static char stack[1 << 16];

	memset(stack, 1, sizeof(stack));
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	by_signal();
	KEEP(0);
}

FRAME static void in_coroutine(void)
{
	spin();
	KEEP(0);
}

FRAME static void by_coroutine(void)
{
#ifdef __GLIBC__
	static char stack[1 << 16];
	ucontext_t outside, inside;

	getcontext(&inside);
	inside.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	inside.uc_link = &outside;
	makecontext(&inside, in_coroutine, 0);
	swapcontext(&outside, &inside);
#else
	in_coroutine();
#endif
}

FRAME static void *in_thread(void *unused)
{
	for (int i = 0; i < 100; i++)
		spin();
	KEEP(0);
	return unused;
}

FRAME static void by_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, in_thread, NULL);
	pthread_join(thread, NULL);
}

FRAME static void descend(int levels) /* NOLINT(misc-no-recursion) */
{
	if (levels)
		descend(levels - 1);
	else
		spin();
	KEEP(0);
}

FRAME static void by_depth(void)
{
	descend(atoi(arguments[0]));
	KEEP(0);
}

/* The kernel's copy stops at the first page of this that is not in memory. */
FRAME static void by_sparse_buffer(void)
{
	char buffer[3 << 12];

	madvise(buffer + 4096 - (size_t)buffer % 4096, 4096, MADV_DONTNEED);
	spin();
	KEEP(buffer);
}

/* Its words look like frame records, so that the kernel's chain takes them for addresses. */
FRAME static void by_secret(void)
{
	volatile unsigned long words[64];
	unsigned long secret = strtoul(getenv("SECRET") ?: "", NULL, 16);

	for (int i = 0; i < 64; i += 2) {
		words[i] = (unsigned long)&words[i + 2];
		words[i + 1] = secret;
	}
#if defined(__x86_64__) && !defined(FRAMED)
	__asm__ volatile("mov %0, %%rbp; mov $9000000, %%ecx; 1: dec %%ecx; jnz 1b"
			 :
			 : "r"(words), "a"(secret)
			 : "rbp", "rcx");
#else
	spin();
#endif
}

/* Each library is loaded where the last one was. */
FRAME static void by_plugins(void)
{
	for (char **path = arguments; *path; path++) {
		void *library = dlopen(*path, RTLD_NOW);

		if (!library)
			exit(1);
		((void (*)(void))dlsym(library, "plugin"))();
		dlclose(library);
	}
}

FRAME static void outer(void (*way)(void))
{
	clock_t end = clock() + (clock_t)(seconds * CLOCKS_PER_SEC);

	do
		way();
	while (clock() < end);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = {
		{ "callback", by_callback }, { "library", by_library },
		{ "signal", by_signal },     { "other_stack", by_other_stack },
		{ "thread", by_thread },     { "depth", by_depth },
		{ "secret", by_secret },     { "sparse_buffer", by_sparse_buffer },
		{ "plugins", by_plugins },   { "coroutine", by_coroutine },
	};

	for (size_t i = 0; argc > 2 && i < sizeof(ways) / sizeof(*ways); i++) {
		if (strcmp(argv[2], ways[i].name) != 0)
			continue;
		seconds = atof(argv[1]);
		arguments = argv + 3;
		outer(ways[i].run);
		return 0;
	}
	return 2;
}
#endif

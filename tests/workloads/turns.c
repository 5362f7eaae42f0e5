// SPDX-License-Identifier: GPL-2.0-only
/*
 * turns faults|naps SECONDS THREADS PROCESSES [now]: in each task three functions take turns, many
 * times between two ticks of a clock. many(), some() and none() make 75%, 25% and none of its page
 * faults or its naps, and none() takes most of the time.
 *
 * Without "now" the tasks are born when a line arrives on stdin, after "ready", and the process
 * stays until stdin closes. Each prints "TID MANY SOME" after SECONDS, and "done" follows. With no
 * threads or processes the main one works.
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))
#define INLINE inline __attribute__((always_inline))

enum {
	LONGEST_TURN = 20,
	MAX_THREADS = 64
};

static bool naps;
static double seconds;

static INLINE long cause(volatile char *page, long count)
{
	for (long i = 0; i < count; i++) {
		if (naps) {
			usleep(1);
		} else {
			*page = 1;
			madvise((void *)page, 1, MADV_DONTNEED);
		}
	}
	return count;
}

FRAME static long many(char *page, long turn)
{
	return cause(page, 3 * turn);
}

FRAME static long some(char *page, long turn)
{
	return cause(page, turn);
}

FRAME static void none(long turn)
{
	for (volatile long i = 0; i < turn * 32000; i++)
		;
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void *task(void *unused)
{
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	unsigned int seed = gettid();
	long made[2] = { 0 };

	for (double end = now() + seconds; now() < end;) {
		made[0] += many(page, 1 + rand_r(&seed) % LONGEST_TURN);
		none(1 + rand_r(&seed) % LONGEST_TURN);
		made[1] += some(page, 1 + rand_r(&seed) % LONGEST_TURN);
	}
	dprintf(STDOUT_FILENO, "%d %ld %ld\n", gettid(), made[0], made[1]);
	return unused;
}

int main(int argc, char **argv)
{
	long nr_threads = argc > 4 ? atol(argv[3]) : -1, nr_processes;
	pthread_t threads[MAX_THREADS];

	if (nr_threads < 0 || nr_threads > MAX_THREADS)
		return 2;
	naps = !strcmp(argv[1], "naps");
	seconds = atof(argv[2]);
	nr_processes = atol(argv[4]);
	if (argc == 5) {
		dprintf(STDOUT_FILENO, "ready\n");
		getchar();
	}
	if (!nr_threads && !nr_processes)
		task(NULL);
	for (long i = 0; i < nr_processes; i++)
		if (!fork())
			_exit(!!task(NULL));
	for (long i = 0; i < nr_threads; i++)
		pthread_create(&threads[i], NULL, task, NULL);
	for (long i = 0; i < nr_threads; i++)
		pthread_join(threads[i], NULL);
	while (wait(NULL) > 0)
		;
	dprintf(STDOUT_FILENO, "done\n");
	while (argc == 5 && getchar() != EOF)
		;
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * chains WAY: spins for a fifth of a second at the end of a chain of calls.
 *   deep: 200 calls below main   thread: in a thread   broken: after losing its frame pointer
 *   fatal: below a call that is the last instruction of its function
 */
#include <pthread.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, used))

static KEPT void spin(void)
{
	while (clock() < CLOCKS_PER_SEC / 5)
		for (volatile int i = 0; i < 2000000; i++)
			;
}

static KEPT void descend(int levels) /* NOLINT(misc-no-recursion) */
{
	volatile char room[64] = { 0 };

	if (levels + room[0])
		descend(levels - 1);
	else
		spin();
}

static KEPT void *in_thread(void *unused)
{
	spin();
	return unused;
}

static KEPT __attribute__((noreturn)) void fatal(void)
{
	spin();
	_exit(0);
}

static KEPT void last_call(void)
{
	fatal();
}

static KEPT void neighbour(void)
{
}

static KEPT void broken(void)
{
	*(void *volatile *)__builtin_frame_address(0) = NULL;
	fatal();
}

static KEPT void lost_caller(void)
{
	broken();
}

int main(int argc, char **argv)
{
	const char *way = argc > 1 ? argv[1] : "";
	pthread_t thread;

	if (!strcmp(way, "deep"))
		descend(200);
	else if (!strcmp(way, "thread"))
		return pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL);
	else if (!strcmp(way, "broken"))
		lost_caller();
	else
		last_call();
	return 0;
}

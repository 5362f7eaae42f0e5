// SPDX-License-Identifier: GPL-2.0-only
/*
 * Prints "ready", then does what each line of stdin says and answers it with "done".
 *
 *   fault N   takes N page faults in hot_faults()
 *   spin N    computes for N milliseconds of CPU time
 *   map N     maps N pages of code, none like its neighbour, and takes a fault in each
 *   fork N    starts N children, one at a time, that each map one such page
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char *new_page(int protection)
{
	char *page = mmap(NULL, 1, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		abort();
	return page;
}

static __attribute__((noinline)) void hot_faults(volatile char *page)
{
	*page = 1;
}

static __attribute__((noinline)) void map_code(long n)
{
	*(volatile char *)new_page(PROT_WRITE | PROT_EXEC | (n % 2 ? PROT_READ : 0)) = 1;
}

static void spin(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 1000; clock() < end;)
		for (volatile int i = 0; i < 10000; i++)
			;
}

int main(void)
{
	char *page = new_page(PROT_READ | PROT_WRITE), line[64];

	for (puts("ready"); !fflush(stdout) && fgets(line, sizeof(line), stdin); puts("done")) {
		for (long n = strtol(line + strcspn(line, " "), NULL, 10); n > 0; n--) {
			if (!strncmp(line, "fault", 5)) {
				hot_faults(page);
				madvise(page, 1, MADV_DONTNEED);
			} else if (!strncmp(line, "spin", 4)) {
				spin();
			} else if (!strncmp(line, "map", 3)) {
				map_code(n);
			} else if (fork()) {
				wait(NULL);
			} else {
				map_code(n);
				_exit(0);
			}
		}
	}
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * A server whose workers exist before anyone records it: a parent, its child and its grandchild.
 *
 * It prints the three pids. For each line on stdin, the child then takes 1000 page faults in
 * hot_faults() and the grandchild 2000, and "done" follows. All end when stdin closes.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noinline)) static void hot_faults(volatile char *pages, long count, long page)
{
	for (long i = 0; i < count; i++)
		pages[i * page] = 1;
}

static void work(long count)
{
	long page = sysconf(_SC_PAGESIZE);
	char *pages = mmap(NULL, count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);

	madvise(pages, count * page, MADV_NOHUGEPAGE);
	hot_faults(pages, count, page);
	munmap(pages, count * page);
}

int main(void)
{
	pid_t parent = getpid(), child;
	int relay[2];
	char c;

	if (fork()) {
		while (wait(NULL) > 0)
			;
		return 0;
	}
	child = getpid();
	/* This brings in the code, so that later faults are only those that are counted. */
	work(1);
	if (pipe(relay))
		return 1;
	if (fork()) {
		while (read(STDIN_FILENO, &c, 1) == 1) {
			work(1000);
			if (write(relay[1], &c, 1) != 1)
				return 1;
		}
		return 0;
	}
	close(relay[1]);
	work(1);
	dprintf(STDOUT_FILENO, "%d %d %d\n", parent, child, getpid());
	while (read(relay[0], &c, 1) == 1) {
		work(2000);
		dprintf(STDOUT_FILENO, "done\n");
	}
	return 0;
}

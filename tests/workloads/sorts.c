// SPDX-License-Identifier: GPL-2.0-only
/* sorts SECONDS: shuffles, walks and sorts numbers, as something to look at. */
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#define FRAME __attribute__((noinline))

enum {
	COUNT = 1 << 18,
	SHORT_RUN = 64
};

static unsigned int numbers[COUNT], spare[COUNT], seed = 1;
static volatile unsigned int result;

FRAME static void shuffle(void)
{
	for (size_t i = 0; i < COUNT; i++)
		numbers[i] = (seed = seed * 1664525 + 1013904223) >> 8;
}

FRAME static void insertion_sort(unsigned int *run, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		unsigned int moving = run[i];
		size_t at = i;

		for (; at && run[at - 1] > moving; at--)
			run[at] = run[at - 1];
		run[at] = moving;
	}
}

FRAME static void merge(unsigned int *run, size_t half, size_t count)
{
	size_t left = 0, right = half;

	for (size_t i = 0; i < count; i++)
		spare[i] =
			run[right == count || (left < half && run[left] <= run[right]) ? left++ :
											 right++];
	for (size_t i = 0; i < count; i++)
		run[i] = spare[i];
}

FRAME static void merge_sort(unsigned int *run, size_t count)
{
	if (count <= SHORT_RUN) {
		insertion_sort(run, count);
		return;
	}
	merge_sort(run, count / 2);
	merge_sort(run + count / 2, count - count / 2);
	merge(run, count / 2, count);
}

/* It takes little time, but has nearly all the page faults. */
FRAME static void copy_to_fresh_memory(void)
{
	unsigned int *copy = mmap(NULL, sizeof(numbers), PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (size_t i = 0; copy != MAP_FAILED && i < COUNT; i++)
		copy[i] = numbers[i];
	munmap(copy, sizeof(numbers));
}

FRAME static void chase_pointers(void)
{
	unsigned int at = 0;

	for (unsigned int i = 0; i < 4 * COUNT; i++)
		at = (numbers[at] + i) % COUNT;
	result = at;
}

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? atof(argv[1]) : 1;

	while ((double)clock() < seconds * CLOCKS_PER_SEC) {
		shuffle();
		chase_pointers();
		merge_sort(numbers, COUNT);
		copy_to_fresh_memory();
	}
	return 0;
}

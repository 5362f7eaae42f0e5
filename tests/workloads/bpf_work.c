// SPDX-License-Identifier: GPL-2.0-only
/* Spends half of its CPU time on a BPF map of its own: bpf_work SECONDS. */
#include <linux/bpf.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define ENTRIES 2000

static int keys[ENTRIES];

static double cpu_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static __attribute__((noinline)) void in_bpf(int map, double until)
{
	union bpf_attr attr = { .batch = { .map_fd = map,
					   .keys = (long)keys,
					   .values = (long)keys,
					   .count = ENTRIES } };

	while (cpu_time() < until)
		if (syscall(SYS_bpf, BPF_MAP_UPDATE_BATCH, &attr, sizeof(attr)))
			exit(1);
}

static __attribute__((noinline)) void outside(double until)
{
	while (cpu_time() < until)
		for (volatile int i = 0; i < 20000; i++)
			;
}

int main(int argc, char **argv)
{
	union bpf_attr attr = { .map_type = BPF_MAP_TYPE_HASH,
				.key_size = sizeof(*keys),
				.value_size = sizeof(*keys),
				.max_entries = ENTRIES };
	int map = (int)syscall(SYS_bpf, BPF_MAP_CREATE, &attr, sizeof(attr));
	double half = strtod(argv[argc - 1], NULL) / 2;

	for (int i = 0; i < ENTRIES; i++)
		keys[i] = i;
	in_bpf(map, half);
	outside(2 * half);
	return 0;
}

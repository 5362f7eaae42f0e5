// SPDX-License-Identifier: GPL-2.0-only
/* Prints the process and binary of each sample in a perf.data. A list keeps it short, not fast. */
#define _POSIX_C_SOURCE 200809L
#include <perfrecd/perfdata.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A COMM, FORK or MMAP record. The newest is first, so it overrides those before it. */
static struct fact {
	struct fact *older;
	int32_t pid, tid, parent_pid, parent_tid;
	uint64_t start, length;
	const char *name, *path;
} * facts;

static void remember(const struct perfrecd_record *record)
{
	struct fact f = { .older = facts };
	uint64_t offset;

	if (perfrecd_record__comm(record, &f.pid, &f.tid, &f.name) >= 0)
		f.name = strdup(f.name);
	else if (!perfrecd_record__mmap(record, &f.pid, &f.start, &f.length, &offset, &f.path))
		f.path = strdup(f.path);
	else if (perfrecd_record__fork(record, &f.pid, &f.tid, &f.parent_pid, &f.parent_tid))
		return;
	if (!(facts = malloc(sizeof(f))))
		abort();
	*facts = f;
}

static void print_owner(int32_t pid, int32_t tid, uint64_t ip)
{
	const char *name = NULL, *path = NULL;

	printf("%d", pid);
	for (const struct fact *f = facts; f && !(name && path); f = f->older) {
		if (!name && f->tid == tid)
			name = f->name;
		if (!path && (f->pid == pid || f->pid == -1) && ip - f->start < f->length)
			path = f->path;
		if (f->parent_pid && f->tid == tid)
			tid = f->parent_tid;
		if (f->parent_pid && f->pid == pid)
			pid = f->parent_pid;
	}
	printf(" %s %s\n", name ? name : "[unknown]", path ? path : "[unknown]");
}

int main(int argc, char **argv)
{
	struct perfrecd_reader *reader = NULL;
	const struct perfrecd_record *record;
	int ret = perfrecd_reader__open(argc > 1 ? argv[1] : "-", PERFRECD_TIME_ORDER, &reader);
	uint64_t task, ip;

	while (ret >= 0 && (ret = perfrecd_reader__next(reader, &record)) > 0) {
		if (perfrecd_record__type(record) != PERF_RECORD_SAMPLE)
			remember(record);
		else if (!perfrecd_record__field(record, PERF_SAMPLE_TID, &task) &&
			 !perfrecd_record__field(record, PERF_SAMPLE_IP, &ip))
			print_owner((int32_t)(task >> 32), (int32_t)task, ip);
	}
	if (ret < 0)
		fprintf(stderr, "%s\n", perfrecd__last_error());
	perfrecd_reader__free(reader);
	return ret < 0;
}

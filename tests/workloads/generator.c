// SPDX-License-Identifier: GPL-2.0-only
/*
 * A runtime in miniature, which does what its arguments say, in turn, and prints each of its pids.
 *
 *   private, shared, memfd, file   puts a function in such memory
 *   moved                          puts anonymous pages in the place of its own text, and uses that
 *   replaced                       the same, but with other code
 *   list=NAME, rewrite=NAME        adds the function to its perf map, or begins that anew with it
 *   dump=NAME                      adds it to its jitdump
 *   run=NAME                       runs it for a while, under that name, which is thus the truth
 *   fork, daemon                   goes on in a child; the parent waits, or exits
 *   wait                           prints a line, and reads one
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CODE_SIZE 65536
#define RUN_TIME 300000000

void spin(void);

__attribute__((section("movable"), used, no_stack_protector, aligned(CODE_SIZE))) void spin(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		;
}

/* The rest of its pages is its own too. */
__asm__(".pushsection movable,\"ax\"\n.subsection 1\n.balign 65536\n.popsection");

static char *code;

static uint64_t now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

static void generate(void *place, int flags, int fd, size_t shift)
{
	static char bytes[CODE_SIZE];

	memcpy(bytes + shift, (void *)spin, CODE_SIZE - shift);
	if (fd >= 0 && write(fd, bytes, CODE_SIZE) != CODE_SIZE)
		exit(1);
	code = mmap(place, CODE_SIZE, PROT_READ | PROT_WRITE, flags, fd, 0);
	if (code == MAP_FAILED ||
	    mprotect(memcpy(code, bytes, CODE_SIZE), CODE_SIZE, PROT_READ | PROT_EXEC))
		exit(1);
	__builtin___clear_cache(code, code + CODE_SIZE);
	code += shift;
}

static void list(const char *name, const char *mode)
{
	char path[32];
	FILE *map;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, mode);
	if (!map || fprintf(map, "%jx 400 %s\n", (uintmax_t)(uintptr_t)code, name) < 0 ||
	    fclose(map))
		exit(1);
}

static void dump(const char *name)
{
	const uint32_t header[10] = { 0x4a695444, 1, sizeof(header), 0, 0, getpid() };
	static uint64_t count;
	static int fd;
	struct {
		uint32_t type, size;
		uint64_t time;
		uint32_t pid, tid;
		uint64_t vma, address, code_size, index;
		char name[1024 + 32]; /* and the code after it */
	} load = { 0,
		   sizeof(load),
		   now(CLOCK_MONOTONIC),
		   getpid(),
		   getpid(),
		   (uintptr_t)code,
		   (uintptr_t)code,
		   1024,
		   ++count,
		   "" };

	if (!fd) {
		snprintf(load.name, sizeof(load.name), "jit-%d.dump", getpid());
		fd = open(load.name, O_RDWR | O_CREAT | O_TRUNC, 0600);
		if (write(fd, header, sizeof(header)) < 0 ||
		    mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
			exit(1);
	}
	snprintf(load.name, sizeof(load.name), "%s", name);
	if (write(fd, &load, sizeof(load)) < 0)
		exit(1);
}

static void run(const char *name)
{
	prctl(PR_SET_NAME, name);
	for (uint64_t end = now(CLOCK_THREAD_CPUTIME_ID) + RUN_TIME;
	     now(CLOCK_THREAD_CPUTIME_ID) < end;)
		((void (*)(void))code)();
	prctl(PR_SET_NAME, "generator");
}

static void go_on_in_child(int waits)
{
	if (!fork()) {
		printf("%d\n", getpid());
		return;
	}
	if (waits)
		wait(NULL);
	exit(0);
}

static void obey(const char *verb, const char *name)
{
	if (!strcmp(verb, "private") || !strcmp(verb, "shared"))
		generate(NULL, MAP_ANONYMOUS | (*verb == 's' ? MAP_SHARED : MAP_PRIVATE), -1, 0);
	else if (!strcmp(verb, "memfd"))
		generate(NULL, MAP_SHARED, memfd_create("code", 0), 0);
	else if (!strcmp(verb, "file"))
		generate(NULL, MAP_SHARED, open("code.bin", O_RDWR | O_CREAT, 0600), 0);
	else if (!strcmp(verb, "moved") || !strcmp(verb, "replaced"))
		generate((void *)spin, MAP_ANONYMOUS | MAP_PRIVATE | MAP_FIXED, -1,
			 *verb == 'm' ? 0 : 16);
	else if (!strcmp(verb, "list") || !strcmp(verb, "rewrite"))
		list(name, *verb == 'l' ? "a" : "w");
	else if (!strcmp(verb, "dump"))
		dump(name);
	else if (!strcmp(verb, "run"))
		run(name);
	else if (!strcmp(verb, "fork") || !strcmp(verb, "daemon"))
		go_on_in_child(*verb == 'f');
	else if (strcmp(verb, "wait") != 0 || puts("waiting") < 0 || getchar() == EOF)
		exit(2);
}

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	printf("%d\n", getpid());
	for (int i = 1; i < argc; i++) {
		const char *verb = strsep(&argv[i], "=");

		obey(verb, argv[i] ?: "");
	}
	return 0;
}

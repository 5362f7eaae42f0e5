// SPDX-License-Identifier: GPL-2.0-only
/*
 * Waits of known kinds and lengths, each under a function of its own. It is built with no frame
 * pointers, and prints what it measured as JSON, in nanoseconds.
 *
 *   waits mixed SECONDS FILE    a mutex, fsync, sleep and a pipe in turn, and one long sleep
 *   waits lives SECONDS         threads that mix work and waits; each one's life and CPU time
 *   waits spin SECONDS COUNT    busy threads on one CPU; the time that each ran and was queued
 *   waits deadlock              two threads that never wake, and an idle one
 *   waits pingpong ROUNDS       two threads on one CPU, which wake each other through pipes
 */
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#define MSEC UINT64_C(1000000)
#define SEC (1000 * MSEC)
#define NAMED __attribute__((noinline, used))
/* Keeps the call before it from being a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

static uint64_t end;
static pthread_mutex_t locks[2] = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER };
static sem_t asked, held;
static int pipes[2][2];

static uint64_t now_by(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * SEC + now.tv_nsec;
}

static uint64_t now(void)
{
	return now_by(CLOCK_MONOTONIC);
}

/* It rises only while the thread is off its CPU. */
static uint64_t time_away(void)
{
	return now() - now_by(CLOCK_THREAD_CPUTIME_ID);
}

static void nap(uint64_t span)
{
	nanosleep(&(struct timespec){ span / SEC, span % SEC }, NULL);
}

static void work(uint64_t span)
{
	for (uint64_t until = now() + span; now() < until;)
		;
}

static void send_byte(int fd)
{
	if (write(fd, "", 1) != 1)
		exit(1);
}

static void take_byte(int fd)
{
	char byte;

	if (read(fd, &byte, 1) != 1)
		exit(1);
}

static pthread_t start(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run, argument))
		exit(1);
	return thread;
}

static void stay_on_this_cpu(void)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(sched_getcpu(), &only);
	sched_setaffinity(0, sizeof(only), &only);
}

NAMED static void on_mutex(void)
{
	pthread_mutex_lock(&locks[0]);
	pthread_mutex_unlock(&locks[0]);
	STAY();
}

NAMED static void on_fsync(int fd)
{
	static const char block[65536] = { 1 };

	for (int i = 0; i < 4; i++)
		if (pwrite(fd, block, sizeof(block), 0) < 0 || fsync(fd))
			exit(1);
}

NAMED static void on_sleep(void)
{
	nap(3 * MSEC);
	STAY();
}

NAMED static void on_pipe(void)
{
	take_byte(pipes[0][0]);
	STAY();
}

NAMED static void on_long_sleep(void)
{
	nap(300 * MSEC);
	STAY();
}

static void *serve(void *unused)
{
	for (unsigned int round = 0; !sem_wait(&asked); round++) {
		pthread_mutex_lock(&locks[0]);
		sem_post(&held);
		nap((round % 8 ? 4 : 40) * MSEC);
		pthread_mutex_unlock(&locks[0]);
		nap(2 * MSEC);
		send_byte(pipes[0][1]);
	}
	return unused;
}

#define TIMED(sum, call)              \
	do {                          \
		(sum) -= time_away(); \
		(call);               \
		(sum) += time_away(); \
	} while (0)

static void mixed(const char *path)
{
	uint64_t mutex = 0, disk = 0, asleep = 0, piped = 0, long_sleep = 0;
	int fd = open(path, O_WRONLY | O_CREAT, 0600);

	start(serve, NULL);
	while (now() < end) {
		sem_post(&asked);
		sem_wait(&held);
		TIMED(mutex, on_mutex());
		TIMED(piped, on_pipe());
		TIMED(disk, on_fsync(fd));
		TIMED(asleep, on_sleep());
	}
	TIMED(long_sleep, on_long_sleep());
	printf("{\"tid\": %d, \"on_mutex\": %" PRIu64 ", \"on_fsync\": %" PRIu64
	       ", \"on_sleep\": %" PRIu64 ", \"on_pipe\": %" PRIu64 ", \"on_long_sleep\": %" PRIu64
	       "}\n",
	       gettid(), mutex, disk, asleep, piped, long_sleep);
}

struct life {
	pthread_t thread;
	uint64_t born, work, rest;
};

/* The thread's CPU clock cannot tell this: it also stands still while a hypervisor has the CPU. */
static uint64_t time_queued(void)
{
	FILE *file = fopen("/proc/thread-self/schedstat", "r");
	char line[96];

	if (!file || !fgets(line, sizeof(line), file) || fclose(file))
		exit(1);
	return strtoull(line + strcspn(line, " "), NULL, 10);
}

static void print_life(uint64_t born)
{
	uint64_t queued = time_queued();

	printf("{\"tid\": %d, \"life\": %" PRIu64 ", \"cpu\": %" PRIu64 ", \"queued\": %" PRIu64
	       "}\n",
	       gettid(), now() - born, now_by(CLOCK_THREAD_CPUTIME_ID), queued);
}

NAMED static void *live(void *argument)
{
	const struct life *life = argument;

	while (now() < end) {
		work(life->work);
		if (life->rest)
			nap(life->rest);
	}
	print_life(life->born);
	return NULL;
}

static void run_lives(struct life *lives, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		lives[i].born = now();
		lives[i].thread = start(live, &lives[i]);
	}
	for (size_t i = 0; i < count; i++)
		pthread_join(lives[i].thread, NULL);
}

static void lives(void)
{
	struct life all[] = { { .work = MSEC / 4, .rest = MSEC },
			      { .work = 20 * MSEC, .rest = 30 * MSEC },
			      { .rest = end - now() } };

	run_lives(all, sizeof(all) / sizeof(*all));
}

static void spin(size_t count)
{
	struct life all[] = { { .work = MSEC }, { .work = MSEC } };

	stay_on_this_cpu();
	run_lives(all, count < 2 ? 1 : 2);
}

static void lock_both(size_t first)
{
	pthread_mutex_lock(&locks[first]);
	sem_post(&held);
	sem_wait(&asked);
	pthread_mutex_lock(&locks[!first]);
}

NAMED static void *debit(void *unused)
{
	lock_both(0);
	STAY();
	return unused;
}

NAMED static void *credit(void *unused)
{
	lock_both(1);
	STAY();
	return unused;
}

NAMED static void *await_work(void *unused)
{
	struct epoll_event event;

	epoll_wait(epoll_create1(0), &event, 1, -1);
	return unused;
}

/* It ends with its standard input. */
static void deadlock(void)
{
	start(debit, NULL);
	start(credit, NULL);
	start(await_work, NULL);
	sem_wait(&held);
	sem_wait(&held);
	sem_post(&asked);
	sem_post(&asked);
	nap(50 * MSEC);
	puts("{}");
	fflush(stdout);
	getchar();
}

NAMED static void *pong(void *rounds)
{
	uint64_t born = now();

	for (uint64_t i = 0; i < *(uint64_t *)rounds; i++) {
		take_byte(pipes[0][0]);
		send_byte(pipes[1][1]);
	}
	print_life(born);
	return NULL;
}

static void pingpong(uint64_t rounds)
{
	pthread_t other;

	stay_on_this_cpu();
	other = start(pong, &rounds);
	for (uint64_t i = 0; i < rounds; i++) {
		send_byte(pipes[0][1]);
		take_byte(pipes[1][0]);
	}
	pthread_join(other, NULL);
}

int main(int argc, char **argv)
{
	static char output[BUFSIZ];
	const char *mode = argc > 1 ? argv[1] : "";
	double amount = argc > 2 ? strtod(argv[2], NULL) : 0;

	/* So that a thread has little left to do once it has timed itself. */
	setvbuf(stdout, output, _IOFBF, sizeof(output));
	end = now() + (uint64_t)(amount * SEC);
	if (pipe(pipes[0]) || pipe(pipes[1]) || sem_init(&asked, 0, 0) || sem_init(&held, 0, 0))
		return 1;
	if (!strcmp(mode, "mixed") && argc == 4)
		mixed(argv[3]);
	else if (!strcmp(mode, "lives"))
		lives();
	else if (!strcmp(mode, "spin") && argc == 4)
		spin(strtoul(argv[3], NULL, 10));
	else if (!strcmp(mode, "deadlock"))
		deadlock();
	else if (!strcmp(mode, "pingpong"))
		pingpong((uint64_t)amount);
	else
		return 2;
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only
/* What a confined process keeps. Each case runs in a child, whose status is the line that failed.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "system/sandbox/sandbox.h"
#include "unit.h"

#define EXPECT(condition) \
	if (!(condition)) \
	_exit(__LINE__)

static void in_a_child(void (*body)(void))
{
	pid_t pid = fork();
	int status;

	if (!pid) {
		body();
		_exit(0);
	}
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_true(WIFEXITED(status));
	assert_int_equal(WEXITSTATUS(status), 0);
}

static void *give_back(void *argument)
{
	return argument;
}

static void use_descriptors(void)
{
	int listener = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	socklen_t size = sizeof(address);
	struct error err;
	pthread_t thread;
	char byte = 0;

	/* With no name, the kernel picks a free one. */
	EXPECT(!bind(listener, (void *)&address, sizeof(sa_family_t)) && !listen(listener, 1));
	EXPECT(!getsockname(listener, (void *)&address, &size));
	EXPECT(!connect(client, (void *)&address, size));
	EXPECT(!sandbox__enter(NULL, &err));

	EXPECT(write(client, "x", 1) == 1 && read(accept(listener, NULL, NULL), &byte, 1) == 1);
	EXPECT(!pthread_create(&thread, NULL, give_back, NULL) && !pthread_join(thread, NULL));
	EXPECT(open("/", O_RDONLY) < 0 && socket(AF_UNIX, SOCK_STREAM, 0) < 0);
}

static void without_a_broker_only_descriptors_work(void **state)
{
	(void)state;
	in_a_child(use_descriptors);
}

static int hand_over_a_pipe(void *context, const char *request, int *fd)
{
	int ends[2];

	if (strcmp(request, context) != 0 || pipe(ends))
		return -ENOENT;
	*fd = ends[0];
	return write(ends[1], "y", 1) == 1 ? 0 : -EIO;
}

static void use_paths(void)
{
	struct stat status;
	struct error err;
	char byte = 0;
	int fd = -1;

	EXPECT(!sandbox__enter(&(struct broker){ hand_over_a_pipe, NULL, "pipe", NULL }, &err));
	EXPECT(sandbox__ask("other", NULL) == -ENOENT);
	EXPECT(!sandbox__ask("pipe", &fd) && read(fd, &byte, 1) == 1 && byte == 'y');

	fd = openat(open("/proc", O_RDONLY | O_DIRECTORY), "version", O_RDONLY);
	EXPECT(read(fd, &byte, 1) == 1 && byte == 'L');
	EXPECT(!lstat("/proc/self", &status) && S_ISLNK(status.st_mode));
	EXPECT(open("/proc/self", O_RDONLY | O_NOFOLLOW) < 0 && errno == ELOOP);
	EXPECT(access("/proc/version/", F_OK) && errno == ENOTDIR);
	EXPECT(write(open("/var/tmp", O_TMPFILE | O_RDWR, 0600), "z", 1) == 1);
	EXPECT(open("/", O_TMPFILE | O_RDWR, 0600) < 0 && errno == EROFS);
}

static void a_broker_opens_files_and_answers(void **state)
{
	(void)state;
	in_a_child(use_paths);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(without_a_broker_only_descriptors_work),
		cmocka_unit_test(a_broker_opens_files_and_answers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

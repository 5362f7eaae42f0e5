// SPDX-License-Identifier: GPL-2.0-only
/*
 * Says on stderr what the process may do at the moment that it hands a file to libelf.
 * ROOTS_FILE names a file of the test's own, on which writes are tried.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void tell(const char *what, long result)
{
	fprintf(stderr, "parser %s: %s\n", result < 0 ? "may not" : "may", what);
}

static int hold_a_capability(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[2] = { 0 };

	return syscall(SYS_capget, &header, sets) || sets[0].permitted || sets[1].permitted ? 0 :
											      -1;
}

static pid_t start_a_process(void)
{
	pid_t pid = fork();

	if (!pid)
		_exit(0);
	return pid < 0 ? pid : waitpid(pid, NULL, 0);
}

void *elf_begin(int fd, int command, void *parent);

void *elf_begin(int fd, int command, void *parent)
{
	void *(*real)(int, int, void *) = dlsym(RTLD_NEXT, "elf_begin");
	const char *path = getenv("ROOTS_FILE") ?: "";
	int readable = open(path, O_RDONLY);
	char other[4096];

	snprintf(other, sizeof(other), "%s.other", path);
	tell("read", readable);
	tell("hold a capability", hold_a_capability());
	tell("make an IP socket", socket(AF_INET, SOCK_DGRAM, 0));
	tell("make a Unix socket", socket(AF_UNIX, SOCK_STREAM, 0));
	tell("write", open(path, O_WRONLY));
	tell("empty by opening", open(path, O_RDONLY | O_TRUNC));
	tell("truncate", truncate(path, 0));
	tell("create", open(other, O_RDONLY | O_CREAT, 0600));
	tell("change a mode", chmod(path, 0666) && fchmod(readable, 0666) ? -1 : 0);
	tell("rename", rename(path, other));
	tell("remove", unlink(path) && unlink(other) ? -1 : 0);
	tell("open a device", open("/dev/zero", O_RDONLY));
	tell("signal", kill(getppid(), 0));
	tell("start a process", start_a_process());
	return real(fd, command, parent);
}

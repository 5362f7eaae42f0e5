// SPDX-License-Identifier: GPL-2.0-only
/*
 * The calls are caught at the kernel's door, since realpath(), scandir() and libdw open files of
 * their own. Nothing here is trusted: the filter and the broker decide.
 */
#include "system/sandbox/paths.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "base/cleanup.h"
#include "system/sandbox/broker.h"

#if defined(__x86_64__)
static const int argument_registers[] = { REG_RDI, REG_RSI, REG_RDX, REG_R10 };
#define ARGUMENT(machine, index) ((machine)->gregs[argument_registers[index]])
#define RESULT(machine) ((machine)->gregs[REG_RAX])
#elif defined(__aarch64__)
#define ARGUMENT(machine, index) ((machine)->regs[index])
#define RESULT(machine) ((machine)->regs[0])
#else
#error "name the registers that hold a system call's arguments and result"
#endif

/* With AT_EMPTY_PATH the filter lets the call through, to be made with what rights are left. */
static int stat_here(int dir, const char *path, struct stat *status, int flags)
{
	return syscall(SYS_newfstatat, dir, path, status, flags | AT_EMPTY_PATH) ? -errno : 0;
}

static int stat_path(int dir, const char *path, struct stat *status, int flags)
{
	int ret = *path ? stat_here(dir, path, status, flags) : -ENOENT;
	autoclose int fd = -1;

	if (ret != -EACCES)
		return ret;
	fd = broker__open(dir, path, O_PATH | (flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0));
	return fd < 0 ? fd : stat_here(fd, "", status, 0);
}

static int open_path(int dir, const char *path, int flags)
{
	autoclose int fd = -1;
	struct stat status;

	/* Most places where a binary may be are empty, which takes no broker to see. */
	if (!(flags & O_CREAT) && stat_here(dir, path, &status, AT_SYMLINK_NOFOLLOW) == -ENOENT)
		return -ENOENT;
	fd = broker__open(dir, path, flags);
	if (fd < 0 || flags & (O_NONBLOCK | O_PATH))
		return TAKE_FD(fd);
	/* The broker never waits, so the wait for a FIFO's writer is here. */
	if (!stat_here(fd, "", &status, 0) && S_ISFIFO(status.st_mode) &&
	    poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, -1) < 0)
		return -errno;
	if (fcntl(fd, F_SETFL, 0))
		return -errno;
	return TAKE_FD(fd);
}

static int access_path(int dir, const char *path, int mode)
{
	autoclose int fd = -1;
	struct stat status;

	if (mode & W_OK)
		return -EROFS;
	if (!(mode & R_OK))
		return stat_path(dir, path, &status, 0);
	fd = open_path(dir, path, O_RDONLY | O_NONBLOCK);
	return MIN(fd, 0);
}

static long read_link(const char *path, char *target, size_t size)
{
	autoclose int fd = -1;
	struct stat status;
	long ret = stat_path(AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW);

	if (ret || !S_ISLNK(status.st_mode))
		return ret ?: -EINVAL;
	fd = broker__open(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
	if (fd < 0)
		return fd;
	ret = syscall(SYS_readlinkat, fd, "", target, size);
	return ret < 0 ? -errno : ret;
}

union argument {
	long number;
	void *pointer;
};

static long carry_out(int call, const union argument *a)
{
	switch (call) {
	case SYS_openat:
		return open_path((int)a[0].number, a[1].pointer, (int)a[2].number);
	case SYS_newfstatat:
		return stat_path((int)a[0].number, a[1].pointer, a[2].pointer, (int)a[3].number);
	case SYS_faccessat:
		return access_path((int)a[0].number, a[1].pointer, (int)a[2].number);
	case SYS_readlinkat:
		return read_link(a[1].pointer, a[2].pointer, a[3].number);
#ifdef SYS_access
	case SYS_access:
		return access_path(AT_FDCWD, a[0].pointer, (int)a[1].number);
	case SYS_readlink:
		return read_link(a[0].pointer, a[1].pointer, a[2].number);
	case SYS_stat:
	case SYS_lstat:
		return stat_path(AT_FDCWD, a[0].pointer, a[1].pointer,
				 call == SYS_lstat ? AT_SYMLINK_NOFOLLOW : 0);
#endif
	default:
		return -ENOSYS;
	}
}

static void on_trap(int number, siginfo_t *info, void *context)
{
	mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
	union argument arguments[4];
	int saved = errno;

	(void)number;
	/* One that kill() sent has no system call behind it. */
	if (info->si_code <= 0)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(arguments); i++)
		arguments[i].number = (long)ARGUMENT(machine, i);
	RESULT(machine) = carry_out(info->si_syscall, arguments);
	errno = saved;
}

int paths__handle_traps(void)
{
	struct sigaction action = { .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO };
	sigset_t trap;

	sigemptyset(&trap);
	sigaddset(&trap, SIGSYS);
	return sigaction(SIGSYS, &action, NULL) || sigprocmask(SIG_UNBLOCK, &trap, NULL) ? -errno :
											   0;
}

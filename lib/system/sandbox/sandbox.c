// SPDX-License-Identifier: GPL-2.0-only
#include "system/sandbox/sandbox.h"

#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/capability.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "system/sandbox/broker.h"
#include "system/sandbox/paths.h"

/* Valgrind, gcov and user-mode QEMU make system calls of their own in the process. */
#define OFF_SWITCH "PERFRECD_NO_SANDBOX"

/* clang-format off */
static const char *const harmless_calls[] = {
	"read", "readv", "pread64", "preadv", "write", "writev", "pwrite64", "pwritev", "lseek",
	"close", "dup", "dup2", "dup3", "fstat", "fstatfs", "getdents64", "fadvise64", "ftruncate",
	"fsync", "fdatasync", "getcwd",
	"recvmsg", "recvfrom", "sendmsg", "sendto", "accept", "accept4", "shutdown", "poll", "ppoll",
	"setsockopt", "epoll_ctl", "epoll_wait", "epoll_pwait",
	"brk", "mmap", "munmap", "mremap", "mprotect", "madvise",
	"futex", "rseq", "set_robust_list", "sched_yield", "sched_getaffinity",
	"rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sigaltstack", "restart_syscall",
	"clock_gettime", "clock_getres", "clock_nanosleep", "nanosleep", "gettimeofday", "time",
	"getpid", "gettid", "getuid", "geteuid", "getgid", "getegid", "capget", "getrandom",
	"getrusage", "sysinfo", "uname", "wait4", "exit", "exit_group",
};
/* clang-format on */

static bool confined;

/* LeakSanitizer stops threads with ptrace. It asks this first. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((visibility("default"))) int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void)
{
	return confined;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static int allow_harmless_calls(scmp_filter_ctx filter)
{
	/* Each is allowed only where these bits of one argument have this value. */
	const struct {
		int call;
		unsigned int argument;
		uint32_t bits, value;
	} narrow[] = {
		{ SCMP_SYS(newfstatat), 3, AT_EMPTY_PATH, AT_EMPTY_PATH },
		{ SCMP_SYS(clone), 0, CLONE_THREAD, CLONE_THREAD },
		{ SCMP_SYS(tgkill), 0, UINT32_MAX, getpid() },
		{ SCMP_SYS(prlimit64), 0, UINT32_MAX, 0 },
		{ SCMP_SYS(ioctl), 1, UINT32_MAX, TCGETS },
		{ SCMP_SYS(ioctl), 1, UINT32_MAX, TCGETS2 },
		{ SCMP_SYS(ioctl), 1, UINT32_MAX, TIOCGWINSZ },
		{ SCMP_SYS(fcntl), 1, UINT32_MAX, F_DUPFD_CLOEXEC },
		{ SCMP_SYS(fcntl), 1, UINT32_MAX, F_GETFD },
		{ SCMP_SYS(fcntl), 1, UINT32_MAX, F_SETFD },
		{ SCMP_SYS(fcntl), 1, UINT32_MAX, F_GETFL },
		{ SCMP_SYS(fcntl), 1, UINT32_MAX, F_SETFL },
		{ SCMP_SYS(fcntl), 1, UINT32_MAX, F_GETLK },
		{ SCMP_SYS(fcntl), 1, UINT32_MAX, F_SETLK },
		{ SCMP_SYS(fcntl), 1, UINT32_MAX, F_OFD_GETLK },
	};
	int ret = 0;

	for (size_t i = 0; !ret && i < ARRAY_SIZE(harmless_calls); i++)
		ret = seccomp_rule_add(filter, SCMP_ACT_ALLOW,
				       seccomp_syscall_resolve_name(harmless_calls[i]), 0);
	for (size_t i = 0; !ret && i < ARRAY_SIZE(narrow); i++)
		ret = seccomp_rule_add(filter, SCMP_ACT_ALLOW, narrow[i].call, 1,
				       SCMP_CMP(narrow[i].argument, SCMP_CMP_MASKED_EQ,
						narrow[i].bits, narrow[i].value));
	return ret;
}

/* It sets no_new_privs too. ENOSYS makes the C library fall back from calls newer than the list. */
static int load_filter(bool with_paths)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
	int ret = filter ? seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1) : -ENOMEM;

	ret = ret ?: allow_harmless_calls(filter);
	if (!ret && with_paths)
		ret = paths__divert(filter);
	ret = ret ?: seccomp_load(filter);
	seccomp_release(filter);
	return ret;
}

int sandbox__drop_capabilities(void)
{
	cap_t none = cap_init();
	int ret = 0;

	if (!none || cap_set_proc(none) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		ret = -errno;
	cap_free(none);
	return ret;
}

int sandbox__enter(const struct broker *broker, struct error *err)
{
	const char *off = secure_getenv(OFF_SWITCH);
	int ret = broker ? broker__start(broker) : 0;

	if (ret)
		return error__errno(err, -ret, "cannot start the process that opens files");
	ret = sandbox__drop_capabilities();
	if (ret)
		return error__errno(err, -ret, "cannot drop capabilities");
	if (off && *off == '1')
		return 0;
	ret = load_filter(broker);
	confined = !ret;
	if (!ret)
		return 0;
	error__errno(err, -ret, "cannot confine the parser with seccomp");
	return error__cure(err, "If you trust every recorded binary, set " OFF_SWITCH "=1.");
}

int sandbox__ask(const char *request, int *fd)
{
	return broker__ask(request, fd);
}

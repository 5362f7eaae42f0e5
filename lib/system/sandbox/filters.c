// SPDX-License-Identifier: GPL-2.0-only
#include "system/sandbox/filters.h"

#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/socket.h>

#include "base/cleanup.h"

#define BITS_ARE(arg, bits, value) SCMP_CMP(arg, SCMP_CMP_MASKED_EQ, bits, value)
/* The kernel ignores the upper half of an int, and so must a rule. */
#define INT_IS(arg, value) BITS_ARE(arg, UINT32_MAX, value)
/* AT_FDCWD is negative, and a descriptor is not. */
#define SIGN (UINT32_C(1) << 31)
#define SOCKET_TYPE_MASK 0xf

/* A list of these ends with one whose condition has no operator. */
struct narrow_call {
	int call;
	struct scmp_arg_cmp condition;
};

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
	"getrusage", "sysinfo", "uname", "wait4", "exit", "exit_group", NULL
};

static const char *const path_calls[] = {
	"openat", "faccessat", "access", "readlink", "stat", "lstat", NULL
};

static const char *const reaching_calls[] = {
	"kill", "tkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "pidfd_open", "pidfd_send_signal",
	"pidfd_getfd", "ptrace", "process_vm_readv", "process_vm_writev", "io_uring_setup",
	"perf_event_open", "bpf", "keyctl", "add_key", "request_key",
	"truncate", "chmod", "fchmod", "fchmodat", "fchmodat2", "chown", "fchown", "lchown",
	"fchownat", "setxattr", "lsetxattr", "fsetxattr", "utime", "utimes", "utimensat",
	"futimesat", NULL
};
/* clang-format on */

/* A call that libseccomp does not know is one that it cannot name in a rule. */
static int add_rules(scmp_filter_ctx filter, uint32_t action, const char *const *names,
		     const struct narrow_call *narrow)
{
	int ret = 0;

	for (; !ret && *names; names++) {
		int call = seccomp_syscall_resolve_name(*names);

		if (call != __NR_SCMP_ERROR)
			ret = seccomp_rule_add(filter, action, call, 0);
	}
	for (; !ret && narrow->condition.op; narrow++)
		ret = seccomp_rule_add(filter, action, narrow->call, 1, narrow->condition);
	return ret;
}

/* ENOSYS makes the C library fall back from calls newer than the list. */
int filters__load_for_parser(bool trap_paths)
{
	const struct narrow_call harmless[] = {
		{ SCMP_SYS(newfstatat), BITS_ARE(3, AT_EMPTY_PATH, AT_EMPTY_PATH) },
		{ SCMP_SYS(clone), BITS_ARE(0, CLONE_THREAD, CLONE_THREAD) },
		{ SCMP_SYS(tgkill), INT_IS(0, getpid()) },
		{ SCMP_SYS(prlimit64), INT_IS(0, 0) },
		{ SCMP_SYS(ioctl), INT_IS(1, TCGETS) },
		{ SCMP_SYS(ioctl), INT_IS(1, TCGETS2) },
		{ SCMP_SYS(ioctl), INT_IS(1, TIOCGWINSZ) },
		{ SCMP_SYS(fcntl), INT_IS(1, F_DUPFD_CLOEXEC) },
		{ SCMP_SYS(fcntl), INT_IS(1, F_GETFD) },
		{ SCMP_SYS(fcntl), INT_IS(1, F_SETFD) },
		{ SCMP_SYS(fcntl), INT_IS(1, F_GETFL) },
		{ SCMP_SYS(fcntl), INT_IS(1, F_SETFL) },
		{ SCMP_SYS(fcntl), INT_IS(1, F_GETLK) },
		{ SCMP_SYS(fcntl), INT_IS(1, F_SETLK) },
		{ SCMP_SYS(fcntl), INT_IS(1, F_OFD_GETLK) },
		{ 0 },
	};
	const struct narrow_call on_paths[] = {
		{ SCMP_SYS(newfstatat), BITS_ARE(3, AT_EMPTY_PATH, 0) },
		{ SCMP_SYS(readlinkat), BITS_ARE(0, SIGN, SIGN) },
		{ 0 },
	};
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
	int ret = filter ? seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1) : -ENOMEM;

	ret = ret ?: add_rules(filter, SCMP_ACT_ALLOW, harmless_calls, harmless);
	if (!ret && trap_paths)
		ret = add_rules(filter, SCMP_ACT_TRAP, path_calls, on_paths);
	if (!ret && trap_paths)
		ret = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(readlinkat), 1,
				       BITS_ARE(0, SIGN, 0));
	ret = ret ?: seccomp_load(filter);
	seccomp_release(filter);
	return ret;
}

int filters__load_for_uploader(void)
{
	const struct narrow_call reaching[] = {
		{ SCMP_SYS(socket), INT_IS(0, AF_UNIX) },
		/* Unlike a stream, a pair for datagrams can be pointed at another socket. */
		{ SCMP_SYS(socketpair), BITS_ARE(1, SOCKET_TYPE_MASK, SOCK_DGRAM) },
		{ SCMP_SYS(socketpair), BITS_ARE(1, SOCKET_TYPE_MASK, SOCK_RAW) },
		{ SCMP_SYS(tgkill), SCMP_A0(SCMP_CMP_NE, getpid(), 0) },
		{ SCMP_SYS(prlimit64), SCMP_A0(SCMP_CMP_NE, 0, 0) },
		{ SCMP_SYS(fcntl), INT_IS(1, F_SETOWN) },
		{ SCMP_SYS(fcntl), INT_IS(1, F_SETOWN_EX) },
		{ SCMP_SYS(ioctl), INT_IS(1, FIOSETOWN) },
		{ SCMP_SYS(ioctl), INT_IS(1, SIOCSPGRP) },
		{ SCMP_SYS(ioctl), INT_IS(1, TIOCSTI) },
		{ 0 },
	};
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	int ret = filter ? add_rules(filter, SCMP_ACT_ERRNO(EPERM), reaching_calls, reaching) :
			   -ENOMEM;

	ret = ret ?: seccomp_load(filter);
	seccomp_release(filter);
	return ret;
}

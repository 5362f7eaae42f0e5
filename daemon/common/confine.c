// SPDX-License-Identifier: GPL-2.0-only
/* The sandbox of the uploader, when the supervisor runs it. */
#include "common/confine.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <linux/sockios.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/cleanup.h"

#define REFUSE SCMP_ACT_ERRNO(EPERM)
/* The kernel ignores the upper half of an int, and so must a rule that refuses. */
#define INT_IS(arg, value) SCMP_CMP(arg, SCMP_CMP_MASKED_EQ, UINT32_MAX, value)
#define SOCKET_TYPE_MASK 0xf

/* A call that libseccomp does not know is one that it cannot name in a rule. */
static int refuse_calls(scmp_filter_ctx filter, const char *const *calls, size_t nr)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < nr; i++) {
		int number = seccomp_syscall_resolve_name(calls[i]);

		if (number != __NR_SCMP_ERROR)
			ret = seccomp_rule_add(filter, REFUSE, number, 0);
	}
	return ret;
}

static int refuse_reaching_others(scmp_filter_ctx filter)
{
	/* clang-format off */
	static const char *const calls[] = {
		"kill", "tkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "pidfd_open",
		"pidfd_send_signal", "pidfd_getfd", "ptrace", "process_vm_readv", "process_vm_writev",
		"io_uring_setup", "perf_event_open", "bpf", "keyctl", "add_key", "request_key",
		"truncate", "chmod", "fchmod", "fchmodat", "fchmodat2", "chown", "fchown", "lchown",
		"fchownat", "setxattr", "lsetxattr", "fsetxattr", "utime", "utimes", "utimensat",
		"futimesat",
	};
	/* clang-format on */
	const struct {
		int call;
		struct scmp_arg_cmp condition;
	} cases[] = {
		{ SCMP_SYS(socket), INT_IS(0, AF_UNIX) },
		/* Unlike a stream, a pair for datagrams can be pointed at another socket. */
		{ SCMP_SYS(socketpair), SCMP_A1(SCMP_CMP_MASKED_EQ, SOCKET_TYPE_MASK, SOCK_DGRAM) },
		{ SCMP_SYS(socketpair), SCMP_A1(SCMP_CMP_MASKED_EQ, SOCKET_TYPE_MASK, SOCK_RAW) },
		{ SCMP_SYS(tgkill), SCMP_A0(SCMP_CMP_NE, getpid(), 0) },
		{ SCMP_SYS(prlimit64), SCMP_A0(SCMP_CMP_NE, 0, 0) },
		{ SCMP_SYS(fcntl), INT_IS(1, F_SETOWN) },
		{ SCMP_SYS(fcntl), INT_IS(1, F_SETOWN_EX) },
		{ SCMP_SYS(ioctl), INT_IS(1, FIOSETOWN) },
		{ SCMP_SYS(ioctl), INT_IS(1, SIOCSPGRP) },
		{ SCMP_SYS(ioctl), INT_IS(1, TIOCSTI) },
	};
	int ret = refuse_calls(filter, calls, ARRAY_SIZE(calls));

	for (size_t i = 0; !ret && i < ARRAY_SIZE(cases); i++)
		ret = seccomp_rule_add(filter, REFUSE, cases[i].call, 1, cases[i].condition);
	return ret;
}

int confine__to_network(struct error *err)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	int ret = filter ? refuse_reaching_others(filter) : -ENOMEM;

	if (!ret)
		ret = seccomp_load(filter);
	seccomp_release(filter);
	return ret ? error__errno(err, -ret, "cannot set up a seccomp filter") : 0;
}

int confine__writes(const char *directory, struct error *err)
{
	const struct landlock_ruleset_attr changes = {
		.handled_access_fs = LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR |
				     LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_MAKE_DIR |
				     LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_SOCK |
				     LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_SYM
	};
	autoclose int dir = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC), rules = -1;
	struct landlock_path_beneath_attr beneath = { changes.handled_access_fs, dir };

	if (dir < 0 ||
	    (rules = (int)syscall(SYS_landlock_create_ruleset, &changes, sizeof(changes), 0)) < 0 ||
	    syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &beneath, 0) ||
	    syscall(SYS_landlock_restrict_self, rules, 0))
		return error__errno(err, errno, "cannot keep writes to '%s' with Landlock",
				    directory);
	return 0;
}

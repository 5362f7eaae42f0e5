// SPDX-License-Identifier: GPL-2.0-only
#include "system/sandbox/sandbox.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "system/sandbox/broker.h"
#include "system/sandbox/filters.h"
#include "system/sandbox/packet.h"
#include "system/sandbox/paths.h"

/* Valgrind, gcov and user-mode QEMU make system calls of their own in the process. */
#define OFF_SWITCH "PERFRECD_NO_SANDBOX"

static bool confined;

/* LeakSanitizer stops threads with ptrace. It asks this first. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((visibility("default"))) int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void)
{
	return confined;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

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
	ret = broker ? paths__handle_traps() : 0;
	ret = ret ?: filters__load_for_parser(broker);
	confined = !ret;
	if (!ret)
		return 0;
	error__errno(err, -ret, "cannot confine the parser with seccomp");
	return error__cure(err, "If you trust every recorded binary, set " OFF_SWITCH "=1.");
}

pid_t sandbox__fork_job(int *fd)
{
	pid_t pid = packet__fork(fd);
	sigset_t none;

	if (pid)
		return pid;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* What talks to the network has neither the broker's channel nor the verb's output. */
	if (sandbox__drop_capabilities() || dup2(*fd, STDIN_FILENO) < 0 ||
	    dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
		_exit(EXIT_FAILURE);
	closefrom(STDERR_FILENO + 1);
	return 0;
}

int sandbox__keep_to_network(struct error *err)
{
	int ret = filters__load_for_uploader();

	return ret ? error__errno(err, -ret, "cannot set up a seccomp filter") : 0;
}

int sandbox__keep_writes_to(const char *directory, struct error *err)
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

// SPDX-License-Identifier: GPL-2.0-only
#include "supervisor/process/child.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/channel.h"
#include "base/cleanup.h"
#include "supervisor/process/programs.h"
#include "supervisor/process/timer.h"

static unsigned int nr_children;

static int run_and_report(const struct child *child)
{
	struct error err = { 0 };
	json_t *result = NULL;
	int ret = child->ops.run(child->context, &result, &err);
	json_t *failure = ret && err.code ? json__from_error(&err) : NULL;

	if ((result || failure) &&
	    channel__send(CHILD_CHANNEL,
			  json_pack("{so? so*}", "result", result, "error", failure)))
		return -EIO;
	return ret;
}

static int enter_child(const struct child *child, enum role role, int channel, int extra_fd,
		       pid_t parent)
{
	int extra = extra_fd < 0 ? -1 : fcntl(extra_fd, F_DUPFD, CHILD_EXTRA_FD + 1);
	sigset_t blocked;

	/* Above all the state directory's lock and the clients' sockets must not live on here. */
	if (dup2(channel, CHILD_CHANNEL) < 0 || fcntl(CHILD_CHANNEL, F_SETFD, FD_CLOEXEC))
		return -errno;
	if (extra_fd >= 0 && (extra < 0 || dup2(extra, CHILD_EXTRA_FD) < 0))
		return -errno;
	closefrom(extra < 0 ? CHILD_EXTRA_FD : CHILD_EXTRA_FD + 1);
	if (rights__become(role) || prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		return -EPERM;
	prctl(PR_SET_NAME, child->ops.title);

	/* A worker reads these itself; to unblock them even briefly would let one kill it. */
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGTERM);
	sigaddset(&blocked, SIGINT);
	sigaddset(&blocked, SIGUSR2);
	signal(SIGHUP, SIG_IGN);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	return run_and_report(child);
}

/* Returns false once nothing more is waiting. */
static bool deliver_one(struct child *child)
{
	autojson json_t *message = NULL;
	int ret = channel__receive(child->channel, &message);

	if (json_object_get(message, "result"))
		json_decref(TAKE(child->outcome, json_incref(message)));
	else if (!ret && child->ops.message)
		child->ops.message(child->context, message);
	if (!ret || ret == -EBADMSG)
		return true;
	if (ret != -EAGAIN)
		sd_event_source_set_enabled(child->messages, SD_EVENT_OFF);
	return false;
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *context)
{
	(void)source, (void)fd, (void)events;
	deliver_one(context);
	return 0;
}

static void child__free(struct child *child)
{
	sd_event_source_disable_unref(child->messages);
	sd_event_source_disable_unref(child->end);
	close_fd(&child->channel);
	json_decref(child->outcome);
	free(child);
}

static int on_end(sd_event_source *source, const siginfo_t *info, void *context)
{
	struct child *child = context;
	struct error why = { 0 };

	if (info->si_code == CLD_CONTINUED)
		return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
	while (deliver_one(child))
		;
	if (json_object_get(child->outcome, "error"))
		json__to_error(json_object_get(child->outcome, "error"), &why);
	else if (child->ops.done && info->si_code != CLD_EXITED)
		error__set(&why, ECHILD, "%s was killed by signal %d (%s)", child->ops.title,
			   info->si_status, strsignal(info->si_status));
	else if (child->ops.done && info->si_status)
		error__set(&why, ECHILD, "%s exited with status %d", child->ops.title,
			   info->si_status);
	nr_children--;
	if (child->ops.done)
		child->ops.done(child->context, json_object_get(child->outcome, "result"),
				why.code ? &why : NULL);
	child__free(child);
	return 0;
}

static int fork_and_watch(struct child *child, enum role role, int extra_fd)
{
	autoclose int theirs = -1;
	pid_t parent = getpid();
	int pair[2], ret;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
		return -errno;
	child->channel = pair[0];
	theirs = pair[1];
	if (fcntl(child->channel, F_SETFL, O_NONBLOCK))
		return -errno;
	ret = sd_event_add_io(timer__loop(), &child->messages, child->channel, EPOLLIN, on_readable,
			      child);
	if (ret < 0)
		return ret;

	child->pid = fork();
	if (child->pid < 0)
		return -errno;
	if (!child->pid)
		_exit(enter_child(child, role, theirs, extra_fd, parent) ? EXIT_FAILURE :
									   EXIT_SUCCESS);
	/*
	 * Given WEXITED alone, sd-event polls a pidfd, and only once. That comes too early for a
	 * child that dies under a tracer, and is not ours to reap until the tracer lets go.
	 */
	ret = sd_event_add_child(timer__loop(), &child->end, child->pid, WEXITED | WCONTINUED,
				 on_end, child);
	if (ret < 0) {
		kill(child->pid, SIGKILL);
		waitpid(child->pid, NULL, 0);
	}
	return MIN(ret, 0);
}

void child__spawn(struct child **out, struct child_ops ops, enum role role, int extra_fd,
		  void *context)
{
	struct child *child = malloc(sizeof(*child));
	struct error err;
	int ret;

	if (!child) {
		error__oom(&err);
		ops.done(context, NULL, &err);
		return;
	}
	*child = (struct child){ ops, context, .channel = -1 };
	ret = fork_and_watch(child, role, extra_fd);
	if (ret) {
		child__free(child);
		error__errno(&err, -ret, "cannot start %s", ops.title);
		ops.done(context, NULL, &err);
		return;
	}
	nr_children++;
	*out = child;
}

pid_t child__run_job(child_run *run, child_done *done, enum role role, void *context)
{
	struct child *child = NULL;

	child__spawn(&child, (struct child_ops){ "perfrecd-job", run, done, NULL }, role, -1,
		     context);
	return child ? child->pid : 0;
}

int child__exec(const char *const arguments[], struct error *err)
{
	char path[PATH_MAX];
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (!program__find(*arguments, path))
		execv(path, (char *const *)arguments);
	return error__errno(err, errno, "cannot run '%s'", path);
}

unsigned int child__count(void)
{
	return nr_children;
}

// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/profile/wait_kind.h"

#include <fnmatch.h>

enum scope {
	IN_KERNEL,
	IN_LIBC,
	IN_PROGRAM, /* or in any library */
};

struct wait_rule {
	enum wait_kind kind;
	enum scope scope;
	const char *functions; /* globs, between bars */
	bool only_dormant;
};

/*
 * The first rule that any frame meets gives the kind, so a function belongs here only if it does
 * nothing but wait. The C library's names serve where the kernel's are hidden.
 */
static const struct wait_rule rules[] = {
	/* These programs wait for a lock, or for work, in a way that looks like something else. */
	{ WAIT_LOCK, IN_PROGRAM,
	  "ProcSleep|ObjectMonitor::[eE]nter*|*ReentrantLock.lock*|*ReadWriteLock*.lock*", false },
	{ WAIT_SLEEP, IN_PROGRAM, "pg_usleep|JVM_Sleep*|*java.lang.Thread.sleep*", false },
	{ WAIT_IDLE, IN_PROGRAM,
	  "runtime.find[rR]unnable|runtime.stopm|runtime.stoplockedm|runtime.sysmon|runtime."
	  "templateThread|"
	  "*ThreadPoolExecutor.getTask*|*ForkJoinPool.awaitWork*|CompileQueue::get*|"
	  "JVM_WaitForReferencePendingList|VMThread::wait_for_operation*",
	  false },
	{ WAIT_IDLE, IN_LIBC, "*pthread_cond_*wait*", true },
	{ WAIT_CHILD, IN_LIBC, "*pthread_*join*", false },

	{ WAIT_DISK, IN_KERNEL,
	  "io_schedule*|folio_wait_*|wait_on_page_*|submit_bio_wait|balance_dirty_pages*|"
	  "*_sys_f*sync|*_sys_sync*|*_sys_msync|*_sys_io_*getevents|vfs_fsync*|filemap_fault|"
	  "filemap_read|"
	  "do_swap_page|jbd2_log_wait_commit|wait_transaction_locked|xlog_*|rpc_wait_bit_killable|"
	  "request_wait_answer|read_events",
	  false },
	{ WAIT_LOCK, IN_KERNEL,
	  "*futex_wait*|futex_do_wait|futex_lock_pi|*mutex_lock*|*rwsem_down_*|percpu_rwsem_wait|"
	  "*semtimedop|*lock_inode_wait|*lock_file_wait|fcntl_setlk",
	  false },
	{ WAIT_SLEEP, IN_KERNEL, "*nanosleep*", false },
	{ WAIT_CHILD, IN_KERNEL, "do_wait|kernel_wait*|wait_for_vfork_done|kernel_clone", false },
	{ WAIT_IDLE, IN_KERNEL,
	  "ep_poll|do_epoll_*wait*|inet_csk_accept|unix_accept|do_accept|do_sigtimedwait|*"
	  "sigsuspend|"
	  "*_sys_pause|signalfd_*|inotify_read|n_tty_read|kthread|kthreadd",
	  false },
	{ WAIT_NETWORK, IN_KERNEL,
	  "sk_wait_data|sk_stream_wait_*|sock_*|unix_stream_*|unix_wait_for_peer|__skb_wait_for_"
	  "more_packets|"
	  "*_sys_recv*|*_sys_send*|*inet_stream_connect|inet_wait_for_connect|"
	  "do_sys_poll|do_select|poll_schedule_timeout*",
	  false },

	{ WAIT_DISK, IN_LIBC, "*fsync|*fdatasync|*msync|sync|syncfs|sync_file_range", false },
	{ WAIT_LOCK, IN_LIBC,
	  "*lll_lock_wait*|*futex*|*pthread_*lock*|*pthread_*wait*|*sem_*wait*|semop|semtimedop|"
	  "flock",
	  false },
	{ WAIT_SLEEP, IN_LIBC, "*nanosleep*", false },
	{ WAIT_CHILD, IN_LIBC, "*wait[34]|*waitpid|*waitid|*vfork", false },
	{ WAIT_IDLE, IN_LIBC, "epoll_*wait*|*accept|*accept4|*pause|*sig*wait*|*sigsuspend",
	  false },
	{ WAIT_NETWORK, IN_LIBC, "*recv*|*send*|*connect|*poll|*select", false },
};

_Static_assert(ARRAY_SIZE(rules) <= 30, "a mark has a bit for each rule");

#define SCHEDULER "schedule|__schedule|schedule_*|preempt_schedule*|*cond_resched"
#define MARK_SCHEDULER (UINT32_C(1) << 30)
#define MARK_KNOWN (UINT32_C(1) << 31)

static bool matches(const char *globs, const char *function)
{
	char glob[64];

	for (size_t length; *globs; globs += length + !!globs[length]) {
		length = strcspn(globs, "|");
		snprintf(glob, sizeof(glob), "%.*s", (int)length, globs);
		if (!fnmatch(glob, function, 0))
			return true;
	}
	return false;
}

static bool is_within(const struct location *frame, enum scope scope)
{
	if (scope == IN_LIBC)
		return matches("*/libc.so*|*/libc-*|*/libpthread*|*/ld-musl-*", frame->binary);
	return (frame->kind == LOCATION_KERNEL) == (scope == IN_KERNEL);
}

static uint32_t mark_of(const struct location *frame)
{
	uint32_t mark = MARK_KNOWN;
	char name[256];

	/* With neither a symbol's version nor the compiler's ".constprop.0". */
	snprintf(name, sizeof(name), "%.*s",
		 (int)strcspn(frame->function, frame->kind == LOCATION_KERNEL ? "." : "@"),
		 frame->function);
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		if (is_within(frame, rules[i].scope) && matches(rules[i].functions, name))
			mark |= UINT32_C(1) << i;
	return mark |
	       (is_within(frame, IN_KERNEL) && matches(SCHEDULER, name) ? MARK_SCHEDULER : 0);
}

/* perf's own offcpu-time has other raw data, or none. One byte tells ours in either order. */
static enum off_cpu_state state_of(const struct sample *sample)
{
	const uint8_t *word = (const uint8_t *)sample->raw.data;

	return sample->raw.size == sizeof(uint32_t) ? word[0] | word[3] : OFF_CPU_BLOCKED;
}

int wait_kind__of(struct buf *known, const struct profile *profile, const struct sample *sample,
		  uint32_t *frames, int *depth)
{
	enum off_cpu_state state = state_of(sample);
	uint32_t *marks, met = 0;
	int inner = 0;

	buf__add_zeros(known, profile->nr_frames * sizeof(*marks) - known->size);
	if (known->failed)
		return -ENOMEM;
	marks = (uint32_t *)known->data;
	for (int i = 0; i < *depth; i++) {
		if (!marks[frames[i]])
			marks[frames[i]] = mark_of(&profile->frames[frames[i]]);
		met |= marks[frames[i]];
	}
	while (inner + 1 < *depth && marks[frames[inner]] & MARK_SCHEDULER)
		inner++;
	*depth -= inner;
	memmove(frames, frames + inner, *depth * sizeof(*frames));

	if (state == OFF_CPU_RUNNABLE)
		return WAIT_RUN_QUEUE;
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		if (met >> i & 1 && (!rules[i].only_dormant || state == OFF_CPU_DORMANT))
			return rules[i].kind;
	return WAIT_OTHER;
}

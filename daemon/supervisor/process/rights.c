// SPDX-License-Identifier: GPL-2.0-only
/* Who may use the daemon, and the capabilities that each of its processes keeps. */
#include "supervisor/process/rights.h"

#include <grp.h>
#include <linux/perf_event.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "common/log.h"
#include "control/message.h"

#define BIT(cap) (UINT64_C(1) << (cap))
#define NO_GROUP ((gid_t)-1)

/* CAP_DAC_OVERRIDE is held only if the state directory belongs to another user. */
#define FILE_CAPS (BIT(CAP_DAC_READ_SEARCH) | BIT(CAP_DAC_OVERRIDE))
#define WORKER_CAPS                                                                \
	(FILE_CAPS | BIT(CAP_PERFMON) | BIT(CAP_SYS_ADMIN) | BIT(CAP_SYS_PTRACE) | \
	 BIT(CAP_SYSLOG) | BIT(CAP_IPC_LOCK) | BIT(CAP_SYS_NICE) | BIT(CAP_CHECKPOINT_RESTORE))

static const uint64_t role_caps[] = {
	/* With hidepid, the start time of another user's process takes CAP_SYS_PTRACE. */
	[ROLE_SUPERVISOR] = FILE_CAPS | BIT(CAP_SYS_PTRACE),
	[ROLE_WORKER] = WORKER_CAPS,
	[ROLE_RUNTIME_WORKER] = WORKER_CAPS | BIT(CAP_BPF),
	[ROLE_HOUSEKEEPER] = FILE_CAPS,
	/* no_new_privs keeps exec from giving root's capabilities back. */
	[ROLE_COMPANION] = 0,
};

static gid_t group = NO_GROUP;

void rights__join_group(void)
{
	const struct group *entry = getgrnam(CONTROL_GROUP);

	umask(0027);
	if (!entry)
		return;
	group = entry->gr_gid;
	if (getegid() != group && setresgid(group, group, group) && !geteuid())
		log__print(LOG_WARNING, NULL,
			   "cannot take on the group " CONTROL_GROUP ", so only root has access");
}

static uint64_t permitted_caps(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct halves[2] = { 0 };

	capget(&header, halves);
	return (uint64_t)halves[1].permitted << 32 | halves[0].permitted;
}

/* The inheritable set is left empty, which empties the ambient set too. */
static int set_caps(uint64_t permitted, uint64_t effective)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct halves[2] = {
		{ .effective = permitted & effective, .permitted = permitted },
		{ .effective = (permitted & effective) >> 32, .permitted = permitted >> 32 },
	};

	return capset(&header, halves) ? -errno : 0;
}

/* What perf_event_paranoid above 2 means differs between distributions, so ask the kernel. */
static bool perfmon_is_enough(uint64_t held)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = PERF_ATTR_SIZE_VER0,
					.config = PERF_COUNT_SW_DUMMY,
					.disabled = 1 };
	autoclose int fd = -1;

	if (!(held & BIT(CAP_PERFMON)) || set_caps(held, BIT(CAP_PERFMON)))
		return false;
	fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	return fd >= 0 || (errno != EACCES && errno != EPERM);
}

int rights__limit(const char *state_dir, struct error *err)
{
	uint64_t held = permitted_caps(), kept = held & role_caps[ROLE_RUNTIME_WORKER];
	struct stat st;
	int ret;

	if (!stat(state_dir, &st) && st.st_uid == geteuid())
		kept &= ~BIT(CAP_DAC_OVERRIDE);
	if (perfmon_is_enough(held))
		kept &= ~BIT(CAP_SYS_ADMIN);
	if (kept & BIT(CAP_SYS_ADMIN))
		log__print(LOG_INFO, NULL,
			   "workers keep CAP_SYS_ADMIN, as CAP_PERFMON opens no event here; "
			   "kernel.perf_event_paranoid=2 would do without it");

	if (held & BIT(CAP_SETPCAP) && !set_caps(held, BIT(CAP_SETPCAP)))
		for (cap_value_t cap = 0; cap < MIN(cap_max_bits(), 64); cap++)
			if (!(kept & BIT(cap)))
				cap_drop_bound(cap);
	ret = set_caps(kept, role_caps[ROLE_SUPERVISOR]);
	if (!ret && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		ret = -errno;
	return ret ? error__errno(err, -ret, "cannot drop capabilities") : 0;
}

int rights__become(enum role role)
{
	uint64_t kept = permitted_caps() & role_caps[role];

	return set_caps(kept, kept);
}

static bool peer_is_in_group(int fd)
{
	autofree gid_t *groups = NULL;
	socklen_t size = 0;

	/* The first call gives the size. */
	getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
	groups = size ? malloc(size) : NULL;
	if (!groups || getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size))
		return false;
	for (size_t i = 0; i < size / sizeof(*groups); i++)
		if (groups[i] == group)
			return true;
	return false;
}

int rights__check_peer(int fd, struct ucred *peer, struct error *err)
{
	socklen_t size = sizeof(*peer);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, peer, &size))
		return error__errno(err, errno, "cannot tell who is asking");
	if (!peer->uid || peer->uid == geteuid() ||
	    (group != NO_GROUP && (peer->gid == group || peer_is_in_group(fd))))
		return 0;
	error__set(err, EACCES, "permission denied for user %u", peer->uid);
	return error__cure(err, "Only root and the group " CONTROL_GROUP " may use the daemon. Use "
				"sudo, or join the group and log in again.");
}

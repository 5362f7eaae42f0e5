// SPDX-License-Identifier: GPL-2.0-only
/* Each packet begins with a spare byte, as an empty message could not be told from the end. */
#include "system/sandbox/packet.h"

#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"

union rights {
	struct cmsghdr header;
	char room[CMSG_SPACE(PACKET_FDS * sizeof(int))];
};

pid_t packet__fork(int *channel)
{
	autoclose int parents = -1, childs = -1;
	int pair[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
		return -errno;
	parents = pair[0];
	childs = pair[1];
	pid = fork();
	if (pid < 0)
		return -errno;
	*channel = pid ? TAKE_FD(parents) : TAKE_FD(childs);
	return pid;
}

int packet__send(int channel, const struct packet *packet)
{
	size_t size = packet->nr_fds * sizeof(int);
	struct iovec parts[] = { { "", 1 }, packet->parts[0], packet->parts[1] };
	union rights rights = { .header = { CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = { .msg_iov = parts,
				  .msg_iovlen = ARRAY_SIZE(parts),
				  .msg_control = &rights,
				  .msg_controllen = size ? CMSG_LEN(size) : 0 };

	memcpy(CMSG_DATA(&rights.header), packet->fds, size);
	return TEMP_FAILURE_RETRY(sendmsg(channel, &message, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

ssize_t packet__receive(int channel, struct packet *packet)
{
	struct iovec parts[] = { { &(char){ 0 }, 1 }, packet->parts[0], packet->parts[1] };
	union rights rights = { .room = { 0 } };
	struct msghdr message = { .msg_iov = parts,
				  .msg_iovlen = ARRAY_SIZE(parts),
				  .msg_control = &rights,
				  .msg_controllen = CMSG_LEN(packet->nr_fds * sizeof(int)) };
	ssize_t size;

	/* A peer that closed with packets unread shows as a reset, ahead of its last words. */
	do
		size = recvmsg(channel, &message, MSG_CMSG_CLOEXEC);
	while (size < 0 && (errno == EINTR || errno == ECONNRESET));
	memset(packet->fds, -1, sizeof(packet->fds));
	if (size <= 0)
		return size ? -errno : -EPIPE;
	if (rights.header.cmsg_type == SCM_RIGHTS)
		memcpy(packet->fds, CMSG_DATA(&rights.header),
		       rights.header.cmsg_len - CMSG_LEN(0));
	return message.msg_flags & MSG_CTRUNC ? -EMFILE : size - 1;
}

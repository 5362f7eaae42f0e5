// SPDX-License-Identifier: GPL-2.0-only
/* Asks the daemon. */
#include "control/client.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "base/buf.h"
#include "base/clock.h"
#include "code/binaries/layout.h"
#include "record/spec/options.h"

enum {
	REPLY_MAX = 256 << 20,
	READ_STEP = 65536,
	/* How long to wait for a question, and for a verb that waits for the disk. */
	QUESTION_SECONDS = 15,
	ACTION_SECONDS = 180
};

static int connect_to(const char *path, time_t seconds, struct error *err)
{
	struct timeval limit = { .tv_sec = seconds };
	struct sockaddr_un address;
	autoclose int fd = -1;

	if (control__address(path, &address, err))
		return -err->code;
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) &&
	    !setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) &&
	    !TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof(address))))
		return TAKE_FD(fd);

	error__errno(err, errno, "cannot reach the daemon at '%s'", path);
	if (err->code == EACCES)
		return error__cure(err, "Only root and the group " CONTROL_GROUP " may use it. Use "
					"sudo, or join the group and log in again.");
	return error__cure(err, "Start it with 'systemctl start perfrecd', or name its socket with "
				"--socket.\n'perfrecd-ctl record' needs no daemon.");
}

/* A daemon that turns us away closes early, and its reason is still there to be read. */
static void send_all(int fd, const struct buf *line)
{
	for (size_t done = 0; done < line->size;) {
		ssize_t n = TEMP_FAILURE_RETRY(
			send(fd, line->data + done, line->size - done, MSG_NOSIGNAL));

		if (n < 0)
			return;
		done += n;
	}
}

static int receive_line(int fd, struct buf *line)
{
	while (!line->size || line->data[line->size - 1] != '\n') {
		void *end = buf__reserve(line, READ_STEP);
		ssize_t n;

		if (!end || line->size > REPLY_MAX)
			return -ENOMEM;
		n = TEMP_FAILURE_RETRY(recv(fd, end, READ_STEP, 0));
		if (n <= 0)
			return !n ? -ECONNRESET : errno == EAGAIN ? -ETIMEDOUT : -errno;
		line->size += n;
	}
	return 0;
}

static int format_request(const char *verb, const char *name, json_t *more, struct buf *line,
			  struct error *err)
{
	autojson json_t *request = NULL;
	autofree char *text = NULL;

	if (name && names__check_session(name, err))
		return -err->code;
	request = json_pack("{si ss ss*}", "version", CONTROL_VERSION, "verb", verb, "name", name);
	if (request && (!more || !json_object_update(request, more)))
		text = json_dumps(request, JSON_COMPACT);
	if (text)
		buf__printf(line, "%s\n", text);
	if (!text || line->failed)
		return error__oom(err);
	if (line->size > CONTROL_REQUEST_MAX)
		return error__usage(err, "the command line is longer than %d KiB",
				    CONTROL_REQUEST_MAX >> 10);
	return 0;
}

static int parse_reply(const struct buf *line, const char *socket, json_t **result,
		       struct error *err)
{
	autojson json_t *reply = json_loadb((const char *)line->data, line->size, 0, NULL);

	if (json_object_get(reply, "error"))
		return json__to_error(json_object_get(reply, "error"), err);
	if (!json_is_object(json_object_get(reply, "result")))
		return error__set(err, EBADMSG, "what answers at '%s' is not perfrecd", socket);
	*result = json_incref(json_object_get(reply, "result"));
	return 0;
}

static int call(const char *socket, time_t seconds, const char *verb, const char *name,
		json_t *more, json_t **result, struct error *err)
{
	autobuf struct buf request = { 0 }, line = { 0 };
	autoclose int fd = -1;
	int ret = format_request(verb, name, more, &request, err);

	if (ret)
		return ret;
	if (!socket)
		socket = CONTROL_DEFAULT_SOCKET;
	fd = connect_to(socket, seconds + (time_t)(json__count(more, "after_ns") / SEC), err);
	if (fd < 0)
		return fd;
	send_all(fd, &request);
	ret = receive_line(fd, &line);
	if (ret) {
		error__errno(err, -ret, "the daemon at '%s' gave no answer", socket);
		return error__cure(err, "See its log: 'journalctl -u perfrecd'.");
	}
	return parse_reply(&line, socket, result, err);
}

int control__call(const char *socket, const char *verb, const char *name, json_t *more,
		  json_t **result, struct error *err)
{
	bool question = !strcmp(verb, "status") || !strcmp(verb, "info");

	return call(socket, question ? QUESTION_SECONDS : ACTION_SECONDS, verb, name, more, result,
		    err);
}

static json_t *with_services(void)
{
	return json_pack("{sb}", "services", true);
}

int control__status(const char *socket, time_t seconds, json_t **result, struct error *err)
{
	autojson json_t *more = with_services();

	return call(socket, seconds, "status", NULL, more, result, err);
}

int control__status_over(struct control_link *link, time_t seconds, json_t **result,
			 struct error *err)
{
	struct timeval limit = { .tv_sec = seconds };
	autobuf struct buf request = { 0 };
	autojson json_t *more = with_services();
	int ret = format_request("status", NULL, more, &request, err);

	if (ret)
		return ret;
	if (setsockopt(link->fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)))
		ret = -errno;
	/* The reply that we gave up on is out of date, but it comes first. */
	if (!ret && link->asked)
		ret = receive_line(link->fd, &link->reply);
	if (!ret) {
		link->asked = true;
		link->reply.size = 0;
		send_all(link->fd, &request);
		ret = receive_line(link->fd, &link->reply);
	}
	if (ret)
		return error__errno(err, -ret, "the daemon gave no answer");
	link->asked = false;
	return parse_reply(&link->reply, "the supervisor's connection", result, err);
}

int control__locate(const char *socket, const char *name, struct control_paths *paths,
		    struct error *err)
{
	const char *state_dir = CONTROL_DEFAULT_STATE_DIR;
	autojson json_t *info = NULL;
	struct error unreached;
	struct stat st;

	if (names__check_session(name, err))
		return -err->code;
	if (!control__call(socket, "info", NULL, NULL, &info, &unreached))
		state_dir = json__string(info, "state_dir");
	snprintf(paths->directory, sizeof(paths->directory), "%s/%s", state_dir, name);
	snprintf(paths->debug_dir, sizeof(paths->debug_dir), "%s/" DEBUG_DIR_NAME, state_dir);
	if (!stat(paths->directory, &st))
		return 0;
	if (errno != ENOENT) {
		error__errno(err, errno, "cannot read '%s'", paths->directory);
		return error__cure(err, "Only root and the group " CONTROL_GROUP " may read it.");
	}
	error__set(err, ENOENT, "there is no session '%s' in %s", name, state_dir);
	return error__cure(err, "%s",
			   info ? "'perfrecd-ctl status' lists the sessions." : unreached.cause);
}

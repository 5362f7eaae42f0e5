// SPDX-License-Identifier: GPL-2.0-only
/* The messages of the control protocol. */
#include "control/message.h"

#include <limits.h>
#include <string.h>
#include <sys/socket.h>

#include "record/spec/options.h"

bool control__is_words(const json_t *value)
{
	const json_t *word;
	size_t i;

	json_array_foreach(value, i, word)
		if (!json_is_string(word))
			return false;
	return json_is_array(value);
}

int control__parse_request(const char *line, size_t size, struct control_request *request,
			   struct error *err)
{
	json_int_t version = CONTROL_VERSION, pid = 0, after = 0;
	struct control_request parsed = { 0 };
	int force = 0, keep_files = 0, services = 0;
	json_error_t why;
	autojson json_t *json = json_loadb(line, size, JSON_REJECT_DUPLICATES, &why);

	if (!json || json_unpack_ex(json, &why, 0, "{s?I ss s?s s?o s?o s?I s?I s?b s?b s?b}",
				    "version", &version, "verb", &parsed.verb, "name", &parsed.name,
				    "options", &parsed.options, "command", &parsed.command, "pid",
				    &pid, "after_ns", &after, "force", &force, "keep_files",
				    &keep_files, "services", &services))
		return error__set(err, EBADMSG, "malformed request: %s", why.text);
	if (version != CONTROL_VERSION) {
		error__set(err, EPROTO, "the daemon speaks version %d of the protocol, not %lld",
			   CONTROL_VERSION, version);
		return error__cure(err, "Restart the daemon after an upgrade.");
	}
	if ((parsed.options && !control__is_words(parsed.options)) ||
	    (parsed.command && !control__is_words(parsed.command)))
		return error__set(err, EBADMSG, "malformed request: words must be strings");
	if (pid < 0 || pid > INT_MAX || after < 0 || !pid != !json_array_size(parsed.command))
		return error__set(err, EBADMSG, "malformed request: bad pid, command or time");
	if (parsed.name && names__check_session(parsed.name, err))
		return -err->code;

	parsed.json = TAKE_PTR(json);
	parsed.pid = (pid_t)pid;
	parsed.after = after;
	parsed.services = services;
	parsed.force = force;
	parsed.keep_files = keep_files;
	*request = parsed;
	return 0;
}

int control__address(const char *path, struct sockaddr_un *address, struct error *err)
{
	size_t length = strlen(path);

	if (!length || length >= sizeof(address->sun_path)) {
		error__set(err, ENAMETOOLONG, "'%s' cannot be the path of a socket", path);
		return error__cure(err, "Such a path has 1 to %zu bytes.",
				   sizeof(address->sun_path) - 1);
	}
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	memcpy(address->sun_path, path, length);
	return 0;
}

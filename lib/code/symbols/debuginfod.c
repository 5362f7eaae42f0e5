// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "system/sandbox/packet.h"
#include "system/sandbox/sandbox.h"

#define REQUEST "debuginfo "
/* Linked in, it would load libcurl and some thirty more libraries into every verb, `record` too. */
#define LIBRARY "libdebuginfod.so.1"
#define FUNCTION(library, name) ((__typeof__(&(name)))dlsym(library, #name))

struct fetched {
	int result;
	char path[PATH_MAX];
};

static bool has_servers(void)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);

	return urls && urls[strspn(urls, " \t\r\n")];
}

int debuginfod__find(const struct build_id *id, char path[PATH_MAX])
{
	char request[sizeof(REQUEST) + BUILD_ID_TEXT], hex[BUILD_ID_TEXT];
	struct fetched fetched;
	autoclose int fd = -1;

	if (!id->size || !has_servers())
		return -ENOENT;
	snprintf(request, sizeof(request), REQUEST "%s", build_id__format(id, hex));
	if (sandbox__ask(request, &fd))
		return -ENOENT;
	if (packet__receive(fd, PACKET(&fetched, sizeof(fetched))) != sizeof(fetched))
		return -EPIPE;
	snprintf(path, PATH_MAX, "%.*s", PATH_MAX - 1, fetched.path);
	return MIN(fetched.result, 0);
}

static int fetch(const char *hex, char path[PATH_MAX])
{
	autofree char *cached = NULL;
	void *library = dlopen(LIBRARY, RTLD_NOW);
	debuginfod_client *client;
	int ret;

	if (!library)
		return -ELIBACC;
	client = FUNCTION(library, debuginfod_begin)();
	if (!client)
		return -ENOMEM;
	ret = FUNCTION(library, debuginfod_find_debuginfo)(client, (const unsigned char *)hex, 0,
							   &cached);
	if (ret >= 0)
		snprintf(path, PATH_MAX, "%s", cached);
	return ret;
}

static void run_fetcher(const char *hex)
{
	struct fetched fetched = { 0 };

	prctl(PR_SET_NAME, "perfrecd-fetch");
	fetched.result = fetch(hex, fetched.path);
	_exit(!!packet__send(STDIN_FILENO, PACKET(&fetched, sizeof(fetched))));
}

/* The parser waits for the answer and the broker does not, so it still sees the parser end. */
int debuginfod__answer(void *unused, const char *request, int *fd)
{
	static pid_t fetcher;
	const char *hex;

	(void)unused;
	if (strncmp(request, REQUEST, strlen(REQUEST)) != 0)
		return -EINVAL;
	hex = request + strlen(REQUEST);
	if (!has_servers() || hex[strspn(hex, "0123456789abcdef")] || strlen(hex) >= BUILD_ID_TEXT)
		return -EINVAL;
	if (fetcher > 0)
		waitpid(TAKE(fetcher, 0), NULL, 0);
	fetcher = sandbox__fork_job(fd);
	if (!fetcher)
		run_fetcher(hex);
	return MIN(fetcher, 0);
}

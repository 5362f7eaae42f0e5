// SPDX-License-Identifier: GPL-2.0-only
#include "code/symbols/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/io.h"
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
	autofclose FILE *answer = NULL;
	struct fetched fetched;
	autoclose int fd = -1;

	if (!id->size || !has_servers())
		return -ENOENT;
	snprintf(request, sizeof(request), REQUEST "%s", build_id__format(id, hex));
	if (sandbox__ask(request, &fd))
		return -ENOENT;
	answer = fdopen(fd, "r");
	if (!answer)
		return -errno;
	fd = -1;
	if (fread(&fetched, sizeof(fetched), 1, answer) != 1)
		return -EPIPE;
	snprintf(path, PATH_MAX, "%.*s", PATH_MAX - 1, fetched.path);
	return MIN(fetched.result, 0);
}

static int fetch(const char *hex, char path[PATH_MAX])
{
	autofree char *cached = NULL;
	debuginfod_client *client;
	void *library;
	int ret = sandbox__drop_capabilities();

	if (ret)
		return ret;
	library = dlopen(LIBRARY, RTLD_NOW);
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

static void run_fetcher(const char *hex, int answer)
{
	struct fetched fetched = { 0 };
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	prctl(PR_SET_NAME, "perfrecd-fetch");
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* What talks to the network has neither the broker's channel nor the verb's output. */
	if (dup2(answer, STDOUT_FILENO) < 0)
		_exit(EXIT_FAILURE);
	closefrom(STDERR_FILENO + 1);
	fetched.result = fetch(hex, fetched.path);
	_exit(io__write(STDOUT_FILENO, &fetched, sizeof(fetched)) ? EXIT_FAILURE : EXIT_SUCCESS);
}

/* The parser waits for the answer and the broker does not, so it still sees the parser end. */
int debuginfod__answer(void *unused, const char *request, int *fd)
{
	static pid_t fetcher;
	autoclose int reading = -1, writing = -1;
	const char *hex;
	int ends[2];

	(void)unused;
	if (strncmp(request, REQUEST, strlen(REQUEST)) != 0)
		return -EINVAL;
	hex = request + strlen(REQUEST);
	if (!has_servers() || hex[strspn(hex, "0123456789abcdef")] || strlen(hex) >= BUILD_ID_TEXT)
		return -EINVAL;
	if (fetcher > 0)
		waitpid(TAKE(fetcher, 0), NULL, 0);
	if (pipe2(ends, O_CLOEXEC))
		return -errno;
	reading = ends[0];
	writing = ends[1];
	fetcher = fork();
	if (fetcher < 0)
		return -errno;
	if (!fetcher)
		run_fetcher(hex, writing);
	*fd = TAKE_FD(reading);
	return 0;
}

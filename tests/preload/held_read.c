// SPDX-License-Identifier: GPL-2.0-only
/* Holds each pread() of a file of HELD_SIZE bytes while HELD_WHILE exists, and makes HELD_MARK. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pread64(int fd, void *data, size_t size, off64_t offset)
{
	const char *held = getenv("HELD_SIZE"), *flag = getenv("HELD_WHILE");
	const char *mark = getenv("HELD_MARK");
	struct stat file;

	if (held && flag && mark && !access(flag, F_OK) && !fstat(fd, &file) &&
	    file.st_size == atol(held)) {
		close(creat(mark, 0600));
		while (!access(flag, F_OK))
			usleep(10000);
	}
	return syscall(SYS_pread64, fd, data, size, offset);
}

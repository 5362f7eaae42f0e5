/* SPDX-License-Identifier: GPL-2.0-only */
/* Whole reads and writes. Each returns 0 or a negative errno. */
#pragma once

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/buf.h"

int io__write(int fd, const void *data, size_t size);
int io__pwrite(int fd, const void *data, size_t size, off_t offset);
/* -ENODATA if the file ends first. */
int io__pread(int fd, void *data, size_t size, off_t offset);
/* Waits until there is something to read, or the end; but no longer than patience nanoseconds. */
bool io__is_readable(int fd, uint64_t patience);

/* Appends a file to out, with a NUL after it, outside the size. -EFBIG past limit bytes. */
int io__read_file(int dir_fd, const char *path, size_t limit, struct buf *out);
/* The same for a file that another user could have swapped: -EINVAL unless it is a plain one. */
int io__read_plain_file(const char *path, size_t limit, struct buf *out);
/* Writes a hidden file beside path, syncs it and renames it. One writer at a time. */
int io__replace_file(const char *path, const void *data, size_t size);
/* Makes a directory and those above it. */
int io__make_directory(const char *path);
/* opendir() with the arguments of openat(). Gives NULL and sets errno. */
DIR *io__open_directory(int dir_fd, const char *path, int flags);

/* A path that is too long comes out empty, and so names nothing. */
char *io__join(char path[PATH_MAX], const char *folder, const char *name);
/* Into a buffer that lasts until the end of the calling block. */
#define PATH_IN(folder, name) io__join((char[PATH_MAX]){ 0 }, folder, name)

/* Reads a small file of /proc or /sys into text, without its trailing white space. */
int io__read_line(char *text, size_t size, const char *path_fmt, ...) printf_like(3, 4);
/* Opens a larger one for reading. Gives NULL and sets errno. */
FILE *io__open_text(const char *path_fmt, ...) printf_like(1, 2);

/* TMPDIR, or else a folder that is on a disk. */
const char *io__temporary_folder(void);
/* Gives a file with no name there, or a negative errno. */
int io__open_temporary(void);

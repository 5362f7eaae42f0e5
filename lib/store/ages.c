// SPDX-License-Identifier: GPL-2.0-only
#include "store/ages.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"

#define ATTRIBUTE "user.perfrecd.clock"
#define FILE_FLAGS (O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
/* Less than this is no step, but the time between two readings or a file system's resolution. */
#define SLACK ((int64_t)(500 * MSEC))

static size_t stored_size(const struct ages *ages)
{
	return offsetof(struct ages, steps) + ages->nr_steps * sizeof(*ages->steps);
}

void ages__load(struct ages *ages, int dir_fd, const char *path)
{
	autoclose int dir = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), file = -1;
	struct stat st = { 0 };
	ssize_t size;

	*ages = (struct ages){ 0 };
	size = dir < 0 ? -1 : fgetxattr(dir, ATTRIBUTE, ages, sizeof(*ages));
	if (size < 0 && (file = openat(dir, AGES_FILE, O_RDONLY | FILE_FLAGS)) >= 0)
		size = read(file, ages, sizeof(*ages));
	if (ages->nr_steps <= AGES_STEPS_MAX && size >= (ssize_t)stored_size(ages))
		return;
	/* With no notes, the last change of the directory stands for a look in another boot. */
	fstat(dir, &st);
	*ages = (struct ages){ .now = (int64_t)clock__nanoseconds(st.st_ctim) };
}

void ages__save(const struct ages *ages, int dir_fd)
{
	autoclose int file = -1;

	if (fsetxattr(dir_fd, ATTRIBUTE, ages, stored_size(ages), 0) && errno == ENOTSUP)
		file = openat(dir_fd, AGES_FILE, O_WRONLY | O_CREAT | FILE_FLAGS, 0640);
	if (file >= 0)
		io__write(file, ages, stored_size(ages));
}

static int64_t add(int64_t a, int64_t b)
{
	int64_t sum;

	return __builtin_add_overflow(a, b, &sum) ? (a < 0 ? INT64_MIN : INT64_MAX) : sum;
}

static struct ages_name name_of(const struct stored_file *file)
{
	return (struct ages_name){ file->name.start, file->name.sequence };
}

static bool is_after(struct ages_name a, struct ages_name b)
{
	return a.start != b.start ? a.start > b.start : a.sequence > b.sequence;
}

/* What the present clock would have stamped on it. */
static int64_t sealed_at(const struct ages *ages, const struct stored_file *file)
{
	int64_t time = (int64_t)file->modified;

	for (const struct ages_step *step = ages->steps; step < ages->steps + ages->nr_steps;
	     step++)
		if (!is_after(name_of(file), step->last))
			time = MIN(add(time, step->size), step->ceiling);
	return time;
}

uint64_t ages__of(const struct ages *ages, const struct stored_file *file)
{
	int64_t sealed = sealed_at(ages, file);

	return sealed < ages->now ? (uint64_t)ages->now - (uint64_t)sealed : 0;
}

static void drop_step(struct ages *ages, size_t at)
{
	memmove(ages->steps + at, ages->steps + at + 1,
		(--ages->nr_steps - at) * sizeof(*ages->steps));
}

/* The least joins the next, in such a way that no file seems older than it is. */
static void merge_two_steps(struct ages *ages)
{
	struct ages_step *least = ages->steps;

	for (struct ages_step *step = least; step < ages->steps + ages->nr_steps - 1; step++)
		if (fabs((double)step->size) < fabs((double)least->size))
			least = step;
	least[1].size = add(least[1].size, MAX(least->size, 0));
	drop_step(ages, least - ages->steps);
}

static void add_step(struct ages *ages, struct ages_step step)
{
	struct ages_step *latest = ages->nr_steps ? &ages->steps[ages->nr_steps - 1] : NULL;

	if (latest && !is_after(step.last, latest->last)) {
		latest->size = add(latest->size, step.size);
		latest->ceiling = MIN(add(latest->ceiling, step.size), step.ceiling);
		return;
	}
	if (ages->nr_steps == AGES_STEPS_MAX)
		merge_two_steps(ages);
	ages->steps[ages->nr_steps++] = step;
}

/* A file that is new since the last look may be from either side. If unsure, it is younger. */
static bool is_from_before(const struct ages *ages, const struct stored_file *file, int64_t now,
			   int64_t step)
{
	int64_t stamp = (int64_t)file->modified;

	return step > 0 ? stamp < add(ages->now, step) - SLACK : stamp > now + SLACK;
}

static void name_boot(char *out, size_t size)
{
	struct stat namespace = { 0 };
	char id[40];

	io__read_line(id, sizeof(id), "/proc/sys/kernel/random/boot_id");
	stat("/proc/self/ns/time", &namespace);
	snprintf(out, size, "%s %ju", id, (uintmax_t) namespace.st_ino);
}

/* Names may be given out again, once the files that had them have gone. */
static void fit_to_files(struct ages *ages, const struct stored_file *files, size_t count)
{
	while (ages->nr_steps && (!count || is_after(name_of(files), ages->steps[0].last)))
		drop_step(ages, 0);
	ages->newest = count ? name_of(&files[count - 1]) : (struct ages_name){ 0 };
	for (size_t i = 0; i < ages->nr_steps; i++)
		if (is_after(ages->steps[i].last, ages->newest))
			ages->steps[i].last = ages->newest;
}

void ages__look(struct ages *ages, const struct stored_file *files, size_t count)
{
	int64_t now = (int64_t)clock__now(CLOCK_REALTIME);
	int64_t offset = now - (int64_t)clock__now(CLOCK_BOOTTIME), step;
	char boot[sizeof(ages->boot)] = "";
	struct ages_name known = ages->newest;
	size_t before = count;
	bool same_boot;

	name_boot(boot, sizeof(boot));
	same_boot = !memcmp(boot, ages->boot, sizeof(boot));
	/* The time between two boots cannot be told from a wrong clock, so it counts as a step. */
	step = same_boot ? add(offset, -MAX(ages->offset, -INT64_MAX)) : now - MAX(ages->now, 0);
	fit_to_files(ages, files, count);
	if (step > SLACK || step < -SLACK) {
		while (before && is_after(name_of(&files[before - 1]), known) &&
		       !is_from_before(ages, &files[before - 1], now, step))
			before--;
		if (before)
			add_step(ages,
				 (struct ages_step){ name_of(&files[before - 1]), step, now });
	}
	/* One that some unseen clock stamped in the future grows old from now on. */
	if (count && (sealed_at(ages, files) > now + SLACK ||
		      sealed_at(ages, &files[count - 1]) > now + SLACK))
		add_step(ages, (struct ages_step){ ages->newest, 0, now });
	memcpy(ages->boot, boot, sizeof(boot));
	ages->now = now;
	ages->offset = offset;
}

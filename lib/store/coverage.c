// SPDX-License-Identifier: GPL-2.0-only
#include "store/coverage.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#define RECORDED "# recorded from "
#define TO " to "
#define STEPPED "# wall clock stepped at "
#define BY " by "
#define LOSSES "# samples were lost"

void coverage__write(const struct coverage *coverage, struct buf *notes)
{
	for (size_t i = 0; i < coverage->nr_steps; i++) {
		buf__printf(notes, STEPPED "%" PRIu64 BY "%+" PRId64, coverage->steps[i].time,
			    coverage->steps[i].size);
		buf__add_zeros(notes, 1);
	}
	if (coverage->has_losses)
		buf__add(notes, LOSSES, sizeof(LOSSES));
	if (coverage->to) {
		buf__printf(notes, RECORDED "%" PRIu64 TO "%" PRIu64, coverage->from, coverage->to);
		buf__add_zeros(notes, 1);
	}
}

static bool parse(const char *word, const char *before, const char *between, int64_t numbers[2])
{
	char *rest;

	if (strncmp(word, before, strlen(before)) != 0)
		return false;
	numbers[0] = strtoll(word + strlen(before), &rest, 10);
	if (strncmp(rest, between, strlen(between)) != 0)
		return false;
	numbers[1] = strtoll(rest + strlen(between), &rest, 10);
	return !*rest && numbers[0] > 0;
}

void coverage__read(struct coverage *coverage, const struct header *header)
{
	int64_t numbers[2], last_step = 0;

	coverage->from = coverage->to = coverage->nr_steps = 0;
	coverage->has_losses = false;
	for (const char *word = NULL; (word = header__next_word(header, word));) {
		coverage->has_losses |= !strcmp(word, LOSSES);
		if (parse(word, RECORDED, TO, numbers) && numbers[0] <= numbers[1]) {
			coverage->from = numbers[0];
			coverage->to = numbers[1];
		} else if (parse(word, STEPPED, BY, numbers) && numbers[0] >= last_step &&
			   coverage->nr_steps < MAX_CLOCK_STEPS) {
			last_step = numbers[0];
			coverage->steps[coverage->nr_steps++] =
				(struct clock_step){ numbers[0], numbers[1] };
		}
	}
}

/* Unlike the flock() that keeps out a second recorder, this lock can be seen without taking it. */
void coverage__mark_live(int directory, uint64_t since)
{
	struct flock lock = { .l_type = since ? F_RDLCK : F_UNLCK,
			      .l_start = (off_t)since,
			      .l_len = since != 0 };

	fcntl(directory, F_OFD_SETLK, &lock);
}

bool coverage__is_live(const char *directory, uint64_t *since)
{
	autoclose int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct flock lock = { .l_type = F_WRLCK };

	if (fd < 0 || fcntl(fd, F_OFD_GETLK, &lock) || lock.l_type == F_UNLCK)
		return false;
	*since = lock.l_start;
	return true;
}

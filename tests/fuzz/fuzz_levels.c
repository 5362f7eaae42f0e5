// SPDX-License-Identifier: GPL-2.0-only
/*
 * The input is a step, and the notes of a file's memory-held, each after the milliseconds since the
 * last. The level must be the sum of each stack's last statement.
 */
#include <assert.h>

#include "analyze/profile/levels.h"
#include "base/clock.h"

#define MOST_NOTES 200

struct entry {
	uint8_t pause;
	struct held_note note;
} __attribute__((packed));

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static uint64_t last_level(const struct entry *all, size_t count)
{
	bool is_whole = false;
	uint64_t sum = 0;

	for (size_t i = 0; i < count; i++) {
		bool is_last = all[i].note.kind == HELD_BY_STACK;

		for (size_t later = i + 1; later < count; later++)
			is_last &= all[later].note.kind != HELD_BY_STACK ||
				   all[later].note.stack != all[i].note.stack;
		sum += is_last ? all[i].note.bytes : 0;
		is_whole |= all[i].note.kind == HELD_IN_ALL;
	}
	return is_whole ? sum : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(profile__free) struct profile *profile = profile__new(size ? *data * SEC : 0);
	size_t count = size ? MIN((size - 1) / sizeof(struct entry), MOST_NOTES) : 0;
	const struct entry *all = count ? (const struct entry *)(data + 1) : NULL;
	struct chosen_file chosen = { .path = "file", .span = { SEC, 100 * SEC } };
	struct selection selection = { .files = &chosen, .nr_files = 1 };
	struct replay_file file = { &chosen, .asked = &(struct range){ 0, UINT64_MAX } };
	struct replay_record record = { &file,
					.wall = SEC,
					.in_range = true,
					.sample = &(struct sample){ 0 },
					.steps = &(struct step){ .selected = true },
					.values[DIM_COMM] = "" };
	struct level_reader reader = { profile, .selection = &selection };
	const struct profile_key *key = profile__key(profile, &(struct profile_key){ 0 });
	uint32_t frame = profile__frame(profile, &(struct location){ 0 });
	int ret = profile__member(profile, HELD_EVENT, "bytes");

	for (size_t i = 0; !ret && i < count; i++) {
		record.wall += all[i].pause * MSEC;
		record.note = &all[i].note;
		ret = level_reader__take(&reader, &record);
		if (!ret && record.note->kind == HELD_BY_STACK)
			ret = level_reader__state(&reader, record.note, key, &frame, 1);
	}
	if (ret || level_reader__end_file(&reader, &file) || profile__settle_levels(profile))
		abort();
	assert(profile->members->total == last_level(all, count));
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only
/*
 * Makes the levels of many files one. Each file's stacks get numbers of their own, and a stack's
 * last statement in a file either falls to nothing, as the next file states it anew, or has the
 * period that perf adds up.
 */
#include "export/perf/merge.h"

#define FILE_SHIFT 40

struct last_statement {
	uint64_t entry, note; /* offsets in the spill */
	uint64_t bytes;
};

uint64_t levels__start(const struct merge_file *file)
{
	const struct replay_file *replayed = file->replayed;
	uint64_t since = replayed->asked->since > replayed->chosen->span.since ?
				 replayed->asked->since - replayed->chosen->wall_offset :
				 0;

	return MAX(since, replayed->chosen->seen_until) + file->shift;
}

int levels__take(struct merge *merge, struct merge_entry *entry, size_t offset)
{
	struct held_note *note = (struct held_note *)(merge_entry__body(entry) + offset);
	uint64_t start = merge->spill.size - merge_entry__size(entry), number = note->stack, *place;
	struct merge_file *file = &merge->file;

	entry->period = 0;
	if (note->kind != HELD_BY_STACK)
		return 0;
	note->stack += (uint64_t)file->number << FILE_SHIFT;
	place = numbers__get(&file->stated, &number, sizeof(number));
	if (!place || (!*place && !ARRAY_APPEND(file->statements, file->nr_statements)))
		return -ENOMEM;
	*place = *place ?: file->nr_statements;
	file->statements[*place - 1] =
		(struct last_statement){ start, start + ((uint8_t *)note - (uint8_t *)entry),
					 note->bytes };
	return 0;
}

int levels__end_file(struct merge *merge, struct error *err)
{
	const struct chosen_file *chosen = merge->file.replayed->chosen;
	const struct chosen_file *end = merge->selection->files + merge->selection->nr_files;
	const struct last_statement *last = merge->file.statements;
	static const uint64_t nothing[2]; /* bytes and pages */
	bool is_last = true;
	int ret = 0;

	for (const struct chosen_file *later = chosen + 1; last && is_last && later < end; later++)
		is_last = later->series != chosen->series || later->beside;
	for (size_t i = 0; last && !ret && i < merge->file.nr_statements; i++, last++)
		ret = is_last ? spill__change(&merge->spill,
					      last->entry + offsetof(struct merge_entry, period),
					      &last->bytes, sizeof(last->bytes), err) :
				spill__change(&merge->spill,
					      last->note + offsetof(struct held_note, bytes),
					      nothing, sizeof(nothing), err);
	return ret;
}

// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/query/shortlist.h"

#include <sys/stat.h>

/* Snapshots overlap, and so do the files of sessions that were copied into one folder. */
bool shortlist__applies(const struct candidate *files, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (files[i].found->name.sequence <= files[i - 1].found->name.sequence)
			return false;
	return !files[0].snapshot && !files[count - 1].snapshot;
}

/*
 * Names never go backwards, so after the clock did, a file has the start of the one before it.
 * Where a file is missing, that cannot be told.
 */
static bool rises(const struct candidate *file)
{
	const struct file_name *name = &file->found->name, *before = &file[-1].found->name;

	return name->sequence == before->sequence + 1 && name->start > before->start;
}

static uint64_t modified(const struct candidate *file)
{
	struct stat status;

	return stat(file->file.path, &status) ? 0 : status.st_mtim.tv_sec * SEC;
}

/* If the clock stepped back while no recorder ran, only the files' own dates show it. */
static bool outlasts_next(const struct candidate *file, uint64_t moment)
{
	uint64_t sealed = modified(file);

	return sealed + NAME_SLACK >= moment && sealed > modified(file + 1) + NAME_SLACK;
}

bool shortlist__has(const struct candidate *files, size_t count, size_t index,
		    const struct range *range)
{
	const struct candidate *file = &files[index];
	uint64_t before = candidate__named_start(file - 1);

	if (!rises(file))
		return true;
	if (before > NAME_SLACK && before - NAME_SLACK > range->until)
		return false;
	/* The next file but one, since the file before the range is read for its losses. */
	return index + 2 >= count || !rises(file + 1) || !rises(file + 2) ||
	       candidate__named_start(file + 2) + NAME_SLACK >= range->since ||
	       outlasts_next(file, range->since);
}

// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/answer/folders.h"

#include "analyze/history/salvage.h"
#include "analyze/profile/build.h"

static int open_history(struct summed_folder *folder, const struct query *query,
			struct history **history, struct error *err)
{
	int ret = history__open_as(folder->path, HISTORY_DATABASE,
				   folder->damaged ? DATABASE_IN_MEMORY : DATABASE_READ, history,
				   err);
	struct range lost;

	if (!ret && folder->damaged)
		ret = history__salvage(*history, folder->path, query->range, query->step,
				       &folder->plan.holes, err);
	else if (!ret && !(*history)->database.pages.checked && !folder->origins.size)
		ret = database__check(&(*history)->database, false, err);
	if (ret || history__lost(*history, &lost, err))
		return -err->code;
	if (range__overlaps(lost, query->range))
		observer__notice(&query->observer,
				 "the summaries of %s were damaged: what they lack from %s counts "
				 "as not recorded",
				 folder->path, RANGE_TEXT(&lost));
	return 0;
}

int summed_folder__open(struct summed_folder *folder, const struct query *query,
			struct history **out, struct error *err)
{
	CLEANUP(history__close) struct history *history = NULL;
	autoparts struct history_parts roots = { 0 };
	int ret = open_history(folder, query, &history, err);

	history_plan__release(&folder->plan);
	folder->origins.size = 0;
	ret = ret ?: history__origins(history, &folder->origins, err);
	ret = ret ?: history__roots(history, &roots, err);
	ret = ret   ?:
		      history_plan__make(&folder->plan, history, folder->path, query->range,
					 query->step, err);
	for (size_t i = 0; i < roots.count; i++)
		folder->reach = range__hull(folder->reach, roots.items[i].extent);
	if (!ret)
		*out = TAKE_PTR(history);
	return ret;
}

static void leave_out(struct summed_folder *folder)
{
	history_plan__release(&folder->plan);
	ranges__release(&folder->plan.holes);
	ranges__release(&folder->plan.shared);
	buf__release(&folder->origins);
	*folder = (struct summed_folder){ folder->path, .unusable = true };
}

bool summed_folder__give_up(struct summed_folder *folder, const struct query *query,
			    const struct error *err)
{
	if (err->code == ENOMEM || err->code == EINTR)
		return false;
	if (err->code == EBADMSG && !TAKE(folder->damaged, true)) {
		observer__notice(&query->observer,
				 "%s. What is sound of it is used, and 'perfrecd-ctl summarize' "
				 "puts that into a new one",
				 err->cause);
		return true;
	}
	if (err->code != ENOENT)
		observer__notice(&query->observer, "%s. Only the raw files are used", err->cause);
	leave_out(folder);
	return true;
}

bool summed_folder__has_origin(const struct summed_folder *folder, uint64_t origin)
{
	for (size_t at = 0; at < folder->origins.size; at += sizeof(origin))
		if (!memcmp(folder->origins.data + at, &origin, sizeof(origin)))
			return true;
	return false;
}

int summed_folder__plan(struct summed_folder *folder, const struct query *query, struct error *err)
{
	CLEANUP(history__close) struct history *history = NULL;

	while (!folder->unusable && summed_folder__open(folder, query, &history, err))
		if (!summed_folder__give_up(folder, query, err))
			return -err->code;
	return 0;
}

int summed_folders__survey(struct summed_folders *folders, const struct found_files *found,
			   const struct query *query, struct error *err)
{
	folders->items =
		folders->items ?: calloc(found->histories.count + 1, sizeof(*folders->items));
	if (!folders->items)
		return error__oom(err);
	folders->count = found->histories.count;
	for (size_t i = 0; i < folders->count; i++) {
		struct summed_folder *folder = &folders->items[i];

		folder->path = found->histories.items[i];
		folder->nr_shared = folder->plan.holes.count = 0;
		if (summed_folder__plan(folder, query, err))
			return -err->code;
	}
	return 0;
}

void summed_folders__release(struct summed_folders *folders)
{
	while (folders->count)
		leave_out(&folders->items[--folders->count]);
	free(TAKE_PTR(folders->items));
}

/* Whether it has summed a file, or a copy of it. */
static bool has_file(const struct summed_folder *folder, const struct chosen_file *file)
{
	const char *slash = strrchr(file->path, '/');
	const struct file_run *run = NULL;
	struct file_name name;

	if (slash && names__parse(slash + 1, &name))
		run = history_plan__find_file(&folder->plan, &name);
	if (!run || (!strncmp(file->path, folder->path, slash - file->path) &&
		     !folder->path[slash - file->path]))
		return run;
	return summed_folder__has_origin(folder, file->origin) &&
	       (file->snapshot || name.sequence != run->first.sequence ||
		file_run__begins_as(run, &(struct file_run){ name, name, file->span }));
}

/* A piece of the range, in which each folder's summaries stand for all of its files or for none. */
struct piece {
	const struct summed_folders *folders;
	struct query query;
	struct interner paths; /* of the files read so far, in any piece */
	size_t nr_unsummed;
};

static bool stands_for(const struct summed_folder *folder, struct range range)
{
	return folder && range__holds(folder->plan.range, range) &&
	       !ranges__find(&folder->plan.holes, range);
}

static bool is_summed(void *context, const struct chosen_file *file)
{
	const struct piece *piece = context;

	for (size_t i = 0; i < piece->folders->count; i++)
		if (stands_for(&piece->folders->items[i], piece->query.range) &&
		    has_file(&piece->folders->items[i], file))
			return true;
	return false;
}

static bool is_unsummed(const struct summed_folders *folders, const struct chosen_file *file)
{
	for (size_t i = 0; i < folders->count; i++)
		if (has_file(&folders->items[i], file))
			return false;
	return true;
}

/* Keeps the files that may be needed, and those beside them, which tell of their edges. */
static int keep_unsummed(const struct piece *piece, const struct found_files *found,
			 struct found_files *kept)
{
	autofree bool *needed = calloc(found->count + 2, sizeof(*needed)); /* from 1 */
	const struct summed_folder *folder = NULL;
	bool has_others = false;

	kept->files = calloc(found->count + 1, sizeof(*kept->files));
	if (!needed || !kept->files)
		return -ENOMEM;
	for (size_t i = 0; i < found->count; i++) {
		const struct found_file *file = &found->files[i];

		if (!i || file->folder != file[-1].folder) {
			folder = NULL;
			for (size_t f = 0; !folder && f < piece->folders->count; f++)
				if (!strcmp(piece->folders->items[f].path, file->folder))
					folder = &piece->folders->items[f];
		}
		needed[1 + i] = !file->named || !stands_for(folder, piece->query.range) ||
				!history_plan__find_file(&folder->plan, &file->name);
		has_others |= !file->named;
	}
	/* Only its header tells that a file with another name is a copy. */
	for (size_t i = 0; i < found->count; i++)
		if (has_others || needed[i] || needed[i + 1] || needed[i + 2])
			kept->files[kept->count++] = found->files[i];
	return 0;
}

static int read_piece(struct piece *piece, const struct found_files *found, unsigned int flags,
		      struct profile *profile, struct error *err)
{
	struct found_files kept = { .debug_dirs = found->debug_dirs };
	CLEANUP(selection__free) struct selection *selection = NULL;
	int ret = keep_unsummed(piece, found, &kept) ? error__oom(err) : 0;

	if (!ret && kept.count)
		ret = selection__choose(&piece->query, &kept, &selection, err);
	free(kept.files);
	/* That no file or event is here says nothing of the whole. */
	if (!selection)
		return ret == -ENODATA || (ret == -ENOENT && piece->query.filter.events.count) ?
			       0 :
			       ret;
	selection__leave_out(selection, is_summed, piece);
	for (const struct chosen_file *file = selection->files;
	     file < selection->files + selection->nr_files; file++) {
		size_t nr_read = piece->paths.count;

		if (!interner__text(&piece->paths, file->path))
			return error__oom(err);
		piece->nr_unsummed +=
			piece->paths.count > nr_read && is_unsummed(piece->folders, file);
	}
	return selection->nr_files ?
		       profile__read(profile, selection, flags | PROFILE_MAY_BE_EMPTY, err) :
		       0;
}

static uint64_t next_edge(const struct summed_folders *folders, struct range rest)
{
	for (size_t i = 0; i < folders->count; i++) {
		const struct history_plan *plan = &folders->items[i].plan;

		for (size_t h = 0; h <= plan->holes.count; h++) {
			const struct range *range = h ? &plan->holes.items[h - 1] : &plan->range;
			uint64_t edge = range->since > rest.since ? range->since : range->until;

			if (range__length(range) && edge > rest.since)
				rest.until = MIN(rest.until, edge);
		}
	}
	return rest.until;
}

int summed_folders__read_files(const struct summed_folders *folders,
			       const struct found_files *found, const struct query *query,
			       unsigned int flags, struct profile *profile, struct error *err)
{
	struct piece piece = { folders, .query = *query };
	size_t nr_files = profile->nr_files;
	int ret = 0;

	for (struct range rest = query->range; !ret && range__length(&rest);
	     rest.since = piece.query.range.until) {
		piece.query.range = (struct range){ rest.since, next_edge(folders, rest) };
		ret = read_piece(&piece, found, flags, profile, err);
	}
	profile->nr_files = nr_files + piece.nr_unsummed;
	profile->nr_files_read = piece.paths.count;
	interner__release(&piece.paths);
	return ret;
}

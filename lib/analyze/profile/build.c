// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/profile/build.h"

#include "analyze/profile/builder.h"
#include "analyze/query/parallel.h"
#include "analyze/query/waits.h"
#include "code/symbols/locate.h"

#define MAX_PROBLEMS_TOLD 5

/* Each part has a builder and a profile. The first profile is the caller's. */
struct parted_read {
	const struct selection *selection;
	unsigned int flags;
	struct shared_symbols shared;
	size_t nr_parts;
	void **builders;
	struct profile **profiles;
	struct strings without_lines;
};

static void parted_read__release(struct parted_read *read)
{
	for (size_t i = 0; read->builders && read->profiles && i < read->nr_parts; i++) {
		builder__free(read->builders[i]);
		profile__free(i ? read->profiles[i] : NULL);
	}
	free(read->builders);
	free(read->profiles);
	strings__release(&read->without_lines);
}

static int make_parts(struct parted_read *read, struct profile *profile)
{
	read->nr_parts = parallel__count_parts(read->selection);
	read->builders = calloc(read->nr_parts, sizeof(*read->builders));
	read->profiles = calloc(read->nr_parts, sizeof(*read->profiles));
	if (!read->builders || !read->profiles)
		return -ENOMEM;
	for (size_t i = 0; i < read->nr_parts; i++) {
		read->profiles[i] = i ? profile__new(profile->step) : profile;
		if (read->profiles[i])
			read->builders[i] = builder__new(read->profiles[i], read->selection,
							 read->flags, &read->shared);
		if (!read->builders[i])
			return -ENOMEM;
	}
	return 0;
}

static int join_parts(struct parted_read *read)
{
	for (size_t i = 0; i < read->nr_parts; i++) {
		if (strings__add_all(&read->without_lines,
				     builder__without_lines(read->builders[i])))
			return -ENOMEM;
		builder__free(TAKE_PTR(read->builders[i]));
		if (!i)
			continue;
		if (profile__merge(read->profiles[0], read->profiles[i]))
			return -ENOMEM;
		profile__free(TAKE_PTR(read->profiles[i]));
	}
	return 0;
}

static int compare_problems(const void *left, const void *right)
{
	const struct symbols_problem *a = left, *b = right;

	return strcmp(a->path, b->path) ?: strcmp(a->reason, b->reason);
}

/* By path, since the order in which threads met them is chance. */
static int tell_problems(const struct selection *selection, const struct symbols *symbols,
			 size_t known)
{
	size_t count;
	const struct symbols_problem *all = symbols__problems(symbols, &count);
	autofree struct symbols_problem *problems = calloc(count + 1, sizeof(*problems));

	if (!problems)
		return -ENOMEM;
	count -= known;
	for (size_t i = 0; i < count; i++)
		problems[i] = all[known + i];
	qsort(problems, count, sizeof(*problems), compare_problems);
	for (size_t i = 0; i < MIN(count, MAX_PROBLEMS_TOLD); i++)
		selection__notice(selection, "%s %s: %s",
				  problems[i].has_names ? "the names of" : "no function names for",
				  problems[i].path, problems[i].reason);
	if (count > MAX_PROBLEMS_TOLD)
		selection__notice(selection, "no function names for %zu more binaries",
				  count - MAX_PROBLEMS_TOLD);
	return 0;
}

static void tell_missing_lines(const struct parted_read *read)
{
	autobuf struct buf list = { 0 };

	if (read->without_lines.count &&
	    (read->flags & PROFILE_BY_LINE || read->selection->query->with_inlined))
		selection__notice(read->selection,
				  "no lines or inlined functions for %s: build with -g, install "
				  "debug packages, or set DEBUGINFOD_URLS",
				  strings__join(&read->without_lines, &list));
}

static int read_parts(struct parted_read *read, struct profile *profile, struct error *err)
{
	const struct selection *selection = read->selection;
	struct symbols *symbols = read->shared.symbols;
	int known_fetch_error = symbols__fetch_error(symbols);
	size_t known_problems;
	int ret;

	for (size_t i = 0; i < selection->debug_dirs.count; i++)
		if (symbols__add_directory(symbols, selection->debug_dirs.items[i]))
			return error__oom(err);
	if (make_parts(read, profile))
		return error__oom(err);
	symbols__problems(symbols, &known_problems);

	ret = parallel__replay(selection, &builder_ops, read->builders, read->nr_parts, err);
	if (ret && ret != -ENODATA)
		return ret;
	if (join_parts(read))
		return error__oom(err);
	if (ret && !(read->flags & PROFILE_MAY_BE_EMPTY))
		return ret;
	if (!ret && !profile->nr_stacks && !(read->flags & PROFILE_MAY_BE_EMPTY))
		return selection->query->filter.lists[DIM_FUNCTION].count ?
			       filter__refuse_functions(&selection->query->filter, err) :
			       filter__refuse_waits(err);
	if (tell_problems(selection, symbols, known_problems))
		return error__oom(err);
	tell_missing_lines(read);
	if (symbols__fetch_error(symbols) != known_fetch_error)
		selection__notice(selection, "no debug files from DEBUGINFOD_URLS: %s",
				  symbols__fetch_error(symbols) == ELIBACC ?
					  "libdebuginfod is not installed" :
					  strerror(symbols__fetch_error(symbols)));
	return 0;
}

int profile__read(struct profile *profile, const struct selection *selection, unsigned int flags,
		  struct error *err)
{
	const struct query *query = selection->query;
	CLEANUP(symbols__free) struct symbols *own = query->symbols ? NULL : symbols__new();
	__attribute__((cleanup(parted_read__release))) struct parted_read read = {
		.selection = selection,
		.flags = flags | (query->with_inlined ? PROFILE_ANY_INLINED : 0),
		.shared = { query->symbols ?: own, PTHREAD_MUTEX_INITIALIZER },
	};

	profile->now = MIN(profile->now, selection->now);
	return read.shared.symbols ? read_parts(&read, profile, err) : error__oom(err);
}

int profile__build(const struct selection *selection, unsigned int flags, struct profile **out,
		   struct error *err)
{
	CLEANUP(profile__free) struct profile *profile = profile__new(selection->query->step);
	int ret = profile ? profile__read(profile, selection, flags, err) : error__oom(err);

	if (ret)
		return ret;
	if (profile__finish(profile, selection->query))
		return error__oom(err);
	*out = TAKE_PTR(profile);
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only
/* A name that is the same but for a version makes a candidate, and its functions decide. */
#include "analyze/profile/matching.h"

#include <ctype.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/compare.h"
#include "base/intern.h"
#include "code/symbols/binary.h"
#include "code/symbols/demangle.h"

#define DIGITS "0123456789"
#define SHORTEST_HASH 7
#define SHORTEST_STORE_HASH 20
/* The share of functions in common that makes one program of two paths. */
#define ALIKE 0.5
#define ALIKE_AT_A_LIKE_PATH 0.25
/* Each binary is compared with so many of those that follow it, by version. */
#define MAX_CANDIDATES 16

struct known_function {
	uint64_t hash;
	bool sampled;
};

struct known_path {
	const char *path;	  /* a profile's own string */
	const char *name, *shape; /* the last part of the path and all of it, without versions */
	const struct binary *binary;
	bool has_main;
	/* Of struct known_function, and sorted once they are needed. */
	struct buf sampled, defined;
	bool listed;
	uint64_t first, last; /* the sides or slots that have it */

	/* A group's size and times are those of the binary that the others count as. */
	struct known_path *counted_as;
	bool has_others;
	uint64_t group_first, group_last;
};

struct pair {
	struct known_path *a, *b;
	double likeness;
};

struct matcher {
	struct interner paths, texts;
	struct known_path *known; /* numbered as the paths are */
	size_t nr_known;
	struct pair *pairs;
	size_t nr_pairs;
	bool has_namesakes;
};

static void matcher__release(struct matcher *matcher)
{
	for (size_t i = 0; i < matcher->nr_known; i++) {
		buf__release(&matcher->known[i].sampled);
		buf__release(&matcher->known[i].defined);
	}
	free(matcher->known);
	free(matcher->pairs);
	interner__release(&matcher->paths);
	interner__release(&matcher->texts);
}

/* Such as 12, v2, 1k, rc1, 20260301T1400, a commit's hash or that of a package store. */
static bool is_version(const char *word, size_t length)
{
	static const char *const marks[] = { "v", "r", "rc", "alpha", "beta" };
	size_t letters = strcspn(word, DIGITS);

	if (letters >= length)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (letters == strlen(marks[i]) && !strncasecmp(word, marks[i], letters))
			return true;
	return !letters || length >= SHORTEST_STORE_HASH ||
	       (length >= SHORTEST_HASH && strspn(word, DIGITS "abcdef") >= length);
}

/* "/opt/2/libphp7.4.so.1" gives "/opt//libphp so ". A name that is all version is kept. */
void matching__without_versions(const char *path, struct buf *out)
{
	const char *end = strstr(path, DELETED_MARK) ?: path + strlen(path);
	size_t start = out->size;

	for (const char *at = path; at < end;) {
		size_t length = 0, kept;

		while (isalnum((unsigned char)at[length]) || at[length] & 0x80)
			length++;
		kept = is_version(at, length) ? 0 : length;
		if (at[length] == '.' && isdigit((unsigned char)at[length + 1]))
			while (kept && isdigit((unsigned char)at[kept - 1]))
				kept--;
		if (kept)
			buf__printf(out, "%.*s ", (int)kept, at);
		else if (*at == '/')
			buf__printf(out, "/");
		at += MAX(length, 1);
	}
	buf__printf(out, "%s", out->size > start ? "" : path);
}

static const char *without_versions(struct interner *texts, const char *path)
{
	autobuf struct buf out = { 0 };

	matching__without_versions(path, &out);
	return out.failed ? NULL : interner__text(texts, (char *)out.data);
}

static struct known_path *find_known(struct matcher *matcher, const char *path)
{
	struct known_path *known;
	size_t number, nr_texts = matcher->texts.count;

	if (!interner__add(&matcher->paths, path, strlen(path), &number))
		return NULL;
	if (number < matcher->nr_known)
		return &matcher->known[number];
	known = ARRAY_APPEND(matcher->known, matcher->nr_known);
	if (!known)
		return NULL;
	*known = (struct known_path){ .path = path, .first = UINT64_MAX };
	known->name = without_versions(&matcher->texts, basename(path));
	matcher->has_namesakes |= matcher->texts.count == nr_texts;
	known->shape = without_versions(&matcher->texts, path);
	return known->name && known->shape ? known : NULL;
}

/* Every program has main, and what the start-up files bring. */
static bool tells_nothing(const char *name)
{
	return strchr("[.", *name) || (*name == '_' && name[1] != 'Z' && name[1] != 'R') ||
	       !strcmp(name, "main") || !strcmp(name, "data_start") ||
	       !strcmp(name, "frame_dummy") || !strcmp(name, "call_weak_fn") ||
	       !strcmp(name, "completed") || strstr(name, "register_tm_clones");
}

static void add_function(struct known_path *known, struct buf *list, const char *name, bool sampled)
{
	const size_t rust_hash = strlen("17h0123456789abcdefE");
	char text[DEMANGLED_MAX];
	size_t length = strlen(name = stable_name(name, false, text));

	/* That changes with the version too. */
	if (length > rust_hash && !strncmp(name + length - rust_hash, "17h", 3))
		length -= rust_hash;
	known->has_main |= !strcmp(name, "main");
	if (!tells_nothing(name))
		buf__add(list, &(struct known_function){ XXH64(name, length, 0), sampled },
			 sizeof(struct known_function));
}

static size_t nr_functions(const struct buf *list)
{
	return list->size / sizeof(struct known_function);
}

static void sort_functions(struct buf *list)
{
	struct known_function *all = (void *)list->data;
	size_t kept = 0;

	if (!all)
		return;
	qsort(all, nr_functions(list), sizeof(*all), compare_u64);
	for (size_t i = 1; i < nr_functions(list); i++) {
		if (all[i].hash == all[kept].hash)
			all[kept].sampled |= all[i].sampled;
		else
			all[++kept] = all[i];
	}
	list->size = (kept + 1) * sizeof(*all);
}

static int list_functions(struct known_path *known)
{
	const struct symtab *table = known->binary ? &known->binary->table : NULL;
	autobuf struct buf name = { 0 };

	if (TAKE(known->listed, true))
		return 0;
	/* A symbol has a name to show once a sample has asked for it. */
	for (size_t i = 0; table && i < table->nr_symbols; i++) {
		struct symbol symbol = symtab__copy(table, i, &name);

		if (!symbol.plt)
			add_function(known, &known->defined, symbol.raw, symbol.shown);
	}
	sort_functions(&known->defined);
	sort_functions(&known->sampled);
	return known->defined.failed || known->sampled.failed ? -ENOMEM : 0;
}

struct overlap {
	size_t shared;
	size_t sampled, sampled_and_shared; /* of both binaries together */
};

static struct overlap compare_functions(const struct buf *ours, const struct buf *theirs)
{
	const struct known_function *a = (void *)ours->data, *b = (void *)theirs->data;
	const struct known_function *a_end = a + nr_functions(ours),
				    *b_end = b + nr_functions(theirs);
	struct overlap overlap = { 0 };

	while (a < a_end || b < b_end) {
		int order = (a == a_end) - (b == b_end) ?: compare_u64(a, b);
		size_t sampled = 0;

		if (order <= 0)
			sampled += a++->sampled;
		if (order >= 0)
			sampled += b++->sampled;
		overlap.shared += !order;
		overlap.sampled += sampled;
		overlap.sampled_and_shared += order ? 0 : sampled;
	}
	return overlap;
}

/* 0 for different programs, and else the higher the more alike. Summaries have no symbol tables. */
static double likeness(const struct known_path *a, const struct known_path *b)
{
	bool like_path = a->shape == b->shape, has_tables = a->binary && b->binary;
	const struct buf *ours = has_tables ? &a->defined : &a->sampled;
	const struct buf *theirs = has_tables ? &b->defined : &b->sampled;
	size_t fewer, mains = a->has_main && b->has_main;
	struct overlap overlap;
	double share;

	if (has_tables && build_id__matches(&a->binary->key.build_id, &b->binary->key.build_id))
		return 2;
	if (!ours->size && !theirs->size && mains)
		return 1;
	if (!ours->size || !theirs->size)
		return like_path ? ALIKE_AT_A_LIKE_PATH : 0;
	overlap = compare_functions(ours, theirs);
	fewer = MIN(nr_functions(ours), nr_functions(theirs));
	share = share_of(overlap.shared, fewer);
	if (like_path)
		return share_of(overlap.shared + mains, fewer + mains) >= ALIKE_AT_A_LIKE_PATH ?
			       MAX(share, ALIKE_AT_A_LIKE_PATH) :
			       0;
	/* Static programs have most of their functions in common, but not those that they run. */
	return share > ALIKE && 2 * overlap.sampled_and_shared >= overlap.sampled ? share : 0;
}

static int compare_known(const void *left, const void *right)
{
	const struct known_path *a = left, *b = right;

	return strcmp(a->name, b->name) ?: strverscmp(a->path, b->path);
}

static int compare_known_pointers(const void *left, const void *right)
{
	return compare_known(*(void *const *)left, *(void *const *)right);
}

static int most_alike_first(const void *left, const void *right)
{
	const struct pair *a = left, *b = right;

	return COMPARE(b->likeness, a->likeness) ?:
		       compare_known(a->a, b->a) ?:
						   compare_known(a->b, b->b);
}

static int find_pairs(struct matcher *matcher)
{
	autofree struct known_path **order = calloc(matcher->nr_known + 1, sizeof(void *));
	size_t count = 0;

	if (!order)
		return -ENOMEM;
	for (size_t i = 0; i < matcher->nr_known; i++)
		if (*matcher->known[i].path == '/' && matcher->known[i].first != UINT64_MAX)
			order[count++] = &matcher->known[i];
	qsort(order, count, sizeof(void *), compare_known_pointers);
	for (size_t i = 0; i < count; i++) {
		for (size_t j = i + 1;
		     j < MIN(count, i + 1 + MAX_CANDIDATES) && order[j]->name == order[i]->name;
		     j++) {
			struct pair *pair = ARRAY_APPEND(matcher->pairs, matcher->nr_pairs);

			if (!pair || list_functions(order[i]) || list_functions(order[j]))
				return -ENOMEM;
			*pair = (struct pair){ order[i], order[j], likeness(order[i], order[j]) };
		}
		buf__release(&order[i]->defined);
	}
	if (matcher->pairs)
		qsort(matcher->pairs, matcher->nr_pairs, sizeof(struct pair), most_alike_first);
	return 0;
}

static struct known_path *group_of(struct known_path *known)
{
	while (known->counted_as)
		known = known->counted_as;
	return known;
}

/* Two that run side by side throughout need more in common than two of which one came or went. */
static void join(const struct pair *pair)
{
	struct known_path *a = group_of(pair->a), *b = group_of(pair->b);

	if (a == b || !pair->likeness)
		return;
	if (a->group_first == b->group_first && a->group_last == b->group_last &&
	    (pair->a->shape != pair->b->shape ||
	     (a->has_others && b->has_others && pair->likeness <= ALIKE)))
		return;
	/* The latest gives the group its path. */
	if (a->last != b->last	 ? a->last > b->last :
	    a->first != b->first ? a->first > b->first :
				   compare_known(a, b) > 0)
		b = TAKE(a, b);
	a->counted_as = b;
	b->has_others = true;
	b->group_first = MIN(a->group_first, b->group_first);
	b->group_last = MAX(a->group_last, b->group_last);
}

static int number_frames(struct matcher *matcher, const struct profile *profile, size_t *of_frames)
{
	for (size_t i = 0; i < profile->nr_frames; i++) {
		struct known_path *known = find_known(matcher, profile->frames[i].binary);

		if (!known)
			return -ENOMEM;
		of_frames[i] = known - matcher->known;
	}
	return 0;
}

/* Notes what was sampled in each binary, and when. */
static void survey(struct matcher *matcher, const struct profile *profile, const size_t *side,
		   const size_t *of_frames)
{
	for (size_t i = 0; i < profile->nr_frames; i++) {
		struct known_path *known = &matcher->known[of_frames[i]];

		if (!profile->frames[i].place)
			add_function(known, &known->sampled, profile->frames[i].function, true);
	}
	for (size_t i = 0; i < profile->nr_stacks; i++) {
		const struct profile_stack *stack = &profile->stacks[i];
		uint64_t time = side ? *side : stack->key->slot;

		for (uint32_t depth = 0; depth < stack->depth; depth++) {
			struct known_path *known = &matcher->known[of_frames[stack->frames[depth]]];

			known->first = known->group_first = MIN(known->first, time);
			known->last = known->group_last = MAX(known->last, time);
		}
	}
}

static int find_tables(struct matcher *matcher, const struct symbols *symbols)
{
	for (const struct binary *binary = symbols->binaries; binary; binary = binary->hh.next) {
		struct known_path *known;

		if (*binary->key.path != '/' || binary->key.kind == BINARY_JIT)
			continue;
		if (!(known = find_known(matcher, binary->key.path)))
			return -ENOMEM;
		if (!known->binary || binary->table.nr_symbols > known->binary->table.nr_symbols)
			known->binary = binary;
	}
	return 0;
}

static bool is_comm_of(const char *comm, const char *path)
{
	const char *name = basename(path);
	size_t length = MIN((size_t)((strstr(name, DELETED_MARK) ?: name + strlen(name)) - name),
			    COMM_LENGTH);

	return strlen(comm) == length && !strncmp(comm, name, length);
}

static const char *find_comm(struct profile *const sides[2], const char *path)
{
	for (size_t side = 0; side < 2; side++)
		for (size_t i = 0; i < sides[side]->nr_stacks; i++)
			if (is_comm_of(sides[side]->stacks[i].key->values[DIM_COMM], path))
				return sides[side]->stacks[i].key->values[DIM_COMM];
	return NULL;
}

/* A program whose name has its version gives its process that name too. */
static int rename_process(struct profile *const sides[2], const struct binary_match *match)
{
	const char *old = find_comm(sides, match->path);
	const char *comm = old ? find_comm(sides, match->counted_as) : NULL;

	for (size_t side = 0; comm && side < 2; side++) {
		for (size_t i = 0; i < sides[side]->nr_stacks; i++) {
			struct profile_stack *stack = &sides[side]->stacks[i];
			struct profile_key key = *stack->key;

			if (strcmp(TAKE(key.values[DIM_COMM], comm), old) != 0)
				continue;
			stack->key = profile__key(sides[side], &key);
			if (!stack->key)
				return -ENOMEM;
		}
	}
	return 0;
}

int matching__unify(struct profile *const *sides, size_t nr_sides, const struct symbols *symbols)
{
	__attribute__((cleanup(matcher__release))) struct matcher matcher = { 0 };
	struct profile *last = sides[nr_sides - 1];
	autofree size_t *of_frames =
		calloc(sides[0]->nr_frames + last->nr_frames + 1, sizeof(*of_frames));
	int ret = of_frames ? 0 : -ENOMEM;

	for (size_t side = 0; !ret && side < nr_sides; side++)
		ret = number_frames(&matcher, sides[side], of_frames + side * sides[0]->nr_frames);
	if (ret || !matcher.has_namesakes)
		return ret;
	for (size_t side = 0; side < nr_sides; side++)
		survey(&matcher, sides[side], nr_sides > 1 ? &side : NULL,
		       of_frames + side * sides[0]->nr_frames);
	ret = find_tables(&matcher, symbols) ?:
		      find_pairs(&matcher)   ?:
					       -symbols__read_error(symbols);
	for (size_t i = 0; !ret && i < matcher.nr_pairs; i++)
		join(&matcher.pairs[i]);
	for (size_t i = 0; !ret && i < matcher.nr_known; i++) {
		struct known_path *known = &matcher.known[i];
		struct binary_match *added;

		if (!known->counted_as)
			continue;
		added = ARRAY_APPEND(last->matches, last->nr_matches);
		if (!added)
			return -ENOMEM;
		*added = (struct binary_match){ known->path, group_of(known)->path };
		ret = nr_sides > 1 ? rename_process(sides, added) : 0;
	}
	for (size_t side = 0; !ret && side < nr_sides; side++)
		for (size_t i = 0; i < sides[side]->nr_frames; i++)
			sides[side]->frames[i].binary =
				group_of(&matcher.known[of_frames[side * sides[0]->nr_frames + i]])
					->path;
	return ret;
}

// SPDX-License-Identifier: GPL-2.0-only
/* A name that is the same but for a version makes a candidate, and its functions decide. */
#include "profile/matching.h"

#include <ctype.h>

#include "base/intern.h"
#include "symbols/binary.h"

#define DIGITS "0123456789"
#define DELETED " (deleted)"
#define SHORTEST_HASH 7
#define SHORTEST_STORE_HASH 20
#define COMM_LENGTH 15
/* The share of functions in common that makes one program of two paths. */
#define ALIKE 0.5
#define ALIKE_AT_A_LIKE_PATH 0.25
/* Of one name's candidates, only so many are compared with each binary. */
#define MAX_CANDIDATES 64

struct binary_side {
	const char *path;	  /* a profile's own string */
	const char *name, *shape; /* the last part of the path and all of it, without versions */
	const struct binary *binary;
	bool on_side[2];
	bool is_target;
	const char *counted_as;
	bool has_main;
	const struct symbol **functions; /* sorted; NULL until they are needed */
	size_t nr_functions;
};

struct matcher {
	struct interner paths, texts;
	struct binary_side *places; /* numbered as the paths are */
	size_t nr_places;
};

static void matcher__release(struct matcher *matcher)
{
	for (size_t i = 0; i < matcher->nr_places; i++)
		free(matcher->places[i].functions);
	free(matcher->places);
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
static const char *without_versions(struct interner *texts, const char *path)
{
	const char *end = strstr(path, DELETED) ?: path + strlen(path);
	autobuf struct buf out = { 0 };

	for (const char *at = path; at < end;) {
		size_t length = 0, kept;

		while (isalnum((unsigned char)at[length]) || at[length] & 0x80)
			length++;
		kept = is_version(at, length) ? 0 : length;
		if (at[length] == '.' && isdigit((unsigned char)at[length + 1]))
			while (kept && isdigit((unsigned char)at[kept - 1]))
				kept--;
		if (kept)
			buf__printf(&out, "%.*s ", (int)kept, at);
		else if (*at == '/')
			buf__printf(&out, "/");
		at += MAX(length, 1);
	}
	return out.failed ? NULL : interner__text(texts, out.size ? (char *)out.data : path);
}

static struct binary_side *find_place(struct matcher *matcher, const char *path)
{
	struct binary_side *place;
	size_t number;

	if (!interner__add(&matcher->paths, path, strlen(path), &number))
		return NULL;
	if (number < matcher->nr_places)
		return &matcher->places[number];
	place = ARRAY_APPEND(matcher->places, matcher->nr_places);
	if (!place)
		return NULL;
	place->path = path;
	place->name = without_versions(&matcher->texts, basename(path));
	place->shape = without_versions(&matcher->texts, path);
	return place->name && place->shape ? place : NULL;
}

/* Every program has main, and what the start-up files bring. */
static bool tells_nothing(const char *name)
{
	return (*name == '_' && name[1] != 'Z' && name[1] != 'R') || !strcmp(name, "main") ||
	       !strcmp(name, "data_start") || !strcmp(name, "frame_dummy") ||
	       !strcmp(name, "call_weak_fn") || strstr(name, "register_tm_clones");
}

/* Rust ends a name in a hash that changes with the version. */
static size_t lasting_length(const char *name)
{
	const size_t hash = strlen("17h0123456789abcdefE");
	size_t length = strlen(name);

	return length > hash && !strncmp(name + length - hash, "17h", 3) ? length - hash : length;
}

static int compare_names(const void *left, const void *right)
{
	const char *a = (*(const struct symbol *const *)left)->raw;
	const char *b = (*(const struct symbol *const *)right)->raw;
	size_t a_length = lasting_length(a), b_length = lasting_length(b);

	return memcmp(a, b, MIN(a_length, b_length)) ?:
						       (a_length > b_length) - (a_length < b_length);
}

static int list_functions(struct binary_side *place)
{
	const struct symtab *table = &place->binary->table;

	if (place->functions)
		return 0;
	place->functions = calloc(table->nr_symbols + 1, sizeof(*place->functions));
	if (!place->functions)
		return -ENOMEM;
	for (size_t i = 0; i < table->nr_symbols; i++) {
		const struct symbol *symbol = &table->symbols[i];

		place->has_main |= !strcmp(symbol->raw, "main");
		if (!symbol->plt && !tells_nothing(symbol->raw))
			place->functions[place->nr_functions++] = symbol;
	}
	qsort(place->functions, place->nr_functions, sizeof(*place->functions), compare_names);
	return 0;
}

struct overlap {
	size_t shared;
	size_t sampled, sampled_and_shared; /* of both binaries together */
};

static struct overlap compare_functions(const struct binary_side *a, const struct binary_side *b)
{
	struct overlap overlap = { 0 };

	for (size_t i = 0, j = 0; i < a->nr_functions || j < b->nr_functions;) {
		int order = (i == a->nr_functions) - (j == b->nr_functions);
		size_t sampled = 0;

		order = order ?: compare_names(&a->functions[i], &b->functions[j]);
		/* A symbol has a name to show once a sample has asked for it. */
		if (order <= 0)
			sampled += !!a->functions[i++]->shown;
		if (order >= 0)
			sampled += !!b->functions[j++]->shown;
		overlap.shared += !order;
		overlap.sampled += sampled;
		overlap.sampled_and_shared += order ? 0 : sampled;
	}
	return overlap;
}

/* 0 for different programs, and else the higher the more alike. */
static double likeness(const struct binary_side *a, const struct binary_side *b)
{
	bool like_path = a->shape == b->shape;
	struct overlap overlap;
	double share;

	if (build_id__matches(&a->binary->key.build_id, &b->binary->key.build_id))
		return 2;
	if (!a->nr_functions && !b->nr_functions && a->has_main && b->has_main)
		return 1;
	if (!a->nr_functions || !b->nr_functions)
		return like_path ? ALIKE_AT_A_LIKE_PATH : 0;
	overlap = compare_functions(a, b);
	share = (double)overlap.shared / (double)MIN(a->nr_functions, b->nr_functions);
	if (like_path)
		return share >= ALIKE_AT_A_LIKE_PATH ? share : 0;
	/* Static programs have most of their functions in common, but not those that they run. */
	return share > ALIKE && 2 * overlap.sampled_and_shared >= overlap.sampled ? share : 0;
}

/* Counts a binary that only one side has as its nearest kin on the other. */
static int match(struct matcher *matcher, struct binary_side *place, size_t other_side)
{
	struct binary_side *best = NULL;
	size_t nr_compared = 0;
	double most = 0;

	if (place->on_side[other_side] || !place->on_side[!other_side] || place->is_target ||
	    !place->binary)
		return 0;
	for (size_t i = 0; i < matcher->nr_places && nr_compared < MAX_CANDIDATES; i++) {
		struct binary_side *other = &matcher->places[i];
		double score;

		if (other->name != place->name || !other->on_side[other_side] || !other->binary)
			continue;
		nr_compared++;
		if (list_functions(place) || list_functions(other))
			return -ENOMEM;
		score = likeness(place, other);
		/* Among equals, the one that came as this one went. */
		if (score > most || (best && score == most && !other->on_side[!other_side] &&
				     (best->on_side[!other_side] || best->is_target))) {
			best = other;
			most = score;
		}
	}
	if (best) {
		best->is_target = true;
		place->counted_as = best->counted_as ?: best->path;
	}
	return 0;
}

static int find_places(struct matcher *matcher, struct profile *const sides[2],
		       const struct symbols *symbols)
{
	struct binary_side *place;

	for (size_t side = 0; side < 2; side++) {
		for (size_t i = 0; i < sides[side]->nr_frames; i++) {
			if (!(place = find_place(matcher, sides[side]->frames[i].binary)))
				return -ENOMEM;
			place->on_side[side] = true;
		}
	}
	for (const struct binary *binary = symbols->binaries; binary; binary = binary->hh.next) {
		if (*binary->key.path != '/' || binary->key.kind == BINARY_JIT)
			continue;
		if (!(place = find_place(matcher, binary->key.path)))
			return -ENOMEM;
		if (!place->binary || binary->table.nr_symbols > place->binary->table.nr_symbols)
			place->binary = binary;
	}
	return 0;
}

static bool is_comm_of(const char *comm, const char *path)
{
	const char *name = basename(path);
	size_t length =
		MIN((size_t)((strstr(name, DELETED) ?: name + strlen(name)) - name), COMM_LENGTH);

	return strlen(comm) == length && !strncmp(comm, name, length);
}

static const char *find_comm(struct profile *const sides[2], const char *path)
{
	for (size_t side = 0; side < 2; side++)
		for (size_t i = 0; i < sides[side]->nr_stacks; i++)
			if (is_comm_of(sides[side]->stacks[i].key->comm, path))
				return sides[side]->stacks[i].key->comm;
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

			if (strcmp(TAKE(key.comm, comm), old) != 0)
				continue;
			stack->key = profile__key(sides[side], &key);
			if (!stack->key)
				return -ENOMEM;
		}
	}
	return 0;
}

int matching__unify(struct profile *before, struct profile *after, const struct symbols *symbols,
		    struct binary_matches *matches)
{
	__attribute__((cleanup(matcher__release))) struct matcher matcher = { 0 };
	struct profile *const sides[2] = { before, after };
	int ret = find_places(&matcher, sides, symbols);

	for (size_t side = 0; side < 2; side++)
		for (size_t i = 0; !ret && i < matcher.nr_places; i++)
			ret = match(&matcher, &matcher.places[i], !side);
	for (size_t i = 0; !ret && i < matcher.nr_places; i++) {
		const struct binary_side *place = &matcher.places[i];
		struct binary_match *added;

		if (!place->counted_as)
			continue;
		added = ARRAY_APPEND(matches->items, matches->count);
		if (!added)
			return -ENOMEM;
		*added = (struct binary_match){ place->path, place->counted_as };
		ret = rename_process(sides, added);
	}
	for (size_t side = 0; !ret && side < 2; side++) {
		for (size_t i = 0; i < sides[side]->nr_frames; i++) {
			struct location *frame = &sides[side]->frames[i];
			const struct binary_side *place = find_place(&matcher, frame->binary);

			if (place && place->counted_as)
				frame->binary = place->counted_as;
		}
	}
	return ret;
}

// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/profile/ratios.h"

#include <math.h>

#include "analyze/profile/columns.h"
#include "analyze/query/events.h"

/* Of the rules for one numerator, the first that the members allow is taken. */
static const struct ratio_rule {
	const char *name, *over, *under;
	double scale;
} rules[] = {
	{ "IPC", "instructions", "cycles", 1 },
	{ "cache-miss%", "cache-misses", "cache-references", 100 },
	{ "cache-MPKI", "cache-misses", "instructions", 1000 },
	{ "cache-MPKC", "cache-misses", "cycles", 1000 },
	{ "branch-miss%", "branch-misses", "branches", 100 },
	{ "branch-MPKI", "branch-misses", "instructions", 1000 },
	{ "branch-MPKC", "branch-misses", "cycles", 1000 },
	{ "L1d-miss%", "L1-dcache-load-misses", "L1-dcache-loads", 100 },
	{ "L1d-MPKI", "L1-dcache-load-misses", "instructions", 1000 },
	{ "LLC-miss%", "LLC-load-misses", "LLC-loads", 100 },
	{ "LLC-MPKI", "LLC-load-misses", "instructions", 1000 },
	{ "dTLB-miss%", "dTLB-load-misses", "dTLB-loads", 100 },
	{ "dTLB-MPKI", "dTLB-load-misses", "instructions", 1000 },
	{ "faults/ms", "page-faults", "cpu-clock", 1e6 },
	{ "faults/ms", "page-faults", "task-clock", 1e6 },
};

struct pair {
	size_t over, under; /* members */
	bool in_one_group;  /* in some recording; then no other counts */
};

static bool is_named(const struct profile_member *member, const char *name)
{
	return !member->derived && event__is_named(member->name, name);
}

static bool has_pair(const struct profile *profile, const struct event_set *set,
		     const struct pair *pair)
{
	return !set || (event_set__has(set, profile->members[pair->over].name) &&
			event_set__has(set, profile->members[pair->under].name));
}

/* 2 if the two were in one group, 1 if they were in one file, and else 0. */
static int closeness(const struct profile *profile, const struct pair *pair)
{
	int most = !profile->nr_sets;

	for (const struct event_set *set = profile->sets; set < profile->sets + profile->nr_sets;
	     set++)
		if (has_pair(profile, set, pair))
			most = MAX(most, set->of_file ? 1 : 2);
	return most;
}

/* The closest two that count at these levels, and on the same kinds of core. */
static bool find_pair(const struct profile *profile, const struct ratio_rule *rule,
		      unsigned int levels, struct pair *best)
{
	const struct profile_member *members = profile->members;
	int most = 0;

	for (size_t over = 0; over < profile->nr_members; over++) {
		if (members[over].levels != levels || !is_named(&members[over], rule->over))
			continue;
		for (size_t under = 0; under < profile->nr_members; under++) {
			struct pair pair = { over, under, false };
			int close = members[under].levels == levels &&
						    members[under].cores == members[over].cores &&
						    is_named(&members[under], rule->under) ?
					    closeness(profile, &pair) :
					    0;

			if (close > most)
				*best = (struct pair){ over, under, close == 2 };
			most = MAX(most, close);
		}
	}
	return most;
}

/* A ratio of one level has the plain name only where neither event was counted at another. */
static const char *suffix_for(const struct profile *profile, const struct ratio_rule *rule,
			      unsigned int levels)
{
	for (const struct profile_member *member = profile->members;
	     member < profile->members + profile->nr_members; member++)
		if (member->levels != levels &&
		    (is_named(member, rule->over) || is_named(member, rule->under)))
			return levels == LEVEL_USER ? ":u" : levels == LEVEL_KERNEL ? ":k" : "";
	return "";
}

struct term_finder {
	const struct pair *pair;
	size_t member;
	bool samples;
};

static struct column_source find_term(const struct profile *profile, struct counted_with with,
				      const void *context)
{
	const struct term_finder *term = context;

	if (!has_pair(profile, term->pair->in_one_group ? with.group : with.file, term->pair))
		return (struct column_source){ 0 };
	return term->samples ? profile__samples_source(profile, with, term->member) :
			       (struct column_source){ 1 + term->member, 1 };
}

static int derive_term(struct profile *profile, const struct pair *pair, size_t member,
		       struct ratio_term *term)
{
	int weight = profile__derive_column(profile, find_term,
					    &(struct term_finder){ pair, member, false });
	int samples = profile__derive_column(profile, find_term,
					     &(struct term_finder){ pair, member, true });

	*term = (struct ratio_term){ weight, samples };
	return weight < 0 || samples < 0 ? -ENOMEM : 0;
}

static int add_ratio(struct profile *profile, const struct ratio_rule *rule, unsigned int levels,
		     const struct pair *pair)
{
	struct profile_ratio *ratio = &profile->ratios[profile->nr_ratios++];

	snprintf(ratio->name, sizeof(ratio->name), "%s%s", rule->name,
		 suffix_for(profile, rule, levels));
	ratio->scale = rule->scale;
	ratio->estimate = profile->members[pair->over].read || profile->members[pair->under].read;
	return derive_term(profile, pair, pair->over, &ratio->over) ?:
		       derive_term(profile, pair, pair->under, &ratio->under);
}

int profile__find_ratios(struct profile *profile)
{
	profile->nr_ratios = 0;
	for (unsigned int levels = LEVEL_USER | LEVEL_KERNEL; levels; levels--) {
		const char *done = "";
		struct pair pair;

		for (const struct ratio_rule *rule = rules;
		     rule < rules + ARRAY_SIZE(rules) && profile->nr_ratios < MAX_RATIOS; rule++) {
			if (!strcmp(rule->over, done) || !find_pair(profile, rule, levels, &pair))
				continue;
			done = rule->over;
			if (add_ratio(profile, rule, levels, &pair))
				return -ENOMEM;
		}
	}
	return 0;
}

bool profile__counted_alike(const struct profile *profile, size_t one, size_t other)
{
	for (const struct event_set *set = profile->sets; set < profile->sets + profile->nr_sets;
	     set++)
		if (set->of_file &&
		    profile__file_has(profile, set, one) != profile__file_has(profile, set, other))
			return false;
	return profile->members[one].levels == profile->members[other].levels &&
	       profile->members[one].cores == profile->members[other].cores;
}

double ratio__of(const struct profile_ratio *ratio, const uint64_t *sums)
{
	if (MIN(sums[ratio->over.samples], sums[ratio->under.samples]) <
		    FEWEST_SAMPLES_OF_A_RATIO ||
	    !sums[ratio->under.weight])
		return NAN;
	return ratio->scale * share_of(sums[ratio->over.weight], sums[ratio->under.weight]);
}

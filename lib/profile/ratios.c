// SPDX-License-Identifier: GPL-2.0-only
/* The ratios of members that people know by name. */
#include "profile/profile.h"
#include "query/events.h"

/* Of the rules for one numerator, the first that the members allow is taken. */
static const struct {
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

/* A count of some kinds of core is divided only by a count of the same ones. */
static int find_under(const struct profile *profile, int over, const char *name)
{
	uint32_t cores = profile->members[over].cores;
	int found = profile__find_member(profile, name);

	if (found < 0 || profile->members[found].cores == cores)
		return found;
	for (size_t i = 0; i < profile->nr_members; i++)
		if (profile->members[i].cores == cores &&
		    event__is_named(profile->members[i].name, name))
			return i;
	return -1;
}

size_t profile__ratios(const struct profile *profile, struct profile_ratio ratios[MAX_RATIOS])
{
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(rules) && count < MAX_RATIOS; i++) {
		int over = profile__find_member(profile, rules[i].over);
		int under = over < 0 ? -1 : find_under(profile, over, rules[i].under);

		if (under >= 0 && !(count && ratios[count - 1].over == (size_t)over))
			ratios[count++] = (struct profile_ratio){ rules[i].name, over, under,
								  rules[i].scale };
	}
	return count;
}

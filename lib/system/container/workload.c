// SPDX-License-Identifier: GPL-2.0-only
/*
 *   Deployment      NAME-HASH-RANDOM      Job            NAME-RANDOM, or NAME-INDEX-RANDOM
 *   DaemonSet       NAME-RANDOM           CronJob        a Job that is called NAME-MINUTE
 *   StatefulSet     NAME-INDEX
 */
#include "system/container/workload.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RANDOM_LETTERS "bcdfghjklmnpqrstvwxz2456789"
#define RANDOM_LENGTH 5
/* Words that could be random, and almost never are. */
#define KNOWN_WORDS "http2 https mssql nfsv4 pgsql smtps"
/* A hash is a 32-bit number in decimal, with these for its digits. */
#define HASH_LETTERS "456789bcdf"
#define DIGITS "0123456789"
/* What stands before RANDOM is cut short, dash and all, to keep a name within this. */
#define LONGEST_NAME 63
/* A CronJob counts minutes since 1970. This is in 2017, and above any date such as 20270131. */
#define FIRST_MINUTE 25000000

/* Where the dash before the last word is, if that has so many of these letters; else length. */
static size_t without(const char *name, size_t length, const char *letters, size_t least,
		      size_t most)
{
	const char *dash = memrchr(name, '-', length);
	size_t size = dash ? length - (dash + 1 - name) : 0;

	if (!dash || dash == name || size < least || size > most ||
	    strspn(dash + 1, letters) < size)
		return length;
	return dash - name;
}

static size_t without_index(const char *name, size_t length)
{
	size_t rest = without(name, length, DIGITS, 1, 5);

	return rest + 2 < length && name[rest + 1] == '0' ? length : rest;
}

static size_t without_minute(const char *name, size_t length)
{
	size_t rest = without(name, length, DIGITS, 8, 8);

	return rest < length && strtoul(name + rest + 1, NULL, 10) >= FIRST_MINUTE ? rest : length;
}

static size_t of_cut_name(const char *pod, size_t length)
{
	size_t rest = without(pod, length, HASH_LETTERS, 1, 10);

	return rest < length ? rest : without(pod, length, DIGITS, 5, 8);
}

size_t workload__of_pod(const char *pod)
{
	size_t length = strlen(pod), stem = length - RANDOM_LENGTH, rest;
	bool is_random = length > RANDOM_LENGTH + 1 &&
			 strspn(pod + stem, RANDOM_LETTERS) == RANDOM_LENGTH &&
			 !strstr(KNOWN_WORDS, pod + stem);

	if (!is_random || (pod[stem - 1] != '-' && length != LONGEST_NAME))
		return without_index(pod, length);
	if (pod[stem - 1] != '-')
		return of_cut_name(pod, stem);
	rest = without(pod, --stem, HASH_LETTERS, 6, 10);
	if (rest < stem)
		return rest;
	rest = without_index(pod, stem);
	/* An index is kept whole, so the cut falls in the minute. */
	return rest < stem && length == LONGEST_NAME ? without(pod, rest, DIGITS, 1, 8) :
						       without_minute(pod, rest);
}

size_t workload__of_static_pod(const char *pod, const char *host)
{
	size_t length = strcspn(host, "."), found = strlen(pod);

	for (const char *at = pod; length && *at && (at = strchr(at + 1, '-'));)
		if (!strncasecmp(at + 1, host, length) && strchr(".", at[1 + length]))
			found = at - pod;
	return found;
}

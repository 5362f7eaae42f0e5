// SPDX-License-Identifier: GPL-2.0-only
#include "base/nearest.h"

#include <ctype.h>
#include <string.h>

#include "base/cleanup.h"

static bool same(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The fewest letters to add, drop, change or swap with a neighbour. */
static unsigned int edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	unsigned int rows[3][NEAREST_MAX] = { 0 };

	for (size_t i = 0; i <= a_length; i++) {
		unsigned int *row = rows[i % 3], *above = rows[(i + 2) % 3];

		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				row[j] = i + j;
				continue;
			}
			row[j] = MIN(above[j], row[j - 1]) + 1;
			row[j] = MIN(row[j], above[j - 1] + !same(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
				row[j] = MIN(row[j], rows[(i + 1) % 3][j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

void nearest__offer(struct nearest *nearest, const char *name)
{
	size_t typed_length = strlen(nearest->typed), length = strlen(name);
	unsigned int distance;

	if (typed_length >= NEAREST_MAX || length >= NEAREST_MAX)
		return;
	distance = edit_distance(nearest->typed, typed_length, name, length);
	if (distance > 1 + typed_length / 4 || (nearest->best[0] && distance >= nearest->distance))
		return;
	nearest->distance = distance;
	memcpy(nearest->best, name, length + 1);
}

// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/history/summary.h"

#include <string.h>

#include "base/buf.h"
#include "base/cleanup.h"

int sums__reserve(struct sums *sums, size_t count)
{
	uint64_t *values;
	uint32_t *ids;

	if (count <= sums->room)
		return 0;
	ids = reallocarray(sums->ids, count, sizeof(*ids));
	if (!ids)
		return -ENOMEM;
	sums->ids = ids;
	values = reallocarray(sums->values, count, sums->width * sizeof(*values));
	if (!values)
		return -ENOMEM;
	sums->values = values;
	sums->room = count;
	return 0;
}

static uint32_t *find_place(const struct sums *sums, uint32_t id)
{
	size_t mask = sums->index_size - 1, at = (id * UINT64_C(0x9e3779b97f4a7c15)) >> 32;

	while (sums->index[at & mask] && sums->ids[sums->index[at & mask] - 1] != id)
		at++;
	return &sums->index[at & mask];
}

static int make_index(struct sums *sums)
{
	size_t size = 16;
	uint32_t *index;

	while (size < 4 * sums->count)
		size *= 2;
	index = calloc(size, sizeof(*index));
	if (!index)
		return -ENOMEM;
	free(TAKE(sums->index, index));
	sums->index_size = size;
	for (size_t row = 0; row < sums->count; row++)
		*find_place(sums, sums->ids[row]) = row + 1;
	return 0;
}

uint64_t *sums__row(struct sums *sums, uint32_t id)
{
	uint32_t *place;

	if (2 * sums->count >= sums->index_size && make_index(sums))
		return NULL;
	place = find_place(sums, id);
	if (*place)
		return sums__at(sums, *place - 1);
	if (sums->count == sums->room && sums__reserve(sums, MAX(2 * sums->room, 4)))
		return NULL;
	sums->ids[sums->count] = id;
	*place = ++sums->count;
	return memset(sums__at(sums, sums->count - 1), 0, sums->width * sizeof(uint64_t));
}

int sums__add(struct sums *sums, uint32_t id, const uint64_t *values)
{
	uint64_t *row = sums__row(sums, id);

	if (!row)
		return -ENOMEM;
	for (size_t i = 0; i < sums->width; i++)
		row[i] += values[i];
	return 0;
}

int sums__merge(struct sums *sums, const struct sums *more)
{
	for (size_t row = 0; row < more->count; row++)
		if (sums__add(sums, more->ids[row], sums__at(more, row)))
			return -ENOMEM;
	return 0;
}

void sums__total(const struct sums *sums, uint64_t *total)
{
	for (size_t row = 0; row < sums->count; row++)
		for (size_t i = 0; i < sums->width; i++)
			total[i] += sums__at(sums, row)[i];
}

void sums__clear(struct sums *sums)
{
	if (sums->count && sums->index)
		memset(sums->index, 0, sums->index_size * sizeof(*sums->index));
	sums->count = 0;
}

void sums__release(struct sums *sums)
{
	free(sums->ids);
	free(sums->values);
	free(sums->index);
	*sums = (struct sums){ .width = sums->width };
}

struct summary_block *summary__block(struct summary *summary, uint32_t key, uint32_t width)
{
	size_t low = 0, high = summary->nr_blocks;
	struct summary_block *block;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (summary->blocks[middle].key == key)
			return &summary->blocks[middle];
		if (summary->blocks[middle].key < key)
			low = middle + 1;
		else
			high = middle;
	}
	if (!ARRAY_APPEND(summary->blocks, summary->nr_blocks))
		return NULL;
	block = &summary->blocks[low];
	memmove(block + 1, block, (summary->nr_blocks - 1 - low) * sizeof(*block));
	block->key = key;
	for (size_t table = 0; table < NR_SUMMARY_TABLES; table++)
		block->tables[table] = (struct sums){ .width = width };
	return block;
}

void summary__remove_block(struct summary *summary, size_t index)
{
	struct summary_block *block = &summary->blocks[index];

	for (size_t table = 0; table < NR_SUMMARY_TABLES; table++)
		sums__release(&block->tables[table]);
	memmove(block, block + 1, (--summary->nr_blocks - index) * sizeof(*block));
}

int summary__merge(struct summary *summary, const struct summary *more)
{
	int ret = sums__merge(&summary->counts, &more->counts);

	summary->folded += more->folded;
	for (size_t i = 0; !ret && i < more->nr_spans; i++)
		ret = spans__cover(&summary->spans, &summary->nr_spans, more->spans[i]);
	for (size_t i = 0; !ret && i < more->nr_blocks; i++) {
		const struct sums *tables = more->blocks[i].tables;
		struct summary_block *block =
			summary__block(summary, more->blocks[i].key, tables->width);

		if (!block || block->tables->width != tables->width)
			return block ? -EBADMSG : -ENOMEM;
		for (size_t table = 0; !ret && table < NR_SUMMARY_TABLES; table++)
			ret = sums__merge(&block->tables[table], &tables[table]);
	}
	return ret;
}

void summary__release(struct summary *summary)
{
	for (size_t i = 0; i < summary->nr_blocks; i++)
		for (size_t table = 0; table < NR_SUMMARY_TABLES; table++)
			sums__release(&summary->blocks[i].tables[table]);
	sums__release(&summary->counts);
	free(summary->blocks);
	free(summary->spans);
	*summary = (struct summary)EMPTY_SUMMARY;
}

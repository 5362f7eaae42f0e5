// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/history/summary.h"

#include <string.h>

#include "base/buf.h"
#include "base/cleanup.h"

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

int summary__cover(struct summary *summary, struct range span)
{
	return spans__cover(&summary->spans, &summary->nr_spans, span);
}

int summary__merge(struct summary *summary, const struct summary *more)
{
	int ret = sums__merge(&summary->counts, &more->counts);

	summary->folded += more->folded;
	for (size_t i = 0; !ret && i < more->nr_spans; i++)
		ret = summary__cover(summary, more->spans[i]);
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

// SPDX-License-Identifier: GPL-2.0-only
/*
 * The input is a tracepoint's format, and also samples of 96 bytes for the ledger of --memory,
 * whose stacks must then add up to its total.
 */
#include "../unit/ledger_feed.h"
#include "system/host/tracefs.h"

#define SAMPLE_WORDS 12
#define SHORT_CHAIN 3

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autobuf struct buf format = { 0 };
	uint64_t words[SAMPLE_WORDS], held = 0, moved = 0;
	autofeed struct feed feed;

	buf__add(&format, data, size);
	buf__add_zeros(&format, 1);
	tracefs__id(&format);
	tracefs__offset(&format, "pfn");

	feed__open(&feed);
	for (; size >= sizeof(words); data += sizeof(words), size -= sizeof(words)) {
		memcpy(words, data, sizeof(words));
		memcpy(words, &(struct perf_event_header){ PERF_RECORD_SAMPLE, 0, sizeof(words) },
		       sizeof(*words));
		words[sizeof(struct sample_head) / sizeof(*words)] %= SHORT_CHAIN;
		feed__record(&feed, *data & 1, (const void *)words);
		if (*data & 2 && ledger__write(feed.ledger, data[1] % (LEDGER_CLOSING + 1)))
			abort();
		if (*data & 4)
			ledger__compare(feed.ledger, (uint64_t)data[2] << 18);
	}
	for (struct holding *each = feed.ledger->holdings.by_stack; each; each = each->hh.next) {
		held += each->held;
		moved += each->moved;
		if (each->moved + each->leaving > each->held)
			abort();
	}
	if (held != feed.ledger->nr_held || moved != feed.ledger->nr_moved)
		abort();
	return 0;
}

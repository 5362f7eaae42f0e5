// SPDX-License-Identifier: GPL-2.0-only
/* An entry is a newline, the line "EVENT TIME SIZE SUM CHECK" in hex, and then any data. */
#include "code/binaries/jit_journal.h"

#include <inttypes.h>
#include <string.h>

#include "perfdata/checksum.h"

#define HEAD_MAX 80

static uint32_t check_of(const struct jit_entry *entry, uint64_t sum)
{
	char text[HEAD_MAX];

	return XXH64(text,
		     snprintf(text, sizeof(text), "%c %" PRIx64 " %" PRIx64, entry->event,
			      entry->time, entry->size),
		     sum);
}

void jit_journal__add_head(struct buf *journal, const struct jit_entry *entry, uint64_t sum)
{
	buf__printf(journal, "\n%c %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx32 "\n", entry->event,
		    entry->time, entry->size, sum, check_of(entry, sum));
}

void jit_journal__add(struct buf *journal, const struct jit_entry *entry)
{
	jit_journal__add_head(journal, entry, entry->data ? XXH64(entry->data, entry->size, 0) : 0);
	if (entry->data)
		buf__add(journal, entry->data, entry->size);
}

static bool parse_head(const char *line, size_t length, struct jit_entry *entry, uint64_t *sum)
{
	char text[HEAD_MAX] = { 0 }, *rest = text + 1;

	if (length < 2 || length >= sizeof(text))
		return false;
	memcpy(text, line, length);
	entry->event = (unsigned char)text[0];
	entry->time = strtoull(rest, &rest, 16);
	entry->size = strtoull(rest, &rest, 16);
	*sum = strtoull(rest, &rest, 16);
	entry->data = NULL;
	return *rest && strtoull(rest, NULL, 16) == check_of(entry, *sum);
}

bool jit_journal__next(const struct buf *journal, size_t *at, struct jit_entry *entry)
{
	while (*at < journal->size) {
		const char *line = (const char *)journal->data + *at;
		const char *end = memchr(line, '\n', journal->size - *at);
		uint64_t sum;

		if (!end)
			break;
		*at += end + 1 - line;
		if (!parse_head(line, end - line, entry, &sum))
			continue;
		if (entry->event == JIT_SEEN)
			return true;
		if (entry->size <= journal->size - *at && XXH64(end + 1, entry->size, 0) == sum) {
			entry->data = end + 1;
			*at += entry->size;
			return true;
		}
		/* That the list was rewritten still holds, though what it said is lost. */
		if (entry->event == JIT_REWRITTEN) {
			*entry = (struct jit_entry){ JIT_REWRITTEN, entry->time, 0, "" };
			return true;
		}
	}
	return false;
}

// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/ruby/code.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "code/runtimes/notes.h"
#include "code/runtimes/ruby/layout.h"

#define INDEXED_WORDS (RUBY_INDEX_COUNTED_WORDS + RUBY_INDEX_BLOCKS * RUBY_INDEX_BLOCK_WORDS)

/* As Ruby 3.4's backtraces have it: "Foo#bar", "Foo.bar", "block (2 levels) in Foo#bar". */
static void make_name(char name[RUNTIME_NAME_MAX], const struct ruby_note *note, const char *file)
{
	char owner[WALK_PRINTED_MAX], label[WALK_PRINTED_MAX];
	const char *method = walk_text__print(label, &note->label, false);

	walk_text__print(owner, &note->owner, false);
	for (const char *in; (in = strstr(method, " in "));)
		method = in + strlen(" in ");
	/* From 3.4 this is the label of all code that eval runs, such as any template's. */
	if (!strcmp(label, "<compiled>"))
		snprintf(name, RUNTIME_NAME_MAX, "%s", file);
	/* An anonymous class goes by its address, and code that eval runs may be "<main>". */
	else if (!*owner || *owner == '#' || (*method == '<' && method[1] >= 'a'))
		strcpy(name, label);
	else
		snprintf(name, RUNTIME_NAME_MAX, "%.*s%s%c%s", (int)(method - label), label, owner,
			 note->is_singleton ? '.' : '#', method);
}

/* How many entries begin at this word or before it, given that count for the word before. */
static size_t rank_at(const struct ruby_index *index, size_t word, size_t before)
{
	size_t bit = word - RUBY_INDEX_COUNTED_WORDS;

	if (word < RUBY_INDEX_COUNTED_WORDS)
		return index->counts[word / 9] >> word % 9 * 7 & 127;
	return before + (index->blocks[bit / RUBY_INDEX_BLOCK_WORDS]
					 .bits[bit % RUBY_INDEX_BLOCK_WORDS / 64] >>
				 bit % 64 &
			 1);
}

/* Returns their number. */
static size_t read_lines(struct line_range ranges[RUBY_ENTRIES_MAX + 1],
			 const struct ruby_note *note, size_t size)
{
	size_t nr_entries = (size - note->index_size) / sizeof(struct ruby_entry);
	struct ruby_index index = { 0 };
	struct ruby_entry entry;
	size_t nr = 0, rank = 0;

	memcpy(&index, note->lines, note->index_size);
	ranges[0] = (struct line_range){ 0 };
	for (uint32_t word = 0; word < MIN(note->code_words, INDEXED_WORDS); word++) {
		rank = rank_at(&index, word, rank);
		if (rank - 1 >= nr_entries)
			break;
		memcpy(&entry, note->lines + note->index_size + (rank - 1) * sizeof(entry),
		       sizeof(entry));
		entry.line = MAX(entry.line, 0);
		if (ranges[nr].line != (uint32_t)entry.line && nr++ == RUBY_ENTRIES_MAX)
			return nr;
		ranges[nr] = (struct line_range){ (int32_t)word + 1, entry.line };
	}
	return nr + 1;
}

void ruby_code__learn(const struct sampled_note *head, size_t size)
{
	const struct ruby_note *note = (const struct ruby_note *)head;
	size_t lines_size = size - offsetof(struct ruby_note, lines);
	struct line_range ranges[RUBY_ENTRIES_MAX + 1];
	char name[RUNTIME_NAME_MAX], file[WALK_PRINTED_MAX];

	if (lines_size > sizeof(note->lines) ||
	    note->index_size > MIN(lines_size, sizeof(struct ruby_index)) || notes__has(head->key))
		return;
	make_name(name, note, walk_text__print(file, &note->file, true));
	notes__add(head->key,
		   &(struct function_name){ name, file, .lines = ranges,
					    .nr_lines = read_lines(ranges, note, lines_size) });
}

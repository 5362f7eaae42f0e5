/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads Ruby's objects, and makes a function's key and note of them. */
#pragma once

#include "code/runtimes/ruby/layout.h"
#include "code/runtimes/walk.h"

/* The verifier checks a global function once, and not for each way to it. Its pointers may be NULL.
 */
#ifdef __bpf__
#define ruby_function __attribute__((noinline))
#else
#define ruby_function walk_inline
#endif

/* An object's first word has its type, and for one of the VM's own also its kind. */
#define RUBY_TYPE_MASK 0x1f
#define RUBY_KIND_MASK 0xf01f
#define RUBY_CLASS 0x02
#define RUBY_MODULE 0x03
#define RUBY_STRING 0x05
#define RUBY_ARRAY 0x07
#define RUBY_INCLUDED_MODULE 0x1c
#define RUBY_MOVED 0x1e
#define RUBY_SPECIAL_VARIABLES 0x201a
#define RUBY_METHOD 0x601a
#define RUBY_CODE 0x701a
/* Set if an array's elements lie within it, and if a string's bytes do not. */
#define RUBY_EMBEDDING_FLAG 0x2000
/* nil and its like are below this. */
#define RUBY_FIRST_ADDRESS 4096

#define RUBY_NAMES_IN_A_ROW 512
/* An operator's ID is its serial number. Any other has four bits below that. */
#define RUBY_OPERATOR_IDS 1024
/* How many entries of a body's lines go into a key. */
#define RUBY_KEY_ENTRIES 8

/* The words of an object, by its type. */
enum {
	RUBY_FLAGS,
	RUBY_CLASS_OF,
	RUBY_MOVED_TO,
	RUBY_LENGTH = 2,
	RUBY_STRING_BYTES,
	RUBY_ARRAY_ELEMENTS,
	RUBY_SPECIAL_VARIABLES_METHOD = 1,
	RUBY_METHOD_CLASS = 1,
	RUBY_METHOD_DEFINITION,
	RUBY_CODE_BODY = 2,
	RUBY_DEFINITION_FUNCTION = 1,
	RUBY_DEFINITION_ID = 4,
	RUBY_OBJECT_WORDS,
};

enum {
	RUBY_BODY_SIZE, /* in its upper half */
	RUBY_BODY_CODE,
	RUBY_BODY_PATH = 8,
	RUBY_BODY_LABEL = 10,
	RUBY_BODY_FIRST_LINE,
	RUBY_BODY_WORDS = 19,
	/* From layout.body_lines. */
	RUBY_LINES_ENTRIES = 0,
	RUBY_LINES_NR = 2,
	RUBY_LINES_INDEX,
};

struct ruby_reader {
	struct ruby_layout layout;
	__u64 salt;
	__u64 address, object[RUBY_OBJECT_WORDS]; /* what was loaded last */
	__u64 body[RUBY_BODY_WORDS];
	__u64 id; /* of a C function, which has this in place of a label; else 0 */
	__u64 last_class, last_class_hash; /* a class's and a file's own calls save reads */
	__u64 last_path, last_path_hash;
	struct ruby_note note;
};

/* Gives the object's flags, or 0. While the heap is compacted, an address may be out of date. */
walk_inline __u64 ruby__load(struct ruby_reader *reader, __u64 address)
{
	if (address < RUBY_FIRST_ADDRESS ||
	    !walk__read(address, reader->object, sizeof(reader->object)))
		return 0;
	reader->address = address;
	if ((reader->object[RUBY_FLAGS] & RUBY_TYPE_MASK) == RUBY_MOVED) {
		reader->address = reader->object[RUBY_MOVED_TO];
		if (!walk__read(reader->address, reader->object, sizeof(reader->object)))
			return 0;
	}
	return reader->object[RUBY_FLAGS];
}

walk_inline __u64 ruby__element(struct ruby_reader *reader, __u64 array, __u64 index)
{
	__u64 flags = ruby__load(reader, array);

	if ((flags & RUBY_TYPE_MASK) != RUBY_ARRAY)
		return 0;
	return walk__word(index * 8 + (flags & RUBY_EMBEDDING_FLAG ?
					       reader->address + RUBY_LENGTH * 8 :
					       reader->object[RUBY_ARRAY_ELEMENTS]));
}

/* walk__text(), for a String. */
ruby_function __u64 ruby__text(struct ruby_reader *reader, __u64 string, struct walk_text *text,
			       bool keep_end)
{
	__u64 flags, size, bytes;

	if (!reader || !text)
		return 0;
	flags = ruby__load(reader, string);
	size = reader->object[RUBY_LENGTH];
	bytes = reader->object[RUBY_STRING_BYTES];
	text->size = 0;
	if ((flags & RUBY_TYPE_MASK) != RUBY_STRING)
		return 0;
	if (!(flags & RUBY_EMBEDDING_FLAG)) {
		bytes = reader->address + reader->layout.string_data;
		/* In 3.1 the bytes take the place of the length, which is among the flags. */
		if (reader->layout.string_data == RUBY_LENGTH * 8)
			size = flags >> 14 & 31;
	}
	return walk__text(text, bytes, size, keep_end, reader->salt);
}

/* The string that names an ID. A row has a name and a symbol for each. */
walk_inline __u64 ruby__name_of(struct ruby_reader *reader, __u64 id)
{
	__u64 serial = id < RUBY_OPERATOR_IDS ? id : id >> 4;
	__u64 row = ruby__element(reader, walk__word(reader->layout.names),
				  serial / RUBY_NAMES_IN_A_ROW);

	return ruby__element(reader, row, serial % RUBY_NAMES_IN_A_ROW * 2);
}

/* Notes the class or module that defines a method, if it has a name. Returns a hash of that. */
walk_inline __u64 ruby__owner(struct ruby_reader *reader, __u64 class)
{
	const struct ruby_layout *layout = &reader->layout;
	struct ruby_note *note = &reader->note;
	__u64 flags, name = 0;

	if (!layout->class_name || class == reader->last_class)
		return reader->last_class_hash;
	reader->last_class = class;
	flags = ruby__load(reader, class);
	note->is_singleton = (flags & (RUBY_TYPE_MASK | layout->singleton_flag)) ==
			     (RUBY_CLASS | layout->singleton_flag);
	if (note->is_singleton)
		flags = ruby__load(reader, walk__word(reader->address + layout->class_attached));
	else if ((flags & RUBY_TYPE_MASK) == RUBY_INCLUDED_MODULE)
		flags = ruby__load(reader, reader->object[RUBY_CLASS_OF]);
	if ((flags & RUBY_TYPE_MASK) == RUBY_CLASS || (flags & RUBY_TYPE_MASK) == RUBY_MODULE)
		name = walk__word(reader->address + layout->class_name);
	reader->last_class_hash =
		ruby__text(reader, name, &note->owner, false) + note->is_singleton;
	return reader->last_class_hash;
}

/* A path is a string, or an array of it as it was given and its real path, which may be nil. */
walk_inline __u64 ruby__file(struct ruby_reader *reader, __u64 path)
{
	__u64 real;

	if (path == reader->last_path)
		return reader->last_path_hash;
	reader->last_path = path;
	real = ruby__element(reader, path, 1);
	if (real)
		path = real < RUBY_FIRST_ADDRESS ? ruby__element(reader, path, 0) : real;
	reader->last_path_hash = ruby__text(reader, path, &reader->note.file, true);
	return reader->last_path_hash;
}

walk_inline __u64 ruby__lines_word(const struct ruby_reader *reader, __u32 word)
{
	return reader->body[walk__limit(reader->layout.body_lines / 8 + word, RUBY_BODY_WORDS - 1)];
}

walk_inline void ruby__send_note(struct ruby_reader *reader)
{
	struct ruby_note *note = &reader->note;
	__u64 blocks =
		(note->code_words + RUBY_INDEX_BLOCK_WORDS - 1ULL - RUBY_INDEX_COUNTED_WORDS) /
		RUBY_INDEX_BLOCK_WORDS;
	__u64 index = walk__limit(offsetof(struct ruby_index, blocks) +
					  blocks * sizeof(((struct ruby_index *)0)->blocks[0]),
				  sizeof(struct ruby_index));
	__u64 entries =
		walk__limit((__u32)ruby__lines_word(reader, RUBY_LINES_NR), RUBY_ENTRIES_MAX) *
		sizeof(struct ruby_entry);

	note->index_size = index;
	if (!walk__read(ruby__lines_word(reader, RUBY_LINES_INDEX), note->lines, index) ||
	    !walk__read(ruby__lines_word(reader, RUBY_LINES_ENTRIES), note->lines + index, entries))
		entries = 0;
	walk__send_note(&note->head, offsetof(struct ruby_note, lines) + index + entries);
}

#ifdef __bpf__
/* The key that was last remembered for a mark in this process, or 0. */
walk_inline __u64 ruby__recall(__u64 mark);
walk_inline void ruby__remember(__u64 mark, __u64 key);
#else
#define ruby__recall(mark) 0
#define ruby__remember(mark, key) ((void)(mark))
#endif

/*
 * The key of the function whose body is in the reader, or 0. Objects move and their addresses are
 * reused, so it is a hash of the contents; and those are sent at once, for the same reason. Most of
 * the reads are spared while a function has the same label and all of its parts stay in place.
 */
walk_inline __u64 ruby__key(struct ruby_reader *reader, __u64 class)
{
	struct ruby_note *note = &reader->note;
	const __u64 *body = reader->body;
	__u64 label = reader->id ?: ruby__text(reader, body[RUBY_BODY_LABEL], &note->label, false);
	__u64 entries = ruby__lines_word(reader, RUBY_LINES_ENTRIES), shape, mark, key, size;
	__u32 nr = ruby__lines_word(reader, RUBY_LINES_NR);

	note->code_words = body[RUBY_BODY_SIZE] >> 32;
	shape = walk__mix(walk__mix(note->code_words, nr), (__u32)body[RUBY_BODY_FIRST_LINE]);
	mark = walk__mix(walk__mix(walk__mix(shape, reader->salt), label), class);
	mark = walk__mix(walk__mix(mark, body[RUBY_BODY_CODE]), body[RUBY_BODY_PATH]);
	mark = walk__mix(walk__mix(mark, body[RUBY_BODY_LABEL]), entries);
	key = ruby__recall(mark);
	if (key && walk__is_note_sent(key))
		return key;

	if (reader->id)
		label = ruby__text(reader, ruby__name_of(reader, reader->id), &note->label, false);
	if (!label)
		return 0;
	key = walk__mix(walk__mix(label, shape), ruby__owner(reader, class));
	key = walk__mix(key, ruby__file(reader, body[RUBY_BODY_PATH]));
	size = walk__limit(nr, RUBY_KEY_ENTRIES) * sizeof(struct ruby_entry);
	if (nr && walk__read(entries, note->lines, size))
		key = walk__hash(key, note->line_words, size,
				 RUBY_KEY_ENTRIES * sizeof(struct ruby_entry));
	note->head.key = key | 1;
	ruby__remember(mark, note->head.key);
	if (!walk__is_note_sent(note->head.key))
		ruby__send_note(reader);
	return note->head.key;
}

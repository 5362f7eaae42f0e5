// SPDX-License-Identifier: GPL-2.0-only
/*
 * From 3.3 Ruby exports neither its VM nor its symbols' names, and builds are often stripped. So
 * both are searched for among its variables, and known by what they point at. The offsets that
 * move with a build or a patch release are found in the same way.
 */
#include "code/runtimes/ruby/versions.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "code/runtimes/ruby/walk.h"

/* Its variables lie within this of any one of them. */
#define VARIABLES_SIZE (256 << 10)
#define CHUNK_WORDS 512
#define LARGEST_RACTOR 4096
#define CLASS_SIZE 256
#define FIRST_STACK_OFFSET 128
/* A process that is switching fibers or ending can look as strange as another build, but briefly.
 */
#define DOUBT_TIME (500 * MSEC)

enum {
	VM_RACTORS = 8,
	VM_MAIN_RACTOR = 32,
	VM_MAIN_THREAD = 40,
	THREAD_PREVIOUS = 8,
	THREAD_RACTOR = 24,
	THREAD_VM = 32,
};

static const struct version {
	unsigned int major, minor;
	uint64_t nil;
	uint32_t singleton_flag;
	uint8_t thread_context, frame_size, body_lines, string_data;
} versions[] = {
	{ 3, 1, 8, 0, 40, 64, 120, 16 },      { 3, 2, 4, 0, 48, 64, 112, 24 },
	{ 3, 3, 4, 0x1000, 48, 56, 112, 24 }, { 3, 4, 4, 0x2000, 48, 56, 112, 24 },
	{ 4, 0, 4, 0x2000, 48, 56, 112, 24 },
};

struct search {
	const struct loaded_elf *elf;
	const struct version *version;
	uint64_t thread; /* the main one */
	uint64_t context[RUBY_CONTEXT_WORDS];
	struct ruby_reader reader;
};

static bool is_text(struct search *search, uint64_t string, const char *wanted)
{
	struct walk_text *text = &search->reader.note.label;

	return ruby__text(&search->reader, string, text, false) && text->size == strlen(wanted) &&
	       !memcmp(text->data, wanted, text->size);
}

/* The main ractor and its main thread are the first in their lists. */
static void try_vm(struct search *search, uint64_t vm)
{
	uint64_t ractor = walk__word(vm + VM_MAIN_RACTOR), link = walk__word(vm + VM_RACTORS);
	uint64_t thread = walk__word(vm + VM_MAIN_THREAD), threads;

	if (link - ractor > LARGEST_RACTOR || walk__word(thread + THREAD_VM) != vm ||
	    walk__word(thread + THREAD_RACTOR) != ractor)
		return;
	threads = walk__word(thread + THREAD_PREVIOUS);
	if (threads - ractor > LARGEST_RACTOR)
		return;
	search->thread = thread;
	search->reader.layout.ractors = vm + VM_RACTORS;
	search->reader.layout.ractor_to_threads = (int32_t)(threads - link);
}

static void try_names(struct search *search, uint64_t variable)
{
	struct ruby_reader *reader = &search->reader;

	reader->layout.names = variable;
	if (!is_text(search, ruby__name_of(reader, '+'), "+") ||
	    !is_text(search, ruby__name_of(reader, '~'), "~"))
		reader->layout.names = 0;
}

static bool search_variables(struct search *search, uint64_t known)
{
	const struct loaded_elf *elf = search->elf;
	const struct ruby_layout *layout = &search->reader.layout;
	uint64_t words[CHUNK_WORDS], at = known - MIN(known - elf->start, VARIABLES_SIZE);

	at -= at % sizeof(words);
	for (size_t left = 2 * VARIABLES_SIZE / sizeof(words); left-- && at < elf->end;
	     at += sizeof(words)) {
		if (!walk__read(at, words, sizeof(words)))
			continue;
		for (size_t i = 0; i < CHUNK_WORDS; i++) {
			if (words[i] % 8 || words[i] <= UINT16_MAX || words[i] >> 48 ||
			    (words[i] >= elf->start && words[i] < elf->end))
				continue;
			if (!layout->names)
				try_names(search, at + i * 8);
			if (!layout->ractors)
				try_vm(search, words[i]);
			if (layout->names && layout->ractors)
				return true;
		}
	}
	return false;
}

/* The bounds of the native stack are the first to hold the innermost tag. */
static bool find_stack(struct search *search)
{
	uint64_t tag = search->context[RUBY_CONTEXT_TAG];

	for (size_t i = FIRST_STACK_OFFSET / 8; i + RUBY_STACK_SIZE < RUBY_CONTEXT_WORDS; i++) {
		const uint64_t *stack = &search->context[i];

		if (stack[RUBY_STACK_TOP] - tag <
		    MIN(stack[RUBY_STACK_SIZE], RUBY_MAX_NATIVE_STACK)) {
			search->reader.layout.context_stack = i * 8;
			return true;
		}
	}
	return false;
}

/* The loop alone sets its tag's value to nil. Others may find one there, so the outermost is taken.
 */
static bool find_loop(struct search *search)
{
	uint64_t tag = search->context[RUBY_CONTEXT_TAG], words[RUBY_TAG_WORDS], resume = 0;

	for (size_t i = 0; i < 64 * RUBY_MAX_TAGS && walk__read(tag, words, sizeof(words)); i++) {
		/* The very outermost is that of whatever began to run Ruby. */
		if (!words[RUBY_TAG_OUTER]) {
			search->reader.layout.loop_resume = resume;
			return resume >= search->elf->start && resume < search->elf->end;
		}
		if (words[RUBY_TAG_VALUE] == search->version->nil)
			resume = words[RUBY_TAG_RESUME];
		if (TAKE(tag, words[RUBY_TAG_OUTER]) >= words[RUBY_TAG_OUTER])
			break;
	}
	return false;
}

/* The outermost frames change least. The first is a dummy, and a fiber's next may have no code. */
static bool check_frames(struct search *search)
{
	struct ruby_reader *reader = &search->reader;
	const uint64_t *context = search->context;
	uint64_t frame = context[RUBY_CONTEXT_FRAMES] + context[RUBY_CONTEXT_FRAMES_WORDS] * 8;
	uint64_t words[RUBY_FRAME_WORDS];

	frame -= reader->layout.frame_size;
	if ((walk__word(walk__word(frame + RUBY_FRAME_SCOPE * 8)) & RUBY_FRAME_KIND_MASK) !=
	    RUBY_FRAME_DUMMY)
		return false;
	for (size_t i = 0; i < RUBY_MAX_NESTING && frame > context[RUBY_CONTEXT_FRAME]; i++) {
		frame -= reader->layout.frame_size;
		if (!walk__read(frame, words, sizeof(words)) ||
		    !ruby__load_body(reader, words[RUBY_FRAME_CODE]))
			continue;
		return words[RUBY_FRAME_PC] - reader->body[RUBY_BODY_CODE] <=
			       (reader->body[RUBY_BODY_SIZE] >> 32) * 8 &&
		       ruby__text(reader, reader->body[RUBY_BODY_LABEL], &reader->note.label,
				  false) &&
		       ruby__file(reader, reader->body[RUBY_BODY_PATH]) &&
		       /* One entry begins at the first word. */
		       (walk__word(ruby__lines_word(reader, RUBY_LINES_INDEX)) & 127) == 1;
	}
	return false;
}

/* By Object and its singleton class. If they are not as expected, methods go without classes. */
static void find_class_fields(struct search *search, uint64_t object)
{
	struct ruby_layout *layout = &search->reader.layout;
	uint64_t singleton = walk__word(object + RUBY_CLASS_OF * 8);
	uint8_t name = 0;

	if (!(walk__word(singleton) & layout->singleton_flag) ||
	    walk__word(object) & layout->singleton_flag)
		return;
	for (size_t at = RUBY_OBJECT_WORDS * 8; at < CLASS_SIZE && !name; at += 8) {
		if (walk__word(singleton + at) == object)
			layout->class_attached = at;
		if (is_text(search, walk__word(object + at), "Object"))
			name = at;
	}
	layout->class_name = layout->class_attached ? name : 0;
}

/* -EAGAIN if its main thread is in no Ruby code, and -ENOTSUP if it is not as we know it. */
static int examine(struct search *search)
{
	const struct ruby_layout *layout = &search->reader.layout;
	uint64_t object = loaded_elf__symbol(search->elf, "rb_cObject", NULL);

	if (!walk__word(object))
		return -EAGAIN;
	if (!search_variables(search, object) ||
	    !walk__read(walk__word(search->thread + layout->thread_context), search->context,
			sizeof(search->context)) ||
	    search->context[RUBY_CONTEXT_THREAD] != search->thread)
		return -ENOTSUP;
	if (!search->context[RUBY_CONTEXT_TAG] ||
	    search->context[RUBY_CONTEXT_FRAME] + 2 * layout->frame_size >
		    search->context[RUBY_CONTEXT_FRAMES] +
			    search->context[RUBY_CONTEXT_FRAMES_WORDS] * 8)
		return -EAGAIN;
	if (!find_stack(search) || !find_loop(search) || !check_frames(search))
		return -ENOTSUP;
	find_class_fields(search, walk__word(object));
	return 0;
}

static bool has_been_strange(uint64_t salt)
{
	static struct doubt {
		uint64_t salt, since;
	} doubts[64];
	struct doubt *doubt = &doubts[salt % ARRAY_SIZE(doubts)];
	uint64_t now = clock__now(CLOCK_MONOTONIC);

	if (doubt->salt != salt)
		*doubt = (struct doubt){ salt, now };
	return now - doubt->since >= DOUBT_TIME;
}

static int refuse(struct error *err, const char *what, const uint32_t number[2])
{
	const struct version *last = &versions[ARRAY_SIZE(versions) - 1];

	error__set(err, ENOTSUP, "%s %u.%u", what, number[0], number[1]);
	return error__cure(err,
			   "The releases of Ruby %u.%u to %u.%u can be read, as configure builds "
			   "them by default.",
			   versions->major, versions->minor, last->major, last->minor);
}

int ruby_layout__find(struct ruby_layout *layout, const struct loaded_elf *elf, uint64_t salt,
		      struct error *err)
{
	static struct search search;
	const struct version *version = NULL;
	uint32_t number[2];
	int ret;

	if (!walk__read(loaded_elf__symbol(elf, "ruby_api_version", NULL), number, sizeof(number)))
		return -ENOEXEC;
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (versions[i].major == number[0] && versions[i].minor == number[1])
			version = &versions[i];
	if (!version)
		return refuse(err, "it is Ruby", number);
	search = (struct search){ elf, version,
				  .reader.layout = { .singleton_flag = version->singleton_flag,
						     .thread_context = version->thread_context,
						     .frame_size = version->frame_size,
						     .body_lines = version->body_lines,
						     .string_data = version->string_data } };
	search.reader.layout.fills_frames_late = version == versions;
	ret = examine(&search);
	*layout = search.reader.layout;
	if (ret != -ENOTSUP)
		return ret;
	return has_been_strange(salt) ? refuse(err, "it is an unusual build of Ruby", number) :
					-EAGAIN;
}

// SPDX-License-Identifier: GPL-2.0-only
/* The offsets of each version, which are the same on x86-64 and arm64. */
#include "code/runtimes/python/versions.h"

#include <string.h>

#include "base/cleanup.h"

#define FIRST_MINOR 9
#define FIRST_MINOR_WITH_OFFSETS 13
#define LAST_MINOR 15
#define FINAL_RELEASE 0xf0

#define OBJECTS_AND_THREADS                                                        \
	.object_type = 8, .bytes_length = 16, .bytes_data = 32, .text_length = 16, \
	.text_state = 32, .text_kind_shift = 2, .thread_previous = 0, .thread_next = 8
#define BEFORE_3_11                                                                          \
	OBJECTS_AND_THREADS, .interpreters = 32, .interpreter_threads = 8, .thread_id = 176, \
			     .thread_frame = 24, .frame_previous = 24, .frame_code = 32,     \
			     .code_first_line = 40, .code_file = 104, .code_name = 112,      \
			     .code_lines = 120, .text_ascii_data = 48, .text_data = 72
#define FROM_3_11                                                                           \
	OBJECTS_AND_THREADS, .interpreters = 40, .thread_cframe = 56, .frame_position = 56, \
			     .code_file = 112, .code_name = 128, .code_lines = 136

/* From each version's headers. Here, interpreters is an offset in _PyRuntime. */
static const struct python_layout layouts[] = {
	{ .minor = 9, BEFORE_3_11, .frame_position = 104 },
	{ .minor = 10,
	  BEFORE_3_11,
	  .frame_position = 96,
	  .thread_cframe = 48,
	  .cframe_previous = 8 },
	{ .minor = 11,
	  FROM_3_11,
	  .interpreter_threads = 16,
	  .thread_id = 152,
	  .cframe_frame = 8,
	  .cframe_previous = 16,
	  .frame_code = 32,
	  .frame_previous = 48,
	  .frame_owner = 68,
	  .code_first_line = 72,
	  .code_instructions = 184,
	  .text_ascii_data = 48,
	  .text_data = 72 },
	{ .minor = 12,
	  FROM_3_11,
	  .interpreter_threads = 72,
	  .thread_id = 136,
	  .cframe_frame = 0,
	  .frame_code = 0,
	  .frame_previous = 8,
	  .frame_owner = 70,
	  .code_first_line = 68,
	  .code_instructions = 192,
	  .text_ascii_data = 40,
	  .text_data = 56 },
};

/* From 3.13, _PyRuntime begins with a list of its build's offsets. This is where they are in it. */
#define OFFSETS_COOKIE "xdebugpy"
#define OFFSETS_SIZE 744
#define OFFSETS_FREE_THREADED 16
#define OFFSETS_INTERPRETERS 40
#define OFFSETS_INTERPRETER_NEXT 64
#define OFFSETS_INTERPRETER_THREADS 72
#define OFFSETS_FRAME_COPY(minor) ((minor) == 14 ? 304 : 368)
#define OFFSETS_CODE_COPIES(minor) ((minor) == 14 ? 392 : 456)
#define LISTED(field, ...)                             \
	{                                              \
		offsetof(struct python_layout, field), \
		{                                      \
			__VA_ARGS__                    \
		}                                      \
	}

static const struct {
	uint16_t field;
	uint16_t place[LAST_MINOR - FIRST_MINOR_WITH_OFFSETS + 1];
} listed[] = {
	LISTED(thread_previous, 160, 184, 184),	  LISTED(thread_next, 168, 192, 192),
	LISTED(thread_frame, 184, 208, 208),	  LISTED(thread_id, 192, 216, 240),
	LISTED(frame_previous, 232, 256, 320),	  LISTED(frame_code, 240, 264, 328),
	LISTED(frame_position, 248, 272, 336),	  LISTED(frame_owner, 264, 288, 352),
	LISTED(code_file, 280, 320, 384),	  LISTED(code_name, 296, 336, 400),
	LISTED(code_lines, 304, 344, 408),	  LISTED(code_first_line, 312, 352, 416),
	LISTED(code_instructions, 344, 384, 448), LISTED(object_type, 360, 408, 472),
	LISTED(bytes_length, 520, 600, 696),	  LISTED(bytes_data, 528, 608, 704),
	LISTED(text_state, 544, 624, 720),	  LISTED(text_length, 552, 632, 728),
	LISTED(text_ascii_data, 560, 640, 736),
};

static int refuse(struct error *err, const char *what, unsigned int minor)
{
	error__set(err, ENOTSUP, "%s 3.%u", what, minor);
	return error__cure(err, "The releases of CPython 3.%d to 3.%d can be read.", FIRST_MINOR,
			   LAST_MINOR);
}

static bool read_offsets(struct python_layout *layout, struct memory *memory, uint64_t runtime)
{
	uint64_t list[OFFSETS_SIZE / 8];

	if (!memory__read(memory, runtime, list, sizeof(list)) ||
	    memcmp(list, OFFSETS_COOKIE, sizeof(*list)) != 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(listed); i++) {
		uint64_t offset =
			list[listed[i].place[layout->minor - FIRST_MINOR_WITH_OFFSETS] / 8];

		if (offset >= PYTHON_OBJECT_MAX - 2 * sizeof(uint64_t))
			return false;
		((uint8_t *)layout)[listed[i].field] = offset;
	}
	layout->interpreters = list[OFFSETS_INTERPRETERS / 8];
	layout->interpreter_next = list[OFFSETS_INTERPRETER_NEXT / 8];
	layout->interpreter_threads = list[OFFSETS_INTERPRETER_THREADS / 8];
	layout->text_data = layout->text_ascii_data + 2 * sizeof(uint64_t);
	layout->text_kind_shift = 2;
	if (list[OFFSETS_FREE_THREADED / 8] && layout->minor >= 14) {
		layout->text_kind_shift = 8;
		layout->frame_copy = list[OFFSETS_FRAME_COPY(layout->minor) / 8];
		layout->code_copies = list[OFFSETS_CODE_COPIES(layout->minor) / 8];
	}
	return true;
}

/* Py_Version is new in 3.11. Before that, each of these functions was. */
static uint64_t find_version(const struct loaded_elf *elf)
{
	uint64_t address = loaded_elf__symbol(elf, "Py_Version", NULL);
	unsigned int minor = loaded_elf__symbol(elf, "Py_NewRef", NULL)	    ? 10 :
			     loaded_elf__symbol(elf, "PyCMethod_New", NULL) ? 9 :
									      8;

	return address ? memory__word(elf->memory, address) : 3 << 24 | minor << 16 | FINAL_RELEASE;
}

static uint8_t word_end(uint8_t a, uint8_t b, uint8_t c, uint8_t d)
{
	return (MAX(MAX(a, b), MAX(c, d)) | 7) + 1;
}

/* A program that refers to a library's variable may hold the copy of it that is in use. */
static uint64_t find_variable(const struct loaded_elf *elf, const struct loaded_files *files,
			      const char *name)
{
	struct loaded_elf program;
	uint64_t copy = 0;

	if (files->nr && loaded_elf__open(&program, elf->memory, files->places[0].start))
		copy = loaded_elf__symbol(&program, name, NULL);
	return copy ?: loaded_elf__symbol(elf, name, NULL);
}

int python_layout__find(struct python_layout *layout, const struct loaded_elf *elf,
			const struct loaded_files *files, struct error *err)
{
	uint64_t runtime = find_variable(elf, files, "_PyRuntime");
	uint64_t version = find_version(elf);
	unsigned int minor = version >> 16 & 0xff;

	if (!version)
		return -EAGAIN;
	if (minor < FIRST_MINOR)
		return refuse(err, "a Python older than", FIRST_MINOR);
	if (version >> 24 != 3 || minor > LAST_MINOR)
		return refuse(err, "Python", minor);
	if ((version & FINAL_RELEASE) != FINAL_RELEASE)
		return refuse(err, "a pre-release of Python", minor);

	if (minor >= FIRST_MINOR_WITH_OFFSETS) {
		*layout =
			(struct python_layout){ .minor = minor, .shims = { elf->start, elf->end } };
		if (!read_offsets(layout, elf->memory, runtime))
			return refuse(err, "an unusual build of Python", minor);
	} else if (loaded_elf__symbol(elf, "_Py_ForgetReference", NULL)) {
		/* Only --with-trace-refs has this function, and a larger header in each object. */
		return refuse(err, "a build that traces references, of Python", minor);
	} else {
		*layout = layouts[minor - FIRST_MINOR];
	}
	layout->interpreters += runtime;
	layout->code_type = find_variable(elf, files, "PyCode_Type");
	layout->thread_size = word_end(layout->thread_id, layout->thread_next, layout->thread_frame,
				       layout->thread_cframe);
	layout->frame_size =
		word_end(layout->frame_previous, layout->frame_code, layout->frame_position,
			 MAX(layout->frame_owner, layout->frame_copy));
	layout->code_size = word_end(layout->code_name, layout->code_file, layout->code_lines,
				     layout->code_first_line);
	return layout->code_type ? 0 : refuse(err, "an unusual build of Python", minor);
}

// SPDX-License-Identifier: GPL-2.0-only
/* PHP's Zend engine, in any of its hosts: the command, FPM, CGI, Apache's module. */
#include <string.h>
#include <utlist.h>

#include "base/cleanup.h"
#include "code/runtimes/notes.h"
#include "code/runtimes/php/walk.h"

#define LOOP "execute_ex"
/* Every version has this, thread-safe or not. */
#define ENGINE "zend_execute"
#define EMBEDDED "php_embed_init"

#define GLOBALS_BAILOUT 416
/* The table of constants is this far before the current frame, and is made at the start. */
#define CONSTANTS_BEFORE_FRAME 40
#define TABLE_BUCKETS 16
#define TABLE_USED 24
#define MODULE_API 4

/* From each version's headers, by ZEND_MODULE_API_NO, which is the date of its last change. */
static const struct version {
	uint32_t api;
	struct php_layout layout;
} versions[] = {
	{ 20220829, { 488, GLOBALS_BAILOUT, 80, 88, 152, 160 } },  /* 8.2 */
	{ 20230831, { 488, GLOBALS_BAILOUT, 76, 80, 144, 152 } },  /* 8.3 */
	{ 20240924, { 488, GLOBALS_BAILOUT, 96, 104, 168, 176 } }, /* 8.4 */
	{ 20250925, { 512, GLOBALS_BAILOUT, 96, 104, 168, 176 } }, /* 8.5 */
};

struct php_process {
	struct php_process *prev, *next;
	struct memory *memory;
	struct sampled_image image;
};

static struct php_process *processes;

static bool claims(const char *path)
{
	return strstr(basename(path), "php");
}

static int refuse(struct error *err, const char *what)
{
	error__set(err, ENOTSUP, "%s", what);
	return error__cure(err, "The releases of PHP 8.2 to 8.5 can be read, in builds that are "
				"not thread-safe (php -v says NTS).");
}

/* That of the first module, which is the core. 0 until the engine has started. */
static uint32_t find_api(struct memory *memory, uint64_t modules)
{
	if (!(uint32_t)memory__word(memory, modules + TABLE_USED))
		return 0;
	return memory__word(memory,
			    memory__word(memory, memory__word(memory, modules + TABLE_BUCKETS)) +
				    MODULE_API);
}

/* A program that refers to a library's variable holds the copy in use, and comes before it. */
static uint64_t find_variable(struct memory *memory, const struct loaded_files *files,
			      const char *name)
{
	struct loaded_elf elf;

	return loaded_files__find(files, memory, name, &elf) ?
		       loaded_elf__symbol(&elf, name, NULL) :
		       0;
}

static int find_layout(struct php_layout *layout, struct memory *memory,
		       const struct loaded_files *files, struct error *err)
{
	uint64_t globals = find_variable(memory, files, "executor_globals"), constants;
	const struct version *version = versions;
	uint32_t api;

	if (!globals)
		return refuse(err, "a thread-safe build of PHP");
	api = find_api(memory, find_variable(memory, files, "module_registry"));
	if (!api)
		return -EAGAIN;
	if (api < versions[0].api)
		return refuse(err, "a PHP older than 8.2");
	while (version->api != api)
		if (++version == versions + ARRAY_SIZE(versions))
			return refuse(err, "a pre-release of PHP, or one newer than 8.5");
	*layout = version->layout;
	layout->current_frame += globals;
	layout->bailout += globals;
	constants = memory__word(memory, layout->current_frame - CONSTANTS_BEFORE_FRAME);
	if ((memory__word(memory, constants) >> 32 & PHP_TYPE_MASK) != PHP_ARRAY)
		return refuse(err, "an unusual build of PHP");
	return 0;
}

static int attach(void **state, struct memory *memory, const struct loaded_files *files,
		  struct runtime_image *image, struct error *err)
{
	struct interpreter_code *code = &image->sampled.code;
	struct php_layout layout = { 0 };
	struct php_process *process;
	struct loaded_elf elf;
	const char *path = loaded_files__find(files, memory, ENGINE, &elf);
	uint64_t loop_size = 0;
	int ret = path ? find_layout(&layout, memory, files, err) : -ENOEXEC;

	if (ret)
		return ret;
	memcpy(image->sampled.layout, &layout, sizeof(layout));
	code->loop.start = loaded_elf__symbol(&elf, LOOP, &loop_size);
	code->loop.end = code->loop.start + loop_size;
	/* A program that has the interpreter linked in has functions of its own beside it. */
	code->own = claims(path) || !loaded_elf__symbol(&elf, EMBEDDED, NULL) ?
			    (struct code_range){ elf.start, elf.end } :
			    code->loop;
	/* That of the JIT, and of regular expressions. */
	code->jit = JIT_JUMPED_TO;

	*state = process = malloc(sizeof(*process));
	if (!process)
		return -EAGAIN;
	*process = (struct php_process){ .memory = memory, .image = image->sampled };
	DL_APPEND(processes, process);
	return 0;
}

static void detach(void *state)
{
	struct php_process *process = state;

	DL_DELETE(processes, process);
	free(process);
}

/* From any process that shares the memory, as the sampled one may have ended. */
static bool read_shared(struct walk_text *text, uint64_t address, uint64_t salt, bool keep_end)
{
	for (const struct php_process *each = processes; each; each = each->next) {
		struct php_string string;

		if (each->image.salt != salt ||
		    !memory__read(each->memory, address, &string, sizeof(string)))
			continue;
		text->size = MIN(string.size, WALK_TEXT_MAX);
		text->cut = string.size != text->size;
		return (string.type & (PHP_PERMANENT_STRING | PHP_TYPE_MASK)) ==
			       PHP_PERMANENT_STRING &&
		       memory__read(each->memory,
				    address + sizeof(string) +
					    (keep_end ? string.size - text->size : 0),
				    text->data, text->size);
	}
	return false;
}

/* Appends up to a NUL, after which an anonymous class has its file and a serial number. */
static bool add_text(char *out, struct php_text text, uint64_t salt, bool keep_end)
{
	if (text.unread && !read_shared(&text.read, text.unread, salt, keep_end))
		return false;
	walk_text__print(strchr(out, 0), &text.read, keep_end);
	return true;
}

static void learn(const struct sampled_note *head, size_t size)
{
	const struct php_note *note = (const struct php_note *)head;
	char name[RUNTIME_NAME_MAX] = "", file[WALK_PRINTED_MAX] = "";

	if (size < sizeof(*note) ||
	    (note->has_file && !add_text(file, note->file, note->salt, true)) ||
	    (note->has_class && !add_text(name, note->class, note->salt, false)))
		return;
	if (note->has_class)
		stpcpy(strchr(name, 0), "::");
	if (note->closure_line)
		sprintf(strchr(name, 0), "{closure:%s:%u}", basename(file), note->closure_line);
	else if (!add_text(name, note->name, note->salt, false))
		return;
	notes__add(head->key, &(struct function_name){ .name = *name ? name : file, .file = file });
}

static void read_blocked(void *state, pid_t tid, uint64_t sp, struct sampled_stack *stack)
{
	static struct php_walk walk;

	(void)tid;
	php__begin(&walk, &((struct php_process *)state)->image, sp);
	for (int i = 0; i < PHP_MAX_STEPS && php__step(&walk); i++)
		;
	walk__end(&walk.stack, walk.next);
	*stack = walk.stack;
}

const struct runtime php_runtime = {
	.name = "php",
	.claims = claims,
	.symbol = ENGINE,
	.attach = attach,
	.detach = detach,
	.learn = learn,
	.name_frame = notes__name_frame,
	.read_blocked = read_blocked,
};

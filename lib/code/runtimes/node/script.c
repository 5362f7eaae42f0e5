// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/node/script.h"

#include <ctype.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "code/runtimes/node/strings.h"
#include "code/runtimes/notes.h"

#define SCRIPT_NAME 16
#define SCRIPT_LINE_OFFSET 24
#define SCOPE_NR_VARIABLES 24
/* From this many on, a scope has the names of its variables in one table. */
#define SCOPE_MANY_VARIABLES 75
#define MAX_SOURCE_RUNS ((32 << 20) / V8_RUN_MAX)
#define FILE_URL "file://"

static bool is_line_end(uint16_t unit)
{
	return unit == '\n' || unit == '\r' || unit == 0x2028 || unit == 0x2029;
}

/* V8 finds the ends of lines only when it needs them. Returns how many, or -1 if it has moved. */
static ssize_t read_lines(uint64_t script, struct line_range lines[RUNTIME_LINE_MAX])
{
	uint64_t source = v8__field(script, V8_SCRIPT_SOURCE);
	int64_t first_line = 1LL + v8__integer(v8__field(script, SCRIPT_LINE_OFFSET));
	int32_t length = v8_string__length(source), at = 0;
	uint16_t units[V8_RUN_MAX], last = 0;
	size_t nr = 0, run = 1;

	for (size_t i = 0; i < MAX_SOURCE_RUNS && run && nr < RUNTIME_LINE_MAX; i++) {
		run = v8_string__read_run(source, at, units, ARRAY_SIZE(units));
		for (size_t k = 0; k < run && nr < RUNTIME_LINE_MAX; last = units[k++]) {
			at++;
			if (units[k] == '\n' && last == '\r')
				lines[nr - 1].end = at;
			else if (is_line_end(units[k]))
				lines[nr++].end = at;
		}
	}
	if (at == length && nr < RUNTIME_LINE_MAX)
		lines[nr++].end = INT32_MAX;
	for (size_t i = 0; i < nr; i++)
		lines[i].line = (uint64_t)(first_line + i) > RUNTIME_LINE_MAX ? 0 : first_line + i;
	memory__refresh();
	return v8__field(script, V8_SCRIPT_SOURCE) == source ? (ssize_t)nr : -1;
}

/* An ES module is named by a URL. The path may overlap it. */
static void decode_url(char *path, const char *url)
{
	while (*url) {
		bool is_escape =
			*url == '%' && isxdigit((uint8_t)url[1]) && isxdigit((uint8_t)url[2]);

		*path++ = (char)(is_escape ? strtol((char[3]){ url[1], url[2] }, NULL, 16) : *url);
		url += is_escape ? 3 : 1;
	}
	*path = '\0';
}

const struct function_name *node_script__of(struct node_heap *heap, uint64_t shared)
{
	static struct line_range lines[RUNTIME_LINE_MAX];
	uint64_t script = node_heap__script(heap, shared), name = v8__field(script, SCRIPT_NAME);
	uint64_t key = node_heap__key(
		heap, walk__mix(walk__mix(heap->salt, script), v8__field(script, V8_SCRIPT_ID)),
		NODE_SCRIPT);
	char file[RUNTIME_NAME_MAX] = "";
	ssize_t nr;

	if (!script || notes__has(key))
		return script ? notes__find(key) : NULL;
	if (v8_string__length(name) >= 0 && !v8_string__read(name, true, file))
		return NULL;
	nr = read_lines(script, lines);
	if (nr < 0)
		return NULL;
	if (!strncmp(file, FILE_URL, strlen(FILE_URL)))
		decode_url(file, file + strlen(FILE_URL));
	notes__add(key, &(struct function_name){ "", *file ? file : "<eval>", .lines = lines,
						 .nr_lines = nr });
	return notes__find(key);
}

/* Where it begins tells it from the other functions of its file. */
static void name_by_place(struct node_function *function)
{
	const struct line_range *lines = function->script->lines;
	size_t nr = function->script->nr_lines, at = line_ranges__find(lines, nr, function->start);

	if (at < nr && lines[at].line)
		snprintf(function->name, sizeof(function->name), "<anonymous:%u:%d>",
			 lines[at].line, function->start - (at ? lines[at - 1].end : 0) + 1);
	else
		snprintf(function->name, sizeof(function->name), "<anonymous@%d>", function->start);
}

/*
 * A function's scope has two words for each variable, and then its name, a number, and the name
 * that V8 has inferred. Its offset in the script follows those, or else precedes the variables.
 */
bool node_function__read(struct node_function *function, struct node_heap *heap, uint64_t shared)
{
	const struct node_layout *layout = &heap->layout;
	uint64_t scope = v8__field(shared, layout->shared_name), names;
	uint32_t nr = v8__integer(v8__field(scope, SCOPE_NR_VARIABLES));
	bool starts_early = layout->scope_variables > SCOPE_NR_VARIABLES + 8;

	function->script = node_script__of(heap, shared);
	function->start = 0;
	strcpy(function->name, "<module>");
	if (!function->script || !(uint32_t)v8__field(shared, layout->shared_literal_id))
		return function->script;
	/* Only the wrapper of a function that WebAssembly exports runs without a scope. */
	if (v8__type(scope) != layout->scope_type) {
		strcpy(function->name, "<wasm>");
		return v8_string__length(scope) >= 0;
	}
	names = layout->scope_variables + 8ULL * nr + 8ULL * (nr < SCOPE_MANY_VARIABLES ? nr : 1);
	function->start =
		v8__integer(v8__field(scope, starts_early ? SCOPE_NR_VARIABLES + 8 : names + 24));
	if (v8_string__length(v8__field(scope, names)) > 0)
		return v8_string__read(v8__field(scope, names), false, function->name);
	if (v8_string__length(v8__field(scope, names + 16)) > 0 &&
	    !v8_string__read(v8__field(scope, names + 16), false, function->name))
		return false;
	/* Unless it is a property's, V8 has taken it from whatever was assigned next. */
	if (strchr(function->name, '.'))
		return true;
	strcpy(function->name, "<module>");
	/* Node.js compiles a CommonJS module as the body of a function. */
	if (function->start > 0)
		name_by_place(function);
	return true;
}

// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/messages.h"

#include "base/cleanup.h"
#include "base/text.h"

struct text_head {
	uint32_t nr_lines, nr_calls;
};

struct text_parts {
	const struct line_range *lines;
	const struct inlined_site *calls;
	size_t nr_lines, nr_calls, name;
};

/* Stock perf prints a symbol as it is, so it is made safe here. */
uint32_t frame_names__text(struct frame_names *names, struct function_name *function)
{
	uint32_t start = roundup(names->texts_size ?: 1, TEXT_ALIGNMENT);
	size_t lines_size = function->nr_lines * sizeof(*function->lines);
	size_t calls_size = function->nr_calls * sizeof(*function->calls);
	struct text_head head = { function->nr_lines, function->nr_calls };
	char *end = names->texts + start;

	if (function->epoch == names->epoch)
		return function->text;
	if (start + sizeof(head) + lines_size + calls_size > TEXTS_SIZE - 2 * RUNTIME_NAME_MAX)
		return 0;
	end = mempcpy(end, &head, sizeof(head));
	if (lines_size)
		end = mempcpy(end, function->lines, lines_size);
	if (calls_size)
		end = mempcpy(end, function->calls, calls_size);
	end += strlen(text__printable(end, RUNTIME_NAME_MAX, function->name)) + 1;
	end += strlen(text__printable(end, RUNTIME_NAME_MAX, function->file)) + 1;
	names->texts_size = end - names->texts;
	function->epoch = names->epoch;
	return function->text = start / TEXT_ALIGNMENT;
}

void frame_names__add(struct frame_names *names, enum runtime_code kind,
		      struct function_name *function, uint32_t line)
{
	struct name_answer *name = buf__reserve(&names->answer, sizeof(*name));

	if (!name)
		return;
	*name = (struct name_answer){ .line = line > RUNTIME_LINE_MAX ? 0 : line, .kind = kind };
	if (function)
		name->text = frame_names__text(names, function);
	names->answer.size += sizeof(*name);
	names->nr++;
}

bool answer__take_one(struct answer *answers, struct answer *one)
{
	uint64_t size;

	if (!answer__take(answers, &size, sizeof(size)) || size > MIN(answers->size, MAX_ANSWER))
		return false;
	*one = (struct answer){ answers->data, size };
	*answers = (struct answer){ answers->data + size, answers->size - size };
	return true;
}

/* As far as they lie within the texts. */
static struct text_parts find_parts(const struct name_answer *name, const char *texts)
{
	size_t at = (size_t)name->text * TEXT_ALIGNMENT;
	struct text_head head = *(const volatile struct text_head *)(texts + at);
	struct text_parts parts;

	at += sizeof(head);
	parts.lines = (const struct line_range *)(texts + at);
	parts.nr_lines = MIN(head.nr_lines, (TEXTS_SIZE - at) / sizeof(*parts.lines));
	at += parts.nr_lines * sizeof(*parts.lines);
	parts.calls = (const struct inlined_site *)(texts + at);
	parts.nr_calls = MIN(head.nr_calls, (TEXTS_SIZE - at) / sizeof(*parts.calls));
	parts.name = at + parts.nr_calls * sizeof(*parts.calls);
	return parts;
}

size_t line_ranges__find(const struct line_range *lines, size_t nr, int64_t position)
{
	size_t low = 0;

	for (size_t high = nr; low < high;) {
		size_t middle = (low + high) / 2;

		if (lines[middle].end <= position)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

size_t name_answer__expand(const struct name_answer *name, const char *texts, int64_t position,
			   struct name_answer names[MAX_INLINED])
{
	struct text_parts parts = find_parts(name, texts);
	size_t at = line_ranges__find(parts.lines, parts.nr_lines, position), nr = 0;
	uint64_t line = at < parts.nr_lines ? parts.lines[at].line : parts.nr_lines ? 0 : position;

	for (size_t i = 1; i < MAX_INLINED && (line >> 16) - 1 < parts.nr_calls; i++) {
		struct inlined_site call = parts.calls[(line >> 16) - 1];

		if (call.key)
			names[nr++] =
				(struct name_answer){ call.text % (TEXTS_SIZE / TEXT_ALIGNMENT),
						      line, RUNTIME_INLINED };
		line = call.line;
	}
	names[nr] = *name;
	names[nr].line = !name->text || line > RUNTIME_LINE_MAX ? 0 : line;
	return nr + 1;
}

/* Returns the place after it. */
static size_t read_text(const char *texts, size_t at, char text[RUNTIME_NAME_MAX])
{
	size_t length = strnlen(texts + at, MIN(RUNTIME_NAME_MAX - 1, TEXTS_SIZE - at));

	*(char *)mempcpy(text, texts + at, length) = '\0';
	return MIN(at + length + 1, TEXTS_SIZE);
}

void name_answer__read(const struct name_answer *name, const char *texts,
		       char function[RUNTIME_NAME_MAX], char file[RUNTIME_NAME_MAX])
{
	size_t at = name->text ? find_parts(name, texts).name : TEXTS_SIZE;

	read_text(texts, read_text(texts, at, function), file);
}

int answer__take_attach(struct answer *answer, struct attach_answer *found, struct error *err)
{
	if (!answer__take(answer, found, sizeof(*found)))
		return -EAGAIN;
	if (found->result != -ENOTSUP)
		return found->result ? -EAGAIN : 0;
	error__set(err, ENOTSUP, "%.*s", (int)sizeof(err->cause) - 1, found->err.cause);
	return error__cure(err, "%.*s", (int)sizeof(err->cure) - 1, found->err.cure);
}

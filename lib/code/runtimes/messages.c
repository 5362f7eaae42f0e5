// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/messages.h"

#include "base/cleanup.h"
#include "base/text.h"

/* Stock perf prints a symbol as it is, so it is made safe here. */
static uint32_t add_texts(struct frame_names *names, struct function_name *function)
{
	uint32_t start = roundup(names->texts_size ?: 1, TEXT_ALIGNMENT);
	size_t lines_size = function->nr_lines * sizeof(*function->lines);
	char *end = names->texts + start;

	if (start + sizeof(function->nr_lines) + lines_size > TEXTS_SIZE - 2 * RUNTIME_NAME_MAX)
		return 0;
	end = mempcpy(end, &function->nr_lines, sizeof(function->nr_lines));
	if (lines_size)
		end = mempcpy(end, function->lines, lines_size);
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
		name->text = function->epoch == names->epoch ? function->text :
							       add_texts(names, function);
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

/* Gives the place of the first, and how many lie within the texts. */
static size_t find_lines(const struct name_answer *name, const char *texts, size_t *nr)
{
	size_t at = (size_t)name->text * TEXT_ALIGNMENT;
	uint32_t count = *(const volatile uint32_t *)(texts + at);

	at += sizeof(count);
	*nr = MIN(count, (TEXTS_SIZE - at) / sizeof(struct line_range));
	return at;
}

uint32_t name_answer__line(const struct name_answer *name, const char *texts, int64_t position)
{
	const struct line_range *lines;
	size_t low = 0, high, nr;

	lines = (const struct line_range *)(texts + find_lines(name, texts, &nr));
	if (!nr)
		return (uint64_t)position > RUNTIME_LINE_MAX ? 0 : position;
	for (high = nr; low < high;) {
		size_t middle = (low + high) / 2;

		if (lines[middle].end <= position)
			low = middle + 1;
		else
			high = middle;
	}
	return low < nr ? lines[low].line : 0;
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
	size_t nr, at = find_lines(name, texts, &nr);

	at = name->text ? at + nr * sizeof(struct line_range) : TEXTS_SIZE;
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

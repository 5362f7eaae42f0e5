// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/messages.h"

#include "base/cleanup.h"
#include "base/text.h"

/* Stock perf prints a symbol as it is, so it is made safe here. */
static uint32_t add_texts(struct frame_names *names, struct function_name *function)
{
	uint32_t start = roundup(names->texts_size ?: 1, TEXT_ALIGNMENT);
	char *end = names->texts + start;

	if (start > TEXTS_SIZE - 2 * RUNTIME_NAME_MAX)
		return 0;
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

/* Returns the place after it. */
static size_t read_text(const char *texts, size_t at, char text[RUNTIME_NAME_MAX])
{
	size_t length = 0;

	if (at && at <= TEXTS_SIZE - RUNTIME_NAME_MAX)
		length = strnlen(texts + at, RUNTIME_NAME_MAX - 1);
	*(char *)mempcpy(text, texts + at, length) = '\0';
	return at ? at + length + 1 : 0;
}

void name_answer__read(const struct name_answer *name, const char *texts,
		       char function[RUNTIME_NAME_MAX], char file[RUNTIME_NAME_MAX])
{
	read_text(texts, read_text(texts, (size_t)name->text * TEXT_ALIGNMENT, function), file);
}

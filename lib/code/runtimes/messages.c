// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/messages.h"

#include "base/cleanup.h"
#include "base/text.h"

/* Stock perf prints a symbol as it is, so it is made safe here. */
void frame_names__add(struct frame_names *names, enum runtime_code kind, const char *function,
		      const char *file, uint32_t line)
{
	char texts[2 * RUNTIME_NAME_MAX];
	struct name_answer head = { .line = line, .kind = kind };

	head.function_size = strlen(text__printable(texts, RUNTIME_NAME_MAX, function ?: "")) + 1;
	head.file_size =
		strlen(text__printable(texts + head.function_size, RUNTIME_NAME_MAX, file ?: "")) +
		1;
	buf__add(names->answer, &head, sizeof(head));
	buf__add(names->answer, texts, head.function_size + head.file_size);
	buf__add_zeros(names->answer, -(head.function_size + head.file_size) % 8);
	names->nr++;
}

static const char *take(struct answer *answer, size_t size)
{
	if (size > answer->size)
		return NULL;
	answer->size -= size;
	return (const char *)TAKE(answer->data, answer->data + size);
}

bool answer__take(struct answer *answer, void *data, size_t size)
{
	const char *front = take(answer, size);

	return front && memcpy(data, front, size);
}

bool answer__take_name(struct answer *answer, struct frame_name *name)
{
	struct name_answer head;
	const char *texts;

	if (!answer__take(answer, &head, sizeof(head)) || head.kind > NAME_NO_NOTE ||
	    head.function_size - 1 >= RUNTIME_NAME_MAX || head.file_size - 1 >= RUNTIME_NAME_MAX)
		return false;
	texts = take(answer, ALIGN8(head.function_size + head.file_size));
	if (!texts)
		return false;
	*name = (struct frame_name){ head.kind, head.line, texts, texts + head.function_size };
	return !name->function[head.function_size - 1] && !name->file[head.file_size - 1];
}

// SPDX-License-Identifier: GPL-2.0-only
#include "base/json.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "base/text.h"

void json__insist_on_memory(void)
{
	json_set_alloc_funcs(memory__insist, free);
}

json_t *json__text(const char *text)
{
	json_t *string = json_string(text);
	autofree char *escaped = NULL;
	size_t size;

	if (string || !text)
		return string;
	size = 4 * strlen(text) + 1;
	escaped = malloc(size);
	return escaped ? json_string(text__printable(escaped, size, text)) : NULL;
}

json_t *json__texts(char *const *texts, size_t count)
{
	autojson json_t *array = json_array();

	for (size_t i = 0; i < count; i++)
		if (json_array_append_new(array, json__text(texts[i])))
			return NULL;
	return TAKE_PTR(array);
}

uint64_t json__count(const json_t *object, const char *key)
{
	json_int_t value = json_integer_value(json_object_get(object, key));

	return value > 0 ? value : 0;
}

const char *json__string(const json_t *object, const char *key)
{
	const char *value = json_string_value(json_object_get(object, key));

	return value ? value : "";
}

json_t *json__from_error(const struct error *err)
{
	return json_pack("{si sb so so}", "errno", err->code, "usage", err->usage, "cause",
			 json__text(err->cause), "cure", json__text(err->cure));
}

int json__to_error(const json_t *object, struct error *err)
{
	uint64_t code = json__count(object, "errno");

	error__set(err, code < 4096 ? (int)code : EIO, "%s", json__string(object, "cause"));
	err->usage = json_is_true(json_object_get(object, "usage"));
	return error__cure(err, "%s", json__string(object, "cure"));
}

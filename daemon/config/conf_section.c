// SPDX-License-Identifier: GPL-2.0-only
/* A copy of one section of the config. */
#include "config/conf_section.h"

#include <stdlib.h>
#include <string.h>

#include "base/buf.h"

struct wanted {
	struct conf_section *section;
	const char *name;
};

int conf_section__set_twice(const char *what, unsigned int first_line, struct error *err)
{
	error__set(err, EINVAL, "'%s' is already set in line %u", what, first_line);
	return error__cure(err, "Delete one of the two.");
}

static const struct conf_entry *find(const struct conf_section *section, const char *key)
{
	if (!key)
		return section->entries;
	for (size_t i = 1; i < section->count; i++)
		if (!strcmp(section->entries[i].key, key))
			return &section->entries[i];
	return NULL;
}

int conf_section__add(struct conf_section *section, const struct conf_entry *entry,
		      struct error *err)
{
	const struct conf_entry *twin = find(section, entry->key);
	struct conf_entry *copy;

	if (twin)
		return conf_section__set_twice(entry->key ? entry->key : entry->section, twin->line,
					       err);
	if (section->count > CONF_SECTION_MAX_KEYS)
		return error__set(err, E2BIG, "more than %d keys in [%s]", CONF_SECTION_MAX_KEYS,
				  entry->section);
	copy = ARRAY_APPEND(section->entries, section->count);
	if (!copy)
		return error__oom(err);
	copy->line = entry->line;
	copy->section = strdup(entry->section);
	if (entry->key) {
		copy->key = strdup(entry->key);
		copy->value = strdup(entry->value);
	}
	return copy->section && (!entry->key || (copy->key && copy->value)) ? 0 : error__oom(err);
}

static int add_if_wanted(void *context, const struct conf_entry *entry, struct error *err)
{
	const struct wanted *wanted = context;

	if (strcasecmp(entry->section, wanted->name) != 0)
		return 0;
	return conf_section__add(wanted->section, entry, err);
}

int conf_section__read(struct conf_section *section, const char *name, const char *path,
		       struct error *err)
{
	return conf_file__read(path, add_if_wanted, &(struct wanted){ section, name }, err);
}

void conf_section__release(struct conf_section *section)
{
	for (size_t i = 0; i < section->count; i++) {
		free((void *)section->entries[i].section);
		free((void *)section->entries[i].key);
		free((void *)section->entries[i].value);
	}
	free(section->entries);
	*section = (struct conf_section){ 0 };
}

int conf_section__each(const struct conf_section *section, const char *path, conf_handler *handler,
		       void *context, struct error *err)
{
	for (size_t i = 0; i < section->count; i++)
		if (handler(context, &section->entries[i], err))
			return conf_file__blame(err, path, section->entries[i].line);
	return 0;
}

bool conf_section__equal(const struct conf_section *a, const struct conf_section *b)
{
	if (a->count != b->count)
		return false;
	for (size_t i = 1; i < a->count; i++) {
		const struct conf_entry *twin = find(b, a->entries[i].key);

		if (!twin || strcmp(twin->value, a->entries[i].value) != 0)
			return false;
	}
	return true;
}

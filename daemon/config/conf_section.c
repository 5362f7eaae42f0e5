// SPDX-License-Identifier: GPL-2.0-only
#include "config/conf_section.h"

#include <string.h>

#include "base/buf.h"
#include "base/cleanup.h"

int conf_section__set_twice(const char *what, unsigned int first_line, struct error *err)
{
	error__set(err, EINVAL, "'%s' is already set in line %u", what, first_line);
	return error__cure(err, "Delete one of the two.");
}

uint64_t conf_section__hash(const char *const *texts)
{
	uint64_t fnv = UINT64_C(0xcbf29ce484222325);

	for (; *texts; texts++)
		for (size_t at = 0; at <= strlen(*texts); at++)
			fnv = (fnv ^ (unsigned char)(*texts)[at]) * UINT64_C(0x100000001b3);
	return fnv;
}

static const struct conf_key *find(const struct conf_key *keys, const char *name)
{
	while (keys->name && strcmp(keys->name, name) != 0)
		keys++;
	return keys->name ? keys : NULL;
}

static int refuse_key(const struct conf_key *keys, const struct conf_entry *entry,
		      struct error *err)
{
	static const char *const secrets[] = { "access", "secret", "token", "user", "pass" };
	autobuf struct buf names = { 0 };

	error__set(err, EINVAL, "unknown key '%s' in [%s]", entry->key, entry->section);
	for (size_t i = 0; i < ARRAY_SIZE(secrets); i++)
		if (strstr(entry->key, secrets[i]) && find(keys, "keys-file"))
			return error__cure(
				err, "Anyone may read the config. Put keys and passwords in a "
				     "file of their own: see 'keys-file' in perfrecd.conf(5).");
	if (!keys[1].name)
		return error__cure(err, "It has one key: %s.", keys->name);
	for (; keys[1].name; keys++)
		buf__printf(&names, "%s%s", names.size ? ", " : "", keys->name);
	return error__cure(err, "The keys are %s and %s.",
			   names.failed ? "..." : (char *)names.data, keys->name);
}

int conf_section__take(struct conf_section *section, const struct conf_key *keys, void *values,
		       const struct conf_entry *entry, struct error *err)
{
	const struct conf_key *key = entry->key ? find(keys, entry->key) : NULL;
	unsigned int *line = key ? &section->key_lines[key - keys] : &section->line;

	if (entry->key && !key)
		return refuse_key(keys, entry, err);
	if (*line)
		return conf_section__set_twice(entry->key ?: entry->section, *line, err);
	*line = entry->line;
	section->digest += conf_section__hash((const char *[]){ entry->key, entry->value, NULL });
	if (key && key->parse((char *)values + key->offset, entry, err))
		return error__prefix(err, "%s", entry->key);
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/query/sample_labels.h"

#include "analyze/query/waits.h"
#include "base/labels.h"
#include "system/container/place.h"

/* As docker ps and git show theirs. */
#define SHORT_ID_LENGTH 12
#define DELETED " (deleted)"

/* A piece of a longer text. */
struct piece {
	const char *text;
	size_t length;
};

/* Takes the next name off a cgroup's path. */
static bool next_name(const char **path, struct piece *name)
{
	if (!*path)
		return false;
	name->text = *path + strspn(*path, "/");
	name->length = strcspn(name->text, "/");
	*path = name->text + name->length;
	return name->length;
}

/* What stands between a prefix and a suffix; empty unless it has both. */
static struct piece between(struct piece name, const char *prefix, const char *suffix)
{
	size_t before = strlen(prefix), after = strlen(suffix);

	if (name.length <= before + after || memcmp(name.text, prefix, before) != 0 ||
	    memcmp(name.text + name.length - after, suffix, after) != 0)
		return (struct piece){ "", 0 };
	return (struct piece){ name.text + before, name.length - before - after };
}

static void take_piece(struct label *label, struct piece piece)
{
	if (piece.length)
		snprintf(label->value, sizeof(label->value), "%.*s", (int)piece.length, piece.text);
}

static void find_unit(const struct label_source *source, struct label *label)
{
	struct piece name;

	for (const char *path = source->cgroup; next_name(&path, &name);)
		if (between(name, "", ".service").length || between(name, "", ".scope").length)
			take_piece(label, name);
}

static void find_container(const struct label_source *source, struct label *label)
{
	struct piece name;

	for (const char *path = source->cgroup; next_name(&path, &name);) {
		const char *id = container_place__find_id(name.text, name.length);

		take_piece(label, (struct piece){ id, id ? SHORT_ID_LENGTH : 0 });
		take_piece(label, between(name, "lxc.payload.", ""));
		take_piece(label, between(name, "systemd-nspawn@", ".service"));
	}
}

static void find_program(const struct label_source *source, struct label *label)
{
	const char *name = source->program ? basename(source->program->path) : "";
	struct piece whole = { name, strlen(name) };

	take_piece(label, whole);
	take_piece(label, between(whole, "", DELETED));
}

static void find_build(const struct label_source *source, struct label *label)
{
	const struct header *header = source->header;
	const struct build_id *id = source->program ? &source->program->build_id : NULL;

	for (size_t i = 0; id && !id->size && i < header->nr_build_ids; i++)
		if (!strcmp(header->build_ids[i].path, source->program->path))
			id = &header->build_ids[i].id;
	for (size_t i = 0; id && i < MIN(id->size, BUILD_ID_SHORT / 2); i++)
		snprintf(label->value + 2 * i, 3, "%02x", id->bytes[i]);
}

/* A label of the same key that was given to the recording takes the place of one of these. */
static const struct {
	const char *key;
	void (*find)(const struct label_source *source, struct label *label);
} automatic[] = {
	{ "unit", find_unit },
	{ "container", find_container },
	{ "program", find_program },
	{ "build", find_build },
};

bool label_key__is_automatic(const char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(automatic); i++)
		if (!strcmp(automatic[i].key, key))
			return true;
	return !strcmp(key, WAIT_LABEL);
}

bool label_key__is_of_container(const char *key)
{
	static const char *const keys[] = { "namespace", "pod", "workload", "container_name",
					    "image" };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (!strcmp(keys[i], key))
			return true;
	return false;
}

static void add_stored(const char *stored, struct buf *set)
{
	struct label label;

	for (int room = MAX_LABELS; room && labels__next(&stored, &label); room--)
		if (label_key__is_of_container(label.key))
			labels__set(set, label.key, label.value);
}

/* They stand before the "--", where no word of the recorded command can pass for one. */
void header__labels(const struct header *header, struct buf *set)
{
	size_t room = 2 * (size_t)MAX_LABELS;
	struct error ignored;
	struct label label;

	for (const char *word = NULL;
	     room && (word = header__next_word(header, word)) && strcmp(word, "--") != 0;) {
		const char *key, *equals;

		if (strncmp(word, LABEL_NOTE, strlen(LABEL_NOTE)) != 0)
			continue;
		key = word + strlen(LABEL_NOTE);
		equals = strchr(key, '=');
		if (equals && !label__parse_key(key, equals - key, &label, &ignored))
			labels__set(set, label.key, equals + 1);
		room--;
	}
}

const char *labeller__labels(struct labeller *labeller, const struct label_source *source)
{
	autobuf struct buf set = { 0 };
	size_t number;

	if (!interner__add(&labeller->sources, source, sizeof(*source), &number))
		return NULL;
	if (number < labeller->nr_sets)
		return labeller->sets[number];
	for (size_t i = 0; i < ARRAY_SIZE(automatic); i++) {
		struct label label = { 0 };

		automatic[i].find(source, &label);
		labels__set(&set, automatic[i].key, label.value);
	}
	add_stored(source->cgroup_labels ?: "", &set);
	header__labels(source->header, &set);
	if (set.failed || !ARRAY_APPEND(labeller->sets, labeller->nr_sets))
		return NULL;
	return labeller->sets[number] = interner__text(labeller->texts, labels__text(&set));
}

void labeller__release(struct labeller *labeller)
{
	interner__release(&labeller->sources);
	free(TAKE_PTR(labeller->sets));
	labeller->nr_sets = 0;
}

// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/hotspot/methods.h"

#include "code/runtimes/hotspot/reuse.h"

#define HAS_LINE_TABLE 1
#define LONG_LINE_STEP 0xff
#define MAX_LINES 4096
/* What a hidden class, such as a lambda's, has after its name. It differs from run to run. */
#define HIDDEN_SUFFIX "+0x"
#define BUILT_IN_LOADERS "jdk/internal/loader/ClassLoaders$"

struct method_parts {
	uint64_t constant, pool, class, name;
};

void jvm__read_symbol(struct jvm *jvm, uint64_t symbol, char text[RUNTIME_NAME_MAX])
{
	size_t length = jvm__u16(jvm, symbol + jvm->layout.symbol_length);

	length = MIN(length, RUNTIME_NAME_MAX - 1);
	if (!memory__read(jvm->memory, symbol + jvm->layout.symbol_text, text, length))
		length = 0;
	text[length] = '\0';
	jvm->failed |= !*text;
}

static uint64_t pool_entry(struct jvm *jvm, uint64_t pool, uint32_t index)
{
	jvm->failed |= index >= jvm__u32(jvm, pool + jvm->layout.pool_length);
	return jvm__word(jvm, pool + jvm->layout.pool_header_size + index * sizeof(uint64_t));
}

static struct method_parts find_parts(struct jvm *jvm, uint64_t method)
{
	const struct hotspot_layout *layout = &jvm->layout;
	struct method_parts parts;

	parts.constant = jvm__word(jvm, method + layout->method_const);
	parts.pool = jvm__word(jvm, parts.constant + layout->const_pool);
	parts.class = jvm__word(jvm, parts.pool + layout->pool_class);
	parts.name =
		pool_entry(jvm, parts.pool, jvm__u16(jvm, parts.constant + layout->const_name));
	return parts;
}

/*
 * A class that is loaded again can get all of its old addresses back. But the end of a Klass has
 * the serial number that the flight recorder knows it by, whether or not that is running.
 */
static uint64_t fingerprint_of(struct jvm *jvm, const struct method_parts *parts)
{
	const struct hotspot_layout *layout = &jvm->layout;
	uint64_t hash = jvm__mix(jvm__mix(jvm__mix(0, parts->constant), parts->class), parts->name);

	hash = jvm__mix(hash, jvm__word(jvm, parts->pool + layout->pool_cache));
	hash = jvm__mix(hash, jvm__word(jvm, parts->class + layout->class_name));
	for (uint64_t at = layout->class_loader_data; at < layout->class_size; at += sizeof(hash))
		hash = jvm__mix(hash, jvm__word(jvm, parts->class + at));
	return hash;
}

/* The boot loader has no object. One that cannot be read, as under ZGC, is taken for another. */
static bool has_built_in_loader(struct jvm *jvm, uint64_t class)
{
	const struct hotspot_layout *layout = &jvm->layout;
	uint64_t data = jvm__word(jvm, class + layout->class_loader_data), narrow, loader_class;
	uint64_t handle = jvm__word(jvm, data + layout->loader_data_loader);
	char name[RUNTIME_NAME_MAX];

	if (jvm__byte(jvm, data + layout->loader_data_is_hidden))
		return false;
	if (!handle)
		return !jvm->failed;
	narrow = jvm__u32(jvm, jvm__word(jvm, handle) + layout->object_class);
	loader_class = jvm__word(jvm, layout->narrow_class_base) +
		       (narrow << jvm__u32(jvm, layout->narrow_class_shift) % 32);
	jvm__read_symbol(jvm, jvm__word(jvm, loader_class + layout->class_name), name);
	return !strncmp(name, BUILT_IN_LOADERS, strlen(BUILT_IN_LOADERS));
}

static uint32_t packed_step(struct jvm *jvm, uint64_t *address)
{
	uint32_t zigzag = jvm__packed(jvm, address);

	return zigzag >> 1 ^ -(zigzag & 1);
}

/* The table follows the bytecodes. One that is too long is left out, as a part would mislead. */
static size_t read_lines(struct jvm *jvm, uint64_t address, struct line_start lines[MAX_LINES])
{
	uint32_t bytecode = 0, line = 0;

	for (size_t nr = 0; nr < MAX_LINES; nr++) {
		uint8_t step = jvm__byte(jvm, address++);

		if (!step)
			return nr;
		bytecode += step == LONG_LINE_STEP ? packed_step(jvm, &address) : step >> 3;
		line += step == LONG_LINE_STEP ? packed_step(jvm, &address) : step & 7;
		lines[nr] = (struct line_start){ bytecode, line };
	}
	return 0;
}

/* Makes "java.util.HashMap.get" and "java/util/HashMap.java". Returns their size, with the NULs. */
static size_t write_names(struct jvm *jvm, const struct method_parts *parts, char *out)
{
	uint16_t file_index = jvm__u16(jvm, parts->pool + jvm->layout.pool_source_file);
	char class[RUNTIME_NAME_MAX], text[RUNTIME_NAME_MAX], *end;
	const char *slash;

	jvm__read_symbol(jvm, jvm__word(jvm, parts->class + jvm->layout.class_name), class);
	end = strstr(class, HIDDEN_SUFFIX);
	if (end)
		*end = '\0';
	jvm__read_symbol(jvm, parts->name, text);
	end = stpcpy(stpcpy(stpcpy(out, class), "."), text) + 1;
	for (char *c = out; (c = strchr(c, '/'));)
		*c = '.';

	*text = '\0';
	/* A method handle's linker has a pool of its own, which the index is not for. */
	if (file_index && file_index < jvm__u32(jvm, parts->pool + jvm->layout.pool_length))
		jvm__read_symbol(jvm, pool_entry(jvm, parts->pool, file_index), text);
	slash = strrchr(class, '/');
	if (slash && *text)
		end = mempcpy(end, class, slash + 1 - class);
	return stpcpy(end, text) + 1 - out;
}

static struct java_method *load(struct jvm *jvm, const struct method_parts *parts)
{
	const struct hotspot_layout *layout = &jvm->layout;
	uint64_t code = parts->constant + layout->const_header_size;
	uint64_t code_size = jvm__u16(jvm, parts->constant + layout->const_code_size);
	uint64_t pool_cache = jvm__word(jvm, parts->pool + layout->pool_cache);
	struct line_start lines[MAX_LINES];
	char names[4 * RUNTIME_NAME_MAX];
	size_t names_size = write_names(jvm, parts, names), nr_lines = 0;
	struct java_method *method;

	if (jvm__byte(jvm, parts->constant + layout->const_flags) & HAS_LINE_TABLE)
		nr_lines = read_lines(jvm, code + code_size, lines);
	if (jvm->failed)
		return NULL;
	method = jvm__allocate(jvm, sizeof(*method) + nr_lines * sizeof(*lines) + names_size);
	if (!method)
		return NULL;
	method->pool_cache = pool_cache;
	method->code = code;
	method->code_size = code_size;
	method->nr_lines = nr_lines;
	method->function.name =
		memcpy(mempcpy(method->lines, lines, nr_lines * sizeof(*lines)), names, names_size);
	method->function.file = method->function.name + strlen(method->function.name) + 1;
	method->permanent = has_built_in_loader(jvm, parts->class);
	return method;
}

static struct java_method *find(struct jvm *jvm, uint64_t address)
{
	struct java_method *method;

	HASH_FIND(hh, jvm->methods, &address, sizeof(address), method);
	return method;
}

struct java_method *java_method__read(struct jvm *jvm, uint64_t address)
{
	struct java_method *method, *old = find(jvm, address);
	uint64_t before = jvm->reuse.classes.until, generation = jvm->reuse.generation, fingerprint;
	struct method_parts parts;

	jvm->failed = false;
	parts = find_parts(jvm, address);
	fingerprint = fingerprint_of(jvm, &parts);
	if (jvm->failed)
		return NULL;
	if (old && old->fingerprint == fingerprint) {
		old->known.until = before;
		old->generation = generation;
		return old;
	}
	method = load(jvm, &parts);
	if (!method || !reuse__refresh(jvm))
		return NULL;
	/* If classes were being freed meanwhile, the names may be another's. */
	if (jvm->reuse.classes.since > before) {
		parts = find_parts(jvm, address);
		if (fingerprint_of(jvm, &parts) != fingerprint)
			return NULL;
	}
	method->address = address;
	method->fingerprint = fingerprint;
	method->generation = generation;
	method->known = jvm->reuse.classes;
	if (old)
		HASH_DEL(jvm->methods, old);
	HASH_ADD(hh, jvm->methods, address, sizeof(method->address), method);
	return method;
}

struct java_method *java_method__of_code(struct jvm *jvm, uint64_t address)
{
	struct java_method *method = find(jvm, address);

	return method && method->generation == jvm->reuse.generation ?
		       method :
		       java_method__read(jvm, address);
}

/* To have been read is not enough: a collection may have been about to free it then. */
static bool is_still_there(const struct jvm *jvm, const struct java_method *method, uint64_t time)
{
	return time <= method->known.until || method->permanent ||
	       (!jvm->reuse.gone && jvm->reuse.classes.since <= method->last_use);
}

struct java_method *java_method__at(struct jvm *jvm, uint64_t address, uint64_t pool_cache,
				    uint64_t time)
{
	struct java_method *method = find(jvm, address);

	if (!method || method->pool_cache != pool_cache || !is_still_there(jvm, method, time))
		method = java_method__read(jvm, address);
	if (!method || method->pool_cache != pool_cache || time < method->known.since)
		return NULL;
	method->last_use = time;
	return method;
}

uint32_t java_method__line(const struct java_method *method, uint64_t bytecode)
{
	const struct line_start *best = NULL;

	if (bytecode >= method->code_size)
		return 0;
	for (const struct line_start *each = method->lines; each < method->lines + method->nr_lines;
	     each++)
		if (each->bytecode <= bytecode && (!best || each->bytecode >= best->bytecode))
			best = each;
	return best ? best->line : 0;
}

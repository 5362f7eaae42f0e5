// SPDX-License-Identifier: GPL-2.0-only
#include "system/host/tracefs.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "perfdata/tracing.h"
#include "system/host/listing.h"

#define MAX_FILE_SIZE (16 << 20)
/* The tracer's own records, which have a place of their own in TRACING_DATA. */
#define TRACER_SYSTEM "ftrace"

int tracefs__find(const char *root, char mount[PATH_MAX], struct error *err)
{
	static const char *const places[] = { "/sys/kernel/tracing", "/sys/kernel/debug/tracing" };

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		autoclose int fd = -1;

		snprintf(mount, PATH_MAX, "%s%s/events", root, places[i]);
		fd = open(mount, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (fd >= 0) {
			*strrchr(mount, '/') = '\0';
			return 0;
		}
		/* debugfs is closed to users whether or not tracefs is below it. */
		if (errno != ENOENT && !i) {
			error__errno(err, errno, "cannot read the tracepoints in %s", mount);
			return error__cure(err, "Run it through the service, or with sudo.");
		}
	}
	error__set(err, ENOENT, "tracepoints need tracefs, which is not mounted");
	return error__cure(err, "Mount it: sudo mount -t tracefs tracefs %s", places[0]);
}

static int walk_system(const char *mount, const char *system, const char *names,
		       tracepoint_fn *visit, void *context)
{
	autolisting struct listing events;
	struct tracepoint tracepoint;

	if (listing__read(&events, "%s/events/%s", mount, system) == -ENOMEM)
		return -ENOMEM;
	snprintf(tracepoint.system, sizeof(tracepoint.system), "%s", system);
	listing__for_each(name, &events) {
		char id[32];
		int ret;

		if (fnmatch(names, name, FNM_CASEFOLD) ||
		    io__read_line(id, sizeof(id), "%s/events/%s/%s/id", mount, system, name))
			continue;
		snprintf(tracepoint.name, sizeof(tracepoint.name), "%s", name);
		tracepoint.id = strtoull(id, NULL, 10);
		ret = visit(context, &tracepoint);
		if (ret)
			return ret;
	}
	return 0;
}

int tracefs__walk(const char *mount, const char *systems, const char *names, tracepoint_fn *visit,
		  void *context)
{
	autolisting struct listing all;
	int ret = listing__read(&all, "%s/events", mount);

	listing__for_each(system, &all) {
		/* ftrace:function fires on every call in the kernel, so no pattern takes it. */
		bool wanted = strcmp(system, TRACER_SYSTEM) != 0 ?
				      !fnmatch(systems, system, FNM_CASEFOLD) :
				      !strcasecmp(systems, system);

		if (wanted && !ret)
			ret = walk_system(mount, system, names, visit, context);
	}
	return ret;
}

int tracefs__read_format(const char *mount, const char *system, const char *name,
			 struct buf *format)
{
	char path[2 * PATH_MAX];

	snprintf(path, sizeof(path), "%s/events/%s/%s/format", mount, system, name);
	return io__read_file(AT_FDCWD, path, MAX_FILE_SIZE, format);
}

static uint32_t number_after(const struct buf *format, const char *text)
{
	const char *found = format->size ? strstr((char *)format->data, text) : NULL;

	return found ? strtoul(found + strlen(text), NULL, 10) : 0;
}

uint32_t tracefs__id(const struct buf *format)
{
	return number_after(format, "\nID: ");
}

uint32_t tracefs__offset(const struct buf *format, const char *field)
{
	char text[NAME_MAX];

	snprintf(text, sizeof(text), " %s;\toffset:", field);
	return number_after(format, text);
}

struct describer {
	const char *mount;
	struct buf *out;
	struct error *err;
};

/* Adds a file of tracefs after its size in 64 bits. */
static int add_file(const struct describer *d, const char *file)
{
	autobuf struct buf text = { 0 };
	char path[2 * PATH_MAX];
	int ret;

	snprintf(path, sizeof(path), "%s/events/%s", d->mount, file);
	ret = io__read_file(AT_FDCWD, path, MAX_FILE_SIZE, &text);
	if (ret)
		return error__errno(d->err, -ret, "cannot read %s", path);
	buf__add_u64(d->out, text.size);
	buf__add(d->out, text.data, text.size);
	return 0;
}

static int add_header(const struct describer *d, const char *name)
{
	buf__add(d->out, name, strlen(name) + 1);
	return add_file(d, name);
}

/* Adds the count and the formats of the tracepoints of one system. */
static int add_system(const struct describer *d, const char *system, const struct tracepoint *all,
		      size_t count)
{
	uint32_t members = 0;

	for (size_t i = 0; i < count; i++)
		members += !strcmp(all[i].system, system);
	buf__add_u32(d->out, members);
	for (size_t i = 0; i < count; i++) {
		char file[PATH_MAX];

		if (strcmp(all[i].system, system) != 0)
			continue;
		snprintf(file, sizeof(file), "%s/%s/format", system, all[i].name);
		if (add_file(d, file))
			return -d->err->code;
	}
	return 0;
}

/* Fields that point to the kernel's constant strings show as addresses without these. */
static void add_strings(const struct describer *d)
{
	autobuf struct buf text = { 0 };
	char path[2 * PATH_MAX];

	snprintf(path, sizeof(path), "%s/printk_formats", d->mount);
	if (io__read_file(AT_FDCWD, path, MAX_FILE_SIZE, &text))
		text.size = 0;
	buf__add_u32(d->out, text.size);
	buf__add(d->out, text.data, text.size);
}

static int compare_tracepoints(const void *first, const void *second)
{
	const struct tracepoint *a = first, *b = second;

	return strcmp(a->system, b->system) ?: strcmp(a->name, b->name);
}

static size_t sort_distinct(struct tracepoint *all, size_t count)
{
	size_t kept = 0;

	qsort(all, count, sizeof(*all), compare_tracepoints);
	for (size_t i = 0; i < count; i++)
		if (!kept || compare_tracepoints(&all[i], &all[kept - 1]))
			all[kept++] = all[i];
	return kept;
}

static bool begins_system(const struct tracepoint *all, size_t i)
{
	return strcmp(all[i].system, TRACER_SYSTEM) != 0 &&
	       (!i || strcmp(all[i].system, all[i - 1].system) != 0);
}

int tracefs__describe(const char *mount, struct tracepoint *tracepoints, size_t count,
		      struct buf *out, struct error *err)
{
	const struct describer d = { mount, out, err };
	uint32_t nr_systems = 0;

	count = sort_distinct(tracepoints, count);
	tracing_data__begin(out);
	if (add_header(&d, "header_page") || add_header(&d, "header_event") ||
	    add_system(&d, TRACER_SYSTEM, tracepoints, count))
		return -err->code;
	for (size_t i = 0; i < count; i++)
		nr_systems += begins_system(tracepoints, i);
	buf__add_u32(out, nr_systems);
	for (size_t i = 0; i < count; i++) {
		const char *system = tracepoints[i].system;

		if (!begins_system(tracepoints, i))
			continue;
		buf__add(out, system, strlen(system) + 1);
		if (add_system(&d, system, tracepoints, count))
			return -err->code;
	}
	/* No kernel symbols and no names of tasks: perf has both from elsewhere. */
	buf__add_u32(out, 0);
	add_strings(&d);
	buf__add_u64(out, 0);
	return out->failed ? error__oom(err) : 0;
}

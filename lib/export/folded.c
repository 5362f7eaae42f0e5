// SPDX-License-Identifier: GPL-2.0-only
/* Folded stacks: "process;caller;callee weight", one line for each stack. */
#include <inttypes.h>

#include "base/io.h"
#include "export/export.h"
#include "export/flame.h"

#define FLUSH_SIZE (256 << 10)

/* The format has no quoting, so its separator is written as other unsafe bytes are. */
static void add_name(struct buf *out, const char *name)
{
	for (const char *stop; (stop = strchr(name, ';')); name = stop + 1) {
		buf__add(out, name, stop - name);
		buf__printf(out, "\\x%02x", *stop);
	}
	buf__add(out, name, strlen(name));
}

static void add_line(struct buf *out, const struct flame *flame, const struct flame_row *row,
		     uint64_t weight)
{
	for (uint32_t i = 0; i < row->depth; i++) {
		if (i)
			buf__add(out, ";", 1);
		add_name(out, flame->frames[row->frames[i]].name);
	}
	buf__printf(out, " %" PRIu64 "\n", weight);
}

static int flush(struct buf *out, int fd, struct error *err)
{
	int ret = out->failed ? -ENOMEM : io__write(fd, out->data, TAKE(out->size, 0));

	return ret ? error__errno(err, -ret, "cannot write the stacks") : 0;
}

int export__folded(const struct profile *profile, int fd, struct error *err)
{
	autoflame struct flame flame = { 0 };
	autobuf struct buf out = { 0 };
	int ret = flame__build(&flame, profile, true) ? error__oom(err) : 0;
	uint64_t weight = 0;

	for (size_t i = 0; !ret && i < flame.nr_rows; i++) {
		const struct flame_row *row = &flame.rows[i];

		weight += profile->members[0].weights[row->stack];
		/* Equal rows make one line. */
		if (weight &&
		    (i + 1 == flame.nr_rows || flame_row__shared(row, row + 1) < row[1].depth))
			add_line(&out, &flame, row, TAKE(weight, 0));
		if (out.size >= FLUSH_SIZE)
			ret = flush(&out, fd, err);
	}
	return ret ?: flush(&out, fd, err);
}

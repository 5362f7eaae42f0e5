/* SPDX-License-Identifier: GPL-2.0-only */
/* The mappings of one address space, and the files behind them, which all spaces share. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/buf.h"
#include "base/extents.h"
#include "base/hash.h"
#include "system/host/mapping.h"

#define MAPS_BELOW_PROGRAM 64

/* What was found when a dso's file was last looked at. */
struct dso_check {
	uint64_t time;	     /* 0 if it never was */
	uint64_t named_size; /* of the file, if it has a symbol table */
	struct build_id id;
	int error;
};

struct dso {
	UT_hash_handle hh;
	struct dso **table;
	unsigned int references;
	unsigned int runtimes; /* that its unwind table has told of */
	bool kernel;
	bool generated;	    /* it is no ELF, so its code is named by its process's lists */
	bool gained_names;  /* at the last check, so it is to be saved anew */
	uint64_t mapped_at; /* the last time; 0 if only /proc has told of it */
	struct dso_check check;
	uint64_t used_in;	  /* the last file whose samples ran its code */
	uint64_t nr_uses;	  /* how many files' samples have */
	uint64_t listed_in;	  /* the last file that needed it */
	struct build_id build_id; /* from the identity, or found out later */
	/* These two are the key. */
	struct file_identity identity;
	char path[];
};

/* With a new reference; NULL without memory. */
struct dso *dso__intern(struct dso **table, const struct mapping *mapping);
struct dso *dso__get(struct dso *dso);
void dso__put(struct dso *dso);
/* How much of its path names it in a file. */
size_t dso__path_length(const struct dso *dso);

/* An extent. A child shares it with its parent until either changes it. */
struct map {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	struct dso *dso;
	uint32_t prot;
	uint32_t flags;
	uint64_t announced; /* its space's announcement, if it has been written since */
	bool identified;    /* its dso is known to be the right one */
	bool may_be_moved_text;
	bool is_to_come;	/* /proc has shown it ahead of its record */
	uint32_t unanswered_in; /* the last round in which an errand about it failed */
};

struct address_range {
	uint64_t start;
	uint64_t size;
};

struct maps {
	struct extents set;
	size_t nr;
	/* The announcement that had all of them, or 0; and the addresses of what has come since. */
	uint64_t all_announced;
	struct buf fresh;
	/* Ranges that need no announcing, the latest first. Few maps hold most frames. */
	struct address_range covered[2];
	uint64_t covered_chain; /* the number of a call chain that needs none either, or 0 */
};

static inline void maps__uncover(struct maps *maps)
{
	memset(maps->covered, 0, sizeof(maps->covered));
	maps->covered_chain = 0;
}

/* Adds a mapping in place of whatever it overlaps. Returns 0 or -ENOMEM. */
int maps__insert(struct maps *maps, struct dso **dsos, const struct mapping *mapping);
/* Adds those that /proc shows for a task, which may wait for it. 0 or a negative errno. */
int maps__read(struct maps *maps, struct dso **dsos, pid_t tid, bool with_data);
/* Adds a copy of another set's map, whose dso may be of another table. Returns 0 or -ENOMEM. */
int maps__insert_copy(struct maps *maps, struct dso **dsos, const struct map *map);
/* Points a map at another file, or at the same under an id other than its own. 0 or -ENOMEM. */
int map__reidentify(struct map *map, const struct mapping *file, const struct build_id *id);
void maps__copy(struct maps *maps, const struct maps *from);
/* Gives a map in a form that may be changed; NULL without memory. The old pointer is stale. */
struct map *maps__own(struct maps *maps, const struct map *map);
void maps__clear(struct maps *maps);

static inline const struct map *maps__find(const struct maps *maps, uint64_t address)
{
	return extents__find(&maps->set, address);
}

/* The map of its program, or NULL. */
const struct map *maps__program(const struct maps *maps);

/* The first map that ends above the address, or NULL. */
static inline const struct map *maps__next(const struct maps *maps, uint64_t address)
{
	return extents__next(&maps->set, address);
}

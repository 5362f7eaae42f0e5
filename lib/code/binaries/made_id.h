/* SPDX-License-Identifier: GPL-2.0-only */
/* Build-ids that we make up for code that has none of its own. Their last bytes tell the kind. */
#pragma once

#include <stdbool.h>

#include "base/build_id.h"

/* What generates a process's code. Files hold these letters. */
enum jit_maker {
	JIT_UNKNOWN = '!',
	JIT_NODE = 'n',
	JIT_DOTNET = 'd',
	JIT_JAVA = 'j',
};

/* For a file that could not be identified. No file has it, so no reader finds a name for it. */
extern const struct build_id unchecked_id;

/* Returns 0 or a negative errno. */
int made_id__of_content(int fd, struct build_id *id);
bool made_id__is_content(const struct build_id *id);

struct build_id made_id__of_jit(uint64_t first, uint64_t second, enum jit_maker maker);
bool made_id__is_jit(const struct build_id *id);
enum jit_maker made_id__jit_maker(const struct build_id *id);

/* A random one, for a file of a runtime's functions. Returns 0 or a negative errno. */
int made_id__of_functions(struct build_id *id);
#define FUNCTIONS_TAG "fun!"
#define FUNCTIONS_TAG_HEX "66756e21"

bool build_id__equal(const struct build_id *a, const struct build_id *b);

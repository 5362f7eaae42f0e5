// SPDX-License-Identifier: GPL-2.0-only
#include "code/binaries/made_id.h"

#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "perfdata/checksum.h"

#define CONTENT_TAG "sum!"
#define JIT_TAG "jit"
#define TAG_AT 16
#define BLOCK_SIZE (64 << 10)
/* Samples wait for an id. Of a longer file, the inode and its time stand for the rest. */
#define CONTENT_MAX (64 << 20)

const struct build_id unchecked_id = { BUILD_ID_MAX, "perfrecd:unchecked" };

int made_id__of_content(int fd, struct build_id *id)
{
	XXH128_canonical_t sum;
	char block[BLOCK_SIZE];
	XXH3_state_t state;
	struct stat file;

	if (fstat(fd, &file))
		return -errno;
	XXH3_128bits_reset(&state);
	for (off_t at = 0; at < MIN(file.st_size, CONTENT_MAX); at += BLOCK_SIZE) {
		size_t size = MIN(file.st_size - at, BLOCK_SIZE);
		int ret = io__pread(fd, block, size, at);

		if (ret)
			return ret;
		XXH3_128bits_update(&state, block, size);
	}
	if (file.st_size > CONTENT_MAX) {
		uint64_t rest[] = { file.st_size, file.st_ino, file.st_mtim.tv_sec,
				    file.st_mtim.tv_nsec };

		XXH3_128bits_update(&state, rest, sizeof(rest));
	}
	XXH128_canonicalFromHash(&sum, XXH3_128bits_digest(&state));
	id->size = BUILD_ID_MAX;
	memcpy(mempcpy(id->bytes, &sum, TAG_AT), CONTENT_TAG, BUILD_ID_MAX - TAG_AT);
	return 0;
}

static bool has_tag(const struct build_id *id, const char *tag)
{
	return id->size == BUILD_ID_MAX && !memcmp(id->bytes + TAG_AT, tag, strlen(tag));
}

bool made_id__is_content(const struct build_id *id)
{
	return has_tag(id, CONTENT_TAG);
}

struct build_id made_id__of_jit(uint64_t first, uint64_t second, enum jit_maker maker)
{
	struct build_id id = { .size = BUILD_ID_MAX };
	uint64_t words[] = { first, second };

	memcpy(mempcpy(id.bytes, words, TAG_AT), JIT_TAG, sizeof(JIT_TAG));
	id.bytes[BUILD_ID_MAX - 1] = maker;
	return id;
}

enum jit_maker made_id__jit_maker(const struct build_id *id)
{
	return id->bytes[BUILD_ID_MAX - 1];
}

bool made_id__is_jit(const struct build_id *id)
{
	enum jit_maker maker = made_id__jit_maker(id);

	return has_tag(id, JIT_TAG) && (maker == JIT_UNKNOWN || maker == JIT_NODE ||
					maker == JIT_DOTNET || maker == JIT_JAVA);
}

int made_id__of_functions(struct build_id *id)
{
	id->size = BUILD_ID_MAX;
	memcpy(id->bytes + TAG_AT, FUNCTIONS_TAG, BUILD_ID_MAX - TAG_AT);
	return getrandom(id->bytes, TAG_AT, 0) < 0 ? -errno : 0;
}

bool build_id__equal(const struct build_id *a, const struct build_id *b)
{
	return !memcmp(a, b, sizeof(*a));
}

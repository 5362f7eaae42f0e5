// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/hotspot/jvm.h"

#include "base/cleanup.h"

#define MAX_PACKED_SIZE 5
#define FIRST_CONTINUING_BYTE 192
/* From this version on, the packing leaves out the byte 0. */
#define VERSION_WITHOUT_ZEROS 20

struct jvm_piece {
	struct jvm_piece *next;
	uint64_t data[];
};

uint64_t jvm__number(struct jvm *jvm, uint64_t address, size_t size)
{
	uint64_t number = 0;

	if (memory__read(jvm->memory, address, &number, size))
		return number;
	jvm->failed = true;
	return 0;
}

uint32_t jvm__packed(struct jvm *jvm, uint64_t *address)
{
	uint32_t bias = jvm->layout.version >= VERSION_WITHOUT_ZEROS, sum = 0;

	for (unsigned int i = 0; i < MAX_PACKED_SIZE; i++) {
		uint32_t byte = jvm__byte(jvm, (*address)++);

		jvm->failed |= byte < bias;
		sum += (byte - bias) << 6 * i;
		if (byte < FIRST_CONTINUING_BYTE)
			break;
	}
	return sum;
}

void *jvm__allocate(struct jvm *jvm, size_t size)
{
	struct jvm_piece *piece = calloc(1, sizeof(*piece) + size);

	if (!piece)
		return NULL;
	piece->next = TAKE(jvm->pieces, piece);
	jvm->bytes += sizeof(*piece) + size;
	return piece->data;
}

void jvm__release_pieces(struct jvm *jvm)
{
	while (jvm->pieces)
		free(TAKE(jvm->pieces, jvm->pieces->next));
	jvm->bytes = 0;
}

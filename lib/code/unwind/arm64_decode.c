// SPDX-License-Identifier: GPL-2.0-only
#include "code/unwind/instruction.h"
#include "perfdata/format.h"

#define FP 29
#define LINK 30
#define SP 31

static int64_t signed_field(uint32_t word, unsigned int first, unsigned int bits)
{
	int64_t sign = INT64_C(1) << (bits - 1);

	return ((word >> first & (2 * sign - 1)) ^ sign) - sign;
}

static void goes_to(struct instruction *out, enum instruction_flow flow, int64_t words)
{
	out->flow = flow;
	out->has_target = true;
	out->target = 4 * words;
}

static void describe_flow(uint32_t word, struct instruction *out)
{
	if ((word & 0x7c000000) == 0x14000000) /* b, bl */
		goes_to(out, word >> 31 ? FLOW_CALL : FLOW_JUMP, signed_field(word, 0, 26));
	else if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz */
		goes_to(out, FLOW_BRANCH, signed_field(word, 5, 19));
	else if ((word & 0x7e000000) == 0x36000000) /* tbz */
		goes_to(out, FLOW_BRANCH, signed_field(word, 5, 14));
	else if ((word & 0xfe9f0000) == 0xd61f0000) /* br, blr and ret, also if they authenticate */
		out->flow = word & 1 << 22 ? FLOW_RETURN : word & 1 << 21 ? FLOW_CALL : FLOW_JUMP;
	else if ((word & 0xffe0001f) == 0xd4200000 || !(word >> 16)) /* brk, udf */
		out->flow = FLOW_TRAP;
	else if (word == 0xd503201f)
		out->flow = FLOW_PADDING;
}

static void note_store(struct instruction *out, unsigned int number, int64_t place)
{
	if (number == FP) {
		out->saves_fp = true;
		out->fp_place = place;
	} else if (number == LINK) {
		out->saves_link = true;
		out->link_place = place;
	}
}

/* Loads and stores that are based on sp. */
static void describe_access(uint32_t word, struct instruction *out)
{
	bool vector = word & 1 << 26, stores = !(word & 1 << 22);
	unsigned int size = word >> 30;

	if ((word & 0x3a000000) == 0x28000000) { /* a pair */
		int64_t offset = signed_field(word, 15, 7) * (4 << (vector ? size : size >> 1));
		bool moves = word & 1 << 23, before = word & 1 << 24;

		out->amount = moves ? -offset : 0;
		if (stores && !vector && size == 2 && before) {
			note_store(out, word & 31, moves ? 0 : offset);
			note_store(out, word >> 10 & 31, (moves ? 0 : offset) + 8);
		}
	} else if ((word & 0x3b200400) == 0x38000400) { /* one, and sp moves */
		out->amount = -signed_field(word, 12, 9);
		if ((word & 0xffc00800) == 0xf8000800)
			note_store(out, word & 31, 0);
	} else if ((word & 0xffc00000) == 0xf9000000) {
		note_store(out, word & 31, 8 * (word >> 10 & 0xfff));
	}
}

static void describe_stack(uint32_t word, struct instruction *out)
{
	unsigned int to = word & 31, from = word >> 5 & 31;

	if ((word & 0xbf800000) == 0x91000000) { /* add or sub of a constant */
		int64_t sum = (int64_t)(word >> 10 & 0xfff) << (word & 1 << 22 ? 12 : 0);

		sum = word & 1 << 30 ? -sum : sum;
		if (to == SP)
			out->change = from == SP ? SP_GROWS : from == FP ? SP_FROM_FP : SP_UNKNOWN;
		else if (to == FP && from == SP)
			out->change = FP_FROM_SP;
		else
			return;
		out->amount = out->change == SP_GROWS ? -sum : sum;
	} else if (to == SP && ((word & 0xbfe00000) == 0x8b200000 ||  /* add or sub of a register */
				(word & 0xff800000) == 0x92000000 ||  /* and */
				(word & 0xffa0f800) == 0x04205000)) { /* addvl */
		out->change = SP_UNKNOWN;
	} else if (word == 0xd280001d || word == 0xaa1f03fd) {
		out->change = FP_CLEARED;
	} else if (from == SP) {
		describe_access(word, out);
	}
}

bool arm64__decode(const uint8_t *code, size_t size, struct instruction *out)
{
	if (size < 4)
		return false;
	*out = (struct instruction){ .size = 4 };
	describe_flow(load_u32(code), out);
	if (out->flow == FLOW_NEXT)
		describe_stack(load_u32(code), out);
	return true;
}

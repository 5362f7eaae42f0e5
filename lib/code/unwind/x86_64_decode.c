// SPDX-License-Identifier: GPL-2.0-only
#include "base/cleanup.h"
#include "code/unwind/instruction.h"
#include "perfdata/cursor.h"

#define MAX_SIZE 15
#define REX_W 8
#define RSP 4
#define RBP 5
#define NO_BASE 0xff

/*
 * What follows each opcode. m is a ModRM byte; b, w, z and v are an immediate of 8 bits, 16 bits,
 * up to 32 and up to 64; B and Z are a ModRM byte with b or z. o is an address, e is w and b, g
 * depends on the ModRM byte, p is a prefix, and x is invalid.
 */
static const char first_map[] = "mmmmbzxxmmmmbzx."
				"mmmmbzxxmmmmbzxx"
				"mmmmbzpxmmmmbzpx"
				"mmmmbzpxmmmmbzpx"
				"pppppppppppppppp"
				"................"
				"xx.mppppzZbB...."
				"bbbbbbbbbbbbbbbb"
				"BZxBmmmmmmmmmmmm"
				"..........x....."
				"oooo....bz......"
				"bbbbbbbbvvvvvvvv"
				"BBw...BZe.w..bx."
				"mmmmxxx.mmmmmmmm"
				"bbbbbbbbzzxb...."
				"p.pp..gg......mm";

struct encoding {
	uint8_t map; /* 0 for the first; 1, 2 and 3 for 0f, 0f 38 and 0f 3a */
	uint8_t opcode, rex;
	bool vector, short_operand, short_address, repeats;
	bool has_modrm, in_memory, after_rip;
	uint8_t reg, rm; /* in memory, rm is the base; NO_BASE if there is an index too */
	int64_t displacement, immediate;
};

static char form_of(const struct encoding *e)
{
	if (!e->map)
		return first_map[e->opcode];
	if (e->map > 1)
		return e->map == 3 ? 'B' : 'm';
	switch (e->opcode) {
	case 0x05 ... 0x09:
	case 0x0b:
	case 0x30 ... 0x37:
	case 0x77:
	case 0xa0 ... 0xa2:
	case 0xa8 ... 0xaa:
	case 0xc8 ... 0xcf:
		return '.';
	case 0x80 ... 0x8f:
		return 'z';
	case 0x70 ... 0x73:
	case 0xa4:
	case 0xac:
	case 0xba:
	case 0xc2:
	case 0xc4 ... 0xc6:
		return 'B';
	default:
		return 'm';
	}
}

static void read_opcode(struct cursor *code, struct encoding *e)
{
	uint8_t byte;

	while (first_map[byte = cursor__byte(code)] == 'p') {
		e->rex = (byte & 0xf0) == 0x40 ? byte : 0;
		e->short_operand |= byte == 0x66;
		e->short_address |= byte == 0x67;
		e->repeats |= byte == 0xf3;
	}
	e->vector = byte == 0xc4 || byte == 0xc5 || byte == 0x62;
	if (e->vector) {
		e->map = byte == 0xc5 ? 1 : (cursor__byte(code) & 7) ?: 7;
		cursor__take(code, byte == 0x62 ? 2 : 1);
		byte = cursor__byte(code);
	} else if (byte == 0x0f) {
		byte = cursor__byte(code);
		e->map = byte == 0x38 ? 2 : byte == 0x3a ? 3 : 1;
		byte = e->map > 1 ? cursor__byte(code) : byte;
	}
	e->opcode = byte;
}

static void read_modrm(struct cursor *code, struct encoding *e)
{
	uint8_t modrm = cursor__byte(code), mode = modrm >> 6, base = modrm & 7;
	bool indexed = false;

	e->has_modrm = true;
	e->in_memory = mode != 3;
	e->after_rip = !mode && base == RBP;
	e->reg = (modrm >> 3 & 7) | (e->rex & 4) << 1;
	if (e->in_memory && base == RSP) {
		uint8_t sib = cursor__byte(code);

		base = sib & 7;
		indexed = (sib >> 3 & 7) != RSP || e->rex & 2;
	}
	e->rm = indexed || (!mode && base == RBP) ? NO_BASE : base | (e->rex & 1) << 3;
	if (mode == 1)
		e->displacement = (cursor__byte(code) ^ 0x80) - 0x80;
	else if (mode == 2 || (!mode && base == RBP))
		e->displacement = (int32_t)cursor__u32(code);
}

static bool read_operands(struct cursor *code, struct encoding *e)
{
	char form = form_of(e);

	if (form == 'm' || form == 'B' || form == 'Z' || form == 'g')
		read_modrm(code, e);
	if (form == 'g')
		form = (e->reg & 7) > 1 ? '.' : e->opcode & 1 ? 'z' : 'b';
	if (form == 'v' && !(e->rex & REX_W))
		form = 'z';
	if ((form == 'z' || form == 'Z') && e->short_operand && !(e->rex & REX_W))
		form = 'w';

	if (form == 'b' || form == 'B')
		e->immediate = (cursor__byte(code) ^ 0x80) - 0x80;
	else if (form == 'z' || form == 'Z' || (form == 'o' && e->short_address))
		e->immediate = (int32_t)cursor__u32(code);
	else if (form == 'v' || form == 'o')
		cursor__u64(code);
	else if (form == 'w' || form == 'e')
		cursor__take(code, form == 'w' ? 2 : 3);
	return form != 'x' && !code->overrun;
}

static enum instruction_flow flow_of(const struct encoding *e)
{
	switch (e->vector ? 0 : e->map << 8 | e->opcode) {
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case 0x180 ... 0x18f:
		return FLOW_BRANCH;
	case 0xe8:
		return FLOW_CALL;
	case 0xe9:
	case 0xeb:
		return FLOW_JUMP;
	case 0xff:
		return (e->reg & 7) == 2 ? FLOW_CALL : (e->reg & 7) == 4 ? FLOW_JUMP : FLOW_NEXT;
	case 0xc2:
	case 0xc3:
		return FLOW_RETURN;
	case 0xca ... 0xcc:
	case 0xcf:
	case 0xf4:
	case 0x10b:
		return FLOW_TRAP;
	case 0x90:
		return e->rex || e->repeats ? FLOW_NEXT : FLOW_PADDING;
	case 0x11f:
		return FLOW_PADDING;
	default:
		return FLOW_NEXT;
	}
}

/* Whether an instruction of the first map with a ModRM byte writes a register. */
static bool writes(const struct encoding *e, uint8_t number)
{
	bool as_rm = !e->in_memory && e->rm == number, as_reg = e->reg == number;

	switch (e->opcode) {
	case 0x00 ... 0x37:
		return e->opcode & 1 && (e->opcode & 2 ? as_reg : as_rm);
	case 0x81:
	case 0x83:
		return as_rm && (e->reg & 7) != 7;
	case 0x87:
		return as_rm || as_reg;
	case 0x89:
	case 0xc7:
		return as_rm;
	case 0x8b:
	case 0x8d:
		return as_reg;
	default:
		return false;
	}
}

/* Whether it sets one register to another plus its displacement, by mov or lea. */
static bool copies(const struct encoding *e, uint8_t to, uint8_t from)
{
	if (!(e->rex & REX_W) || e->in_memory != (e->opcode == 0x8d))
		return false;
	if (e->opcode == 0x89)
		return e->rm == to && e->reg == from;
	return (e->opcode == 0x8b || e->opcode == 0x8d) && e->reg == to && e->rm == from;
}

static void describe_with_modrm(const struct encoding *e, struct instruction *out)
{
	bool on_rsp = !e->in_memory && e->rm == RSP && e->rex & REX_W;
	uint8_t extension = e->reg & 7;

	if ((e->opcode == 0x81 || e->opcode == 0x83) && on_rsp && (!extension || extension == 5)) {
		out->amount = extension ? e->immediate : -e->immediate;
	} else if (copies(e, RSP, RSP)) {
		out->amount = -e->displacement;
	} else if (copies(e, RSP, RBP) || copies(e, RBP, RSP)) {
		out->change = copies(e, RSP, RBP) ? SP_FROM_FP : FP_FROM_SP;
		out->amount = e->displacement;
	} else if (writes(e, RSP)) {
		out->change = SP_UNKNOWN;
	} else if ((e->opcode == 0xff && extension == 6) || e->opcode == 0x8f) {
		out->amount = e->opcode == 0xff ? 8 : -8;
	} else if ((e->opcode | 2) == 0x33 && !e->in_memory && e->reg == RBP && e->rm == RBP) {
		out->change = FP_CLEARED;
	} else if (e->opcode == 0x89 && e->in_memory && e->reg == RBP && e->rm == RSP) {
		out->saves_fp = e->rex & REX_W;
		out->fp_place = e->displacement;
	}
}

static void describe_without_modrm(const struct encoding *e, struct instruction *out)
{
	switch (e->opcode) {
	case 0x50 ... 0x57:
	case 0x68:
	case 0x6a:
	case 0x9c:
		out->amount = 8;
		out->saves_fp = e->opcode == 0x50 + RBP && !(e->rex & 1);
		break;
	case 0x58 ... 0x5f:
	case 0x9d:
		out->amount = -8;
		out->change = e->opcode == 0x58 + RSP && !(e->rex & 1) ? SP_UNKNOWN : SP_GROWS;
		break;
	case 0xc8: /* enter */
		out->change = SP_UNKNOWN;
		break;
	case 0xc9: /* leave */
		out->change = SP_FROM_FP;
		out->amount = 8;
		break;
	}
}

bool x86_64__decode(const uint8_t *bytes, size_t size, struct instruction *out)
{
	struct cursor code = { .at = bytes, .left = MIN(size, MAX_SIZE) };
	struct encoding e = { 0 };

	read_opcode(&code, &e);
	if (!read_operands(&code, &e))
		return false;
	*out = (struct instruction){ .size = code.at - bytes };
	out->flow = flow_of(&e);
	out->has_target = out->flow >= FLOW_CALL && out->flow <= FLOW_JUMP && !e.has_modrm;
	out->target = out->size + e.immediate;
	if (e.map)
		return true;
	if (e.opcode == 0x8d && e.after_rip) {
		out->has_target = true;
		out->target = out->size + e.displacement;
	}
	if (e.has_modrm)
		describe_with_modrm(&e, out);
	else
		describe_without_modrm(&e, out);
	return true;
}

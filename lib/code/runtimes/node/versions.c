// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/node/versions.h"

#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"

#define V8_MINOR "_ZN2v88internal7Version6minor_E"
#define CURE "Start it with --perf-basic-prof, or use Node.js 20, 22, 24 or 26 for x86-64."
/* The first bytecodes are prefixes. The even ones double the operands, the odd ones quadruple. */
#define NR_PREFIXES 4

#ifdef __x86_64__
#define IS_X86_64 true
#else
#define IS_X86_64 false
#endif

/* What V8 does not export in every version. A release of Node.js keeps its V8 for life. */
static const struct version {
	int32_t major, minor;
	struct node_layout layout;
	/* A digit for each bytecode: its size, and how many of its operands a prefix widens. */
	const char *sizes, *widened;
} versions[] = {
	/* Node.js 20 */
	{ 11,
	  3,
	  { .shared_name = 16,
	    .shared_script = 32,
	    .shared_literal_id = 52,
	    .scope_variables = 32,
	    .bytecode_positions = 32,
	    .code_behind = 8,
	    .code_data = 16,
	    .code_positions = 24,
	    .code_flags = 48,
	    .code_size = 56,
	    .regexp_kind = 3,
	    .position_flags = 1 },
	  "111112345562121111124422232221112333422442443443334445453333333333333333"
	  "333333332222111222455456534555644553333333322221541241434233331114222222"
	  "222222222222222242335211112112454412211111111111111111",
	  "000001234231010000013311121110000222311331331332223333332222222222222222"
	  "222222221111000111344345423442322442222222211110220120222122220003111111"
	  "111111111111111131224100001001343301100000000000000000" },
	/* Node.js 22 */
	{ 12,
	  4,
	  { .shared_name = 16,
	    .shared_script = 32,
	    .shared_literal_id = 52,
	    .scope_variables = 32,
	    .bytecode_positions = 24,
	    .code_behind = 24,
	    .code_data = 8,
	    .code_positions = 16,
	    .code_flags = 48,
	    .code_size = 52,
	    .regexp_kind = 3,
	    .position_flags = 1 },
	  "111112345562121111124422232221112333424224424434435334445453333333333333"
	  "333333333332222111222455456534555644553333333331222115412414342333311142"
	  "22222222222222222222242335211112112454412211111111111111111",
	  "000001234231010000013311121110000222313113313313324223333332222222222222"
	  "222222222221111000111344345423442322442222222220111002201202221222200031"
	  "11111111111111111111131224100001001343301100000000000000000" },
	/* Node.js 24 */
	{ 13,
	  6,
	  { .shared_name = 24,
	    .shared_script = 40,
	    .shared_literal_id = 60,
	    .scope_variables = 48,
	    .bytecode_positions = 24,
	    .code_behind = 24,
	    .code_data = 8,
	    .code_positions = 16,
	    .code_flags = 52,
	    .code_size = 56,
	    .regexp_kind = 3,
	    .wraps_shared = 1,
	    .maps_by_exits = 1,
	    .position_flags = 1 },
	  "111112345562121111124442222322211123334242244424443443533444545333333333"
	  "333333333333333222211222245545653455564455333333333122211541241434233331"
	  "1142222222222422222222222244235211112112454412211111111111111111",
	  "000001234231010000013331111211100002223131133313331332422333333222222222"
	  "222222222222222111100111134434542344232244222222222011100220120222122220"
	  "0031111111111311111111111133124100001001343301100000000000000000" },
	/* Node.js 26 */
	{ 14,
	  6,
	  { .shared_name = 24,
	    .shared_script = 40,
	    .shared_literal_id = 60,
	    .scope_variables = 48,
	    .bytecode_positions = 24,
	    .code_behind = 24,
	    .code_data = 8,
	    .code_positions = 16,
	    .code_flags = 52,
	    .code_size = 56,
	    .regexp_kind = 4,
	    .wraps_shared = 1,
	    .shares_pages = 1,
	    .position_flags = 2 },
	  "111112345562121111124442222322211123334242244424443443533444545333333333"
	  "333343333333333332222112222455456534555644553444444331222115412414342333"
	  "33111422222222224222222222222442352511112112454412211111111111111111",
	  "000001234231010000013331111211100002223131133313331332422333333222222222"
	  "222222222222222221111001111344345423442322442111111220111002201202221222"
	  "22000311111111113111111111111331241400001001343301000000000000000000" },
};

/* -1 if it is missing. */
static int32_t read_integer(const struct loaded_elf *elf, const char *symbol)
{
	int32_t value;

	return memory__read(elf->memory, loaded_elf__symbol(elf, symbol, NULL), &value,
			    sizeof(value)) ?
		       value :
		       -1;
}

/* V8 exports these for debuggers. The numbers of types depend on how it was configured. */
static int32_t read_constant(const struct loaded_elf *elf, const char *name, bool *is_missing)
{
	char symbol[128];
	int32_t value;

	snprintf(symbol, sizeof(symbol), "v8dbg_%s", name);
	value = read_integer(elf, symbol);
	*is_missing |= value <= 0;
	return value;
}

static int refuse(struct error *err, int32_t major, int32_t minor, const char *why)
{
	error__set(err, ENOTSUP, "V8 %d.%d %s", major, minor, why);
	return error__cure(err, CURE);
}

int node_layout__find(struct node_layout *layout, const struct loaded_elf *elf, struct error *err)
{
	int32_t major = read_integer(elf, V8_MAJOR), minor = read_integer(elf, V8_MINOR),
		tagged_size;
	bool is_missing = false;
	size_t row = 0;

	/* The loader may have yet to map its data. */
	if (major <= 0 || minor < 0)
		return -EAGAIN;
	while (row < ARRAY_SIZE(versions) &&
	       (versions[row].major != major || versions[row].minor != minor))
		row++;
	if (row == ARRAY_SIZE(versions))
		return refuse(err, major, minor, "is not a version that perfrecd can read");
	if (!IS_X86_64)
		return refuse(err, major, minor, "can be read only on x86-64");
	*layout = versions[row].layout;
	layout->version = row;
#define READ(field, name) layout->field = read_constant(elf, name, &is_missing)
	READ(shared_type, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE");
	READ(script_type, "type_Script__SCRIPT_TYPE");
	READ(bytecode_type, "type_BytecodeArray__BYTECODE_ARRAY_TYPE");
	READ(code_type, "type_Code__CODE_TYPE");
	READ(scope_type, "type_ScopeInfo__SCOPE_INFO_TYPE");
	READ(interpreter_data_type, "type_InterpreterData__INTERPRETER_DATA_TYPE");
	READ(function_shared, "class_JSFunction__shared__SharedFunctionInfo");
	READ(bytecode_start, "class_BytecodeArray__data__uintptr_t");
	READ(baseline_kind, "CodeKindBaseline");
	READ(deopt_literals, "DeoptimizationDataLiteralArrayIndex");
#undef READ
	tagged_size = read_constant(elf, "TaggedSize", &is_missing);
	if (is_missing)
		return refuse(err, major, minor, "was built without its v8dbg symbols");
	if (tagged_size != sizeof(uint64_t))
		return refuse(err, major, minor, "was built with pointer compression");
	return 0;
}

size_t node_layout__instruction_size(const struct node_layout *layout, const uint8_t *bytecode,
				     size_t size)
{
	const struct version *version = &versions[layout->version];
	size_t prefix = size && bytecode[0] < NR_PREFIXES, growth, code;

	if (size <= prefix || bytecode[prefix] >= strlen(version->sizes))
		return 0;
	code = bytecode[prefix];
	growth = !prefix ? 0 : bytecode[0] % 2 ? 3 : 1;
	return prefix + (version->sizes[code] - '0') + growth * (version->widened[code] - '0');
}

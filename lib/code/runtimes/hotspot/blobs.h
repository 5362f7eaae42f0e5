/* SPDX-License-Identifier: GPL-2.0-only */
/* The pieces of a JVM's code cache. */
#pragma once

#include "code/runtimes/hotspot/methods.h"

/* An entry of an nmethod's table of pcs: an offset in the code, and then one in the scopes. */
#define PC_DESC_SIZE 16

#define STUB_PREFIX "stub:"

enum blob_kind {
	BLOB_STUB,
	BLOB_INTERPRETER,
	BLOB_NMETHOD,	/* a compiled method, or the wrapper of a native one */
	BLOB_DISPATCH,	/* stubs that pass a call on and put nothing on the stack */
	BLOB_ADAPTERS,	/* they move arguments between interpreted and compiled frames */
	BLOB_EXCEPTION, /* on x86, its return address comes or goes in rdx */
	BLOB_SAFEPOINT, /* entered from a poll, not by a call */
};

struct code_blob {
	/* Each step reads the first group, so it is kept together. */
	struct known_span known;
	uint64_t generation; /* the JVM's when it was last looked at; 0 once it is replaced */
	struct java_method *method; /* if it is an nmethod */
	uint64_t deopt_handlers[2];
	enum blob_kind kind;

	struct code_range range;
	uint64_t name_address;
	uint32_t compile_id;
	uint32_t frame_size;	    /* in bytes, with the return address; 0 if it has no one size */
	struct function_name *stub; /* unless it is an nmethod */

	/* The rest is an nmethod's. */
	uint64_t code, entry, osr_entry;
	uint32_t original_pc_offset; /* where a deoptimised frame keeps its own return address */
	uint64_t pcs, scopes, metadata;
	uint32_t nr_pcs;
	bool describes_every_pc; /* as with -XX:+DebugNonSafepoints */
};

/* Reads where the code heaps are. */
void code_blobs__begin(struct jvm *jvm);
/* The first stub with this in its name, of those made at the start. Empty if there is none. */
struct code_range code_blobs__find(struct jvm *jvm, const char *part);
/*
 * The blob at an address, or NULL. If time is before its known.since, it may have come after the
 * sample.
 */
struct code_blob *code_blob__at(struct jvm *jvm, uint64_t address, uint64_t time);
/* Whether it is known to have been there up to a time, without another look. */
static inline bool code_blob__has_stayed(const struct jvm *jvm, struct code_blob *blob,
					 uint64_t time)
{
	if (blob->generation != jvm->reuse.generation || time > jvm->reuse.code.until)
		return false;
	blob->known.until = jvm->reuse.code.until;
	return true;
}

/* Whether it is still there, so that what has just been read from it is its own. */
bool code_blob__is_intact(struct jvm *jvm, const struct code_blob *blob);

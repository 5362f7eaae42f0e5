/* SPDX-License-Identifier: GPL-2.0-only */
/* The names and lines of a JVM's methods. */
#pragma once

#include "base/hash.h"
#include "code/runtimes/hotspot/jvm.h"
#include "code/runtimes/runtime.h"

struct line_start {
	uint16_t bytecode, line;
};

struct java_method {
	UT_hash_handle hh;
	uint64_t address;
	uint64_t fingerprint; /* tells it from any other method that has had the address */
	struct known_span known;
	uint64_t generation; /* the JVM's when it was last read */
	uint64_t last_use;   /* the time of a sample in which it was interpreted */
	bool permanent;	     /* its class cannot be unloaded */
	uint64_t pool_cache; /* what a frame that interprets it points at */
	uint64_t code, code_size;
	struct function_name function;
	size_t nr_lines;
	struct line_start lines[];
};

void jvm__read_symbol(struct jvm *jvm, uint64_t symbol, char text[RUNTIME_NAME_MAX]);

/* What is at the address now, or NULL. The caller must know that it cannot have been freed. */
struct java_method *java_method__read(struct jvm *jvm, uint64_t address);
/* The same for one that a known blob refers to. */
struct java_method *java_method__of_code(struct jvm *jvm, uint64_t address);
/* What an interpreted frame held at a sample's time, or NULL if that cannot be told. */
struct java_method *java_method__at(struct jvm *jvm, uint64_t address, uint64_t pool_cache,
				    uint64_t time);
/* 0 if it is unknown. */
uint32_t java_method__line(const struct java_method *method, uint64_t bytecode);

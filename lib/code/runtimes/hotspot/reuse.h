/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tells since when a JVM has freed no class and no code. What is at an address now has then been
 * there at every sample in that time which used the address.
 *
 * Classes, and from 20 on compiled code, are freed only by a collection of the old generation that
 * begins after their last use. Before 20, code is freed by a sweeper that keeps no count. That
 * needs three rounds, which come within one pass over the rings only while the code cache is full,
 * so it is taken to be at work for as long as code is seen to be replaced soon after it ran.
 *
 * Code that is known is looked at again before each use, unless nothing has been compiled,
 * collected, allocated or freed since it last was.
 */
#pragma once

#include "code/runtimes/hotspot/jvm.h"

/* Finds the counters. */
void reuse__begin(struct jvm *jvm);
/* Brings jvm->reuse up to this moment. False if the process has gone. */
bool reuse__refresh(struct jvm *jvm);
/* Code that was last seen at one time had been replaced by a sample's time. */
void reuse__note_replaced_code(struct jvm *jvm, uint64_t last_seen, uint64_t time);
/* Whether the process has gone, and was keeping its code in place until just before a sample. */
bool reuse__stable_at_exit(const struct jvm *jvm, uint64_t time);

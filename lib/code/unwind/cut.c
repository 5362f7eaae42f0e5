// SPDX-License-Identifier: GPL-2.0-only
#include "code/unwind/cut.h"

/* The file may be perf's own, and perf has no such mode. */
#define USE_AUTO "record with --call-graph auto, in perfrecd"
#define SEE_FALLBACK "none, unless the session has the fallback runtime-frames, which gives one"

static const struct cause_text texts[NR_STACK_CUTS] = {
	[STACK_WHOLE] = { "whole", "the stack reaches its entry point", "none is needed" },
	[CUT_COPY_FULL] = { "copy-full", "the stack is deeper than the copy that was taken of it",
			    "copy more, as with --call-graph auto,65528 or dwarf,65528" },
	[CUT_COPY_SHORT] = { "copy-short",
			     "the kernel's copy stopped at a stack page that was not in memory, "
			     "as in a large buffer that is mostly unused",
			     "build with -fno-omit-frame-pointer or -fstack-clash-protection" },
	[CUT_OTHER_STACK] = { "other-stack",
			      "the callers are on another stack, as with sigaltstack or a thread "
			      "of C that calls Go",
			      "build the C code with -fno-omit-frame-pointer" },
	[CUT_NO_RULES] = { "no-rules", "some code has neither unwind rules nor a frame pointer",
			   "build it with -fasynchronous-unwind-tables, or give its assembly .cfi "
			   "directives" },
	[CUT_BAD_RULES] = { "bad-rules", "some code's unwind rules do not lead to its caller",
			    "mend the .cfi directives of the outermost function that is shown" },
	[CUT_NO_TABLE] = { "no-table", "a binary was gone, unreadable or broken",
			   "make it readable; the recorder, or a report on the file, names it in a "
			   "notice" },
	[CUT_NO_MAP] = { "no-map", "the sampled address is in no known mapping, as during an exec",
			 "if records were lost, enlarge the rings with -m" },
	[CUT_TOO_DEEP] = { "too-deep", "the stack has more frames or bytes than can be taken",
			   "none; its innermost frames are right" },
	[CUT_FOREIGN_ABI] = { "foreign-abi", "only 64-bit code for x86-64 and arm64 is unwound",
			      "build with -fno-omit-frame-pointer, and record with -g" },
	[CUT_TABLE_LATE] = { "table-late", "a binary's unwind table was not ready in time",
			     "none; the table is kept for later samples" },
	[CUT_BEHIND] = { "behind", "the recorder could not keep up, and kept the kernel's chain",
			 "lower -F, or enlarge the rings with -m" },
	[CUT_MAX_STACK] = { "max-stack", "the kernel stopped at kernel.perf_event_max_stack frames",
			    USE_AUTO ", or raise that setting" },
	[CUT_FRAME_POINTERS] = { "frame-pointers", "some code keeps no frame pointer", USE_AUTO },
	[CUT_BRANCH_STACK] = { "branch-stack", "the processor keeps only the last 16 or 32 calls",
			       USE_AUTO },
	[CUT_SHORT_WAIT] = { "short-wait", "some waits ended before their stacks could be read",
			     "none; their time and innermost frames are right" },
	[CUT_UNREAD] = { "unread", "a waiting thread's stack could not be read",
			 "record through the service or with sudo, for CAP_SYS_PTRACE" },
	[CUT_NO_REGISTERS] = { "no-registers",
			       "a wait began unsampled, as before the session, and /proc does not "
			       "show the frame pointer that its callers need",
			       "start the session before the wait" },
	[CUT_PRECISE] = { "precise",
			  "a precise sample's registers are older than its copy of the stack, so "
			  "the kernel's chain was kept",
			  "leave out the modifier p, or build with -fno-omit-frame-pointer" },
	[CUT_UNREAD_FRAME] = { "unread-frame",
			       "an interpreter's frame was being changed, or lay in a page that "
			       "was not in "
			       "memory",
			       "none; the innermost frames are right" },
	[CUT_GENERATED] = { "generated", "some generated code keeps no frame pointer",
			    "none, unless its JIT has a switch to keep one" },
	[CUT_STUB] = { "stub", "a runtime's own code was between two frames",
		       "none; the innermost frames are right" },
	[CUT_SWITCHED] = { "switched", "Go had left the goroutine's stack, as it does to grow it",
			   "none; the innermost frames are right" },
	[CUT_PARKED] = { "parked", "a virtual thread's outer frames were on the heap, and not read",
			 SEE_FALLBACK },
	[CUT_OUTER_NATIVE] = { "outer-native",
			       "only the native frames that start an interpreter's thread, fiber "
			       "or compiled code are missing",
			       "none is needed; all of the interpreted functions are there" },
	[CUT_CGO] = { "cgo", "the Go callers of C code were on the goroutine's stack, and not read",
		      "build the C code with -fno-omit-frame-pointer, or record for longer with "
		      "--call-graph auto and the right to use BPF" },
};

const struct cause_text *stack_cut__text(enum stack_cut cut)
{
	return &texts[cut];
}

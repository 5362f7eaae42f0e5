/* SPDX-License-Identifier: GPL-2.0-only */
/* The options of one recording: the grammar that `start`, `record` and the config share. */
#pragma once

#include <sys/types.h>

#include "base/cleanup.h"
#include "base/cpus.h"
#include "base/error.h"
#include "base/labels.h"
#include "base/option.h"
#include "store/names.h"

#define DEFAULT_COMPRESSION_LEVEL (-1)
#define DEFAULT_FREQUENCY 99
#define DEFAULT_STACK_SIZE 8192
#define DEFAULT_AUTO_STACK_SIZE 32768

enum target_kind {
	TARGET_SYSTEM,
	TARGET_PIDS,
	TARGET_TIDS,
	TARGET_COMMAND,
	TARGET_CGROUP,
	TARGET_UNIT,
};

enum call_graph {
	CALL_GRAPH_NONE,
	CALL_GRAPH_FP,
	CALL_GRAPH_DWARF,
	CALL_GRAPH_LBR,
	CALL_GRAPH_AUTO
};

/* One --group or -e, with the --filter that follows it. */
struct event_option {
	char *spec;
	char *filter;
};

#define MAX_TRIGGERS 16

/* Take a snapshot when tasks stall on a resource for more than a share of the time. */
struct trigger_option {
	char resource[8]; /* "cpu", "memory" or "io" */
	bool full;	  /* all tasks stalled, not just some */
	unsigned int percent;
};

/* Times are nanoseconds. A limit of 0 is no limit. Defaults are filled in by the parser. */
struct options {
	/* The words as given, without --name, -o and the command: they parse to the same again. */
	char **words;
	size_t nr_words;

	char *name;	/* NULL if none was given */
	char *output;	/* -o, for `record` only */
	char **command; /* NULL-terminated, or NULL. With another target it only sets the length. */
	struct buf labels; /* a set; the daemon adds the host's in its worker */
	bool strict;
	bool private_namespaces;
	bool dry_run;
	char *cpuid; /* the CPU that a dry run plans for, as typed; or NULL */

	enum target_kind target;
	pid_t *tasks; /* for TARGET_PIDS and TARGET_TIDS */
	size_t nr_tasks;
	bool tree;	  /* with the descendants that exist at the start */
	bool tree_listed; /* tasks holds them already, and no others are wanted */
	char *cgroup;	  /* the path or unit, for TARGET_CGROUP and TARGET_UNIT */
	struct cpus cpus; /* empty for every CPU */

	struct event_option *events;
	size_t nr_events;
	bool default_event; /* the one event was not asked for */
	char **metrics;	    /* the names that -M gave */
	size_t nr_metrics;
	uint64_t frequency; /* one of these two is set */
	uint64_t period;
	bool rate_given;    /* by -F or -c, so that it holds for tracepoints too */
	bool frequency_max; /* -F max: the plan takes the kernel's ceiling */
	bool strict_frequency;
	enum call_graph call_graph;
	uint32_t stack_size; /* for CALL_GRAPH_DWARF and _AUTO; 0 for their defaults */
	uint16_t max_stack;  /* frames for CALL_GRAPH_FP; 0 for the kernel's limit */
	bool off_cpu;
	bool memory;
	bool stat;
	bool no_inherit;
	bool all_user;
	bool all_kernel;
	bool user_callchains;
	bool kernel_callchains;
	bool running_time;
	uint64_t sample_type;	/* the PERF_SAMPLE_* bits that options ask for by name */
	uint64_t branch_filter; /* PERF_SAMPLE_BRANCH_* */

	uint64_t ring_size;    /* a power of two times the page size; 0 to work it out */
	int compression_level; /* zstd's; 0 for no compression */
	bool save_binaries;
	bool runtimes; /* --call-graph auto has the functions of Python and its like */

	uint64_t rotate_time;
	uint64_t rotate_size;
	uint64_t keep_size;
	uint64_t keep_age;
	uint64_t keep_files;
	uint64_t keep_history;
	struct buf ignored_limits; /* as text: those of a stored session that have no unit */
	bool history;		   /* the daemon keeps summaries */
	uint64_t duration;

	bool overwrite;
	uint64_t overwrite_size; /* memory for the recent past */
	struct trigger_option *triggers;
	size_t nr_triggers; /* of pressure */
	bool trigger_oom;
	uint64_t trigger_cooldown;
	uint64_t trigger_after;
};

/* For --help. --name and -o are not among them. */
extern const struct option_row recording_options[];

/* argv holds options only, with no program name before them. It is copied, never changed. */
int options__parse(struct options **options, int argc, char *const *argv, struct error *err);
/* For a config or a stored session, where a limit with no unit is no error, and no limit. */
int options__parse_stored(struct options **options, int argc, char *const *argv, struct error *err);
void options__free(struct options *options);
DEFINE_CLEANUP(struct options *, options__free)
/* Whether an event's samples are to have the frames of runtimes, for which Python takes BPF. */
bool options__sample_runtimes(const struct options *options);

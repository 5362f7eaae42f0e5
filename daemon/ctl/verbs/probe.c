// SPDX-License-Identifier: GPL-2.0-only
/* perfrecd-ctl probe: what this kernel and the caller's rights allow. */
#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/io.h"
#include "base/text.h"
#include "ctl/common/ctl.h"
#include "record/capture/probe.h"

static void print_json(const struct probe_result *results, const char *kernel, const char *paranoid)
{
	autojson json_t *all = NULL;
	json_t *features = json_array();

	for (const struct probe_result *row = results; row < results + NR_PROBES; row++)
		json_array_append_new(
			features,
			json_pack("{ss sb ss ss* so*}", "feature", row->feature, "available",
				  !row->error, "summary", row->summary, "error",
				  row->error ? strerrorname_np(row->error) : NULL, "limit",
				  row->limit ? json_integer(row->limit) : NULL));
	all = json_pack("{so so? so}", "kernel", json__text(kernel), "perf_event_paranoid",
			*paranoid ? json_integer(strtol(paranoid, NULL, 10)) : NULL, "features",
			features);
	ctl__print_json(all);
}

static void print_table(const struct probe_result *results, const char *kernel,
			const char *paranoid)
{
	printf("Linux %s, kernel.perf_event_paranoid %s, uid %u\n\n", PRINTABLE(kernel),
	       *paranoid ? paranoid : "unknown", geteuid());
	for (const struct probe_result *row = results; row < results + NR_PROBES; row++) {
		char answer[32] = "yes";

		if (row->error)
			snprintf(answer, sizeof(answer), "no (%s)",
				 strerrorname_np(row->error) ?: "?");
		else if (row->limit)
			snprintf(answer, sizeof(answer), "%" PRIu64, row->limit);
		printf("%-21s%-17s%s\n", row->feature, answer, row->summary);
	}
}

static int run(const struct ctl *ctl, int argc, char **argv, struct error *err)
{
	struct probe_result results[NR_PROBES];
	struct utsname host;
	char paranoid[16];
	int ret;

	if (argc)
		return error__usage(err, "probe takes no argument, but '%s' is given", argv[0]);
	ret = probe__all(results, err);
	if (ret)
		return ret;
	uname(&host);
	io__read_line(paranoid, sizeof(paranoid), "/proc/sys/kernel/perf_event_paranoid");
	(ctl->json ? print_json : print_table)(results, host.release, paranoid);
	return 0;
}

VERB(probe, .section = VERB_HOST, .arguments = "",
     .summary = "Show what this kernel and your rights allow", .run = run);

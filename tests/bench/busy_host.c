// SPDX-License-Identifier: GPL-2.0-only
/*
 * busy_host RECORDING FOLDER CPUS START SEED: for each number on its input, adds that many drawn
 * minutes to the folder's history, from the Unix time START on, and prints their samples.
 */
#include <inttypes.h>

#include "analyze/history/growth.h"
#include "drawn_minutes.h"

int main(int argc, char **argv)
{
	const struct profile *recording;
	struct range range;
	char line[32];

	if (argc != 6)
		check(error__usage(&err, "usage: busy_host RECORDING FOLDER CPUS START SEED"));
	recording = load_recording(argv[1]);
	range.until = strtoull(argv[4], NULL, 10) * SEC;
	srand48(strtol(argv[5], NULL, 10));
	while (fgets(line, sizeof(line), stdin)) {
		struct history *history;
		uint64_t samples;

		range.since = range.until;
		range.until += strtoull(line, NULL, 10) * MINUTE;
		check(history__open(argv[2], true, &history, &err));
		samples = add_minutes(history, recording, strtoul(argv[3], NULL, 10), range);
		check(history__close_minutes(history, 0, &err) ?: history__commit(history, &err));
		history__close(history);
		printf("%" PRIu64 "\n", samples);
		fflush(stdout);
	}
	return 0;
}

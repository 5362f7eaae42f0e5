// SPDX-License-Identifier: GPL-2.0-only
/* A line of recording options: its quoting, and the numbers, sizes, times and lists in it. */
#include <string.h>

#include "record/spec/options.h"
#include "record/spec/words.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(options__free) struct options *options = NULL, *again = NULL;
	autofree char *line = strndup((const char *)data, size);
	CLEANUP(words__free) char **words = NULL;
	struct error err;
	size_t nr_words;

	if (words__split(line, &words, &nr_words, &err) ||
	    options__parse(&options, (int)nr_words, words, &err))
		return 0;
	/* A session is restarted from its words. */
	if (!options->command &&
	    options__parse(&again, (int)options->nr_words, options->words, &err))
		abort();
	return 0;
}

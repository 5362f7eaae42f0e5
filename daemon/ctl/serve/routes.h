/* SPDX-License-Identifier: GPL-2.0-only */
/* What the server answers: the page, and questions about the sources that it was started with. */
#pragma once

#include <stdatomic.h>

#include "ctl/serve/http.h"

/* One of those that a request can choose between. */
struct served_source {
	char *name;
	const char **words; /* that name it on a command line */
	size_t nr_words;
	struct query query; /* of which only the sources and debug_dirs count */
};

struct routes {
	struct served_source *sources;
	size_t nr_sources;
	atomic_uint nr_running;
};

/* An http_handler, whose context is the routes. */
int routes__answer(void *routes, const struct http_request *request, struct http_reply *reply,
		   struct error *err);

// SPDX-License-Identifier: GPL-2.0-only
#include "export/html.h"

#define EMBED(name, path)                                                 \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n" \
		".byte 0\n.popsection");                                  \
	extern const char name[] __attribute__((visibility("hidden")))

EMBED(page_html, PAGE_DIR "/page.html");
EMBED(page_script, PAGE_DIR "/page.js");
EMBED(page_style, "lib/export/page/page.css");

static void add_filter(json_t *filters, const char *option, const char *value)
{
	json_array_append_new(filters, json_pack("[so]", option, sums__text(value)));
}

static json_t *filters_json(const struct query *query)
{
	const struct strings *lists = query->filter.lists;
	json_t *filters = json_array();

	if (query->range.since)
		add_filter(filters, "since", WHEN_UTC(query->range.since));
	if (query->range.until != UINT64_MAX)
		add_filter(filters, "until", WHEN_UTC(query->range.until));
	for (int id = 0; id < NR_DIMENSIONS; id++)
		for (size_t i = 0; i < lists[id].count; i++)
			add_filter(filters, dimensions[id].name, lists[id].items[i]);
	return filters;
}

static json_t *rules_json(void)
{
	json_t *rules = json_object();

	for (int id = 0; id < NR_KEY_DIMENSIONS; id++)
		if (dimensions[id].rule)
			json_object_set_new(rules, dimensions[id].name,
					    json_integer(dimensions[id].rule));
	return rules;
}

static int write_source(const struct page_source *source, struct buf *out, struct error *err)
{
	json_t *words = json_array(),
	       *filters = source->query ? filters_json(source->query) : json_array();
	int ret = 0;

	for (size_t i = 0; i < source->nr_words; i++)
		json_array_append_new(words, sums__text(source->words[i]));
	buf__printf(out, "{");
	sums__write_members(json_pack("{so so so sO*}", "name", sums__text(source->name), "words",
				      words, "filters", filters, "marks", source->marks),
			    out);
	if (source->profile) {
		buf__printf(out, ",\n\"sums\":");
		ret = sums__write(source->profile, &source->options, out, err);
	}
	buf__printf(out, "}");
	return ret;
}

/* Copies the template up to a mark and then the text, and gives what follows the mark. */
static const char *fill_in(struct buf *out, const char *template, const char *mark,
			   const char *text)
{
	const char *found = strstr(template, mark);

	buf__add(out, template, found - template);
	buf__add(out, text, strlen(text));
	return found + strlen(mark);
}

int html__write(const char *title, const struct page_source *sources, size_t nr_sources, bool diff,
		struct buf *out, struct error *err)
{
	const char *rest =
		fill_in(out, page_html, "@CONNECT@", sources->profile ? "'none'" : "'self'");

	rest = fill_in(out, rest, "@STYLE@", page_style);
	rest = fill_in(out, rest, "@DATA@", "{");
	sums__write_members(json_pack("{so so ss}", "title", sums__text(title), "rules",
				      rules_json(), "view",
				      diff ? "source=1&before.source=0&diff=1" : ""),
			    out);
	buf__printf(out, ",\"sources\":[");
	for (size_t i = 0; i < nr_sources; i++) {
		if (write_source(&sources[i], out, err))
			return -err->code;
		buf__printf(out, i + 1 < nr_sources ? "," : "]}");
	}
	rest = fill_in(out, rest, "@SCRIPT@", page_script);
	buf__add(out, rest, strlen(rest));
	return out->failed ? error__oom(err) : 0;
}

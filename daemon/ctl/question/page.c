// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/question/page.h"

#include "analyze/series/series.h"
#include "base/clock.h"
#include "base/io.h"

#define MAX_NOTICES 20
#define LEAST_STEP (10 * MSEC)

static uint64_t choose_step(struct range range)
{
	return MAX(series__round_step(range, PAGE_MAX_SLOTS), LEAST_STEP);
}

/* A timeline spans what was asked for, recorded or not, so its step must suit that. */
static uint64_t step_for(const struct query *query)
{
	struct range asked = { query->range.since,
			       MIN(query->range.until, clock__now(CLOCK_REALTIME)) };

	return asked.since && range__length(&asked) ? choose_step(asked) : 0;
}

int page_profile__load(struct page_profile *loaded, const struct query *query, unsigned int flags,
		       bool stepped, struct error *err)
{
	struct notice_log log = { .next = &query->observer };
	struct query heard = *query;
	const struct profile *profile;
	struct range asked;
	int ret;

	heard.observer = notice_log__observer(&log);
	heard.step = stepped ? step_for(query) : 0;
	ret = stepped ?
		      question__stepped_profile(&heard, choose_step, flags, &loaded->profile, err) :
		      question__profile(&heard, flags, &loaded->profile, err);
	for (size_t i = 0; i < log.notices.count; i++)
		strings__add(&loaded->notices, i < MAX_NOTICES ? log.notices.items[i] :
								 "and more notices like these");
	strings__release(&log.notices);
	if (ret)
		return ret;
	profile = loaded->profile;
	asked = profile->has_clock ? query__asked(query, profile->now, profile->range) :
				     profile->range;
	loaded->options = (struct sums_options){ range__hull(asked, profile->range),
						 &loaded->notices, PAGE_MAX_SLOTS, PAGE_MAX_SIZE };
	return 0;
}

void page_profile__release(struct page_profile *loaded)
{
	profile__free(TAKE_PTR(loaded->profile));
	strings__release(&loaded->notices);
}

char *page__source_name(const char *source, char name[NAME_MAX + 1])
{
	const char *end = source + strlen(source), *start;

	while (end > source + 1 && end[-1] == '/')
		end--;
	for (start = end - (end > source); start > source && start[-1] != '/';)
		start--;
	snprintf(name, NAME_MAX + 1, "%.*s", (int)(end - start), start);
	return name;
}

int page__export(const struct question *question, const struct page_profile *sides, size_t nr_sides,
		 int fd, struct error *err)
{
	struct page_source sources[MAX_SIDES] = { 0 };
	const char *paths[MAX_SIDES] = { question->sources[0],
					 question->sources[question->nr_sources - 1] };
	char names[MAX_SIDES][NAME_MAX + 32];
	/* Two sources whose paths end alike are told apart by the whole of them. */
	bool alike = !strcmp(page__source_name(paths[0], names[0]),
			     page__source_name(paths[1], names[1])) &&
		     nr_sides > 1 && strcmp(paths[0], paths[1]) != 0;
	autobuf struct buf page = { 0 };
	int ret;

	if (nr_sides == 1 && question->nr_sources > 1)
		sprintf(strchr(names[0], '\0'), " and %zu more", question->nr_sources - 1);
	for (size_t side = 0; side < nr_sides; side++) {
		const struct query *query =
			side + 1 < nr_sides ? &question->base : &question->query;
		struct error ignored;

		sources[side] = (struct page_source){
			.name = alike ? paths[side] : names[side],
			.words = question->sources + (side ? question->nr_sources - 1 : 0),
			.nr_words = nr_sides > 1 ? 1 : question->nr_sources,
			.query = query,
			.profile = sides[side].profile,
			.options = sides[side].options,
		};
		sources[side].options.max_size /= nr_sides;
		/* A profile with too many slots to look for changes in is still worth a page. */
		changes__of_profile(sides[side].profile, &sources[side].marks, &ignored);
	}
	ret = html__write(question->title ?: "", sources, nr_sides, nr_sides > 1, &page, err);
	for (size_t side = 0; side < MAX_SIDES; side++)
		json_decref(sources[side].marks);
	if (ret)
		return ret;
	ret = io__write(fd, page.data, page.size);
	return ret ? error__errno(err, -ret, "cannot write the page") : 0;
}

// SPDX-License-Identifier: GPL-2.0-only
#include "record/recorder/namer.h"

#include "system/container/names.h"

/* Records wait meanwhile. Every runtime writes its file before the cgroup, so one look will do. */
#define PATIENCE (500 * MSEC)
/* Odd, as those of processes are even. */
#define LANE 3

#define NOT_FOUND                                                                               \
	"its runtime has no file on it, as after a very short life. If perfrecd is in a pod, "  \
	"mount /var/log/pods, /var/log/containers and the runtime's folder there. If that has " \
	"been moved, link its usual path to it"

struct names_errand {
	struct errand base;
	struct namer *namer;
	uint64_t cgroup;
	bool for_sample;
	struct container_place place;
	struct container_names names;
};

static void find_names(struct errand *base)
{
	struct names_errand *errand = (struct names_errand *)base;

	container_names__find(&errand->names, "", &errand->place);
}

/* Later samples ask again, after as long as the cgroup has been known. */
static int note_unnamed(const struct names_errand *errand, struct cgroup *cgroup, const char *why)
{
	struct namer *namer = errand->namer;
	uint64_t age = clock__now(CLOCK_MONOTONIC) - cgroup->first_asked;

	if (TAKE(cgroup->ask_at, namer->stream->time + MAX(age, SEC / 4)))
		return 0;
	/* Each summary keeps this text, so it has no count or id that would make it a new one. */
	return capture__fall_back(namer->capture, NULL, "container-names",
				  "a container's samples lack labels such as image: %s", why);
}

static int take_names(struct errand *base, bool answered)
{
	struct names_errand *errand = (struct names_errand *)base;
	struct cgroup *cgroup = tasks__find_cgroup(&errand->namer->stream->tasks, errand->cgroup);
	struct container_names *names = &errand->names;

	if (!cgroup)
		return 0;
	if (!answered)
		return errand->for_sample ?
			       note_unnamed(errand, cgroup, "its files did not answer in time") :
			       0;
	labels__set_missing(&names->labels, labels__text(&cgroup->labels));
	if (names->labels.failed)
		return -ENOMEM;
	if (strcmp(labels__text(&names->labels), labels__text(&cgroup->labels)) != 0)
		cgroup->listed_in = 0;
	names->labels = TAKE(cgroup->labels, names->labels);
	if (names->is_whole)
		cgroup->ask_at = UINT64_MAX;
	else if (errand->for_sample)
		return note_unnamed(errand, cgroup, *names->trouble ? names->trouble : NOT_FOUND);
	return 0;
}

static void release_names(struct errand *base)
{
	buf__release(&((struct names_errand *)base)->names.labels);
}

static int ask(struct namer *namer, struct cgroup *cgroup, bool for_sample)
{
	static const struct errand_type type = { PATIENCE, find_names, take_names, release_names };
	struct container_place place;
	struct names_errand *errand;

	if (!container_place__parse(&place, cgroup->path) || place.is_rootless) {
		cgroup->ask_at = UINT64_MAX;
		return 0;
	}
	errand = malloc(sizeof(*errand));
	if (!errand)
		return -ENOMEM;
	cgroup->first_asked = cgroup->first_asked ?: clock__now(CLOCK_MONOTONIC);
	*errand = (struct names_errand){
		{ { .work.lane = LANE }, .type = &type },
		namer,
		cgroup->id,
		for_sample,
		.place = place,
	};
	return errands__ask(namer->errands, &errand->base);
}

int namer__name(struct namer *namer, struct cgroup *cgroup)
{
	return ask(namer, cgroup, true);
}

int namer__name_next(struct namer *namer)
{
	const char *mount, *target = capture__cgroup(namer->capture, &mount);
	const char *top = target ? target + strlen(mount) : "";
	struct cgroup *cgroup;
	int ret = 0;

	while (!ret && (cgroup = tasks__take_new_cgroup(&namer->stream->tasks)))
		if (!cgroup->first_asked && !strncmp(cgroup->path, top, strlen(top)))
			ret = ask(namer, cgroup, false);
	return ret;
}

// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/query/outcome.h"

#include <inttypes.h>

static int add_names(struct strings *into, const struct strings *from)
{
	for (size_t i = 0; i < from->count && into->count < MAX_NAMES_OFFERED; i++)
		if (strings__add(into, from->items[i]) < 0)
			return -ENOMEM;
	return 0;
}

int outcome__add(struct replay_outcome *into, const struct replay_outcome *from)
{
	into->nr_samples += from->nr_samples;
	into->nr_in_range += from->nr_in_range;
	into->nr_with_cgroup += from->nr_with_cgroup;
	into->nr_selected += from->nr_selected;
	into->nr_lost += from->nr_lost;
	into->damaged |= from->damaged;
	into->labels_judged |= from->labels_judged;
	into->sampled = range__hull(into->sampled, from->sampled);
	return add_names(&into->comms, &from->comms) ?: add_names(&into->labels, &from->labels);
}

static int explain_loss(const struct replay_outcome *outcome, const struct selection *selection,
			struct error *err)
{
	const struct query *query = selection->query;
	autobuf struct buf names = { 0 };

	if (range__is_all(&query->range))
		error__set(err, ENODATA, "all the samples of %s were lost: %" PRIu64,
			   strings__join(&query->sources, &names), outcome->nr_lost);
	else
		error__set(err, ENODATA,
			   "all the samples in the range %s were lost: about %" PRIu64,
			   RANGE_TEXT(&query->range), outcome->nr_lost);
	return error__cure(err, "The recorder fell behind, or its disk was full. "
				"Larger rings (-m) or a lower rate lose less.");
}

static int explain_no_samples(const struct replay_outcome *outcome,
			      const struct selection *selection, struct error *err)
{
	const struct query *query = selection->query;
	autobuf struct buf names = { 0 };

	if (!outcome->nr_in_range && outcome->nr_lost)
		return explain_loss(outcome, selection, err);
	if (!outcome->nr_samples && outcome->damaged)
		return error__set(err, ENODATA, "no sample could be read");
	if (!outcome->nr_in_range && range__is_all(&query->range))
		return error__set(err, ENODATA, "there are no samples in %s",
				  strings__join(&query->sources, &names));
	if (!outcome->nr_in_range) {
		struct selection known = *selection;

		known.recorded = range__hull(known.recorded, outcome->sampled);
		error__set(err, ENODATA, "there are no samples in the range %s",
			   RANGE_TEXT(&query->range));
		return selection__offer_range(&known, err);
	}
	if (query->filter.lists[DIM_CGROUP].count && !outcome->nr_with_cgroup) {
		error__set(err, ENODATA, "these samples do not say which cgroup they are from");
		return error__cure(err, "Record with --all-cgroups.");
	}
	error__set(err, ENODATA, "none of the %" PRIu64 " samples in the range passes the filters",
		   outcome->nr_in_range);
	if (outcome->labels_judged)
		return error__cure(
			err,
			"Their labels are: %s\n'report --by label:KEY' lists a label's values.",
			outcome->labels.count ? strings__join(&outcome->labels, &names) : "none");
	return error__cure(err,
			   "They are from: %s\n'report --by process' or '--by cgroup' lists them.",
			   strings__join(&outcome->comms, &names));
}

int outcome__explain(const struct replay_outcome *outcome, const struct selection *selection,
		     struct error *err)
{
	struct error loss;

	if (!outcome->nr_selected)
		return explain_no_samples(outcome, selection, err);
	if (!outcome->nr_in_range) {
		explain_loss(outcome, selection, &loss);
		selection__notice(selection, "%s; the counts are those that later samples carried",
				  loss.cause);
	}
	return 0;
}

void outcome__release(struct replay_outcome *outcome)
{
	strings__release(&outcome->comms);
	strings__release(&outcome->labels);
}

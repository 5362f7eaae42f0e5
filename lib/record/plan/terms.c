// SPDX-License-Identifier: GPL-2.0-only
#include "record/plan/terms.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "record/spec/values.h"

struct common_term {
	const char *name;
	/* NULL for a term of perf's that has no counterpart here. */
	int (*set)(struct request *request, const char *value, struct error *err);
};

static int set_rate(struct request *request, const char *value, bool frequency, struct error *err)
{
	uint64_t rate;

	if (units__parse_number(value, 1, frequency ? INT_MAX : INT64_MAX, &rate, err))
		return -EINVAL;
	request->attr.freq = frequency;
	request->attr.sample_period = rate;
	return 0;
}

static int set_period(struct request *request, const char *value, struct error *err)
{
	return set_rate(request, value, false, err);
}

static int set_frequency(struct request *request, const char *value, struct error *err)
{
	return set_rate(request, value, true, err);
}

static int set_name(struct request *request, const char *value, struct error *err)
{
	for (const char *c = value; *c; c++)
		if (!isascii(*c) || !isprint(*c))
			return error__usage(err, "a name is printable ASCII");
	snprintf(request->stem, sizeof(request->stem), "%s", value);
	request->named = true;
	return 0;
}

static int set_call_graph(struct request *request, const char *value, struct error *err)
{
	return values__call_graph(value, &request->call_graph, &request->stack_size,
				  &request->max_stack, err);
}

static int set_stack_size(struct request *request, const char *value, struct error *err)
{
	return values__stack_size(value, &request->stack_size, err);
}

static int set_max_stack(struct request *request, const char *value, struct error *err)
{
	uint64_t frames;

	if (units__parse_number(value, 1, UINT16_MAX, &frames, err))
		return -EINVAL;
	request->max_stack = frames;
	if (request->call_graph == CALL_GRAPH_NONE)
		request->call_graph = CALL_GRAPH_FP;
	return 0;
}

static int set_branch_type(struct request *request, const char *value, struct error *err)
{
	request->branch_filter = 0;
	if (!strcasecmp(value, "no"))
		return 0;
	return values__branch_filter(value, &request->branch_filter, err);
}

static int check_time(struct request *request, const char *value, struct error *err)
{
	(void)request;
	return strcmp(value, "1") != 0 ? error__usage(err, "every sample here has its time") : 0;
}

static const struct common_term common_terms[] = {
	{ "period", set_period },
	{ "freq", set_frequency },
	{ "name", set_name },
	{ "call-graph", set_call_graph },
	{ "stack-size", set_stack_size },
	{ "max-stack", set_max_stack },
	{ "branch_type", set_branch_type },
	{ "time", check_time },
	{ "inherit", NULL },
	{ "no-inherit", NULL },
	{ "overwrite", NULL },
	{ "no-overwrite", NULL },
	{ "nr", NULL },
	{ "percore", NULL },
	{ "aux-output", NULL },
	{ "aux-sample-size", NULL },
	{ "metric-id", NULL },
};

/* Each of these terms is one whole word of the attr. */
static const char *const words[] = { "config", "config1", "config2", "config3" };

static const struct common_term *find_common(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(common_terms); i++)
		if (!strcasecmp(common_terms[i].name, name))
			return &common_terms[i];
	return NULL;
}

static int find_format(const struct pmu *pmu, const char *name, struct pmu_format *format)
{
	if (!pmu)
		return -ENOENT;
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (!strcasecmp(words[i], name)) {
			*format = (struct pmu_format){ .word = i, .bits = UINT64_MAX };
			return 0;
		}
	}
	return pmu__format(pmu, name, format);
}

bool terms__has(const struct pmu *pmu, const char *name)
{
	return find_common(name) || find_format(pmu, name, &(struct pmu_format){ 0 }) != -ENOENT;
}

void terms__offer(const struct pmu *pmu, struct nearest *nearest)
{
	for (size_t i = 0; i < ARRAY_SIZE(common_terms); i++)
		if (common_terms[i].set)
			nearest__offer(nearest, common_terms[i].name);
	if (!pmu)
		return;
	listing__for_each(name, &pmu->terms)
		nearest__offer(nearest, name);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		nearest__offer(nearest, words[i]);
}

static int refuse_unknown(const struct pmu *pmu, const char *name, struct error *err)
{
	struct nearest nearest = { .typed = name };
	autobuf struct buf own = { 0 };

	error__usage(err, "unknown term '%s'", name);
	terms__offer(pmu, &nearest);
	if (nearest.best[0])
		return error__cure(err, "Did you mean '%s'?", nearest.best);
	for (int i = 0; pmu && i < pmu->terms.count; i++)
		buf__printf(&own, "%s, ", pmu->terms.entries[i]->d_name);
	return error__cure(err, "This event takes %speriod, freq, name, call-graph and stack-size.",
			   own.size && !own.failed ? (char *)own.data : "");
}

static int put_bits(const struct pmu_format *format, const char *text, struct perf_event_attr *attr,
		    struct error *err)
{
	__u64 *const fields[] = { &attr->config, &attr->config1, &attr->config2 };
	uint64_t value;

	if (units__parse_number(text, 0, UINT64_MAX, &value, err))
		return -EINVAL;
	if (value > pmu_format__max(format))
		return error__usage(err, "%s is above the largest value, 0x%" PRIx64, text,
				    pmu_format__max(format));
	if (format->word >= ARRAY_SIZE(fields))
		return value ? error__usage(err, "config%u is not supported", format->word) : 0;
	*fields[format->word] = pmu_format__put(format, *fields[format->word], value);
	return 0;
}

static int apply_common(const struct common_term *common, const char *value,
			struct request *request, struct error *err)
{
	if (!common->set) {
		error__usage(err, "perf's term '%s' is not supported", common->name);
		return error__cure(err,
				   "Leave it out. -i and --overwrite hold for a whole session.");
	}
	if (!value && common->set != check_time)
		return error__usage(err, "the term '%s' needs a value", common->name);
	return common->set(request, value ?: "1", err) ? error__prefix(err, "%s", common->name) : 0;
}

int terms__apply(const struct pmu *pmu, const struct spec_term *term, struct request *request,
		 struct error *err)
{
	const struct common_term *common = find_common(term->name);
	struct pmu_format format;
	int ret;

	if (common)
		return apply_common(common, term->value, request, err);
	ret = find_format(pmu, term->name, &format);
	if (ret == -ENOENT)
		return refuse_unknown(pmu, term->name, err);
	if (ret) {
		error__set(err, EINVAL, "cannot understand %s/format/%s", pmu->directory,
			   term->name);
		return error__cure(err,
				   "Give the bits yourself, with config=, config1= or config2=.");
	}
	if (put_bits(&format, term->value ?: "1", &request->attr, err))
		return error__prefix(err, "%s", term->name);
	return 0;
}

static bool is_given(const struct spec_event *given, const char *name)
{
	for (size_t i = 0; i < given->nr_terms; i++)
		if (!strcasecmp(given->terms[i].name, name))
			return true;
	return false;
}

int terms__apply_definition(const struct pmu *pmu, const char *definition,
			    const struct spec_event *given, struct request *request,
			    struct error *err)
{
	autospec struct spec spec;
	int ret = spec__parse_terms(&spec, definition, err);

	for (size_t i = 0; !ret && i < spec.groups->events->nr_terms; i++) {
		const struct spec_term *term = &spec.groups->events->terms[i];

		if (!term->value || strcmp(term->value, "?") != 0) {
			ret = terms__apply(pmu, term, request, err);
		} else if (!is_given(given, term->name)) {
			error__usage(err, "the event needs a value for its term '%s'", term->name);
			return error__cure(err, "Add %s=NUMBER between the slashes.", term->name);
		}
	}
	if (!ret)
		return 0;
	error__prefix(err, "the event is defined as '%.200s'", definition);
	return error__cure(err, "Write out its terms instead of its name.");
}

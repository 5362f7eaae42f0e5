// SPDX-License-Identifier: GPL-2.0-only
/* libpfm4 has its own perf_event.h, which clashes with the kernel's: keep that one out of here. */
#include "system/host/pfm.h"

#include <ctype.h>
#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>

#include "base/cleanup.h"

#define CALL(name) __typeof__(name) *name
#define BIND(pfm, name) ((pfm)->name = dlsym((pfm)->library, #name))

struct pfm {
	void *library;
	CALL(pfm_initialize);
	CALL(pfm_terminate);
	CALL(pfm_strerror);
	CALL(pfm_get_os_event_encoding);
	CALL(pfm_get_pmu_info);
	CALL(pfm_get_event_next);
	CALL(pfm_get_event_info);
	CALL(pfm_get_event_attr_info);
};

struct pfm *pfm__open(void)
{
	autofree struct pfm *v = calloc(1, sizeof(*v));

	if (!v || !(v->library = dlopen("libpfm.so.4", RTLD_NOW)))
		return NULL;
	if (BIND(v, pfm_initialize) && BIND(v, pfm_terminate) && BIND(v, pfm_strerror) &&
	    BIND(v, pfm_get_os_event_encoding) && BIND(v, pfm_get_pmu_info) &&
	    BIND(v, pfm_get_event_next) && BIND(v, pfm_get_event_info) &&
	    BIND(v, pfm_get_event_attr_info) && v->pfm_initialize() == PFM_SUCCESS)
		return TAKE_PTR(v);
	dlclose(v->library);
	return NULL;
}

void pfm__close(struct pfm *pfm)
{
	if (!pfm)
		return;
	pfm->pfm_terminate();
	dlclose(pfm->library);
	free(pfm);
}

int pfm__encode(const struct pfm *pfm, const char *name, struct pfm_encoding *event,
		const char **reason)
{
	struct perf_event_attr attr = { .size = sizeof(attr) };
	pfm_perf_encode_arg_t arg = { .attr = &attr, .size = sizeof(arg) };
	int ret = pfm->pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3 | PFM_PLMH,
						 PFM_OS_PERF_EVENT, &arg);

	/* libpfm4 knows tracepoints too, but a file needs more of them than it gives. */
	if (ret == PFM_ERR_NOTFOUND || attr.type == PERF_TYPE_TRACEPOINT)
		return -ENOENT;
	if (ret != PFM_SUCCESS) {
		*reason = pfm->pfm_strerror(ret);
		return -EINVAL;
	}
	*event = (struct pfm_encoding){ .type = attr.type,
					.config = { attr.config, attr.config1, attr.config2 },
					.exclude_user = attr.exclude_user,
					.exclude_kernel = attr.exclude_kernel };
	return 0;
}

static char *join_name(char *out, size_t size, const char *event, const char *umask)
{
	snprintf(out, size, "%s%s%s", event, *umask ? "." : "", umask);
	for (char *c = out; *c; c++)
		*c = tolower((unsigned char)*c);
	return out;
}

static int walk_event(const struct pfm *pfm, int index, pfm_fn *visit, void *context)
{
	pfm_event_info_t event = { .size = sizeof(event) };
	bool has_umasks = false;
	char name[256];
	int ret = 0;

	if (pfm->pfm_get_event_info(index, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS)
		return 0;
	for (int i = 0; i < event.nattrs && !ret; i++) {
		pfm_event_attr_info_t umask = { .size = sizeof(umask) };

		if (pfm->pfm_get_event_attr_info(index, i, PFM_OS_PERF_EVENT, &umask) ||
		    umask.type != PFM_ATTR_UMASK)
			continue;
		has_umasks = true;
		ret = visit(context, join_name(name, sizeof(name), event.name, umask.name),
			    umask.desc);
	}
	if (has_umasks)
		return ret;
	return visit(context, join_name(name, sizeof(name), event.name, ""), event.desc);
}

int pfm__walk(const struct pfm *pfm, pfm_fn *visit, void *context)
{
	int ret = 0;

	for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
		pfm_pmu_info_t pmu = { .size = sizeof(pmu) };

		if (pfm->pfm_get_pmu_info(id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
		    pmu.type != PFM_PMU_TYPE_CORE)
			continue;
		for (int i = pmu.first_event; i >= 0 && !ret; i = pfm->pfm_get_event_next(i))
			ret = walk_event(pfm, i, visit, context);
	}
	return ret;
}

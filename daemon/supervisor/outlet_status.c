// SPDX-License-Identifier: GPL-2.0-only
#include "supervisor/outlet_status.h"

#include <string.h>

#include "supervisor/upload_status.h"

void outlet_status__path(char path[PATH_MAX], const char *state_dir, enum outlet_kind kind)
{
	snprintf(path, PATH_MAX, "%s/" UPLOAD_DIR "/%s.json", state_dir, outlet_names[kind]);
}

static json_t *describe(const struct supervisor *sup, const struct outlet_config *config)
{
	static const char *const counts[] = { "backlog_minutes", "sent_minutes", "sent_bytes",
					      "dropped_minutes" };
	autojson json_t *report = NULL;
	char path[PATH_MAX];
	json_t *status;

	outlet_status__path(path, sup->state_dir, config->kind);
	report = upload_status__read_report(path);
	status = upload_status__state(sup, report,
				      !strcmp(json__string(report, "url"), config->url_text),
				      json__count(report, "backlog_minutes"));
	json_object_set_new(status, "url", json_string(config->url_text));
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		json_object_set_new(status, counts[i],
				    json_integer((json_int_t)json__count(report, counts[i])));
	json_object_set_new(status, "dropped_because",
			    *json__string(report, "dropped_because") ?
				    json__text(json__string(report, "dropped_because")) :
				    json_null());
	return status;
}

void outlet_status__add(json_t *daemon, const struct supervisor *sup)
{
	for (enum outlet_kind kind = 0; kind < NR_OUTLETS; kind++) {
		struct outlet_config config;
		struct error already_checked;

		config_outlet__parse(&config, kind, &sup->config->outlets[kind], sup->config_path,
				     &already_checked);
		if (config.on)
			json_object_set_new(daemon, outlet_names[kind], describe(sup, &config));
	}
}

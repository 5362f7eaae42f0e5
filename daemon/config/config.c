// SPDX-License-Identifier: GPL-2.0-only
/* The config: [daemon] and [session-NAME], and the companions' sections, checked. */
#include "config/config.h"

#include <string.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/units.h"
#include "record/recorder/worker.h"
#include "record/spec/words.h"

#define SESSION_PREFIX "session-"
#define DEFAULT_TOTAL_SIZE (UINT64_C(10) << 30)
#define DEFAULT_FLOOR_PERCENT 5

/* perf's own sections, as its daemon shares ~/.perfconfig with them. */
static const char *const foreign_sections[] = {
	"alias",   "annotate", "auxtrace",  "buildid",	"buildid-cache", "call-graph",
	"colors",  "convert",  "core",	    "diff",	"ftrace",	 "gtk",
	"help",	   "hist",     "intel-bts", "intel-pt", "kmem",		 "llvm",
	"man",	   "pager",    "record",    "report",	"samples",	 "script",
	"scripts", "stat",     "top",	    "trace",	"tui",		 "ui",
};

static int set_base(void *context, const struct conf_entry *entry, struct error *err)
{
	struct config *config = context;

	if (entry->value[0] != '/')
		return error__set(err, EINVAL, "'%s' is not an absolute path", entry->value);
	config->base = strdup(entry->value);
	config->base_line = entry->line;
	return config->base ? 0 : error__oom(err);
}

static void ignore_limit(struct config *config, const char *key, const char *limit,
			 unsigned int line)
{
	struct buf *ignored = &config->ignored_limits;

	buf__printf(ignored, "%s%s%s%s in line %u of the config", ignored->size ? ", " : "", key,
		    *key ? " = " : "", limit, line);
}

static int set_limit(struct config *config, const struct conf_entry *entry, uint64_t *limit,
		     struct error *err)
{
	if (units__parse_size(entry->value, limit, err))
		return -err->code;
	if (units__check_limit(entry->value, false, err)) {
		*limit = 0;
		ignore_limit(config, entry->key, entry->value, entry->line);
	}
	return 0;
}

static int set_total_size(void *context, const struct conf_entry *entry, struct error *err)
{
	struct config *config = context;

	return set_limit(config, entry, &config->total_size, err);
}

static int set_free_floor(void *context, const struct conf_entry *entry, struct error *err)
{
	struct config *config = context;
	char *end;

	config->floor_percent = 0;
	if (!strchr(entry->value, '%'))
		return set_limit(config, entry, &config->floor_bytes, err);
	config->floor_percent = strtod(entry->value, &end);
	if (end == entry->value || strcmp(end + strspn(end, " \t"), "%") != 0 ||
	    !(config->floor_percent >= 0 && config->floor_percent <= 100))
		return error__set(err, EINVAL, "'%s' is not a share from 0%% to 100%%",
				  entry->value);
	return 0;
}

static int set_sync_interval(void *context, const struct conf_entry *entry, struct error *err)
{
	struct config *config = context;

	if (units__parse_span(entry->value, &config->sync_interval, err))
		return -err->code;
	if (config->sync_interval < 10 * MSEC || config->sync_interval > 86400 * SEC)
		return error__set(err, EINVAL, "'%s' is not between 10ms and 1 day", entry->value);
	return 0;
}

static const struct conf_key daemon_keys[] = {
	{ "base", .parse = set_base },
	{ "total-size", .parse = set_total_size },
	{ "free-floor", .parse = set_free_floor },
	{ "sync-interval", .parse = set_sync_interval },
	{ 0 },
};

static int take_label(struct config *config, const struct conf_entry *entry, struct error *err)
{
	autobuf struct buf text = { 0 };

	/* The value has lost its quotes already, and keeps any that it still has. */
	buf__printf(&text, "%s='%s'", entry->spelling, entry->value);
	if (text.failed)
		return error__oom(err);
	return labels__give(&config->labels, (char *)text.data, err);
}

static int refuse_unsafe(const struct options *options, bool has_command, struct error *err)
{
	if (options->output) {
		error__usage(err, "the daemon does not take -o (--output)");
		return error__cure(err, "It writes to its state directory; 'record' takes -o.");
	}
	if (options->command && !has_command) {
		error__usage(err, "the daemon runs no command, such as '%s'", options->command[0]);
		return error__cure(err, "Use --duration, or 'perfrecd-ctl start -- CMD'.");
	}
	if (options->dry_run)
		return error__usage(err, "the daemon does not take --dry-run");
	if (options->name)
		return error__usage(err, "--name cannot rename a session that has its name");
	return 0;
}

int config__parse_options(struct options **out, const json_t *words, const json_t *command,
			  struct error *err)
{
	autofree char **argv =
		calloc(json_array_size(words) + json_array_size(command) + 2, sizeof(*argv));
	CLEANUP(options__free) struct options *options = NULL;
	const json_t *word;
	int argc = 0;
	size_t i;

	if (!argv)
		return error__oom(err);
	json_array_foreach(words, i, word)
		argv[argc++] = (char *)json_string_value(word);
	if (json_array_size(command))
		argv[argc++] = "--";
	json_array_foreach(command, i, word)
		argv[argc++] = (char *)json_string_value(word);
	if (options__parse_stored(&options, argc, argv, err) ||
	    refuse_unsafe(options, json_array_size(command), err))
		return -err->code;
	*out = TAKE_PTR(options);
	return 0;
}

static int add_session(struct config *config, const char *name, unsigned int line,
		       struct error *err)
{
	const struct config_session *twin = config__find(config, name);
	struct config_session *session;

	if (names__check_session(name, err))
		return -err->code;
	if (twin)
		return conf_section__set_twice(name, twin->line, err);
	if (config->nr_sessions == MAX_RUNNING_SESSIONS)
		return error__set(err, E2BIG, "more than %d sessions", MAX_RUNNING_SESSIONS);
	session = ARRAY_APPEND(config->sessions, config->nr_sessions);
	if (!session)
		return error__oom(err);
	snprintf(session->name, sizeof(session->name), "%s", name);
	session->line = line;
	return 0;
}

static int take_session_key(struct config *config, const struct conf_entry *entry,
			    struct error *err)
{
	struct config_session *session = &config->sessions[config->nr_sessions - 1];
	CLEANUP(options__free) struct options *options = NULL;
	size_t nr_words;
	char **words;

	if (strcmp(entry->key, "run") != 0) {
		error__set(err, EINVAL, "unknown key '%s' in [%s]", entry->key, entry->section);
		return error__cure(err, "A session has one key: run = OPTIONS.");
	}
	if (session->words)
		return conf_section__set_twice("run", session->line, err);
	if (words__split(entry->value, &words, &nr_words, err))
		return -err->code;
	session->words = json__texts(words, nr_words);
	session->line = entry->line;
	words__free(words);
	if (!session->words)
		return error__oom(err);
	if (config__parse_options(&options, session->words, NULL, err))
		return -err->code;
	if (options->ignored_limits.size)
		ignore_limit(config, "", (char *)options->ignored_limits.data, entry->line);
	return 0;
}

/* These would change what perf daemon records, so to skip them would be to record otherwise. */
static bool steers_perf_record(const struct conf_entry *entry)
{
	return !strcasecmp(entry->section, "record") ||
	       (!strcasecmp(entry->section, "call-graph") &&
		(!strcmp(entry->key, "record-mode") || !strcmp(entry->key, "dump-size")));
}

static int take_foreign(const struct conf_entry *entry, struct error *err)
{
	if (entry->key && steers_perf_record(entry)) {
		error__set(err, EINVAL, "%s.%s is not supported", entry->section, entry->key);
		return error__cure(err, "Put the option in each session's run line.");
	}
	for (size_t i = 0; i < ARRAY_SIZE(foreign_sections); i++)
		if (!strcasecmp(entry->section, foreign_sections[i]))
			return 0;
	error__set(err, EINVAL, "unknown section [%s]", entry->section);
	return error__cure(
		err, "The sections are [daemon], [session-NAME], [labels], [metrics], [upload], "
		     "[clickhouse] and [pyroscope].");
}

static int take_entry(void *context, const struct conf_entry *entry, struct error *err)
{
	int kind = companion_config__find(entry->section);
	struct config *config = context;

	if (kind >= 0)
		return companion_config__take(&config->companions, kind, entry, err);
	/* As in perf's config, this heading may come more than once. */
	if (!strcasecmp(entry->section, "daemon"))
		return entry->key ? conf_section__take(&config->daemon, daemon_keys, config, entry,
						       err) :
				    0;
	if (!strcasecmp(entry->section, "labels"))
		return entry->key ? take_label(config, entry, err) : 0;
	if (strncasecmp(entry->section, SESSION_PREFIX, strlen(SESSION_PREFIX)) != 0)
		return take_foreign(entry, err);
	if (!entry->key)
		return add_session(config, entry->section + strlen(SESSION_PREFIX), entry->line,
				   err);
	return take_session_key(config, entry, err);
}

static int load(struct config **out, const char *path, const char *text, size_t size,
		struct error *err)
{
	CLEANUP(config__free) struct config *config = calloc(1, sizeof(*config));

	if (!config)
		return error__oom(err);
	config->total_size = DEFAULT_TOTAL_SIZE;
	config->floor_percent = DEFAULT_FLOOR_PERCENT;
	config->sync_interval = WORKER_DEFAULT_SYNC_SECONDS * SEC;
	companion_config__init(&config->companions);
	if (text ? conf_file__parse(NULL, path, text, size, take_entry, config, err) :
		   conf_file__read(path, take_entry, config, err))
		return -err->code;

	for (size_t i = 0; i < config->nr_sessions; i++) {
		if (config->sessions[i].words)
			continue;
		error__set(err, EINVAL, "[" SESSION_PREFIX "%s] has no 'run = OPTIONS'",
			   config->sessions[i].name);
		return conf_file__blame(err, path, config->sessions[i].line);
	}
	if (companion_config__finish(&config->companions, path, err))
		return -err->code;
	*out = TAKE_PTR(config);
	return 0;
}

int config__load(struct config **config, const char *path, struct error *err)
{
	return load(config, path, NULL, 0, err);
}

int config__parse(struct config **config, const char *text, size_t size, struct error *err)
{
	return load(config, "config", text, size, err);
}

void config__free(struct config *config)
{
	if (!config)
		return;
	for (size_t i = 0; i < config->nr_sessions; i++)
		json_decref(config->sessions[i].words);
	buf__release(&config->labels);
	buf__release(&config->ignored_limits);
	free(config->sessions);
	free(config->base);
	free(config);
}

const struct config_session *config__find(const struct config *config, const char *name)
{
	for (size_t i = 0; i < config->nr_sessions; i++)
		if (!strcmp(config->sessions[i].name, name))
			return &config->sessions[i];
	return NULL;
}

json_t *config__warning(const struct buf *ignored_limits)
{
	if (!ignored_limits->size)
		return NULL;
	return json_sprintf("a limit with no clear unit deletes nothing: %s. " UNITS_CURE,
			    (char *)ignored_limits->data);
}

json_t *config__to_json(const struct config *config)
{
	json_t *sessions = json_array();

	for (size_t i = 0; i < config->nr_sessions; i++)
		json_array_append_new(sessions,
				      json_pack("{ss sO}", "name", config->sessions[i].name,
						"options", config->sessions[i].words));
	return json_pack("{so? sI sI sf sf so}", "base", json__text(config->base), "total_size",
			 (json_int_t)config->total_size, "free_floor_bytes",
			 (json_int_t)config->floor_bytes, "free_floor_percent",
			 config->floor_percent, "sync_interval_seconds",
			 (double)config->sync_interval / SEC, "sessions", sessions);
}

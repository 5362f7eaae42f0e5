// SPDX-License-Identifier: GPL-2.0-only
#include "system/host/unit.h"

#include <fnmatch.h>
#include <string.h>

#include "base/cleanup.h"

enum manager {
	SYSTEM_MANAGER,
	USER_MANAGER,
	OTHER_MANAGER, /* a container's, or a program's that has been delegated a cgroup */
};

struct unit_search {
	const char *root;
	char name[NAME_MAX + 1];
	char found[OTHER_MANAGER + 1][PATH_MAX]; /* the first path under each kind of manager */
	unsigned int nr_of_users;
};

/* A manager nests nothing but slices above its units. */
static enum manager manager_of(const char *path)
{
	enum manager manager = SYSTEM_MANAGER;
	char copy[PATH_MAX], *rest = copy;

	snprintf(copy, sizeof(copy), "%s", path + 1);
	for (const char *name = strsep(&rest, "/"); rest; name = strsep(&rest, "/")) {
		if (manager == SYSTEM_MANAGER && !fnmatch("user@*.service", name, 0))
			manager = USER_MANAGER;
		else if (fnmatch("*.slice", name, 0))
			return OTHER_MANAGER;
	}
	return manager;
}

static int match_unit(void *context, uint64_t id, const char *path)
{
	const char *name = strrchr(path, '/') + 1;
	struct unit_search *search = context;
	enum manager manager;

	(void)id;
	/* systemd puts "_" before a name that could be a controller's file, as cpu.service. */
	if (strcmp(name + (*name == '_'), search->name) != 0)
		return 0;
	manager = manager_of(path);
	search->nr_of_users += manager == USER_MANAGER;
	if (!search->found[manager][0])
		snprintf(search->found[manager], PATH_MAX, "%s", path);
	return manager == SYSTEM_MANAGER;
}

static bool is_installed(const struct unit_search *search)
{
	static const char *const prefixes[] = { "/etc", "/run", "/usr/local/lib", "/usr/lib",
						"/lib" };
	const char *name = search->name, *at = strchr(name, '@');
	char path[PATH_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		snprintf(path, sizeof(path), "%s%s/systemd/system/%s", search->root, prefixes[i],
			 name);
		if (!access(path, F_OK))
			return true;
		if (!at)
			continue;
		/* An instance comes from a template. */
		snprintf(path, sizeof(path), "%s%s/systemd/system/%.*s@%s", search->root,
			 prefixes[i], (int)(at - name), name, strrchr(name, '.'));
		if (!access(path, F_OK))
			return true;
	}
	return false;
}

static bool find_in(const char *mount, struct unit_search *search, struct unit_place *place)
{
	const char *path = search->found[SYSTEM_MANAGER];

	search->nr_of_users = 0;
	search->found[USER_MANAGER][0] = '\0';
	cgroup__walk(mount, match_unit, search);
	place->of_user = !*path && search->nr_of_users == 1 && !is_installed(search);
	if (place->of_user)
		path = search->found[USER_MANAGER];
	return *path && snprintf(place->directory, PATH_MAX, "%s%s", mount, path) < PATH_MAX;
}

static bool has_unit_type(const char *unit)
{
	return !fnmatch("*.@(service|scope|slice|socket|mount|swap)", unit, FNM_EXTMATCH);
}

static int not_running(const struct unit_search *search, const char *mount, struct error *err)
{
	const char *other = search->found[search->nr_of_users ? USER_MANAGER : OTHER_MANAGER];

	error__set(err, ENOENT, "the unit '%s' has no cgroup under %s", search->name, mount);
	if (!*other)
		return error__cure(err, "Check its name, and that it is running: systemctl status");
	return error__cure(err,
			   "Start it first. The one of that name at %s is %s: to record that, "
			   "give its path to --cgroup.",
			   other, search->nr_of_users ? "a user's" : "a container's");
}

int unit__locate(const char *root, const char *unit, struct unit_place *place, struct error *err)
{
	struct unit_search search = { .root = root };
	struct cgroup_mounts mounts;
	const char *for_events;
	int ret = cgroup__mounts(root, &mounts, err);

	if (ret)
		return ret;
	snprintf(search.name, sizeof(search.name), "%s%s", unit,
		 has_unit_type(unit) ? "" : ".service");
	for_events = mounts.perf_event[0] ? mounts.perf_event : mounts.unified;

	/* With v1, units are in systemd's own hierarchy, and on a hybrid host in v2's too. */
	if (mounts.unified[0] && find_in(mounts.unified, &search, place)) {
		place->takes_events = for_events == mounts.unified;
		return 0;
	}
	if (mounts.systemd[0]) {
		place->takes_events = !strcmp(mounts.systemd, for_events);
		return find_in(mounts.systemd, &search, place) ?
			       0 :
			       not_running(&search, mounts.systemd, err);
	}
	place->takes_events = true;
	if (mounts.perf_event[0] && find_in(mounts.perf_event, &search, place))
		return 0;
	return not_running(&search, for_events, err);
}

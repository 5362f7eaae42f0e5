// SPDX-License-Identifier: GPL-2.0-only
/* Modules, units and families of processes, as a written-out /proc and /sys show them. */
#include <string.h>

#include "base/cleanup.h"
#include "system/host/kernel.h"
#include "system/host/unit.h"
#include "workshop.h"

#define V2 "none /unified cgroup2 rw 0 0\n"
#define V1 "none /perf cgroup rw,perf_event 0 0\nnone /systemd cgroup rw,xattr,name=systemd 0 0\n"

static void assert_text(const struct module_text *module, const char *name, uint64_t start,
			uint64_t end)
{
	assert_string_equal(module->name, name);
	assert_int_equal(module->start, start);
	assert_int_equal(module->end, end);
}

static void a_module_ends_where_its_code_does(void **state)
{
	automodules struct modules modules = { 0 };

	(void)state;
	workshop__run("mkdir -p proc");
	/* Each size is far more than the code's, and so reaches over all that follows. */
	workshop__write("proc/modules", "nf 999424 0 - Live 0xc0101000\n"
					"xfs 999424 0 - Live 0xc0100000 (E)\n"
					"hidden 4096 0 - Live 0x0000000000000000\n"
					"kvm 999424 1 kvm_amd, Live 0xc0140000\n");
	workshop__write("proc/kallsyms", "81000000 T _text\n"
					 "c0100000 t xfs_first\t[xfs]\n"
					 "c0100f00 t xfs_last\t[xfs]\n"
					 "c0108000 t nf_last\t[nf]\n"
					 "c0130000 d nf_table\t[nf]\n"
					 "c0141000 T kvm_last\t[kvm]\n"
					 "c0142040 t bpf_prog_1\t[bpf]\n");
	assert_int_equal(modules__refresh(".", &modules), 0);
	assert_int_equal(modules.nr, 3);
	assert_text(&modules.items[0], "xfs", 0xc0100000, 0xc0101000);
	assert_text(&modules.items[1], "nf", 0xc0101000, 0xc010a000);
	assert_text(&modules.items[2], "kvm", 0xc0140000, 0xc0142040);

	/* kallsyms is read again only when the modules have changed. */
	workshop__run("rm proc/kallsyms");
	assert_int_equal(modules__refresh(".", &modules), 0);
	assert_int_equal(modules.items[1].end, 0xc010a000);
	workshop__write("proc/modules", "nf 4096 0 - Live 0xc0101000\n");
	assert_int_equal(modules__refresh(".", &modules), 0);
	assert_int_equal(modules.nr, 1);
	assert_text(&modules.items[0], "nf", 0xc0101000, 0xc0102000);
}

static void a_unit_is_the_systems_own(void **state)
{
	static const struct {
		const char *mounts, *tree, *unit, *directory, *cure;
		bool takes_events, of_user;
	} cases[] = {
#define CONTAINER "unified/machine.slice/libpod-1.scope/system.slice/web.service "
#define USERS(uid) \
	"unified/user.slice/user-" uid ".slice/user@" uid ".service/app.slice/web.service "
		{ V2, CONTAINER, "web", .cure = "a container's" },
		{ V2, "unified/lxc.payload.a/system.slice/web.service", "web",
		  .cure = "container" },
		{ V2, "unified/docker/web.service unified/a.slice/a-b.slice/web.service", "web",
		  "./unified/a.slice/a-b.slice/web.service", .takes_events = true },
		{ V2, "unified/system.slice/_cpu.service", "cpu",
		  "./unified/system.slice/_cpu.service", .takes_events = true },
		{ V2, CONTAINER USERS("7"), "web",
		  "./unified/user.slice/user-7.slice/user@7.service/app.slice/web.service",
		  .takes_events = true, .of_user = true },
		{ V2, USERS("7") "lib/systemd/system/web.service", "web", .cure = "a user's" },
		{ V2, USERS("7") USERS("8"), "web", .cure = "a user's" },
		{ V1, "perf systemd/system.slice/web.service", "web.service",
		  .directory = "./systemd/system.slice/web.service" },
		{ V1, "perf/system.slice systemd/system.slice", "system.slice",
		  .directory = "./systemd/system.slice" },
		{ V1, "perf/system.slice/web.service systemd", "web", .cure = "systemctl status" },
		{ V2 V1, "perf systemd/system.slice/web.service unified/system.slice/web.service",
		  "web", .directory = "./unified/system.slice/web.service" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct unit_place place;
		struct error err;
		int ret;

		workshop__run("rm -rf unified perf systemd lib && mkdir -p proc/self %s",
			      cases[i].tree);
		workshop__write("proc/self/mounts", cases[i].mounts);
		ret = unit__locate(".", cases[i].unit, &place, &err);
		if (cases[i].cure) {
			assert_int_equal(ret, -ENOENT);
			assert_non_null(strstr(err.cure, cases[i].cure));
			continue;
		}
		assert_int_equal(ret, 0);
		assert_string_equal(place.directory, cases[i].directory);
		assert_int_equal(place.takes_events, cases[i].takes_events);
		assert_int_equal(place.of_user, cases[i].of_user);
	}
}

/* No real pid is this high, so none of these is the test's own. */
#define PID(n) (5000000 + (n))

static void add_process(int pid, int parent, char state)
{
	workshop__run("mkdir -p proc/%d/task/%d && printf 'Name:\\tx\\nState:\\t%c\\nTgid:\\t%d\\n"
		      "PPid:\\t%d\\nUid:\\t0\\n' >proc/%d/status",
		      PID(pid), PID(pid), state, PID(pid), PID(parent), PID(pid));
}

static void descendants_come_once_and_parents_first(void **state)
{
	static const pid_t heads[] = { PID(10), PID(11), PID(99) };
	static const pid_t expected[] = { PID(30), PID(12), PID(5) };
	autopids struct pid_list list = { 0 };

	(void)state;
	add_process(10, 1, 'S');
	add_process(11, 10, 'S');
	add_process(12, 11, 'R');
	add_process(13, 10, 'Z');
	add_process(20, 1, 'S');
	add_process(30, 10, 'S');
	add_process(5, 30, 'S');
	assert_int_equal(proc__descendants(".", heads, ARRAY_SIZE(heads), &list), 0);
	assert_int_equal(list.nr, ARRAY_SIZE(expected));
	assert_memory_equal(list.pids, expected, sizeof(expected));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_module_ends_where_its_code_does),
		cmocka_unit_test(a_unit_is_the_systems_own),
		cmocka_unit_test(descendants_come_once_and_parents_first),
	};

	return cmocka_run_group_tests(tests, workshop__enter, workshop__leave);
}

// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/query/machine.h"

struct machine_cgroup {
	UT_hash_handle hh;
	uint64_t id;
	const char *path;
};

static const struct extent_type region_type = { .size = sizeof(struct region) };

static void regions__put(struct regions *regions)
{
	if (regions && !--regions->users) {
		extents__clear(&regions->set, &region_type);
		free(regions);
	}
}

const struct region *regions__find(const struct regions *regions, uint64_t address)
{
	return regions ? extents__find(&regions->set, address) : NULL;
}

/* A new mapping replaces whatever part of older ones it covers. */
static int regions__insert(struct regions **held, struct region new, uint64_t version)
{
	if (!*held || (*held)->users > 1) {
		struct regions *own = calloc(1, sizeof(*own));

		if (!own)
			return -ENOMEM;
		own->users = 1;
		if (*held)
			own->set = extents__share(&(*held)->set);
		regions__put(TAKE(*held, own));
	}
	(*held)->version = version;
	return extents__insert(&(*held)->set, &region_type, &new);
}

/* Makes a task as good as new, since tids are reused. */
static int reset_task(struct machine *machine, struct task *task)
{
	char text[16];

	snprintf(text, sizeof(text), ":%d", task->tid);
	regions__put(TAKE_PTR(task->regions));
	free(TAKE_PTR(task->counters));
	task->nr_counters = 0;
	task->named = false;
	task->program = NULL;
	task->comm = interner__text(machine->texts, text);
	if (!task->comm)
		return -ENOMEM;
	task->id = task->comm + 1;
	task->comm = task->tid ? task->comm : "swapper";
	return 0;
}

static struct task *get_task(struct machine *machine, int32_t tid)
{
	struct task *task;

	HASH_FIND(hh, machine->tasks, &tid, sizeof(tid), task);
	if (task)
		return task;
	task = calloc(1, sizeof(*task));
	if (!task)
		return NULL;
	task->pid = task->tid = tid;
	task->leader = task;
	HASH_ADD(hh, machine->tasks, tid, sizeof(tid), task);
	return reset_task(machine, task) ? NULL : task;
}

struct task *machine__task(struct machine *machine, int32_t pid, int32_t tid)
{
	struct task *task = machine->last_task;

	if (!task || task->tid != tid)
		task = machine->last_task = get_task(machine, tid);
	if (task && task->pid != pid && pid != -1) {
		struct task *leader = get_task(machine, pid);

		if (!leader)
			return NULL;
		task->pid = pid;
		task->leader = leader;
	}
	return task;
}

static int apply_fork(struct machine *machine, uint16_t misc, const struct record_fields *fields)
{
	struct task *parent = machine__task(machine, fields->ppid, fields->ptid);
	struct task *child = machine__task(machine, fields->pid, fields->tid);

	if (!parent || !child || reset_task(machine, child))
		return -ENOMEM;
	if (parent->named) {
		child->comm = parent->comm;
		child->named = true;
	}
	if (child->leader == child && !(misc & PERF_RECORD_MISC_FORK_EXEC) &&
	    parent->leader->regions) {
		child->regions = parent->leader->regions;
		child->regions->users++;
		child->program = parent->leader->program;
	}
	return 0;
}

static int apply_comm(struct machine *machine, uint16_t misc, const struct record_fields *fields)
{
	struct task *task = machine__task(machine, fields->pid, fields->tid);
	const char *comm = interner__text(machine->texts, fields->name);

	if (!task || !comm)
		return -ENOMEM;
	if (misc & PERF_RECORD_MISC_COMM_EXEC)
		task->leader->program = NULL;
	task->comm = comm;
	task->named = true;
	return 0;
}

/* key's padding must be zero. */
static struct image *get_image(struct machine *machine, const struct image *key)
{
	struct image **slot;
	size_t number;

	if (!key->path || !interner__add(&machine->image_keys, key, sizeof(*key), &number))
		return NULL;
	if (number < machine->nr_images)
		return machine->images[number];
	slot = ARRAY_APPEND(machine->images, machine->nr_images);
	if (!slot || !(*slot = malloc(sizeof(*key))))
		return NULL;
	return memcpy(*slot, key, sizeof(*key));
}

static int apply_map(struct machine *machine, const struct record *record,
		     const struct record_fields *fields)
{
	int mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	bool generated = record->type == PERF_RECORD_KSYMBOL;
	bool in_kernel = generated || mode == PERF_RECORD_MISC_KERNEL;
	struct region region = { fields->start, fields->start + fields->length, fields->file_offset,
				 NULL };
	struct task *task;
	struct image key;

	if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER ||
	    (generated && fields->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
		return 0;
	memset(&key, 0, sizeof(key));
	key.path = interner__text(machine->texts, fields->name);
	key.function = generated ? key.path : NULL;
	key.kind = generated ? BINARY_MODULE : binary_kind__of(fields->name, in_kernel);
	key.build_id = fields->build_id;
	key.inode = fields->inode;
	if (key.kind == BINARY_USER && binary__is_generated(fields->name, &key.build_id))
		key.kind = BINARY_JIT;
	key.pid = key.kind == BINARY_JIT ? fields->pid : 0;
	key.reference = key.kind == BINARY_KERNEL ? fields->file_offset : 0;

	/* perf gives the kernel no size where its addresses were hidden. */
	if (region.end < region.start || (key.kind == BINARY_KERNEL && !fields->length))
		region.end = UINT64_MAX;
	if (region.end == region.start)
		return 0;
	region.image = get_image(machine, &key);
	if (!region.image)
		return -ENOMEM;
	if (in_kernel)
		return regions__insert(&machine->kernel, region, ++machine->last_version);
	task = machine__task(machine, fields->pid, fields->tid);
	if (task && !task->leader->program && !(record->misc & PERF_RECORD_MISC_MMAP_DATA) &&
	    binary_path__may_be_program(key.path))
		task->leader->program = region.image;
	return task ? regions__insert(&task->leader->regions, region, ++machine->last_version) :
		      -ENOMEM;
}

static int apply_cgroup(struct machine *machine, const struct record_fields *fields)
{
	struct machine_cgroup *cgroup;

	HASH_FIND(hh, machine->cgroups, &fields->id, sizeof(fields->id), cgroup);
	if (!cgroup) {
		cgroup = calloc(1, sizeof(*cgroup));
		if (!cgroup)
			return -ENOMEM;
		cgroup->id = fields->id;
		HASH_ADD(hh, machine->cgroups, id, sizeof(cgroup->id), cgroup);
	}
	cgroup->path = interner__text(machine->texts, fields->name);
	return cgroup->path ? 0 : -ENOMEM;
}

const char *machine__cgroup(const struct machine *machine, uint64_t id)
{
	struct machine_cgroup *cgroup;

	HASH_FIND(hh, machine->cgroups, &id, sizeof(id), cgroup);
	return cgroup ? cgroup->path : NULL;
}

/* A task stays after its EXIT, because a CPU-wide event samples it a little longer. */
int machine__apply(struct machine *machine, const struct record *record, struct error *err)
{
	uint32_t type = record->type;
	bool is_map = type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 ||
		      type == PERF_RECORD_KSYMBOL;
	struct record_fields fields;
	int ret;

	if (!is_map && type != PERF_RECORD_FORK && type != PERF_RECORD_COMM &&
	    type != PERF_RECORD_CGROUP)
		return 0;
	ret = record__decode(record, &fields, err);
	if (ret)
		return ret;
	if (is_map)
		ret = apply_map(machine, record, &fields);
	else if (type == PERF_RECORD_FORK)
		ret = apply_fork(machine, record->misc, &fields);
	else if (type == PERF_RECORD_COMM)
		ret = apply_comm(machine, record->misc, &fields);
	else
		ret = apply_cgroup(machine, &fields);
	return ret ? error__oom(err) : 0;
}

void machine__release(struct machine *machine)
{
	struct task *task = machine->tasks;

	HASH_CLEAR(hh, machine->tasks);
	while (task) {
		regions__put(task->regions);
		free(task->counters);
		free(TAKE(task, task->hh.next));
	}
	HASH_FREE_ALL(machine->cgroups);
	while (machine->nr_images)
		free(machine->images[--machine->nr_images]);
	free(machine->images);
	regions__put(machine->kernel);
	interner__release(&machine->image_keys);
	*machine =
		(struct machine){ .texts = machine->texts, .last_version = machine->last_version };
}

// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/query/machine.h"

struct shared_counter {
	UT_hash_handle hh;
	struct counter counter;
};

static const struct extent_type region_type = { .size = sizeof(struct region) };

/* A new mapping replaces whatever part of older ones it covers. */
static int add_region(struct machine *machine, struct regions *regions, const struct region *new)
{
	regions->version = ++machine->last_version;
	return extents__insert(&regions->set, &region_type, new);
}

/* Makes a task as good as new, since tids are reused. */
static int reset_task(struct machine *machine, struct task *task)
{
	char text[16];

	snprintf(text, sizeof(text), ":%d", task->tid);
	extents__clear(&task->regions.set, &region_type);
	task->regions.version = 0;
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
	if (child->leader == child && !(misc & PERF_RECORD_MISC_FORK_EXEC)) {
		child->regions.version = parent->leader->regions.version;
		child->regions.set = extents__share(&parent->leader->regions.set);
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
	const size_t key_size = offsetof(struct image, hh);
	struct image *image;

	HASH_FIND(hh, machine->images, key, key_size, image);
	if (image || !key->path || !(image = malloc(sizeof(*image))))
		return image;
	memcpy(image, key, sizeof(*key));
	HASH_ADD_KEYPTR(hh, machine->images, image, key_size, image);
	return image;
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
		return add_region(machine, &machine->kernel, &region);
	task = machine__task(machine, fields->pid, fields->tid);
	if (task && !task->leader->program && !(record->misc & PERF_RECORD_MISC_MMAP_DATA) &&
	    binary_path__may_be_program(key.path))
		task->leader->program = region.image;
	return task ? add_region(machine, &task->leader->regions, &region) : -ENOMEM;
}

struct known_cgroup *machine__cgroup(struct machine *machine, uint64_t id)
{
	size_t number;

	if (!interner__add(&machine->cgroup_ids, &id, sizeof(id), &number) ||
	    (number == machine->nr_cgroups && !ARRAY_APPEND(machine->cgroups, machine->nr_cgroups)))
		return NULL;
	return &machine->cgroups[number];
}

static int apply_cgroup(struct machine *machine, const struct record_fields *fields)
{
	struct known_cgroup *cgroup = machine__cgroup(machine, fields->id & ~CGROUP_LABELS_BIT);
	const char *text = interner__text(machine->texts, fields->name);

	if (!cgroup || !text)
		return -ENOMEM;
	*(fields->id & CGROUP_LABELS_BIT ? &cgroup->labels : &cgroup->path) = text;
	return 0;
}

struct counter *machine__counter(struct machine *machine, uint64_t id)
{
	struct shared_counter *shared;

	HASH_FIND_BYHASHVALUE(hh, machine->counters, &id, sizeof(id), (unsigned int)id, shared);
	if (!shared) {
		shared = calloc(1, sizeof(*shared));
		if (!shared)
			return NULL;
		shared->counter.id = id;
		HASH_ADD_BYHASHVALUE(hh, machine->counters, counter.id, sizeof(id),
				     (unsigned int)id, shared);
	}
	return &shared->counter;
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
		extents__clear(&task->regions.set, &region_type);
		free(task->counters);
		free(TAKE(task, task->hh.next));
	}
	HASH_FREE_ALL(machine->images);
	HASH_FREE_ALL(machine->counters);
	extents__clear(&machine->kernel.set, &region_type);
	interner__release(&machine->cgroup_ids);
	free(machine->cgroups);
	*machine =
		(struct machine){ .texts = machine->texts, .last_version = machine->last_version };
}

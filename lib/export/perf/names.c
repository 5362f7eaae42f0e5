// SPDX-License-Identifier: GPL-2.0-only
/* Works out which names the exported samples need, and keeps those of different hosts apart. */

#include "export/perf/merge.h"

#include "base/hash.h"

#define KERNEL_PATH "[kernel.kallsyms]"
/* Where the device and inode, or else the build-id, lie in the body of an MMAP2. */
#define MMAP2_IDENTITY 32
/* An address cut down by this lies in no kernel's maps. */
#define NAMELESS_MASK 0xfffffff
#define CGROUP_ID_STRIDE (UINT64_C(1) << 40)

struct mapped_path {
	UT_hash_handle hh;
	struct build_id build_id; /* by the file's header */
	bool wanted;
	char path[];
};

struct process_needs {
	UT_hash_handle hh;
	int32_t pid;
	bool wanted;
	struct process_needs *parent; /* whose maps it took, until that one is wanted too */
	struct mapped_path **paths;
	size_t nr_paths;
};

static struct process_needs *get_process(struct merge_file *file, int32_t pid)
{
	struct process_needs *process;

	HASH_FIND(hh, file->processes, &pid, sizeof(pid), process);
	if (process || !(process = calloc(1, sizeof(*process))))
		return process;
	process->pid = pid;
	HASH_ADD(hh, file->processes, pid, sizeof(pid), process);
	return process;
}

static struct mapped_path *get_path(struct merge_file *file, const char *text)
{
	size_t length = strlen(text);
	struct mapped_path *path;

	HASH_FIND(hh, file->paths, text, length, path);
	if (path || !(path = calloc(1, sizeof(*path) + length + 1)))
		return path;
	memcpy(path->path, text, length + 1);
	HASH_ADD_KEYPTR(hh, file->paths, path->path, length, path);
	return path;
}

/* The same, once the build-ids that the header has gained are taken in. */
static struct mapped_path *look_up_path(struct merge_file *file, const char *text)
{
	const struct header *header = file->replayed->header;

	for (; file->nr_build_ids < header->nr_build_ids; file->nr_build_ids++) {
		const struct header_build_id *listed = &header->build_ids[file->nr_build_ids];
		struct mapped_path *path = get_path(file, listed->path);

		if (!path)
			return NULL;
		path->build_id = listed->id;
	}
	return get_path(file, text);
}

int names__want_process(struct merge *merge, int32_t pid)
{
	struct process_needs *process = get_process(&merge->file, pid);

	if (!process)
		return -ENOMEM;
	for (; process; process = TAKE_PTR(process->parent))
		process->wanted = true;
	return 0;
}

int names__take_fork(struct merge *merge, const struct record_fields *fields)
{
	struct process_needs *child = get_process(&merge->file, fields->pid);

	if (!child || fields->pid == fields->ppid)
		return child ? 0 : -ENOMEM;
	child->parent = get_process(&merge->file, fields->ppid);
	return child->parent ? 0 : -ENOMEM;
}

int names__take_map(struct merge *merge, struct merge_entry *entry,
		    const struct record_fields *fields)
{
	struct process_needs *process = get_process(&merge->file, fields->pid);
	struct mapped_path *path = look_up_path(&merge->file, fields->name), **slot;
	uint8_t *identity = merge_entry__body(entry) + MMAP2_IDENTITY;

	if (!process || !path || !(slot = ARRAY_APPEND(process->paths, process->nr_paths)))
		return -ENOMEM;
	*slot = path;
	/* A header tells binaries apart by path alone, which is not enough for several files. */
	if (entry->type == PERF_RECORD_MMAP2 && !fields->build_id.size && path->build_id.size &&
	    merge->selection->nr_files > 1) {
		entry->misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
		store_u32(identity, 0);
		identity[0] = path->build_id.size;
		memcpy(identity + sizeof(uint32_t), path->build_id.bytes, BUILD_ID_MAX);
	}
	return 0;
}

/* A cgroup keeps its id, unless an earlier file gave that to another path. */
static int take_cgroup_path(struct merge *merge, struct merge_entry *entry,
			    const struct record_fields *fields)
{
	uint64_t *by_path = numbers__get(&merge->cgroup_paths, fields->name, strlen(fields->name));
	uint64_t *own = numbers__get(&merge->file.cgroups, &fields->id, sizeof(fields->id));
	uint64_t id = fields->id;

	if (!by_path || !own)
		return -ENOMEM;
	if (!*by_path) {
		while (!id || numbers__find(merge->cgroups, &id, sizeof(id)))
			id += CGROUP_ID_STRIDE;
		if (!numbers__get(&merge->cgroups, &id, sizeof(id)))
			return -ENOMEM;
		*by_path = id;
	}
	store_u64(merge_entry__body(entry), *own = *by_path);
	return 0;
}

int names__take_cgroup(struct merge *merge, struct merge_entry *entry,
		       const struct record_fields *fields)
{
	uint64_t id = fields->id & ~CGROUP_LABELS_BIT;
	const uint64_t *own = numbers__find(merge->file.cgroups, &id, sizeof(id));

	if (id == fields->id)
		return take_cgroup_path(merge, entry, fields);
	store_u64(merge_entry__body(entry), (own ? *own : 0) | CGROUP_LABELS_BIT);
	return 0;
}

bool names__is_unsampled_cgroup(const struct merge *merge, struct merge_entry *entry)
{
	const uint64_t *is_sampled;
	uint64_t id;

	if (entry->type != PERF_RECORD_CGROUP)
		return false;
	id = load_u64(merge_entry__body(entry)) & ~CGROUP_LABELS_BIT;
	is_sampled = numbers__find(merge->cgroups, &id, sizeof(id));
	return !is_sampled || !*is_sampled;
}

/* Gives 1 the first time that it meets these bytes with this text, then 0. */
static int is_news(struct merge *merge, const void *data, size_t size, const char *text)
{
	autobuf struct buf key = { 0 };
	uint64_t *seen;

	buf__add(&key, data, size);
	buf__add(&key, text, strlen(text));
	seen = key.failed ? NULL : numbers__get(&merge->listed, key.data, key.size);
	return seen ? !TAKE(*seen, 1) : -ENOMEM;
}

static enum kernel_match match_kernels(const struct kernel_place *a, const struct kernel_place *b)
{
	bool by_id = a->build_id.size && b->build_id.size;

	if (by_id ? memcmp(&a->build_id, &b->build_id, sizeof(a->build_id)) != 0 :
		    strcmp(a->release, b->release) != 0)
		return KERNEL_OTHER;
	if (a->reference == b->reference && !strcmp(a->host, b->host))
		return KERNEL_SAME;
	/* kptr_restrict hides the address as 0. */
	return !a->reference == !b->reference ? KERNEL_MOVED : KERNEL_OTHER;
}

static int place_kernel(struct merge *merge, const struct record_fields *fields)
{
	struct merge_file *file = &merge->file;
	struct mapped_path *path = look_up_path(file, KERNEL_PATH);
	bool first = !merge->kernel.known;

	if (!path)
		return -ENOMEM;
	file->kernel = (struct kernel_place){
		.known = true,
		.start = fields->start,
		.size = fields->length,
		.reference = fields->file_offset,
		.build_id = fields->build_id.size ? fields->build_id : path->build_id,
		.host = file->replayed->chosen->host,
	};
	snprintf(file->kernel.release, sizeof(file->kernel.release), "%s",
		 header__text(file->replayed->header, FEATURE_OSRELEASE) ?: "");
	if (first)
		merge->kernel = file->kernel;
	file->kernel_match = match_kernels(&merge->kernel, &file->kernel);
	return first;
}

int names__take_kernel_map(struct merge *merge, const struct record_fields *fields)
{
	if (!strncmp(fields->name, KERNEL_PATH, strlen(KERNEL_PATH)))
		return place_kernel(merge, fields);
	if (merge->file.kernel_match != KERNEL_SAME)
		return 0;
	return is_news(merge, &fields->start, sizeof(fields->start), fields->name);
}

/* Moves an address to the output's kernel. One with no place there must get no false name. */
static uint64_t move_address(const struct merge *merge, uint64_t address, bool *unnamed)
{
	const struct kernel_place *own = &merge->file.kernel;

	if (merge->file.kernel_match == KERNEL_MOVED && address - own->start < own->size)
		return address - own->reference + merge->kernel.reference;
	*unnamed = true;
	return address & NAMELESS_MASK;
}

static void move_addresses(struct merge *merge, struct merge_entry *entry, unaligned_u64 *frames,
			   size_t nr_frames)
{
	bool in_kernel = (entry->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	bool unnamed = false;

	if (in_kernel)
		entry->ip = move_address(merge, entry->ip, &unnamed);
	for (size_t i = 0; i < nr_frames; i++) {
		if (frames[i] >= PERF_CONTEXT_MAX)
			in_kernel = frames[i] == PERF_CONTEXT_KERNEL;
		else if (in_kernel)
			frames[i] = move_address(merge, frames[i], &unnamed);
	}
	merge->nr_unnamed += unnamed;
}

void names__translate(struct merge *merge, struct merge_entry *entry, const struct sample *sample)
{
	const uint64_t later =
		PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE | PERF_SAMPLE_AUX;
	uint8_t *body = merge_entry__body(entry);
	uint64_t *cgroup;

	/* The call chain, after its length, is the first thing in the body. */
	if (merge->file.kernel_match != KERNEL_SAME)
		move_addresses(merge, entry, (unaligned_u64 *)body + 1, sample->nr_frames);
	cgroup = sample->fields & PERF_SAMPLE_CGROUP ?
			 numbers__find(merge->file.cgroups, &sample->cgroup,
				       sizeof(sample->cgroup)) :
			 NULL;
	if (cgroup)
		*numbers__find(merge->cgroups, cgroup, sizeof(*cgroup)) = true;
	if (cgroup && *cgroup != sample->cgroup) {
		size_t words = 1 + __builtin_popcountll(sample->fields & later);

		store_u64(body + entry->body_size - sample->aux.size - words * sizeof(uint64_t),
			  *cgroup);
	}
}

static int list_build_ids(struct merge *merge)
{
	struct merge_file *file = &merge->file;
	const struct header *header = file->replayed->header;

	for (size_t i = 0; i < header->nr_build_ids; i++) {
		const struct header_build_id *listed = &header->build_ids[i];
		const struct mapped_path *path = get_path(file, listed->path);
		int news = path ? 0 : -ENOMEM;

		if (path && (listed->cpumode == PERF_RECORD_MISC_KERNEL ?
				     file->kernel_match == KERNEL_SAME :
				     path->wanted || listed->cpumode != PERF_RECORD_MISC_USER))
			news = is_news(merge, &listed->id, sizeof(listed->id), listed->path);
		if (news < 0 || (news && header__add_build_id(merge->header, listed->cpumode,
							      &listed->id, listed->path)))
			return -ENOMEM;
		if (news)
			merge->header->build_ids[merge->header->nr_build_ids - 1].pid = listed->pid;
	}
	return 0;
}

int names__end_file(struct merge *merge)
{
	struct run *run = &merge->file.run;

	for (struct process_needs *p = merge->file.processes; p; p = p->hh.next) {
		if (!p->wanted)
			continue;
		if (!ARRAY_APPEND(run->pids, run->nr_pids))
			return -ENOMEM;
		run->pids[run->nr_pids - 1] = p->pid;
		for (size_t i = 0; i < p->nr_paths; i++)
			p->paths[i]->wanted = true;
	}
	return list_build_ids(merge);
}

void names__forget_file(struct merge_file *file)
{
	struct process_needs *process = file->processes;

	HASH_CLEAR(hh, file->processes);
	while (process) {
		free(process->paths);
		free(TAKE(process, process->hh.next));
	}
	HASH_FREE_ALL(file->paths);
	numbers__clear(&file->cgroups);
}

// SPDX-License-Identifier: GPL-2.0-only
#include "system/host/proc.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/io.h"

#define STATUS_MAX (1 << 20)

void pid_list__release(struct pid_list *list)
{
	free(list->pids);
	*list = (struct pid_list){ 0 };
}

int pid_list__add(struct pid_list *list, pid_t pid)
{
	pid_t *slot = ARRAY_APPEND(list->pids, list->nr);

	if (!slot)
		return -ENOMEM;
	*slot = pid;
	return 0;
}

/* One outside our pid namespace shows as 0. */
int pid_list__read(struct pid_list *list, FILE *file)
{
	int ret = 0;
	pid_t pid;

	while (!ret && fscanf(file, "%d", &pid) == 1)
		ret = pid > 0 ? pid_list__add(list, pid) : 0;
	return ret;
}

static int list_numbered(const char *path, struct pid_list *list)
{
	autoclosedir DIR *dir = opendir(path);
	struct dirent *entry;
	int ret = 0;

	if (!dir)
		return -errno;
	while (!ret && (entry = readdir(dir)))
		if (isdigit((unsigned char)entry->d_name[0]))
			ret = pid_list__add(list, atoi(entry->d_name));
	return ret;
}

int proc__processes(const char *root, struct pid_list *list)
{
	return list_numbered(PATH_IN(root, "proc"), list);
}

int proc__threads(const char *root, pid_t pid, struct pid_list *list)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/proc/%d/task", root, pid);
	return list_numbered(path, list);
}

int proc__children(const char *root, pid_t tid, struct pid_list *list)
{
	autofclose FILE *file = io__open_text("%s/proc/%d/task/%d/children", root, tid, tid);

	return file ? pid_list__read(list, file) : -errno;
}

/* The name on the first line has its newlines escaped, so it cannot pose as a field. */
static const char *status_field(const struct buf *text, const char *start)
{
	const char *found = strstr((const char *)text->data, start);

	return found ? found + strlen(start) : "";
}

int proc__status(const char *root, pid_t tid, struct task_status *status)
{
	autobuf struct buf text = { 0 };
	const char *state, *ids, *last;
	char path[PATH_MAX];
	int ret;

	snprintf(path, sizeof(path), "%s/proc/%d/status", root, tid);
	ret = io__read_file(AT_FDCWD, path, STATUS_MAX, &text);
	if (ret)
		return ret;
	state = status_field(&text, "\nState:\t");
	/* These go from our pid namespace inwards. */
	ids = status_field(&text, "\nNSpid:\t");
	last = memrchr(ids, '\t', strcspn(ids, "\n"));
	*status = (struct task_status){ .pid = atoi(status_field(&text, "\nTgid:\t")),
					.parent = atoi(status_field(&text, "\nPPid:\t")),
					.inner_tid = last ? atoi(last) : tid,
					.nested = last,
					.zombie = *state == 'Z' || *state == 'X',
					.asleep = *state == 'S' };
	sscanf(status_field(&text, "\nUid:\t"), "%*u %u", &status->user);
	return *state ? 0 : -ESRCH;
}

struct birth {
	pid_t parent, pid;
	bool listed;
};

static int by_parent(const void *a, const void *b)
{
	const struct birth *first = a, *second = b;

	return first->parent - second->parent ?: first->pid - second->pid;
}

/* The index of the parent's first child, or of where it would be. */
static size_t first_child(const struct birth *births, size_t count, pid_t parent)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = (low + count) / 2;

		if (births[middle].parent < parent)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

int pids__compare(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

/* A zombie leader stands for its process while another thread runs. */
static bool has_ended(const char *root, const struct task_status *status)
{
	autopids struct pid_list threads = { 0 };

	return status->zombie && (proc__threads(root, status->pid, &threads) || threads.nr < 2);
}

/* Only some kernels have /proc/PID/task/TID/children, so every process is asked for its parent. */
int proc__descendants(const char *root, const pid_t *tasks, size_t nr_tasks, struct pid_list *list)
{
	autopids struct pid_list all = { 0 }, family = { 0 };
	autofree struct birth *births = NULL;
	size_t nr_births = 0, nr_heads;
	struct task_status status;
	int ret = proc__processes(root, &all) == -ENOMEM ? -ENOMEM : 0;

	for (size_t i = 0; !ret && i < nr_tasks; i++)
		if (!proc__status(root, tasks[i], &status))
			ret = pid_list__add(&family, status.pid);
	nr_heads = family.nr;
	if (ret || !nr_heads || !all.nr)
		return ret;
	qsort(family.pids, nr_heads, sizeof(pid_t), pids__compare);

	births = calloc(all.nr, sizeof(*births));
	if (!births)
		return -ENOMEM;
	for (size_t i = 0; i < all.nr; i++)
		if (all.pids[i] != getpid() &&
		    !bsearch(&all.pids[i], family.pids, nr_heads, sizeof(pid_t), pids__compare) &&
		    !proc__status(root, all.pids[i], &status) && !has_ended(root, &status))
			births[nr_births++] = (struct birth){ status.parent, all.pids[i], false };
	qsort(births, nr_births, sizeof(*births), by_parent);

	for (size_t i = 0; !ret && i < family.nr; i++)
		for (size_t b = first_child(births, nr_births, family.pids[i]);
		     !ret && b < nr_births && births[b].parent == family.pids[i]; b++)
			if (!TAKE(births[b].listed, true))
				ret = pid_list__add(&family, births[b].pid) ?:
					      pid_list__add(list, births[b].pid);
	return ret;
}

int proc__comm(const char *root, pid_t tid, char comm[COMM_SIZE])
{
	char text[COMM_SIZE] = { 0 };
	int ret = io__read_line(text, sizeof(text), "%s/proc/%d/comm", root, tid);

	if (!ret)
		memcpy(comm, text, COMM_SIZE);
	return ret;
}

bool proc__exists(const char *root, pid_t tid)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/proc/%d", root, tid);
	return access(path, F_OK) == 0;
}

/* Takes a number and the character that must follow it. */
static bool take_field(char **text, int base, char next, uint64_t *value)
{
	char *end;

	*value = strtoull(*text, &end, base);
	if (end == *text || *end != next)
		return false;
	*text = end + 1;
	return true;
}

bool proc__parse_mapping(char *line, struct mapping *mapping)
{
	uint64_t major, minor;
	const char *mode;

	*mapping = (struct mapping){ 0 };
	if (!take_field(&line, 16, '-', &mapping->start) ||
	    !take_field(&line, 16, ' ', &mapping->end) || strnlen(line, 5) < 5)
		return false;
	mode = line;
	line += 5;
	if (!take_field(&line, 16, ' ', &mapping->offset) || !take_field(&line, 16, ':', &major) ||
	    !take_field(&line, 16, ' ', &minor) ||
	    !take_field(&line, 10, ' ', &mapping->identity.inode))
		return false;

	mapping->identity.major = major;
	mapping->identity.minor = minor;
	mapping->prot = (mode[0] == 'r' ? PROT_READ : 0) | (mode[1] == 'w' ? PROT_WRITE : 0) |
			(mode[2] == 'x' ? PROT_EXEC : 0);
	mapping->flags = mode[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	line += strspn(line, " ");
	line[strcspn(line, "\n")] = '\0';
	mapping->path = *line && strncmp(line, "[anon:", 6) != 0 ? line : ANONYMOUS_PATH;
	return mapping->start < mapping->end;
}

/* The argument of PROCMAP_QUERY, which came with Linux 6.11. */
struct map_query {
	uint64_t size, wanted, address;
	uint64_t start, end, mode, page_size, offset, inode;
	uint32_t major, minor, path_size, build_id_size;
	uint64_t path, build_id;
};

#define MAP_QUERY _IOWR('f', 17, struct map_query)
enum {
	QUERY_READ = 1,
	QUERY_WRITE = 2,
	QUERY_EXEC = 4,
	QUERY_SHARED = 8,
	QUERY_OR_NEXT = 16
};

/* Memory that passes for a file, such as a memfd or huge pages, is always said to be deleted. */
static bool is_plain_code(const char *path)
{
	return path[0] == '/' ? !strstr(path, " (deleted)") : !strcmp(path, "[vdso]");
}

/*
 * Asks for the executable mappings alone, which spares the kernel five lines in six. *done is how
 * far it has come: it stops at any other code, for which the mapping before matters too.
 */
static int query_code(int fd, uint64_t *done, mapping_fn *visit, void *context)
{
	char path[PATH_MAX];
	int ret = 0;

	while (!ret) {
		struct map_query query = { sizeof(query), QUERY_EXEC | QUERY_OR_NEXT, *done,
					   .path_size = sizeof(path), .path = (uintptr_t)path };

		path[0] = '\0';
		if (ioctl(fd, MAP_QUERY, &query)) {
			*done = errno == ENOENT ? UINT64_MAX : *done;
			break;
		}
		if (query.end <= *done || !is_plain_code(path))
			break;
		*done = query.end;
		ret = visit(context, &(struct mapping){
					     query.start,
					     query.end,
					     query.offset,
					     PROT_EXEC | (query.mode & QUERY_READ ? PROT_READ : 0) |
						     (query.mode & QUERY_WRITE ? PROT_WRITE : 0),
					     query.mode & QUERY_SHARED ? MAP_SHARED : MAP_PRIVATE,
					     { query.major, query.minor, .inode = query.inode },
					     .path = path });
	}
	return ret;
}

int proc__mappings(const char *root, pid_t tid, bool data, mapping_fn *visit, void *context)
{
	autofclose FILE *file = io__open_text("%s/proc/%d/maps", root, tid);
	int ret = file ? 0 : -errno;
	autofree char *line = NULL;
	struct mapping mapping;
	bool follows_file = true;
	uint64_t done = 0;
	size_t size = 0;

	if (!ret && !data)
		ret = query_code(fileno(file), &done, visit, context);
	while (!ret && done != UINT64_MAX && getline(&line, &size, file) > 0) {
		if (!proc__parse_mapping(line, &mapping))
			continue;
		mapping.follows_file = TAKE(follows_file, mapping.identity.inode != 0);
		if (mapping.end > done && (data || mapping.prot & PROT_EXEC))
			ret = visit(context, &mapping);
	}
	return ret;
}

/* Those have fixed inode numbers. A kernel without such namespaces has no file. */
bool proc__is_in_host_namespace(const char *kind)
{
	struct stat status;

	return stat(PATH_IN("/proc/self/ns", kind), &status) ||
	       status.st_ino == (strcmp(kind, "pid") ? 0xeffffffb : 0xeffffffc);
}

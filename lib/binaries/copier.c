// SPDX-License-Identifier: GPL-2.0-only
#include "binaries/copier.h"

#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <poll.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <utlist.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "binaries/module_elf.h"

/* Each holds a descriptor or two. Past this many, the one unused for longest is let go. */
#define MAX_ITEMS 512
#define KALLSYMS_SIZE_GUESS (8 << 20)
#define MODULE_SIZE_GUESS (256 << 10)

int vdso__open(void)
{
	const ElfW(Ehdr) *elf = (const void *)getauxval(AT_SYSINFO_EHDR);
	autoclose int fd = elf ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	if (fd < 0 || io__write(fd, elf, elf->e_shoff + (size_t)elf->e_shnum * elf->e_shentsize))
		return -ENOENT;
	return TAKE_FD(fd);
}

struct shelf_item *shelf_item__new(const struct binary_key *key, const char *path)
{
	size_t size = strlen(path) + 1;
	struct shelf_item *item = calloc(1, sizeof(*item) + size);

	if (!item)
		return NULL;
	item->key = *key;
	item->fd = item->jit.place.directory = -1;
	memcpy(item->path, path, size);
	return item;
}

void shelf_item__free(struct shelf_item *item)
{
	if (!item)
		return;
	close_fd(&item->fd);
	close_fd(&item->jit.place.directory);
	free(item);
}

static int write_copy(struct shelf *shelf, const struct shelf_item *item, int to, uint64_t size)
{
	struct build_id id;
	int ret = binaries__copy(to, item->fd, 0, size);

	/* It is the copy that is checked, as the original may be rewritten while we read it. */
	ret = ret ?: elf_reader__build_id(shelf->elf_reader, to, &id);
	return ret ?: memcmp(&id, &item->key.id, sizeof(id)) ? -ESTALE : 0;
}

/* The kernel's own list leaves out the modules, since each boot loads them somewhere else. */
static int write_text_symbols(FILE *out, const struct shelf_item *item)
{
	__attribute__((cleanup(module_elf__release))) struct module_elf elf = { 0 };
	autofclose FILE *kallsyms = fopen("/proc/kallsyms", "re");
	size_t room = 0, written = 0;
	autofree char *line = NULL;

	while (kallsyms && getline(&line, &room, kallsyms) > 0) {
		char *rest, *module = strchr(line, '\t');
		uint64_t address = strtoull(line, &rest, 16);

		if (!address || *rest != ' ' || !rest[1] || !strchr("tTwW", rest[1]))
			continue;
		if (item->key.kind == BINARY_KERNEL)
			written += !module && fputs(line, out) >= 0;
		else if (module && module > rest + 3 && address >= item->start &&
			 !strncmp(module + 1, item->path, strlen(item->path)))
			module_elf__add(&elf, address - item->start, rest + 3, module - rest - 3);
	}
	if (elf.text_size)
		return module_elf__write(&elf, &item->key.id, fileno(out));
	if (fflush(out) || ferror(out))
		return -errno;
	return written ? 0 : -EPERM;
}

static int write_symbols(const struct shelf_item *item, const char *path)
{
	autofclose FILE *out = fopen(path, "we");

	return out ? write_text_symbols(out, item) : -errno;
}

static bool is_symbol_list(const struct shelf_item *item)
{
	return item->key.kind == BINARY_KERNEL || item->key.kind == BINARY_MODULE;
}

static int save_anew(struct shelf *shelf, const struct shelf_item *item, uint64_t *growth)
{
	struct stat old = { 0 }, source = { .st_size = KALLSYMS_SIZE_GUESS };
	autodraft struct binary_draft draft = { .fd = -1 };
	char path[PATH_MAX];
	int ret;

	if (item->key.kind == BINARY_MODULE)
		source.st_size = MODULE_SIZE_GUESS;
	if (!is_symbol_list(item) && (item->fd < 0 || fstat(item->fd, &source)))
		return item->fd < 0 ? item->fd : -errno;
	if ((uint64_t)source.st_size > BINARY_MAX_SIZE)
		return -EFBIG;
	stat(binaries__path(&item->key, path), &old);
	ret = room__claim(&shelf->room, source.st_size, MAX(source.st_size - old.st_size, 0));
	ret = ret ?: binaries__begin(&item->key, &draft);
	if (!ret)
		ret = is_symbol_list(item) ? write_symbols(item, draft.temporary) :
					     write_copy(shelf, item, draft.fd, source.st_size);
	ret = ret ?: binaries__commit(&item->key, &draft);
	*growth = ret ? 0 : draft.digest.size;
	return ret;
}

/* One that was saved with no checksum stays as it is, and gets one if it equals its source. */
static void adopt(const struct shelf_item *item)
{
	char path[PATH_MAX];
	autoclose int fd = open(binaries__path(&item->key, path), O_RDONLY | O_CLOEXEC);
	struct digest ours, theirs;
	struct stat saved, source;

	if (fd < 0 || item->fd < 0 || fstat(fd, &saved) || fstat(item->fd, &source) ||
	    saved.st_size != source.st_size)
		return;
	digest__begin(&ours);
	digest__begin(&theirs);
	if (digest__read(&ours, fd, saved.st_size) ||
	    digest__read(&theirs, item->fd, saved.st_size))
		return;
	if (binary_sum__equal(digest__sum(&ours), digest__sum(&theirs)) &&
	    !binary_sum__write(path, digest__sum(&ours), false))
		binary_sum__note_sound(path, &saved);
}

static struct save_outcome save_once(struct shelf *shelf, const struct shelf_item *item)
{
	autoclose int lock = binaries__lock(&item->key);
	struct save_outcome outcome = { .error = MIN(lock, 0) };
	int found;

	binaries__touch(&item->key);
	found = lock < 0 ? 0 : binaries__check(&item->key);
	if (found == -ENOKEY)
		adopt(item);
	if (!found || found == -ENOKEY)
		return outcome;
	outcome.error = save_anew(shelf, item, &outcome.growth);
	outcome.saved = !outcome.error;
	outcome.was_damaged = found == -EBADMSG;
	return outcome;
}

static void drop(struct shelf *shelf, struct shelf_item *item)
{
	DL_DELETE(shelf->items, item);
	shelf->nr_items--;
	shelf_item__free(item);
}

static void save(struct shelf *shelf, struct shelf_item *item, bool last)
{
	bool jit = item->key.kind == BINARY_JIT_MAP;
	bool finished = !jit || item->fd < 0 ||
			poll(&(struct pollfd){ .fd = item->fd, .events = POLLIN }, 1, 0);
	struct save_outcome outcome = { 0 };

	if (!jit || jit_copy__is_due(&item->jit, &item->key, last || finished)) {
		leases__take(shelf->leases, &item->key.id, item->file);
		outcome = jit ? jit_copy__update(&item->jit, &item->key, &shelf->room,
						 last || finished) :
				save_once(shelf, item);
		shelf->report(shelf->context, jit ? "a JIT map" : item->path, &outcome);
	}
	if (finished || item->jit.superseded)
		drop(shelf, item);
}

void shelf__put(struct shelf *shelf, struct shelf_item *item)
{
	struct shelf_item *known = shelf->items;

	while (known && memcmp(&known->key.id, &item->key.id, sizeof(item->key.id)) != 0)
		known = known->next;
	if (known) {
		item->jit.progress = known->jit.progress;
		drop(shelf, known);
	}
	item->jit.wanted = true;
	if (shelf->nr_items == MAX_ITEMS)
		drop(shelf, shelf->items);
	DL_APPEND(shelf->items, item);
	shelf->nr_items++;
	if (!shelf->held)
		save(shelf, item, false);
}

void shelf__refresh(struct shelf *shelf, bool last)
{
	struct shelf_item *item, *next;

	DL_FOREACH_SAFE(shelf->items, item, next)
		if (!shelf->held)
			save(shelf, item, last);
}

void shelf__release(struct shelf *shelf)
{
	while (shelf->items)
		drop(shelf, shelf->items);
}

// SPDX-License-Identifier: GPL-2.0-only
#include "code/binaries/file_ids.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "code/binaries/entry.h"
#include "code/binaries/made_id.h"

static uint64_t sum_stat(const struct stat *file)
{
	uint64_t words[] = { file->st_dev,	   file->st_ino,	  file->st_size,
			     file->st_mtim.tv_sec, file->st_mtim.tv_nsec, file->st_ctim.tv_sec,
			     file->st_ctim.tv_nsec };

	return XXH64(words, sizeof(words), 0);
}

static void remember(struct file_ids *ids, const struct known_file *file)
{
	pthread_mutex_lock(&ids->lock);
	ids->files[file->stat_sum % FILE_IDS_KEPT] = *file;
	pthread_mutex_unlock(&ids->lock);
}

static int look_at(struct file_ids *ids, int fd, struct known_file *file, struct stat *status)
{
	uint64_t stat_sum;
	int ret;

	if (fstat(fd, status))
		return -errno;
	stat_sum = sum_stat(status);
	pthread_mutex_lock(&ids->lock);
	*file = ids->files[stat_sum % FILE_IDS_KEPT];
	pthread_mutex_unlock(&ids->lock);
	if (file->stat_sum == stat_sum)
		return 0;
	*file = (struct known_file){ .stat_sum = stat_sum };
	ret = elf_reader__describe(fd, &file->elf);
	if (!ret)
		remember(ids, file);
	return ret;
}

static int sum_content(struct file_ids *ids, int fd, struct known_file *file)
{
	int ret = file->content.size ? 0 : made_id__of_content(fd, &file->content);

	if (!ret)
		remember(ids, file);
	return ret;
}

static bool is_same_build(struct elf_shape a, struct elf_shape b)
{
	return a.code == b.code && (a.names == b.names || !a.names || !b.names);
}

/* A damaged copy holds no id: it is about to be replaced. */
static struct elf_shape shape_of_saved(struct file_ids *ids, const struct elf_answer *otherwise)
{
	struct binary_key key = { ids->debug_dir, BINARY_USER, otherwise->id };
	autoclose int fd = -1;
	struct elf_answer saved;
	char path[PATH_MAX];

	if (key.debug_dir)
		fd = open(binaries__path(&key, path), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0 || elf_reader__describe(fd, &saved))
		return otherwise->shape;
	return is_same_build(saved.shape, otherwise->shape) || !binaries__check(&key) ?
		       saved.shape :
		       otherwise->shape;
}

/* A build-id belongs to the first file that comes with it, and to that file's stripped copies. */
static bool may_hold(struct file_ids *ids, const struct elf_answer *elf)
{
	struct id_holder *slot = &ids->holders[XXH64(&elf->id, sizeof(elf->id), 0) % FILE_IDS_KEPT];
	struct id_holder holder;
	bool same;

	pthread_mutex_lock(&ids->lock);
	holder = *slot;
	pthread_mutex_unlock(&ids->lock);
	if (!build_id__equal(&holder.id, &elf->id))
		holder = (struct id_holder){ elf->id, shape_of_saved(ids, elf) };
	same = is_same_build(holder.shape, elf->shape);
	if (same && elf->shape.names)
		holder.shape = elf->shape;
	pthread_mutex_lock(&ids->lock);
	*slot = holder;
	pthread_mutex_unlock(&ids->lock);
	return same;
}

int file_ids__identify(struct file_ids *ids, int fd, struct file_id *found)
{
	struct known_file file = { 0 };
	struct stat status = { 0 };
	int ret = look_at(ids, fd, &file, &status);

	if (ret)
		return ret;
	*found = (struct file_id){ file.elf.id, file.elf.id,
				   file.elf.shape.names ? status.st_size : 0 };
	if (file.elf.id.size && may_hold(ids, &file.elf))
		return 0;
	ret = sum_content(ids, fd, &file);
	found->id = file.content;
	return ret;
}

int file_ids__check(struct file_ids *ids, int fd, const struct build_id *id)
{
	struct known_file file = { 0 };
	struct stat status;
	int ret = look_at(ids, fd, &file, &status);

	if (ret)
		return ret == -ENOEXEC ? -ESTALE : ret;
	if (made_id__is_content(id))
		return sum_content(ids, fd, &file)		  ?:
			       build_id__equal(&file.content, id) ? 0 :
								    -ESTALE;
	return build_id__equal(&file.elf.id, id) && may_hold(ids, &file.elf) ? 0 : -ESTALE;
}

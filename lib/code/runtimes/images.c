// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/images.h"

#include <sys/random.h>

#include "base/cleanup.h"

struct load {
	struct chore chore;
	struct shared_images *images;
	pid_t recorder;
	int result;
};

struct shared_image *shared_images__get(struct shared_images *images, const struct image_key *key)
{
	struct shared_image *image;

	HASH_FIND(hh, images->all, key, sizeof(*key), image);
	if (!image) {
		image = calloc(1, sizeof(*image));
		if (!image || getrandom(&image->salt, sizeof(image->salt), 0) < 0) {
			free(image);
			return NULL;
		}
		image->key = *key;
		HASH_ADD(hh, images->all, key, sizeof(image->key), image);
	}
	image->users++;
	return image;
}

void shared_images__put(struct shared_images *images, struct shared_image *image)
{
	if (!image || --image->users)
		return;
	if (image->pid)
		sampler__remove_image(images->sampler, &image->key);
	HASH_DEL(images->all, image);
	free(image);
}

static void enter_image(struct shared_images *images, struct shared_image *image)
{
	struct error err;

	/* A stepped runtime lacks only its parked frames, which is told when a stack has some. */
	if (sampler__add_image(images->sampler, &image->key, &image->entry, &err) &&
	    runtime_table[image->entry.runtime]->learn)
		images->refused(images->context, image->entry.runtime, TAKE(image->pid, 0), &err);
}

static bool run_load(struct chore *chore)
{
	struct load *load = (struct load *)chore;

	load->result = sampler__load(load->images->sampler, load->recorder);
	return true;
}

static void end_load(struct shared_images *images, int result)
{
	images->is_loading = false;
	sampler__end_load(images->sampler, result);
	for (struct shared_image *image = images->all; image; image = image->hh.next)
		if (image->pid)
			enter_image(images, image);
}

static void take_load(struct chore *chore, void *context)
{
	const struct load *load = (const struct load *)chore;

	(void)context;
	end_load(load->images, load->result);
	free(chore);
}

void shared_images__load(struct shared_images *images)
{
	struct load *load;
	int ret = -ENOMEM;

	if (!images->sampler->config->samples || sampler__was_tried(images->sampler) ||
	    TAKE(images->is_loading, true))
		return;
	load = malloc(sizeof(*load));
	if (load) {
		*load = (struct load){ { run_load, .done = take_load },
				       images,
				       .recorder = gettid() };
		ret = chores__send(images->chores, &load->chore);
	}
	if (ret) {
		free(load);
		end_load(images, ret);
	}
}

/* A process has one entry, which a sampled runtime needs more than a stepped one. */
void shared_images__offer(struct shared_images *images, struct shared_image *image, pid_t pid,
			  const struct image_entry *entry)
{
	if (!images->sampler->config->samples ||
	    (image->pid &&
	     (!memcmp(&image->entry, entry, sizeof(*entry)) ||
	      (!runtime_table[entry->runtime]->learn && image->entry.runtime != entry->runtime))))
		return;
	image->entry = *entry;
	image->pid = pid;
	if (sampler__was_tried(images->sampler))
		enter_image(images, image);
	shared_images__load(images);
}

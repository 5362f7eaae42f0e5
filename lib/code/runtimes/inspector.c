// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/inspector.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "code/runtimes/inspect.h"

#define LIMIT (5 * SEC)
#define RESTART_INTERVAL SEC
/* The pages of a large batch are given back this often. Each time, the next must fault its in. */
#define TRIM_INTERVAL (20 * SEC)

static struct helper helper = { "perfrecd-memory", inspect_batch,
				.restart_interval = RESTART_INTERVAL };
DEFINE_HELPER(helper)

static void unmap(struct inspector *inspector)
{
	if (inspector->memory)
		munmap(TAKE_PTR(inspector->memory), sizeof(struct batch_memory));
	inspector->asked_at = inspector->texts_size = 0;
	inspector->epoch++;
}

void inspector__release(struct inspector *inspector)
{
	helper__stop(&helper);
	unmap(inspector);
}

/* The seals keep the helper from cutting the memory short under us. */
static int start(struct inspector *inspector)
{
	autoclose int fd = memfd_create("batch", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	const size_t size = sizeof(struct batch_memory);
	void *memory;

	if (fd < 0 || ftruncate(fd, size) ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		return -errno;
	memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED)
		return -errno;
	/* It holds other processes' stacks. */
	madvise(memory, size, MADV_DONTDUMP);
	madvise(memory, size, MADV_DONTFORK);
	madvise(memory, size, MADV_NOHUGEPAGE);
	inspector->memory = memory;
	inspector->epoch++;
	return helper__send(&helper, &(struct packet){ .nr_fds = 1, .fds = { fd } }, LIMIT);
}

int inspector__begin(struct inspector *inspector, uint64_t now)
{
	int ret;

	if (inspector->asked_at)
		return -EBUSY;
	if (now < inspector->absent_until)
		return -ECHILD;
	/* It may have died while it had nothing to do. */
	if (inspector->memory && helper__receive(&helper, NULL, 0) != -EAGAIN) {
		helper__abandon(&helper);
		unmap(inspector);
		inspector->nr_lost++;
	}
	if (!inspector->memory) {
		ret = start(inspector);
		inspector->asked_at = inspector->trimmed_at = clock__now(CLOCK_MONOTONIC);
		if (ret) {
			helper__abandon(&helper);
			unmap(inspector);
			inspector->absent_until = now + RESTART_INTERVAL;
		}
		return ret ?: -EBUSY;
	}
	if (now >= inspector->trimmed_at + TRIM_INTERVAL) {
		madvise(inspector->memory, offsetof(struct batch_memory, texts), MADV_REMOVE);
		inspector->trimmed_at = now;
	}
	if (inspector->texts_size > TEXTS_FULL) {
		inspector->texts_size = 0;
		inspector->epoch++;
	}
	inspector->size = 0;
	return 0;
}

bool inspector__add(struct inspector *inspector, const struct inquiry *inquiry, const void *data)
{
	size_t size = sizeof(*inquiry) + ALIGN8(inquiry->size);
	uint8_t *end = inspector->memory->inquiries + inspector->size;

	if (size > sizeof(inspector->memory->inquiries) - inspector->size)
		return false;
	end = mempcpy(end, inquiry, sizeof(*inquiry));
	if (inquiry->size)
		memcpy(end, data, inquiry->size);
	inspector->size += size;
	inspector->inquiries++;
	return true;
}

void inspector__send(struct inspector *inspector, const int *fds)
{
	struct batch_request batch = { inspector->size, inspector->epoch };
	struct packet *request = PACKET(&batch, sizeof(batch));

	for (; fds && request->nr_fds < NR_ATTACH_FDS; request->nr_fds++)
		request->fds[request->nr_fds] = fds[request->nr_fds];
	/* A failure shows when the answer is looked for. */
	helper__send(&helper, request, LIMIT);
	inspector->asked_at = clock__now(CLOCK_MONOTONIC);
	inspector->batches++;
}

int inspector__receive(struct inspector *inspector, struct answer *answers)
{
	struct batch_result result = { 0 };
	ssize_t ret;

	helper__reap(&helper);
	if (!inspector->asked_at)
		return -EAGAIN;
	ret = helper__receive(&helper, &result, sizeof(result));
	if (ret == -EAGAIN)
		return -EAGAIN;
	if (ret < 0 || result.size > sizeof(inspector->memory->answers)) {
		helper__abandon(&helper);
		unmap(inspector);
		inspector->nr_lost++;
		return -ECHILD;
	}
	inspector->asked_at = 0;
	inspector->texts_size = result.texts_size;
	*answers = (struct answer){ inspector->memory->answers, result.size };
	return 0;
}

int inspector__fd(const struct inspector *inspector)
{
	return inspector->asked_at ? helper.process.channel : -1;
}

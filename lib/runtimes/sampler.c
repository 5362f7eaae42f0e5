// SPDX-License-Identifier: GPL-2.0-only
#include "runtimes/sampler.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <malloc.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "runtimes/stack_queue.h"

/* A CPU's perf ring is drained after at most some 60 samples, and a stack takes about 1 KiB. */
#define RING_SIZE_FOR_A_CPU (64 << 10)
#define MIN_RING_SIZE (1 << 20)
#define MAX_RING_SIZE (16 << 20)
/* A process can make new functions faster than their notes are taken in. This bounds a pass. */
#define NOTES_IN_A_PASS 4096

__asm__(".pushsection .rodata\n.balign 8\n"
	"sampler_object: .incbin \"" SAMPLER_OBJECT "\"\n"
	"sampler_object_end:\n.popsection");
extern const char sampler_object[] __attribute__((visibility("hidden")));
extern const char sampler_object_end[] __attribute__((visibility("hidden")));

struct sampler {
	int jump_table, entry;
	struct error failure; /* of loading, which is tried once */
	struct bpf_object *object;
	struct ring_buffer *ring;
	int images, told, lost;
	uint32_t pid_namespace;
	sampler_note_fn *take_note;
	void *context;
	size_t notes; /* in this pass */
	struct stack_queue stacks;
};

static int load_entry(int jump_table)
{
	const struct bpf_insn program[] = {
		{ BPF_LD | BPF_DW, BPF_REG_2, BPF_PSEUDO_MAP_FD, 0, jump_table },
		{ 0 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3, 0, 0, 0 },
		{ BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_tail_call },
		/* Nothing is there yet, and 1 keeps the sample. */
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 1 },
		{ BPF_JMP | BPF_EXIT, 0, 0, 0, 0 },
	};

	return bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "perfrecd", "GPL", program,
			     ARRAY_SIZE(program), NULL);
}

int sampler__open(struct sampler **opened, sampler_note_fn *take_note, void *context,
		  struct error *err)
{
	struct sampler *sampler = calloc(1, sizeof(*sampler));
	int ret;

	if (!sampler)
		return error__oom(err);
	if (!getenv("LIBBPF_LOG_LEVEL"))
		libbpf_set_print(NULL);
	sampler->take_note = take_note;
	sampler->context = context;
	ret = sampler->jump_table = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, "perfrecd",
						   sizeof(__u32), sizeof(__u32), 1, NULL);
	ret = sampler->entry = ret < 0 ? ret : load_entry(sampler->jump_table);
	if (ret >= 0) {
		*opened = sampler;
		return 0;
	}
	sampler__close(sampler);
	error__errno(err, -ret, "cannot load a BPF program");
	return error__cure(
		err, "%s",
		ret == -EPERM || ret == -EACCES ?
			"That needs CAP_BPF and CAP_PERFMON: run it through the service, "
			"or with sudo." :
			"That needs a kernel with CONFIG_BPF_EVENTS.");
}

void sampler__close(struct sampler *sampler)
{
	if (!sampler)
		return;
	ring_buffer__free(sampler->ring);
	bpf_object__close(sampler->object);
	close_fd(&sampler->entry);
	close_fd(&sampler->jump_table);
	stack_queue__release(&sampler->stacks);
	free(sampler);
}

int sampler__program(const struct sampler *sampler)
{
	return sampler->entry;
}

static int take_record(void *context, void *data, size_t size)
{
	struct sampler *sampler = context;
	const struct sampled_note *note = data;

	if (note->type == SAMPLED_STACK) {
		stack_queue__add(&sampler->stacks, data, size);
		return 0;
	}
	sampler->take_note(sampler->context, note, size);
	return ++sampler->notes < NOTES_IN_A_PASS ? 0 : -EBUSY;
}

static void consume(struct sampler *sampler)
{
	if (sampler->notes < NOTES_IN_A_PASS)
		ring_buffer__consume(sampler->ring);
}

static uint32_t ring_size(void)
{
	uint64_t wanted = RING_SIZE_FOR_A_CPU * sysconf(_SC_NPROCESSORS_ONLN);
	uint32_t size = MIN_RING_SIZE;

	while (size < wanted && size < MAX_RING_SIZE)
		size *= 2;
	return size;
}

static int load(struct sampler *sampler)
{
	struct bpf_object *object =
		bpf_object__open_mem(sampler_object, sampler_object_end - sampler_object, NULL);
	struct bpf_map *records = object ? bpf_object__find_map_by_name(object, "records") : NULL;
	struct stat pid_namespace;
	int program, ret;

	sampler->object = object;
	if (!records || stat("/proc/self/ns/pid", &pid_namespace))
		return -errno;
	ret = bpf_map__set_max_entries(records, ring_size()) ?: bpf_object__load(object);
	/* libbpf has read all of the kernel's types. */
	malloc_trim(0);
	if (ret)
		return ret;
	sampler->pid_namespace = pid_namespace.st_ino;
	sampler->images = bpf_object__find_map_fd_by_name(object, "images");
	sampler->told = bpf_object__find_map_fd_by_name(object, "told");
	sampler->lost = bpf_object__find_map_fd_by_name(object, "lost");
	program = bpf_program__fd(bpf_object__next_program(object, NULL));
	ret = bpf_map_update_elem(sampler->jump_table, &(__u32){ 0 }, &program, BPF_ANY);
	if (ret)
		return ret;
	sampler->ring = ring_buffer__new(bpf_map__fd(records), take_record, sampler, NULL);
	return sampler->ring ? 0 : -errno;
}

int sampler__add_image(struct sampler *sampler, const struct image_key *key, uint32_t runtime,
		       const struct sampled_image *image, struct error *err)
{
	struct image_entry entry = { *image, runtime, 0 };
	int ret = sampler->ring || sampler->failure.code ? 0 : load(sampler);

	if (ret) {
		error__errno(&sampler->failure, -ret,
			     "cannot load the BPF program that reads them");
		error__cure(&sampler->failure,
			    "It needs Linux 6.1 or later, with "
			    "CONFIG_DEBUG_INFO_BTF and no confidentiality lockdown.");
	}
	if (sampler->failure.code) {
		*err = sampler->failure;
		return -err->code;
	}
	entry.pid_namespace = sampler->pid_namespace;
	ret = bpf_map_update_elem(sampler->images, key, &entry, BPF_ANY);
	return ret ? error__errno(err, -ret, "cannot tell the BPF program of a process") : 0;
}

void sampler__remove_image(struct sampler *sampler, const struct image_key *key)
{
	if (sampler->ring)
		bpf_map_delete_elem(sampler->images, key);
}

void sampler__untell(struct sampler *sampler, uint64_t key)
{
	if (sampler->ring)
		bpf_map_delete_elem(sampler->told, &key);
}

void sampler__drain(struct sampler *sampler, uint64_t now)
{
	if (!sampler->ring)
		return;
	sampler->notes = 0;
	consume(sampler);
	stack_queue__expire(&sampler->stacks, now);
}

const struct sampled_stack *sampler__take(struct sampler *sampler, uint32_t tid, uint64_t ip,
					  uint64_t time)
{
	if (!sampler->ring)
		return NULL;
	/* The program has run before the sample is written. */
	consume(sampler);
	return stack_queue__take(&sampler->stacks, tid, ip, time);
}

uint64_t sampler__lost(const struct sampler *sampler)
{
	uint64_t lost = 0;

	if (sampler->ring)
		bpf_map_lookup_elem(sampler->lost, &(__u32){ 0 }, &lost);
	return lost + sampler->stacks.dropped;
}

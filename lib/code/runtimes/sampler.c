// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/sampler.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "base/memory.h"

/*
 * A stack takes about 1 KiB, and at most 8. At 99 Hz a pass brings 90 from each of up to 8 CPUs,
 * and from each CPU of a wide host 8, or 30 after a stall.
 */
#define RING_SIZE_FOR_A_CPU (64 << 10)
#define RING_SIZE_FOR_A_FIRST_CPU (512 << 10)
#define MIN_RING_SIZE (1 << 20)
#define MAX_RING_SIZE (64 << 20)
/* A process can make new functions faster than their notes are taken in. This bounds a pass. */
#define NOTES_IN_A_PASS 4096
#define MANY_NOTE_BYTES (128 << 10)
#define MAX_NOTE_BYTES (2 << 20)

__asm__(".pushsection .rodata\n.balign 8\n"
	"sampler_object: .incbin \"" SAMPLER_OBJECT "\"\n"
	"sampler_object_end:\n.popsection");
extern const char sampler_object[] __attribute__((visibility("hidden")));
extern const char sampler_object_end[] __attribute__((visibility("hidden")));

static void unload(struct sampler *sampler)
{
	bpf_link__destroy(TAKE_PTR(sampler->hook));
	bpf_link__destroy(TAKE_PTR(sampler->page_hook));
	ring_buffer__free(TAKE_PTR(sampler->ring));
	bpf_object__close(TAKE_PTR(sampler->object));
}

void sampler__release(struct sampler *sampler)
{
	unload(sampler);
	stack_queue__release(&sampler->stacks);
	buf__release(&sampler->notes);
	buf__release(&sampler->joined);
}

int sampler__program(const struct sampler *sampler)
{
	return sampler->has_had_image && !sampler->hook ? sampler->program : -1;
}

int sampler__wakeup_fd(const struct sampler *sampler)
{
	return sampler->is_loaded ? ring_buffer__epoll_fd(sampler->ring) : -1;
}

static int take_record(void *context, void *data, size_t size)
{
	struct sampler *sampler = context;
	const struct sampled_note *note = data;
	const struct sampled_missed *missed = data;

	if (note->type == SAMPLED_NOTE) {
		if (sampler->notes.size < MAX_NOTE_BYTES &&
		    buf__reserve(&sampler->notes, size + 2 * sizeof(uint64_t))) {
			buf__add_u64(&sampler->notes, size);
			buf__add(&sampler->notes, note, size);
			buf__add_zeros(&sampler->notes, -size % 8);
		} else {
			sampler__resend_note(sampler, note->key);
		}
		return ++sampler->nr_notes < NOTES_IN_A_PASS ? 0 : -EBUSY;
	}
	if (note->type == SAMPLED_MISSED)
		sampler->config->missed(sampler->config->context, missed->id, missed->count);
	else
		stack_queue__add(&sampler->stacks, data, size);
	return 0;
}

static void consume(struct sampler *sampler)
{
	if (sampler->nr_notes < NOTES_IN_A_PASS)
		ring_buffer__consume(sampler->ring);
}

static uint32_t ring_size(void)
{
	long cpus = sysconf(_SC_NPROCESSORS_ONLN);
	long wanted = MAX(cpus * RING_SIZE_FOR_A_CPU, MIN(cpus, 8) * RING_SIZE_FOR_A_FIRST_CPU);
	uint32_t size = MIN_RING_SIZE;

	while (size < wanted && size < MAX_RING_SIZE)
		size *= 2;
	return size;
}

static int load_program(struct sampler *sampler, const char *name, pid_t recorder)
{
	struct bpf_object *object =
		bpf_object__open_mem(sampler_object, sampler_object_end - sampler_object, NULL);
	struct bpf_map *records = object ? bpf_object__find_map_by_name(object, "records") : NULL;
	struct bpf_program *program, *for_pages = NULL, *each;
	struct stat pid_namespace;
	int ret;

	sampler->object = object;
	if (!records || stat("/proc/self/ns/pid", &pid_namespace))
		return -errno;
	program = bpf_object__find_program_by_name(object, name);
	if (sampler->config->page_shift && bpf_program__type(program) != BPF_PROG_TYPE_TRACING)
		for_pages = bpf_object__find_program_by_name(object, "on_page");
	bpf_object__for_each_program(each, object)
		bpf_program__set_autoload(each, each == program || each == for_pages);
	sampler->stacks.ring_size = ring_size();
	ret = bpf_map__set_max_entries(records, ring_size()) ?: bpf_object__load(object);
	if (ret)
		return ret;
	sampler->program = bpf_program__fd(program);
	sampler->images = bpf_object__find_map_fd_by_name(object, "images");
	sampler->sent_notes = bpf_object__find_map_fd_by_name(object, "sent_notes");
	sampler->lost = bpf_object__find_map_fd_by_name(object, "lost");
	ret = bpf_map_update_elem(bpf_object__find_map_fd_by_name(object, "recorder"),
				  &(__u32){ 0 },
				  &(struct sampled_recorder){ recorder, pid_namespace.st_ino, 0,
							      sampler->config->page_shift },
				  BPF_ANY);
	if (ret || (bpf_program__type(program) == BPF_PROG_TYPE_TRACING &&
		    !(sampler->hook = bpf_program__attach(program))))
		return -errno;
	if (for_pages && !(sampler->page_hook = bpf_program__attach_tracepoint(for_pages, "kmem",
									       "mm_page_alloc")))
		return -errno;
	sampler->ring = ring_buffer__new(bpf_map__fd(records), take_record, sampler, NULL);
	if (!sampler->ring)
		return -errno;
	/* Else it would stay readable for as long as stacks keep coming. */
	ret = epoll_ctl(ring_buffer__epoll_fd(sampler->ring), EPOLL_CTL_MOD, bpf_map__fd(records),
			&(struct epoll_event){ .events = EPOLLIN | EPOLLET });
	return ret ? -errno : 0;
}

int sampler__load(struct sampler *sampler, pid_t recorder)
{
	char enabled[8] = "";
	int ret = -ENOTSUP;

	if (!getenv("LIBBPF_LOG_LEVEL"))
		libbpf_set_print(NULL);
	/* With this off, a hook may attach and never run. */
	io__read_line(enabled, sizeof(enabled), "/proc/sys/kernel/ftrace_enabled");
	/* The probe spares a kernel that refuses all hooks a load of some 40 ms. */
	if (*enabled == '1' && libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_TRACING, NULL) > 0)
		ret = load_program(sampler, "on_output", recorder);
	if (ret) {
		unload(sampler);
		ret = load_program(sampler, "on_event", recorder);
	}
	/* libbpf has read all of the kernel's types. */
	memory__give_back();
	return ret;
}

void sampler__end_load(struct sampler *sampler, int result)
{
	sampler->is_loaded = !result;
	if (!result)
		return;
	error__errno(&sampler->failure, -result, "cannot load the BPF program that reads them");
	error__cure(&sampler->failure, "%s",
		    result == -EPERM ? "That needs CAP_BPF and CAP_PERFMON: run it through the "
				       "service, or with sudo." :
				       "It needs Linux 6.1 or later, with CONFIG_BPF_EVENTS, "
				       "CONFIG_DEBUG_INFO_BTF and no confidentiality lockdown.");
}

int sampler__add_image(struct sampler *sampler, const struct image_key *key,
		       const struct image_entry *entry, struct error *err)
{
	int ret;

	if (sampler->failure.code) {
		*err = sampler->failure;
		return -err->code;
	}
	sampler->has_had_image = true;
	ret = bpf_map_update_elem(sampler->images, key, entry, BPF_ANY);
	return ret ? error__errno(err, -ret, "cannot tell the BPF program of a process") : 0;
}

void sampler__remove_image(struct sampler *sampler, const struct image_key *key)
{
	if (sampler->is_loaded)
		bpf_map_delete_elem(sampler->images, key);
}

void sampler__resend_note(struct sampler *sampler, uint64_t key)
{
	if (sampler->is_loaded)
		bpf_map_delete_elem(sampler->sent_notes, &key);
}

void sampler__drain(struct sampler *sampler, uint64_t now)
{
	if (!sampler->is_loaded)
		return;
	sampler->nr_notes = 0;
	sampler->was_woken |=
		epoll_wait(sampler__wakeup_fd(sampler), &(struct epoll_event){ 0 }, 1, 0) > 0;
	consume(sampler);
	stack_queue__expire(&sampler->stacks, now);
}

bool sampler__has_many_notes(const struct sampler *sampler)
{
	return sampler->notes.size >= MANY_NOTE_BYTES;
}

void sampler__add_notes(struct sampler *sampler, struct inspector *inspector)
{
	for (size_t at = 0; at < sampler->notes.size;) {
		const uint64_t *size = (const uint64_t *)(sampler->notes.data + at);
		const struct sampled_note *note = (const struct sampled_note *)(size + 1);

		if (!inspector__add(
			    inspector,
			    &(struct inquiry){ INQUIRE_LEARN, note->runtime, .size = *size }, note))
			sampler__resend_note(sampler, note->key);
		at += sizeof(*size) + ALIGN8(*size);
	}
	buf__release(&sampler->notes);
}

const struct sampled_stack *sampler__find(struct sampler *sampler, uint32_t tid, uint64_t ip,
					  uint64_t time)
{
	if (!sampler->is_loaded)
		return NULL;
	/* The program has run before the sample is written. */
	consume(sampler);
	return stack_queue__find(&sampler->stacks, tid, ip, time);
}

const void *sampler__add_parked(struct sampler *sampler, const struct runtime_sample *sample,
				struct inquiry *inquiry, const void *stack)
{
	const struct sampled_stack *parked =
		sample->kind == SAMPLE_WITH_PROGRAM ?
			sampler__find(sampler, sample->tid, sample->ip, sample->time) :
			NULL;
	struct buf *joined = &sampler->joined;

	inquiry->step.is_blocked = sample->kind == SAMPLE_BLOCKED;
	joined->size = 0;
	if (!parked || parked->runtime != inquiry->runtime ||
	    !buf__reserve(joined, MAX_INQUIRY_DATA))
		return stack;
	inquiry->step.parked_size = parked->depth * sizeof(uint64_t);
	buf__add(joined, stack, MIN(inquiry->size, MAX_INQUIRY_DATA - inquiry->step.parked_size));
	buf__add(joined, parked->frames, inquiry->step.parked_size);
	inquiry->size = joined->size;
	return joined->data;
}

uint64_t sampler__lost(const struct sampler *sampler)
{
	struct bpf_prog_info info = { 0 };
	uint64_t lost = 0;

	if (!sampler->is_loaded)
		return 0;
	bpf_map_lookup_elem(sampler->lost, &(__u32){ 0 }, &lost);
	bpf_obj_get_info_by_fd(sampler->program, &info, &(__u32){ sizeof(info) });
	return lost + info.recursion_misses + sampler->stacks.dropped;
}

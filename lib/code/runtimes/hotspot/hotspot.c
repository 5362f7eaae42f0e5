// SPDX-License-Identifier: GPL-2.0-only
/* Java, on OpenJDK's HotSpot. */
#include <utlist.h>

#include "base/cleanup.h"
#include "code/runtimes/hotspot/parked.h"
#include "code/runtimes/hotspot/reuse.h"
#include "code/runtimes/hotspot/step.h"
#include "code/unwind/arch.h"

#define LIBRARY "libjvm.so"
/* For what is kept of all JVMs together. Past it, the one that has most begins again. */
#define MAX_KEPT_BYTES (4 << 20)

static struct jvm *jvms;
static size_t kept_bytes;

/* The path may go on with " (deleted)". */
static bool claims(const char *path)
{
	return !strncmp(basename(path), LIBRARY, strlen(LIBRARY));
}

static int refuse_other_jvm(struct memory *memory, const struct loaded_files *files,
			    struct error *err)
{
	struct loaded_elf elf;

	if (!loaded_files__find(files, memory, "JNI_CreateJavaVM", &elf))
		return -ENOEXEC;
	error__set(err, ENOTSUP, "its JVM is not HotSpot");
	return error__cure(err, HOTSPOT_CURE);
}

static int attach(void **state, struct memory *memory, const struct loaded_files *files,
		  struct runtime_image *image, struct error *err)
{
	autofree struct jvm *jvm = calloc(1, sizeof(*jvm));
	struct loaded_elf libjvm;
	int ret;

	if (!jvm)
		return -EAGAIN;
	if (!loaded_files__find(files, memory, HOTSPOT_STRUCTS, &libjvm))
		return refuse_other_jvm(memory, files, err);
	ret = hotspot_layout__read(&jvm->layout, &libjvm, err);
	jvm->arch = unwind_arch__native();
	image->parks_frames =
		hotspot_layout__has_virtual_threads(&jvm->layout) && jvm->arch == &unwind_x86_64;
	if (ret)
		return ret;
	jvm->memory = memory;
	jvm->code.start = jvm__word(jvm, jvm->layout.code_start);
	jvm->code.end = jvm__word(jvm, jvm->layout.code_end);
	jvm->call_stub_return = jvm__word(jvm, jvm->layout.call_stub_return);
	code_blobs__begin(jvm);
	if (jvm->failed || !jvm->arch)
		return -EAGAIN;
	reuse__begin(jvm);
	image->parks_frames = image->parks_frames && parked__learn(jvm);
	memcpy(image->sampled.layout, &jvm->parked, sizeof(jvm->parked));
	image->generated = jvm->code;
	DL_APPEND(jvms, jvm);
	*state = TAKE_PTR(jvm);
	return 0;
}

static void forget(struct jvm *jvm)
{
	kept_bytes -= jvm->bytes;
	HASH_CLEAR(hh, jvm->methods);
	jvm__forget_sites(jvm);
	free(TAKE_PTR(jvm->blobs));
	jvm->nr_blobs = 0;
	jvm__release_pieces(jvm);
}

static void detach(void *state)
{
	struct jvm *jvm = state;

	forget(jvm);
	DL_DELETE(jvms, jvm);
	free(jvm);
}

static void make_room(void)
{
	struct jvm *largest = jvms, *jvm;

	if (kept_bytes <= MAX_KEPT_BYTES)
		return;
	DL_FOREACH(jvms, jvm)
		largest = jvm->bytes > largest->bytes ? jvm : largest;
	forget(largest);
}

static enum unwind_step step(void *state, const struct runtime_step *step,
			     struct unwind_frame *caller, struct frame_names *names)
{
	struct jvm *jvm = state;
	enum unwind_step result;

	make_room();
	kept_bytes -= jvm->bytes;
	result = jvm__step(jvm, step, caller, names);
	kept_bytes += jvm->bytes;
	return result;
}

const struct runtime hotspot_runtime = {
	.name = "java",
	.parked = "lack the outer frames of virtual threads",
	.claims = claims,
	.symbol = HOTSPOT_STRUCTS,
	.attach = attach,
	.detach = detach,
	.step = step,
};

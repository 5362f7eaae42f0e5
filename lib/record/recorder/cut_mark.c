// SPDX-License-Identifier: GPL-2.0-only
#include "record/recorder/cut_mark.h"

#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "code/binaries/module_elf.h"
#include "code/unwind/cut.h"

const struct mapping cut_mark_mapping = {
	.start = CUT_MARK_START,
	.end = CUT_MARK_START + CUT_MARK_SIZE,
	.prot = PROT_READ | PROT_EXEC,
	.flags = MAP_PRIVATE,
	.identity.build_id = { BUILD_ID_MAX, "perfrecd:truncated" },
	.path = CUT_MARK_NAME,
};

int cut_mark__open(void)
{
	__attribute__((cleanup(module_elf__release))) struct module_elf elf = { 0 };
	autoclose int fd = memfd_create("truncated", MFD_CLOEXEC);

	if (fd < 0)
		return -errno;
	module_elf__add(&elf, 0, CUT_MARK_NAME, strlen(CUT_MARK_NAME));
	elf.text_size = CUT_MARK_SIZE;
	return module_elf__write(&elf, &cut_mark_mapping.identity.build_id, fd) ?: TAKE_FD(fd);
}

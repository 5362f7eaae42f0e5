// SPDX-License-Identifier: GPL-2.0-only
/* What sysfs says of a PMU. The first line is a term's format, and the rest an event's terms. */
#include <string.h>

#include "../unit/fake_root.h"
#include "record/plan/terms.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct pmus pmus;
	autofree char *text = strndup((const char *)data, size);
	char *definition = text, *bits = strsep(&definition, "\n");
	struct request request = { 0 };
	struct pmu_format format;
	struct error err = { 0 };

	if (!pmus.count && pmus__load(&pmus, fake_root__path()))
		abort();
	if (!pmu_format__parse(&format, bits) &&
	    (pmu_format__put(&format, 0, pmu_format__max(&format)) != format.bits ||
	     pmu_format__put(&format, UINT64_MAX, 0) != ~format.bits))
		abort();
	if (terms__apply_definition(pmus.items, definition ?: bits, &(struct spec_event){ 0 },
				    &request, &err) &&
	    !err.cause[0])
		abort();
	return 0;
}

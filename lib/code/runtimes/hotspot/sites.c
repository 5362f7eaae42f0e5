// SPDX-License-Identifier: GPL-2.0-only
#include "code/runtimes/hotspot/sites.h"

const struct code_site *code_site__get(struct jvm *jvm, const struct code_blob *blob, uint64_t pc,
				       bool exact)
{
	struct java_place places[MAX_INLINED];
	uint64_t key = pc << 1 | exact;
	struct code_site *site, *old;
	struct frame_extent extent;
	size_t nr_places;

	HASH_FIND(hh, jvm->sites, &key, sizeof(key), old);
	if (old && old->blob == blob)
		return old;
	if (jvm->reuse.gone || (!exact && !jvm__is_after_call(jvm, pc)))
		return NULL;
	extent = frame_extent__find(jvm, blob, pc, exact);
	nr_places = blob->method ? scopes__find(jvm, blob, pc, exact, places) : 0;
	if (!code_blob__is_intact(jvm, blob))
		return NULL;
	site = jvm__allocate(jvm, sizeof(*site) + nr_places * sizeof(*places));
	if (!site)
		return NULL;
	*site = (struct code_site){
		.key = key, .blob = blob, .extent = extent, .nr_places = nr_places
	};
	memcpy(site->places, places, nr_places * sizeof(*places));
	if (old)
		HASH_DEL(jvm->sites, old);
	HASH_ADD(hh, jvm->sites, key, sizeof(site->key), site);
	return site;
}

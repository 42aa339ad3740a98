/* The state of one HotSpot process. For this folder alone. */
#pragma once

#include "sources/symbolize/hotspot/vm_structs.h"

struct blob_extent {
	uint64_t start, end;
	struct code_blob *blob;
};

struct stub_name {
	uint64_t start, end, name; /* all are addresses */
};

struct jvm {
	struct runtime_process process;
	struct jvm_memory memory;
	struct vm_structs structs; /* the version is 0 until they have been read */
	uint64_t next_try;	   /* to read them */
	uint64_t code_start, code_end;

	/* Of the sample at hand. */
	uint64_t time;
	bool is_wait;
	struct hotspot_leaf leaf;

	ARRAY(struct blob_extent) blobs; /* by address */
	struct idmap sites, methods;
	size_t bytes, swept_bytes; /* in those three: now, and after the last sweep */

	ARRAY(struct stub_name) stubs;
	uint64_t newest_stub;
	const struct runtime_function *unknown;
	unsigned sweeps_seen; /* of packages */
};

static inline const struct libjvm *libjvm_of(const struct jvm *jvm)
{
	return CONTAINER_OF(jvm->process.file, struct libjvm, base);
}

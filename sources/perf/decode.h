/* Turns the kernel's records, from a ring or a recording, into the core's. */
#pragma once

#include "core/base/cursor.h"
#include "core/model/record.h"
#include "sources/perf/registers.h"

#include <linux/perf_event.h>

/* What the headers of Linux 5.10 lack. */
enum {
	READ_FORMAT_LOST = 1 << 4,			  /* since 6.0 */
	MISC_MMAP_BUILD_ID = 1 << 14,			  /* since 5.12 */
	RECORD_TYPE_CALLCHAIN_DEFERRED = 22,		  /* since 6.19 */
	SAMPLE_DATA_PAGE_SIZE = 1 << 22,		  /* since 5.11 */
	SAMPLE_ANY_WEIGHT = PERF_SAMPLE_WEIGHT | 1 << 24, /* as a struct, since 5.12 */
};

/* What it takes to read the records of one perf event. */
struct perf_layout {
	struct perf_event_attr attr;
	const struct sampled_event *event; /* NULL for one that only follows tasks and mappings */
	enum perf_machine machine;
	bool live; /* one of our own events, which never ask for build ids */
};

/* Code that the kernel generated or freed: a BPF program, a trampoline. */
struct perf_kernel_code {
	uint64_t start, size, time;
	const char *name;
	bool bpf, gone;
};

enum perf_decoded_kind {
	DECODED_NOTHING,
	DECODED_RECORD,
	DECODED_KERNEL_CODE,
	DECODED_CALLCHAIN, /* a deferred one, as a sample with nothing else */
	DECODED_DAMAGE
};

enum {
	PERF_CALLCHAIN_LIMIT = 1024
};

/* It points into itself and into the bytes that were decoded. */
struct perf_decoded {
	struct record record; /* with time 0 and NO_ID for what the layout lacks */
	struct perf_kernel_code kernel_code;
	const void *read_values; /* a sample's PERF_SAMPLE_READ part, or NULL */
	size_t read_size;
	struct cursor raw;  /* a sample's PERF_SAMPLE_RAW data, if its event has that */
	struct cursor rest; /* a sample's fields after its user stack */
	uint64_t cookie;    /* ties a sample to its deferred user callchain; or 0 */
	struct user_state user;
	struct stack_range stack;
	uint64_t callchain[PERF_CALLCHAIN_LIMIT];
};

/* bytes start with the record's header; they need no alignment. */
enum perf_decoded_kind perf_decode(const struct perf_layout *layout, const void *bytes, size_t size,
				   struct perf_decoded *decoded);
/* Gives a callchain to the decoded sample, which has none yet. */
void perf_decode_callchain(struct cursor *in, const struct perf_event_attr *attr,
			   struct perf_decoded *decoded);
/* The id that tells which event a record is from. Any event's attr of the same file serves. */
bool perf_decode_id(const struct perf_event_attr *attr, const void *bytes, size_t size,
		    uint64_t *id);

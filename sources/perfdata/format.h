/* What perf adds to the kernel's records to make a perf.data file. No installed header has it. */
#pragma once

#include "core/base/cursor.h"

#include <linux/perf_event.h>

#define PERFDATA_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" */

struct perf_file_section {
	uint64_t offset, size;
};

/* In pipe mode only the first two fields are written, and the rest comes as records. */
struct perf_file_header {
	uint64_t magic, size;
	uint64_t attr_size; /* of an attr plus the section that lists its ids */
	struct perf_file_section attrs, data, event_types;
	uint64_t features[4]; /* a feature section for each bit, listed right after the data */
};

_Static_assert(sizeof(struct perf_file_header) == 104, "it is read straight from the file");

enum {
	PIPE_HEADER_SIZE = offsetof(struct perf_file_header, attr_size),
	RECORD_SIZE_LIMIT = UINT16_MAX
};

/* Records that perf synthesizes. The kernel's have lower types. */
enum perf_user_record {
	PERF_RECORD_USER_TYPE_START = 64,
	PERF_RECORD_HEADER_ATTR = 64,
	PERF_RECORD_HEADER_TRACING_DATA = 66,
	PERF_RECORD_HEADER_BUILD_ID = 67,
	PERF_RECORD_FINISHED_ROUND = 68,
	PERF_RECORD_AUXTRACE = 71,
	PERF_RECORD_STAT_CONFIG = 75,
	PERF_RECORD_EVENT_UPDATE = 78,
	PERF_RECORD_HEADER_FEATURE = 80,
	PERF_RECORD_COMPRESSED = 81,
	PERF_RECORD_COMPRESSED2 = 83,
};

enum perf_header_feature {
	HEADER_BUILD_ID = 2,
	HEADER_HOSTNAME = 3,
	HEADER_OSRELEASE = 4,
	HEADER_ARCH = 6,
	HEADER_NRCPUS = 7,
	HEADER_EVENT_DESC = 12,
	HEADER_CPU_TOPOLOGY = 13,
	HEADER_NUMA_TOPOLOGY = 14,
	HEADER_STAT = 19,
	HEADER_CACHE = 20,
	HEADER_DIR_FORMAT = 24,
	HEADER_CLOCK_DATA = 29,
	HEADER_FEATURE_LIMIT
};

/* A record as it is stored in the file. */
struct perfdata_record {
	struct perf_event_header header;
	const uint8_t *bytes; /* starts at the header; not aligned */
};

static inline struct cursor perfdata_record_body(const struct perfdata_record *raw)
{
	return cursor_over(raw->bytes + sizeof(raw->header),
			   raw->header.size - sizeof(raw->header));
}

/* A length, then that many bytes of NUL-padded text. NULL if it is damaged. */
static inline const char *perfdata_string(struct cursor *in)
{
	struct cursor padded = cursor_slice(in, cursor_u32(in));
	const char *text = cursor_text(&padded);

	in->failed |= !text;
	return text;
}

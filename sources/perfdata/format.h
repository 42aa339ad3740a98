/* What perf adds to the kernel's records to make a perf.data file. No installed header has it. */
#pragma once

#include "core/base/cursor.h"

#include <linux/perf_event.h>

#define FILE_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" */

struct file_section {
	uint64_t offset, size;
};

/* The pipe form has only the first two fields, and sends the rest as records. */
struct file_header {
	uint64_t magic, size;
	uint64_t attr_size; /* of an attr and the section that lists its ids */
	struct file_section attrs, data, unused;
	uint64_t features[4]; /* for each bit, a section is listed right after the data */
};

enum {
	PIPE_HEADER_SIZE = offsetof(struct file_header, attr_size),
	RECORD_SIZE_LIMIT = UINT16_MAX
};

enum tool_record {
	TOOL_RECORD_ATTR = 64, /* the first that is perf's and not the kernel's */
	TOOL_RECORD_TRACING_DATA = 66,
	TOOL_RECORD_BUILD_ID = 67,
	TOOL_RECORD_FINISHED_ROUND = 68,
	TOOL_RECORD_AUXTRACE = 71,
	TOOL_RECORD_STAT_CONFIG = 75,
	TOOL_RECORD_EVENT_UPDATE = 78,
	TOOL_RECORD_FEATURE = 80,
	TOOL_RECORD_COMPRESSED = 81,
	TOOL_RECORD_COMPRESSED2 = 83,
};

enum feature {
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OSRELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_NRCPUS = 7,
	FEATURE_EVENT_DESC = 12,
	FEATURE_CPU_TOPOLOGY = 13,
	FEATURE_NUMA_TOPOLOGY = 14,
	FEATURE_STAT = 19,
	FEATURE_CACHE = 20,
	FEATURE_DIR_FORMAT = 24,
	FEATURE_CLOCK_DATA = 29,
	FEATURE_LIMIT
};

/* A record as it lies in the file. */
struct raw_record {
	struct perf_event_header header;
	const uint8_t *bytes; /* the header's too; not aligned */
};

static inline struct cursor raw_record_body(const struct raw_record *raw)
{
	return cursor_over(raw->bytes + sizeof(raw->header),
			   raw->header.size - sizeof(raw->header));
}

/* A length, and that many bytes of padded text. NULL if it is damaged. */
static inline const char *format_string(struct cursor *in)
{
	struct cursor room = cursor_slice(in, cursor_u32(in));
	const char *text = cursor_text(&room);

	in->failed |= !text;
	return text;
}

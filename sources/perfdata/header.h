/* A perf.data's attrs and feature sections, from its header or, in pipe mode, from records. */
#pragma once

#include "core/base/notices.h"
#include "core/topology/builder.h"
#include "sources/perfdata/dsos.h"
#include "sources/perfdata/events.h"

/* Set the first two fields and zero the rest. */
struct perfdata_header {
	const char *name; /* of the recording, for messages */
	struct notices *notices;
	struct perfdata_events events;
	struct perfdata_dsos dsos;
	struct topology_builder builder;
	char *host, *release, *arch; /* NULL if not recorded */
	uint32_t cpu_count;
	int64_t wall_offset;
	bool only_counts; /* from perf stat record */
	bool truncated;
};

/* Reads the attrs and feature sections of a file. False if the attrs cannot be read. */
bool perfdata_read_header(struct perfdata_header *header, int fd,
			  const struct perf_file_header *file, struct error *error);
/* Takes a perf_user_record. Ignores the types that ptop does not need. */
bool perfdata_read_user_record(struct perfdata_header *header, const struct perfdata_record *raw,
			       struct error *error);
/* Warns, once, that the recording is truncated. how describes the evidence. */
void perfdata_warn_truncated(struct perfdata_header *header, const char *how);
void perfdata_header_deinit(struct perfdata_header *header);

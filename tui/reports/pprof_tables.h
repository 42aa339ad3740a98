/* The strings, mappings, functions and locations that a pprof profile's samples refer to. */
#pragma once

#include "core/base/protobuf.h"
#include "core/model/stack.h"

struct pprof_range {
	const struct dso *dso;
	uint64_t lowest, highest; /* of its frames' offsets */
	bool has_lines;
};

struct pprof_tables {
	struct message *profile; /* functions and locations go here as they are met */
	bool demangle;
	bool with_lines; /* and inlined functions */
	struct stringset strings;
	ARRAY(struct pprof_range) mappings;
	struct idmap mapping_ids, function_ids, location_ids;
	/* Cells come an interval at a time, and share its locations. */
	const struct interval *interval;
	uint32_t *frame_locations; /* 0 until it is asked for */
};

void pprof_tables_init(struct pprof_tables *tables, struct message *profile, bool demangle,
		       bool with_lines);
/* Adds the mappings and strings to the profile, and frees the tables. */
void pprof_tables_finish(struct pprof_tables *tables);

/* The index of the text, made printable. NULL is the empty string, 0. */
uint32_t pprof_string(struct pprof_tables *tables, const char *text);
/* Ids, which start at 1. Readers take the first mapping for the main program. */
uint32_t pprof_mapping(struct pprof_tables *tables, const struct dso *dso);
uint32_t pprof_location(struct pprof_tables *tables, const struct interval *interval,
			uint32_t location);
uint32_t pprof_cut_location(struct pprof_tables *tables);

/* Gives a recording's mappings their build ids, and the kernel's their names. Starts zeroed. */
#pragma once

#include "core/base/cursor.h"
#include "core/base/stringset.h"
#include "sources/symbolize/symbolizers.h"

struct recorded_files {
	struct stringset paths;
	ARRAY(struct build_id) ids; /* by the path's number */
	char kernel_name[64];	    /* of the mapping that was completed last */
};

/* Reads build id records, headers included. False if they are damaged. */
bool recorded_files_add(struct recorded_files *files, struct cursor records);
/* The mapping's path then lasts until the next call. */
void recorded_files_complete(struct recorded_files *files, struct record *mapping,
			     struct symbolizers *symbolizers);
void recorded_files_deinit(struct recorded_files *files);

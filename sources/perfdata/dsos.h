/* Completes a perf.data's MMAP records with build ids and module names. Starts zeroed. */
#pragma once

#include "core/base/cursor.h"
#include "core/base/stringset.h"
#include "sources/symbolize/symbolizers.h"

struct perfdata_dsos {
	struct stringset paths;
	ARRAY(struct build_id) ids; /* by the path's number */
	char kernel_name[64];	    /* of the mapping that was completed last */
};

/* Reads build id records, headers included. False if they are damaged. */
bool perfdata_dsos_add(struct perfdata_dsos *dsos, struct cursor records);
/* The mapping's path is then valid until the next call. */
void perfdata_dsos_complete(struct perfdata_dsos *dsos, struct record *mapping,
			    struct symbolizers *symbolizers);
void perfdata_dsos_deinit(struct perfdata_dsos *dsos);

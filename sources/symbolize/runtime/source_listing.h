/* Lists the source of a runtime's function. Its path is a process's own text, and may be any. */
#pragma once

#include "core/model/symbolizer.h"
#include "core/symbols/listing.h"
#include "sources/symbolize/runtime/process_view.h"

struct source_request {
	const char *file; /* or NULL */
	bool is_java;	  /* the path is from the root of the sources; the lines are the body's */
	uint32_t first_line, last_line; /* 0 if unknown */
	ARRAY(uint32_t) sampled;	/* lines, in order; the listing gets each, even 0 */
	const struct source_user *user;
	const struct process_view *earlier; /* of the last process to name the function; or NULL */
	int earlier_uid; /* its user at that moment, which a sample may not know yet */
};

/* On the loader. Never NULL. */
struct listing *source_listing_create(const struct source_request *request);

/* All that is known about one place in generated code, worked out once. */
#pragma once

#include "sources/symbolize/hotspot/frame_rules.h"

struct java_site {
	struct code_blob *blob;
	struct frame_rule rule;
	uint32_t depth;		     /* 0 until it has been named */
	struct mixed_frame frames[]; /* innermost first */
};

/* NULL if the code that the sample saw is unknown. It is valid until the next call. */
struct java_site *site_find(struct jvm *jvm, const struct native_frame *frame);
/* Fills in the frames of a site in an nmethod or a stub. False if it cannot, or needs a fetch. */
bool site_name(struct jvm *jvm, struct java_site *site, uint64_t address);

/*
 * Unwind rules for Go 1.18 and later, from the frame sizes in the runtime's own table. Stripping
 * leaves that, and unlike Go's .debug_frame it tells where a stack begins or is switched.
 */
#pragma once

#include "core/unwind/cfi.h"
#include "sources/symbolize/elf/window.h"

/* A zeroed one is empty. */
struct go_frames {
	uint64_t text;
	ARRAY(struct go_span {
		uint32_t start; /* from text; it ends where the next one starts */
		int32_t size;	/* of the frame, or one of the marks */
	}) spans;
};

/* Returns how many spans there are. The context is the go_frames: this is for go_find to call. */
size_t go_frames_read(void *context, struct window *table, uint64_t text);
/* False, with the rule untouched, if the address is not in Go code. */
bool go_frames_rule(const struct go_frames *frames, enum user_abi abi, uint64_t address,
		    struct cfi_row_builder *rule);

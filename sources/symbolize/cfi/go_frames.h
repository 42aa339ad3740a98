/*
 * CFI for Go 1.18 and later, from the frame sizes (pcsp) in the runtime's pclntab. That survives
 * stripping, and unlike Go's .debug_frame it marks where a stack begins or is switched.
 */
#pragma once

#include "core/unwind/cfi.h"
#include "sources/symbolize/elf/go.h"

/* A zeroed one is empty. */
struct go_frames {
	uint64_t text;
	ARRAY(struct go_span {
		uint32_t start;	    /* from text; it ends where the next one starts */
		uint32_t size : 28; /* of the frame */
		uint32_t role : 4;  /* a go_role */
	}) spans;
};

/* A go_reader whose context is a struct go_frames. Returns the number of spans. */
size_t go_frames_read(void *context, struct file_window *table, uint64_t text);
/* Gives the addresses of the Go code from that span to the next that is not Go, and the span after.
 */
size_t go_frames_next_run(const struct go_frames *frames, size_t first, uint64_t *start,
			  uint64_t *end);
/* False, with the row untouched, if the address is not in Go code. */
bool go_frames_row(const struct go_frames *frames, enum user_abi abi, uint64_t address,
		   struct cfi_row_builder *row);

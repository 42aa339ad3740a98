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
		uint32_t start; /* from text; it ends where the next one starts */
		int32_t size;	/* of the frame; or negative, a go_span_mark */
	}) spans;
};

/* A go_reader whose context is a struct go_frames. Returns the number of spans. */
size_t go_frames_read(void *context, struct file_window *table, uint64_t text);
/* False, with the row untouched, if the address is not in Go code. */
bool go_frames_row(const struct go_frames *frames, enum user_abi abi, uint64_t address,
		   struct cfi_row_builder *row);

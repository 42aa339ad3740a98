/* What is known of a file that has V8, of a process that runs it, and of one sample. */
#pragma once

#include "sources/symbolize/v8/code.h"
#include "sources/symbolize/v8/frame_state.h"

struct v8_file {
	struct runtime_file base;
	struct v8_layout layout;
	struct v8_builtins builtins;

	/* For the collector alone. */
	struct v8_scripts scripts;
	uint64_t busy_until;
	unsigned sweeps_seen;
	struct idmap named_builtins; /* to a runtime_function */
	ARRAY(struct v8_process *) processes;
	struct v8_process *last; /* the only one that keeps the pages that it has read */
	size_t cached_bytes;	 /* of them all, as of the last sample of each */
	uint64_t late_samples;	 /* those that BPF could not read */
};

struct v8_process {
	struct runtime_process base;
	struct v8_heap heap;
	struct v8_functions functions;
	struct v8_codes codes;
	struct idmap late_frames; /* functions that were read after their sample */
	ARRAY(uint64_t)
	builtin_copies; /* their addresses; each isolate may have one near its code */
	size_t counted_bytes;
};

struct v8_sample {
	struct v8_process *process;
	struct v8_file *file;
	const struct record *record;
	struct stack_dump dump;
	const struct v8_frames *frames; /* NULL unless BPF read them */
	size_t frame_count;
	size_t next_frame; /* for those whose frame pointer is unknown, which go by their order */
};

enum v8_frame_kind {
	V8_FRAME_UNKNOWN,
	V8_FRAME_OF_STUB, /* or not yet built */
	V8_FRAME_OF_FUNCTION,
	V8_FRAME_OF_WASM,
};

/* What a frame on the stack holds. */
struct v8_activation {
	enum v8_frame_kind kind;
	struct v8_function_id function; /* zeros if that cannot be proved */
	uint64_t bytecode_offset;	/* 0 if unknown */
};

struct v8_sample v8_sample_open(struct runtime *runtime, const struct record *record);
/* After the last use of what was looked up for it. */
void v8_sample_close(struct v8_sample *sample);
void v8_process_close(struct runtime *runtime);

/* What BPF saw of the frame that this code runs on, which need not be its own; or NULL. */
const struct v8_frame *v8_sample_frame(struct v8_sample *sample, const struct native_frame *frame);
struct v8_sighting v8_sample_sighting(const struct v8_sample *sample,
				      const struct native_frame *frame,
				      const struct v8_frame *seen);
/* Where BPF has not seen the frame, this reads its function now if it is to look closely. */
struct v8_activation v8_sample_activation(const struct v8_sample *sample,
					  const struct native_frame *frame,
					  const struct v8_frame *seen, bool closely);

/* The builtin that has the sighted address, and the offset in it; or NULL. It reads nothing. */
const struct v8_builtin *v8_sample_builtin(const struct v8_sample *sample,
					   const struct native_frame *frame,
					   const struct v8_sighting *sighting, uint32_t *offset);
/* Whether the address turns out to be in a new copy of the builtins. */
bool v8_sample_find_copy(const struct v8_sample *sample, uint64_t address);

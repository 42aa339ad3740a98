/*
 * A language runtime in one process: CPython, HotSpot or V8. It leads the unwinder through the code
 * that it generates, and turns the native frames into one mixed stack. Runs on the collector.
 */
#pragma once

#include "core/unwind/cfi.h"

enum {
	STACK_DEPTH_LIMIT = 4096
};

enum code_place {
	PLACE_OTHER,
	PLACE_GENERATED, /* anonymous memory */
	PLACE_RUNTIME,	 /* the file of the runtime itself */
};

struct native_frame {
	uint64_t address; /* of the instruction if interrupted; else inside the call */
	uint64_t sp, fp;  /* as they were in this frame; 0 if unknown */
	uint64_t offset;  /* of the address in its file, with PLACE_RUNTIME */
	enum code_place place;
	bool interrupted;     /* by the sample or a signal, and so not at a call */
	const char *dso_name; /* with PLACE_OTHER; or NULL */
};

/* A function in the runtime's language. It lasts as long as its package. */
struct runtime_function {
	struct dso *dso; /* its package */
	uint32_t index;
};

/* Of a location in a package. */
static inline uint64_t runtime_offset(uint32_t function_index, uint32_t line)
{
	return (uint64_t)function_index << 32 | line;
}

struct mixed_frame {
	const struct runtime_function *function; /* NULL for a native frame */
	union {
		uint32_t line; /* 0 if unknown */
		uint64_t address;
	};
};

struct mixed_stack {
	size_t depth;
	bool cut;	 /* some outer frames are missing, or some in between */
	bool collecting; /* the leaf stands for the garbage collection that it set off */
	struct mixed_frame frames[STACK_DEPTH_LIMIT]; /* leaf first */
};

static inline void mixed_stack_push(struct mixed_stack *stack, struct mixed_frame frame)
{
	if (stack->depth < STACK_DEPTH_LIMIT)
		stack->frames[stack->depth++] = frame;
	else
		stack->cut = true;
}

static inline void mixed_stack_push_native(struct mixed_stack *stack,
					   const struct native_frame *frame)
{
	mixed_stack_push(stack, (struct mixed_frame){ .address = frame->address });
}

static inline void mixed_stack_push_function(struct mixed_stack *stack,
					     const struct runtime_function *function, uint32_t line)
{
	mixed_stack_push(stack, (struct mixed_frame){ function, .line = line });
}

struct runtime {
	const struct runtime_ops *ops;
};

/* In each call, the record is the sample. Its user state may be NULL. */
struct runtime_ops {
	/* Optional, with the next. Whether it unwinds this frame, whose sp and fp are unset. */
	bool (*has_code)(struct runtime *runtime, const struct record *record,
			 const struct native_frame *frame);
	/*
	 * Sets the caller's RETURN_ADDRESS, stack and frame pointers. False cuts the stack.
	 * True with none of them set goes on along the kernel's chain of frame pointers.
	 */
	bool (*find_caller)(struct runtime *runtime, const struct record *record,
			    const struct native_frame *frame, const struct register_state *regs,
			    const struct stack_dump *dump, struct register_state *caller);
	/*
	 * Pushes the mixed stack for these frames, which are leaf first. The stack comes empty, and
	 * is marked as cut if they are. For a sample with no stack there is only the leaf, and only
	 * the first frame that is pushed counts.
	 */
	void (*symbolize)(struct runtime *runtime, const struct record *record,
			  const struct native_frame *frames, size_t count,
			  struct mixed_stack *stack);
	void (*close)(struct runtime *runtime);
	/* Optional. Whether a futex is a part of the lock that lets one thread at a time run. */
	bool (*is_global_lock)(struct runtime *runtime, uint64_t futex);
};

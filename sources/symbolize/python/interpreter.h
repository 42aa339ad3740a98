/* What the executable or libpython says about its CPython: the layout, and the evaluation loop. */
#pragma once

#include "sources/symbolize/runtime/class.h"

/* Addresses as nm prints them. */
struct python_extent {
	uint64_t address, size;
};

static inline bool python_extent_holds(const struct python_extent *extent, uint64_t address)
{
	return address - extent->address < extent->size;
}

struct python_interpreter {
	struct runtime_file base;
	struct python_layout layout;
	struct python_extent runtime; /* _PyRuntime */
	struct python_extent code;
	/* _PyEval_EvalFrameDefault, and the part that the compiler moved away as cold. */
	struct python_extent loop[2];
	bool has_tail_calls; /* each instruction is a function of its own, called by the loop */

	/* The collector's: whether a sample has had frames, and until then how many had none. */
	bool was_read;
	unsigned unread_samples;
};

/* False if the version or layout is unknown. */
bool python_interpreter_read(struct python_interpreter *interpreter, const struct elf_layout *elf,
			     struct error *error);

static inline bool python_is_loop(const struct python_interpreter *interpreter, uint64_t address)
{
	return python_extent_holds(&interpreter->loop[0], address) ||
	       python_extent_holds(&interpreter->loop[1], address);
}

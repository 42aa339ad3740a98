/* What the executable or libpython says about its CPython: the layout, and the evaluation loop. */
#pragma once

#include "sources/symbolize/runtime/class.h"

struct python_interpreter {
	struct runtime_file base;
	struct python_layout layout;
	uint64_t runtime; /* the address of _PyRuntime */
	/* _PyEval_EvalFrameDefault, and the part that the compiler moved away as cold. */
	struct {
		uint64_t offset, size;
	} loop[2];
	bool has_tail_calls; /* each instruction is a function of its own, called by the loop */
};

/* False if the version or layout is unknown. */
bool python_interpreter_read(struct python_interpreter *interpreter, const struct elf_layout *elf,
			     struct error *error);

/* Unwinds V8's frames, and says which functions each stands for. These are its runtime_ops. */
#pragma once

#include "sources/symbolize/v8/process.h"

bool v8_has_code(struct runtime *runtime, const struct record *record,
		 const struct native_frame *frame);
bool v8_find_caller(struct runtime *runtime, const struct record *record,
		    const struct native_frame *frame, const struct register_state *regs,
		    const struct stack_dump *dump, struct register_state *caller);
void v8_symbolize(struct runtime *runtime, const struct record *record,
		  const struct native_frame *frames, size_t count, struct mixed_stack *stack);
